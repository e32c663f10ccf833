//! Slow lists, and writes that waited for a webhook, from the audit log and from traces alike.

use std::sync::Arc;

use super::count::Count;
use super::phases::Phases;
use super::stalls::Stall;
use crate::diagnosis::interval::{Amounts, Interval, stretches};
use crate::diagnosis::sheet::sheet;
use crate::diagnosis::sources::{Log, Origin};
use crate::diagnosis::terms::Evidence;
use crate::diagnosis::thresholds::{BURST_GAP_MS_MAX, STALL_REQUESTS_MIN, ms};

sheet! {
    /// One row per burst of slow lists of one resource from one sender, during a stall.
    pub struct ListBurst {
        pub origin: Origin,
        /// `waits` for the audit log, or `traces`.
        pub source: Evidence,
        pub record_id: i64,
        pub time: Interval,
        pub records: i64,
        /// The client, or the user or agent if it has several.
        pub client: Arc<str>,
        pub url: Option<Arc<str>>,
        /// Their durations added up, and the part of that which went into the responses.
        pub waited_ms: f64,
        pub response_ms: f64,
        /// All the requests of the stalls that it overlaps.
        pub stalled_requests: i64,
        /// Whether these are watches in the audit log, whose durations may be longer than their lists.
        pub is_streamed: bool,
    }
}

sheet! {
    /// The slow writes that mostly waited for a webhook.
    pub struct WebhookWait {
        pub origin: Origin,
        /// `waits` for the audit log, or `traces`.
        pub source: Evidence,
        pub record_id: i64,
        pub time: Interval,
        pub requests: i64,
        pub client: Arc<str>,
        /// The mean duration, and the part of it that went to webhooks.
        pub mean_ms: f64,
        pub webhook_ms: f64,
        pub is_failed: bool,
    }
}

/// Some slow requests of one client, whichever log shows them.
pub struct Wait<'a> {
    origin: Origin,
    source: Evidence,
    record_id: i64,
    time: Interval,
    requests: i64,
    sender: &'a str,
    client: &'a Arc<str>,
    resource: Option<&'a str>,
    url: Option<&'a Arc<str>>,
    waited_ms: f64,
    response_ms: f64,
    webhook_ms: f64,
    is_list: bool,
    is_streamed: bool,
    is_failed: bool,
}

pub fn of_run<'a>(logs: &'a [Log], counts: &'a [Count]) -> Vec<Wait<'a>> {
    let audited = counts.iter().filter(|count| count.kind.is_slow || count.kind.is_streamed_list).filter_map(|count| {
        let (kind, trouble) = (&count.bin.kind, count.bin.trouble.as_deref()?);
        Some(Wait {
            origin: count.origin.clone(),
            source: Evidence::Waits,
            record_id: count.record_id,
            time: count.time,
            requests: count.requests,
            sender: kind.sender(),
            client: &kind.client,
            resource: kind.resource.as_deref(),
            url: trouble.url.as_ref(),
            waited_ms: trouble.waited_ms,
            response_ms: trouble.response_ms.unwrap_or(0.0),
            webhook_ms: trouble.webhook_ms.unwrap_or(0.0),
            is_list: kind.has_verb(&["LIST", "WATCH"]),
            is_streamed: kind.is_streamed_list,
            is_failed: kind.is_failed,
        })
    });
    let traced = logs.iter().flat_map(|log| {
        log.slow_traces.iter().map(|trace| Wait {
            origin: log.origin(),
            source: Evidence::Traces,
            record_id: trace.record_id,
            time: trace.time,
            requests: 1,
            sender: trace.agent.as_deref().unwrap_or_default(),
            client: &trace.client,
            resource: trace.resource.as_deref(),
            url: trace.url.as_ref(),
            waited_ms: trace.duration_ms,
            response_ms: trace.response_ms,
            webhook_ms: trace.webhook_ms,
            is_list: trace.is_list,
            is_streamed: false,
            is_failed: trace.is_failed,
        })
    });
    audited.chain(traced).collect()
}

pub fn list_bursts(waits: &[Wait<'_>], stalls: &[Stall], phases: &Phases) -> Vec<ListBurst> {
    let mut lists: Vec<_> =
        waits.iter().filter(|it| it.is_list && phases.at(&it.origin, it.time).is_serving()).collect();
    let key = |it: &Wait<'_>| (it.source, it.is_streamed, it.sender.to_owned(), it.resource.map(str::to_owned));
    lists.sort_by_cached_key(|it| (key(it), it.time.start, it.record_id));
    let is_same = |left: &&Wait<'_>, right: &&Wait<'_>| {
        (left.source, left.is_streamed, left.sender, left.resource)
            == (right.source, right.is_streamed, right.sender, right.resource)
    };
    let stalled = |source| Amounts::new(stalls.iter().filter(|it| it.source == source).map(|it| (it.time, it.records)));
    let (audited, traced) = (stalled(Evidence::Waits), stalled(Evidence::Traces));
    let burst = |(time, lists): (Interval, &[&Wait<'_>])| {
        let first = lists[0];
        let is_one_client = lists.iter().all(|list| list.client == first.client);
        ListBurst {
            origin: first.origin.clone(),
            source: first.source,
            record_id: first.record_id,
            time,
            records: lists.iter().map(|list| list.requests).sum(),
            client: if is_one_client { Arc::clone(first.client) } else { first.sender.into() },
            url: lists.iter().filter_map(|list| list.url).min().cloned(),
            waited_ms: lists.iter().map(|list| list.waited_ms).sum(),
            response_ms: lists.iter().map(|list| list.response_ms).sum(),
            stalled_requests: if first.source == Evidence::Waits { &audited } else { &traced }.during(time),
            is_streamed: first.is_streamed,
        }
    };
    let bursts = lists.chunk_by(is_same).flat_map(|lists| stretches(lists, ms(BURST_GAP_MS_MAX), |list| list.time));
    bursts.map(burst).filter(|burst| burst.records >= STALL_REQUESTS_MIN && burst.stalled_requests > 0).collect()
}

pub fn webhook_waits(waits: &[Wait<'_>]) -> Vec<WebhookWait> {
    let row = |wait: &Wait<'_>| WebhookWait {
        origin: wait.origin.clone(),
        source: wait.source,
        record_id: wait.record_id,
        time: wait.time,
        requests: wait.requests,
        client: Arc::clone(wait.client),
        mean_ms: wait.waited_ms / wait.requests as f64,
        webhook_ms: wait.webhook_ms / wait.requests as f64,
        is_failed: wait.is_failed,
    };
    waits.iter().filter(|wait| !wait.is_list && 2.0 * wait.webhook_ms >= wait.waited_ms).map(row).collect()
}
