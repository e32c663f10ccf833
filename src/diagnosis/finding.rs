//! From a run's occurrences to its rows of `findings`.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::sync::Arc;

use super::check::Check;
use super::harm::Harm;
use super::interval::Interval;
use super::observation::Observation;
use super::period::Period;
use super::ranking::Occurrence;
use super::terms::{Basis, Impact, Role};
use super::wording;

const EVIDENCE_MAX: usize = 10;
const CULPRITS_MAX: usize = 3;

/// All the occurrences of one check that have the same role and the same explanation.
#[derive(Debug)]
pub struct Finding<'a> {
    pub run: Arc<str>,
    pub rank: i64,
    pub key: Key,
    pub explained_by: Option<i64>,
    pub check: &'a Check,
    pub culprit: Option<String>,
    pub detail: Option<Arc<str>>,
    pub time: Interval,
    pub harm: Harm,
    pub impact: Impact,
    pub basis: Basis,
    pub records: i64,
    pub evidence: Vec<i64>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Key {
    pub period: i64,
    check: usize,
    pub role: Role,
    pub is_standing: bool,
    /// The check of the cause that explains it.
    cause: Option<usize>,
}

#[derive(Default)]
struct Members<'a> {
    own: Vec<&'a Occurrence<'a>>,
    explained: Vec<&'a Occurrence<'a>>,
}

/// The findings of one run, in order of rank.
pub fn of_run<'a>(
    run: &Arc<str>,
    checks: &'a [Check],
    periods: &[Period],
    occurrences: &[Occurrence<'_>],
) -> Vec<Finding<'a>> {
    let mut members = BTreeMap::<Key, Members<'_>>::new();
    for it in occurrences {
        let root = it.root.map_or(it, |root| &occurrences[root]);
        let period = Period::containing(periods, root.rows[0].time).number;
        let key = Key { period, check: root.check, role: root.role, is_standing: root.is_standing, cause: None };
        if it.root.is_none() {
            members.entry(key).or_default().own.push(it);
            continue;
        }
        members.entry(key).or_default().explained.push(it);
        if root.role == Role::Cause {
            let key = Key { check: it.check, role: Role::Effect, cause: Some(root.check), ..key };
            members.entry(key).or_default().own.push(it);
        }
    }
    let finding = |(key, members): (Key, Members<'_>)| {
        let finding = Finding::new(run, key, checks, &members);
        let is_worth_listing = key.role == Role::Cause || finding.harm.requests() > 0;
        (is_worth_listing || members.own.iter().any(|it| it.is_significant)).then_some(finding)
    };
    let mut findings: Vec<_> = members.into_iter().filter_map(finding).collect();
    findings.sort_by_key(|it| {
        let harm = Reverse((it.impact, it.harm.requests()));
        (it.key.role, it.key.cause.is_some(), harm, it.basis, Reverse(it.records), it.time.start)
    });
    let ranks: BTreeMap<_, _> = findings.iter().map(|it| it.key).zip(1..).collect();
    for it in &mut findings {
        it.rank = ranks[&it.key];
        let cause = it.key.cause.map(|check| Key { check, role: Role::Cause, cause: None, ..it.key });
        it.explained_by = cause.and_then(|cause| ranks.get(&cause).copied());
    }
    findings
}

impl<'a> Finding<'a> {
    fn new(run: &Arc<str>, key: Key, checks: &'a [Check], members: &Members<'_>) -> Self {
        let all = || members.own.iter().chain(&members.explained);
        let mut culprits = culprits(&members.own);
        let mut rows: Vec<_> = members.own.iter().flat_map(|it| it.rows).collect();
        rows.sort_by_key(|row| (row.time, row.record_id));
        let is_about_first = |row: &Observation| row.culprit.as_deref() == culprits.first().copied();
        let heaviest = rows.iter().rev().filter(|row| row.detail.is_some()).max_by(|left, right| {
            (is_about_first(left).cmp(&is_about_first(right))).then(left.weight.total_cmp(&right.weight))
        });
        // A rejected token or certificate has no name in the message, but the 401s that it explains do.
        // What a fault of the whole cluster did to one client or resource names a victim instead.
        if culprits.is_empty() {
            let is_alike = |check: &Check| !check.is_effect && check.scope == checks[key.check].scope;
            let alike = members.explained.iter().filter(|it| is_alike(&checks[it.check]));
            culprits = self::culprits(&alike.copied().collect::<Vec<_>>());
        }
        let harmful = all().filter(|it| it.root.is_none() || it.impact > Impact::None || key.cause.is_some());
        Self {
            run: Arc::clone(run),
            rank: 0,
            key,
            explained_by: None,
            check: &checks[key.check],
            culprit: wording::list(&culprits, CULPRITS_MAX),
            detail: heaviest.and_then(|row| row.detail.clone()),
            time: harmful.fold(Interval::UNKNOWN, |time, it| time.union(it.time)),
            harm: Harm::of(all().flat_map(|it| it.rows)),
            impact: members.own.iter().map(|it| it.impact).max().unwrap_or_default(),
            basis: members.own.iter().map(|it| it.basis).min().unwrap_or_default(),
            records: members.own.iter().map(|it| it.records).sum(),
            evidence: evidence(&rows),
        }
    }
}

/// The culprits, those with most records first. One that has far fewer records than the first, or
/// whose rows weigh far less than the heaviest, is left out.
fn culprits<'a>(occurrences: &[&Occurrence<'a>]) -> Vec<&'a str> {
    let rows = || occurrences.iter().flat_map(|it| it.rows).filter(|row| row.culprit.is_some());
    let heaviest = rows().map(|row| row.weight).fold(0.0, f32::max);
    let mut records = BTreeMap::<&str, i64>::new();
    for row in rows().filter(|row| row.weight >= 0.75 * heaviest) {
        *records.entry(row.culprit.as_deref().unwrap_or_default()).or_default() += i64::from(row.records);
    }
    let most = records.values().copied().max().unwrap_or(0);
    let mut culprits: Vec<_> = records.into_iter().filter(|(_, records)| 10 * records >= most).collect();
    culprits.sort_by_key(|(_, records)| Reverse(*records));
    // One log may know a culprit by a fuller name than another.
    let fuller: Vec<_> = culprits.iter().take(CULPRITS_MAX + 1).map(|(culprit, _)| *culprit).collect();
    let is_short_for = |name: &str, full: &str| {
        full.strip_suffix(name).is_some_and(|rest| rest.ends_with('/'))
            || full.strip_prefix(name).is_some_and(|rest| rest.starts_with(' '))
    };
    culprits
        .into_iter()
        .map(|(culprit, _)| culprit)
        .filter(|name| !fuller.iter().any(|full| is_short_for(name, full)))
        .collect()
}

/// The first record, and others at even steps through `rows`, which are in order of time.
fn evidence(rows: &[&Observation]) -> Vec<i64> {
    let step = rows.len().div_ceil(EVIDENCE_MAX).max(1);
    let mut record_ids: Vec<_> = rows.iter().step_by(step).filter_map(|row| row.record_id).collect();
    record_ids.dedup();
    record_ids
}
