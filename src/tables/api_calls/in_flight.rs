//! Matching the audit events of each request, so that only its last one is kept.
//!
//! An event that ends a request is kept at once. An earlier one is held until a later event of the
//! same request replaces it, so memory grows with the requests in flight and not with the log.

use std::collections::BTreeMap;
use std::collections::hash_map::Entry;
use std::hash::BuildHasher;
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, BooleanArray, RecordBatch, UInt32Array};
use arrow::compute::take_record_batch;
use arrow::datatypes::{Int64Type, TimestampMicrosecondType};
use arrow::error::ArrowError;
use foldhash::{HashMap, HashSet, quality};

/// The columns of `audit_events` that [`InFlight::add`] reads.
pub const KEY_COLUMNS: [&str; 5] = ["run", "audit_id", "start_ts", "stage", "status"];

/// At least this many ended requests are remembered, because webhook batches and log services can
/// deliver a request's first event after its last.
const ENDED_REMEMBERED: usize = 20_000;

/// Identifies a request, as a hash of its run, its start and its id. The id alone does not, because a
/// client may choose it and an aggregated API server logs it again. The hash has a random key, and is
/// compared only with those of the requests in flight and the latest that ended.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Request(u64);

/// The latest event of a request that has not ended.
struct Held {
    has_responded: bool,
    /// The number of the batch that it came in.
    batch: usize,
    /// Its row in `copy`.
    row: u32,
    /// A copy of the held events of that batch. It is `None` while the batch is being read.
    copy: Option<Arc<RecordBatch>>,
}

#[derive(Default)]
pub struct InFlight {
    held: HashMap<Request, Held>,
    /// The newer and the older generation of ended requests.
    ended: [HashSet<Request>; 2],
    batches: usize,
    hasher: quality::RandomState,
}

impl InFlight {
    /// Takes the next events in file order, and marks those that end their request.
    pub fn add(&mut self, events: &RecordBatch) -> Result<BooleanArray, ArrowError> {
        let [runs, audit_ids, stages] = ["run", "audit_id", "stage"].map(|name| events[name].as_string_view());
        let starts = events["start_ts"].as_primitive::<TimestampMicrosecondType>();
        let statuses = events["status"].as_primitive::<Int64Type>();
        let mut is_last = Vec::with_capacity(events.num_rows());
        let mut begun = Vec::new();
        let mut run = 0;
        for (row, ((stage, status), start)) in stages.iter().zip(statuses).zip(starts).enumerate() {
            if row == 0 || runs.views()[row] != runs.views()[row - 1] {
                run = self.hasher.hash_one(runs.value(row));
            }
            let request = Request(self.hasher.hash_one((run, start, audit_ids.value(row))));
            // A request that fails to authenticate has no later stage than `response_started`.
            let has_responded = stage == Some("response_started");
            let goes_on = stage == Some("request_received") || has_responded && status != Some(401);
            is_last.push(!goes_on || audit_ids.is_null(row));
            if is_last[row] {
                self.end(request);
            } else if self.hold(&request, has_responded, row as u32) {
                begun.push(request);
            }
        }
        self.copy_held(events, &begun)?;
        self.batches += 1;
        Ok(is_last.into())
    }

    /// Returns the last events of the requests that never ended, in file order.
    pub fn drain(&mut self) -> impl Iterator<Item = Result<RecordBatch, ArrowError>> + Send + use<> {
        let mut batches = BTreeMap::new();
        for (_, Held { batch, row, copy, .. }) in self.held.drain() {
            if let Some(copy) = copy {
                batches.entry(batch).or_insert((copy, Vec::new())).1.push(row);
            }
        }
        batches.into_values().map(|(events, mut rows)| {
            rows.sort_unstable();
            take_record_batch(&events, &UInt32Array::from(rows))
        })
    }

    fn end(&mut self, request: Request) {
        if !self.held.is_empty() {
            self.held.remove(&request);
        }
        if self.ended[0].len() == ENDED_REMEMBERED {
            self.ended.swap(0, 1);
            self.ended[0].clear();
        }
        self.ended[0].insert(request);
    }

    /// Holds an event unless a later one of its request came first. Returns whether the request
    /// was not yet held for this batch.
    fn hold(&mut self, request: &Request, has_responded: bool, row: u32) -> bool {
        if self.ended.iter().any(|ended| ended.contains(request)) {
            return false;
        }
        let event = Held { has_responded, batch: self.batches, row, copy: None };
        match self.held.entry(*request) {
            Entry::Occupied(earlier) if earlier.get().has_responded && !has_responded => false,
            Entry::Occupied(mut earlier) => earlier.insert(event).copy.is_some(),
            Entry::Vacant(place) => {
                place.insert(event);
                true
            }
        }
    }

    /// Copies out the events that outlive their batch, so that they do not keep all of it in memory.
    fn copy_held(&mut self, events: &RecordBatch, begun: &[Request]) -> Result<(), ArrowError> {
        let mut left: Vec<_> =
            begun.iter().filter_map(|request| Some((self.held.get(request)?.row, request))).collect();
        if left.is_empty() {
            return Ok(());
        }
        left.sort_unstable_by_key(|(row, _)| *row);
        let taken = take_record_batch(events, &UInt32Array::from_iter_values(left.iter().map(|(row, _)| *row)))?;
        let compact = |column: &ArrayRef| {
            column.as_string_view_opt().map_or_else(|| Arc::clone(column), |texts| Arc::new(texts.gc()))
        };
        let copy = Arc::new(RecordBatch::try_new(taken.schema(), taken.columns().iter().map(compact).collect())?);
        for (row, (_, request)) in (0..).zip(left) {
            if let Some(held) = self.held.get_mut(request) {
                held.row = row;
                held.copy = Some(Arc::clone(&copy));
            }
        }
        Ok(())
    }
}
