//! Warnings about SQL that is valid, but that would give a misleading answer on these tables.

mod differences;
mod stages;
mod urls;
mod words;

use datafusion::common::Result;
use datafusion::common::tree_node::{TreeNode, TreeNodeRecursion};
use datafusion::logical_expr::LogicalPlan;
use datafusion::logical_expr::utils::merge_schema;

pub use self::words::advice;
use super::lineage::Scope;
use crate::monitor::{Level, Monitor};

/// Looks through a plan as it was written, before the optimiser has changed it.
pub fn check(plan: &LogicalPlan, monitor: &Monitor) -> Result<()> {
    let mut stages = stages::Usage::default();
    plan.apply_with_subqueries(|node| {
        let scope = Scope::of(node);
        let schema = merge_schema(&node.inputs());
        stages.visit_node(node);
        words::check_sort(node, &scope).into_iter().for_each(|message| monitor.advise(Level::Warning, message));
        node.apply_expressions(|expr| {
            expr.apply(|part| {
                stages.visit_expr(part, &scope);
                let messages =
                    [words::check(part, &scope), urls::check(part, &scope), differences::check(part, &schema, &scope)];
                for message in messages.into_iter().flatten() {
                    monitor.advise(Level::Warning, message);
                }
                Ok(TreeNodeRecursion::Continue)
            })
        })
    })?;
    stages.advice().into_iter().for_each(|(level, message)| monitor.advise(level, message));
    Ok(())
}
