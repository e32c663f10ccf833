//! The order of rows, which DataFusion keeps only for the outermost ORDER BY.
//!
//! A table's rows are in file order, and a subquery's or a view's are in the order of its ORDER BY.
//! That order holds through filters, windows and UNION ALL, until a join or a grouping ends it. It
//! matters to the result, to LIMIT, and to functions such as `first` and `lag`.

use std::sync::Arc;

use datafusion::common::Result;
use datafusion::common::tree_node::{Transformed, TransformedResult, TreeNode};
use datafusion::execution::SessionState;
use datafusion::functions_window::row_number::row_number;
use datafusion::logical_expr::expr::WindowFunction;
use datafusion::logical_expr::{
    Aggregate, DdlStatement, Distinct, Expr, LogicalPlan, LogicalPlanBuilder, Union, WindowFrameUnits, ident, lit,
};

const POSITION: &str = "__position";
const BRANCH: &str = "__branch";

/// Spells out every order that matters, and returns the plan with the state to run it in.
pub fn keep_order(plan: LogicalPlan, mut state: SessionState) -> Result<(LogicalPlan, SessionState)> {
    let (plan, needs_file_order) = spell_out(plan)?;
    if needs_file_order {
        // A scan for one partition gives its rows in file order, and still reads on every thread.
        state.config_mut().options_mut().execution.target_partitions = 1;
    }
    Ok((plan, state))
}

/// Also returns whether anything depends on the order of a table's own rows.
pub fn spell_out(plan: LogicalPlan) -> Result<(LogicalPlan, bool)> {
    let mut keeper = Keeper { needs_file_order: false };
    Ok((keeper.visit(plan, true)?, keeper.needs_file_order))
}

struct Keeper {
    needs_file_order: bool,
}

impl Keeper {
    /// `matters` says whether anything depends on the order of this node's rows.
    fn visit(&mut self, plan: LogicalPlan, matters: bool) -> Result<LogicalPlan> {
        let plan = plan.map_subqueries(|subquery| self.visit(subquery, false).map(Transformed::yes))?.data;
        let input_matters = match &plan {
            // A view is planned as part of each statement that reads it.
            LogicalPlan::Ddl(DdlStatement::CreateView(_)) => return Ok(plan),
            LogicalPlan::Sort(sort) if !matters && sort.fetch.is_none() => {
                return self.visit(sort.input.as_ref().clone(), false);
            }
            LogicalPlan::Window(_) => return self.visit_windows(plan, matters),
            // EXECUTE is a statement that does not show which tables it reads.
            LogicalPlan::TableScan(_) | LogicalPlan::Statement(_) => {
                self.needs_file_order |= matters;
                matters
            }
            LogicalPlan::Limit(_) => true,
            LogicalPlan::Aggregate(aggregate) => aggregate.aggr_expr.iter().any(takes_input_order),
            LogicalPlan::Distinct(Distinct::On(distinct)) => distinct.sort_expr.is_none(),
            LogicalPlan::Sort(_) | LogicalPlan::Join(_) | LogicalPlan::Distinct(_) | LogicalPlan::RecursiveQuery(_) => {
                false
            }
            _ => matters,
        };
        match plan.map_children(|input| self.visit(input, input_matters).map(Transformed::yes))?.data {
            LogicalPlan::Union(union) if matters => one_after_another(union),
            LogicalPlan::Aggregate(aggregate) if input_matters && sorts_its_input(&aggregate) => by_position(aggregate),
            plan if matters && has_subquery_join(&plan)? && has_order(&plan) => sorted_back(plan),
            plan => Ok(plan),
        }
    }

    /// Windows sort their input. Numbering it first lets ties be broken, and the order be restored.
    fn visit_windows(&mut self, plan: LogicalPlan, matters: bool) -> Result<LogicalPlan> {
        let mut calls = Vec::new();
        let mut input = &plan;
        while let LogicalPlan::Window(window) = input {
            calls.extend(window.window_expr.iter().cloned());
            input = &window.input;
        }
        let input_matters = (matters || calls.iter().any(takes_input_order)) && has_order(input);
        let sorts = |call: &Expr| matches!(call, Expr::WindowFunction(call) if call.params.partition_by.len() + call.params.order_by.len() > 0);
        if !input_matters || !calls.iter().any(sorts) {
            return plan.map_children(|input| self.visit(input, input_matters).map(Transformed::yes)).data();
        }
        let original_name = |call: &Expr| call.schema_name().to_string();
        let tie_broken: Vec<_> = calls.iter().cloned().map(break_ties).collect();
        let output = plan.schema().columns().into_iter().map(|column| {
            match calls.iter().position(|call| original_name(call) == column.name) {
                Some(index) => ident(original_name(&tie_broken[index])).alias(column.name),
                None => Expr::Column(column),
            }
        });
        let input = numbered(self.visit(input.clone(), true)?)?.build()?;
        let mut builder = LogicalPlanBuilder::from(LogicalPlanBuilder::window_plan(input, tie_broken.clone())?);
        if matters {
            builder = builder.sort_by([ident(POSITION)])?;
        }
        builder.project(output)?.build()
    }
}

fn has_order(plan: &LogicalPlan) -> bool {
    match plan {
        LogicalPlan::Sort(_) | LogicalPlan::Union(_) | LogicalPlan::Distinct(Distinct::On(_)) => true,
        LogicalPlan::Join(_) | LogicalPlan::Aggregate(_) | LogicalPlan::Distinct(_) => false,
        LogicalPlan::EmptyRelation(_) => false,
        _ => plan.inputs().into_iter().all(has_order),
    }
}

/// Whether the value of an aggregate or a window function depends on an order that it does not give.
fn takes_input_order(call: &Expr) -> bool {
    match call {
        Expr::Alias(alias) => takes_input_order(&alias.expr),
        Expr::AggregateFunction(call) => call.params.order_by.is_empty() && picks_by_position(call.func.name()),
        Expr::WindowFunction(call) => call.params.order_by.is_empty() && depends_on_ties(call),
        _ => false,
    }
}

fn picks_by_position(function: &str) -> bool {
    matches!(function, "first_value" | "last_value" | "nth_value" | "array_agg" | "string_agg")
}

/// Whether the order among rows with equal keys matters, and can be fixed without changing the frame.
fn depends_on_ties(call: &WindowFunction) -> bool {
    let frame = &call.params.window_frame;
    let is_whole_partition = frame.start_bound.is_unbounded() && frame.end_bound.is_unbounded();
    match call.fun.name() {
        "row_number" | "lag" | "lead" | "ntile" => true,
        "rank" | "dense_rank" | "percent_rank" | "cume_dist" => false,
        name if is_whole_partition => picks_by_position(name),
        _ => frame.units == WindowFrameUnits::Rows,
    }
}

fn break_ties(mut expr: Expr) -> Expr {
    if let Expr::WindowFunction(call) = &mut expr
        && depends_on_ties(call)
    {
        call.params.order_by.push(ident(POSITION).sort(true, false));
    }
    expr
}

fn numbered(plan: LogicalPlan) -> Result<LogicalPlanBuilder> {
    LogicalPlanBuilder::from(plan).window([row_number().alias(POSITION)])
}

fn sorts_its_input(aggregate: &Aggregate) -> bool {
    let is_ordered = |call: &Expr| matches!(call.clone().unalias(), Expr::AggregateFunction(call) if !call.params.order_by.is_empty());
    aggregate.aggr_expr.iter().any(is_ordered) && has_order(&aggregate.input)
}

/// One call with an ORDER BY sorts the input of all the others, so `first` has to name its own order.
fn by_position(aggregate: Aggregate) -> Result<LogicalPlan> {
    let in_input_order = |call: Expr| {
        let name = call.schema_name().to_string();
        match call.clone().unalias() {
            Expr::AggregateFunction(mut function) if takes_input_order(&call) && !function.params.distinct => {
                function.params.order_by.push(ident(POSITION).sort(true, false));
                Expr::AggregateFunction(function).alias(name)
            }
            _ => call,
        }
    };
    let input = Arc::new(numbered(Arc::unwrap_or_clone(aggregate.input))?.build()?);
    let calls = aggregate.aggr_expr.into_iter().map(in_input_order).collect();
    Aggregate::try_new(input, aggregate.group_expr, calls).map(LogicalPlan::Aggregate)
}

/// The branches of a UNION ALL run at the same time, so their rows would interleave.
fn one_after_another(union: Union) -> Result<LogicalPlan> {
    let output = union.schema.columns();
    let mut branches = Vec::new();
    for (index, branch) in (0_i64..).zip(union.inputs) {
        let columns = branch.schema().columns().into_iter().map(Expr::Column);
        let columns = columns.chain([lit(index).alias(BRANCH), ident(POSITION)]);
        branches.push(Arc::new(numbered(Arc::unwrap_or_clone(branch))?.project(columns)?.build()?));
    }
    let sorted = LogicalPlanBuilder::from(LogicalPlan::Union(Union::try_new_with_loose_types(branches)?))
        .sort_by([ident(BRANCH), ident(POSITION)])?;
    let named = sorted.schema().columns().into_iter().zip(output);
    sorted.project(named.map(|(column, name)| Expr::Column(column).alias_qualified(name.relation, name.name)))?.build()
}

/// Whether a filter or a projection has a subquery that will be planned as a join.
fn has_subquery_join(plan: &LogicalPlan) -> Result<bool> {
    let is_join = |expr: &Expr| {
        Ok(match expr {
            Expr::ScalarSubquery(subquery) => !subquery.outer_ref_columns.is_empty(),
            _ => matches!(expr, Expr::Exists(_) | Expr::InSubquery(_) | Expr::SetComparison(_)),
        })
    };
    match plan {
        LogicalPlan::Filter(filter) => filter.predicate.exists(is_join),
        LogicalPlan::Projection(projection) => {
            projection.expr.iter().try_fold(false, |found, expr| Ok(found || expr.exists(is_join)?))
        }
        _ => Ok(false),
    }
}

/// Numbers the input of a filter or a projection, and sorts its output by those numbers.
fn sorted_back(plan: LogicalPlan) -> Result<LogicalPlan> {
    let output = plan.schema().columns().into_iter().map(Expr::Column);
    let builder = match plan {
        LogicalPlan::Filter(filter) => numbered(Arc::unwrap_or_clone(filter.input))?.filter(filter.predicate)?,
        LogicalPlan::Projection(projection) => numbered(Arc::unwrap_or_clone(projection.input))?
            .project(projection.expr.into_iter().chain([ident(POSITION)]))?,
        _ => return Ok(plan),
    };
    builder.sort_by([ident(POSITION)])?.project(output)?.build()
}
