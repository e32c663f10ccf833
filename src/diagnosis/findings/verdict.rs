//! The one definition of a verdict, with what the logs could not show.

use std::sync::Arc;

use chrono::{DateTime, Utc};

use super::summary::WELL;
use crate::diagnosis::finding::{Finding, Verdict};
use crate::diagnosis::interval::Interval;
use crate::diagnosis::known::Run;
use crate::diagnosis::sheet::{Time, sheet};
use crate::diagnosis::sources::Source;
use crate::diagnosis::terms::{Impact, LogKind, Term, Writer};
use crate::diagnosis::wording::{counted, list, with_commas};

sheet! {
    /// One row per run, and one per period of each run. The saved queries `verdicts` and `health` describe the columns.
    pub struct Judgement {
        pub run: Arc<str>,
        /// NULL for the whole run.
        pub period: Option<i64>,
        pub verdict: Verdict,
        /// When the harm began, and when it was last seen.
        pub start_ts: Option<Time>,
        pub end_ts: Option<Time>,
        pub failed_requests: Option<i64>,
        pub slow_requests: Option<i64>,
        pub clients: Option<i64>,
        pub summary: Arc<str>,
        /// What its logs could not show.
        pub unseen: Option<Arc<str>>,
        /// The time that its logs cover.
        pub first_ts: Option<Time>,
        pub last_ts: Option<Time>,
        pub first_record_id: Option<i64>,
    }
}

/// The verdict of a run, and then that of each of its periods.
pub fn judge(
    name: &Arc<str>,
    run: &Run,
    findings: &[Finding],
    unexplained_errors: usize,
    skipped_checks: &[String],
) -> Vec<Judgement> {
    let of_period = |period: Option<i64>| {
        let sources = run.sources.iter().filter(|source| period.is_none_or(|period| source.period == period));
        let findings = findings.iter().filter(|finding| period.is_none_or(|period| finding.period == period));
        let sight = Sight { sources: sources.map(|it| &**it).collect(), run, unexplained_errors, skipped_checks };
        sight.judge(name, period, &findings.collect::<Vec<_>>())
    };
    let mut periods: Vec<_> = run.sources.iter().map(|source| Some(source.period)).chain([None]).collect();
    periods.sort_unstable();
    periods.dedup();
    periods.into_iter().map(of_period).collect()
}

/// What some logs can show.
struct Sight<'a> {
    sources: Vec<&'a Source>,
    run: &'a Run,
    /// How many kinds of error in the run are unexplained.
    unexplained_errors: usize,
    skipped_checks: &'a [String],
}

impl Sight<'_> {
    fn judge(&self, name: &Arc<str>, period: Option<i64>, findings: &[&Finding]) -> Judgement {
        let problems: Vec<_> = findings.iter().copied().filter(|it| it.is_root()).collect();
        let sum = |count: fn(&Finding) -> Option<i64>| {
            problems.iter().filter_map(|it| count(it)).reduce(|sum, count| sum + count)
        };
        let (failed, refused, slow) =
            (sum(|it| it.failed_requests), sum(|it| it.refused_requests), sum(|it| it.slow_requests));
        let clients = problems.iter().filter_map(|it| it.clients).max();
        // A list of Events reaches far back, so it gives the time only where no log does.
        let time_of = |are_events| {
            self.sources.iter().filter(move |it| (it.writer == Writer::Events) == are_events).map(|it| it.time)
        };
        let covered =
            [false, true].into_iter().find_map(|are_events| time_of(are_events).reduce(Interval::union)?.known());
        let sees_slowness = self.has(LogKind::Audit)
            || self.any(|source| source.is_api_server && source.can_trace)
            || findings.iter().any(|it| it.slow_requests > Some(0));
        let errors = |conjunction| match self.unexplained_errors as i64 {
            0 => String::new(),
            1 => format!("{conjunction} 1 kind of error is unexplained"),
            kinds => format!("{conjunction} {} kinds of error are unexplained", with_commas(kinds)),
        };
        let (verdict, summary) = match problems.first() {
            Some(first) => {
                let is_failing = problems.iter().any(|it| it.impact == Impact::Failing.name());
                let from = if problems.len() > 1 { ", from at least " } else { ", from " };
                let clients = clients.map(|clients| from.to_owned() + &counted(clients, "client")).unwrap_or_default();
                let harm = harm(failed, refused, slow).map(|harm| harm + &clients);
                let gist =
                    [": ", ". "].iter().fold(&*first.summary, |text, end| text.split(end).next().unwrap_or(text));
                let gist = gist.trim_end_matches('.');
                let summary = harm.unwrap_or_else(|| match self.has(LogKind::Audit) {
                    _ if first.summary.contains(WELL) => format!("{gist}. {WELL}"),
                    _ if !self.any(|source| source.is_api_server) || first.culprit_kind.as_deref() == Some("node") => {
                        gist.to_owned()
                    }
                    true => format!("{gist}. These logs show no failed or slow request"),
                    false => format!("{gist}. No log counts the requests that this harmed"),
                });
                (if is_failing { Verdict::Failing } else { Verdict::Degraded }, summary)
            }
            None if sees_slowness && !self.is_mostly_unread() && !self.lacks_reads() && !self.lacks_its_audit_log() => {
                (Verdict::Ok, format!("no harm to requests was found{}", errors(", but")))
            }
            None if covered.is_none() && !self.any(|source| source.writer == Writer::Events) => {
                (Verdict::Unknown, "no record of a known format is in the inputs".to_owned())
            }
            None => (
                Verdict::Unknown,
                format!("no harm was found, but these logs could not have shown it{}", errors(", and")),
            ),
        };
        let time = |time: Option<DateTime<Utc>>| Some(Time(time?.timestamp_micros()));
        let mut unseen = Vec::from_iter(
            self.is_mostly_unread().then(|| "Most of the text is in no format that klogq knows.".to_owned()),
        );
        unseen.extend(covered.map(|_| self.gaps(sees_slowness, slow > Some(0))).unwrap_or_default());
        Judgement {
            run: Arc::clone(name),
            period,
            verdict,
            start_ts: problems.iter().filter_map(|it| time(it.start_ts)).min(),
            end_ts: problems.iter().filter_map(|it| time(it.end_ts)).max(),
            failed_requests: failed,
            slow_requests: slow,
            clients,
            summary: summary.into(),
            unseen: (!unseen.is_empty()).then(|| unseen.join(" ").into()),
            first_ts: covered.map(|time| Time(time.start)),
            last_ts: covered.map(|time| Time(time.end)),
            first_record_id: self.sources.iter().map(|source| source.first_record_id).min(),
        }
    }

    fn any(&self, holds: impl Fn(&Source) -> bool) -> bool {
        self.sources.iter().any(|source| source.set_aside.is_none() && holds(source))
    }

    fn has(&self, kind: LogKind) -> bool {
        self.any(|source| source.is(kind))
    }

    /// A bundle holds many files that are no logs, so the control plane's own files decide where it has some.
    fn is_mostly_unread(&self) -> bool {
        let is_ours = |source: &&Source| {
            matches!(source.component.as_deref(), Some("kube-apiserver" | "etcd" | "kubelite" | "k3s"))
        };
        let has_ours = self.sources.iter().any(is_ours);
        let deciding = self.sources.iter().filter(|source| !has_ours || is_ours(source));
        deciding.map(|source| 2 * source.unparsed - source.records).sum::<i64>() > 0
    }

    /// Below -v=3 the API server logs only the requests that it failed.
    fn has_request_log(&self) -> bool {
        self.any(|source| source.writer != Writer::Audit && source.figures.reads > 0)
    }

    /// Whether the audit policy leaves out reads. Many faults harm nothing else.
    fn lacks_reads(&self) -> bool {
        self.has(LogKind::Audit) && !self.any(|source| source.writer == Writer::Audit && source.figures.reads > 0)
    }

    /// Whether an audit log may have been left out, with no request log to stand in for it. Where the flags do not
    /// tell, that is supposed of a cluster's logs that were gathered file by file. One log, or one dump, is judged by itself.
    fn lacks_its_audit_log(&self) -> bool {
        let is_gathered = || self.any(|source| source.writer == Writer::Controller && !source.stream.contains('#'));
        let may_exist = self.run.writes_audit_log.unwrap_or_else(is_gathered);
        may_exist && !self.has(LogKind::Audit) && !self.has_request_log()
    }

    fn gaps(&self, sees_slowness: bool, was_slow: bool) -> Vec<String> {
        let (has_audit, has_server) = (self.has(LogKind::Audit), self.any(|source| source.is_api_server));
        let gaps = [
            (
                !sees_slowness && has_server,
                "Slow requests may not be logged: from 1.31 the API server needs -v=2 for that.",
            ),
            (!sees_slowness && !has_server, "There is no log of the API server."),
            (self.lacks_reads(), "The audit log has no reads, so those that failed or were slow do not show."),
            (has_audit && !has_server, "Without the API server's own log, most errors have no reason."),
            (!has_audit && !self.has_request_log(), "Without the audit log, most refused requests do not show."),
            (was_slow && !self.has(LogKind::Etcd), "Without etcd's log, a slow disk looks like any slow etcd."),
        ];
        let gaps = gaps.into_iter().filter(|(holds, _)| *holds).map(|(_, gap)| gap.to_owned());
        let skipped = list(&self.skipped_checks.iter().map(String::as_str).collect::<Vec<_>>(), usize::MAX);
        let moved = self.sources.iter().filter_map(|source| source.clock_note());
        gaps.chain(moved).chain(skipped.map(|ids| format!("Some checks were skipped: {ids}."))).collect()
    }
}

/// `6,597 requests refused and 24 slow`.
fn harm(failed: Option<i64>, refused: Option<i64>, slow: Option<i64>) -> Option<String> {
    let outcome = if refused == failed { "refused" } else { "failed" };
    let failed = failed.filter(|&count| count > 0).map(|count| format!("{} {outcome}", counted(count, "request")));
    match (failed, slow.filter(|&count| count > 0)) {
        (Some(failed), Some(slow)) => Some(format!("{failed} and {} slow", with_commas(slow))),
        (None, Some(slow)) => Some(counted(slow, "slow request")),
        (failed, None) => failed,
    }
}
