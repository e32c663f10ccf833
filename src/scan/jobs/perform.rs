//! Doing jobs, on a worker.

use std::sync::Arc;

use datafusion::arrow::array::{LargeStringArray, RecordBatch, UInt64Array};
use datafusion::arrow::datatypes::SchemaRef;
use datafusion::catalog::TableProvider;
use datafusion::common::Result;
use datafusion::common::runtime::SpawnedTask;
use datafusion::execution::object_store::{DefaultObjectStoreRegistry, ObjectStoreRegistry, ObjectStoreUrl};
use datafusion::execution::runtime_env::{RuntimeEnv, RuntimeEnvBuilder};
use datafusion::execution::{SendableRecordBatchStream, SessionStateBuilder, TaskContext};
use datafusion::physical_plan::execute_stream;
use datafusion::physical_plan::metrics::ExecutionPlanMetricsSet;
use datafusion::physical_plan::stream::RecordBatchStreamAdapter;
use datafusion::prelude::SessionConfig;
use futures::stream::{self, BoxStream};
use futures::{StreamExt, TryStreamExt};
use object_store::memory::InMemory;

use super::diagnose::Diagnose;
use super::node::{JobScan, Perform};
use super::task::{Jobs, Task, table_named};
use crate::error::{Error, task_failed};
use crate::monitor::Monitor;
use crate::scan::{Catalog, CheckChoice, Dataset, LatestDataset, Provider};
use crate::storage::{Archives, Stored, list_archives};

/// Listing cannot be cancelled, so only this many archives are begun together.
const ARCHIVES_AT_ONCE: usize = 16;

/// What a worker adds to the jobs that it is sent.
#[derive(Clone, Debug)]
pub struct Performer {
    pub diagnose: Diagnose,
    pub shelf: Arc<Archives>,
    pub monitor: Arc<Monitor>,
}

type Batches = BoxStream<'static, Result<RecordBatch>>;

impl Perform for Performer {
    fn metrics(&self) -> ExecutionPlanMetricsSet {
        crate::scan::relay::as_metrics(&self.monitor)
    }

    fn start(&self, scan: &JobScan, first: usize, context: &TaskContext) -> Result<SendableRecordBatchStream> {
        let (jobs, step, schema) = (&scan.jobs, scan.partitions, Arc::clone(&scan.schema));
        let batches: Batches = match jobs {
            Jobs::List(archives) => {
                let archives: Vec<_> = archives.iter().skip(first).step_by(step).cloned().collect();
                let (shelf, schema) = (Arc::clone(&self.shelf), Arc::clone(&schema));
                let list = move |archives| list(archives, Arc::clone(&shelf), Arc::clone(&schema));
                stream::iter(archives).chunks(ARCHIVES_AT_ONCE).then(list).boxed()
            }
            Jobs::Read { task, shares, settings, window } => {
                let catalog = Arc::new(Catalog {
                    inputs: Arc::default(),
                    settings: *settings,
                    window: *window,
                    workers: 0,
                    monitor: Arc::clone(&self.monitor),
                    kept: None,
                    checks: CheckChoice::default(),
                });
                let shares: Vec<_> = shares.iter().skip(first).step_by(step).cloned().map(Arc::new).collect();
                let (task, diagnose, environment) = (task.clone(), self.diagnose, for_jobs(context)?);
                let read = move |share| {
                    let dataset = Dataset::of_snapshot(Arc::clone(&catalog), share);
                    read(dataset, task.clone(), diagnose, Arc::clone(&environment))
                };
                stream::iter(shares).then(read).try_flatten().boxed()
            }
        };
        Ok(Box::pin(RecordBatchStreamAdapter::new(schema, batches)))
    }
}

/// A scan of an export asks for the store of local files, though it has opened its file itself. It gets an empty one.
fn for_jobs(context: &TaskContext) -> Result<Arc<RuntimeEnv>> {
    let stores = DefaultObjectStoreRegistry::new();
    stores.register_store(ObjectStoreUrl::local_filesystem().as_ref(), Arc::new(InMemory::new()));
    RuntimeEnvBuilder::from_runtime_env(&context.runtime_env()).with_object_store_registry(Arc::new(stores)).build_arc()
}

async fn list(archives: Vec<(u64, Stored)>, shelf: Arc<Archives>, schema: SchemaRef) -> Result<RecordBatch> {
    let (places, archives): (Vec<_>, Vec<_>) = archives.into_iter().unzip();
    let listings =
        SpawnedTask::spawn_blocking(move || list_archives(&archives, &shelf)).join().await.map_err(task_failed)??;
    let texts = listings.iter().map(serde_json::to_string).collect::<Result<Vec<_>, _>>();
    let texts = LargeStringArray::from(texts.map_err(|error| Error::new(error.to_string()))?);
    Ok(RecordBatch::try_new(schema, vec![Arc::new(UInt64Array::from(places)), Arc::new(texts)])?)
}

async fn read(dataset: Arc<Dataset>, task: Task, diagnose: Diagnose, environment: Arc<RuntimeEnv>) -> Result<Batches> {
    match task {
        Task::Diagnose(asked) => Ok(stream::iter(diagnose(dataset, asked, environment).await?).map(Ok).boxed()),
        Task::Scan { table, projection } => {
            // One partition gives the rows in file order.
            let builder = SessionStateBuilder::new().with_config(SessionConfig::new().with_target_partitions(1));
            let state = builder.with_runtime_env(environment).build();
            let provider = Provider { table: table_named(&table)?, latest: LatestDataset::new(dataset) };
            let plan = provider.scan(&state, Some(&projection), &[], None).await?;
            Ok(execute_stream(plan, state.task_ctx())?.boxed())
        }
    }
}
