//! Work that a worker does from start to end, and that is more than a scan of logs.
//!
//! [`Jobs`] are plain data. A [`JobScan`] is the leaf of a plan that gives their rows, so they reach
//! the workers in the same way as any scan.

mod node;
#[cfg(feature = "cluster")]
mod perform;

use std::sync::Arc;

use datafusion::arrow::array::RecordBatch;
use datafusion::arrow::datatypes::{DataType, Field, Schema, SchemaRef};
use datafusion::catalog::Session;
use datafusion::common::Result;
use datafusion::execution::runtime_env::RuntimeEnv;
use datafusion::physical_plan::ExecutionPlan;
use futures::future::BoxFuture;
use serde::{Deserialize, Serialize};

pub use self::node::JobScan;
#[cfg(feature = "cluster")]
pub use self::perform::Performer;
use super::source::{Contents, Request, Source};
use super::{Catalog, Dataset, Window, filters};
use crate::error::Error;
use crate::input::Snapshot;
use crate::read::{Settings, Sieve};
use crate::storage::Stored;
use crate::tables::Table;

/// Does a [`Task::Diagnose`]. The diagnosis is a higher layer, so a worker is handed this function.
pub type Diagnose =
    fn(Arc<Dataset>, Vec<(String, String)>, Arc<RuntimeEnv>) -> BoxFuture<'static, Result<Vec<RecordBatch>, Error>>;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Jobs {
    /// A row for each archive, with its place in the caller's list and its `Listing` as JSON.
    List(Vec<(u64, Stored)>),
    /// The rows of each share, one share after another.
    Read { task: Task, shares: Vec<Snapshot>, settings: Settings, window: Window },
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Task {
    /// Gives some columns of a table, in the order in which one process would. A share has one run or one export.
    Scan { table: String, projection: Vec<usize> },
    /// Gives the rows of `findings`, with the user's own checks, each as the name and the text of its file.
    Diagnose { checks: Vec<(String, String)> },
}

impl Jobs {
    pub fn read(task: Task, shares: Vec<Snapshot>, catalog: &Catalog) -> Self {
        Self::Read { task, shares, settings: catalog.settings, window: catalog.window }
    }

    /// Fails for a table or a column that does not exist, as one that a worker receives might not.
    fn schema(&self) -> Result<SchemaRef> {
        Ok(match self {
            Self::List(_) => Arc::new(Schema::new(vec![
                Field::new("place", DataType::UInt64, false),
                Field::new("listing", DataType::LargeUtf8, false),
            ])),
            Self::Read { task: Task::Diagnose { .. }, .. } => Arc::clone(&Table::findings().schema),
            Self::Read { task: Task::Scan { table, projection }, .. } => {
                Arc::new(table_named(table)?.schema.project(projection)?)
            }
        })
    }
}

fn table_named(name: &str) -> Result<&'static Table, Error> {
    Table::named(name).ok_or_else(|| Error::new(format!("there is no table `{name}`")))
}

/// One table of some exports or runs, as a source whose rows the workers compute.
#[derive(Debug)]
pub(super) struct OnWorkers {
    pub table: &'static Table,
    pub snapshot: Snapshot,
    pub catalog: Arc<Catalog>,
}

impl Source for OnWorkers {
    fn contents(&self, table: &'static Table) -> Option<Contents> {
        (table == self.table).then(|| Contents { columns: table.every_column(), passed: Sieve::Everything })
    }

    fn scan(&self, state: &dyn Session, request: &Request<'_>) -> Result<Arc<dyn ExecutionPlan>> {
        let logs = filters::prune(state, &self.snapshot.logs, request.filters)?;
        let shares = Snapshot { logs, ..self.snapshot.clone() }.by_run();
        let task = Task::Scan { table: self.table.name.to_owned(), projection: request.projection.clone() };
        Ok(JobScan::new(Jobs::read(task, shares, &self.catalog), state.config().target_partitions())?.into_plan())
    }
}
