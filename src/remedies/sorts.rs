//! Sorts that the physical optimiser would remove, or move to where they change the answer.

use std::sync::Arc;

use datafusion::common::config::ConfigOptions;
use datafusion::common::tree_node::{Transformed, TransformedResult, TreeNode, TreeNodeRecursion};
use datafusion::common::{Result, not_impl_err};
use datafusion::logical_expr::{Expr, LogicalPlan};
use datafusion::physical_expr::{Distribution, expressions};
use datafusion::physical_optimizer::PhysicalOptimizerRule;
use datafusion::physical_optimizer::output_requirements::OutputRequirementExec;
use datafusion::physical_plan::ExecutionPlan;
use datafusion::physical_plan::filter::FilterExec;
use datafusion::physical_plan::limit::GlobalLimitExec;
use datafusion::physical_plan::sorts::sort::SortExec;

/// Stops the physical optimiser from removing a sort that no operator says it requires. The sorts
/// that do not matter are gone by then.
#[derive(Debug)]
pub struct KeepSorts;

impl PhysicalOptimizerRule for KeepSorts {
    fn name(&self) -> &str {
        "KeepSorts"
    }

    fn schema_check(&self) -> bool {
        true
    }

    fn optimize(&self, plan: Arc<dyn ExecutionPlan>, _: &ConfigOptions) -> Result<Arc<dyn ExecutionPlan>> {
        let require_order = |node: Arc<dyn ExecutionPlan>| {
            let Some(sort) = node.downcast_ref::<SortExec>() else { return Ok(Transformed::no(node)) };
            let order = Some(sort.expr().clone().into());
            let fetch = sort.fetch();
            Ok(Transformed::yes(
                Arc::new(OutputRequirementExec::new(node, order, Distribution::SinglePartition, fetch)) as _,
            ))
        };
        let in_children = |node: Arc<dyn ExecutionPlan>| match node.downcast_ref::<OutputRequirementExec>() {
            Some(_) if node.required_input_ordering()[0].is_some() => Ok(Transformed::no(node)),
            _ => node.map_children(require_order),
        };
        plan.transform_up(in_children).data()
    }
}

/// DataFusion moves the sort that a window or a later step needs below a LIMIT whose input has no
/// declared order. The limit then keeps the least rows in place of the first. No sort moves past a
/// filter, so one that passes every row is put above each such limit.
#[derive(Debug)]
pub struct SortAboveLimits;

impl PhysicalOptimizerRule for SortAboveLimits {
    fn name(&self) -> &str {
        "SortAboveLimits"
    }

    fn schema_check(&self) -> bool {
        true
    }

    fn optimize(&self, plan: Arc<dyn ExecutionPlan>, _: &ConfigOptions) -> Result<Arc<dyn ExecutionPlan>> {
        let shield = |node: Arc<dyn ExecutionPlan>| {
            if !node.is::<GlobalLimitExec>() || node.properties().output_ordering().is_some() {
                return Ok(Transformed::no(node));
            }
            // A filter on the literal `true` would be removed.
            let always = expressions::not(expressions::lit(false))?;
            Ok(Transformed::yes(Arc::new(FilterExec::try_new(always, node)?) as _))
        };
        let under_sorts = |node: Arc<dyn ExecutionPlan>| {
            if node.is::<SortExec>() || node.required_input_ordering().iter().any(Option::is_some) {
                let shielded = node.transform_up(shield).data()?;
                return Ok(Transformed::new(shielded, true, TreeNodeRecursion::Jump));
            }
            Ok(Transformed::no(node))
        };
        plan.transform_down(under_sorts).data()
    }
}

/// `ORDER BY 'n'` is a slip for the column `n`, and would leave the rows as they are.
pub fn refuse_constant_keys(node: LogicalPlan) -> Result<LogicalPlan> {
    let mut keys = Vec::new();
    match &node {
        LogicalPlan::Sort(sort) => keys.extend(sort.expr.iter().cloned()),
        LogicalPlan::Aggregate(aggregate) => {
            for call in &aggregate.aggr_expr {
                if let Expr::AggregateFunction(call) = call.clone().unalias() {
                    keys.extend(
                        call.params
                            .order_by
                            .into_iter()
                            .filter(|key| key.expr.as_literal().is_some_and(|value| value.data_type().is_string())),
                    );
                }
            }
        }
        _ => {}
    }
    match keys.iter().filter_map(|key| key.expr.as_literal()).find(|value| !value.is_null()) {
        Some(value) => not_impl_err!(
            "ORDER BY the constant '{value}', which sorts nothing; write a column's name without single quotes, or its position"
        ),
        None => Ok(node),
    }
}
