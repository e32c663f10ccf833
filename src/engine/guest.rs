//! Fits a DataFusion context of the caller's own with the remedies and warnings that klogq's engine has.

use std::cell::Cell;
use std::sync::Arc;

use datafusion::common::Result;
use datafusion::common::config::ConfigOptions;
use datafusion::execution::SessionStateBuilder;
use datafusion::logical_expr::LogicalPlan;
use datafusion::logical_expr::planner::{PlannedRelation, RelationPlanner, RelationPlannerContext, RelationPlanning};
use datafusion::optimizer::{Analyzer, AnalyzerRule};
use datafusion::prelude::SessionContext;
use datafusion::sql::sqlparser::ast::TableFactor;

use super::{warnings, with_rules};
use crate::monitor::Monitor;
use crate::remedies;

/// Keeps the context's own tables, functions and rules.
pub fn add_remedies(context: &SessionContext, monitor: Arc<Monitor>) {
    let state = context.state_ref();
    let mut state = state.write();
    let builder = SessionStateBuilder::new_from_existing(state.clone()).with_session_id(state.session_id().to_owned());
    let mut builder = remedies::install_local(with_rules(builder));
    // The first rule repairs what the rewrites of functions have broken.
    builder.analyzer().get_or_insert_with(Analyzer::new).rules.insert(1, Arc::new(Prepare(monitor)));
    builder.relation_planners().get_or_insert_default().insert(0, Arc::new(WithoutFalseKeys));
    *state = builder.build();
}

/// Corrects what is known of the keys of each input, as klogq's own dialect does for those of a grouping.
#[derive(Debug)]
struct WithoutFalseKeys;

impl RelationPlanner for WithoutFalseKeys {
    fn plan_relation(&self, input: TableFactor, context: &mut dyn RelationPlannerContext) -> Result<RelationPlanning> {
        // `context.plan` first offers the same input to this planner again.
        thread_local!(static IS_OFFERED_AGAIN: Cell<bool> = const { Cell::new(false) });
        if IS_OFFERED_AGAIN.take() || !matches!(input, TableFactor::Table { .. } | TableFactor::Derived { .. }) {
            return Ok(RelationPlanning::Original(Box::new(input)));
        }
        IS_OFFERED_AGAIN.set(true);
        let plan = context.plan(input);
        IS_OFFERED_AGAIN.set(false);
        Ok(RelationPlanning::Planned(Box::new(PlannedRelation::new(remedies::hide_false_keys(plan?)?, None))))
    }
}

/// The steps that the engine takes itself between planning a statement and running it.
#[derive(Debug)]
struct Prepare(Arc<Monitor>);

impl AnalyzerRule for Prepare {
    fn name(&self) -> &str {
        "klogq_prepare"
    }

    fn analyze(&self, plan: LogicalPlan, _: &ConfigOptions) -> Result<LogicalPlan> {
        warnings::check(&plan, &self.0)?;
        remedies::for_plain_sql(plan)
    }
}
