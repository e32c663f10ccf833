//! Work that a worker does from start to end, and that is more than a scan of logs.
//!
//! [`Jobs`] are plain data. A [`JobScan`] is the leaf of a plan that gives their rows, so they reach
//! the workers in the same way as any scan.

#[cfg(feature = "cli")]
mod diagnose;
mod node;
#[cfg(feature = "cluster")]
mod perform;
mod task;

use std::sync::Arc;

use datafusion::catalog::Session;
use datafusion::common::Result;
use datafusion::physical_plan::ExecutionPlan;

#[cfg(feature = "cli")]
pub use self::diagnose::Diagnose;
pub use self::node::JobScan;
#[cfg(feature = "cluster")]
pub use self::perform::Performer;
pub use self::task::{Asked, Jobs, Task};
use super::source::{Contents, Request, Source};
use super::{Catalog, filters};
use crate::input::Snapshot;
use crate::read::Sieve;
use crate::tables::Table;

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
