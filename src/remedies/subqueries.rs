//! `IN` and `EXISTS` subqueries, which DataFusion turns into joins that do not always mean the same.

use std::sync::Arc;

use datafusion::common::tree_node::{Transformed, TransformedResult, TreeNode, TreeNodeRecursion};
use datafusion::common::{DFSchema, Result, ScalarValue, not_impl_err};
use datafusion::functions_aggregate::expr_fn::count;
use datafusion::logical_expr::expr::{Exists, InSubquery, SetComparison, SetQuantifier};
use datafusion::logical_expr::{
    BinaryExpr, Distinct, Expr, ExprSchemable, FetchType, LogicalPlan, LogicalPlanBuilder, Operator, SkipType,
    Subquery, binary_expr, exists, ident, in_subquery, lit, scalar_subquery,
};

use super::map_expressions;

/// A name for a subquery's column that cannot clash with a name of the outer query.
const ITEM: &str = "__item";

pub fn remedy(node: LogicalPlan) -> Result<LogicalPlan> {
    if let LogicalPlan::Subquery(subquery) = &node {
        refuse_misplaced_correlation(&subquery.subquery)?;
    }
    let is_filter = matches!(node, LogicalPlan::Filter(_));
    let is_output = matches!(node, LogicalPlan::Projection(_));
    map_expressions(node, |expr, schema| {
        let expr = rewrite(expr, is_filter, schema)?;
        if is_output { expr.transform_up(|part| as_count(part, schema)).data() } else { Ok(expr) }
    })
}

/// `null_is_false` holds in a condition under nothing but AND and OR.
fn rewrite(expr: Expr, null_is_false: bool, schema: &DFSchema) -> Result<Expr> {
    let is_logic = matches!(expr, Expr::BinaryExpr(BinaryExpr { op: Operator::And | Operator::Or, .. }));
    let in_child = |child| rewrite(child, null_is_false && is_logic, schema).map(Transformed::yes);
    match expr.map_children(in_child).data()? {
        Expr::Exists(Exists { subquery, negated }) => Ok(negate_if(negated, has_rows(subquery.subquery)?)),
        Expr::InSubquery(InSubquery { expr, subquery, negated }) => {
            let test = matches_any(*expr, Operator::Eq, subquery, null_is_false && !negated, schema)?;
            Ok(negate_if(negated, test))
        }
        Expr::SetComparison(SetComparison { expr, subquery, op, quantifier }) => match (quantifier, op.negate()) {
            (SetQuantifier::All, Some(opposite)) => Ok(!matches_any(*expr, opposite, subquery, false, schema)?),
            (SetQuantifier::All, None) => not_impl_err!("{op} ALL"),
            (SetQuantifier::Any, _) => matches_any(*expr, op, subquery, null_is_false, schema),
        },
        other => Ok(other),
    }
}

/// `value op ANY (subquery)`, of which IN is one case. A join only tells whether there is a match.
/// Without one, the answer is NULL if the subquery has a NULL, or if `value` is NULL and it has any row.
fn matches_any(value: Expr, op: Operator, subquery: Subquery, null_is_false: bool, schema: &DFSchema) -> Result<Expr> {
    if is_correlated_total(&subquery.subquery) {
        let rows = subquery.subquery;
        let matches = binary_expr(value, op, scalar_subquery(Arc::clone(&rows)));
        return Ok(if has_having(&rows) { matches.and(has_rows(rows)?) } else { matches });
    }
    let item = Expr::Column(subquery.subquery.schema().qualified_field(0).into());
    let source = LogicalPlanBuilder::from(subquery.subquery);
    let rows = source.clone().project([item.clone().alias(ITEM)])?;
    // The join visits every pair of equal values, so repeats on both sides would cost their product.
    let without_repeats =
        if is_correlated(source.plan()) { source } else { source.distinct()? }.project([item.alias(ITEM)])?;
    let has_row_where = |test: Expr| has_rows(Arc::new(rows.clone().filter(test)?.build()?));
    let has_match = match op {
        Operator::Eq if value.any_column_refs() => in_subquery(value.clone(), Arc::new(without_repeats.build()?)),
        _ => has_row_where(binary_expr(from_outside(value.clone(), schema)?, op, ident(ITEM)))?,
    };
    if null_is_false || !value.nullable(schema)? && !rows.schema().field(0).is_nullable() {
        return Ok(has_match);
    }
    let has_any = has_rows(Arc::new(rows.plan().clone()))?;
    let is_unknown = has_row_where(ident(ITEM).is_null())?.or(value.is_null().and(has_any));
    Ok(has_match.or(is_unknown.and(lit(ScalarValue::Boolean(None)))))
}

/// Makes an expression over the outer row usable inside a subquery.
fn from_outside(value: Expr, schema: &DFSchema) -> Result<Expr> {
    let refer = |part: Expr| match part {
        Expr::Column(column) => {
            let field = Arc::clone(schema.qualified_field_from_column(&column)?.1);
            Ok(Transformed::yes(Expr::OuterReferenceColumn(field, column)))
        }
        _ => Ok(Transformed::no(part)),
    };
    value.transform_up(refer).data()
}

/// DataFusion plans IN and EXISTS only in a filter. In a SELECT list, a count of the matches serves.
fn as_count(test: Expr, schema: &DFSchema) -> Result<Transformed<Expr>> {
    let (matches, negated) = match test {
        Expr::Exists(test) => (LogicalPlanBuilder::from(test.subquery.subquery), test.negated),
        Expr::InSubquery(test) => {
            let is_equal = ident(ITEM).eq(from_outside(*test.expr, schema)?);
            (LogicalPlanBuilder::from(test.subquery.subquery).filter(is_equal)?, test.negated)
        }
        _ => return Ok(Transformed::no(test)),
    };
    Ok(Transformed::yes(negate_if(negated, has_more_than(0, matches)?)))
}

fn negate_if(negated: bool, test: Expr) -> Expr {
    if negated { !test } else { test }
}

fn has_more_than(number: usize, rows: LogicalPlanBuilder) -> Result<Expr> {
    let total = rows.aggregate(Vec::<Expr>::new(), [count(lit(1))])?.build()?;
    Ok(scalar_subquery(Arc::new(total)).gt(lit(number as i64)))
}

/// `EXISTS (rows)`. As a join, a correlated one loses its OFFSET, and a total of no rows goes missing.
fn has_rows(rows: Arc<LogicalPlan>) -> Result<Expr> {
    if !is_correlated(&rows) {
        return Ok(exists(Arc::new(LogicalPlanBuilder::from(rows).limit(0, Some(1))?.build()?)));
    }
    match rows.as_ref() {
        LogicalPlan::Limit(limit) => match (limit.get_skip_type()?, limit.get_fetch_type()?) {
            (_, FetchType::Literal(Some(0))) => Ok(lit(false)),
            (SkipType::Literal(0), FetchType::Literal(_)) => has_rows(Arc::clone(&limit.input)),
            (SkipType::Literal(skip), FetchType::Literal(_)) if !is_correlated_total(&limit.input) => {
                has_more_than(skip, LogicalPlanBuilder::from(Arc::clone(&limit.input)))
            }
            _ => not_impl_err!("this LIMIT in a subquery that refers to the outer row; write it as a join"),
        },
        // The order does not decide whether there are rows.
        LogicalPlan::Sort(sort) => has_rows(Arc::clone(&sort.input)),
        LogicalPlan::Projection(projection) => has_rows(Arc::clone(&projection.input)),
        _ if !is_correlated_total(&rows) => Ok(exists(rows)),
        LogicalPlan::Aggregate(_) => Ok(lit(true)),
        LogicalPlan::Filter(having) => {
            let totals = LogicalPlanBuilder::from(Arc::clone(&having.input));
            let passes = totals.project([having.predicate.clone().alias(ITEM)])?.build()?;
            Ok(scalar_subquery(Arc::new(passes)).is_true())
        }
        _ => not_impl_err!("this aggregate in a subquery that refers to the outer row; write it as a join"),
    }
}

pub fn is_correlated(plan: &LogicalPlan) -> bool {
    !plan.all_out_ref_exprs().is_empty()
}

/// Whether `plan` is the one row of a correlated aggregate without GROUP BY, or is made from it.
fn is_correlated_total(plan: &LogicalPlan) -> bool {
    match (plan, &plan.inputs()[..]) {
        (LogicalPlan::Aggregate(aggregate), _) if aggregate.group_expr.is_empty() => is_correlated(plan),
        (_, [input]) => is_correlated_total(input),
        _ => false,
    }
}

fn has_having(plan: &LogicalPlan) -> bool {
    match (plan, &plan.inputs()[..]) {
        (LogicalPlan::Filter(_), _) => true,
        (LogicalPlan::Aggregate(_), _) => false,
        (_, inputs) => inputs.iter().any(|input| has_having(input)),
    }
}

/// DataFusion lifts the condition on the outer row to the top of the subquery, also past steps that
/// must see only the rows that pass it.
fn refuse_misplaced_correlation(subquery: &LogicalPlan) -> Result<()> {
    let check = |node: &LogicalPlan| {
        let step = match node {
            LogicalPlan::Window(_) => "a window function",
            LogicalPlan::Limit(_) if !std::ptr::eq(node, subquery) => "an inner LIMIT",
            LogicalPlan::Aggregate(aggregate) if matches!(aggregate.group_expr[..], [Expr::GroupingSet(_)]) => "ROLLUP",
            LogicalPlan::Distinct(Distinct::On(_)) => "DISTINCT ON",
            _ => return Ok(TreeNodeRecursion::Continue),
        };
        match is_correlated(node) {
            true => not_impl_err!("{step} in a subquery that refers to the outer row; write it as a join"),
            false => Ok(TreeNodeRecursion::Jump),
        }
    };
    subquery.apply(check).map(drop)
}
