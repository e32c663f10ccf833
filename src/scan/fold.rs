//! One pass over the inputs for several wants, in which each batch is reduced on the thread that parsed it.

use std::sync::Arc;

use datafusion::arrow::array::RecordBatch;
use datafusion::arrow::compute::BatchCoalescer;
use datafusion::catalog::TableProvider;
use datafusion::common::runtime::SpawnedTask;
use datafusion::error::DataFusionError;
use datafusion::execution::SessionState;
use datafusion::physical_plan::execute_stream;
use futures::{StreamExt, TryStreamExt};
use tokio::sync::mpsc;

use super::in_order::folded_in_order;
use super::reading::Pass;
use super::ready::Ready;
use super::{Dataset, LatestDataset, Provider, Want};
use crate::error::{Result, task_failed};
use crate::tables::Origin;

const TALLIES_PER_BATCH: usize = 256;

/// What a pass is asked for.
#[derive(Default)]
pub struct Wants {
    pub all: Vec<Want>,
    /// If the session keeps rows, it keeps those of the wants from this index on.
    pub first_kept: usize,
}

/// Takes the results of a pass, one at a time.
pub trait Merge<T>: Send {
    fn merge(&mut self, result: T) -> impl Future<Output = Result<()>> + Send;
}

impl<T: Send> Merge<T> for mpsc::Sender<T> {
    /// Sending fails only if the receiver has failed, and then that has the error to tell.
    async fn merge(&mut self, result: T) -> Result<()> {
        self.send(result).await.ok();
        Ok(())
    }
}

enum Folded<T> {
    Tallies(RecordBatch),
    /// With the index of its want.
    Other(usize, T),
}

impl Dataset {
    /// Reads the inputs once. `fold` gets each batch with the index of its want, on any thread, and `merge`
    /// gets the results in file order. A batch may have rows that fail its want's filter.
    ///
    /// One want may be for all of `files`. Its rows go to neither. They answer the later scans of that table.
    /// Nor are the logs read again for a table that has turned out to be empty.
    pub async fn fold<T: Send + 'static>(
        self: &Arc<Self>,
        state: &SessionState,
        wants: Wants,
        fold: impl Fn(usize, RecordBatch) -> Result<T> + Send + Sync + 'static,
        merge: &mut impl Merge<T>,
    ) -> Result<()> {
        let (snapshot, catalog, fold) = (self.snapshot().await?, &self.catalog, Arc::new(fold));
        let tables: Vec<_> = wants.all.iter().map(|want| want.table).collect();
        let is_tallies = |want: &Want| matches!(want.table.origin, Origin::Tallies(_));
        for export in snapshot.by_export() {
            let latest = LatestDataset::new(Self::of_snapshot(Arc::clone(catalog), Arc::new(export)));
            for (index, want) in wants.all.iter().enumerate().filter(|(_, want)| !is_tallies(want)) {
                let start = |batch: Result<_, DataFusionError>| {
                    let fold = Arc::clone(&fold);
                    SpawnedTask::spawn(async move { fold(index, batch?) }).join()
                };
                let batches = scan(state, Provider { table: want.table, latest: latest.clone() }, want).await;
                let threads = tokio::runtime::Handle::current().metrics().num_workers();
                let mut results = batches?.map(start).buffered(threads);
                while let Some(result) = results.next().await {
                    merge.merge(result.map_err(task_failed)??).await?;
                }
            }
        }
        let is_whole =
            |want: &Want| matches!(want.table.origin, Origin::Records(_)) && want.filter == catalog.window.sieve();
        let mut empty: Vec<_> = wants.all.iter().map(|want| is_whole(want).then_some(want.table)).collect();
        let files = wants.all.iter().find(|want| is_tallies(want)).map(|want| want.table);
        let pass = Pass::keeping(wants.all, wants.first_kept, catalog);
        let sort_out = move |index: usize, batch| match tables[index] {
            table if matches!(table.origin, Origin::Tallies(_)) => Ok(Folded::Tallies(batch)),
            _ => fold(index, batch).map(|result| Folded::Other(index, result)),
        };
        let mut results = folded_in_order(snapshot.logs.clone(), pass, Arc::new(sort_out));
        // Each block gives a row or two, in buffers with room for hundreds. So they are copied together as they come.
        let mut tallies = None;
        while let Some(result) = results.try_next().await? {
            match result {
                Folded::Other(index, result) => {
                    empty[index] = None;
                    merge.merge(result).await?;
                }
                Folded::Tallies(batch) => {
                    let tallies = tallies.get_or_insert_with(|| BatchCoalescer::new(batch.schema(), TALLIES_PER_BATCH));
                    tallies.push_batch(batch).map_err(DataFusionError::from)?;
                }
            }
        }
        if let Some((files, mut tallies)) = files.zip(tallies) {
            tallies.finish_buffered_batch().map_err(DataFusionError::from)?;
            self.add_shortcut(Ready::new(files, std::iter::from_fn(|| tallies.next_completed_batch()).collect()));
        }
        empty.into_iter().flatten().for_each(|table| self.note_empty(table));
        Ok(())
    }
}

async fn scan(
    state: &SessionState,
    provider: Provider,
    want: &Want,
) -> Result<datafusion::execution::SendableRecordBatchStream, DataFusionError> {
    let mut state = state.clone();
    // One partition gives the rows in file order.
    state.config_mut().options_mut().execution.target_partitions = 1;
    execute_stream(provider.scan(&state, Some(&want.projection), &[], None).await?, state.task_ctx())
}
