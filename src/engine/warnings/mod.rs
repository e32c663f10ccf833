//! Warnings about SQL that is valid, but that would give a misleading answer on these tables.

mod division;
mod lineage;
mod stages;
mod urls;
mod words;

use datafusion::common::Result;
use datafusion::common::tree_node::{TreeNode, TreeNodeRecursion};
use datafusion::logical_expr::LogicalPlan;

use self::lineage::Scope;
use crate::monitor::{Level, Monitor};

/// Looks through a plan as it was written, before the optimiser has changed it.
pub fn check(plan: &LogicalPlan, monitor: &Monitor) -> Result<()> {
    let mut stages = stages::Usage::default();
    plan.apply_with_subqueries(|node| {
        let scope = Scope::of(node);
        stages.visit_node(node);
        node.apply_expressions(|expr| {
            expr.apply(|part| {
                stages.visit_expr(part, &scope);
                for message in words::check(part, &scope).into_iter().chain(urls::check(part, &scope)) {
                    monitor.advise(Level::Warning, message);
                }
                Ok(TreeNodeRecursion::Continue)
            })
        })
    })?;
    if division::divides_counts(plan)? {
        monitor.advise(Level::Warning, division::WARNING.to_owned());
    }
    stages.advice().into_iter().for_each(|(level, message)| monitor.advise(level, message));
    Ok(())
}
