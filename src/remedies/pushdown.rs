//! Filters that the physical optimiser moves down a plan.
//!
//! It finds a filter's columns by name. Where both sides of a join have a column of one name, it takes
//! the first for both, and so filters the wrong side or compares a column with itself.

use std::collections::HashSet;
use std::sync::Arc;

use datafusion::common::Result;
use datafusion::common::config::ConfigOptions;
use datafusion::common::tree_node::{Transformed, TransformedResult, TreeNode, TreeNodeRecursion};
use datafusion::physical_optimizer::PhysicalOptimizerRule;
use datafusion::physical_plan::ExecutionPlan;

/// Applies a rule only to the parts of a plan in which no two columns share a name.
#[derive(Debug)]
pub struct WhereNamesDiffer(pub Arc<dyn PhysicalOptimizerRule + Send + Sync>);

impl PhysicalOptimizerRule for WhereNamesDiffer {
    fn name(&self) -> &str {
        self.0.name()
    }

    fn schema_check(&self) -> bool {
        self.0.schema_check()
    }

    fn optimize(&self, plan: Arc<dyn ExecutionPlan>, options: &ConfigOptions) -> Result<Arc<dyn ExecutionPlan>> {
        let repeats_a_name = |node: &Arc<dyn ExecutionPlan>| {
            let (schema, mut names) = (node.schema(), HashSet::new());
            Ok(!schema.fields().iter().all(|field| names.insert(field.name())))
        };
        let apply = |part: Arc<dyn ExecutionPlan>| {
            if part.exists(repeats_a_name)? {
                return Ok(Transformed::no(part));
            }
            Ok(Transformed::new(self.0.optimize(part, options)?, true, TreeNodeRecursion::Jump))
        };
        plan.transform_down(apply).data()
    }
}
