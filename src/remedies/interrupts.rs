//! Lets Ctrl-C stop a join.
//!
//! A join compares a whole batch of one side with all the rows of the other without giving its
//! thread back, which can take minutes. Until it does, no signal is handled and no task is cancelled.

use std::fmt;
use std::sync::Arc;
use std::time::{Duration, Instant};

use datafusion::arrow::array::RecordBatch;
use datafusion::common::Result;
use datafusion::common::config::ConfigOptions;
use datafusion::common::tree_node::{Transformed, TransformedResult, TreeNode, TreeNodeRecursion};
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::physical_expr::PhysicalExpr;
use datafusion::physical_optimizer::PhysicalOptimizerRule;
use datafusion::physical_plan::coop::CooperativeExec;
use datafusion::physical_plan::joins::{CrossJoinExec, HashJoinExec, NestedLoopJoinExec};
use datafusion::physical_plan::stream::RecordBatchStreamAdapter;
use datafusion::physical_plan::{
    DisplayAs, DisplayFormatType, ExecutionPlan, PlanProperties, replace_children_if_necessary,
};
use futures::{TryStreamExt, stream};

const FIRST_SLICE_ROWS: usize = 16;
/// Slices double in size for as long as the join gets through one in less than this.
const QUICK: Duration = Duration::from_millis(400);

#[derive(Debug)]
pub struct YieldInJoins;

impl PhysicalOptimizerRule for YieldInJoins {
    fn name(&self) -> &str {
        "YieldInJoins"
    }

    fn schema_check(&self) -> bool {
        true
    }

    fn optimize(&self, plan: Arc<dyn ExecutionPlan>, _: &ConfigOptions) -> Result<Arc<dyn ExecutionPlan>> {
        let remedy = |node: Arc<dyn ExecutionPlan>| {
            let hash_join = node.downcast_ref::<HashJoinExec>();
            let has_filter = node.is::<NestedLoopJoinExec>() || hash_join.is_some_and(|join| join.filter().is_some());
            if !has_filter && hash_join.is_none() && !node.is::<CrossJoinExec>() {
                return Ok(Transformed::no(node));
            }
            // A join that matches many rows can yield between its batches, and one that matches few
            // between the slices of its input.
            let mut sides: Vec<_> = node.children().into_iter().cloned().collect();
            if has_filter {
                sides[1] = Arc::new(SliceExec(Arc::clone(&sides[1])));
            }
            Ok(Transformed::yes(Arc::new(CooperativeExec::new(replace_children_if_necessary(node, sides)?)) as _))
        };
        plan.transform_up(remedy).data()
    }
}

/// Passes its input on in slices, and yields to the runtime before each.
#[derive(Debug)]
struct SliceExec(Arc<dyn ExecutionPlan>);

struct Slicer {
    input: SendableRecordBatchStream,
    rest: RecordBatch,
    slice_rows: usize,
    /// When the last slice was handed over, if it had the full size.
    handed_over: Option<Instant>,
}

impl Slicer {
    async fn next(mut self) -> Result<Option<(RecordBatch, Self)>> {
        if self.handed_over.is_some_and(|moment| moment.elapsed() < QUICK) {
            self.slice_rows *= 2;
        }
        tokio::task::yield_now().await;
        while self.rest.num_rows() == 0 {
            let Some(batch) = self.input.try_next().await? else { return Ok(None) };
            self.rest = batch;
        }
        let rows = self.slice_rows.min(self.rest.num_rows());
        let slice = self.rest.slice(0, rows);
        self.rest = self.rest.slice(rows, self.rest.num_rows() - rows);
        self.handed_over = (rows == self.slice_rows).then(Instant::now);
        Ok(Some((slice, self)))
    }
}

impl ExecutionPlan for SliceExec {
    fn name(&self) -> &str {
        "SliceExec"
    }

    fn properties(&self) -> &Arc<PlanProperties> {
        self.0.properties()
    }

    fn children(&self) -> Vec<&Arc<dyn ExecutionPlan>> {
        vec![&self.0]
    }

    fn maintains_input_order(&self) -> Vec<bool> {
        vec![true]
    }

    fn apply_expressions(
        &self,
        _: &mut dyn FnMut(&Arc<dyn PhysicalExpr>) -> Result<TreeNodeRecursion>,
    ) -> Result<TreeNodeRecursion> {
        Ok(TreeNodeRecursion::Continue)
    }

    fn with_new_children(self: Arc<Self>, mut children: Vec<Arc<dyn ExecutionPlan>>) -> Result<Arc<dyn ExecutionPlan>> {
        Ok(Arc::new(Self(children.swap_remove(0))))
    }

    fn execute(&self, partition: usize, context: Arc<TaskContext>) -> Result<SendableRecordBatchStream> {
        let slicer = Slicer {
            input: self.0.execute(partition, context)?,
            rest: RecordBatch::new_empty(self.schema()),
            slice_rows: FIRST_SLICE_ROWS,
            handed_over: None,
        };
        Ok(Box::pin(RecordBatchStreamAdapter::new(self.schema(), stream::try_unfold(slicer, Slicer::next))))
    }
}

impl DisplayAs for SliceExec {
    fn fmt_as(&self, _: DisplayFormatType, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(self.name())
    }
}

#[cfg(test)]
mod tests {
    use datafusion::execution::SessionStateBuilder;
    use datafusion::prelude::{SessionConfig, SessionContext};
    use futures::{FutureExt, StreamExt};

    use super::*;

    async fn yields(builder: SessionStateBuilder) -> bool {
        let config = SessionConfig::new().with_target_partitions(1);
        let context = SessionContext::new_with_state(builder.with_default_features().with_config(config).build());
        let sql = "SELECT count(*) FROM range(500) a, range(500) b WHERE a.value + b.value < 0";
        let mut rows = context.sql(sql).await.unwrap().execute_stream().await.unwrap();
        rows.next().now_or_never().is_none()
    }

    #[tokio::test]
    async fn a_join_that_matches_nothing_yields_only_with_the_remedy() {
        assert!(yields(SessionStateBuilder::new().with_physical_optimizer_rule(Arc::new(YieldInJoins))).await);
        assert!(!yields(SessionStateBuilder::new()).await, "DataFusion yields by itself now; delete the remedy");
    }
}
