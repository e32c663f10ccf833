//! What a scan asks of the logs.

use std::collections::BTreeSet;

use datafusion::arrow::array::RecordBatch;
use datafusion::arrow::datatypes::SchemaRef;

use crate::error::Result;
use crate::read::{Block, Demand, Sieve};
use crate::tables::Table;

/// Some columns of one table, for the records that pass a filter.
#[derive(Clone, Debug)]
pub struct Want {
    pub table: &'static Table,
    pub projection: Vec<usize>,
    pub filter: Sieve,
    pub schema: SchemaRef,
    pub demand: Demand,
}

impl Want {
    pub fn new(table: &'static Table, projection: Vec<usize>, filter: Sieve) -> Self {
        let schema = table.projected_schema(&projection);
        let demand = table.demand(&projection, &filter);
        Self { table, projection, filter, schema, demand }
    }

    /// Returns one want for each table, with every column and every row that any of `wants` has.
    pub fn merge(wants: Vec<Self>) -> Vec<Self> {
        let merge_table = |table: &'static Table| {
            let own: Vec<_> = wants.iter().filter(|want| want.table == table).collect();
            // A batch needs one column to carry its row count through Arrow's kernels.
            let columns: BTreeSet<_> = own.iter().flat_map(|want| want.projection.iter().copied()).chain([0]).collect();
            let filter = Sieve::any(own.iter().map(|want| want.filter.clone()));
            (!own.is_empty()).then(|| Self::new(table, columns.into_iter().collect(), filter))
        };
        Table::all().iter().filter_map(merge_table).collect()
    }

    /// The same rows, with the columns of `other` as well.
    pub fn with_columns_of(&self, other: &Self) -> Self {
        let columns: BTreeSet<_> = self.projection.iter().chain(&other.projection).copied().collect();
        Self::new(self.table, columns.into_iter().collect(), self.filter.clone())
    }

    /// The same rows, with the column that tells when each leaves a sliding window.
    pub fn with_time(&self) -> Self {
        let (table, time) = self.table.select(["ts", "last_ts"]);
        if self.filter.needs_times() {
            self.with_columns_of(&Self::new(table, time, Sieve::Everything))
        } else {
            self.clone()
        }
    }

    /// Whether it has every column and every row of `other`.
    pub fn covers(&self, other: &Self) -> bool {
        self.has_columns_of(other) && other.filter.implies(&self.filter)
    }

    pub fn has_columns_of(&self, other: &Self) -> bool {
        self.table == other.table && other.projection.iter().all(|column| self.projection.contains(column))
    }

    pub fn has_same_rows(&self, other: &Self) -> bool {
        self.table == other.table && self.filter == other.filter
    }

    /// Whether it asks only for records with certain ids.
    pub fn is_lookup(&self) -> bool {
        !self.filter.may_pass(&(0..0))
    }

    /// Takes its columns from a batch of a want that has them.
    pub fn select(&self, batch: &RecordBatch) -> RecordBatch {
        let index = |name| batch.schema_ref().index_of(name);
        let columns = self.table.names(&self.projection).map(index).collect::<Result<Vec<_>, _>>();
        columns.and_then(|columns| batch.project(&columns)).expect("the batch has the columns")
    }

    /// A search is not applied to the first block of a file. A search that matches nothing can then be
    /// told from a table that is empty, which gets a hint.
    pub fn batch(&self, block: &Block<'_>) -> Option<RecordBatch> {
        let is_sample = block.starts.is_some() && self.table.hint_if_empty.is_some() && self.filter.is_search();
        let sieve = if is_sample { &self.table.sieve } else { &self.demand.sieve };
        self.table.batch(block, sieve, &self.projection, &self.schema)
    }
}
