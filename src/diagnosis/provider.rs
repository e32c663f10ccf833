//! `findings` and the tables of the schema `diagnosis`, as DataFusion tables.

use std::sync::Arc;

use async_trait::async_trait;
use datafusion::arrow::datatypes::SchemaRef;
use datafusion::catalog::{MemorySchemaProvider, SchemaProvider, Session, TableProvider};
use datafusion::common::Result;
use datafusion::logical_expr::{Expr, TableType};
use datafusion::physical_plan::ExecutionPlan;
use datafusion::prelude::SessionContext;

use super::batches;
use super::reading::Riders;
use super::steps::{EMPTY_SHEETS, FINDINGS, SCHEMA, has_stored_findings};
use crate::engine::{self, NamedTables, Resources};
use crate::scan::{CheckChoice, LatestDataset, Provider};
use crate::tables::Table;

/// Adds `findings` and the schema `diagnosis` to `context`.
pub fn register(context: &SessionContext, resources: &Resources, latest: &LatestDataset) -> crate::error::Result<()> {
    let table = |name, schema: &SchemaRef| {
        Arc::new(Diagnosed { name, schema: Arc::clone(schema), resources: resources.clone(), latest: latest.clone() })
    };
    context.register_table(FINDINGS, table(FINDINGS, &Table::findings().schema))?;
    let schema = MemorySchemaProvider::new();
    for (name, sheet) in EMPTY_SHEETS.iter() {
        schema.register_table((*name).to_owned(), table(name, &sheet.schema))?;
    }
    engine::add_schema(context, SCHEMA, schema)
}

struct Diagnosed {
    name: &'static str,
    schema: SchemaRef,
    resources: Resources,
    latest: LatestDataset,
}

impl std::fmt::Debug for Diagnosed {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.debug_struct("Diagnosed").field("name", &self.name).finish_non_exhaustive()
    }
}

#[async_trait]
impl TableProvider for Diagnosed {
    fn schema(&self) -> SchemaRef {
        Arc::clone(&self.schema)
    }

    fn table_type(&self) -> TableType {
        TableType::Base
    }

    async fn scan(
        &self,
        state: &dyn Session,
        projection: Option<&Vec<usize>>,
        _: &[Expr],
        limit: Option<usize>,
    ) -> Result<Arc<dyn ExecutionPlan>> {
        let dataset = self.latest.unless_in(state);
        if self.name == FINDINGS
            && has_stored_findings(&dataset, dataset.catalog.checks == CheckChoice::default()).await?
        {
            let stored = Provider { table: Table::findings(), latest: self.latest.clone() };
            return stored.scan(state, projection, &[], limit).await;
        }
        let named = state.config().get_extension::<NamedTables>().unwrap_or_default();
        let others = Vec::from_iter(named.in_schema(SCHEMA));
        let table = batches::table(&self.resources, &dataset, self.name, &others, Riders::default()).await?;
        table.scan(state, projection, &[], limit).await
    }
}
