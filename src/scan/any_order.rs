//! Scanning in any order, for a query that groups, joins or sorts.
//!
//! Each partition reads on the thread that consumes its rows. It takes a log that nobody has
//! opened, so that many decoders run at once, and when none is left it helps with an open one.

use std::collections::VecDeque;
use std::sync::Arc;

use datafusion::arrow::array::RecordBatch;
use futures::StreamExt;
use futures::stream::{self, BoxStream};
use parking_lot::Mutex;

use super::reading::{Pass, Reading};
use crate::error::Result;
use crate::input::{FETCHES_AT_ONCE, Log};

/// The logs that the partitions of one scan share.
pub struct Queue {
    slots: Vec<(Arc<Log>, Mutex<Slot>)>,
    claims: Mutex<Claims>,
    /// It has one want.
    pass: Arc<Pass>,
}

enum Slot {
    Unopened,
    Open(Result<Arc<Reading>>),
    Done,
}

#[derive(Default)]
struct Claims {
    next: usize,
    fetched: usize,
    unfinished: VecDeque<usize>,
}

impl Queue {
    pub fn new(logs: Vec<Arc<Log>>, pass: Arc<Pass>) -> Self {
        pass.monitor.will_read(logs.iter().map(|log| log.bytes()).sum());
        let slots = logs.into_iter().map(|log| (log, Mutex::new(Slot::Unopened))).collect();
        Self { slots, claims: Mutex::default(), pass }
    }

    /// One partition's share of the rows.
    pub fn batches(self: Arc<Self>) -> BoxStream<'static, Result<RecordBatch>> {
        let next = |(queue, mut current): (Arc<Self>, Option<(usize, Arc<Reading>)>)| async move {
            loop {
                // A filter may match nothing for gigabytes. Yielding here lets Ctrl-C stop the scan meanwhile.
                tokio::task::coop::consume_budget().await;
                let Some((index, reading)) =
                    current.take().map_or_else(|| queue.claim(), |current| Ok(Some(current)))?
                else {
                    return Ok(None);
                };
                match reading.next()?.map(|(_, mut batches)| batches.pop()) {
                    Some(Some((_, batch))) => return Ok(Some((batch, (queue, Some((index, reading)))))),
                    Some(None) => current = Some((index, reading)),
                    None => queue.finish(index),
                }
            }
        };
        stream::try_unfold((self, None), next).boxed()
    }

    fn claim(self: &Arc<Self>) -> Result<Option<(usize, Arc<Reading>)>> {
        while let Some(index) = self.next_index() {
            if let Some(reading) = self.open(index) {
                return Ok(Some((index, reading?)));
            }
        }
        Ok(None)
    }

    fn next_index(self: &Arc<Self>) -> Option<usize> {
        let mut claims = self.claims.lock();
        let index = if claims.next < self.slots.len() { claims.next } else { claims.unfinished.pop_front()? };
        claims.next = claims.next.max(index + 1);
        claims.unfinished.push_back(index);
        let ahead = claims.fetched.max(claims.next)..self.slots.len().min(claims.next + FETCHES_AT_ONCE);
        claims.fetched = ahead.end;
        for index in ahead.filter(|&index| self.slots[index].0.is_remote()) {
            let queue = Arc::clone(self);
            tokio::task::spawn_blocking(move || queue.open(index));
        }
        Some(index)
    }

    /// Returns `None` if the log has already been read to its end.
    fn open(&self, index: usize) -> Option<Result<Arc<Reading>>> {
        let (log, slot) = &self.slots[index];
        let mut slot = slot.lock();
        if matches!(*slot, Slot::Unopened) {
            *slot = Slot::Open(Reading::open(&self.pass, Arc::clone(log)).map(Arc::new));
        }
        if let Slot::Open(reading) = &*slot { Some(reading.clone()) } else { None }
    }

    fn finish(&self, index: usize) {
        self.claims.lock().unfinished.retain(|&other| other != index);
        *self.slots[index].1.lock() = Slot::Done;
    }
}
