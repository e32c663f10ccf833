//! A table: its columns, and what its rows are made from.

use std::sync::Arc;

use arrow::array::{ArrayRef, RecordBatch, RecordBatchOptions};
use arrow::datatypes::{Field, Schema, SchemaRef};

use super::column::ColumnInfo;
use crate::read::{Block, Demand, Sieve};
use arrow::datatypes::DataType;
use arrow::error::ArrowError;

/// Builds arrays from a block, given the indexes of its frames and of the wanted columns. It also
/// returns the number of rows.
pub type Build = Box<dyn Fn(&Block<'_>, &[usize], &[usize]) -> (Vec<ArrayRef>, usize) + Send + Sync>;

/// What a table's rows are made from.
pub enum Origin {
    /// Each row comes from one record.
    Records(Build),
    /// A scan gives partial totals for each block, and the view in `files.sql` adds them up.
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
    pub(super) has_own_times: bool,
    /// Why a log may have no rows for this table.
    pub hint_if_empty: Option<&'static str>,
    /// Whether its name is an everyday word, which a user's own table may take.
    pub yields_name: bool,
    /// Roughly how many bytes of a log give one row. The planner uses it to order joins.
    pub bytes_per_row: usize,
}

impl Table {
    pub(super) fn new(name: &'static str, description: &'static str, columns: Vec<ColumnInfo>, origin: Origin) -> Self {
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
            yields_name: false,
            bytes_per_row: 1 << 20,
        }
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

    pub fn derivation(&self) -> Option<Derivation> {
        if let Origin::Derived(derivation) = self.origin { Some(derivation) } else { None }
    }

    pub fn by_object(&self) -> Option<ByObject> {
        self.derivation()?.by_object
    }

    /// Starts computing every column of a table, which must be a derived one.
    pub fn deriver(&'static self) -> Box<dyn Deriver> {
        let Origin::Derived(derivation) = self.origin else { unreachable!("`{self:?}` is derived") };
        (derivation.start)(self, &self.every_column())
    }

    /// What [`Self::deriver`] takes: each input with its prefilter.
    pub fn input_scans(&'static self) -> Vec<(Columns, Sieve)> {
        let Some(derivation) = self.derivation() else { return Vec::new() };
        let inputs = (derivation.inputs)(self, &self.every_column()).into_iter().enumerate();
        inputs.map(|(index, columns)| (columns, derivation.input_sieve(index, Sieve::Everything))).collect()
    }

    /// The columns that SQL sees. The view over tallies adds one after `first_record_id`.
    pub fn visible_columns(&self) -> impl Iterator<Item = &ColumnInfo> {
        let added = |column: &ColumnInfo| matches!(self.origin, Origin::Tallies(_)) && column.name == "first_record_id";
        self.columns.iter().flat_map(move |column| [Some(column), added(column).then_some(&PERIOD)]).flatten()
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
        let sieve = Sieve::all([self.sieve.clone(), filter.clone()]);
        let quoted = match self.origin {
            // A tally also looks at the records that fail the filter.
            Origin::Tallies(_) => Sieve::Everything,
            _ if projection.iter().any(|&index| self.columns[index].quotes_record()) => sieve.clone(),
            _ => Sieve::any([]),
        };
        Demand {
            sieve,
            quoted,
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
pub fn batch_of(schema: &SchemaRef, columns: Vec<ArrayRef>, rows: usize) -> RecordBatch {
    let options = RecordBatchOptions::new().with_row_count(Some(rows));
    RecordBatch::try_new_with_options(Arc::clone(schema), columns, &options)
        .expect("builders and schema come from one declaration")
}

/// Some columns of one table, in the table's own order.
pub type Columns = (&'static Table, Vec<usize>);

pub type Batches = Box<dyn Iterator<Item = Result<RecordBatch, ArrowError>> + Send>;

type Inputs = fn(&'static Table, &[usize]) -> Vec<Columns>;
type Start = fn(&'static Table, &[usize]) -> Box<dyn Deriver>;

/// The recipe for a derived table. Both functions take the table and the columns that are wanted of it.
#[derive(Clone, Copy)]
pub struct Derivation {
    /// The inputs that are needed. They are read one after another, each in file order.
    pub inputs: Inputs,
    pub start: Start,
    /// Whether the rows come out in the order of `record_id`.
    pub keeps_file_order: bool,
    /// The prefilter for the input at this index, given one that passes the records with the texts that a query asks for.
    /// Without this, no filter is pushed down to the inputs.
    pub sieve: Option<fn(usize, Sieve) -> Sieve>,
    pub by_object: Option<ByObject>,
}

impl Derivation {
    pub const fn new(inputs: Inputs, start: Start) -> Self {
        Self { inputs, start, keeps_file_order: false, sieve: None, by_object: None }
    }

    pub fn input_sieve(&self, input: usize, has_texts: Sieve) -> Sieve {
        self.sieve.map_or(Sieve::Everything, |sieve| sieve(input, has_texts))
    }
}

/// How a table is derived whose rows depend on all the records of one object, and on no others.
/// Those from before `--since` count too, and a filter on the object is pushed down.
#[derive(Clone, Copy)]
pub struct ByObject {
    /// The columns that say which object a row is of.
    pub keys: &'static [&'static str],
    /// Whether it needs the secret values of its inputs. It then masks its own rows.
    pub compares_secrets: bool,
}

/// The state of one computation of a derived table.
pub trait Deriver: Send {
    /// Takes the next batch of the input at index `input`, and returns any rows that are now final.
    /// Even an empty batch shows that the logs are of a kind that gives this table rows.
    fn push(&mut self, input: usize, batch: &RecordBatch) -> Result<Option<RecordBatch>, ArrowError>;

    /// Returns the rows that were held back until the input at index `input` ended.
    fn end(&mut self, input: usize) -> Batches;

    /// Asks a deriver that compares secret values to mask those in its rows.
    fn mask_secrets(&mut self) {}

    /// Whether it has any use for more rows of the input at this index.
    fn needs(&self, _input: usize) -> bool {
        true
    }

    /// Whether the next input may leave out the log that contains the file of this number.
    fn can_skip(&self, _file_number: i64) -> bool {
        false
    }
}

pub static PERIOD: ColumnInfo = ColumnInfo::new(
    "period",
    "From 1 in each run. Streams that overlap in time, directly or through others, are in the same period",
    DataType::Int64,
);
