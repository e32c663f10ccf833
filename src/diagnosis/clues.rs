//! Every text that may name a cause: the messages that some check asks for, and the replies to failed requests.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::counts::Count;
use super::counts::phases::Phases;
use super::counts::silences::Activity;
use super::counts::stalls::Stall;
use super::harm::Harm;
use super::interner::Interner;
use super::interval::{Amounts, Interval, IntervalIndex};
use super::message_parts::{Gist, is_of_kubelet, workload_in};
use super::sheet::sheet;
use super::sources::{Log, Origin};
use super::terms::{Evidence, Logs, Phase, Writer};
use super::thresholds::{SAME_EVENT_MS_MAX, ms};
use crate::read::Texts;

sheet! {
    /// The messages that some check asks for, and the replies to failed requests. A check's `matches` has those with its texts.
    pub struct Clue {
        pub origin: Origin,
        /// This and the next two are those of its stream in `sources`.
        pub log: Option<Arc<str>>,
        pub writer: Writer,
        pub is_excerpt: bool,
        /// `messages`, or `calls` for a reply.
        pub source: Evidence,
        pub record_id: i64,
        pub time: Interval,
        /// Records that differ only in their digits are one row for every few seconds.
        pub records: i64,
        /// A message starts at its source file, after `FATAL` if it is fatal. A reply is `answered STATUS: MESSAGE`.
        pub text: Arc<str>,
        /// A message counts here if it is the one line that the API server logs for each failed request.
        pub failed_requests: Option<i64>,
        pub status: Option<i64>,
        pub client: Option<Arc<str>>,
        pub url: Option<Arc<str>>,
        /// `startup`, `warmup`, `steady` or `shutdown`.
        pub phase: Phase,
        /// The row of `harm` that a reply is in, or the stretch of 429s or 5xx replies in which a message fell.
        pub harm_id: Option<i64>,
        /// Whether every API server is seen to have served without delay at that time.
        pub was_serving: bool,
        /// That of its stream in `sources`.
        pub node: Option<Arc<str>>,
        /// Whether a program of a node wrote it, or the kubelet inside k3s and its like.
        pub is_of_node: bool,
        /// The namespace and the workload of the pod that such a message is about, such as `shop/web`.
        pub workload: Option<Arc<str>>,
        /// A message without its header, cut to the length of a sentence. Its innermost error is kept.
        pub gist: Option<Arc<Gist>>,
    }
}

impl Clue {
    /// A node's programs quote the errors of the control plane, but about other things. So the checks for the control
    /// plane read them only where there is nothing better.
    pub fn is_among(&self, logs: Logs) -> bool {
        match logs {
            Logs::ControlPlane => {
                !self.is_of_node || self.writer == Writer::Kernel || !self.origin.is_beside_control_plane
            }
            Logs::Nodes => {
                let is_of_k3s = self.writer == Writer::ApiServer && self.text.contains(" level=");
                self.source == Evidence::Messages && (self.is_of_node || self.writer.may_be_of_node() || is_of_k3s)
            }
            Logs::All => true,
        }
    }
}

/// What is known of a run when its clues are gathered.
pub struct Setting<'a> {
    pub phases: &'a Phases,
    pub activity: &'a Activity,
    pub stalls: &'a [Stall],
    pub harm: &'a [Harm],
    /// The texts that the checks ask for.
    pub wanted: &'a Texts,
}

pub fn of_run(
    logs: &[Log],
    counts: &[Count],
    Setting { phases, activity, stalls, harm, wanted }: Setting<'_>,
) -> Vec<Arc<Clue>> {
    let mut by_status = BTreeMap::<_, Vec<_>>::new();
    for (number, harm) in harm.iter().enumerate().filter(|(_, harm)| harm.status.is_some()) {
        by_status.entry(harm.status).or_default().push((harm.time, number));
        by_status.entry(None).or_default().extend(harm.is_failure().then_some((harm.time, number)));
    }
    let by_status: BTreeMap<_, _> =
        by_status.into_iter().map(|(key, times)| (key, IntervalIndex::new(times))).collect();
    let stalled = Amounts::new(stalls.iter().map(|stall| (stall.time, 1)));
    let clue = |origin: Origin, record_id, time: Interval, records, text, reply: Option<i64>| {
        let near = if reply.is_some() { time } else { time.widened(ms(SAME_EVENT_MS_MAX), ms(SAME_EVENT_MS_MAX)) };
        Clue {
            log: origin.log.clone(),
            writer: origin.writer,
            is_excerpt: origin.is_excerpt,
            source: Evidence::Messages,
            record_id,
            time,
            records,
            text,
            failed_requests: None,
            status: reply,
            client: None,
            url: None,
            phase: phases.at(&origin, time),
            harm_id: by_status
                .get(&reply)
                .and_then(|index| index.find(near.end, near.start))
                .map(|it| harm[it].harm_id),
            was_serving: activity.all_served(time) && stalled.during(time) == 0,
            node: origin.node.clone(),
            is_of_node: false,
            workload: None,
            gist: None,
            origin,
        }
    };
    // Equal texts mostly share their bytes, and are searched only once.
    let mut known = foldhash::HashMap::default();
    let messages = logs.iter().flat_map(|log| log.messages.iter().map(move |message| (log, message)));
    let messages = messages.filter_map(|(log, it)| {
        let reading = known.entry(it.text.as_ptr()).or_insert_with(|| {
            wanted.any_in(&*it.text).then_some(())?;
            let is_of_node = log.source.writer.is_of_node() || is_of_kubelet(&it.text);
            let workload = (is_of_node || log.source.writer.may_be_of_node()).then(|| workload_in(&it.text)).flatten();
            let is_refusal = it.text.contains("Unable to authenticate the request");
            Some((is_refusal, !is_of_node && is_of_failed_request(&it.text), is_of_node, workload, Gist::of(&it.text)))
        });
        let (is_refusal, is_failure, is_of_node, workload, gist) = reading.clone()?;
        Some(Clue {
            failed_requests: (is_refusal || is_failure).then_some(it.records),
            status: is_refusal.then_some(401),
            is_of_node,
            workload,
            gist: Some(gist),
            ..clue(log.origin(), it.record_id, it.time, it.records, Arc::clone(&it.text), None)
        })
    });
    let mut texts = Interner::default();
    let replies = counts.iter().filter(|count| count.kind.is_failed).map(|count| {
        let kind = &count.kind;
        let message = kind.message.as_deref().or(kind.is_forbidden.then_some("forbidden by the authorizer"));
        let text = texts.get(&format!("answered {}: {}", kind.status.unwrap_or(0), message.unwrap_or_default()));
        Clue {
            source: Evidence::Calls,
            failed_requests: Some(count.requests),
            client: Some(Arc::clone(&kind.client)),
            url: count.trouble.as_ref().and_then(|trouble| trouble.url.clone()),
            ..clue(count.origin.clone(), count.record_id, count.time, count.requests, text, kind.status)
        }
    });
    messages.chain(replies).map(Arc::new).collect()
}

fn is_of_failed_request(text: &str) -> bool {
    /// The server logs these when a client has left, and had not failed its request.
    const DEPARTURES: [&str; 6] = [
        "Handler timeout",
        "context canceled",
        "client disconnected",
        "stream closed",
        "broken pipe",
        "connection reset",
    ];
    text.contains("failing closed")
        || text.contains("rejected by webhook")
        || text.contains("is not an metav1.Status") && !DEPARTURES.iter().any(|departure| text.contains(departure))
}
