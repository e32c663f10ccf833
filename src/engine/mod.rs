//! Planning and running SQL statements on a dataset.

mod binder;
mod calls;
mod compose;
mod describe;
mod dialect;
mod errors;
mod guest;
mod hints;
mod known;
mod lineage;
mod macros;
mod notation;
mod own_names;
mod plan;
mod runtime;
mod saved;
#[cfg(feature = "cli")]
mod shape;
mod shorthand;
mod statement;
mod substitution;
mod survey;
mod user_files;
mod value;
mod warnings;
pub(crate) mod window;
mod word_order;

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use datafusion::arrow::array::RecordBatch;
use datafusion::catalog::{MemorySchemaProvider, SchemaProvider, TableProvider};
use datafusion::common::tree_node::{TreeNode, TreeNodeRecursion};
use datafusion::execution::memory_pool::GreedyMemoryPool;
use datafusion::execution::runtime_env::RuntimeEnv;
use datafusion::execution::{SendableRecordBatchStream, SessionState, SessionStateBuilder};
use datafusion::optimizer::Analyzer;
use datafusion::physical_plan::execute_stream;
use datafusion::physical_plan::stream::{RecordBatchReceiverStream, RecordBatchStreamAdapter};
use datafusion::prelude::SessionContext;
use futures::{StreamExt, TryStreamExt};
use parking_lot::Mutex;
use tokio::time::{Instant, timeout_at};

pub(crate) use self::guest::add_remedies;
pub(crate) use self::hints::no_table;
#[cfg(feature = "cli")]
pub(crate) use self::known::PLACES;
pub(crate) use self::plan::NamedTables;
pub(crate) use self::saved::SavedQueries;
pub(crate) use self::statement::{Author, Statement, is_complete};
pub use self::value::Value;
pub(crate) use self::value::{Literal, Type, Values};
use crate::cluster::Cluster;
use crate::error::{Error, Result};
use crate::monitor::Monitor;
use crate::scan::{self, Catalog, Dataset, Kept, LatestDataset, LogScan, Want};
use crate::tables::Origin;
use crate::{functions, remedies};

/// The memory and the workers that all the engines of a session share.
#[derive(Clone)]
pub(crate) struct Resources {
    memory_limit: usize,
    pub environment: Arc<RuntimeEnv>,
    pub cluster: Option<Cluster>,
    /// Whether SQL may name a CSV, JSON or Parquet file as a table.
    reads_user_files: bool,
}

impl Resources {
    pub fn new(memory_limit: Option<usize>, cluster: Option<Cluster>) -> Result<Self> {
        let memory_limit = runtime::memory_limit(memory_limit);
        Ok(Self { memory_limit, environment: runtime::environment(memory_limit)?, cluster, reads_user_files: true })
    }

    /// For the SQL that a worker is sent, which may read only the logs that come with it.
    #[cfg(feature = "cli")]
    pub fn of_worker(environment: Arc<RuntimeEnv>) -> Self {
        use datafusion::execution::memory_pool::MemoryLimit::Finite;
        let memory_limit = if let Finite(limit) = environment.memory_pool.memory_limit() { limit } else { usize::MAX };
        Self { memory_limit, environment, cluster: None, reads_user_files: false }
    }
}

/// A DataFusion context with klogq's tables and functions, and the dataset that its statements see.
#[derive(Clone)]
pub(crate) struct Engine {
    pub context: SessionContext,
    pub dataset: Arc<Dataset>,
    pub resources: Resources,
    /// Without it, `saved()` is an error.
    pub saved: Option<Arc<dyn SavedQueries>>,
    macros: Arc<Mutex<macros::Macros>>,
    known: Arc<known::Known>,
}

impl Engine {
    /// Makes a new context, which has none of the tables, views or settings made in another.
    pub async fn new(resources: Resources, dataset: Arc<Dataset>) -> Result<Self> {
        let builder = SessionStateBuilder::new()
            .with_default_features()
            .with_config(runtime::config(resources.memory_limit))
            .with_runtime_env(Arc::clone(&resources.environment));
        let builder = with_rules(builder);
        let builder = match &resources.cluster {
            Some(cluster) => cluster.plan_with(builder),
            None => remedies::install_local(builder),
        };
        let state = match resources.reads_user_files {
            true => user_files::enable(builder.build(), Arc::clone(&dataset.catalog.monitor)),
            false => builder.build(),
        };
        let mut context = SessionContext::new_with_state(state);
        dialect::register(&mut context)?;
        Self::register(&context, &LatestDataset::new(Arc::clone(&dataset))).await?;
        Ok(Self { context, dataset, resources, saved: None, macros: Arc::default(), known: Arc::default() })
    }

    /// The same engine for a new piece of work, which sees `dataset`.
    pub fn begin(&self, dataset: Arc<Dataset>) -> Self {
        Self { known: Arc::default(), ..self.on(dataset) }
    }

    /// The same engine for the same piece of work, on another view of its inputs.
    pub fn on(&self, dataset: Arc<Dataset>) -> Self {
        Self { dataset, ..self.clone() }
    }

    /// The same engine with further or other tables, which the other statements of its context do not see.
    /// A call that gives the same `scope` as an earlier one must give the same tables.
    pub async fn with_tables(&self, scope: &str, tables: Vec<(&str, Arc<dyn TableProvider>)>) -> Result<Self> {
        let schema = MemorySchemaProvider::new();
        for name in self.table_names().into_iter().filter(|name| tables.iter().all(|(other, _)| other != name)) {
            let table = self.context.table_provider(name.as_str()).await?;
            schema.register_table(name, table)?;
        }
        for (name, table) in tables {
            schema.register_table(name.to_owned(), table)?;
        }
        add_schema(&self.context, scope, schema)?;
        let mut state = self.context.state();
        scope.clone_into(&mut state.config_mut().options_mut().catalog.default_schema);
        Ok(Self { context: SessionContext::new_with_state(state), ..self.clone() })
    }

    /// The state in which a statement is planned.
    fn state(&self) -> SessionState {
        let mut state = self.context.state();
        // This is where the table providers look for the dataset.
        state.config_mut().set_extension(Arc::clone(&self.dataset));
        state
    }

    /// Adds klogq's functions, and every table but `findings`, to `context`.
    pub async fn register(context: &SessionContext, latest: &LatestDataset) -> Result<()> {
        functions::register(&mut context.clone())?;
        Ok(scan::register(context, latest).await?)
    }

    pub fn catalog(&self) -> &Catalog {
        &self.dataset.catalog
    }

    /// Starts a statement. One that has no result, such as CREATE VIEW, gives a stream with no columns.
    ///
    /// If a worker is lost before any row has been handed out, the statement starts again. A COPY does
    /// not, since it may have written rows by then.
    pub async fn execute(&self, statement: &Statement) -> Result<SendableRecordBatchStream> {
        match &self.resources.cluster {
            Some(cluster) if !statement.is_copy() => cluster.surviving(|| self.start_and_hold(statement)).await,
            _ => self.start(statement).await,
        }
    }

    /// Holds back the first rows for a moment, so that a small result is handed out only once it is whole.
    async fn start_and_hold(&self, statement: &Statement) -> Result<SendableRecordBatchStream> {
        const HELD_BYTES_MAX: usize = 8 << 20;
        const HELD_FOR_MAX: Duration = Duration::from_secs(2);
        let batches = self.start(statement).await?;
        let schema = batches.schema();
        let mut batches = batches.try_filter(|batch| std::future::ready(batch.num_rows() > 0)).fuse();
        let explain = |error| statement.explain(&error);
        let mut held = Vec::from_iter(batches.try_next().await.map_err(explain)?);
        let mut bytes: usize = held.iter().map(RecordBatch::get_array_memory_size).sum();
        let deadline = Instant::now() + HELD_FOR_MAX;
        while bytes < HELD_BYTES_MAX
            && let Ok(Some(batch)) = timeout_at(deadline, batches.next()).await
        {
            bytes += held.push_mut(batch.map_err(explain)?).get_array_memory_size();
        }
        Ok(Box::pin(RecordBatchStreamAdapter::new(schema, futures::stream::iter(held).map(Ok).chain(batches))))
    }

    async fn start(&self, statement: &Statement) -> Result<SendableRecordBatchStream> {
        let (plan, state) = self.plan(statement).await?;
        let context = state.task_ctx();
        let mut rows = RecordBatchReceiverStream::builder(plan.schema(), 2);
        let sender = rows.tx();
        // The plan runs in a task of its own, so that computing goes on while the caller prints.
        rows.spawn(async move {
            let mut batches = execute_stream(plan, context)?;
            while let Some(batch) = batches.next().await
                && sender.send(Ok(batch?)).await.is_ok()
            {}
            Ok(())
        });
        Ok(rows.build())
    }

    /// Runs a statement, and returns all its rows.
    pub async fn collect(&self, statement: &Statement) -> Result<Vec<RecordBatch>> {
        self.execute(statement).await?.try_collect().await.map_err(|error| statement.explain(&error))
    }

    /// Runs a statement for its effect, and discards any rows.
    pub async fn carry_out(&self, statement: &Statement) -> Result<()> {
        let mut rows = self.execute(statement).await?;
        while rows.try_next().await.map_err(|error| statement.explain(&error))?.is_some() {}
        Ok(())
    }

    /// The same engine, which keeps the rows that it parses for its later statements, if its session does not.
    pub async fn keeping_rows(&self) -> Result<Self> {
        if self.catalog().kept.is_some() || self.catalog().uses_workers() {
            return Ok(self.clone());
        }
        let room = Arc::new(GreedyMemoryPool::new(self.resources.memory_limit / 2));
        Ok(self.on(self.dataset.fork(Some(Kept::new(room, self.catalog().window))).await?))
    }

    /// The same inputs, for a query whose rows are too large to be worth keeping.
    #[cfg(feature = "cli")]
    pub async fn keeping_nothing(&self) -> Result<Self> {
        Ok(self.on(self.dataset.keeping_nothing().await?))
    }

    /// Lists what these queries would scan of each table of records. With workers it lists none,
    /// since they read the logs themselves.
    pub async fn scans(&self, queries: &[Statement]) -> Result<Vec<Want>> {
        let mut wants = Vec::new();
        for query in if self.catalog().uses_workers() { &[] } else { queries } {
            self.plan_with_advice(query, &Monitor::default()).await?.0.apply(|node| {
                wants.extend(LogScan::of(node.as_ref()).map(|scan| scan.want.clone()));
                Ok(TreeNodeRecursion::Continue)
            })?;
        }
        // The pass that these are added to has the whole of `files` already.
        wants.retain(|want| !matches!(want.table.origin, Origin::Tallies(_)));
        Ok(Want::merge(wants))
    }

    /// Fails if writing to `path` would destroy an input.
    pub async fn protect_inputs(&self, path: &Path) -> Result<()> {
        if !path.exists() || self.catalog().input_names().is_empty() {
            return Ok(());
        }
        match self.dataset.snapshot().await?.input_at(path) {
            Some(name) => Err(Error::new(format!("{}: not written, since it is the input {name}", path.display()))),
            None => Ok(()),
        }
    }

    pub fn table_names(&self) -> Vec<String> {
        let schema = self.context.catalog("datafusion").and_then(|catalog| catalog.schema("public"));
        let mut names = schema.map(|schema| schema.table_names()).unwrap_or_default();
        names.sort();
        names
    }

    pub fn function_names(&self) -> Vec<String> {
        let state = self.context.state_ref();
        let state = state.read();
        let known = state.scalar_functions().keys().chain(state.aggregate_functions().keys());
        // The functions that the remedies call start with an underscore.
        let known = known.chain(state.window_functions().keys()).filter(|name| !name.starts_with('_'));
        let names: std::collections::BTreeSet<_> = known.chain(self.macros.lock().names()).cloned().collect();
        names.into_iter().collect()
    }
}

/// Puts `schema` in the default catalog of `context`, in place of any of the same name.
pub(crate) fn add_schema(context: &SessionContext, name: &str, schema: MemorySchemaProvider) -> Result<()> {
    let default = context.state_ref().read().config_options().catalog.default_catalog.clone();
    let catalog = context.catalog(&default).ok_or_else(|| Error::new(format!("there is no catalog `{default}`")))?;
    Ok(catalog.register_schema(name, Arc::new(schema)).map(drop)?)
}

/// Adds the planner rules that every context with klogq's tables needs.
fn with_rules(mut builder: SessionStateBuilder) -> SessionStateBuilder {
    builder.analyzer().get_or_insert_with(Analyzer::new).rules.insert(0, Arc::new(word_order::WordOrder));
    remedies::install(builder)
}
