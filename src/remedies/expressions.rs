//! Rewrites the expressions of one node of a plan, for the remedies that do so.

use datafusion::common::tree_node::{Transformed, TransformedResult, TreeNode};
use datafusion::common::{DFSchema, Result};
use datafusion::logical_expr::expr_rewriter::NamePreserver;
use datafusion::logical_expr::utils::merge_schema;
use datafusion::logical_expr::{Expr, LogicalPlan};

/// Replaces each expression of `node` as a whole, and keeps the names of its columns.
pub fn map_expressions(node: LogicalPlan, map: impl Fn(Expr, &DFSchema) -> Result<Expr>) -> Result<LogicalPlan> {
    let schema = merge_schema(&node.inputs());
    let names = NamePreserver::new(&node);
    let map_one = |expr: Expr| {
        let name = names.save(&expr);
        Ok(Transformed::yes(name.restore(map(expr, &schema)?)))
    };
    node.map_expressions(|expr| match expr {
        Expr::GroupingSet(_) => expr.map_children(map_one),
        _ => map_one(expr),
    })
    .data()
}

/// Replaces every part of each expression of `node`, from the leaves up.
pub fn rewrite_expressions(node: LogicalPlan, rewrite: fn(Expr, &DFSchema) -> Result<Expr>) -> Result<LogicalPlan> {
    map_expressions(node, |expr, schema| expr.transform_up(|part| rewrite(part, schema).map(Transformed::yes)).data())
}
