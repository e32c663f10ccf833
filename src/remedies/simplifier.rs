//! Expressions that DataFusion would simplify, prune by or compare wrongly.

use std::sync::Arc;

use datafusion::arrow::datatypes::{DataType, IntervalUnit};
use datafusion::common::tree_node::{Transformed, TransformedResult, TreeNode};
use datafusion::common::{DFSchema, Result};
use datafusion::logical_expr::expr::InList;
use datafusion::logical_expr::{
    BinaryExpr, Cast, Expr, ExprSchemable, LogicalPlan, Operator, TryCast, binary_expr, cast, lit, when,
};

use super::functions::Internal::{IntervalLength, Opaque};
use super::{map_expressions, rewrite_expressions};

pub fn remedy(node: LogicalPlan) -> Result<LogicalPlan> {
    let is_condition = matches!(node, LogicalPlan::Filter(_) | LogicalPlan::Join(_));
    let is_sort = matches!(node, LogicalPlan::Sort(_));
    let place = if is_condition { Place::Conjunct } else { Place::Value };
    let node = rewrite_expressions(node, |expr, _| Ok(spell_out_computed_list(expr)))?;
    let node = map_expressions(node, |expr, schema| {
        let expr = hide_lists(expr, place)?;
        Ok(if is_sort { by_length(expr, schema) } else { expr })
    })?;
    rewrite_expressions(node, remedy_part)
}

fn remedy_part(expr: Expr, schema: &DFSchema) -> Result<Expr> {
    use Operator::{BitwiseAnd, BitwiseOr, RegexIMatch, RegexMatch, RegexNotIMatch, RegexNotMatch};
    let is_comparison = |op: Operator| op.supports_propagation() && !op.is_logic_operator();
    let map_operands =
        |expr: Expr, map: &dyn Fn(Expr) -> Expr| expr.map_children(|operand| Ok(Transformed::yes(map(operand)))).data();
    match expr {
        Expr::Cast(Cast { expr: ref value, ref field }) | Expr::TryCast(TryCast { expr: ref value, ref field })
            if value.get_type(schema).is_ok_and(|from| !is_transparent(&from, field.data_type())) =>
        {
            Ok(Opaque.call([expr]))
        }
        Expr::BinaryExpr(BinaryExpr {
            left,
            op: op @ (RegexMatch | RegexIMatch | RegexNotMatch | RegexNotIMatch),
            right,
        }) => Ok(binary_expr(*left, op, keep_as_regex(*right, schema)?)),
        Expr::ScalarFunction(mut call) if call.name() == "regexp_like" && call.args.len() > 1 => {
            call.args[1] = keep_as_regex(std::mem::take(&mut call.args[1]), schema)?;
            Ok(Expr::ScalarFunction(call))
        }
        // The simplifier turns a search in a constant list into IN, which is NULL if the list has a NULL.
        Expr::ScalarFunction(ref call)
            if call.name() == "array_has" && call.args.len() == 2 && !call.args[0].any_column_refs() =>
        {
            when(call.args[0].clone().is_not_null().and(call.args[1].clone().is_not_null()), expr.is_true()).end()
        }
        // The simplifier takes `-x` for the bitwise complement of `x`.
        Expr::BinaryExpr(BinaryExpr { op: BitwiseAnd | BitwiseOr, .. }) => {
            let hide_negation = |operand| match operand {
                Expr::Negative(_) => Opaque.call([operand]),
                _ => operand,
            };
            Ok(Opaque.call([map_operands(expr, &hide_negation)?]))
        }
        // Of `x <= 5 AND 5 > x` it would keep the first. It chooses rightly if constants are on the right.
        Expr::BinaryExpr(BinaryExpr { left, op, right })
            if is_comparison(op)
                && !left.any_column_refs()
                && (right.any_column_refs() || right.contains_outer() && !left.contains_outer())
                && let Some(op) = op.swap() =>
        {
            Ok(binary_expr(by_length(*right, schema), op, by_length(*left, schema)))
        }
        Expr::BinaryExpr(BinaryExpr { op, .. }) if is_comparison(op) => {
            map_operands(expr, &|side| by_length(side, schema))
        }
        Expr::Between(_) | Expr::InList(_) => map_operands(expr, &|side| by_length(side, schema)),
        Expr::ScalarFunction(ref call) if matches!(call.name(), "greatest" | "least" | "nullif") => {
            map_operands(expr, &|side| by_length(side, schema))
        }
        _ => Ok(expr),
    }
}

/// Whether the optimiser may look through a cast. It turns `CAST(x AS T) = 1` into `x = 1`, and it
/// skips row groups by the cast of their least and greatest values. Both are right only for a cast
/// that keeps values and their order.
fn is_transparent(from: &DataType, to: &DataType) -> bool {
    match (from, to) {
        _ if from == to || from.is_string() || to.is_string() => true,
        (DataType::Timestamp(_, from), DataType::Timestamp(_, to)) => is_utc(from) && is_utc(to) || from == to,
        (DataType::Timestamp(_, zone), DataType::Date32) => is_utc(zone),
        (_, DataType::Float64) => from.is_numeric(),
        _ if from.is_signed_integer() && to.is_signed_integer() => from.primitive_width() < to.primitive_width(),
        // `row_number() = 1` compares in this type.
        (_, DataType::Decimal128(20.., 0)) => from.is_integer(),
        _ => !(from.is_numeric() || from.is_temporal() || *from == DataType::Boolean),
    }
}

/// A time with no zone counts as one in UTC.
pub fn is_utc(zone: &Option<Arc<str>>) -> bool {
    matches!(zone.as_deref(), None | Some("UTC" | "+00:00"))
}

/// The simplifier turns a literal regular expression into LIKE, where a backslash would escape the
/// next character. It also makes `NULL ~ '.*'` false. It leaves a pattern in a group alone.
fn keep_as_regex(pattern: Expr, schema: &DFSchema) -> Result<Expr> {
    let literal = match &pattern {
        Expr::Cast(cast) => cast.expr.as_literal(),
        other => other.as_literal(),
    };
    let is_harmless = match literal.and_then(|literal| literal.try_as_str()?) {
        Some(text) => text != ".*" && ![r"\\", r"\x", r"\u", r"\U"].iter().any(|escape| text.contains(escape)),
        None => pattern.any_column_refs(),
    };
    if is_harmless {
        return Ok(pattern);
    }
    let data_type = pattern.get_type(schema)?;
    let concat = |left, right| binary_expr(left, Operator::StringConcat, right);
    Ok(cast(concat(concat(lit("("), cast(pattern, DataType::Utf8)), lit(")")), data_type))
}

/// Arrow compares intervals by their months, then days, then nanoseconds. The difference of two
/// times is all nanoseconds, so it would always be less than one day.
fn by_length(expr: Expr, schema: &DFSchema) -> Expr {
    match expr.get_type(schema) {
        Ok(DataType::Interval(IntervalUnit::MonthDayNano)) => IntervalLength.call([expr]),
        _ => expr,
    }
}

/// DataFusion takes a list for constant if it gives one value on no rows, which a CASE does. So a
/// list with an item that is computed from columns becomes a chain of comparisons.
fn spell_out_computed_list(expr: Expr) -> Expr {
    let is_computed = |item: &Expr| item.any_column_refs() && item.try_as_col().is_none();
    match expr {
        Expr::InList(InList { expr: value, list, negated }) if list.iter().any(is_computed) => {
            let any = list.into_iter().map(|item| (*value).clone().eq(item)).fold(lit(false), Expr::or);
            if negated { !any } else { any }
        }
        other => other,
    }
}

/// Where an expression stands, which decides whether NULL and false differ there.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Place {
    /// A whole condition, or one of the parts that AND joins into it.
    Conjunct,
    /// In a condition, under nothing but AND and OR.
    Alternative,
    /// An operand of an OR that is already hidden.
    InHiddenOr,
    Value,
}

/// The simplifier merges two IN lists on one value as if they were sets of distinct constants, and
/// replaces an empty result by true or false even where the value is NULL. This hides every list
/// for which that could matter, and every OR that could become such a list.
fn hide_lists(expr: Expr, place: Place) -> Result<Expr> {
    let in_condition = matches!(place, Place::Conjunct | Place::Alternative);
    let (must_hide, inside) = match &expr {
        Expr::BinaryExpr(BinaryExpr { op: Operator::And, .. }) if in_condition => (false, place),
        Expr::BinaryExpr(BinaryExpr { op: Operator::Or, .. }) if in_condition => (false, Place::Alternative),
        Expr::BinaryExpr(BinaryExpr { op: Operator::Or, .. }) => (place == Place::Value, Place::InHiddenOr),
        Expr::InList(InList { list, negated, .. }) => {
            let may_merge = if *negated { place == Place::Conjunct } else { in_condition };
            (!(may_merge && list.iter().all(is_constant)), Place::Value)
        }
        _ => (false, Place::Value),
    };
    let expr = expr.map_children(|child| hide_lists(child, inside).map(Transformed::yes))?.data;
    Ok(if must_hide { Opaque.call([expr]) } else { expr })
}

fn is_constant(item: &Expr) -> bool {
    match item {
        Expr::Cast(cast) => is_constant(&cast.expr),
        _ => item.as_literal().is_some_and(|value| !value.is_null()),
    }
}
