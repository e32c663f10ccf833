//! Step 6, findings: what a person should read first, and the verdict.

mod subjects;
mod summary;
mod toll;
mod verdict;
mod victims;

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use chrono::DateTime;

use self::subjects::{Instances, NAMED_MAX};
pub use self::toll::Toll;
pub use self::verdict::{Judgement, judge};
use self::victims::Troubled;
pub use self::victims::Victim;
use super::checks::{Check, Observed};
use super::counts::Count;
use super::finding::{Finding, Role};
use super::interval::Interval;
use super::links::{Occurrence, Reason};
use super::terms::{Basis, CulpritKind, Impact, LogKind, Term, Writer};
use super::wording;

const EVIDENCE_MAX: usize = 10;

/// A finding is all the occurrences of one check that have the same role and explanation in one incident.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
struct Key {
    period: i64,
    incident: Option<i64>,
    check: usize,
    role: Role,
    is_standing: bool,
    /// The check of the cause that explains it.
    cause: Option<usize>,
}

#[derive(Default)]
struct Members<'a> {
    own: Vec<&'a Occurrence<'a>>,
    explained: Vec<&'a Occurrence<'a>>,
}

pub struct Found<'a> {
    /// In order of rank.
    pub findings: Vec<Finding>,
    /// For each finding, the requests that it counts.
    pub harmed: Vec<Vec<&'a Count>>,
    /// For each occurrence, the rank of the finding that it is in.
    pub ranks: Vec<Option<i64>>,
}

pub fn of_run<'a>(occurrences: &[Occurrence<'_>], counts: &'a [Count]) -> Found<'a> {
    let troubled = Troubled::new(counts);
    let (mut members, mut keys) = (BTreeMap::<Key, Members<'_>>::new(), Vec::new());
    for it in occurrences {
        let root = it.root.map_or(it, |root| &occurrences[root]);
        let (period, check, is_standing) = (root.period.number, root.kind, root.reason == Reason::Standing);
        let mut key = Key { period, incident: it.incident, check, role: root.role, is_standing, cause: None };
        if it.root.is_some() {
            members.entry(key).or_default().explained.push(it);
        }
        if it.root.is_some() && root.role == Role::Cause {
            key = Key { check: it.kind, role: Role::Effect, cause: Some(check), ..key };
        }
        if it.root.is_none() || key.cause.is_some() {
            members.entry(key).or_default().own.push(it);
        }
        keys.push(key);
    }
    let ranked = |(key, members): (Key, Members<'_>)| {
        let harmed = troubled.counted_by(members.all().flat_map(|it| it.rows));
        let toll = Toll::of(members.all().flat_map(|it| it.rows)).with_clients_of(&harmed);
        let is_listed =
            key.role == Role::Cause || toll.requests() > 0 || members.own.iter().any(|it| it.is_significant);
        let finding = is_listed.then(|| members.finding(key, toll, occurrences))?;
        let harm = Reverse((members.impact(), toll.requests()));
        Some((
            (
                key.role,
                key.cause.is_some(),
                members.own[0].is_of_pods(),
                harm,
                members.basis(),
                Reverse(finding.records),
                finding.start_ts,
            ),
            key,
            (finding, harmed),
        ))
    };
    let mut findings: Vec<_> = members.into_iter().filter_map(ranked).collect();
    findings.sort_by_key(|(order, ..)| *order);
    let ranks: BTreeMap<_, _> = findings.iter().map(|(_, key, _)| *key).zip(1..).collect();
    let numbered = |(_, key, (finding, harmed)): (_, Key, (Finding, _))| {
        let cause = key.cause.map(|check| Key { check, role: Role::Cause, cause: None, ..key });
        let explained_by = cause.and_then(|cause| ranks.get(&cause).copied());
        (Finding { rank: ranks[&key], explained_by, ..finding }, harmed)
    };
    let (findings, harmed) = findings.into_iter().map(numbered).unzip();
    Found { findings, harmed, ranks: keys.iter().map(|key| ranks.get(key).copied()).collect() }
}

impl<'a> Members<'a> {
    fn all(&self) -> impl Iterator<Item = &'a Occurrence<'a>> {
        self.own.iter().chain(&self.explained).copied()
    }

    fn impact(&self) -> Impact {
        self.own.iter().map(|it| it.impact).max().unwrap_or_default()
    }

    fn basis(&self) -> Basis {
        self.own.iter().map(|it| it.basis).min().unwrap_or_default()
    }

    /// A rejected token or certificate has no name in the message, but the 401s that it explains do.
    /// What a fault of the whole cluster did to one client or resource names a victim instead.
    fn culprits(&self, check: &Check) -> Vec<&'a str> {
        let own = subjects::culprits(&self.own);
        let is_alike = |it: &&Occurrence<'_>| !it.check.is_effect && it.check.scope == check.scope;
        if own.is_empty() {
            subjects::culprits(&self.explained.iter().copied().filter(is_alike).collect::<Vec<_>>())
        } else {
            own
        }
    }

    /// It has no rank yet.
    fn finding(&self, key: Key, toll: Toll, occurrences: &[Occurrence<'a>]) -> Finding {
        let gravest = self.own.iter().rev().max_by_key(|it| it.records).unwrap_or(&self.own[0]);
        let (check, period, explanation) = (&gravest.rows[0].cause, self.own[0].period, gravest.explanation.as_deref());
        let mut rows: Vec<_> = self.own.iter().flat_map(|it| it.rows).collect();
        rows.sort_by_key(|row| (row.time, row.record_id));
        let culprits = explanation.map_or_else(|| self.culprits(check), |it| vec![&*it.culprit.1]);
        let is_about_first = |row: &Observed| row.culprit.as_deref() == culprits.first().copied();
        let heaviest = rows.iter().rev().filter(|row| row.detail.is_some()).max_by(|left, right| {
            (is_about_first(left).cmp(&is_about_first(right))).then(left.weight.total_cmp(&right.weight))
        });
        let naming = self.all().flat_map(|it| it.rows).find(|row| row.culprit.is_some() && is_about_first(row));
        let culprit_kind = explanation.map(|it| it.culprit.0).or_else(|| naming?.culprit_kind);

        let harmful = self.all().filter(|it| it.root.is_none() || it.impact > Impact::None || key.cause.is_some());
        let time = harmful.fold(Interval::UNKNOWN, |time, it| time.union(it.time));
        let instances = Instances::of(&rows, time, period, occurrences);
        let mut instance = instances.as_ref().and_then(|it| wording::list(&it.sick, usize::MAX));
        let mut culprit = wording::list(&culprits, NAMED_MAX);
        if let (Some(culprit), Some(instance), Some(CulpritKind::ApiServer)) = (&mut culprit, &instance, culprit_kind) {
            culprit.extend([" on ", instance]);
        }
        let mut place = instances
            .filter(|_| key.cause.is_none())
            .zip(instance.as_ref())
            .map(|(instances, sick)| summary::place(sick, &instances.well));
        let standing = key.is_standing.then(|| "This went on for the whole of the log".to_owned());
        let (sentence, advice) = match explanation {
            Some(it) => (it.sentence.clone(), Some(it.advice.to_owned())),
            None => {
                let detail = heaviest.and_then(|row| row.detail.as_deref());
                (check.sentence(culprit.as_deref(), detail), check.advice(|log| period.has(log)))
            }
        };
        if let Some((nodes, are_all)) =
            subjects::nodes(&rows, period).filter(|_| instance.is_none() && explanation.is_none())
        {
            place = (key.cause.is_none() && !sentence.contains(&nodes)).then(|| summary::place(&nodes, &[]));
            instance = (!are_all).then_some(nodes);
        }
        let host = rows[0].host.as_ref().filter(|_| key.role == Role::Cause && rows[0].writer != Some(Writer::Kernel));
        let of_kernel = host.zip(rows[0].time.known()).and_then(|(host, time)| host.kernel_error_before(time.start));
        let of_kernel = of_kernel.map(|error| format!("Before that the kernel logged: {}", wording::quoted(error)));
        let is_harmless_to_cluster = |it: &Occurrence<'_>| it.impact == Impact::None || it.rows[0].host.is_some();
        let is_only_workload = gravest.is_of_pods()
            && key.role == Role::Cause
            && period.has(LogKind::ApiServer)
            && occurrences.iter().all(|it| is_harmless_to_cluster(it) && it.impact < Impact::Failing);
        let well = is_only_workload.then(|| summary::WELL.to_owned());

        Finding {
            run: rows[0].run.to_string(),
            rank: 0,
            role: key.role,
            cause: gravest.check.id.clone(),
            culprit,
            start_ts: time.known().and_then(|time| DateTime::from_timestamp_micros(time.start)),
            end_ts: time.known().and_then(|time| DateTime::from_timestamp_micros(time.end)),
            failed_requests: toll.failed_requests,
            slow_requests: toll.slow_requests,
            clients: toll.clients,
            explained_by: None,
            basis: self.basis().name().to_owned(),
            summary: summary::of(sentence, toll, place.into_iter().chain(of_kernel).chain(standing).chain(well)),
            advice,
            evidence: evidence(explanation.map_or(&[], |it| &it.evidence), &rows),
            impact: self.impact().name().to_owned(),
            refused_requests: toll.refused_requests,
            records: self.own.iter().map(|it| it.records).sum(),
            period: key.period,
            incident: key.incident,
            culprit_kind: culprit_kind.map(|kind| kind.name().to_owned()),
            instance,
            trigger: None,
            trigger_record_id: None,
        }
    }
}

/// The records in `first`, and then those at even steps through `rows`, which are in order of time.
fn evidence(first: &[i64], rows: &[&Observed]) -> Vec<i64> {
    let step = rows.len().div_ceil(EVIDENCE_MAX - first.len()).max(1);
    let record_ids = first.iter().copied().chain(rows.iter().step_by(step).filter_map(|row| row.record_id));
    let mut seen = BTreeSet::new();
    record_ids.filter(|&record_id| seen.insert(record_id)).collect()
}
