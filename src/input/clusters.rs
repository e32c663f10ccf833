//! Divides a plain directory into runs if its logs come from several clusters.
//!
//! Logs of different programs say little about that, since each may cover another time or be in another zone.
//! But two logs of one program are from different clusters if each shows a cluster being created, if their releases
//! are too far apart, or if a long time lies between them that no other log bridges.
//! The remaining logs join the cluster that is nearest in time.

use std::cell::OnceCell;
use std::collections::{BTreeMap, HashMap};

use super::component::{self, Kind, is_document};
use super::ends::Ends;
use super::log::Log;
use super::part::threads_for;
use crate::error::Result;
use crate::klog::identity::{Basis, YEAR};
use crate::klog::time::{DAY, HOUR, MINUTE, Micros};
use crate::platform::on_threads;

/// A log that has times.
struct Span<'a> {
    log: &'a Log,
    ends: &'a Ends,
    kind: Option<Kind>,
    start: Micros,
    /// Finding the end may mean reading the whole file, so it is done only when it matters.
    length: OnceCell<Option<Micros>>,
}

/// The run of a log, unless it is a dump. A directory that is followed stays one run, since its logs are not complete.
pub fn run_of(log: &Log) -> Result<String> {
    let Some(bundle) =
        log.bundle.as_ref().filter(|_| log.is_unclaimed && log.skipped().is_none() && log.following.is_none())
    else {
        return Ok(log.run.clone());
    };
    let mut known = bundle.runs.lock();
    let runs = match &mut *known {
        Some(runs) => runs,
        none => none.insert(divide(&bundle.logs)?),
    };
    Ok(runs.get(&log.parts[0].number).unwrap_or(&log.run).clone())
}

/// The run of each log that is not to be in the directory's own, by the number of its first file. Logs are
/// opened only if their names allow for two of one program.
fn divide(logs: &[Log]) -> Result<HashMap<i64, String>> {
    let readable: Vec<_> = logs.iter().filter(|log| log.is_unclaimed).collect();
    if readable.len() < 2 {
        return Ok(HashMap::new());
    }
    let mut by_name: BTreeMap<_, Vec<_>> = BTreeMap::new();
    for &log in &readable {
        let kind = component::kind_by_name(&log.stream);
        if kind.is_some() || !is_document(&log.stream) {
            by_name.entry(kind).or_default().push(log);
        }
    }
    let unnamed = spans_of(&by_name.remove(&None).unwrap_or_default())?;
    let has_rival = by_name.values().any(|logs| logs.len() > 1) || unnamed.iter().any(|span| span.kind.is_some());
    if !has_rival {
        return Ok(HashMap::new());
    }
    let mut spans = spans_of(&readable)?;
    start_after_longest_pause(&mut spans);
    let mut by_kind: BTreeMap<_, Vec<_>> = BTreeMap::new();
    spans.iter().filter(|span| span.kind.is_some()).for_each(|span| by_kind.entry(span.kind).or_default().push(span));
    let divisions = by_kind.values().map(|alike| clusters_among(alike, &spans));
    let Some(clusters) = divisions.max_by_key(Vec::len).filter(|clusters| clusters.len() > 1) else {
        return Ok(HashMap::new());
    };
    let own = clusters
        .iter()
        .flat_map(|cluster| cluster.iter().map(|span| (span.log.parts[0].number, &cluster[0].log.stream)));
    let mut runs: BTreeMap<_, _> = own.collect();
    for span in &spans {
        let distance = |cluster: &&Vec<&Span<'_>>| cluster.iter().map(|other| span.distance_to(other)).min();
        runs.entry(span.log.parts[0].number)
            .or_insert_with(|| &clusters.iter().min_by_key(distance).unwrap_or(&clusters[0])[0].log.stream);
    }
    Ok(runs.into_iter().map(|(number, run)| (number, run.clone())).collect())
}

fn spans_of<'a>(logs: &[&'a Log]) -> Result<Vec<Span<'a>>> {
    let threads_min = threads_for(logs.iter().map(|log| &log.parts[0]));
    let formats = on_threads(logs, threads_min, |&log| log.parts[0].format());
    let mut spans = Vec::new();
    for (&log, format) in logs.iter().zip(formats) {
        let format = format?;
        // A dump is a run by itself, and an envelope may have any program's records, in any order.
        let Some(first) = format.ends.first.first().filter(|_| !format.framing.is_dump) else { continue };
        let kind = format
            .component
            .filter(|_| format.envelope.is_none())
            .map(|program| (program, first.basis == Basis::AuditId));
        spans.push(Span { log, ends: &format.ends, kind, start: first.time_of_year(), length: OnceCell::new() });
    }
    Ok(spans)
}

/// Sorts the spans and counts their starts from that of the earliest, even across a New Year.
fn start_after_longest_pause(spans: &mut [Span<'_>]) {
    spans.sort_by_key(|span| span.start);
    let pause_before =
        |&at: &usize| (spans[at].start - spans[(at + spans.len() - 1) % spans.len()].start).rem_euclid(YEAR);
    let Some(origin) = (0..spans.len()).max_by_key(pause_before).map(|at| spans[at].start) else { return };
    spans.iter_mut().for_each(|span| span.start = (span.start - origin).rem_euclid(YEAR));
    spans.sort_by_key(|span| span.start);
}

/// `alike` are the logs of one program, in order of their starts.
fn clusters_among<'s, 'a>(alike: &[&'s Span<'a>], all: &[Span<'a>]) -> Vec<Vec<&'s Span<'a>>> {
    let mut clusters: Vec<Vec<&Span<'_>>> = Vec::new();
    for span in alike {
        match clusters.last_mut().filter(|cluster| span.belongs_to(cluster, all)) {
            Some(cluster) => cluster.push(span),
            None => clusters.push(vec![span]),
        }
    }
    clusters
}

impl Span<'_> {
    fn belongs_to(&self, cluster: &[&Span<'_>], all: &[Span<'_>]) -> bool {
        let is_same_machine = |other: &&Span<'_>| self.machine().is_some() && self.machine() == other.machine();
        // A control plane is upgraded by one minor release at a time.
        let last_release = cluster.iter().rev().find_map(|other| other.ends.release);
        if last_release.zip(self.ends.release).is_some_and(|(last, own)| last.abs_diff(own) > 1) {
            return false;
        }
        let has_other_birth = |other: &&Span<'_>| other.ends.birth.is_some() && other.ends.birth != self.ends.birth;
        if self.ends.birth.is_some() && cluster.iter().any(has_other_birth) {
            // A server that comes straight back to an empty etcd has lost its data, which is one story.
            let is_restart =
                |other: &&Span<'_>| other.end().is_some_and(|end| (0..2 * MINUTE).contains(&(self.start - end)));
            return cluster.iter().any(|other| is_same_machine(other) && is_restart(other));
        }
        let pause_max = if self.machine().is_some() && cluster.iter().any(is_same_machine) {
            7 * DAY
        } else if self.ends.birth.is_some() || self.machine().is_some() && cluster[0].machine().is_some() {
            // The zones of two machines differ by less than this.
            15 * HOUR
        } else {
            2 * DAY
        };
        let reaches = |other: &Span<'_>| {
            other.start >= self.start - pause_max || other.end().is_none_or(|end| end >= self.start - pause_max)
        };
        let bridges = |other: &Span<'_>| {
            other.start <= cluster[cluster.len() - 1].start + pause_max
                && other.end().is_some_and(|end| end >= self.start)
        };
        cluster.iter().rev().any(|other| reaches(other)) || all.iter().any(bridges)
    }

    fn machine(&self) -> Option<&str> {
        self.ends.host.as_deref().or(self.ends.address.as_deref())
    }

    /// `None` if the log is too long to read through, or cannot be read. Its scan will report that.
    fn end(&self) -> Option<Micros> {
        let length = self.length.get_or_init(|| {
            let last = self.log.last_part().last_records(true).ok()?.last()?.time_of_year();
            // Records that were logged at once may be slightly out of order.
            Some((last - self.ends.first[0].time_of_year() + DAY).rem_euclid(YEAR) - DAY)
        });
        length.map(|length| self.start + length.max(0))
    }

    /// The time between the two, and then that between their starts.
    fn distance_to(&self, other: &Span<'_>) -> (Micros, Micros) {
        let [own_end, other_end] = [self.end().unwrap_or(self.start), other.end().unwrap_or(other.start)];
        ((self.start - other_end).max(other.start - own_end).max(0), (self.start - other.start).abs())
    }
}
