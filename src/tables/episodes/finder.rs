//! Grouping traces into episodes as they come.

use std::collections::{BTreeMap, HashMap};
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher, Hash};

use arrow::array::{Array, AsArray, RecordBatch, StringViewArray};
use arrow::datatypes::{Float64Type, Int64Type, TimestampMicrosecondType};

use super::parents::{self, Seen};
use super::{Episodes, StreamEpisodes};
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
pub const INPUT_COLUMNS: [&str; 17] = [
    "record_id", "run", "stream", "kind", "start_ts", "duration_ms", "verb", "resource", "client_ip", "agent",
    "audit_id", "error", "storage_ms", "webhook_ms", "response_ms", "other_ms", "unaccounted_ms",
];

#[derive(Debug)]
pub struct Episode {
    pub start: Micros,
    pub end: Micros,
    pub traces: u32,
    pub failed: u32,
    pub worst: Duration,
    /// Sorted hashes.
    pub clients: Vec<u64>,
    /// In the order of [`CAUSES`].
    times: [f32; 5],
}

impl Episode {
    pub fn cause(&self) -> &'static str {
        let most = (0..CAUSES.len()).rev().max_by(|&left, &right| self.times[left].total_cmp(&self.times[right]));
        CAUSES[most.unwrap_or_default()]
    }

    fn absorb(&mut self, mut other: Self) {
        (self.start, self.end) = (self.start.min(other.start), self.end.max(other.end));
        (self.traces, self.failed) = (self.traces + other.traces, self.failed + other.failed);
        self.worst = self.worst.max(other.worst);
        self.times = std::array::from_fn(|cause| self.times[cause] + other.times[cause]);
        if other.clients.len() > self.clients.len() {
            std::mem::swap(&mut self.clients, &mut other.clients);
        }
        for client in other.clients {
            if let Err(place) = self.clients.binary_search(&client) {
                self.clients.insert(place, client);
            }
        }
    }
}

#[derive(Debug, Default)]
pub struct Finder {
    streams: Vec<Open>,
    by_name: HashMap<String, usize>,
    parents: HashMap<i64, (i64, i64)>,
}

#[derive(Debug, Default)]
struct Open {
    run: String,
    name: String,
    recent: Vec<Seen>,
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
        let mut current = None::<usize>;
        for row in (0..traces.num_rows()).filter(|&row| starts.is_valid(row) && durations.is_valid(row)) {
            let duration = Duration((durations.value(row) * 1e6).round() as i64).max(Duration(0));
            let seen = Seen {
                id: ids.value(row),
                start: starts.value(row),
                end: starts.value(row) + duration.micros(),
                duration,
                role: parents::Role::of(kinds.value(row), value(verbs, row)),
                resource: value(resources, row).map(hash),
                audit_id: value(audit_ids, row).map(hash),
                client: hash((value(agents, row), value(ips, row))),
                failed: errors.is_valid(row),
                times: times.map(|times| times.value(row) as f32),
            };
            let name = streams.value(row);
            let index = current
                .filter(|&index| self.streams[index].name == name)
                .unwrap_or_else(|| self.stream(runs.value(row), name));
            current = Some(index);
            let (stream, now) = (&mut self.streams[index], seen.end);
            stream.recent.push(seen);
            if stream.recent.len() >= 2 * stream.kept + SETTLE_EVERY {
                stream.settle(Some(now), &mut self.parents);
            }
        }
    }

    pub fn finish(mut self) -> Episodes {
        let close = |mut stream: Open| {
            stream.settle(None, &mut self.parents);
            StreamEpisodes { run: stream.run, name: stream.name, episodes: stream.episodes.into_values().collect() }
        };
        Episodes {
            streams: self.streams.into_iter().map(close).collect(),
            by_name: self.by_name,
            parents: self.parents,
        }
    }

    fn stream(&mut self, run: &str, name: &str) -> usize {
        *self.by_name.entry(name.to_owned()).or_insert_with(|| {
            self.streams.push(Open { run: run.to_owned(), name: name.to_owned(), ..Open::default() });
            self.streams.len() - 1
        })
    }
}

impl Open {
    /// Counts the traces that can no longer get a parent or a child; all, if `now` is `None`.
    fn settle(&mut self, now: Option<Micros>, parents: &mut HashMap<i64, (i64, i64)>) {
        let is_past = |seen: &Seen| now.is_none_or(|now| (now - seen.end).abs() > PARENT_WAIT);
        parents::adopt(&mut self.recent, is_past, parents);
        for seen in self.recent.extract_if(.., |seen| is_past(seen)) {
            let Seen { start, end, duration: worst, times, .. } = seen;
            let mut episode =
                Episode { start, end, traces: 1, failed: seen.failed.into(), worst, clients: vec![seen.client], times };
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

fn hash(value: impl Hash) -> u64 {
    BuildHasherDefault::<DefaultHasher>::default().hash_one(value)
}
