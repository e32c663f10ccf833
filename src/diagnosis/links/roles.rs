//! Deciding which occurrences are causes, which are effects, and which are only notes.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use super::occurrence::{Occurrence, Reason};
use crate::diagnosis::finding::Role;
use crate::diagnosis::interval::IntervalIndex;
use crate::diagnosis::sources::Period;
use crate::diagnosis::terms::{Basis, Impact, Scope};
use crate::diagnosis::thresholds::{
    PASTE_SHARE_PERCENT_MIN, SAME_EVENT_MS_MAX, STANDING_END_MS_MAX, STANDING_START_MS_MAX, TRICKLE_PERCENT_MAX, ms,
};
use crate::klog::time::MINUTE;

pub fn assign(occurrences: &mut [Occurrence<'_>], periods: &[Period]) {
    for number in 0..occurrences.len() {
        if let Some(root) = occurrences[number].root {
            occurrences[root].impact = occurrences[root].impact.max(occurrences[number].impact);
        }
    }
    for it in occurrences.iter_mut() {
        (it.role, it.reason) = match it.impact {
            _ if it.root.is_some() => (Role::Effect, it.reason),
            Impact::None => (Role::Note, Reason::Harmless),
            _ if it.check.is_effect => (Role::Effect, Reason::Unexplained),
            _ => (Role::Cause, Reason::Unexplained),
        };
    }
    set_standing_aside(occurrences);
    join_simultaneous(occurrences);
    if periods.iter().any(Period::is_excerpt) {
        promote_in_paste(occurrences, periods);
    }
}

/// What hurts only its own requests, from the start of the logs to their end, is a note if something
/// else went wrong meanwhile. So is a steady trickle of refusals.
fn set_standing_aside(occurrences: &mut [Occurrence<'_>]) {
    let has_incident = occurrences.iter().any(|it| it.role == Role::Cause && !runs_throughout(it));
    for it in occurrences.iter_mut().filter(|it| it.role == Role::Cause && runs_throughout(it)) {
        let is_trickle = 100 * it.records < TRICKLE_PERCENT_MAX * it.period.sum(|source| source.figures.requests)
            && it.check.impact < Impact::Failing
            && it.rows.iter().all(|row| row.is_refusal());
        if has_incident || is_trickle {
            (it.role, it.reason, it.impact) = (Role::Note, Reason::Standing, Impact::None);
        }
    }
}

pub fn runs_throughout(it: &Occurrence<'_>) -> bool {
    let Some((log, time)) = it.period.time().zip(it.time.known()) else { return false };
    let pause = it.rows.windows(2).map(|pair| pair[0].time.distance(pair[1].time)).max().unwrap_or(0);
    let reach = time.widened(pause.max(ms(STANDING_START_MS_MAX)), pause.max(ms(STANDING_END_MS_MAX)));
    it.scope == Scope::Own
        && !it.rows[0].is_of_node()
        && !it.rows.iter().any(|row| row.is_new)
        && !it.period.is_excerpt()
        && log.length() >= MINUTE
        && reach.contains(log)
}

/// Where one culprit of a check is a cause, so are the others at that time, such as the second of two
/// lost members, although the harm could be put under only one of them.
fn join_simultaneous(occurrences: &mut [Occurrence<'_>]) {
    let mut causes = BTreeMap::<_, Vec<_>>::new();
    for it in occurrences.iter().filter(|it| it.role == Role::Cause) {
        causes.entry(it.kind).or_default().push((it.time, 0));
    }
    let causes: BTreeMap<_, _> = causes.into_iter().map(|(check, times)| (check, IntervalIndex::new(times))).collect();
    for it in occurrences.iter_mut().filter(|it| it.reason == Reason::Harmless && it.is_significant) {
        let near = it.time.widened(ms(SAME_EVENT_MS_MAX), ms(SAME_EVENT_MS_MAX));
        if causes.get(&it.kind).is_some_and(|times| times.find(near.end, near.start).is_some()) {
            (it.role, it.reason) = (Role::Cause, Reason::Simultaneous);
        }
    }
}

/// A paste shows too little to count harm, and was made because of what is in it. If it has no cause,
/// the one with most records is taken.
fn promote_in_paste(occurrences: &mut [Occurrence<'_>], periods: &[Period]) {
    let has_cause = occurrences.iter().any(|it| it.role == Role::Cause);
    let Some(most) = pasted_cause(occurrences, periods).filter(|_| !has_cause) else { return };
    for it in occurrences.iter_mut().filter(|it| is_candidate(it) && it.check.number == most) {
        let impact = if it.rows.iter().any(|row| row.has_failures()) { Impact::Failing } else { Impact::Degraded };
        (it.role, it.reason, it.impact) = (Role::Cause, Reason::Pasted, impact);
    }
}

/// The number of the check that has most of the records of a paste, if it has enough of them, or its main error.
pub fn pasted_cause(occurrences: &[Occurrence<'_>], periods: &[Period]) -> Option<usize> {
    let mut records = BTreeMap::<_, i64>::new();
    for it in occurrences.iter().filter(|it| is_candidate(it)) {
        *records.entry(it.check.number).or_default() += it.records;
    }
    let all_records: i64 = periods.iter().map(|period| period.sum(|source| source.records)).sum();
    let (most, records) = records.into_iter().min_by_key(|&(_, records)| Reverse(records))?;
    let has_main_error = |it: &Occurrence<'_>| it.check.number == most && it.rows.iter().any(|row| row.is_new);
    (100 * records >= PASTE_SHARE_PERCENT_MIN * all_records || occurrences.iter().any(has_main_error)).then_some(most)
}

fn is_candidate(it: &Occurrence<'_>) -> bool {
    let is_suspect = it.basis == Basis::Stated || it.rows.iter().any(|row| row.impact > Impact::None);
    is_suspect && it.root.is_none() && !it.check.is_effect && !it.rows[0].has_passed
}
