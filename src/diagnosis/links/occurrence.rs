//! Gathering the rows of the checks into occurrences.

use std::collections::BTreeMap;
use std::sync::Arc;

use crate::diagnosis::checks::{Check, Observation, Observed, Part};
use crate::diagnosis::finding::Role;
use crate::diagnosis::interval::{Interval, stretches};
use crate::diagnosis::sources::Period;
use crate::diagnosis::terms::{Basis, CulpritKind, Impact, Logs, Scope};
use crate::diagnosis::thresholds::{BACK_OFF_MS_MAX, INFERRED_GAP_MS_MAX, STATED_GAP_MS_MAX, ms};
use crate::klog::time::SECOND;

/// The rows of one check and one subject, with no long pause between them.
pub struct Occurrence<'a> {
    /// The check of its rows, or the general method that has explained them.
    pub check: &'a Arc<Check>,
    /// Occurrences with the same number are the same sort of thing. It is that of the check, unless a method gave it.
    pub kind: usize,
    /// What a general method has to say, if that is more than the check of its rows does.
    pub explanation: Option<Arc<Explanation>>,
    pub rows: &'a [Observed],
    pub period: &'a Period,
    /// The API server that it is about, if its part is one of which each has its own.
    pub server: Option<&'a str>,
    pub time: Interval,
    pub records: i64,
    pub basis: Basis,
    pub scope: Scope,
    /// Whether it reaches its check's `@min_records` and `@min_seconds`.
    pub is_significant: bool,
    /// Its own impact. For an occurrence that nothing explains, that includes all it explains.
    pub impact: Impact,
    /// The occurrence that explains it.
    pub parent: Option<usize>,
    /// The occurrence at the top of its chain of explanations, if that is another one.
    pub root: Option<usize>,
    pub role: Role,
    pub reason: Reason,
    pub incident: Option<i64>,
}

pub struct Explanation {
    pub culprit: (CulpritKind, Arc<str>),
    pub sentence: String,
    pub advice: &'static str,
    /// The records that it rests on, besides those of the harm.
    pub evidence: Vec<i64>,
}

/// Why an occurrence has its role.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reason {
    /// These six say how its parent explains it.
    Needs,
    SameNode,
    Listed,
    HarmsAnyRequest,
    Recurs,
    Follows,
    Unexplained,
    Harmless,
    /// It ran through the whole log, and so is not what changed.
    Standing,
    Simultaneous,
    Pasted,
}

/// The occurrences among the rows that are not set aside.
pub fn all<'a>(rows: &'a mut Vec<Observed>, periods: &'a [Period]) -> Vec<Occurrence<'a>> {
    sort(rows);
    let counted = &rows[..rows.partition_point(|row| row.set_aside.is_none())];
    let of_subject = |rows: &'a [Observed]| {
        let gap_max = match (rows[0].cause.basis, rows[0].cause.is_effect) {
            _ if rows[0].is_of_node() => BACK_OFF_MS_MAX,
            (Basis::Stated, false) => STATED_GAP_MS_MAX,
            // Each stall may have a cause of its own.
            (Basis::Inferred, true) => 0,
            _ => INFERRED_GAP_MS_MAX,
        };
        stretches(rows, ms(gap_max), |row| row.time).map(|(time, rows)| Occurrence::of(time, rows, periods))
    };
    counted.chunk_by(|left, right| subject(left) == subject(right)).flat_map(of_subject).collect()
}

/// Sorts by subject and then by time. There are few subjects, so the rows are first dealt out among them.
fn sort(rows: &mut Vec<Observed>) {
    let mut by_subject = BTreeMap::<_, Vec<_>>::new();
    for (index, row) in rows.iter().enumerate() {
        by_subject.entry(subject(row)).or_default().push((row.time, row.record_id, &row.detail, index));
    }
    by_subject.values_mut().for_each(|rows| rows.sort());
    let order: Vec<_> = by_subject.into_values().flatten().map(|(.., index)| index).collect();
    let mut unsorted: Vec<_> = rows.drain(..).map(Some).collect();
    rows.extend(order.into_iter().filter_map(|index| unsorted[index].take()));
}

fn subject(row: &Observation) -> (Option<&str>, usize, [Option<&str>; 3], bool) {
    let names = [row.culprit.as_deref(), server(row), row.node.as_deref()];
    (row.set_aside.as_deref(), row.cause.number, names, row.has_passed)
}

fn server(row: &Observation) -> Option<&str> {
    row.instance.as_ref().filter(|_| row.cause.part.is_some_and(Part::is_of_one_server)).map(|it| &*it.name)
}

impl<'a> Occurrence<'a> {
    /// Trouble on a node stays there, unless the control plane ran on it. The control plane does not break a machine.
    pub fn may_reach(&self, other: &Self) -> bool {
        let (own, theirs) = (&self.rows[0], &other.rows[0]);
        let are_together = own.node.as_ref().zip(theirs.node.as_ref()).is_none_or(|(own, theirs)| own == theirs);
        match own.host.as_ref().filter(|_| own.is_of_node()) {
            None => {
                other.check.logs != Logs::Nodes || own.host.is_some() && are_together && self.scope == Scope::Cluster
            }
            // What takes the control plane down reaches every node.
            Some(host) if theirs.host.is_some() || theirs.node.is_some() => {
                are_together || self.is_of_server() && !host.is_worker && other.check.logs != Logs::Nodes
            }
            Some(host) => !self.is_of_pods() && (!host.is_worker || other.check.id == "work-undone"),
        }
    }

    /// Whether every request needs what it is about.
    pub fn is_of_server(&self) -> bool {
        let culprit = self.rows[0].culprit.as_deref();
        self.scope == Scope::Cluster
            || matches!(culprit, Some("kube-apiserver" | "etcd" | "k3s" | "kubelite" | "k0s" | "rke2"))
    }

    pub fn is_of_runtime(&self) -> bool {
        matches!(
            self.rows[0].culprit.as_deref(),
            Some("containerd" | "crio" | "docker" | "dockerd" | "Docker" | "cri-dockerd")
        )
    }

    /// Whether it is about a workload, and not about the cluster.
    pub fn is_of_pods(&self) -> bool {
        self.check.part == Some(Part::named("pods"))
    }

    /// Whether its culprit is among those of `other`.
    pub fn is_about_one_of(&self, other: &Self) -> bool {
        let culprits = other.rows[0].culprit.as_deref().unwrap_or_default().split([' ', ',']);
        self.rows[0].culprit.as_deref().is_some_and(|own| culprits.clone().any(|culprit| culprit == own))
    }

    pub fn follow(&mut self, cause: usize) {
        (self.parent, self.reason) = (Some(cause), Reason::Follows);
    }

    /// Makes it the finding of a general method.
    pub fn rename(&mut self, check: &'a Arc<Check>, kind: usize, explanation: Option<Arc<Explanation>>) {
        (self.check, self.kind, self.explanation) = (check, kind, explanation);
    }

    fn of(time: Interval, rows: &'a [Observed], periods: &'a [Period]) -> Self {
        let check = &rows[0].cause;
        // One event may be in several kinds of log, and is no graver for that.
        let mut by_source = BTreeMap::<&str, i64>::new();
        rows.iter().for_each(|row| *by_source.entry(&row.source).or_default() += row.records);
        let is_significant = rows.iter().any(|row| row.is_decisive)
            || by_source.values().any(|&records| records >= check.min_records.into())
                && time.length() >= i64::from(check.min_seconds) * SECOND;
        // A sign has weighed its own refusals, since those of a request that was never served are less grave.
        let is_weighed = |row: &Observation| check.is_effect && row.is_refusal() && row.impact > Impact::None;
        let impact_of =
            |row: &Observed| if row.has_failures() && !is_weighed(row) { Impact::Failing } else { row.impact };
        Self {
            check,
            kind: check.number,
            explanation: None,
            rows,
            period: Period::containing(periods, rows[0].time),
            server: server(&rows[0]),
            time,
            records: by_source.values().sum(),
            basis: rows.iter().map(|row| row.basis).min().unwrap_or_default(),
            scope: rows.iter().map(|row| row.scope).max().unwrap_or_default(),
            is_significant,
            impact: rows.iter().map(impact_of).max().filter(|_| is_significant).unwrap_or_default(),
            parent: None,
            root: None,
            role: Role::Note,
            reason: Reason::Harmless,
            incident: None,
        }
    }
}
