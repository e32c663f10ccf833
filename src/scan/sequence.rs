//! Scanning on every thread while giving the results in file order.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::sync::Arc;

use datafusion::arrow::array::RecordBatch;
use datafusion::arrow::datatypes::SchemaRef;
use datafusion::common::runtime::SpawnedTask;
use futures::stream::{self, BoxStream};
use futures::{StreamExt, TryStreamExt};
use tokio::sync::mpsc;

use crate::error::{Result, lost};
use crate::input::{Location, Log};
use crate::monitor::Monitor;
use crate::read::{Block, Demand, Reader, Settings, Sieve};
use crate::tables::Table;

/// How many objects are fetched at once, at least: most of the time of a small one is waiting.
pub const OBJECTS_AT_ONCE: usize = 8;

/// Some columns of one table, for the records that pass a filter.
#[derive(Clone, Debug)]
pub struct Want {
    pub table: &'static Table,
    pub projection: Vec<usize>,
    pub schema: SchemaRef,
    pub demand: Demand,
}

impl Want {
    pub fn new(table: &'static Table, projection: Vec<usize>, filter: &Sieve) -> Self {
        Self {
            table,
            schema: table.projected_schema(&projection),
            demand: table.demand(&projection, filter),
            projection,
        }
    }

    pub fn batch(&self, block: &Block<'_>) -> Option<RecordBatch> {
        self.table.batch(block, &self.demand.sieve, &self.projection, &self.schema)
    }
}

/// Takes the next block of `reader` into this thread's buffer, which stays in its cache.
pub fn next_block<T>(reader: &Reader, visit: impl FnOnce(&Block<'_>) -> T) -> Result<Option<(u64, T)>> {
    thread_local!(static BUFFER: RefCell<Vec<u8>> = const { RefCell::new(Vec::new()) });
    BUFFER.with_borrow_mut(|buffer| reader.next(buffer, visit))
}

pub fn is_remote(log: &Log) -> bool {
    matches!(log.parts[0].location, Location::Remote(_))
}

/// Reads the logs once, and gives each batch with the index of the want that it answers.
pub fn batches_in_order(
    logs: Vec<Arc<Log>>,
    wants: Vec<Want>,
    settings: Settings,
    monitor: Arc<Monitor>,
) -> BoxStream<'static, Result<(usize, RecordBatch)>> {
    let threads = tokio::runtime::Handle::current().metrics().num_workers();
    let demand = Demand {
        sieve: Sieve::any(wants.iter().map(|want| want.demand.sieve.clone())),
        line_numbers: wants.iter().any(|want| want.demand.line_numbers),
        times: wants.iter().any(|want| want.demand.times),
        stamps: false,
    };
    monitor.will_read(logs.iter().map(|log| log.bytes()).sum());
    let logs_at_once = if logs.iter().any(|log| is_remote(log)) { threads.max(OBJECTS_AT_ONCE) } else { threads };
    // Threads that queue at one decoder would keep other logs from theirs.
    let threads_a_decoder = if logs.len() == 1 { threads.min(4) } else { threads.div_ceil(4) };
    let pass = Arc::new(Pass { wants, demand, settings, monitor, threads, threads_a_decoder });
    let start = move |log| {
        let (sender, receiver) = mpsc::channel(threads.max(2));
        let pass = Arc::clone(&pass);
        let task = SpawnedTask::spawn(async move {
            if let Err(error) = pass.read(log, &sender).await {
                // If nobody listens any more, nobody needs to be told.
                let _ = sender.send(Err(error)).await;
            }
        });
        std::future::ready(stream::try_unfold((receiver, task), |(mut receiver, task)| async move {
            match receiver.recv().await {
                Some(batches) => Ok(Some((stream::iter(batches?).map(Ok), (receiver, task)))),
                None => task.join().await.map(|()| None).map_err(lost),
            }
        }))
    };
    stream::iter(logs).map(start).buffered(logs_at_once + 1).flatten().try_flatten().boxed()
}

struct Pass {
    wants: Vec<Want>,
    demand: Demand,
    settings: Settings,
    monitor: Arc<Monitor>,
    threads: usize,
    threads_a_decoder: usize,
}

type Batches = Vec<(usize, RecordBatch)>;

impl Pass {
    async fn read(self: &Arc<Self>, log: Arc<Log>, sender: &mpsc::Sender<Result<Batches>>) -> Result<()> {
        let (pass, is_remote, is_small) =
            (Arc::clone(self), is_remote(&log), log.bytes() <= self.settings.block_bytes as u64);
        let open = move || Reader::open(log, pass.settings, pass.demand.clone(), Arc::clone(&pass.monitor));
        let reader =
            Arc::new(if is_remote { SpawnedTask::spawn_blocking(open).join().await.map_err(lost)? } else { open() }?);
        let width = match reader.is_positional() {
            true if is_small => 1,
            true => 2 * self.threads,
            false => self.threads_a_decoder,
        };
        let take = || {
            let (pass, reader) = (Arc::clone(self), Arc::clone(&reader));
            SpawnedTask::spawn(async move { next_block(&reader, |block| pass.batches(block)) }).join()
        };
        // Tasks take their tickets as they run, which need not be the order of their spawning.
        let (mut blocks, mut early, mut next, mut ends) =
            (stream::repeat_with(take).buffered(width), BTreeMap::new(), 0, 0);
        while ends < width
            && let Some(block) = blocks.next().await
        {
            match block.map_err(lost)?? {
                Some((ticket, batches)) => (_, ends) = (early.insert(ticket, batches), 0),
                None => ends += 1,
            }
            while let Some(batches) = early.remove(&next) {
                next += 1;
                if !batches.is_empty() && sender.send(Ok(batches)).await.is_err() {
                    return Ok(());
                }
            }
        }
        Ok(())
    }

    fn batches(&self, block: &Block<'_>) -> Batches {
        self.wants.iter().enumerate().filter_map(|(index, want)| Some((index, want.batch(block)?))).collect()
    }
}
