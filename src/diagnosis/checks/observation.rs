//! The rows that checks return.

use std::sync::{Arc, OnceLock};

use datafusion::arrow::array::{RecordBatch, StringViewArray};

use super::check::Check;
use crate::diagnosis::columns::{Columns, is_true_at, text_at, value_at};
use crate::diagnosis::interner::Interner;
use crate::diagnosis::interval::Interval;
use crate::diagnosis::known::{Run, Runs};
use crate::diagnosis::sheet::sheet;
use crate::diagnosis::sources::{Host, Instance};
use crate::diagnosis::terms::{Basis, CulpritKind, Impact, Logs, Phase, Scope, Term, Writer};
use crate::error::{Error, Result};
use crate::klog::time::MILLISECOND;

const REQUIRED_COLUMNS: [&str; 5] = ["run", "start_ts", "end_ts", "record_id", "culprit"];
const IN_PHASE: &str = "A process was starting or stopping, when this is to be expected.";
const FAINT: &str = "Healthy logs have such lines too. They count only if the input is a short paste.";
/// No sum of counts can overflow if each is at most this.
const COUNT_MAX: i64 = u32::MAX as i64;

sheet! {
    /// One row per row that a check returned: its cause was seen at this time, in these records.
    pub struct Observation {
        pub run: Arc<str>,
        /// The id of the check.
        pub cause: Arc<Check>,
        pub time: Interval,
        pub record_id: Option<i64>,
        pub records: i64,
        pub culprit: Option<Arc<str>>,
        pub culprit_kind: Option<CulpritKind>,
        pub instance: Option<Instance>,
        pub detail: Option<Arc<str>>,
        /// The row with the greatest weight gives the finding its detail.
        pub weight: f64,
        pub impact: Impact,
        pub basis: Basis,
        pub scope: Scope,
        /// The kind of log that counted its requests. Two kinds may count the same request.
        pub source: Arc<str>,
        pub failed_requests: Option<i64>,
        pub slow_requests: Option<i64>,
        pub status: Option<i64>,
        pub client: Option<Arc<str>>,
        pub clients: Option<i64>,
        /// Whether it counts by itself, whatever its check's `@min_records` and `@min_seconds`.
        pub is_decisive: bool,
        /// Whether the logs show a time before it in which it did not hold, so that it cannot be standing.
        pub is_new: bool,
        /// Why it does not count, if it does not.
        pub set_aside: Option<Arc<str>>,
        /// The node that it is about, if the logs name it.
        pub node: Option<Arc<str>>,
        /// What wrote it, if that may be a program of a node.
        pub writer: Option<Writer>,
        /// Whether it is a node's trouble that was over when the logs ended, or had only just begun.
        pub has_passed: bool,
        pub host: Option<Arc<Host>>,
        /// The finding that it is a part of.
        pub rank: OnceLock<i64>,
    }
}

/// There may be very many, and they are sorted several times. In a box, none is copied for that.
pub type Observed = Box<Observation>;

impl Observation {
    pub fn is_refusal(&self) -> bool {
        self.status.is_some_and(|status| (400..500).contains(&status))
    }

    /// Whether a node's own programs show it.
    pub fn is_of_node(&self) -> bool {
        self.writer.is_some_and(|writer| writer != Writer::Combined)
    }

    pub fn has_failures(&self) -> bool {
        self.failed_requests > Some(0)
    }
}

pub fn of_batch(check: &Arc<Check>, batch: &RecordBatch, known: &Runs) -> Result<Vec<Observed>> {
    if let Some(missing) = REQUIRED_COLUMNS.iter().find(|name| batch.column_by_name(name).is_none()) {
        let required = REQUIRED_COLUMNS.join(", ");
        return Err(Error::new(format!("its result has no column `{missing}`; a check must return {required}")));
    }
    let columns = Columns(batch);
    let (text, integer) = (|name| columns.text(name), |name| columns.integer(name));
    let (runs, culprits, kinds, details) = (text("run")?, text("culprit")?, text("culprit_kind")?, text("detail")?);
    let (impacts, bases, scopes, sources) = (text("impact")?, text("basis")?, text("scope")?, text("source")?);
    let (client_names, phases, pasted_impacts) = (text("client")?, text("phase")?, text("pasted_impact")?);
    let places = text(if batch.column_by_name("instance").is_some() { "instance" } else { "stream" })?;
    let (record_ids, records, statuses) = (integer("record_id")?, integer("records")?, integer("status")?);
    let (failed, slow, clients) = (integer("failed_requests")?, integer("slow_requests")?, integer("clients")?);
    let (starts, ends) = (columns.time("start_ts")?, columns.time("end_ts")?);
    let (weights, leads) = (columns.float("weight")?, columns.float("lead_ms")?);
    let (are_faint, are_decisive) = (columns.flag("is_faint")?, columns.flag("is_decisive")?);
    let (streams, are_new, mut texts) = (text("stream")?, columns.flag("is_new")?, Interner::default());
    let are_of_node = columns.flag("is_of_node")?;
    let mut observation = |row| {
        let mut text = |column| text_at(column, row).filter(|text| !text.is_empty()).map(|text| texts.get(text));
        let count = |column| value_at(column, row).map(|count: i64| count.clamp(0, COUNT_MAX));
        let name = text(&runs).ok_or_else(|| Error::new("it returned a row whose `run` is NULL"))?;
        let run = known.get(&name);
        let start = value_at(&starts, row).or(value_at(&ends, row));
        let lead = (value_at(&leads, row).unwrap_or(0.0).max(0.0) * MILLISECOND as f64) as i64;
        let time =
            start.zip(value_at(&ends, row).max(start)).map(|(start, end)| Interval { start, end }.widened(lead, 0));
        let is_ignored = |phase: &Phase| text_at(&phases, row) == Some(phase.name());
        let is_pasted = run.is_some_and(Run::is_excerpt);
        let set_aside = match check.ignores.iter().any(is_ignored) {
            true => Some(IN_PHASE),
            false => (is_true_at(&are_faint, row) && !is_pasted).then_some(FAINT),
        };
        let pasted_impact = term_at("pasted_impact", &pasted_impacts, row)?.filter(|_| is_pasted);
        let impact = pasted_impact.or(term_at("impact", &impacts, row)?).unwrap_or(check.impact);
        let (culprit, culprit_kind) = (text(&culprits), term_at("culprit_kind", &kinds, row)?.or(check.culprit_kind));
        let of_stream = text_at(&streams, row).and_then(|stream| run?.hosts.get(stream));
        let of_stream = of_stream.filter(|(_, writer)| *writer != Writer::Unknown || check.logs == Logs::Nodes);
        let (host, writer) = of_stream.cloned().unzip();
        // k3s has a kubelet inside it.
        let is_of_node = check.logs == Logs::Nodes || is_true_at(&are_of_node, row);
        let writer = writer.map(|writer| if writer == Writer::Combined && is_of_node { Writer::Node } else { writer });
        let named = || culprit.clone().filter(|_| culprit_kind == Some(CulpritKind::Node));
        // What breaks a worker leaves the rest of the cluster running. That it cannot connect may well be the API server's fault.
        let is_worker = host.as_ref().is_some_and(|host| host.is_worker)
            && writer != Some(Writer::Combined)
            && check.id != "connections-failed";
        Ok(Observation {
            rank: OnceLock::new(),
            node: host.as_ref().and_then(|host| host.name.clone()).or_else(named),
            host,
            writer,
            has_passed: false,
            run: name,
            cause: Arc::clone(check),
            time: time.unwrap_or(Interval::UNKNOWN),
            record_id: value_at(&record_ids, row),
            records: count(&records).unwrap_or(1),
            culprit,
            culprit_kind,
            instance: text_at(&places, row)
                .filter(|_| !is_of_node)
                .and_then(|place| run?.instances.get(place).cloned()),
            detail: text(&details),
            client: text(&client_names),
            weight: value_at(&weights, row).unwrap_or(0.0),
            impact: if is_worker { impact.min(Impact::Degraded) } else { impact },
            basis: term_at("basis", &bases, row)?.unwrap_or(check.basis),
            scope: if is_worker { Scope::Own } else { term_at("scope", &scopes, row)?.unwrap_or(check.scope) },
            source: texts.get(text_at(&sources, row).unwrap_or("messages")),
            failed_requests: count(&failed),
            slow_requests: count(&slow),
            status: value_at(&statuses, row),
            clients: count(&clients),
            is_decisive: is_true_at(&are_decisive, row),
            is_new: is_true_at(&are_new, row),
            set_aside: set_aside.map(|reason| texts.get(reason)),
        })
    };
    (0..batch.num_rows()).map(|row| observation(row).map(Box::new)).collect()
}

fn term_at<T: Term>(name: &str, column: &StringViewArray, row: usize) -> Result<Option<T>> {
    let term = text_at(column, row).map(T::parse).transpose();
    term.map_err(|problem| Error::new(format!("the column `{name}` {problem}")))
}
