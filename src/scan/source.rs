//! The one interface through which a table gets its rows.

use std::fmt::Debug;
use std::sync::Arc;

use datafusion::catalog::Session;
use datafusion::common::Result;
use datafusion::logical_expr::Expr;
use datafusion::physical_plan::ExecutionPlan;

use super::{Window, filters};
use crate::read::Sieve;
use crate::tables::Table;
use datafusion::arrow::datatypes::Schema;
use datafusion::physical_expr::expressions::col;
use datafusion::physical_expr::{LexOrdering, PhysicalSortExpr};

/// A place that rows come from: logs, an export, or rows that were already parsed.
pub trait Source: Debug + Send + Sync {
    /// What this source has of `table`, or `None` if it has nothing.
    fn contents(&self, table: &'static Table) -> Option<Contents>;

    /// Plans a scan of a table for which [`Self::contents`] is not `None`. The plan must give only
    /// rows within the request's window. It may give rows that fail the request's filters,
    /// since DataFusion applies those again.
    fn scan(&self, state: &dyn Session, request: &Request<'_>) -> Result<Arc<dyn ExecutionPlan>>;

    /// Whether it has the rows as they were logged: with their secrets, and also those outside `--since` and `--until`.
    fn is_original(&self) -> bool {
        false
    }
}

/// The part of a table that a source has.
#[derive(Clone, Debug)]
pub struct Contents {
    pub columns: Vec<usize>,
    /// The filter that the rows already passed. The source does not have the rows that failed it.
    pub passed: Sieve,
}

/// What a statement needs of a table.
#[derive(Clone, Debug)]
pub struct Request<'a> {
    pub table: &'static Table,
    pub projection: Vec<usize>,
    pub filters: &'a [Expr],
    /// The times of `--since` and `--until`, unless a derived table needs the rows outside them too.
    pub window: Window,
    /// The prefilter that follows from `filters` and from `window`.
    pub sieve: Sieve,
    /// Whether the rows must have their secret values, even if they are to be masked for others.
    pub needs_secrets: bool,
    /// Whether the rows must come in file order.
    pub in_order: bool,
    /// Whether finding no rows proves that the table is empty, which is worth a hint to the user.
    pub is_whole: bool,
}

impl Request<'_> {
    /// The prefilter for the input at this index, if the table is a derived one. It leaves the window aside.
    pub fn input_sieve(&self, input: usize) -> Sieve {
        let has_texts = Sieve::all(self.filters.iter().map(|filter| filters::sieve(self.table, filter)));
        self.table.derivation().map_or(Sieve::Everything, |derivation| derivation.input_sieve(input, has_texts))
    }
}

impl Contents {
    /// Whether these contents have every column and every row that `request` needs.
    pub fn cover(&self, request: &Request<'_>) -> bool {
        request.projection.iter().all(|column| self.columns.contains(column)) && request.sieve.implies(&self.passed)
    }
}

/// File order, if `schema` has the column that defines it.
pub fn by_record_id(schema: &Schema) -> Option<LexOrdering> {
    LexOrdering::new([PhysicalSortExpr::new_default(col("record_id", schema).ok()?).nulls_last()])
}
