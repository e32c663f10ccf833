//! Finds a count that is divided by another. `/` on integers drops the fraction, so a share comes out as 0.

use std::collections::HashSet;

use datafusion::common::Result;
use datafusion::common::tree_node::{TreeNode, TreeNodeRecursion};
use datafusion::logical_expr::utils::merge_schema;
use datafusion::logical_expr::{BinaryExpr, Expr, ExprSchemable, LogicalPlan, Operator};

pub const WARNING: &str = "one count is divided by another, and `/` on integers drops the fraction; \
    write 1.0 * a / b for the exact ratio";

pub fn divides_counts(plan: &LogicalPlan) -> Result<bool> {
    let mut nodes = Vec::new();
    plan.apply_with_subqueries(|node| {
        nodes.push(node.clone());
        Ok(TreeNodeRecursion::Continue)
    })?;
    // The names of the columns that are computed from counts. In this order, a node comes after its inputs.
    let mut counts = HashSet::new();
    for node in nodes.iter().rev() {
        let schema = merge_schema(&node.inputs());
        for expr in node.expressions() {
            let is_integer = |side: &Expr| side.get_type(&schema).is_ok_and(|data_type| data_type.is_integer());
            let is_ratio = |part: &Expr| {
                let Expr::BinaryExpr(BinaryExpr { left, op: Operator::Divide, right }) = part else { return Ok(false) };
                Ok(is_integer(left) && is_integer(right) && has_count(left, &counts)? && has_count(right, &counts)?)
            };
            if expr.exists(is_ratio)? {
                return Ok(true);
            }
            if has_count(&expr, &counts)? {
                counts.insert(expr.qualified_name().1);
            }
        }
    }
    Ok(false)
}

/// A sum counts too, since `count_if` and `sum(CASE ...)` are the usual ways to count some of the rows.
fn has_count(expr: &Expr, counts: &HashSet<String>) -> Result<bool> {
    let is_count = |function: &str| matches!(function, "count" | "sum" | "approx_distinct");
    expr.exists(|part| {
        Ok(match part {
            Expr::AggregateFunction(call) => is_count(call.func.name()),
            Expr::WindowFunction(call) => is_count(call.fun.name()),
            Expr::Column(column) => counts.contains(&column.name),
            Expr::ScalarSubquery(inner) => {
                inner.subquery.schema().fields().iter().any(|field| counts.contains(field.name()))
            }
            _ => false,
        })
    })
}
