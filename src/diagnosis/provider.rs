//! `findings` as a DataFusion table.

use std::path::PathBuf;
use std::sync::Arc;

use async_trait::async_trait;
use datafusion::arrow::datatypes::SchemaRef;
use datafusion::catalog::{Session, TableProvider};
use datafusion::common::Result;
use datafusion::datasource::MemTable;
use datafusion::logical_expr::{Expr, TableType};
use datafusion::physical_plan::ExecutionPlan;

use super::{batches, check};
use crate::engine::Resources;
use crate::scan::{LatestDataset, Provider};
use crate::tables::Table;

#[derive(Clone)]
pub struct Findings {
    pub resources: Resources,
    pub latest: LatestDataset,
    /// The directories that hold the user's own checks.
    pub checks: Vec<PathBuf>,
}

impl std::fmt::Debug for Findings {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.debug_struct("Findings").field("checks", &self.checks).finish_non_exhaustive()
    }
}

#[async_trait]
impl TableProvider for Findings {
    fn schema(&self) -> SchemaRef {
        Arc::clone(&Table::findings().schema)
    }

    fn table_type(&self) -> TableType {
        TableType::Base
    }

    /// An export's stored findings are used, unless other checks or a time window could change them.
    async fn scan(
        &self,
        state: &dyn Session,
        projection: Option<&Vec<usize>>,
        _: &[Expr],
        limit: Option<usize>,
    ) -> Result<Arc<dyn ExecutionPlan>> {
        let table = Table::findings();
        let dataset = self.latest.unless_in(state);
        if self.checks.is_empty() && dataset.catalog.window.is_unbounded() && dataset.has_stored(table).await? {
            return Provider { table, latest: self.latest.clone() }.scan(state, projection, &[], limit).await;
        }
        let diagnose =
            || async { batches::diagnose_all(&self.resources, &dataset, check::read_own(&self.checks)?).await };
        let rows = dataset.findings.get_or_try_init(diagnose).await?.clone();
        MemTable::try_new(self.schema(), vec![rows])?.scan(state, projection, &[], limit).await
    }
}
