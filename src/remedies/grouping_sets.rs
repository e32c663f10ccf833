//! The keys of a ROLLUP or a CUBE, after a function in one of them has been rewritten.
//!
//! To keep the name of an expression that it rewrites, DataFusion gives it an alias. It does so to a whole
//! ROLLUP too, which is then taken for one key.

use datafusion::common::Result;
use datafusion::common::config::ConfigOptions;
use datafusion::common::tree_node::{Transformed, TransformedResult, TreeNode};
use datafusion::logical_expr::{Expr, LogicalPlan};
use datafusion::optimizer::AnalyzerRule;

/// Moves such an alias to the keys. It must be the first rule.
#[derive(Debug)]
pub struct NameEachKey;

impl AnalyzerRule for NameEachKey {
    fn name(&self) -> &str {
        "klogq_name_each_key"
    }

    fn analyze(&self, plan: LogicalPlan, _: &ConfigOptions) -> Result<LogicalPlan> {
        plan.transform_up_with_subqueries(name_each_key).data()
    }
}

fn name_each_key(mut node: LogicalPlan) -> Result<Transformed<LogicalPlan>> {
    let LogicalPlan::Aggregate(aggregate) = &mut node else { return Ok(Transformed::no(node)) };
    let [Expr::Alias(alias)] = &aggregate.group_expr[..] else { return Ok(Transformed::no(node)) };
    let Expr::GroupingSet(set) = &*alias.expr else { return Ok(Transformed::no(node)) };
    // The schema still has the names from before the rewrite.
    let names: Vec<_> = set.distinct_expr().into_iter().zip(aggregate.schema.fields()).collect();
    let named = |key: Expr| match names.iter().find(|(known, _)| **known == key) {
        Some((_, field)) if key.try_as_col().is_none() => Ok(Transformed::yes(key.alias(field.name()))),
        _ => Ok(Transformed::no(key)),
    };
    aggregate.group_expr = vec![Expr::clone(&alias.expr).map_children(named)?.data];
    Ok(Transformed::yes(node))
}
