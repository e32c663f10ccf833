//! The DataFusion table provider, which is the same for every table.

use std::sync::Arc;

use async_trait::async_trait;
use datafusion::arrow::datatypes::SchemaRef;
use datafusion::catalog::{Session, TableProvider};
use datafusion::common::Result;
use datafusion::datasource::ViewTable;
use datafusion::logical_expr::{Expr, TableProviderFilterPushDown, TableType};
use datafusion::physical_plan::ExecutionPlan;
use datafusion::prelude::SessionContext;

use super::planner::Planner;
use super::source::Request;
use super::{LatestDataset, filters};
use crate::read::Sieve;
use crate::tables::table::ByObject;
use crate::tables::{FILES_VIEW, Origin, Table};

/// Adds to `context` every table but those of the diagnosis, which registers its own.
pub async fn register(context: &SessionContext, latest: &LatestDataset) -> Result<()> {
    for table in Table::all() {
        let provider = Arc::new(Provider { table, latest: latest.clone() });
        match table.origin {
            Origin::Records(_) | Origin::Derived(_) => context.register_table(table.name, provider)?,
            Origin::Tallies(_) => context.register_table(table.name, view_of_tallies(provider).await?)?,
            Origin::Diagnosis => None,
        };
    }
    Ok(())
}

async fn view_of_tallies(tallies: Arc<Provider>) -> Result<Arc<ViewTable>> {
    let scratch = SessionContext::new();
    scratch.register_table("tallies", tallies)?;
    Ok(Arc::new(ViewTable::new(scratch.state().create_logical_plan(FILES_VIEW).await?, None)))
}

#[derive(Debug)]
pub struct Provider {
    pub table: &'static Table,
    pub latest: LatestDataset,
}

#[async_trait]
impl TableProvider for Provider {
    fn schema(&self) -> SchemaRef {
        Arc::clone(&self.table.schema)
    }

    fn table_type(&self) -> TableType {
        TableType::Base
    }

    fn supports_filters_pushdown(&self, filters: &[&Expr]) -> Result<Vec<TableProviderFilterPushDown>> {
        // A derived row depends on records that a filter on the row itself would drop.
        let helps = |filter: &Expr| {
            let is_on_object =
                |by: ByObject| filter.column_refs().iter().all(|column| by.keys.contains(&column.name()));
            filters::is_on_file(filter) && self.table.has_file_order()
                || self.table.derivation().is_some_and(|it| it.sieve.is_some() && it.by_object.is_none_or(is_on_object))
                    && filters::sieve(self.table, filter).is_search()
                || self.table.is_scanned()
                    && (filters::is_on_file(filter) || filters::sieve(self.table, filter) != Sieve::Everything)
        };
        let support = |filter: &&Expr| {
            if helps(filter) { TableProviderFilterPushDown::Inexact } else { TableProviderFilterPushDown::Unsupported }
        };
        Ok(filters.iter().map(support).collect())
    }

    async fn scan(
        &self,
        state: &dyn Session,
        projection: Option<&Vec<usize>>,
        filters: &[Expr],
        _: Option<usize>,
    ) -> Result<Arc<dyn ExecutionPlan>> {
        let dataset = self.latest.unless_in(state);
        // The engine asks for file order by planning for one partition.
        let in_order = state.config().target_partitions() == 1;
        let inputs = dataset.inputs(self.table, in_order).await?;
        let window = dataset.catalog.window;
        let is_search = |filter| filters::sieve(self.table, filter).is_search();
        let request = Request {
            table: self.table,
            projection: projection.cloned().unwrap_or_else(|| self.table.every_column()),
            filters,
            sieve: Sieve::all(filters.iter().map(|filter| filters::sieve(self.table, filter)).chain([window.sieve()])),
            window,
            needs_secrets: false,
            in_order,
            is_whole: filters.iter().all(|filter| is_search(filter) && self.table.by_object().is_none())
                && window.is_unbounded()
                && inputs.len() == 1,
        };
        Planner { state, catalog: &dataset.catalog }.plan(&inputs, &request)
    }
}
