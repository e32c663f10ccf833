//! Joins on a range, such as `a.ts BETWEEN b.start_ts AND b.end_ts`.
//!
//! DataFusion tries every pair of rows, or every pair with equal keys. Here [`bounds`] finds two
//! inequalities in the condition, and an [`index`] of the left side gives the few rows that may pass them
//! for each row of the right. [`exec`] then applies the whole condition to those pairs, so the index may
//! give too many rows, but never too few.

mod bounds;
mod exec;
mod index;

use std::sync::Arc;

use datafusion::common::config::ConfigOptions;
use datafusion::common::tree_node::{Transformed, TransformedResult, TreeNode};
use datafusion::common::{NullEquality, Result};
use datafusion::physical_optimizer::PhysicalOptimizerRule;
use datafusion::physical_plan::ExecutionPlan;
use datafusion::physical_plan::joins::{HashJoinExec, NestedLoopJoinExec};
use datafusion::physical_plan::limit::LocalLimitExec;

use self::exec::{Join, RangeJoinExec};

/// It runs after every other rule, so the inputs are already divided as the join that it replaces needs them.
#[derive(Debug)]
pub struct UseRangeJoins;

impl PhysicalOptimizerRule for UseRangeJoins {
    fn name(&self) -> &str {
        "UseRangeJoins"
    }

    fn schema_check(&self) -> bool {
        true
    }

    fn optimize(&self, plan: Arc<dyn ExecutionPlan>, _: &ConfigOptions) -> Result<Arc<dyn ExecutionPlan>> {
        let replace = |node: Arc<dyn ExecutionPlan>| {
            let Some(join) = as_range_join(node.as_ref()) else { return Ok(Transformed::no(node)) };
            let exec: Arc<dyn ExecutionPlan> =
                Arc::new(RangeJoinExec::new(Arc::new(join), node.children().into_iter().cloned().collect()));
            Ok(Transformed::yes(
                node.fetch().into_iter().fold(exec, |exec, rows| Arc::new(LocalLimitExec::new(exec, rows))),
            ))
        };
        plan.transform_up(replace).data()
    }
}

fn as_range_join(node: &dyn ExecutionPlan) -> Option<Join> {
    let (kind, filter, projection, keys, null_equality) = if let Some(join) = node.downcast_ref::<NestedLoopJoinExec>()
    {
        (*join.join_type(), join.filter()?, join.projection(), &[][..], NullEquality::NullEqualsNothing)
    } else {
        let join = node.downcast_ref::<HashJoinExec>().filter(|join| !join.null_aware)?;
        (join.join_type, join.filter()?, &join.projection, join.on(), join.null_equality)
    };
    Some(Join {
        kind,
        bounds: bounds::of(filter)?,
        filter: filter.clone(),
        keys: keys.to_vec(),
        nulls_match: null_equality == NullEquality::NullEqualsNull,
        projection: projection.as_deref().map(<[usize]>::to_vec),
        properties: Arc::clone(node.properties()),
    })
}
