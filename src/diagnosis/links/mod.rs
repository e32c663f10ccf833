//! Step 5, links: what explains what, what is a cause, and which incident each belongs to.
//!
//! 1. Where two checks cite one record, the more specific keeps it. A node's trouble that has passed does no harm.
//! 2. The rows of one check and subject that are close in time become an [`Occurrence`].
//! 3. An occurrence is explained by another if its part needs the other's, and their times and subjects fit.
//! 4. An occurrence that nothing explains is a cause if it, or anything under it, did harm.
//! 5. Each cause, with all under it, is an incident.

mod explaining;
mod incidents;
mod link;
mod occurrence;
mod recoveries;
mod roles;

use std::sync::Arc;

pub use self::link::{Link, links};
pub use self::occurrence::{Explanation, Occurrence, Reason};
pub use self::roles::{pasted_cause, runs_throughout};
use super::checks::Observation;
use super::interner::Interner;
use super::sources::Period;

/// The occurrences among the rows of one run, each with the one that explains it. The rows are reordered, and
/// those that are replaced are set aside.
pub fn of_run<'a>(rows: &'a mut [Observation], periods: &'a [Period]) -> Vec<Occurrence<'a>> {
    recoveries::mark(rows, periods.iter().any(Period::is_excerpt));
    set_replaced_aside(rows);
    let mut occurrences = occurrence::all(rows, periods);
    explaining::explain(&mut occurrences);
    occurrences
}

/// Gives each occurrence its role and its incident, once the general methods have explained what they can.
pub fn settle(occurrences: &mut [Occurrence<'_>], periods: &[Period]) {
    explaining::find_roots(occurrences);
    roles::assign(occurrences, periods);
    incidents::number(occurrences);
}

/// Any cause replaces an effect, and a check replaces those that it lists under `@replaces`.
fn set_replaced_aside(rows: &mut [Observation]) {
    // A row is large, so the keys are sorted by themselves and each row is moved once.
    rows.sort_by_cached_key(|row| (row.record_id, Arc::clone(&row.source), row.cause.number));
    let is_same_record = |left: &Observation, right: &Observation| {
        left.record_id.is_some() && left.record_id == right.record_id && left.source == right.source
    };
    let mut reasons = Interner::default();
    for same in rows.chunk_by_mut(is_same_record).filter(|same| same.len() > 1) {
        let mut citing: Vec<_> =
            same.iter().filter(|row| row.set_aside.is_none()).map(|row| row.cause.clone()).collect();
        citing.dedup_by_key(|check| check.number);
        let is_new = same.iter().any(|row| row.is_new);
        for row in same.iter_mut().filter(|row| row.set_aside.is_none()) {
            row.is_new = is_new;
            let winner =
                citing.iter().find(|it| row.cause.is_effect && !it.is_effect || it.replaces.contains(&row.cause.id));
            row.set_aside = winner.map(|it| reasons.get(&format!("{} says more about the same records.", it.id)));
        }
    }
}
