//! What following a statement needs to know of it.

use datafusion::common::tree_node::{TreeNode, TreeNodeRecursion};
use datafusion::datasource::source_as_provider;
use datafusion::logical_expr::{Expr, LogicalPlan, Volatility};

use super::{Engine, Statement};
use crate::error::Result;
use crate::scan::{Provider, has_final_rows};

#[derive(Clone, Copy, Debug)]
pub struct Shape {
    /// Whether it only filters and projects one table, so that each row can be printed as it comes.
    pub is_row_by_row: bool,
    /// Whether its result may change while the logs do not, as with `now()` or a table in a file.
    pub is_restless: bool,
}

impl Engine {
    pub async fn shape(&self, statement: &Statement) -> Result<Shape> {
        let plan = self.logical_plan(statement, &self.catalog().monitor).await?;
        let mut shape = Shape { is_row_by_row: true, is_restless: false };
        plan.apply_with_subqueries(|node| {
            shape.is_row_by_row &= match node {
                LogicalPlan::Projection(_)
                | LogicalPlan::Filter(_)
                | LogicalPlan::SubqueryAlias(_)
                | LogicalPlan::Unnest(_) => true,
                LogicalPlan::TableScan(scan) => {
                    let provider = source_as_provider(&scan.source)?;
                    let table = provider.downcast_ref::<Provider>().map(|provider| provider.table);
                    let is_diagnosed =
                        scan.table_name.table() == "findings" || scan.table_name.schema() == Some("diagnosis");
                    shape.is_restless |= table.is_none() && !is_diagnosed;
                    table.is_some_and(has_final_rows)
                }
                _ => false,
            };
            node.apply_expressions(|expr| {
                shape.is_restless |= expr.exists(|expr| Ok(depends_on_the_moment(expr)))?;
                Ok(TreeNodeRecursion::Continue)
            })
        })?;
        Ok(shape)
    }
}

fn depends_on_the_moment(expr: &Expr) -> bool {
    matches!(expr, Expr::ScalarFunction(call) if call.func.signature().volatility != Volatility::Immutable)
}
