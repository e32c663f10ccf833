//! Aggregates that give a row even when their input has none.

use datafusion::common::Result;
use datafusion::logical_expr::{Expr, LogicalPlan, LogicalPlanBuilder};

use super::subqueries::is_correlated;

/// DataFusion moves a filter that names no column below any aggregate. A total, or the last row of a
/// ROLLUP, then survives a filter that is false. No filter moves past a limit, so one that cuts
/// nothing is put above such an aggregate.
pub fn shield_from_filters(node: LogicalPlan) -> Result<LogicalPlan> {
    let rows_max = match &node {
        LogicalPlan::Aggregate(aggregate) => match aggregate.group_expr[..] {
            [] => 1,
            [Expr::GroupingSet(_)] => i64::MAX as usize / 2,
            _ => return Ok(node),
        },
        _ => return Ok(node),
    };
    // A subquery with a limit cannot be made into a join.
    if is_correlated(&node) { Ok(node) } else { LogicalPlanBuilder::from(node).limit(0, Some(rows_max))?.build() }
}
