//! Whom a finding names: its culprits, and the instances on which it held.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use crate::diagnosis::checks::Observed;
use crate::diagnosis::interval::Interval;
use crate::diagnosis::links::Occurrence;
use crate::diagnosis::sources::Period;
use crate::diagnosis::terms::Impact;
use crate::diagnosis::thresholds::{AFTERMATH_MS_MAX, MINOR_PERCENT_MAX, ms};
use crate::diagnosis::wording::list;

pub const NAMED_MAX: usize = 3;

/// The culprits, those with most records first. One that has far fewer records than the first, or
/// whose rows weigh far less than the heaviest, is left out.
pub fn culprits<'a>(occurrences: &[&Occurrence<'a>]) -> Vec<&'a str> {
    let rows = || occurrences.iter().flat_map(|it| it.rows).filter(|row| row.culprit.is_some());
    let heaviest = rows().map(|row| row.weight).fold(0.0, f64::max);
    let mut records = BTreeMap::<&str, i64>::new();
    for row in rows().filter(|row| row.weight >= 0.75 * heaviest) {
        *records.entry(row.culprit.as_deref().unwrap_or_default()).or_default() += row.records;
    }
    let mut culprits = foremost(records);
    // One log may know a culprit by a fuller name than another.
    let fuller: Vec<_> = culprits.iter().take(NAMED_MAX + 1).copied().collect();
    let is_short_for = |name: &str, full: &str| {
        full.strip_suffix(name).is_some_and(|rest| rest.ends_with('/'))
            || full.strip_prefix(name).is_some_and(|rest| rest.starts_with(' '))
    };
    culprits.retain(|name| !fuller.iter().any(|full| is_short_for(name, full)));
    culprits
}

/// The names in order of their records, without those that have far fewer than the first.
fn foremost(records: BTreeMap<&str, i64>) -> Vec<&str> {
    let most = records.values().copied().max().unwrap_or(0);
    let mut names: Vec<_> =
        records.into_iter().filter(|(_, records)| 100 * records >= MINOR_PERCENT_MAX * most).collect();
    names.sort_by_key(|(_, records)| Reverse(*records));
    names.into_iter().map(|(name, _)| name).collect()
}

/// The nodes that `rows` are about, and whether they are all that the logs have.
pub fn nodes(rows: &[&Observed], period: &Period) -> Option<(String, bool)> {
    let sick: BTreeSet<_> = rows.iter().filter_map(|row| row.node.as_deref()).collect();
    let are_all = period.sources.iter().filter_map(|source| source.node.as_deref()).all(|node| sick.contains(node));
    Some((list(&Vec::from_iter(sick), NAMED_MAX)?, are_all))
}

/// The instances on which something held, where it did not hold on all.
pub struct Instances<'a> {
    pub sick: Vec<&'a str>,
    /// Those of the others that were logging, and show nothing wrong at that time.
    pub well: Vec<&'a str>,
}

impl<'a> Instances<'a> {
    /// `rows` are of one finding, which covers `time`, and `occurrences` are all those of its run.
    pub fn of(rows: &[&'a Observed], time: Interval, period: &Period, occurrences: &[Occurrence<'a>]) -> Option<Self> {
        let (mut records, mut all) = (BTreeMap::<&str, i64>::new(), BTreeSet::new());
        for (row, instance) in rows.iter().filter_map(|row| Some((row, row.instance.as_ref()?))) {
            *records.entry(&instance.name).or_default() += row.records;
            all.extend(instance.all.iter().map(|name| &**name));
        }
        let mut sick = foremost(records.clone());
        sick.sort_unstable();
        if sick.len() == all.len() {
            return None;
        }
        let near = time.widened(ms(AFTERMATH_MS_MAX), 0);
        let is_trouble = |it: &&Occurrence<'_>| {
            it.time.overlaps(near) && (it.impact > Impact::None || it.is_significant && !it.check.is_effect)
        };
        let troubled = occurrences.iter().filter(is_trouble).flat_map(|it| it.rows);
        let troubled: BTreeSet<_> = troubled.filter_map(|row| Some(&*row.instance.as_ref()?.name)).collect();
        let is_member = rows.iter().filter_map(|row| row.instance.as_ref()).all(|instance| instance.is_member);
        let own_time = rows.iter().fold(Interval::UNKNOWN, |time, row| time.union(row.time));
        let is_well = |name: &&str| {
            !records.contains_key(name) && !troubled.contains(name) && period.shows_well(name, is_member, own_time)
        };
        Some(Self { sick, well: all.into_iter().filter(is_well).collect() })
    }
}
