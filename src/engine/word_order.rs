//! Makes ranges, `min` and `max` follow the order of a column's words, and not that of their letters.
//!
//! By their letters, `severity >= 'WARNING'` would leave out `ERROR`. The column stays plain text, as it
//! is in an export, so the plan is rewritten.

use std::sync::Arc;

use datafusion::common::config::ConfigOptions;
use datafusion::common::tree_node::{Transformed, TransformedResult, TreeNode};
use datafusion::common::{DFSchema, Result, plan_err};
use datafusion::logical_expr::expr::ScalarFunction;
use datafusion::logical_expr::{
    Between, BinaryExpr, Case, Expr, ExprSchemable, LogicalPlan, Operator, Projection, binary_expr, lit, when,
};
use datafusion::optimizer::AnalyzerRule;

use super::lineage::Scope;
use super::warnings::advice;
use crate::functions::text;
use crate::remedies::map_expressions;
use crate::tables::{ColumnInfo, Table};

type Words = &'static [&'static str];

#[derive(Debug)]
pub struct WordOrder;

impl AnalyzerRule for WordOrder {
    fn name(&self) -> &str {
        "klogq_word_order"
    }

    fn analyze(&self, plan: LogicalPlan, _: &ConfigOptions) -> Result<LogicalPlan> {
        plan.transform_up_with_subqueries(|node| rewrite_node(node).map(Transformed::yes)).data()
    }
}

fn rewrite_node(node: LogicalPlan) -> Result<LogicalPlan> {
    let inputs: Vec<_> = node.inputs().into_iter().cloned().collect();
    let scope = Scope::over(inputs.iter().collect());
    let calls = match &node {
        LogicalPlan::Aggregate(aggregate) => &aggregate.aggr_expr[..],
        LogicalPlan::Window(window) => &window.window_expr,
        _ => &[],
    };
    let extremes: Vec<_> =
        calls.iter().map(|call| order_of(extreme_of(&mut call.clone().unalias())?, &scope)).collect();
    let rewrite_all = |expr: Expr, schema: &DFSchema| {
        expr.transform_up(|part| rewrite(part, schema, &scope).map(Transformed::yes)).data()
    };
    let node = map_expressions(node, rewrite_all)?;
    if extremes.iter().all(Option::is_none) {
        return Ok(node);
    }
    // The calls are the last columns of their node, and those that now give keys have to give words again.
    let columns = node.schema().columns();
    let orders = std::iter::repeat_n(None, columns.len() - extremes.len()).chain(extremes);
    let output = columns.into_iter().zip(orders).map(|(column, words)| match words {
        Some(words) => from_key(Expr::Column(column.clone()), words).alias(column.name),
        None => Expr::Column(column),
    });
    Projection::try_new(output.collect(), Arc::new(node)).map(LogicalPlan::Projection)
}

fn rewrite(mut expr: Expr, schema: &DFSchema, scope: &Scope<'_>) -> Result<Expr> {
    use Operator::{Gt, GtEq, Lt, LtEq};
    if let Some(value) = extreme_of(&mut expr)
        && let Some(words) = order_of(value, scope)
    {
        *value = to_key(std::mem::take(value), words);
    }
    // `arg_max` is planned as `first_value` with an ORDER BY.
    if let Expr::AggregateFunction(call) = &mut expr
        && matches!(call.func.name(), "first_value" | "last_value")
    {
        for key in &mut call.params.order_by {
            key.expr = order_of(&key.expr, scope).into_iter().fold(key.expr.clone(), to_key);
        }
    }
    let compare = |left: &Expr, op, right: &Expr| compare(left, op, right, schema, scope);
    let rewritten = match &expr {
        Expr::BinaryExpr(BinaryExpr { left, op: op @ (Lt | LtEq | Gt | GtEq), right }) => compare(left, *op, right)?,
        Expr::Between(Between { expr: value, negated, low, high }) => {
            match (compare(value, GtEq, low)?, compare(value, LtEq, high)?) {
                (None, None) => None,
                (above, below) => {
                    let plain = |op, bound: &Expr| binary_expr(Expr::clone(value), op, bound.clone());
                    let within =
                        above.unwrap_or_else(|| plain(GtEq, low)).and(below.unwrap_or_else(|| plain(LtEq, high)));
                    Some(if *negated { !within } else { within })
                }
            }
        }
        Expr::ScalarFunction(ScalarFunction { func, args }) if matches!(func.name(), "greatest" | "least") => {
            let words = args.iter().find_map(|value| order_of(value, scope));
            words.map(|words| {
                from_key(func.call(args.iter().map(|value| to_key(value.clone(), words)).collect()), words)
            })
        }
        _ => None,
    };
    Ok(rewritten.unwrap_or(expr))
}

/// The value whose least or greatest is asked for, if `call` is `min` or `max`.
fn extreme_of(call: &mut Expr) -> Option<&mut Expr> {
    match call {
        Expr::AggregateFunction(call) if matches!(call.func.name(), "min" | "max") => call.params.args.first_mut(),
        Expr::WindowFunction(call) if matches!(call.fun.name(), "min" | "max") => call.params.args.first_mut(),
        _ => None,
    }
}

/// Returns `None` if the letters decide.
fn compare(left: &Expr, op: Operator, right: &Expr, schema: &DFSchema, scope: &Scope<'_>) -> Result<Option<Expr>> {
    let (value, op, word) = match (text(left), op.swap(), text(right)) {
        (None, _, Some(word)) => (left, op, word),
        (Some(word), Some(swapped), None) => (right, swapped, word),
        _ => {
            let words = order_of(left, scope).or_else(|| order_of(right, scope));
            return Ok(words.map(|words| binary_expr(to_key(left.clone(), words), op, to_key(right.clone(), words))));
        }
    };
    let declared = scope.declared(value).filter(|declared| declared.column.is_ordered);
    let column = declared
        .map(|declared| declared.column)
        .or_else(|| ordered_columns().find(|column| column.words.contains(&word)));
    let Some(ColumnInfo { words, .. }) = column.filter(|_| value.get_type(schema).is_ok_and(|found| found.is_string()))
    else {
        return Ok(None);
    };
    let Some(rank) = words.iter().position(|known| *known == word) else {
        let Some(declared) = declared else { return Ok(None) };
        return plan_err!(
            "'{word}' has no place in the order of `{}`. {}",
            declared.column.name,
            advice(declared, &[word])
        );
    };
    let is_among = |words: &[&str]| value.clone().in_list(words.iter().map(|word| lit(*word)).collect(), false);
    let passing = match op {
        Operator::Lt => &words[..rank],
        Operator::LtEq => &words[..=rank],
        Operator::Gt => &words[rank + 1..],
        _ => &words[rank..],
    };
    // A list can be pushed down into the scan. No word passes `!=` with itself, and NULL stays NULL.
    let by_order = if passing.is_empty() { value.clone().not_eq(value.clone()) } else { is_among(passing) };
    // A value that cannot be followed back to its table, such as one in a stored table, may be any text.
    match declared {
        Some(_) => Ok(Some(by_order)),
        None => when(is_among(words), by_order).otherwise(binary_expr(value.clone(), op, lit(word))).map(Some),
    }
}

fn ordered_columns() -> impl Iterator<Item = &'static ColumnInfo> {
    Table::all().iter().flat_map(|table| &table.columns).filter(|column| column.is_ordered)
}

/// The words of the column that `value` comes from. A column of a stored table or of a file is known by its name.
fn order_of(value: &Expr, scope: &Scope<'_>) -> Option<Words> {
    let by_name = || {
        let (column, is_text) = (value.try_as_col()?, scope.is_text(value));
        ordered_columns().find(|known| is_text && known.name == column.name)
    };
    let column = scope.declared(value).map(|declared| declared.column).or_else(by_name)?;
    column.is_ordered.then_some(column.words)
}

/// Puts its rank before each of the words, so that they sort by it. Any other text stays as it is.
fn to_key(value: Expr, words: Words) -> Expr {
    translate(value, keys(words).zip(words).map(|(key, word)| (lit(*word), lit(key))))
}

fn from_key(value: Expr, words: Words) -> Expr {
    translate(value, keys(words).zip(words).map(|(key, word)| (lit(key), lit(*word))))
}

fn keys(words: Words) -> impl Iterator<Item = String> {
    words.iter().enumerate().map(|(rank, word)| format!("\0{rank}{word}"))
}

fn translate(value: Expr, pairs: impl Iterator<Item = (Expr, Expr)>) -> Expr {
    let branches = pairs.map(|(from, to)| (Box::new(from), Box::new(to))).collect();
    Expr::Case(Case::new(Some(Box::new(value.clone())), branches, Some(Box::new(value))))
}
