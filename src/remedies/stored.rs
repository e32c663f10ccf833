//! `CREATE TABLE AS`, whose query DataFusion analyses and optimises twice.
//!
//! The second pass applies the other remedies again. It then needs helper columns, gives them the names
//! that the first pass used, and mixes them up. `tests/sql/dialect.slt` has the query for this one.

use std::sync::Arc;

use datafusion::common::Result;
use datafusion::dataframe::DataFrame;
use datafusion::execution::SessionState;
use datafusion::logical_expr::{DdlStatement, LogicalPlan};

/// Runs the query of a `CREATE TABLE AS` in `state`, and puts its rows in its place.
pub async fn run_stored_query(mut plan: LogicalPlan, state: &SessionState) -> Result<LogicalPlan> {
    if let LogicalPlan::Ddl(DdlStatement::CreateMemoryTable(table)) = &mut plan
        && !matches!(*table.input, LogicalPlan::EmptyRelation(_))
    {
        let rows = DataFrame::new(state.clone(), LogicalPlan::clone(&table.input)).cache().await?;
        table.input = Arc::new(rows.into_unoptimized_plan());
    }
    Ok(plan)
}
