//! How a table is computed from the rows of other tables.

use arrow::array::RecordBatch;
use arrow::error::ArrowError;

use super::Table;

/// Some columns of one table, in the table's own order.
pub type Columns = (&'static Table, Vec<usize>);

pub type Batches = Box<dyn Iterator<Item = Result<RecordBatch, ArrowError>> + Send>;

/// The recipe for a derived table. Both functions take the table and the columns that are wanted of it.
#[derive(Clone, Copy)]
pub struct Derivation {
    /// The inputs that are needed. They are read one after another, each in file order.
    pub inputs: fn(&'static Table, &[usize]) -> Vec<Columns>,
    pub start: fn(&'static Table, &[usize]) -> Box<dyn Deriver>,
    /// Whether the rows come out in the order of `record_id`.
    pub keeps_file_order: bool,
}

/// The state of one computation of a derived table.
pub trait Deriver: Send {
    /// Takes the next batch of the input at index `input`, and returns any rows that are now final.
    fn push(&mut self, input: usize, batch: &RecordBatch) -> Result<Option<RecordBatch>, ArrowError>;

    /// Returns the rows that were held back until the input at index `input` ended.
    fn end(&mut self, input: usize) -> Batches;

    /// Whether the next input may leave out the log that contains the file of this number.
    fn can_skip(&self, _file_number: i64) -> bool {
        false
    }
}
