//! Scanning on every thread while giving the results in file order.

use std::collections::BTreeMap;
use std::sync::Arc;

use datafusion::arrow::array::RecordBatch;
use datafusion::common::runtime::SpawnedTask;
use futures::stream::{self, BoxStream};
use futures::{StreamExt, TryStreamExt};
use tokio::sync::mpsc;

use super::reading::{Pass, Reading};
use crate::error::{Result, task_failed};
use crate::input::{Log, threads_for};

/// Reduces a batch, given the index of the want that it answers.
type Fold<T> = Arc<dyn Fn(usize, RecordBatch) -> Result<T> + Send + Sync>;

/// Reads the logs once, and gives what `fold` makes of each batch on the thread that parsed it.
pub fn folded_in_order<T: Send + 'static>(
    logs: Vec<Arc<Log>>,
    pass: Arc<Pass>,
    fold: Fold<T>,
) -> BoxStream<'static, Result<T>> {
    let threads = tokio::runtime::Handle::current().metrics().num_workers();
    pass.monitor.will_read(logs.iter().map(|log| log.bytes()).sum());
    let logs_at_once = threads.max(threads_for(logs.iter().map(|log| &log.parts[0])));
    // A compressed log has one decoder. Threads that wait for it could be reading other logs.
    let threads_per_decoder = if logs.len() == 1 { threads.min(4) } else { threads.div_ceil(4) };
    let team = Arc::new(Team { pass, fold, threads, threads_per_decoder });
    let start = move |log| {
        let (sender, receiver) = mpsc::channel(threads.max(2));
        let team = Arc::clone(&team);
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
struct Team<T> {
    pass: Arc<Pass>,
    fold: Fold<T>,
    threads: usize,
    threads_per_decoder: usize,
}

impl<T: Send + 'static> Team<T> {
    async fn read(&self, log: Arc<Log>, sender: &mpsc::Sender<Result<Vec<T>>>) -> Result<()> {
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
            let (reading, fold) = (Arc::clone(&reading), Arc::clone(&self.fold));
            let next = async move {
                let Some((number, batches)) = reading.next()? else { return Ok(None) };
                let folded: Result<Vec<_>> = batches.into_iter().map(|(want, batch)| fold(want, batch)).collect();
                folded.map(|folded| Some((number, folded)))
            };
            SpawnedTask::spawn(next).join()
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
