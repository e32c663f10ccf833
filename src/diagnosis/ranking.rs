//! Deciding, from the rows of all checks for one run, what is a cause and what it explains.
//!
//! 1. Where two checks cite one record, the more specific keeps it.
//! 2. The rows of one check and culprit that are close in time become an occurrence.
//! 3. An occurrence is explained by another if their checks say so and their times fit.
//! 4. An occurrence that nothing explains is a cause if it, or anything under it, did harm.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use super::check::Check;
use super::interval::{Interval, IntervalIndex};
use super::observation::Observation;
use super::period::Period;
use super::terms::{Basis, Impact, Role, Scope};
use crate::klog::time::{MINUTE, Micros, SECOND};

/// The longest pause within one occurrence. A message may be repeated only at each retry, while
/// a pattern in timings is over as soon as it stops.
const STATED_GAP_MAX: Micros = 2 * MINUTE;
const INFERRED_GAP_MAX: Micros = 10 * SECOND;
/// How long after the start of its effect a cause may first be seen. Probes and caches delay a message.
const STATED_DELAY_MAX: Micros = MINUTE;
const INFERRED_DELAY_MAX: Micros = 5 * SECOND;
/// How long after a cause was last seen an effect may begin, as leases expire and clients retry.
const AFTERMATH_MAX: Micros = 30 * SECOND;

/// The rows of one check and one culprit, with no long pause between them.
#[derive(Debug)]
pub struct Occurrence<'a> {
    pub check: usize,
    pub rows: &'a [Observation],
    pub time: Interval,
    pub records: i64,
    pub basis: Basis,
    scope: Scope,
    /// Whether it reaches its check's `@min_records` and `@min_seconds`.
    pub is_significant: bool,
    /// Its own impact. For an occurrence that nothing explains, that includes all it explains.
    pub impact: Impact,
    /// The occurrence at the top of its chain of explanations, if that is another one.
    pub root: Option<usize>,
    pub role: Role,
    /// Whether it ran through the whole log, and so is not what changed.
    pub is_standing: bool,
}

pub fn rank<'a>(checks: &[Check], periods: &[Period], rows: &'a mut Vec<Observation>) -> Vec<Occurrence<'a>> {
    drop_replaced(checks, rows);
    rows.sort_by(|left, right| {
        let key = |row: &Observation| (row.time, row.record_id);
        (left.check, &left.culprit, key(left), &left.detail).cmp(&(
            right.check,
            &right.culprit,
            key(right),
            &right.detail,
        ))
    });
    let same_subject =
        |left: &Observation, right: &Observation| left.check == right.check && left.culprit == right.culprit;
    let mut occurrences = Vec::new();
    for mut rest in rows.chunk_by(same_subject) {
        while let Some(first) = rest.first() {
            let occurrence = Occurrence::at_start_of(rest, &checks[first.check]);
            rest = &rest[occurrence.rows.len()..];
            occurrences.push(occurrence);
        }
    }
    explain(checks, &mut occurrences);
    assign_roles(checks, &mut occurrences);
    set_standing_aside(checks, periods, &mut occurrences);
    join_simultaneous(checks, &mut occurrences);
    promote_in_excerpt(checks, periods, &mut occurrences);
    occurrences
}

/// Any cause replaces an effect, and a check replaces those that it lists under `@replaces`.
fn drop_replaced(checks: &[Check], rows: &mut Vec<Observation>) {
    rows.sort_by(|left, right| (left.record_id, &left.source).cmp(&(right.record_id, &right.source)));
    let replaces = |winner: usize, loser: usize| {
        let (winner, loser) = (&checks[winner], &checks[loser]);
        loser.is_effect && !winner.is_effect || winner.replaces.contains(&loser.id)
    };
    let mut is_kept = Vec::with_capacity(rows.len());
    for same_record in rows.chunk_by(|left, right| {
        left.record_id.is_some() && left.record_id == right.record_id && left.source == right.source
    }) {
        let mut citing: Vec<_> = same_record.iter().map(|row| row.check).collect();
        citing.dedup();
        is_kept.extend(same_record.iter().map(|row| !citing.iter().any(|&other| replaces(other, row.check))));
    }
    let mut is_kept = is_kept.into_iter();
    rows.retain(|_| is_kept.next().unwrap_or(true));
}

impl<'a> Occurrence<'a> {
    /// The first occurrence in `rows`, which are in order of time and not empty.
    fn at_start_of(rows: &'a [Observation], check: &Check) -> Self {
        let gap_max = match (check.basis, check.is_effect) {
            (Basis::Stated, false) => STATED_GAP_MAX,
            // Each stall may have a cause of its own.
            (Basis::Inferred, true) => 0,
            _ => INFERRED_GAP_MAX,
        };
        let mut time = rows[0].time;
        let extends = |row: &&Observation| {
            let is_near = row.time.start <= time.end.saturating_add(gap_max);
            time = if is_near { time.union(row.time) } else { time };
            is_near
        };
        let rows = &rows[..rows.iter().take_while(extends).count()];
        let records = rows.iter().map(|row| i64::from(row.records)).sum();
        let is_significant =
            records >= check.min_records.into() && time.length() >= i64::from(check.min_seconds) * SECOND;
        let impact_of = |row: &Observation| if row.failed_requests > Some(0) { Impact::Failing } else { row.impact };
        Self {
            check: rows[0].check,
            rows,
            time,
            records,
            basis: rows.iter().map(|row| row.basis).min().unwrap_or_default(),
            scope: rows.iter().map(|row| row.scope).max().unwrap_or_default(),
            is_significant,
            impact: rows.iter().map(impact_of).max().filter(|_| is_significant).unwrap_or_default(),
            root: None,
            role: Role::Note,
            is_standing: false,
        }
    }
}

fn explain(checks: &[Check], occurrences: &mut [Occurrence<'_>]) {
    // One message can name the cause of a stall, but a pattern that is too slight to count cannot.
    let can_explain =
        |it: &Occurrence<'_>| !checks[it.check].is_effect && (it.is_significant || it.basis == Basis::Stated);
    let mut groups = BTreeMap::<_, Vec<_>>::new();
    for (number, it) in occurrences.iter().enumerate().filter(|(_, it)| can_explain(it)) {
        groups.entry((Reverse(it.is_significant), it.basis, it.check, it.scope)).or_default().push((it.time, number));
    }
    let indexes: Vec<_> = groups.into_iter().map(|(key, times)| (key, IntervalIndex::new(times))).collect();
    let mut parents = vec![None; occurrences.len()];
    for (number, effect) in occurrences.iter().enumerate() {
        let check = &checks[effect.check];
        let candidates = indexes.iter().filter_map(|&((significance, basis, cause, scope), ref index)| {
            if !(check.is_effect && scope == Scope::Cluster || checks[cause].explains.contains(&check.id)) {
                return None;
            }
            let delay_max = if basis == Basis::Stated { STATED_DELAY_MAX } else { INFERRED_DELAY_MAX };
            let delay_max = check.max_delay_seconds.map_or(delay_max, |seconds| i64::from(seconds) * SECOND);
            let start_by = effect.time.known().map_or(Micros::MAX, |time| {
                time.start.saturating_add(delay_max).min(time.end.saturating_add(INFERRED_DELAY_MAX))
            });
            let found = index.find(start_by, effect.time.start.saturating_sub(AFTERMATH_MAX))?;
            let time = occurrences[found].time;
            let is_apart =
                time.end < effect.time.start || time.start > effect.time.start.saturating_add(INFERRED_DELAY_MAX);
            let closes_a_loop = ancestry(&parents, found).any(|ancestor| ancestor == number);
            (!closes_a_loop).then_some((significance, is_apart, basis, time.start, found))
        });
        // The best is significant, held when the effect began, is stated, and began first, in that order.
        parents[number] = candidates.min().map(|(.., found)| found);
    }
    for (number, occurrence) in occurrences.iter_mut().enumerate() {
        occurrence.root = ancestry(&parents, number).skip(1).last();
    }
}

/// `number`, what explains it, what explains that, and so on.
fn ancestry(parents: &[Option<usize>], number: usize) -> impl Iterator<Item = usize> {
    std::iter::successors(Some(number), |&child| parents[child])
}

fn assign_roles(checks: &[Check], occurrences: &mut [Occurrence<'_>]) {
    for number in 0..occurrences.len() {
        if let Some(root) = occurrences[number].root {
            occurrences[root].impact = occurrences[root].impact.max(occurrences[number].impact);
        }
    }
    for it in occurrences {
        it.role = match it.impact {
            _ if it.root.is_some() => Role::Effect,
            Impact::None => Role::Note,
            _ if checks[it.check].is_effect => Role::Effect,
            _ => Role::Cause,
        };
    }
}

/// What hurts only its own requests, from the start of the logs to their end, is a note if something
/// else went wrong meanwhile. So is a steady trickle of refusals that is under 1% of all requests.
fn set_standing_aside(checks: &[Check], periods: &[Period], occurrences: &mut [Occurrence<'_>]) {
    let runs_throughout = |it: &Occurrence<'_>| {
        let period = Period::containing(periods, it.time);
        let Some((log, time)) = period.time.known().zip(it.time.known()) else { return false };
        // Errors in the first half minute are put down to the start, so they show only after it.
        let margin = log.length() / 10;
        let spans_log =
            time.start <= log.start + margin.max(35 * SECOND) && time.end >= log.end - margin.max(8 * SECOND);
        it.scope == Scope::Own && !period.is_excerpt && log.length() >= MINUTE && spans_log
    };
    let has_incident = occurrences.iter().any(|it| it.role == Role::Cause && !runs_throughout(it));
    for it in occurrences.iter_mut().filter(|it| it.role == Role::Cause && runs_throughout(it)) {
        let requests = Period::containing(periods, it.time).requests;
        let is_trickle = requests.is_some_and(|requests| 100 * it.records < requests)
            && checks[it.check].impact < Impact::Failing
            && it.rows.iter().all(|row| row.is_refusal);
        if has_incident || is_trickle {
            it.role = Role::Note;
            it.impact = Impact::None;
            it.is_standing = true;
        }
    }
}

/// Where one culprit of a check is a cause, so are the others at that time, such as the second of two
/// lost members, although the harm could be put under only one of them.
fn join_simultaneous(checks: &[Check], occurrences: &mut [Occurrence<'_>]) {
    let mut causes = vec![Vec::new(); checks.len()];
    for (number, it) in occurrences.iter().enumerate().filter(|(_, it)| it.role == Role::Cause) {
        causes[it.check].push((it.time, number));
    }
    let causes: Vec<_> = causes.into_iter().map(IntervalIndex::new).collect();
    for it in occurrences.iter_mut().filter(|it| it.role == Role::Note && it.is_significant && !it.is_standing) {
        if causes[it.check].find(it.time.end, it.time.start).is_some() {
            it.role = Role::Cause;
        }
    }
}

/// A short paste shows too little to count harm, and was made because of the message in it. If it
/// has no cause, the one with most records is taken, provided it is a tenth of the paste.
fn promote_in_excerpt(checks: &[Check], periods: &[Period], occurrences: &mut [Occurrence<'_>]) {
    if !periods.iter().any(|period| period.is_excerpt) || occurrences.iter().any(|it| it.role == Role::Cause) {
        return;
    }
    let mut records = vec![0; checks.len()];
    let is_candidate = |it: &Occurrence<'_>| {
        let is_suspect = it.basis == Basis::Stated || it.rows.iter().any(|row| row.impact > Impact::None);
        is_suspect && it.root.is_none() && !checks[it.check].is_effect
    };
    for it in occurrences.iter().filter(|it| is_candidate(it)) {
        records[it.check] += it.records;
    }
    let all_records: i64 = periods.iter().map(|period| period.records).sum();
    let most =
        (0..checks.len()).rev().max_by_key(|&check| records[check]).filter(|&check| 10 * records[check] >= all_records);
    for it in occurrences.iter_mut().filter(|it| is_candidate(it) && Some(it.check) == most) {
        it.role = Role::Cause;
        it.impact =
            if it.rows.iter().any(|row| row.failed_requests > Some(0)) { Impact::Failing } else { Impact::Degraded };
    }
}
