//! Takes the calls of `saved()` and of macros out of FROM, and puts their plans in their places.

use std::ops::ControlFlow;

use datafusion::error::DataFusionError;
use datafusion::logical_expr::LogicalPlan;
use datafusion::logical_expr::planner::{PlannedRelation, RelationPlanner, RelationPlannerContext, RelationPlanning};
use datafusion::sql::sqlparser::ast::{
    Expr, FunctionArg, FunctionArgExpr, Ident, ObjectName, Query, TableAlias, TableFactor, VisitorMut, With,
};

use super::dialect::walk::has_part;
use super::macros::{Macros, SAVED};
use super::statement::{Statement, selection};
use super::substitution::key;

/// A call in FROM is replaced by a table whose name is this and a number.
const PART: &str = "__part_";

/// Collects the calls of macros and of `saved()` in FROM, and leaves a numbered table in the place of each.
struct CallFinder<'a> {
    macros: &'a Macros,
    calls: Vec<(String, Vec<FunctionArg>)>,
    /// For each query that the visit is in, its WITH and how many of the queries in that have been passed.
    scopes: Vec<(Option<With>, usize)>,
}

/// Returns the name and the arguments of each call. The table that takes its place has its index.
pub fn take_from(statement: &mut Statement, macros: &Macros) -> Vec<(String, Vec<FunctionArg>)> {
    let mut finder = CallFinder { macros, calls: Vec::new(), scopes: Vec::new() };
    let _ = statement.visit(&mut finder);
    finder.calls
}

pub fn has_subquery(expr: &Expr) -> bool {
    has_part(expr, &|part| matches!(part, Expr::Subquery(_) | Expr::Exists { .. } | Expr::InSubquery { .. }))
}

impl CallFinder<'_> {
    /// An argument is planned apart from its caller, so it takes along the WITH names that it could use.
    fn enclose(&self, argument: &mut FunctionArg) {
        let (FunctionArg::Named { arg, .. } | FunctionArg::ExprNamed { arg, .. } | FunctionArg::Unnamed(arg)) =
            argument;
        let FunctionArgExpr::Expr(value) = arg else { return };
        for (with, passed) in self.scopes.iter().rev() {
            if let Some(with) = with.as_ref().filter(|_| *passed > 0 && has_subquery(value)) {
                let cte_tables = with.cte_tables.iter().take(*passed).cloned().collect();
                let mut query = selection(value.clone());
                query.with = Some(With { cte_tables, ..with.clone() });
                *value = Expr::Subquery(query);
            }
        }
    }
}

impl VisitorMut for CallFinder<'_> {
    type Break = ();

    fn pre_visit_query(&mut self, query: &mut Query) -> ControlFlow<()> {
        self.scopes.push((query.with.clone(), 0));
        ControlFlow::Continue(())
    }

    /// The first queries in a query are those of its WITH.
    fn post_visit_query(&mut self, _: &mut Query) -> ControlFlow<()> {
        self.scopes.pop();
        self.scopes.last_mut().into_iter().for_each(|(_, passed)| *passed += 1);
        ControlFlow::Continue(())
    }

    fn pre_visit_table_factor(&mut self, table: &mut TableFactor) -> ControlFlow<()> {
        let TableFactor::Table { name, args, alias, .. } = table else { return ControlFlow::Continue(()) };
        let function = key(name);
        let is_ours = function == SAVED || self.macros.names().any(|known| *known == function);
        if let Some(mut arguments) = args.take_if(|_| is_ours) {
            let own_name = arguments.args.first().filter(|_| function == SAVED).map(ToString::to_string);
            let own_name = own_name.map_or_else(|| function.clone(), |name| name.trim_matches('\'').to_owned());
            let own_name = Ident::with_quote('"', own_name);
            alias.get_or_insert(TableAlias { explicit: true, name: own_name, columns: Vec::new(), at: None });
            *name = ObjectName::from(Ident::new(format!("{PART}{}", self.calls.len())));
            arguments.args.iter_mut().for_each(|argument| self.enclose(argument));
            self.calls.push((function, arguments.args));
        }
        ControlFlow::Continue(())
    }
}

/// Gives the planner the plans of the numbered tables.
#[derive(Debug)]
pub struct Parts(pub Vec<LogicalPlan>);

impl RelationPlanner for Parts {
    fn plan_relation(
        &self,
        table: TableFactor,
        _: &mut dyn RelationPlannerContext,
    ) -> Result<RelationPlanning, DataFusionError> {
        if let TableFactor::Table { name, alias, .. } = &table
            && let Some(plan) =
                name.to_string().strip_prefix(PART).and_then(|number| self.0.get(number.parse::<usize>().ok()?))
        {
            return Ok(RelationPlanning::Planned(Box::new(PlannedRelation::new(plan.clone(), alias.clone()))));
        }
        Ok(RelationPlanning::Original(Box::new(table)))
    }
}
