//! Diagnosing many runs a few at a time, here or on workers, so that memory does not grow with their number.
//!
//! Planning the checks takes longer than reading a small run. So small runs are diagnosed together.

use std::sync::Arc;

use datafusion::arrow::array::RecordBatch;
use datafusion::arrow::compute::{SortColumn, concat_batches, lexsort_to_indices, take_record_batch};
use datafusion::arrow::error::ArrowError;
use datafusion::common::runtime::SpawnedTask;
use futures::{StreamExt, TryStreamExt};

use super::check::OwnChecks;
use super::columns::arrow_failed;
use super::diagnose;
use crate::engine::Resources;
use crate::error::{Result, task_failed};
use crate::input::Snapshot;
use crate::scan::{Catalog, Dataset, Jobs, Task};
use crate::tables::Table;

const RUNS_MAX: usize = 32;
const TEXT_BYTES_MAX: u64 = 256 << 20;
const BATCHES_AT_ONCE_MAX: usize = 4;

/// Whether the diagnosis makes passes of its own over the logs, which other queries then cannot share.
pub async fn is_divided(dataset: &Dataset) -> Result<bool> {
    Ok(dataset.catalog.uses_workers() || batches(&*dataset.snapshot().await?, RUNS_MAX).len() > 1)
}

/// Followed logs stay together, since each round reads on from the rows that the last one kept.
fn batches(snapshot: &Snapshot, runs_max: usize) -> Vec<Snapshot> {
    match snapshot.logs.iter().any(|log| log.following.is_some()) {
        true => vec![snapshot.clone()],
        false => snapshot.in_batches(runs_max, TEXT_BYTES_MAX),
    }
}

/// The rows of `findings`, in order of run and rank.
pub async fn diagnose_all(
    resources: &Resources,
    dataset: &Arc<Dataset>,
    checks: OwnChecks,
) -> Result<Vec<RecordBatch>> {
    // The user did not ask for the tables that are read here, so an empty one needs no hint.
    Table::all().iter().for_each(|table| dataset.catalog.monitor.table_was_read(table.name, None));
    if !is_divided(dataset).await? {
        return diagnose(resources.clone(), Arc::clone(dataset), checks).await;
    }
    let snapshot = dataset.snapshot().await?;
    let rows = match &resources.cluster {
        Some(cluster) => {
            let runs_max = snapshot.by_run().len().div_ceil(dataset.catalog.workers).min(RUNS_MAX);
            cluster.run(Jobs::read(Task::Diagnose { checks }, batches(&snapshot, runs_max), &dataset.catalog)).await?
        }
        None => {
            let catalog = Arc::new(Catalog { kept: None, ..Catalog::clone(&dataset.catalog) });
            let resources = resources.clone();
            let start = move |batch| {
                let dataset = Dataset::of_snapshot(Arc::clone(&catalog), Arc::new(batch));
                SpawnedTask::spawn(diagnose(resources.clone(), dataset, checks.clone())).join()
            };
            let threads = tokio::runtime::Handle::current().metrics().num_workers();
            let started = futures::stream::iter(batches(&snapshot, RUNS_MAX)).map(start);
            let done = started.buffer_unordered(threads.min(BATCHES_AT_ONCE_MAX));
            done.map(|joined| joined.map_err(task_failed)?).try_concat().await?
        }
    };
    Ok(vec![sorted(&rows).map_err(arrow_failed)?])
}

fn sorted(rows: &[RecordBatch]) -> Result<RecordBatch, ArrowError> {
    let rows = concat_batches(&Table::findings().schema, rows)?;
    let keys = ["run", "rank"].map(|name| SortColumn { values: Arc::clone(&rows[name]), options: None });
    take_record_batch(&rows, &lexsort_to_indices(&keys, None)?)
}
