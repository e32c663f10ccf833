//! The times when requests were slow, from traces and from the audit log, with where the time went.

use std::collections::BTreeSet;

use super::count::Count;
use super::phases::Phases;
use crate::diagnosis::interval::{Amounts, Interval, stretches};
use crate::diagnosis::reading::marks::Mark;
use crate::diagnosis::reading::requests::{ARRIVAL_STEP, Trouble, add};
use crate::diagnosis::reading::traces::Episode;
use crate::diagnosis::sheet::sheet;
use crate::diagnosis::sources::{Log, Origin};
use crate::diagnosis::terms::{Evidence, Impact, Phase, WaitedFor, Writer};
use crate::diagnosis::thresholds::{SAME_EVENT_MS_MAX, SLOW_MS_MIN, STALL_MS_MIN, STALL_REQUESTS_MIN, ms};
use crate::klog::time::SECOND;

sheet! {
    /// One row per time in which slow requests followed each other without a pause.
    pub struct Stall {
        pub origin: Origin,
        /// `waits` for the audit log, or `traces`.
        pub source: Evidence,
        pub record_id: i64,
        pub time: Interval,
        pub phase: Phase,
        /// Its requests, whether or not they failed.
        pub records: i64,
        pub slow_requests: i64,
        pub failed_requests: Option<i64>,
        pub clients: Option<i64>,
        pub worst_ms: f64,
        /// Whether several clients waited together.
        pub is_shared: bool,
        /// `degraded` if they did so for long enough to do harm.
        pub impact: Impact,
        /// `storage`, `webhook`, `auth`, `server`, or `writes` if only writes were slow, each for about as long.
        pub waited_for: Option<WaitedFor>,
        /// In how many tenths of a second its requests arrived, and in how many seconds they ended.
        pub arrival_moments: Option<i64>,
        pub ending_seconds: Option<i64>,
        /// How often etcd logged meanwhile that it was slow. NULL if no log of etcd had begun.
        pub etcd_complaints: Option<i64>,
    }
}

pub fn of_run(logs: &[Log], counts: &[Count], phases: &Phases) -> Vec<Stall> {
    let mut slow: Vec<_> = counts.iter().filter(|count| count.kind.is_slow).collect();
    slow.sort_by_key(|count| (count.origin.series, count.time.start, count.record_id));
    let by_server = slow.chunk_by(|left, right| left.origin.series == right.origin.series);
    let audited = by_server.flat_map(|slow| stretches(slow, ms(SLOW_MS_MIN), |count| count.time)).map(audited);
    let servers = logs.iter().filter(|log| !matches!(log.source.writer, Writer::Etcd | Writer::Controller));
    let traced = servers.flat_map(|log| log.episodes.iter().map(|episode| traced(log, episode)));

    let etcd = || logs.iter().filter(|log| log.source.writer == Writer::Etcd && log.source.time.known().is_some());
    let complaints = etcd().flat_map(|log| &log.messages).filter(|it| it.mark == Some(Mark::EtcdComplaint));
    let complaints = Amounts::new(complaints.map(|message| (message.time, message.records)));
    let complete = |stall: Stall| {
        let is_covered = etcd().any(|log| log.source.time.start <= stall.time.start);
        Stall {
            phase: phases.at(&stall.origin, stall.time),
            impact: if stall.is_shared && stall.time.length() >= ms(STALL_MS_MIN) {
                Impact::Degraded
            } else {
                Impact::None
            },
            etcd_complaints: is_covered.then(|| complaints.during(stall.time.widened(0, ms(SAME_EVENT_MS_MAX)))),
            ..stall
        }
    };
    audited.chain(traced).map(complete).collect()
}

fn audited((time, counts): (Interval, &[&Count])) -> Stall {
    let requests =
        |is_counted: fn(&Count) -> bool| counts.iter().filter(|it| is_counted(it)).map(|it| it.requests).sum::<i64>();
    let clients =
        |is_counted: fn(&Count) -> bool| distinct(counts.iter().filter(|it| is_counted(it)).map(|it| &it.kind.client));
    let troubles = || counts.iter().filter_map(|count| count.trouble.as_deref());
    let waited_ms: f64 = troubles().map(|trouble| trouble.waited_ms).sum();
    let share = |part: fn(&Trouble) -> Option<f64>| troubles().map(part).fold(None, add).map(|part| part / waited_ms);
    let (storage, webhook, auth) = (share(|it| it.storage_ms), share(|it| it.webhook_ms), share(|it| it.auth_ms));
    let means = || troubles().zip(counts).map(|(trouble, count)| trouble.waited_ms / count.requests as f64);
    let worst_ms = means().fold(0.0, f64::max);
    let (records, cached_reads) = (requests(|_| true), requests(|it| it.kind.is_cached && it.kind.has_verb(&["GET"])));
    // Secrets may wait for their encryption.
    let is_write = |it: &&Count| {
        it.kind.has_verb(&["POST", "PUT", "PATCH", "APPLY"]) && it.kind.resource.as_deref() != Some("secrets")
    };
    let are_even_writes = counts.iter().all(is_write) && means().all(|mean| worst_ms <= 1.3 * mean);
    // The server counts time in storage mostly for reads, so a third is much. Where the log gives no
    // parts, storage is inferred from small reads that were slow.
    let is_in_storage = storage >= Some(0.3);
    let signs = [
        (webhook >= Some(0.5), WaitedFor::Webhook),
        (auth >= Some(0.5), WaitedFor::Auth),
        (cached_reads >= STALL_REQUESTS_MIN && 10 * cached_reads >= records && !is_in_storage, WaitedFor::Server),
        (is_in_storage || clients(|it| it.kind.has_verb(&["GET"]) && !it.kind.is_cached) > 1, WaitedFor::Storage),
        (are_even_writes && webhook.is_none(), WaitedFor::Writes),
    ];
    Stall {
        origin: counts[0].origin.clone(),
        source: Evidence::Waits,
        record_id: counts.iter().map(|count| count.record_id).min().unwrap_or_default(),
        time,
        phase: Phase::Steady,
        records,
        slow_requests: requests(|it| !it.kind.is_failed),
        failed_requests: None,
        clients: Some(clients(|_| true)),
        worst_ms,
        is_shared: clients(|_| true) > 1 && records >= STALL_REQUESTS_MIN,
        impact: Impact::None,
        waited_for: signs.into_iter().find_map(|(holds, waited_for)| holds.then_some(waited_for)),
        arrival_moments: Some(distinct(counts.iter().map(|count| count.time.start.div_euclid(ARRIVAL_STEP)))),
        ending_seconds: Some(distinct(counts.iter().map(|count| count.time.end.div_euclid(SECOND)))),
        etcd_complaints: None,
    }
}

fn distinct(values: impl Iterator<Item = impl Ord>) -> i64 {
    values.collect::<BTreeSet<_>>().len() as i64
}

/// Before 1.17 a trace names no client, so any requests that were slow together count as shared.
fn traced(log: &Log, episode: &Episode) -> Stall {
    /// Fewer clients than this may each have slow work of their own.
    const CLIENTS_MIN: i64 = 5;
    Stall {
        origin: log.origin(),
        source: Evidence::Traces,
        record_id: episode.record_id,
        time: episode.time,
        phase: Phase::Steady,
        records: episode.traces,
        slow_requests: episode.traces - episode.failed,
        failed_requests: Some(episode.failed),
        clients: (episode.unnamed_requests == 0).then_some(episode.clients),
        worst_ms: episode.worst_ms,
        is_shared: episode.is_stall || episode.unnamed_requests > 1,
        impact: Impact::None,
        waited_for: match &*episode.cause {
            "storage" => Some(WaitedFor::Storage),
            "webhook" => Some(WaitedFor::Webhook),
            "other" if episode.clients >= CLIENTS_MIN => Some(WaitedFor::Server),
            _ => None,
        },
        arrival_moments: None,
        ending_seconds: None,
        etcd_complaints: None,
    }
}
