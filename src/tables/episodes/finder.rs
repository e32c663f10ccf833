//! Grouping traces into episodes in one pass.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::hash::BuildHasher;

use arrow::array::{Array, AsArray, RecordBatch, StringViewArray};
use arrow::datatypes::{Float64Type, Int64Type, TimestampMicrosecondType};
use foldhash::quality::RandomState;

use super::parents::{self, Role, Summary};
use crate::klog::duration::Duration;
use crate::klog::time::{MILLISECOND, MINUTE, Micros};

/// The logging threshold: a shorter gap could hide a request that was slow but not logged.
const GAP_MAX: Micros = 500 * MILLISECOND;
/// How long a storage or webhook trace waits for the request around it to be logged.
const PARENT_WAIT: Micros = 10 * MINUTE;
const SETTLE_EVERY: usize = 1024;

pub const CAUSES: [&str; 5] = ["storage", "webhook", "response", "other", "unaccounted"];

/// The columns of `traces` that [`Finder::add`] reads.
#[rustfmt::skip]
pub const INPUT_COLUMNS: [&str; 18] = [
    "record_id", "run", "stream", "kind", "start_ts", "duration_ms", "verb", "resource", "client_ip", "agent",
    "audit_id", "error", "storage_ms", "webhook_ms", "response_ms", "other_ms", "unaccounted_ms", "subresource",
];

#[derive(Debug)]
pub struct Episode {
    pub start: Micros,
    pub end: Micros,
    pub traces: u32,
    pub failed: u32,
    pub worst: Duration,
    pub slowest_record_id: i64,
    pub unnamed_requests: u32,
    /// The hashes of its clients. Only the first `distinct_clients` are known to have no repeats.
    clients: Vec<u64>,
    pub distinct_clients: usize,
    /// In the order of [`CAUSES`].
    times: [f32; 5],
}

impl Episode {
    fn of(trace: Summary) -> Self {
        Self {
            start: trace.start,
            end: trace.end,
            traces: 1,
            failed: trace.failed.into(),
            worst: trace.duration,
            slowest_record_id: trace.id,
            unnamed_requests: trace.is_unnamed_request.into(),
            clients: vec![trace.client],
            distinct_clients: 1,
            times: trace.times,
        }
    }

    pub fn cause(&self) -> &'static str {
        let most = (0..CAUSES.len()).rev().max_by(|&left, &right| self.times[left].total_cmp(&self.times[right]));
        CAUSES[most.unwrap_or_default()]
    }

    fn absorb(&mut self, mut other: Self) {
        self.start = self.start.min(other.start);
        self.end = self.end.max(other.end);
        self.traces += other.traces;
        self.failed += other.failed;
        self.unnamed_requests += other.unnamed_requests;
        if (other.worst, self.slowest_record_id) > (self.worst, other.slowest_record_id) {
            self.worst = other.worst;
            self.slowest_record_id = other.slowest_record_id;
        }
        self.times = std::array::from_fn(|cause| self.times[cause] + other.times[cause]);
        if other.clients.len() > self.clients.len() {
            std::mem::swap(&mut self.clients, &mut other.clients);
            self.distinct_clients = other.distinct_clients;
        }
        self.clients.append(&mut other.clients);
        // Sorting only when the list has doubled keeps the total cost at n log n.
        if self.clients.len() > 2 * self.distinct_clients {
            self.count_clients();
        }
    }

    fn count_clients(&mut self) {
        self.clients.sort_unstable();
        self.clients.dedup();
        self.distinct_clients = self.clients.len();
    }
}

#[derive(Debug, Default)]
pub struct Finder {
    streams: Vec<OpenStream>,
    by_name: HashMap<String, usize>,
    parents: HashMap<i64, (i64, i64)>,
    background: HashSet<i64>,
    /// Its hashes are compared only within this finder, and are never stored or sent.
    hasher: RandomState,
}

#[derive(Debug, Default)]
struct OpenStream {
    run: String,
    name: String,
    recent: Vec<Summary>,
    /// How many were left in `recent` when it was last settled.
    kept: usize,
    /// By start.
    episodes: BTreeMap<Micros, Episode>,
}

impl Finder {
    pub fn add(&mut self, traces: &RecordBatch) {
        let text = |name| traces[name].as_string_view();
        let float = |name: &str| traces[name].as_primitive::<Float64Type>();
        let [runs, streams, kinds, verbs, resources, ips, agents, audit_ids, errors] =
            ["run", "stream", "kind", "verb", "resource", "client_ip", "agent", "audit_id", "error"].map(text);
        let (ids, durations) = (traces["record_id"].as_primitive::<Int64Type>(), float("duration_ms"));
        let starts = traces["start_ts"].as_primitive::<TimestampMicrosecondType>();
        let times = CAUSES.map(|cause| float(&format!("{cause}_ms")));
        let subresources = text("subresource");
        let mut current = None::<usize>;
        for row in (0..traces.num_rows()).filter(|&row| starts.is_valid(row) && durations.is_valid(row)) {
            let duration = Duration((durations.value(row) * 1e6).round() as i64).max(Duration(0));
            let role = Role::of(kinds.value(row), value(verbs, row));
            if is_background(role, duration, value(verbs, row), value(subresources, row)) {
                self.background.insert(ids.value(row));
                continue;
            }
            let hash = |text: &str| self.hasher.hash_one(text);
            let client = (value(agents, row), value(ips, row));
            let trace = Summary {
                id: ids.value(row),
                start: starts.value(row),
                end: starts.value(row) + duration.micros(),
                duration,
                role,
                resource: value(resources, row).map(hash),
                audit_id: value(audit_ids, row).map(hash),
                client: self.hasher.hash_one(client),
                is_unnamed_request: matches!(role, Role::Read | Role::Write) && client == (None, None),
                failed: errors.is_valid(row),
                times: times.map(|times| times.value(row) as f32),
            };
            let name = streams.value(row);
            let index = current
                .filter(|&index| self.streams[index].name == name)
                .unwrap_or_else(|| self.stream(runs.value(row), name));
            current = Some(index);
            let stream = &mut self.streams[index];
            stream.recent.push(trace);
            if stream.recent.len() >= 2 * stream.kept + SETTLE_EVERY {
                stream.settle(Some(trace.end), &mut self.parents);
            }
        }
    }

    pub fn finish(mut self) -> Episodes {
        let close = |mut stream: OpenStream| {
            stream.settle(None, &mut self.parents);
            stream.episodes.values_mut().for_each(Episode::count_clients);
            StreamEpisodes { run: stream.run, name: stream.name, episodes: stream.episodes.into_values().collect() }
        };
        Episodes {
            streams: self.streams.into_iter().map(close).collect(),
            by_name: self.by_name,
            parents: self.parents,
            background: self.background,
        }
    }

    fn stream(&mut self, run: &str, name: &str) -> usize {
        *self.by_name.entry(name.to_owned()).or_insert_with(|| {
            self.streams.push(OpenStream { run: run.to_owned(), name: name.to_owned(), ..OpenStream::default() });
            self.streams.len() - 1
        })
    }
}

impl OpenStream {
    /// Adds to the episodes those traces that are too old to get a parent or a child. If `now` is
    /// `None`, the stream has ended, and all are added.
    fn settle(&mut self, now: Option<Micros>, parents: &mut HashMap<i64, (i64, i64)>) {
        let is_past = |trace: &Summary| now.is_none_or(|now| (now - trace.end).abs() > PARENT_WAIT);
        parents::merge_calls(&mut self.recent, is_past, parents);
        for trace in self.recent.extract_if(.., |trace| is_past(trace)) {
            let mut episode = Episode::of(trace);
            // Most traces continue the latest episode, which then keeps its place in the map.
            if let Some(latest) = self.episodes.values_mut().next_back()
                && (latest.start..=latest.end + GAP_MAX).contains(&episode.start)
            {
                latest.absorb(episode);
                continue;
            }
            while let Some((&key, _)) = self
                .episodes
                .range(..=episode.end + GAP_MAX)
                .next_back()
                .filter(|(_, near)| near.end + GAP_MAX >= episode.start)
            {
                episode.absorb(self.episodes.remove(&key).expect("the key was just found"));
            }
            self.episodes.insert(episode.start, episode);
        }
        self.kept = self.recent.len();
    }
}

fn value(array: &StringViewArray, row: usize) -> Option<&str> {
    array.is_valid(row).then(|| array.value(row))
}

/// Whether a trace is of work that no client waits for: a stream that stays open by design, an
/// informer or the audit backend, or an inner call that is traced from a lower threshold.
fn is_background(role: Role, duration: Duration, verb: Option<&str>, subresource: Option<&str>) -> bool {
    match role {
        Role::Other => true,
        Role::Storage | Role::Webhook => duration.micros() < GAP_MAX,
        Role::Read | Role::Write => {
            matches!(verb, Some("CONNECT" | "WATCH"))
                || matches!(subresource, Some("log" | "exec" | "attach" | "portforward" | "proxy"))
        }
    }
}

/// Every episode of the inputs.
#[derive(Debug, Default)]
pub struct Episodes {
    pub(super) streams: Vec<StreamEpisodes>,
    pub(super) by_name: HashMap<String, usize>,
    /// The request that encloses a storage or webhook trace, and that request's start.
    pub(super) parents: HashMap<i64, (i64, i64)>,
    /// The traces that belong to no episode, because no client waited for them.
    pub(super) background: HashSet<i64>,
}

#[derive(Debug)]
pub struct StreamEpisodes {
    pub run: String,
    pub name: String,
    /// In order of time.
    pub episodes: Vec<Episode>,
}
