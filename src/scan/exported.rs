//! The scan of one table of an export, on DataFusion's Parquet reader and with its pruning.

use std::sync::Arc;

use datafusion::catalog::Session;
use datafusion::common::{DFSchema, Result, ScalarValue};
use datafusion::datasource::listing::PartitionedFile;
use datafusion::datasource::physical_plan::{FileScanConfigBuilder, ParquetSource};
use datafusion::datasource::source::DataSourceExec;
use datafusion::execution::object_store::ObjectStoreUrl;
use datafusion::logical_expr::{Expr, cast, col, lit};
use datafusion::physical_plan::ExecutionPlan;
use datafusion::physical_plan::filter::FilterExec;
use datafusion::physical_plan::projection::ProjectionExec;

use super::Window;
use super::ordered::by_record_id;
use crate::error::{Context, Error};
use crate::input::{Export, Location, OFFSET_BITS};
use crate::tables::Table;

/// How an export takes its place among other inputs.
pub struct Placement<'a> {
    pub export: &'a Export,
    pub first_file: i64,
    /// Whether its runs and streams get its name in front, since another input may have the same.
    pub is_prefixed: bool,
    pub window: Window,
}

pub fn plan(
    state: &dyn Session,
    table: &Table,
    projection: &[usize],
    placement: &Placement<'_>,
) -> Result<Arc<dyn ExecutionPlan>> {
    let Placement { export, window, .. } = placement;
    let missing = || Error::new(format!("{}: the table `{}` was left out of this export", export.name, table.name));
    let part = export.tables.get(table.name).ok_or_else(missing)?;
    let (store, path) = match &part.location {
        Location::Remote(object) => {
            let store = ObjectStoreUrl::parse(&object.bucket.url)?;
            state.runtime_env().register_object_store(store.as_ref(), object.bucket.store().about(&part.name)?);
            (store, object.path().about(&part.name)?)
        }
        Location::File { path, .. } => {
            (ObjectStoreUrl::local_filesystem(), object_store::path::Path::from_filesystem_path(path)?)
        }
        Location::Spooled(_) | Location::Nowhere => return Err(missing().into()),
    };
    let mut file = PartitionedFile::new("", part.bytes);
    file.object_meta.location = path;
    // DataFusion caches a file's footer by its path, size and time.
    file.object_meta.last_modified = chrono::DateTime::from_timestamp_micros(part.modified).unwrap_or_default();

    let bound = |moment| lit(ScalarValue::TimestampMicrosecond(Some(moment), Some("UTC".into())));
    let (start, end) = if table.index_of("ts").is_some() {
        ("ts", "ts")
    } else if table.is_derived() {
        ("start_ts", "end_ts")
    } else {
        ("first_ts", "last_ts")
    };
    let bounds =
        [window.since.map(|since| col(end).gt_eq(bound(since))), window.until.map(|until| col(start).lt(bound(until)))];
    let filter = bounds.into_iter().flatten().reduce(Expr::and);
    let mut columns = projection.to_vec();
    columns.extend(
        filter
            .iter()
            .flat_map(Expr::column_refs)
            .filter_map(|column| table.index_of(&column.name))
            .filter(|index| !projection.contains(index)),
    );

    let config = FileScanConfigBuilder::new(store, Arc::new(ParquetSource::new(Arc::clone(&table.schema))))
        .with_file(file)
        .with_projection_indices(Some(columns))?
        .with_output_ordering(by_record_id(&table.schema).into_iter().collect());
    let mut plan: Arc<dyn ExecutionPlan> = DataSourceExec::from_data_source(config.build());
    let schema = DFSchema::try_from(plan.schema())?;
    if let Some(filter) = filter {
        plan = Arc::new(FilterExec::try_new(state.create_physical_expr(filter, &schema)?, plan)?);
    }
    let output = |&index: &usize| {
        let name = table.columns[index].name;
        Ok((state.create_physical_expr(placed(table, index, placement), &schema)?, name.to_owned()))
    };
    Ok(Arc::new(ProjectionExec::try_new(projection.iter().map(output).collect::<Result<Vec<_>>>()?, plan)?))
}

fn placed(table: &Table, index: usize, placement: &Placement<'_>) -> Expr {
    let column = &table.columns[index];
    match column.name {
        name if name.ends_with("record_id") && placement.first_file > 0 => {
            col(name) + lit(placement.first_file << OFFSET_BITS)
        }
        name @ ("run" | "stream") if placement.is_prefixed => {
            let joined = datafusion::functions::string::expr_fn::concat(vec![
                lit(format!("{}!", placement.export.name)),
                col(name),
            ]);
            cast(joined, column.data_type.clone())
        }
        name => col(name),
    }
}
