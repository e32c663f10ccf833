//! Plans that would give a different answer on workers than in one process. They are rewritten
//! where that is possible, and refused where it is not.

use std::sync::Arc;

use datafusion::common::config::ConfigOptions;
use datafusion::common::tree_node::{Transformed, TransformedResult, TreeNode, TreeNodeRecursion};
use datafusion::common::{Result, ScalarValue, exec_err, plan_err};
use datafusion::execution::SessionState;
use datafusion::logical_expr::expr::NullTreatment;
use datafusion::logical_expr::expr_rewriter::NamePreserver;
use datafusion::logical_expr::{Expr, LogicalPlan, Subquery, lit};
use datafusion::physical_expr::LexOrdering;
use datafusion::physical_optimizer::PhysicalOptimizerRule;
use datafusion::physical_plan::sorts::sort::SortExec;
use datafusion::physical_plan::windows::{BoundedWindowAggExec, WindowAggExec};
use datafusion::physical_plan::{ExecutionPlan, ExecutionPlanProperties, replace_children_if_necessary};
use datafusion::prelude::DataFrame;

/// datafusion-proto leaves a window function's `IGNORE NULLS` and `FILTER` out of the plan that it
/// sends, and a stage cannot be run again for each round of a recursion.
pub fn refuse(plan: &LogicalPlan) -> Result<()> {
    let is_lossy = |expr: &Expr| {
        let Expr::WindowFunction(window) = expr else { return Ok(false) };
        Ok(window.params.filter.is_some() || window.params.null_treatment == Some(NullTreatment::IgnoreNulls))
    };
    let check = |expr: &Expr| match expr.exists(is_lossy)? {
        true => plan_err!(
            "workers cannot run a window function with IGNORE NULLS or FILTER; use CASE in its argument, or leave out --workers"
        ),
        false => Ok(TreeNodeRecursion::Continue),
    };
    plan.apply_with_subqueries(|node| match node {
        LogicalPlan::RecursiveQuery(_) => plan_err!("workers cannot run WITH RECURSIVE; leave out --workers"),
        _ => node.apply_expressions(check),
    })
    .map(drop)
}

/// Runs each scalar subquery that stands alone, and puts its value in its place. On workers it
/// would become a join, which repeats rows where the subquery wrongly has several.
pub async fn settle_subqueries(state: &SessionState, mut plan: LogicalPlan) -> Result<LogicalPlan> {
    while let Some(subquery) = innermost_subquery(&plan)? {
        let rows =
            DataFrame::new(state.clone(), subquery.subquery.as_ref().clone()).limit(0, Some(2))?.collect().await?;
        let value = match &rows.iter().filter(|batch| batch.num_rows() > 0).collect::<Vec<_>>()[..] {
            [] => ScalarValue::try_from(subquery.subquery.schema().field(0).data_type())?,
            [batch] if batch.num_rows() == 1 => ScalarValue::try_from_array(batch.column(0), 0)?,
            _ => return exec_err!("Scalar subquery returned more than one row"),
        };
        let replace = |part: Expr| match &part {
            Expr::ScalarSubquery(other) if *other == subquery => Ok(Transformed::yes(lit(value.clone()))),
            _ => Ok(Transformed::no(part)),
        };
        let in_node = |node: LogicalPlan| {
            let names = NamePreserver::new(&node);
            node.map_expressions(|expr| {
                let name = names.save(&expr);
                Ok(expr.transform_up(replace)?.update_data(|expr| name.restore(expr)))
            })
        };
        plan = match plan.transform_up_with_subqueries(in_node)? {
            Transformed { data, transformed: true, .. } => data,
            _ => return plan_err!("workers cannot run this subquery; leave out --workers"),
        };
    }
    Ok(plan)
}

fn innermost_subquery(plan: &LogicalPlan) -> Result<Option<Subquery>> {
    let mut last = None;
    let mut note = |part: &Expr| {
        if let Expr::ScalarSubquery(subquery) = part
            && subquery.outer_ref_columns.is_empty()
        {
            last = Some(subquery.clone());
        }
        Ok(TreeNodeRecursion::Continue)
    };
    // A node is visited before those inside it.
    plan.apply_with_subqueries(|node| node.apply_expressions(|expr| expr.apply(&mut note)))?;
    Ok(last)
}

/// A window may count on a column being sorted because a filter has fixed its value. A later stage
/// does not know of that filter, so the order is spelled out. Sorting what is known to be sorted
/// costs nothing.
#[derive(Debug)]
pub struct SpellOutWindowOrder;

impl PhysicalOptimizerRule for SpellOutWindowOrder {
    fn optimize(&self, plan: Arc<dyn ExecutionPlan>, _: &ConfigOptions) -> Result<Arc<dyn ExecutionPlan>> {
        let spell_out = |node: Arc<dyn ExecutionPlan>| {
            let bounded = node.downcast_ref::<BoundedWindowAggExec>().map(BoundedWindowAggExec::window_expr);
            let Some([window, ..]) = bounded.or(node.downcast_ref::<WindowAggExec>().map(WindowAggExec::window_expr))
            else {
                return Ok(Transformed::no(node));
            };
            let input = Arc::clone(node.children()[0]);
            let (mut keys, _) = input.equivalence_properties().find_longest_permutation(window.partition_by())?;
            // Nodes above may count on all the order that the input has.
            keys.extend(window.order_by().iter().chain(input.output_ordering().into_iter().flatten()).cloned());
            let Some(order) = LexOrdering::new(keys) else { return Ok(Transformed::no(node)) };
            let sorted = Arc::new(SortExec::new(order, input).with_preserve_partitioning(true));
            replace_children_if_necessary(node, vec![sorted]).map(Transformed::yes)
        };
        plan.transform_up(spell_out).data()
    }

    fn name(&self) -> &str {
        "SpellOutWindowOrder"
    }

    fn schema_check(&self) -> bool {
        true
    }
}
