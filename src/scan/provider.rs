//! One provider for all the tables: it plans a scan of whatever the inputs are by then.

use std::sync::Arc;

use async_trait::async_trait;
use datafusion::arrow::datatypes::SchemaRef;
use datafusion::catalog::{Session, TableProvider};
use datafusion::common::Result;
use datafusion::datasource::ViewTable;
use datafusion::logical_expr::{Expr, TableProviderFilterPushDown, TableType};
use datafusion::physical_plan::ExecutionPlan;
use datafusion::physical_plan::union::UnionExec;
use datafusion::prelude::SessionContext;

use super::exported::{self, Placement};
use super::{Catalog, OrderedExec, ScanSource, ScanSpec, Step, filters};
use crate::error::Error;
use crate::input::{Location, Snapshot};
use crate::read::Sieve;
use crate::tables::episodes::{INPUT_COLUMNS, KEY_COLUMNS};
use crate::tables::{FILES_VIEW, Table};

/// Adds every table to `context`.
pub async fn register(context: &SessionContext, catalog: &Arc<Catalog>) -> Result<()> {
    for table in Table::all() {
        let mut provider: Arc<dyn TableProvider> = Arc::new(Provider { table, catalog: Arc::clone(catalog) });
        if table == Table::files() {
            provider = files_view(provider).await?;
        }
        context.register_table(table.name, provider)?;
    }
    Ok(())
}

/// `files`, from a table of tallies.
pub async fn files_view(tallies: Arc<dyn TableProvider>) -> Result<Arc<dyn TableProvider>> {
    let scratch = SessionContext::new();
    scratch.register_table("tallies", tallies)?;
    Ok(Arc::new(ViewTable::new(scratch.state().create_logical_plan(FILES_VIEW).await?, None)))
}

#[derive(Debug)]
struct Provider {
    table: &'static Table,
    catalog: Arc<Catalog>,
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
        // An episode depends on traces that a filter on its rows would drop.
        let helps = |filter: &Expr| {
            filters::is_on_file(filter)
                || !self.table.is_derived() && filters::sieve(self.table, filter) != Sieve::Everything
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
        let projection = projection.cloned().unwrap_or_else(|| (0..self.table.columns.len()).collect());
        let snapshot = self.catalog.snapshot().await?;
        let planner = Planner { state, catalog: &self.catalog, snapshot: &snapshot, filters };
        let step = Step { table: self.table.name.to_owned(), projection: projection.clone() };
        let lacks_traces = snapshot.exports.iter().any(|(export, _)| !export.tables.contains_key(Table::traces().name));
        if self.table.is_derived() && !(lacks_traces && snapshot.logs.is_empty()) {
            let traces = |names: Vec<&str>| planner.plan(Table::traces(), columns(Table::traces(), names), true);
            let mut inputs = vec![traces(INPUT_COLUMNS.to_vec())?];
            if self.table.index_of("record_id").is_some() {
                inputs.push(traces(
                    projection.iter().map(|&index| self.table.columns[index].name).chain(KEY_COLUMNS).collect(),
                )?);
            }
            return OrderedExec::plan(step, inputs);
        }
        // The engine asks for file order by planning for one partition.
        let in_order = state.config().target_partitions() == 1;
        let has_several_sources =
            self.catalog.is_spread || snapshot.exports.len() + usize::from(!snapshot.logs.is_empty()) > 1;
        if in_order && has_several_sources && !self.table.is_derived() && self.table.index_of("record_id").is_some() {
            let names = projection.iter().map(|&index| self.table.columns[index].name).chain(["record_id"]);
            return OrderedExec::plan(
                step,
                vec![planner.plan(self.table, columns(self.table, names.collect()), true)?],
            );
        }
        planner.plan(self.table, projection, in_order)
    }
}

/// Those columns of `table` that are named, in its own order.
fn columns(table: &Table, names: Vec<&str>) -> Vec<usize> {
    (0..table.columns.len()).filter(|&index| names.contains(&table.columns[index].name)).collect()
}

struct Planner<'a> {
    state: &'a dyn Session,
    catalog: &'a Catalog,
    snapshot: &'a Snapshot,
    filters: &'a [Expr],
}

impl Planner<'_> {
    fn plan(&self, table: &'static Table, projection: Vec<usize>, in_order: bool) -> Result<Arc<dyn ExecutionPlan>> {
        let Self { state, catalog, snapshot, filters } = *self;
        if catalog.is_spread {
            refuse_local(snapshot)?;
        }
        let is_prefixed = snapshot.exports.len() > 1 || !snapshot.logs.is_empty();
        let exports = snapshot.exports.iter().map(|(export, first_file)| {
            exported::plan(
                state,
                table,
                &projection,
                &Placement { export, first_file: *first_file, is_prefixed, window: catalog.window },
            )
        });
        let mut plans = exports.collect::<Result<Vec<_>>>()?;
        if !snapshot.logs.is_empty() || plans.is_empty() {
            let kept = catalog.kept(table.name);
            let partitions = if in_order || kept.is_some() { 1 } else { state.config().target_partitions() };
            let spec = ScanSpec {
                table: table.name.to_owned(),
                projection,
                filter: Sieve::all(
                    filters.iter().map(|filter| filters::sieve(table, filter)).chain([catalog.window.sieve()]),
                ),
                logs: filters::prune(state, &snapshot.logs, filters)?,
                settings: catalog.settings,
                // A stage is cut off for the workers only where partitions meet.
                partitions: if catalog.is_spread && kept.is_none() { partitions.max(2) } else { partitions },
                in_order,
                is_whole: filters.is_empty() && plans.is_empty() && catalog.window.sieve() == Sieve::Everything,
            };
            plans.push(ScanSource::new(spec, kept, Arc::clone(&catalog.monitor))?.into_plan());
        }
        UnionExec::try_new(plans)
    }
}

/// Workers read logs by their paths and URLs, which a pipe and an archive's member do not have.
fn refuse_local(snapshot: &Snapshot) -> Result<(), Error> {
    let spooled =
        snapshot.logs.iter().flat_map(|log| &log.parts).find(|part| matches!(part.location, Location::Spooled(_)));
    match spooled.map(|part| &part.name).or(snapshot.exports.first().map(|(export, _)| &export.name)) {
        Some(name) => Err(Error::new(format!(
            "{name}: workers do not read pipes, archives or exports; leave out --workers, or unpack it"
        ))),
        None => Ok(()),
    }
}
