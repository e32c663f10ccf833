//! The one pass over the logs. Each batch is folded into a [`Summary`] on the thread that parsed it,
//! and the summaries of a stream are merged in file order. No later step reads a log.

pub mod events;
pub mod kind;
pub mod marks;
pub mod messages;
pub mod objects;
pub mod requests;
pub mod templates;
pub mod traces;

use std::collections::BTreeMap;
use std::sync::Arc;

use datafusion::arrow::array::RecordBatch;
use tokio::sync::mpsc;

use self::events::Events;
use self::messages::Messages;
use self::requests::{Kinds, Requests};
use self::templates::Templates;
use self::traces::Traces;
use super::columns::{Columns, arrow_failed, rows_by_stream, text_at};
use crate::engine::Engine;
use crate::error::Result;
use crate::read::{Sieve, Texts};
use crate::scan::{Merge, Ready, Want, Wants};
use crate::tables::Table;
use crate::tables::table::Deriver;

/// What one stream holds, or some of its records.
#[derive(Default)]
pub struct Summary {
    pub audited: Requests,
    /// From the request log, which counts only in a run that has no audit log.
    pub logged: Requests,
    pub messages: Messages,
    pub templates: Templates,
    pub traces: Traces,
    /// They are added when the pass has ended.
    pub events: Events,
    pub timeouts: i64,
    pub failed_open: i64,
    pub failed_closed: i64,
}

impl Summary {
    fn merge(&mut self, later: Self) {
        self.audited.merge(later.audited);
        self.logged.merge(later.logged);
        self.messages.merge(later.messages);
        self.templates.merge(later.templates);
        self.traces.merge(later.traces);
        self.timeouts += later.timeouts;
        self.failed_open += later.failed_open;
        self.failed_closed += later.failed_closed;
    }
}

/// Other work that needs rows of the same logs, and shares the pass.
#[derive(Default)]
pub struct Riders {
    pub wants: Vec<Want>,
    /// Gets each batch with the index of its want. Without it, the rows are only there to be kept by the session.
    pub sink: Option<mpsc::Sender<(usize, RecordBatch)>>,
}

/// What the rows of a want are for.
#[derive(Clone, Copy)]
enum Purpose {
    Files,
    Audited,
    Logged,
    Messages,
    Templates,
    Traces,
    Timeouts,
    WebhookFailures,
    /// The input of `events` at this index.
    Events(usize),
}

enum Folded {
    /// The summaries by stream, and the batch itself if it has traces.
    Own(Vec<(String, Summary)>, Option<RecordBatch>),
    Events(usize, RecordBatch),
    Ridden(usize, RecordBatch),
}

struct Merger {
    by_stream: BTreeMap<String, Summary>,
    episodes: Box<dyn Deriver>,
    events: Box<dyn Deriver>,
    sink: Option<mpsc::Sender<(usize, RecordBatch)>>,
}

/// Reads the logs, and returns the summary of each stream by its name. Messages are kept if they have one of `texts`.
/// Only the tables for which `is_read` holds are read.
pub async fn read(
    engine: &Engine,
    texts: &[&str],
    riders: Riders,
    is_read: impl Fn(&Table) -> bool,
) -> Result<BTreeMap<String, Summary>> {
    let own = own_wants(engine, texts).into_iter().filter(|(_, want)| is_read(want.table)).collect();
    let mut merger = pass(engine, own, texts, riders).await?;
    let episodes = merger.episodes.end(0).collect::<Result<Vec<_>, _>>().map_err(arrow_failed)?;
    for batch in &episodes {
        for (stream, rows) in rows_by_stream(batch)? {
            merger.by_stream.entry(stream).or_default().traces.add_episodes(Columns(batch), &rows)?;
        }
    }
    let mut events = BTreeMap::new();
    let mut has_events = false;
    for batch in merger.events.end(1) {
        let batch = batch.map_err(arrow_failed)?;
        has_events |= batch.num_rows() > 0;
        events::add(&batch, &mut events)?;
    }
    events.into_iter().for_each(|(stream, events)| merger.by_stream.entry(stream).or_default().events = events);
    // The episodes of an export could not be told from those of the logs.
    if engine.dataset.snapshot().await?.exports.is_empty() {
        engine.dataset.add_shortcut(Ready::new(Table::episodes(), episodes));
        // An Event from before `--since` may tell of repeats after it.
        if !has_events && engine.catalog().window.is_unbounded() {
            engine.dataset.note_empty(Table::known("events"));
        }
    }
    Ok(merger.by_stream)
}

fn own_wants(engine: &Engine, texts: &[&str]) -> Vec<(Purpose, Want)> {
    let want = |table: &str, columns: &[&str], sieve| {
        let (table, projection) = Table::known(table).select(columns.iter().copied().chain(["stream"]));
        Want::new(table, projection, Sieve::all([engine.catalog().window.sieve(), sieve]))
    };
    let files = Table::known("files");
    let of_events =
        Table::known("events").input_scans().into_iter().enumerate().map(|(input, ((table, columns), sieve))| {
            (Purpose::Events(input), Want::new(table, columns, Sieve::all([engine.catalog().window.sieve(), sieve])))
        });
    let others = [
        (Purpose::Files, Want::new(files, files.every_column(), engine.catalog().window.sieve())),
        (Purpose::Audited, want("audit_events", requests::COLUMNS, Sieve::Everything)),
        (Purpose::Logged, want("requests", requests::COLUMNS, Sieve::Everything)),
        (Purpose::Messages, want("lines", messages::COLUMNS, messages::sieve(texts))),
        (Purpose::Templates, want("lines", templates::COLUMNS, templates::sieve())),
        (Purpose::Traces, want("traces", &traces::columns(), Sieve::Everything)),
        (Purpose::Timeouts, want("timeouts", &[], Sieve::Everything)),
        (Purpose::WebhookFailures, want("webhook_failures", &["policy"], Sieve::Everything)),
    ];
    others.into_iter().chain(of_events).collect()
}

async fn pass(engine: &Engine, own: Vec<(Purpose, Want)>, texts: &[&str], riders: Riders) -> Result<Merger> {
    let (purposes, own): (Vec<_>, Vec<_>) = own.into_iter().unzip();
    // A followed log is diagnosed again in each round, which reads on from the rows that the last one kept.
    let is_followed = engine.dataset.snapshot().await?.logs.iter().any(|log| log.following.is_some());
    let first_kept = if riders.wants.is_empty() || is_followed { 0 } else { own.len() };
    let wants = Wants { all: [own, riders.wants].concat(), first_kept };
    let (kinds, texts) = (Kinds::default(), Texts::new(texts.iter().map(|text| (*text).to_owned()).collect()));
    let fold = move |index: usize, batch: RecordBatch| {
        let Some(&purpose) = purposes.get(index) else { return Ok(Folded::Ridden(index - purposes.len(), batch)) };
        if let Purpose::Events(input) = purpose {
            return Ok(Folded::Events(input, batch));
        }
        let summarise = |(stream, rows): (_, Vec<_>)| Ok((stream, summary(purpose, &batch, &rows, &kinds, &texts)?));
        let summaries = rows_by_stream(&batch)?.into_iter().map(summarise).collect::<Result<_>>()?;
        Ok(Folded::Own(summaries, matches!(purpose, Purpose::Traces).then_some(batch)))
    };
    let [episodes, events] = ["episodes", "events"].map(|name| Table::known(name).deriver());
    let mut merger = Merger { by_stream: BTreeMap::new(), episodes, events, sink: riders.sink };
    Arc::clone(&engine.dataset).fold(&engine.context.state(), wants, fold, &mut merger).await?;
    merger.sink = None;
    Ok(merger)
}

fn summary(purpose: Purpose, batch: &RecordBatch, rows: &[usize], kinds: &Kinds, texts: &Texts) -> Result<Summary> {
    let (columns, mut summary) = (Columns(batch), Summary::default());
    match purpose {
        Purpose::Files | Purpose::Events(_) => {}
        Purpose::Audited => summary.audited = Requests::of(columns, rows, kinds)?,
        Purpose::Logged => summary.logged = Requests::of(columns, rows, kinds)?,
        Purpose::Messages => summary.messages = Messages::of(columns, rows, texts)?,
        Purpose::Templates => summary.templates = Templates::of(columns, rows)?,
        Purpose::Traces => summary.traces = Traces::of(columns, rows)?,
        Purpose::Timeouts => summary.timeouts = rows.len() as i64,
        Purpose::WebhookFailures => {
            let policies = columns.text("policy")?;
            let count = |policy| rows.iter().filter(|&&row| text_at(&policies, row) == Some(policy)).count() as i64;
            (summary.failed_open, summary.failed_closed) = (count("open"), count("closed"));
        }
    }
    Ok(summary)
}

impl Merge<Folded> for Merger {
    async fn merge(&mut self, folded: Folded) -> Result<()> {
        match (folded, &mut self.sink) {
            (Folded::Own(summaries, traces), _) => {
                for (stream, summary) in summaries {
                    self.by_stream.entry(stream).or_default().merge(summary);
                }
                traces.map(|traces| self.episodes.push(0, &traces)).transpose().map_err(arrow_failed)?;
            }
            (Folded::Events(input, batch), _) => drop(self.events.push(input, &batch).map_err(arrow_failed)?),
            (Folded::Ridden(want, batch), Some(sink)) => sink.merge((want, batch)).await?,
            (Folded::Ridden(..), None) => {}
        }
        Ok(())
    }
}
