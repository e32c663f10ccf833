//! Groupings above a join, of which DataFusion wrongly takes one key for unique.
//!
//! In `GROUP BY c.k, a.x`, where `c` is a subquery that is grouped by `k`, it concludes that `k` alone
//! settles the row. Later steps then drop `x` from an ORDER BY, skip a DISTINCT, or group by more keys.

use std::sync::Arc;

use datafusion::common::tree_node::{Transformed, TransformedResult};
use datafusion::common::{Dependency, FunctionalDependence, Result};
use datafusion::logical_expr::{Aggregate, Expr, LogicalPlan, Projection};
use datafusion::optimizer::{OptimizerConfig, OptimizerRule};

use super::functions::Internal::Opaque;

/// Takes the place of the rule that turns each DISTINCT into a grouping, and corrects each such
/// grouping before that rule can draw conclusions from it.
#[derive(Debug)]
pub struct ReplaceDistinct(pub Arc<dyn OptimizerRule + Send + Sync>);

impl OptimizerRule for ReplaceDistinct {
    fn name(&self) -> &str {
        self.0.name()
    }

    fn rewrite(&self, plan: LogicalPlan, config: &dyn OptimizerConfig) -> Result<Transformed<LogicalPlan>> {
        let replace = |node: LogicalPlan| match node {
            LogicalPlan::Distinct(_) => self.0.rewrite(hide_false_keys(node)?, config),
            other => Ok(Transformed::no(other)),
        };
        let replaced = plan.transform_up_with_subqueries(replace)?;
        if replaced.transformed { replaced.map_data(hide_false_keys) } else { Ok(replaced) }
    }
}

/// Takes the place of the rule that narrows outer joins. Above a FULL JOIN no key is believed, but above
/// the LEFT or RIGHT JOIN that it becomes, a false one may be.
#[derive(Debug)]
pub struct NarrowJoins(pub Arc<dyn OptimizerRule + Send + Sync>);

impl OptimizerRule for NarrowJoins {
    fn name(&self) -> &str {
        self.0.name()
    }

    fn rewrite(&self, plan: LogicalPlan, config: &dyn OptimizerConfig) -> Result<Transformed<LogicalPlan>> {
        let narrowed = plan.transform_down_with_subqueries(|node| self.0.rewrite(node, config))?;
        if narrowed.transformed { narrowed.map_data(hide_false_keys) } else { Ok(narrowed) }
    }
}

/// Hides from each grouping the keys that it would wrongly take for unique.
pub fn hide_false_keys(plan: LogicalPlan) -> Result<LogicalPlan> {
    // A schema holds what is known of its keys, so those above a grouping may be out of date.
    let mut is_past_grouping = false;
    let remedy = |node: LogicalPlan| {
        let node = match node {
            LogicalPlan::Aggregate(aggregate) if !aggregate.group_expr.is_empty() => {
                is_past_grouping = true;
                LogicalPlan::Aggregate(with_hidden_keys(aggregate)?)
            }
            LogicalPlan::Projection(_)
            | LogicalPlan::SubqueryAlias(_)
            | LogicalPlan::Join(_)
            | LogicalPlan::Window(_)
                if is_past_grouping =>
            {
                node.recompute_schema()?
            }
            other => other,
        };
        Ok(Transformed::yes(node))
    };
    plan.transform_up_with_subqueries(remedy).data()
}

fn with_hidden_keys(aggregate: Aggregate) -> Result<Aggregate> {
    let Aggregate { mut input, group_expr, aggr_expr, .. } = aggregate;
    let schema = Arc::clone(input.schema());
    let place = |key: &Expr| schema.maybe_index_of_column(key.try_as_col()?);
    let keys: Vec<_> = group_expr.iter().map(place).collect();
    let misleads = |it: &&FunctionalDependence| {
        let is_settled = |key: &usize| it.source_indices.contains(key) || it.target_indices.contains(key);
        it.mode == Dependency::Multi
            && it.source_indices.iter().all(|source| keys.contains(&Some(*source)))
            && !keys.iter().all(|key| key.as_ref().is_some_and(is_settled))
    };
    let misleading = schema.functional_dependencies().iter().filter(misleads);
    let hidden: Vec<_> = misleading.filter_map(|it| it.source_indices.first().copied()).collect();
    if !hidden.is_empty() {
        let columns = schema.columns().into_iter().enumerate().map(|(index, column)| match hidden.contains(&index) {
            true => Opaque.call([Expr::Column(column.clone())]).alias_qualified(column.relation, column.name),
            false => Expr::Column(column),
        });
        input = Arc::new(LogicalPlan::Projection(Projection::try_new(columns.collect(), input)?));
    }
    Aggregate::try_new(input, group_expr, aggr_expr)
}
