//! The scan of one table of an export, on DataFusion's Parquet reader and with its pruning.

use std::collections::BTreeSet;
use std::sync::Arc;

use datafusion::catalog::Session;
use datafusion::common::{DFSchema, Result, ScalarValue};
use datafusion::datasource::listing::PartitionedFile;
use datafusion::datasource::physical_plan::{FileScanConfigBuilder, ParquetSource};
use datafusion::datasource::source::DataSourceExec;
use datafusion::execution::object_store::ObjectStoreUrl;
use datafusion::functions::string::expr_fn::concat;
use datafusion::logical_expr::{Expr, cast, col, lit};
use datafusion::physical_plan::ExecutionPlan;
use datafusion::physical_plan::filter::FilterExec;
use datafusion::physical_plan::projection::ProjectionExec;
use datafusion::physical_plan::union::UnionExec;

use super::Window;
use super::ordered::by_record_id;
use crate::error::{Context, Error};
use crate::input::{Export, Location, OFFSET_BITS};
use crate::klog::record::Format;
use crate::tables::{ColumnInfo, Table};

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
    table: &'static Table,
    projection: &[usize],
    placement: &Placement<'_>,
) -> Result<Arc<dyn ExecutionPlan>> {
    let read = |source, window, value: fn(&str) -> Expr| {
        let column = |&index: &usize| {
            let ColumnInfo { name, data_type, .. } = &table.columns[index];
            let value = placed(name, value(name), placement);
            (if value == col(*name) { value } else { cast(value, data_type.clone()) }, *name)
        };
        select(state, placement.export, source, projection.iter().map(column).collect(), within(window, source))
    };
    if table != Table::files() || placement.window == Window::default() {
        return read(table, placement.window, |name| col(name));
    }
    // The stored tallies are of whole files, so the records within the window are counted again.
    if !placement.export.tables.contains_key(Table::lines().name) {
        let problem = "with --since or --until, `files` is counted from `lines`, which was left out of this export";
        return Err(Error::new(format!("{}: {problem}", placement.export.name)).into());
    }
    let uncounted = |name: &str| match name {
        "records" | "unparsed" => lit(0),
        "first_ts" | "last_ts" => lit(ScalarValue::Null),
        name => col(name),
    };
    let one_record = |name: &str| match name {
        "file" | "run" | "stream" => col(name),
        "records" => lit(1),
        "unparsed" => col("format").eq(lit(ScalarValue::Utf8View(Some(Format::Text.name().into())))),
        "first_ts" | "last_ts" => col("ts"),
        "first_record_id" => col("record_id"),
        _ => lit(ScalarValue::Null),
    };
    UnionExec::try_new(vec![
        read(table, Window::default(), uncounted)?,
        read(Table::lines(), placement.window, one_record)?,
    ])
}

/// A row that has no `ts` is within the window if any part of it is.
fn within(window: Window, table: &Table) -> Option<Expr> {
    let bound = |moment| lit(ScalarValue::TimestampMicrosecond(Some(moment), Some("UTC".into())));
    let (start, end) = if table.index_of("ts").is_some() { ("ts", "ts") } else { ("start_ts", "end_ts") };
    let bounds =
        [window.since.map(|since| col(end).gt_eq(bound(since))), window.until.map(|until| col(start).lt(bound(until)))];
    bounds.into_iter().flatten().reduce(Expr::and)
}

fn placed(name: &str, value: Expr, placement: &Placement<'_>) -> Expr {
    match name {
        _ if name.ends_with("record_id") && placement.first_file > 0 => {
            value + lit(placement.first_file << OFFSET_BITS)
        }
        "run" | "stream" if placement.is_prefixed => concat(vec![lit(format!("{}!", placement.export.name)), value]),
        _ => value,
    }
}

/// Named expressions over the rows of one stored table that pass `filter`.
fn select(
    state: &dyn Session,
    export: &Export,
    table: &Table,
    outputs: Vec<(Expr, &str)>,
    filter: Option<Expr>,
) -> Result<Arc<dyn ExecutionPlan>> {
    let used = outputs.iter().map(|(value, _)| value).chain(&filter).flat_map(Expr::column_refs);
    let columns: BTreeSet<_> = used.filter_map(|column| table.index_of(&column.name)).collect();
    let mut plan = scan(state, export, table, columns.into_iter().collect())?;
    let schema = DFSchema::try_from(plan.schema())?;
    if let Some(filter) = filter {
        plan = Arc::new(FilterExec::try_new(state.create_physical_expr(filter, &schema)?, plan)?);
    }
    let output = |(value, name): (Expr, &str)| Ok((state.create_physical_expr(value, &schema)?, name.to_owned()));
    Ok(Arc::new(ProjectionExec::try_new(outputs.into_iter().map(output).collect::<Result<Vec<_>>>()?, plan)?))
}

fn scan(state: &dyn Session, export: &Export, table: &Table, columns: Vec<usize>) -> Result<Arc<dyn ExecutionPlan>> {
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
    let config = FileScanConfigBuilder::new(store, Arc::new(ParquetSource::new(Arc::clone(&table.schema))))
        .with_file(file)
        .with_projection_indices(Some(columns))?
        .with_output_ordering(by_record_id(&table.schema).into_iter().collect());
    Ok(DataSourceExec::from_data_source(config.build()))
}
