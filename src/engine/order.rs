//! Which statements must see their rows in file order.

use datafusion::common::tree_node::TreeNode;
use datafusion::logical_expr::{Expr, LogicalPlan};

use crate::error::Result;

pub fn needs_file_order(plan: &LogicalPlan) -> Result<bool> {
    Ok(keeps_file_order(plan) || aggregates_in_order(plan)?)
}

/// Whether the rows of a plan are promised in file order: it has no join, grouping or sort.
fn keeps_file_order(plan: &LogicalPlan) -> bool {
    match plan {
        // `files` groups and sorts inside, to give its rows in file order.
        LogicalPlan::SubqueryAlias(view) if view.alias.table() == "files" => true,
        LogicalPlan::Join(_) | LogicalPlan::Aggregate(_) | LogicalPlan::Distinct(_) | LogicalPlan::Sort(_) => false,
        other => other.inputs().into_iter().all(keeps_file_order),
    }
}

/// Whether an aggregate such as `first(message)` depends on an order that the query does not give.
fn aggregates_in_order(plan: &LogicalPlan) -> Result<bool> {
    let takes_order = |expr: &Expr| {
        let Expr::AggregateFunction(call) = expr else { return Ok(false) };
        let is_ordered =
            matches!(call.func.name(), "first_value" | "last_value" | "nth_value" | "array_agg" | "string_agg");
        Ok(is_ordered && call.params.order_by.is_empty())
    };
    let is_one = |node: &LogicalPlan| {
        let LogicalPlan::Aggregate(aggregate) = node else { return Ok(false) };
        aggregate.aggr_expr.iter().try_fold(false, |found, expr| Ok(found || expr.exists(takes_order)?))
    };
    Ok(plan.exists(is_one)?)
}
