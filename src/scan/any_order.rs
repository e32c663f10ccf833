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

use super::in_order::{OBJECTS_AT_ONCE, Want, is_remote, next_block};
use crate::error::Result;
use crate::input::Log;
use crate::monitor::Monitor;
use crate::read::{Reader, Settings};

/// The logs that the partitions of one scan share.
pub struct Queue {
    slots: Vec<(Arc<Log>, Mutex<Slot>)>,
    claims: Mutex<Claims>,
    want: Want,
    settings: Settings,
    monitor: Arc<Monitor>,
}

enum Slot {
    Unopened,
    Open(Result<Arc<Reader>>),
    Done,
}

#[derive(Default)]
struct Claims {
    next: usize,
    fetched: usize,
    unfinished: VecDeque<usize>,
}

impl Queue {
    pub fn new(logs: Vec<Arc<Log>>, want: Want, settings: Settings, monitor: Arc<Monitor>) -> Self {
        monitor.will_read(logs.iter().map(|log| log.bytes()).sum());
        let slots = logs.into_iter().map(|log| (log, Mutex::new(Slot::Unopened))).collect();
        Self { slots, claims: Mutex::default(), want, settings, monitor }
    }

    /// One partition's share of the rows.
    pub fn batches(self: Arc<Self>) -> BoxStream<'static, Result<RecordBatch>> {
        let next = |(queue, mut current): (Arc<Self>, Option<(usize, Arc<Reader>)>)| async move {
            loop {
                // A filter may match nothing for gigabytes. Yielding here lets Ctrl-C stop the scan meanwhile.
                tokio::task::coop::consume_budget().await;
                let Some((index, reader)) =
                    current.take().map_or_else(|| queue.claim(), |current| Ok(Some(current)))?
                else {
                    return Ok(None);
                };
                match next_block(&reader, |block| queue.want.batch(block))? {
                    Some((_, Some(batch))) => return Ok(Some((batch, (queue, Some((index, reader)))))),
                    Some((_, None)) => current = Some((index, reader)),
                    None => queue.finish(index),
                }
            }
        };
        stream::try_unfold((self, None), next).boxed()
    }

    fn claim(self: &Arc<Self>) -> Result<Option<(usize, Arc<Reader>)>> {
        while let Some(index) = self.next_index() {
            if let Some(reader) = self.open(index) {
                return Ok(Some((index, reader?)));
            }
        }
        Ok(None)
    }

    fn next_index(self: &Arc<Self>) -> Option<usize> {
        let mut claims = self.claims.lock();
        let index = if claims.next < self.slots.len() { claims.next } else { claims.unfinished.pop_front()? };
        claims.next = claims.next.max(index + 1);
        claims.unfinished.push_back(index);
        let ahead = claims.fetched.max(claims.next)..self.slots.len().min(claims.next + OBJECTS_AT_ONCE);
        claims.fetched = ahead.end;
        for index in ahead.filter(|&index| is_remote(&self.slots[index].0)) {
            let queue = Arc::clone(self);
            tokio::task::spawn_blocking(move || queue.open(index));
        }
        Some(index)
    }

    /// Returns `None` if the log has already been read to its end.
    fn open(&self, index: usize) -> Option<Result<Arc<Reader>>> {
        let (log, slot) = &self.slots[index];
        let mut slot = slot.lock();
        if matches!(*slot, Slot::Unopened) {
            let reader =
                Reader::open(Arc::clone(log), self.settings, self.want.demand.clone(), Arc::clone(&self.monitor));
            *slot = Slot::Open(reader.map(Arc::new));
        }
        if let Slot::Open(reader) = &*slot { Some(reader.clone()) } else { None }
    }

    fn finish(&self, index: usize) {
        self.claims.lock().unfinished.retain(|&other| other != index);
        *self.slots[index].1.lock() = Slot::Done;
    }
}
