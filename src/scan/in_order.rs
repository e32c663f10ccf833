//! Scanning on every thread while giving the results in file order.

use std::collections::BTreeMap;
use std::sync::Arc;

use datafusion::arrow::array::RecordBatch;
use datafusion::common::runtime::SpawnedTask;
use futures::stream::{self, BoxStream};
use futures::{StreamExt, TryStreamExt};
use tokio::sync::mpsc;

use super::reading::{Batches, Pass, Reading};
use crate::error::{Result, task_failed};
use crate::input::{Log, threads_for};

/// Reads the logs once, and gives each batch with the index of the want that it answers.
pub fn batches_in_order(logs: Vec<Arc<Log>>, pass: Arc<Pass>) -> BoxStream<'static, Result<(usize, RecordBatch)>> {
    let threads = tokio::runtime::Handle::current().metrics().num_workers();
    pass.monitor.will_read(logs.iter().map(|log| log.bytes()).sum());
    let logs_at_once = threads.max(threads_for(logs.iter().map(|log| &log.parts[0])));
    // A compressed log has one decoder. Threads that wait for it could be reading other logs.
    let threads_per_decoder = if logs.len() == 1 { threads.min(4) } else { threads.div_ceil(4) };
    let team = Team { pass, threads, threads_per_decoder };
    let start = move |log| {
        let (sender, receiver) = mpsc::channel(threads.max(2));
        let team = team.clone();
        let task = SpawnedTask::spawn(async move {
            if let Err(error) = team.read(log, &sender).await {
                // Sending fails only if the query has been dropped, and then the error is of no use.
                let _ = sender.send(Err(error)).await;
            }
        });
        std::future::ready(stream::try_unfold((receiver, task), |(mut receiver, task)| async move {
            match receiver.recv().await {
                Some(batches) => Ok(Some((stream::iter(batches?).map(Ok), (receiver, task)))),
                None => task.join().await.map(|()| None).map_err(task_failed),
            }
        }))
    };
    stream::iter(logs).map(start).buffered(logs_at_once + 1).flatten().try_flatten().boxed()
}

/// The threads that carry out a pass.
#[derive(Clone)]
struct Team {
    pass: Arc<Pass>,
    threads: usize,
    threads_per_decoder: usize,
}

impl Team {
    async fn read(&self, log: Arc<Log>, sender: &mpsc::Sender<Result<Batches>>) -> Result<()> {
        let pass = Arc::clone(&self.pass);
        let is_remote = log.is_remote();
        let is_small = log.bytes() <= pass.settings.block_bytes as u64;
        let open = move || Reading::open(&pass, log);
        let reading = Arc::new(if is_remote {
            SpawnedTask::spawn_blocking(open).join().await.map_err(task_failed)?
        } else {
            open()
        }?);
        let width = match reading.is_positional() {
            true if is_small => 1,
            true => 2 * self.threads,
            false => self.threads_per_decoder,
        };
        let take = || {
            let reading = Arc::clone(&reading);
            SpawnedTask::spawn(async move { reading.next() }).join()
        };
        let mut blocks = stream::repeat_with(take).buffered(width);
        // A task gets its block's number when it runs, so blocks may arrive out of order and wait here.
        let mut early = BTreeMap::new();
        let mut next = 0;
        // How many tasks in a row have found no block. The log has ended once all those in flight have.
        let mut ends = 0;
        while ends < width
            && let Some(block) = blocks.next().await
        {
            match block.map_err(task_failed)?? {
                Some((number, batches)) => {
                    early.insert(number, batches);
                    ends = 0;
                }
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
}
