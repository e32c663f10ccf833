//! A session: inputs, a DataFusion context over them, and running one statement.

mod dialect;
mod explain;
mod options;
mod order;
#[cfg(test)]
mod properties;
mod runtime;
mod statement;

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use datafusion::common::tree_node::{TreeNode, TreeNodeRecursion};
use datafusion::execution::{SendableRecordBatchStream, SessionState, SessionStateBuilder};
use datafusion::logical_expr::LogicalPlan;
use datafusion::physical_plan::stream::RecordBatchReceiverStream;
use datafusion::physical_plan::{ExecutionPlan, ExecutionPlanProperties};
use datafusion::prelude::SessionContext;
use futures::StreamExt;

pub(crate) use self::explain::{did_you_mean, no_table};
pub use self::options::Options;
pub(crate) use self::runtime::{environment, memory_limit};
pub(crate) use self::statement::{Statement, is_complete};
use crate::cluster::Cluster;
use crate::error::{Error, Result};
use crate::input::Inputs;
use crate::monitor::Notice;
use crate::saved::Values;
use crate::scan::{self, Catalog, ScanSource};
use crate::{export, functions};

/// Logs as SQL tables.
pub struct Session {
    context: SessionContext,
    pub(crate) catalog: Arc<Catalog>,
    cluster: Option<Cluster>,
}

impl Session {
    /// Opens files, directories, globs, archives, exports, URLs or `-`. Nothing is read yet.
    ///
    /// # Errors
    ///
    /// If a path does not exist.
    pub async fn open(inputs: impl IntoIterator<Item = impl AsRef<Path>>, options: Options) -> Result<Self> {
        let mut named = Inputs::new(options.run_by, options.instance_credentials);
        inputs.into_iter().try_for_each(|input| named.add(input.as_ref()))?;
        let cluster = options.workers.map(Cluster::new).transpose()?;
        let catalog = Arc::new(Catalog::new(named, options.settings, options.window, cluster.is_some()));
        let memory_limit = memory_limit(options.memory_limit);
        let builder = SessionStateBuilder::new()
            .with_default_features()
            .with_config(runtime::config(memory_limit))
            .with_runtime_env(environment(memory_limit)?);
        let builder = match &cluster {
            Some(cluster) => cluster.plan_with(builder),
            None => builder,
        };
        // A quoted path in FROM reads the user's own CSV or Parquet file.
        let session =
            Self { context: SessionContext::new_with_state(builder.build()).enable_url_table(), catalog, cluster };
        session.register(&session.context).await?;
        Ok(session)
    }

    /// Runs SQL, and streams the rows of its last statement. Each call sees the files as they are then.
    ///
    /// # Errors
    ///
    /// If the SQL is wrong or an input cannot be found. Errors in reading come from the stream.
    pub async fn sql(&self, sql: &str) -> Result<SendableRecordBatchStream> {
        self.catalog.refresh();
        let mut statements = Statement::parse(sql, &Values::new())?;
        let last = statements.pop().ok_or_else(|| Error::new("there is no SQL statement to run"))?;
        for statement in statements {
            self.carry_out(&statement).await?;
        }
        self.execute(&last).await
    }

    /// Writes each table to `directory/TABLE.parquet`: all of them, or on failure none.
    ///
    /// # Errors
    ///
    /// If an input cannot be read, the directory cannot be written, or it holds a file of a
    /// table's name that klogq did not write.
    pub async fn export(&self, directory: impl AsRef<Path>) -> Result<()> {
        self.catalog.refresh();
        export::write(self, directory.as_ref(), &[]).await.map(drop)
    }

    /// Adds the tables and klogq's functions to a context of the caller's own. They see the files
    /// as they were at the first scan, or at the last call of [`Self::sql`] or [`Self::export`].
    /// Rows come in file order only if the context has one target partition.
    ///
    /// # Errors
    ///
    /// If the context has a table of the same name.
    pub async fn register(&self, context: &SessionContext) -> Result<()> {
        functions::register(&mut context.clone())?;
        Ok(scan::register(context, &self.catalog).await?)
    }

    /// What has come up since the last call: a guessed year, an input that was only partly read.
    /// Ask after the rows have been consumed.
    pub fn take_notices(&self) -> Vec<Notice> {
        self.catalog.monitor.take_notices()
    }

    pub(crate) fn context(&self) -> &SessionContext {
        &self.context
    }

    /// A statement that has no result, such as CREATE VIEW, gives a stream with no column.
    pub(crate) async fn execute(&self, statement: &Statement) -> Result<SendableRecordBatchStream> {
        let (plan, state) = self.plan(statement).await?;
        // Partitions run one after another, so that those of a UNION ALL keep their order. They
        // run as a task, so that the thread which prints is not also one that computes.
        let (mut rows, context) = (RecordBatchReceiverStream::builder(plan.schema(), 2), state.task_ctx());
        let sender = rows.tx();
        rows.spawn(async move {
            for partition in 0..plan.output_partitioning().partition_count() {
                let mut batches = plan.execute(partition, Arc::clone(&context))?;
                while let Some(batch) = batches.next().await {
                    if sender.send(Ok(batch?)).await.is_err() {
                        return Ok(());
                    }
                }
            }
            Ok(())
        });
        Ok(rows.build())
    }

    /// Runs a statement to its end, for what it does and not for its rows.
    pub(crate) async fn carry_out(&self, statement: &Statement) -> Result<()> {
        let mut rows = self.execute(statement).await?;
        while rows.next().await.transpose().map_err(|error| statement.explain(&error))?.is_some() {}
        Ok(())
    }

    /// Reads the logs once for all that `statements` will scan, until the catalog is refreshed.
    pub(crate) async fn prepare(&self, statements: &[Statement]) -> Result<()> {
        if self.cluster.is_some() {
            return Ok(());
        }
        let mut scans = Vec::new();
        for statement in statements {
            self.plan(statement).await?.0.apply(|node| {
                scans.extend(ScanSource::of(node.as_ref()).cloned());
                Ok(TreeNodeRecursion::Continue)
            })?;
        }
        scan::keep(&self.catalog, &scans).await
    }

    /// Fails if writing to `path` would destroy an input.
    pub(crate) async fn protect_inputs(&self, path: &Path) -> Result<()> {
        if !path.exists() || self.catalog.input_names().is_empty() {
            return Ok(());
        }
        match self.catalog.snapshot().await?.input_at(path) {
            Some(name) => Err(Error::new(format!("{}: not written, since it is the input {name}", path.display()))),
            None => Ok(()),
        }
    }

    async fn plan(&self, statement: &Statement) -> Result<(Arc<dyn ExecutionPlan>, SessionState)> {
        let explain = |error| explain::in_session(&error, statement, self);
        let logical = statement.plan(&self.context.state()).await.map_err(explain)?;
        if let LogicalPlan::Copy(copy) = &logical {
            self.protect_inputs(&PathBuf::from(&copy.output_url)).await?;
        }
        if let Some(cluster) = &self.cluster {
            cluster.check(&logical).await?;
        }
        let in_file_order = order::needs_file_order(&logical)?;
        let (mut state, mut logical) = self.context.execute_logical_plan(logical).await.map_err(explain)?.into_parts();
        if in_file_order {
            state.config_mut().options_mut().execution.target_partitions = 1;
        }
        if let Some(cluster) = &self.cluster {
            logical = cluster.adapt(&state, logical).await.map_err(explain)?;
        }
        let mut plan = state.create_physical_plan(&logical).await.map_err(explain)?;
        if !in_file_order && plan.output_partitioning().partition_count() > 1 {
            plan = Arc::new(datafusion::physical_plan::coalesce_partitions::CoalescePartitionsExec::new(plan));
        }
        Ok((plan, state))
    }

    pub(crate) fn table_names(&self) -> Vec<String> {
        let schema = self.context.catalog("datafusion").and_then(|catalog| catalog.schema("public"));
        let mut names = schema.map(|schema| schema.table_names()).unwrap_or_default();
        names.sort();
        names
    }

    pub(crate) fn function_names(&self) -> Vec<String> {
        let state = self.context.state_ref();
        let state = state.read();
        let (scalars, aggregates) = (state.scalar_functions().keys(), state.aggregate_functions().keys());
        let known = scalars.chain(aggregates).chain(state.window_functions().keys()).cloned();
        let names: BTreeSet<_> = known.chain(dialect::macros::names().map(str::to_owned)).collect();
        names.into_iter().collect()
    }
}

impl std::fmt::Debug for Session {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.debug_struct("Session").finish_non_exhaustive()
    }
}
