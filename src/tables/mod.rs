//! Records to Arrow. Each column is declared once, with its description and the function that
//! computes it; schemas, `.schema`, the reference page and export metadata all come from that.

mod allocations;
mod column;
mod common;
pub mod episodes;
mod etcd_events;
mod files;
mod lines;
mod requests;
mod timeouts;
mod traces;
mod webhook_failures;

use std::sync::{Arc, LazyLock};

use arrow::array::{RecordBatch, RecordBatchOptions};
use arrow::datatypes::{Field, Schema, SchemaRef};

pub use self::column::{ColumnInfo, type_name};
pub use self::files::{FILES_VIEW, PERIOD};
use crate::read::{Block, Demand, Sieve};

/// Builds the given columns for the given frames of a block.
type Build = Box<dyn Fn(&Block<'_>, &[usize], &[usize]) -> (Vec<arrow::array::ArrayRef>, usize) + Send + Sync>;

pub struct Table {
    pub name: &'static str,
    pub description: &'static str,
    pub columns: Vec<ColumnInfo>,
    pub schema: SchemaRef,
    /// Passes at least the records that give a row.
    pub sieve: Sieve,
    /// Why a log may have no row of it.
    pub hint_if_empty: Option<&'static str>,
    /// `None` for a table that is derived from `traces`.
    build: Option<Build>,
}

static TABLES: LazyLock<[Table; 12]> = LazyLock::new(|| {
    [
        common::table::<lines::Lines>(),
        common::table::<traces::Traces>(),
        common::table::<traces::TraceSteps>(),
        common::table::<allocations::Allocations>(),
        files::table(),
        common::table::<requests::Requests>(),
        common::table::<requests::AuditEvents>(),
        common::table::<etcd_events::EtcdEvents>(),
        common::table::<webhook_failures::WebhookFailures>(),
        common::table::<timeouts::Timeouts>(),
        episodes::table(),
        episodes::traces_table(),
    ]
});

impl Table {
    fn new(name: &'static str, description: &'static str, columns: Vec<ColumnInfo>, build: Option<Build>) -> Self {
        let fields = columns.iter().map(|column| Field::new(column.name, column.data_type.clone(), true));
        let schema = Arc::new(Schema::new(fields.collect::<Vec<_>>()));
        Self { name, description, columns, schema, sieve: Sieve::Everything, hint_if_empty: None, build }
    }

    pub fn all() -> &'static [Self] {
        &*TABLES
    }

    pub fn named(name: &str) -> Option<&'static Self> {
        TABLES.iter().find(|table| table.name == name)
    }

    pub fn lines() -> &'static Self {
        &TABLES[0]
    }

    pub fn traces() -> &'static Self {
        &TABLES[1]
    }

    pub fn files() -> &'static Self {
        &TABLES[4]
    }

    pub fn is_derived(&self) -> bool {
        self.build.is_none()
    }

    /// The columns that SQL sees: `files` has one that is computed over its rows.
    pub fn visible_columns(&self) -> impl Iterator<Item = &ColumnInfo> {
        self.columns.iter().chain((self == Self::files()).then_some(&PERIOD))
    }

    pub fn index_of(&self, column: &str) -> Option<usize> {
        self.columns.iter().position(|candidate| candidate.name == column)
    }

    pub fn projected_schema(&self, projection: &[usize]) -> SchemaRef {
        Arc::new(Schema::new(
            projection.iter().map(|&index| Arc::clone(&self.schema.fields()[index])).collect::<Vec<_>>(),
        ))
    }

    /// What a scan of these columns, with this filter, needs from the reader.
    pub fn demand(&self, projection: &[usize], filter: &Sieve) -> Demand {
        let names = || projection.iter().map(|&index| self.columns[index].name);
        let is_time = |name: &str| name == "ts" || name.ends_with("_ts") || name == "year_source";
        Demand {
            sieve: Sieve::all([self.sieve.clone(), filter.clone()]),
            line_numbers: names().any(|name| name == "line"),
            times: names().any(is_time) || filter.needs_times(),
            stamps: false,
        }
    }

    /// The rows of the records of `block` that pass `sieve`; `None` if there are none.
    pub fn batch(
        &self,
        block: &Block<'_>,
        sieve: &Sieve,
        projection: &[usize],
        schema: &SchemaRef,
    ) -> Option<RecordBatch> {
        let (columns, rows) = self.build.as_ref()?(block, &sieve.select(block), projection);
        (rows > 0).then(|| batch_of(schema, columns, rows))
    }
}

impl PartialEq for Table {
    fn eq(&self, other: &Self) -> bool {
        self.name == other.name
    }
}

impl std::fmt::Debug for Table {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.write_str(self.name)
    }
}

/// The row count is given for `count(*)`, which asks for no column.
fn batch_of(schema: &SchemaRef, columns: Vec<arrow::array::ArrayRef>, rows: usize) -> RecordBatch {
    let options = RecordBatchOptions::new().with_row_count(Some(rows));
    RecordBatch::try_new_with_options(Arc::clone(schema), columns, &options)
        .expect("builders and schema come from one declaration")
}
