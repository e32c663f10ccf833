//! Remedies for the wrong answers that DataFusion would give, and for those that it would take far too long to give.
//!
//! Each remedy switches a faulty optimisation off, or else rewrites the plan, or else refuses the
//! statement and says what to write. `tests/sql/remedies.slt` has a query for each, and a test runs
//! that file on plain DataFusion too. When a query passes there, its remedy can be deleted.

mod before_coercion;
mod cast_names;
mod expressions;
mod functions;
mod grouping_sets;
mod interrupts;
mod joins;
mod order;
mod overflow;
mod padding;
mod pushdown;
mod range_join;
mod running_quantile;
mod simplifier;
mod sorts;
mod stored;
mod subqueries;
mod totals;
mod unique_keys;
mod unparsed;

use std::sync::Arc;

use datafusion::common::Result;
use datafusion::common::config::ConfigOptions;
use datafusion::common::tree_node::{Transformed, TransformedResult, TreeNode};
use datafusion::execution::{FunctionRegistry, SessionStateBuilder};
use datafusion::logical_expr::LogicalPlan;
use datafusion::optimizer::{Analyzer, AnalyzerRule, Optimizer};
use datafusion::physical_optimizer::optimizer::PhysicalOptimizer;

pub use self::before_coercion::before_coercion;
pub use self::cast_names::named_apart;
pub use self::expressions::map_expressions;
use self::expressions::rewrite_expressions;
pub use self::functions::CAST_SUFFIX;
pub use self::functions::{is_opaque, opaque};
pub use self::order::keep_order;
#[cfg(feature = "cluster")]
pub use self::padding::ForgetExec;
pub use self::simplifier::is_utc;
pub use self::stored::run_stored_query;
pub use self::unique_keys::hide_false_keys;

/// Adds the remedies that any context can take, and the functions that remedied plans call.
pub fn register(registry: &mut dyn FunctionRegistry) -> Result<()> {
    for function in functions::all() {
        registry.register_udf(function)?;
    }
    registry.register_function_rewrite(Arc::new(before_coercion::BeforeCoercion))
}

/// Adds the remedies that are settings and planner rules. Any rules of the builder's own stay.
pub fn install(mut builder: SessionStateBuilder) -> SessionStateBuilder {
    let options = builder.config().get_or_insert_default().options_mut();
    // With `min(a), max(b)`, it skips the row groups that cannot hold a lower `a`, whatever their `b`.
    options.optimizer.enable_aggregate_dynamic_filter_pushdown = false;
    // It drops the ORDER BY of every subquery and view. `keep_order` drops only those that do not matter.
    options.sql_parser.enable_subquery_sort_elimination = false;
    // It moves `attrs['key']` down the plan, and leaves plans with missing or repeated columns.
    options.optimizer.enable_leaf_expression_pushdown = false;
    // It fails on the DISTINCT of a text under a LIMIT, as in a subquery of EXISTS.
    options.optimizer.enable_distinct_aggregation_soft_limit = false;
    // It refuses valid plans in which a rewrite has found that a column is never NULL.
    options.execution.skip_physical_aggregate_schema_check = true;

    let analyzer_rules = &mut builder.analyzer().get_or_insert_with(Analyzer::new).rules;
    analyzer_rules.insert(0, Arc::new(grouping_sets::NameEachKey));
    analyzer_rules.push(Arc::new(AfterCoercion));
    let logical_rules = &mut builder.optimizer().get_or_insert_with(Optimizer::new).rules;
    for rule in logical_rules {
        match rule.name() {
            "replace_distinct_aggregate" => *rule = Arc::new(unique_keys::ReplaceDistinct(Arc::clone(rule))),
            "eliminate_outer_join" => *rule = Arc::new(unique_keys::NarrowJoins(Arc::clone(rule))),
            _ => {}
        }
    }
    let physical_rules = &mut builder.physical_optimizers().get_or_insert_with(PhysicalOptimizer::new).rules;
    for rule in physical_rules.iter_mut().filter(|rule| rule.name().starts_with("FilterPushdown")) {
        *rule = Arc::new(pushdown::WhereNamesDiffer(Arc::clone(rule)));
    }
    // The first rule protects the outermost sort in the same way.
    let second = physical_rules.len().min(1);
    physical_rules.insert(second, Arc::new(sorts::KeepSorts));
    physical_rules.insert(second, Arc::new(sorts::SortAboveLimits));
    physical_rules.insert(0, Arc::new(padding::ForgetPadded));
    builder
}

/// Adds the remedies whose plan nodes workers could not decode.
pub fn install_local(builder: SessionStateBuilder) -> SessionStateBuilder {
    builder
        .with_physical_optimizer_rule(Arc::new(range_join::UseRangeJoins))
        .with_physical_optimizer_rule(Arc::new(interrupts::YieldInJoins))
}

/// Applies the remedies that klogq's own engine applies to a statement before DataFusion sees it.
pub fn for_plain_sql(plan: LogicalPlan) -> Result<LogicalPlan> {
    unparsed::refuse(&plan)?;
    order::spell_out(plan).map(|(plan, _)| plan)
}

/// The remedies that run once every expression has its final type.
#[derive(Debug)]
struct AfterCoercion;

impl AnalyzerRule for AfterCoercion {
    fn name(&self) -> &str {
        "klogq_remedies"
    }

    fn analyze(&self, plan: LogicalPlan, _: &ConfigOptions) -> Result<LogicalPlan> {
        let remedy = |node: LogicalPlan| {
            let node = subqueries::remedy(cast_names::in_sort_keys(node))?;
            let node = simplifier::remedy(sorts::refuse_constant_keys(node)?)?;
            let node = running_quantile::remedy(node);
            let node = rewrite_expressions(node, overflow::check_arithmetic)?;
            let node = overflow::check_sums(node)?;
            let node = node.map_children(|input| totals::shield_from_filters(input).map(Transformed::yes))?.data;
            joins::remedy(node).map(Transformed::yes)
        };
        hide_false_keys(plan.transform_up_with_subqueries(remedy).data()?)
    }
}
