//! A small table that a pass over the logs has already computed, as a source.

use std::sync::Arc;

use datafusion::arrow::array::RecordBatch;
use datafusion::catalog::Session;
use datafusion::common::Result;
use datafusion::datasource::memory::MemorySourceConfig;
use datafusion::physical_plan::ExecutionPlan;

use super::source::{Contents, Request, Source};
use crate::read::Sieve;
use crate::tables::Table;

#[derive(Debug)]
pub struct Ready {
    pub table: &'static Table,
    /// Every column of every row that lies within `--since` and `--until`.
    pub rows: Vec<RecordBatch>,
}

impl Source for Ready {
    /// All the scans of a dataset have the same window, so none can ask for a row that was left out.
    fn contents(&self, table: &'static Table) -> Option<Contents> {
        (table == self.table).then(|| Contents { columns: table.every_column(), passed: Sieve::Everything })
    }

    fn scan(&self, _: &dyn Session, request: &Request<'_>) -> Result<Arc<dyn ExecutionPlan>> {
        let (schema, projection) = (Arc::clone(&self.table.schema), Some(request.projection.clone()));
        Ok(MemorySourceConfig::try_new_exec(std::slice::from_ref(&self.rows), schema, projection)?)
    }
}
