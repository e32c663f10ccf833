//! Corrects what is known of the keys of a grouped SELECT's inputs, before that SELECT is planned.
//!
//! DataFusion's planner adds to a GROUP BY every column that it believes the keys to settle, and no later
//! step could tell those from the user's. So each input is put in brackets, which [`GroupedInputs`] plans.

use datafusion::common::Result;
use datafusion::logical_expr::planner::{PlannedRelation, RelationPlanner, RelationPlannerContext, RelationPlanning};
use datafusion::sql::sqlparser::ast::{Select, TableFactor, TableWithJoins};

use crate::remedies;

pub fn mark(select: &mut Select) {
    select.from.iter_mut().for_each(put_in_brackets);
}

fn put_in_brackets(table: &mut TableWithJoins) {
    for input in table.joins.iter_mut().map(|join| &mut join.relation).chain([&mut table.relation]) {
        match input {
            TableFactor::NestedJoin { table_with_joins, .. } => put_in_brackets(table_with_joins),
            TableFactor::Table { args: None, .. } | TableFactor::Derived { lateral: false, .. } => {
                let alone = TableWithJoins { relation: input.clone(), joins: Vec::new() };
                *input = TableFactor::NestedJoin { table_with_joins: Box::new(alone), alias: None };
            }
            _ => {}
        }
    }
}

#[derive(Debug)]
pub struct GroupedInputs;

impl RelationPlanner for GroupedInputs {
    fn plan_relation(&self, input: TableFactor, context: &mut dyn RelationPlannerContext) -> Result<RelationPlanning> {
        match input {
            TableFactor::NestedJoin { table_with_joins, alias: None } if table_with_joins.joins.is_empty() => {
                let plan = remedies::hide_false_keys(context.plan(table_with_joins.relation)?)?;
                Ok(RelationPlanning::Planned(Box::new(PlannedRelation::new(plan, None))))
            }
            other => Ok(RelationPlanning::Original(Box::new(other))),
        }
    }
}
