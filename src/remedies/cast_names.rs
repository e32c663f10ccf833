//! Casts, to which DataFusion gives the name of their column.
//!
//! It compares keys by name, and so takes `ts::DATE` for `ts`. If `ts` is unique, as in a subquery that
//! is grouped by it, the other keys of a GROUP BY or an ORDER BY then seem needless and are dropped.

use datafusion::logical_expr::{Expr, LogicalPlan};

use super::functions::Internal::NamedApart;

/// The same value under a name that no column has.
pub fn named_apart(cast: Expr) -> Expr {
    NamedApart.call([cast])
}

/// Renames the casts among the keys of a sort. Those of a grouping are renamed before it is planned,
/// since DataFusion's SQL planner already reasons about them.
pub fn in_sort_keys(mut node: LogicalPlan) -> LogicalPlan {
    if let LogicalPlan::Sort(sort) = &mut node {
        for key in &mut sort.expr {
            if let cast @ (Expr::Cast(_) | Expr::TryCast(_)) = key.expr.clone().unalias() {
                key.expr = named_apart(cast);
            }
        }
    }
    node
}
