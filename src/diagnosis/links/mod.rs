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

use std::collections::BTreeMap;
use std::sync::Arc;

pub use self::link::{Link, links};
pub use self::occurrence::{Explanation, Occurrence, Reason};
pub use self::roles::{pasted_cause, runs_throughout};
use super::checks::Observed;
use super::sources::Period;

/// The occurrences among the rows of one run, each with the one that explains it. The rows are reordered, and
/// those that are replaced are set aside.
pub fn of_run<'a>(rows: &'a mut Vec<Observed>, periods: &'a [Period]) -> Vec<Occurrence<'a>> {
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
fn set_replaced_aside(rows: &mut [Observed]) {
    let mut cited: Vec<_> = rows.iter_mut().filter_map(|row| Some(((row.record_id?, row.cause.number), row))).collect();
    cited.sort_by_key(|(key, _)| *key);
    let mut reasons = BTreeMap::new();
    for of_record in cited.chunk_by_mut(|left, right| left.0.0 == right.0.0).filter(|same| same.len() > 1) {
        of_record.sort_by(|(_, left), (_, right)| left.source.cmp(&right.source));
        for same in of_record.chunk_by_mut(|(_, left), (_, right)| left.source == right.source) {
            let mut citing: Vec<_> =
                same.iter().filter(|(_, row)| row.set_aside.is_none()).map(|(_, row)| row.cause.clone()).collect();
            citing.dedup_by_key(|check| check.number);
            let is_new = same.iter().any(|(_, row)| row.is_new);
            for (_, row) in same.iter_mut().filter(|(_, row)| row.set_aside.is_none()) {
                row.is_new = is_new;
                let winner = citing
                    .iter()
                    .find(|it| row.cause.is_effect && !it.is_effect || it.replaces.contains(&row.cause.id));
                row.set_aside = winner.map(|it| {
                    let reason = || format!("{} says more about the same records.", it.id).into();
                    Arc::clone(reasons.entry(it.number).or_insert_with(reason))
                });
            }
        }
    }
}
