//! Refusals for a context of the caller's own, which parses SQL without klogq's dialect.
//!
//! klogq's engine corrects these forms in the parsed statement. Once DataFusion has planned them, it is
//! no longer known what was written, so all that can be done is to refuse them.

use datafusion::common::tree_node::{TreeNode, TreeNodeRecursion};
use datafusion::common::{Column, Result, not_impl_err};
use datafusion::logical_expr::{
    Aggregate, BinaryExpr, Cast, Expr, Filter, JoinConstraint, JoinType, LogicalPlan, Operator, TryCast, Window,
};

pub fn refuse(plan: &LogicalPlan) -> Result<()> {
    let check = |node: &LogicalPlan| match problem(node)? {
        Some(problem) => not_impl_err!("in a context of your own, {problem}, or run the statement with Session::sql"),
        None => Ok(TreeNodeRecursion::Continue),
    };
    plan.apply_with_subqueries(check).map(drop)
}

fn problem(node: &LogicalPlan) -> Result<Option<&'static str>> {
    let mut found = None;
    node.apply_expressions(|expr| {
        expr.apply(|part| {
            found = found.or(misread(part));
            Ok(TreeNodeRecursion::Continue)
        })
    })?;
    Ok(match node {
        LogicalPlan::Aggregate(aggregate) if groups_by_cast_of_key(aggregate) => {
            Some("a cast of a unique column is taken for the column in GROUP BY; give the cast a name in a subquery")
        }
        LogicalPlan::Sort(sort) if shadows_grouped_cast(&sort.input) => {
            Some("ORDER BY takes an alias for the cast of a column of that name; choose another alias")
        }
        _ if uses_half_of_key(node) => {
            Some("the USING column of an outer join is taken from one side; write ON and coalesce")
        }
        _ => found,
    })
}

fn misread(expr: &Expr) -> Option<&'static str> {
    match expr {
        Expr::SimilarTo(_) => Some("SIMILAR TO takes its pattern for a regular expression; write LIKE"),
        Expr::ScalarFunction(call) if matches!(call.name(), "json_get" | "json_as_text") => {
            let is_joined = |key: &Expr| matches!(key, Expr::BinaryExpr(BinaryExpr { op: Operator::StringConcat, .. }));
            call.args.iter().any(is_joined).then_some("|| binds tighter than ->>; write (json ->> 'key') || text")
        }
        _ => None,
    }
}

fn cast_column(expr: &Expr) -> Option<&Column> {
    match expr {
        Expr::Cast(Cast { expr, .. }) | Expr::TryCast(TryCast { expr, .. }) => expr.try_as_col(),
        _ => None,
    }
}

/// Whether `select` groups by the cast of a column, and gives that column's name to something else.
fn shadows_grouped_cast(select: &LogicalPlan) -> bool {
    let LogicalPlan::Projection(projection) = select else { return false };
    let shadows = |column: &Column| {
        projection.expr.iter().any(|item| {
            matches!(item, Expr::Alias(alias) if alias.name == column.name && alias.expr.try_as_col() != Some(column))
        })
    };
    let mut input = &*projection.input;
    while let LogicalPlan::Filter(Filter { input: below, .. }) | LogicalPlan::Window(Window { input: below, .. }) =
        input
    {
        input = below;
    }
    matches!(input, LogicalPlan::Aggregate(grouping) if grouping.group_expr.iter().filter_map(cast_column).any(shadows))
}

fn groups_by_cast_of_key(aggregate: &Aggregate) -> bool {
    let schema = aggregate.input.schema();
    let is_key = |index| schema.functional_dependencies().iter().any(|key| key.source_indices.contains(&index));
    let mut cast = aggregate.group_expr.iter().filter_map(cast_column);
    cast.any(|column| schema.maybe_index_of_column(column).is_some_and(is_key))
}

/// Whether `node` reads the key of a side that an outer join below it pads with NULLs, and not the other side's.
fn uses_half_of_key(node: &LogicalPlan) -> bool {
    let expressions = node.expressions();
    let reads = |column: &Column| expressions.iter().any(|expr| expr.column_refs().contains(column));
    // A bare name is taken from the left side. Only `*` takes it from the right.
    let lists = |column: &Column| {
        matches!(node, LogicalPlan::Projection(_)) && expressions.iter().any(|expr| expr.try_as_col() == Some(column))
    };
    let mut below = node.inputs();
    while let Some(input) = below.pop() {
        if let LogicalPlan::Join(join) = input
            && join.join_constraint == JoinConstraint::Using
        {
            let pads_left = matches!(join.join_type, JoinType::Right | JoinType::Full);
            let pads_right = matches!(join.join_type, JoinType::Left | JoinType::Full);
            let mut keys = join.on.iter().filter_map(|(left, right)| left.try_as_col().zip(right.try_as_col()));
            let is_half =
                |(left, right)| pads_left && reads(left) && !reads(right) || pads_right && lists(right) && !reads(left);
            if !matches!(node, LogicalPlan::Join(_)) && keys.any(is_half) {
                return true;
            }
        }
        if matches!(input, LogicalPlan::Join(_) | LogicalPlan::Filter(_) | LogicalPlan::Window(_)) {
            below.extend(input.inputs());
        }
    }
    false
}
