//! Diagnosing many runs a few at a time, here or on workers, so that memory does not grow with their number.
//!
//! Planning the checks takes longer than reading a small run. So small runs are diagnosed together.

use std::collections::BTreeMap;
use std::sync::Arc;

use datafusion::arrow::array::{AsArray, RecordBatch};
use datafusion::arrow::compute::{concat_batches, take_record_batch};
use datafusion::arrow::error::ArrowError;
use datafusion::arrow::ipc::reader::StreamReader;
use datafusion::catalog::TableProvider;
use datafusion::common::runtime::SpawnedTask;
use futures::{StreamExt, TryStreamExt};

use super::checks;
use super::columns::{Columns, arrow_failed};
use super::reading::Riders;
use super::sheet::Sheet;
use super::steps::{EMPTY_SHEETS, FINDINGS, FROM_CHECKS, Tables, VERDICTS, diagnose};
use super::streamed::Streamed;
use crate::engine::{Engine, Resources};
use crate::error::{Result, task_failed};
use crate::input::Snapshot;
use crate::platform;
use crate::scan::{Asked, Catalog, Dataset, Jobs, Task};
use crate::tables::Table;

const RUNS_MAX: usize = 32;
const TEXT_BYTES_MAX: u64 = 256 << 20;
const BATCHES_AT_ONCE_MAX: usize = 4;
/// A report needs these for every run, and the next for each run that it shows.
const OF_EVERY_RUN: [&str; 3] = [FINDINGS, VERDICTS, "sources"];
const OF_A_SHOWN_RUN: &str = "templates";

/// The rows of some tables, by their names.
type Built = BTreeMap<String, Vec<RecordBatch>>;

/// Whether the diagnosis makes passes of its own over the logs, which other work then cannot share.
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

/// Runs the diagnosis now. Unless it [`is_divided`], `riders` share its pass over the logs.
pub async fn run_with(engine: &Engine, riders: Riders) -> Result<()> {
    table(&engine.resources, &engine.dataset, VERDICTS, &[], riders).await.map(drop)
}

/// Like [`run_with`], and it also keeps the tables that say why.
#[cfg(feature = "cli")]
pub async fn run_with_reasons(engine: &Engine, riders: Riders) -> Result<()> {
    table(&engine.resources, &engine.dataset, FROM_CHECKS[0], &[], riders).await.map(drop)
}

/// One table, in order of its runs. The dataset keeps it, the `others`, and those that are likely to be asked for next.
pub async fn table(
    resources: &Resources,
    dataset: &Arc<Dataset>,
    name: &str,
    others: &[&str],
    riders: Riders,
) -> Result<Arc<dyn TableProvider>> {
    let mut known = dataset.diagnosed.lock().await;
    if !known.contains_key(name) {
        // The user did not ask for the tables that are read here, so an empty one needs no hint.
        Table::all().iter().for_each(|table| dataset.catalog.monitor.table_was_read(table.name, None));
        let (is_divided, choice) = (is_divided(dataset).await?, &dataset.catalog.checks);
        let has_few_runs = !is_divided || dataset.snapshot().await?.by_run().len() <= RUNS_MAX;
        let mut tables = [&[name][..], others, &OF_EVERY_RUN].concat();
        tables.extend(has_few_runs.then_some(OF_A_SHOWN_RUN));
        if !is_divided && tables.iter().any(|name| !OF_EVERY_RUN.contains(name) && *name != OF_A_SHOWN_RUN) {
            tables.extend(EMPTY_SHEETS.iter().map(|(name, _)| *name));
        } else if tables.iter().any(|name| FROM_CHECKS.contains(name)) {
            tables.extend(FROM_CHECKS);
        }
        let asked = Asked {
            tables: tables.into_iter().map(str::to_owned).collect(),
            own_checks: checks::read_own(&choice.directories)?,
            skipped_checks: choice.skipped.clone(),
        };
        let tables = match is_divided {
            true => in_batches(resources, dataset, asked).await?,
            false => diagnose(resources.clone(), Arc::clone(dataset), asked, riders).await?,
        };
        for (name, sheet) in tables {
            known.entry(name).or_insert_with(|| match dataset.catalog.uses_workers() {
                true => Arc::new(sheet),
                false => Arc::new(Streamed(sheet)),
            });
        }
    }
    Ok(Arc::clone(known.entry(name.to_owned()).or_insert_with(|| Arc::new(empty(name)))))
}

fn empty(name: &str) -> Sheet {
    match EMPTY_SHEETS.iter().find(|(known, _)| *known == name) {
        Some((_, sheet)) => sheet.clone(),
        None => Sheet::of_batch(RecordBatch::new_empty(Arc::clone(&Table::known(name).schema))),
    }
}

async fn in_batches(resources: &Resources, dataset: &Dataset, asked: Asked) -> Result<Tables> {
    let snapshot = dataset.snapshot().await?;
    let parts: Vec<Built> = match &resources.cluster {
        Some(cluster) => {
            let runs_max = snapshot.by_run().len().div_ceil(dataset.catalog.workers).min(RUNS_MAX);
            let jobs = Jobs::read(Task::Diagnose(asked), batches(&snapshot, runs_max), &dataset.catalog);
            cluster.run(jobs).await?.iter().map(unpacked).collect::<Result<_, _>>().map_err(arrow_failed)?
        }
        None => {
            let catalog = Arc::new(Catalog { kept: None, ..Catalog::clone(&dataset.catalog) });
            let resources = resources.clone();
            let start = move |batch| {
                let dataset = Dataset::of_snapshot(Arc::clone(&catalog), Arc::new(batch));
                SpawnedTask::spawn(of_batch(resources.clone(), dataset, asked.clone())).join()
            };
            let threads = tokio::runtime::Handle::current().metrics().num_workers();
            let started = futures::stream::iter(batches(&snapshot, RUNS_MAX)).map(start);
            let done = started.buffer_unordered(threads.min(BATCHES_AT_ONCE_MAX));
            done.map(|joined| joined.map_err(task_failed)?).try_collect().await?
        }
    };
    let mut tables = Built::new();
    parts.into_iter().flatten().for_each(|(name, rows)| tables.entry(name).or_default().extend(rows));
    let sheet = |(name, rows): (String, Vec<_>)| {
        let sheet = in_order_of_runs(&rows)?.map_or_else(|| empty(&name), Sheet::of_batch);
        Ok((name, sheet))
    };
    tables.into_iter().map(sheet).collect()
}

/// Diagnoses one of many batches, and leaves nothing in memory but the result.
async fn of_batch(resources: Resources, dataset: Arc<Dataset>, asked: Asked) -> Result<Built> {
    let tables = diagnose(resources, dataset, asked, Riders::default()).await?;
    let built = tables.into_iter().map(|(name, sheet)| (name, sheet.batches())).collect();
    platform::release_memory();
    Ok(built)
}

/// The rows of each run keep their order. A table with no runs is the same in every batch.
fn in_order_of_runs(batches: &[RecordBatch]) -> Result<Option<RecordBatch>> {
    let Some(first) = batches.first().filter(|first| first.column_by_name("run").is_some()) else {
        return Ok(batches.first().cloned());
    };
    let rows = concat_batches(first.schema_ref(), batches).map_err(arrow_failed)?;
    let runs = Columns(&rows).text("run")?;
    let mut order: Vec<_> = (0..rows.num_rows() as u64).collect();
    order.sort_by_key(|&row| runs.value(row as usize));
    take_record_batch(&rows, &datafusion::arrow::array::UInt64Array::from(order)).map(Some).map_err(arrow_failed)
}

/// Diagnoses the runs that a worker is sent, and gives rows with the columns of [`Asked::schema`].
#[cfg(feature = "cli")]
pub fn on_worker(
    dataset: Arc<Dataset>,
    asked: Asked,
    environment: Arc<datafusion::execution::runtime_env::RuntimeEnv>,
) -> futures::future::BoxFuture<'static, Result<Vec<RecordBatch>>> {
    use datafusion::arrow::array::{LargeBinaryArray, StringArray};
    use datafusion::arrow::ipc::writer::StreamWriter;

    let packed = |name: &str, rows: &RecordBatch| {
        let mut writer = StreamWriter::try_new(Vec::new(), rows.schema_ref())?;
        writer.write(rows)?;
        let bytes = LargeBinaryArray::from_iter_values([writer.into_inner()?]);
        RecordBatch::try_new(Asked::schema(), vec![Arc::new(StringArray::from(vec![name])), Arc::new(bytes)])
    };
    Box::pin(async move {
        let tables = of_batch(Resources::of_worker(environment), dataset, asked).await?;
        let batches = tables.iter().flat_map(|(name, batches)| batches.iter().map(|rows| packed(name, rows)));
        batches.collect::<Result<_, _>>().map_err(arrow_failed)
    })
}

fn unpacked(packed: &RecordBatch) -> Result<Built, ArrowError> {
    let mut tables = Built::new();
    for (name, bytes) in packed["table"].as_string::<i32>().iter().zip(packed["rows"].as_binary::<i64>()) {
        let batches = StreamReader::try_new(bytes.unwrap_or_default(), None)?.collect::<Result<Vec<_>, _>>()?;
        tables.entry(name.unwrap_or_default().to_owned()).or_default().extend(batches);
    }
    Ok(tables)
}
