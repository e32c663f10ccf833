//! The tables, and how records become their Arrow batches.
//!
//! Each column is declared once, with its description and the function that computes it. The
//! schemas, `.schema`, the reference page and the metadata of an export all come from that.

mod allocations;
mod api_calls;
mod audit_events;
mod column;
pub mod derivation;
mod episodes;
mod etcd_events;
mod files;
mod findings;
mod lines;
mod record_table;
mod requests;
mod spelling;
mod timeouts;
mod traces;
mod webhook_failures;

use std::sync::{Arc, LazyLock};

use arrow::array::{ArrayRef, RecordBatch, RecordBatchOptions};
use arrow::datatypes::{Field, Schema, SchemaRef};

pub use self::column::ColumnInfo;
#[cfg(feature = "cli")]
pub use self::column::type_name;
use self::derivation::{Columns, Derivation};
pub use self::files::FILES_VIEW;
use crate::read::{Block, Demand, Sieve};

/// Builds arrays from a block, given the indexes of its frames and of the wanted columns. It also
/// returns the number of rows.
type Build = Box<dyn Fn(&Block<'_>, &[usize], &[usize]) -> (Vec<ArrayRef>, usize) + Send + Sync>;

/// What a table's rows are made from.
pub enum Origin {
    /// Each row comes from one record.
    Records(Build),
    /// A scan gives partial totals for each block, and [`FILES_VIEW`] adds them up.
    Tallies(Build),
    /// The rows are computed from those of other tables.
    Derived(Derivation),
    /// The rows are computed by the diagnosis, which runs SQL on the other tables.
    Diagnosis,
}

pub struct Table {
    pub name: &'static str,
    pub description: &'static str,
    pub columns: Vec<ColumnInfo>,
    pub schema: SchemaRef,
    pub origin: Origin,
    /// Every record that gives a row passes this prefilter.
    pub sieve: Sieve,
    /// Whether its columns of times, other than `ts`, need no clock.
    has_own_times: bool,
    /// Why a log may have no rows for this table.
    pub hint_if_empty: Option<&'static str>,
    /// Roughly how many bytes of a log give one row. The planner uses it to order joins.
    pub bytes_per_row: usize,
}

static TABLES: LazyLock<Vec<Table>> = LazyLock::new(|| {
    vec![
        record_table::table::<lines::Lines>(),
        record_table::table::<traces::Traces>(),
        record_table::table::<traces::TraceSteps>(),
        record_table::table::<allocations::Allocations>(),
        files::table(),
        record_table::table::<requests::Requests>(),
        record_table::table::<audit_events::AuditEvents>(),
        record_table::table::<etcd_events::EtcdEvents>(),
        record_table::table::<webhook_failures::WebhookFailures>(),
        record_table::table::<timeouts::Timeouts>(),
        episodes::table(),
        episodes::traces_table(),
        api_calls::table(),
        findings::table(),
    ]
});

impl Table {
    fn new(name: &'static str, description: &'static str, columns: Vec<ColumnInfo>, origin: Origin) -> Self {
        let fields = columns.iter().map(|column| Field::new(column.name, column.data_type.clone(), true));
        Self {
            name,
            description,
            schema: Arc::new(Schema::new(fields.collect::<Vec<_>>())),
            columns,
            origin,
            sieve: Sieve::Everything,
            has_own_times: false,
            hint_if_empty: None,
            bytes_per_row: 1 << 20,
        }
    }

    pub fn all() -> &'static [Self] {
        &TABLES
    }

    pub fn named(name: &str) -> Option<&'static Self> {
        TABLES.iter().find(|table| table.name == name)
    }

    pub fn lines() -> &'static Self {
        Self::known("lines")
    }

    pub fn traces() -> &'static Self {
        Self::known("traces")
    }

    pub fn requests() -> &'static Self {
        Self::known("requests")
    }

    pub fn audit_events() -> &'static Self {
        Self::known("audit_events")
    }

    pub fn episodes() -> &'static Self {
        Self::known("episodes")
    }

    pub fn findings() -> &'static Self {
        Self::known("findings")
    }

    fn known(name: &str) -> &'static Self {
        Self::named(name).expect("the table is in the list")
    }

    /// Whether a scan of the logs gives its rows directly.
    pub fn is_scanned(&self) -> bool {
        matches!(self.origin, Origin::Records(_) | Origin::Tallies(_))
    }

    /// Whether its rows can be given in the order of `record_id` without sorting them.
    pub fn has_file_order(&self) -> bool {
        match self.origin {
            Origin::Records(_) => true,
            Origin::Derived(derivation) => derivation.keeps_file_order,
            Origin::Tallies(_) | Origin::Diagnosis => false,
        }
    }

    /// The columns that SQL sees. The view over tallies adds one to those that a scan gives.
    pub fn visible_columns(&self) -> impl Iterator<Item = &ColumnInfo> {
        self.columns.iter().chain(matches!(self.origin, Origin::Tallies(_)).then_some(&files::PERIOD))
    }

    pub fn index_of(&self, column: &str) -> Option<usize> {
        self.columns.iter().position(|candidate| candidate.name == column)
    }

    pub fn every_column(&self) -> Vec<usize> {
        (0..self.columns.len()).collect()
    }

    pub fn names(&self, projection: &[usize]) -> impl Iterator<Item = &'static str> {
        projection.iter().map(|&index| self.columns[index].name)
    }

    /// Those of `names` that are columns of this table.
    pub fn select<'a>(&'static self, names: impl IntoIterator<Item = &'a str>) -> Columns {
        let mut indexes: Vec<_> = names.into_iter().filter_map(|name| self.index_of(name)).collect();
        indexes.sort_unstable();
        indexes.dedup();
        (self, indexes)
    }

    pub fn projected_schema(&self, projection: &[usize]) -> SchemaRef {
        let fields = projection.iter().map(|&index| Arc::clone(&self.schema.fields()[index]));
        Arc::new(Schema::new(fields.collect::<Vec<_>>()))
    }

    /// What a scan of these columns, with this filter, needs from the reader.
    pub fn demand(&self, projection: &[usize], filter: &Sieve) -> Demand {
        let is_time =
            |name: &str| name == "ts" || name.ends_with("_ts") && !self.has_own_times || name == "year_source";
        Demand {
            sieve: Sieve::all([self.sieve.clone(), filter.clone()]),
            line_numbers: self.names(projection).any(|name| name == "line"),
            times: self.names(projection).any(is_time) || filter.needs_times(),
            stamps: false,
        }
    }

    /// Builds the rows of the records in `block` that pass `sieve`. Returns `None` if there are none.
    pub fn batch(
        &self,
        block: &Block<'_>,
        sieve: &Sieve,
        projection: &[usize],
        schema: &SchemaRef,
    ) -> Option<RecordBatch> {
        let (Origin::Records(build) | Origin::Tallies(build)) = &self.origin else { return None };
        let (columns, rows) = build(block, &sieve.select(block), projection);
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

/// Makes a batch with an explicit row count, which `count(*)` needs since it asks for no column.
fn batch_of(schema: &SchemaRef, columns: Vec<ArrayRef>, rows: usize) -> RecordBatch {
    let options = RecordBatchOptions::new().with_row_count(Some(rows));
    RecordBatch::try_new_with_options(Arc::clone(schema), columns, &options)
        .expect("builders and schema come from one declaration")
}
