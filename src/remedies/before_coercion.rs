//! Remedies that need the types of expressions as they were written, before DataFusion adds its casts.

use datafusion::arrow::compute::kernels::cast_utils::IntervalUnit;
use datafusion::arrow::datatypes::{DataType, TimeUnit};
use datafusion::common::config::ConfigOptions;
use datafusion::common::tree_node::{Transformed, TreeNode};
use datafusion::common::{DFSchema, Result};
use datafusion::functions_nested::expr_fn::array_length;
use datafusion::logical_expr::expr_rewriter::FunctionRewrite;
use datafusion::logical_expr::{BinaryExpr, Expr, ExprSchemable, Operator, cast, lit};

use crate::klog::text::has_shape;
use crate::klog::time::{DAY, HOUR, MILLISECOND, MINUTE, Micros, SECOND};

#[derive(Debug)]
pub struct BeforeCoercion;

impl FunctionRewrite for BeforeCoercion {
    fn name(&self) -> &str {
        "klogq_remedies_before_coercion"
    }

    fn rewrite(&self, expr: Expr, schema: &DFSchema, _: &ConfigOptions) -> Result<Transformed<Expr>> {
        before_coercion(expr, schema)
    }
}

/// Remedies `expr` itself, and not its parts.
pub fn before_coercion(expr: Expr, schema: &DFSchema) -> Result<Transformed<Expr>> {
    let remedies = [part_of_span, length_of_list, signed_difference];
    if let Some(corrected) = remedies.iter().find_map(|remedy| remedy(&expr, schema)) {
        return Ok(Transformed::yes(corrected));
    }
    let is_time = |expr: &Expr| matches!(expr.get_type(schema), Ok(DataType::Timestamp(..)));
    let wants_times = match &expr {
        Expr::BinaryExpr(both) if both.op.supports_propagation() => {
            let beside = |text: &Expr, other| with_seconds(text).is_some() && is_time(other);
            beside(&both.left, &both.right) || beside(&both.right, &both.left)
        }
        Expr::Between(range) => is_time(&range.expr),
        Expr::InList(list) => is_time(&list.expr),
        Expr::Cast(_) | Expr::TryCast(_) => is_time(&expr),
        Expr::ScalarFunction(call) => call.name() == "ms_between",
        _ => false,
    };
    if !wants_times {
        return Ok(Transformed::no(expr));
    }
    expr.map_children(|child| Ok(with_seconds(&child).map_or_else(|| Transformed::no(child), Transformed::yes)))
}

/// Adds the seconds to a time such as `'2026-05-06 14:02'`, which `--since` accepts and Arrow does not.
fn with_seconds(expr: &Expr) -> Option<Expr> {
    let (minute, zone) = expr.as_literal()?.try_as_str()??.split_at_checked(16)?;
    let is_minute = [b"9999-99-99 99:99", b"9999-99-99T99:99"].iter().any(|shape| has_shape(minute.as_bytes(), shape));
    (is_minute && !zone.starts_with(':')).then(|| lit(format!("{minute}:00{zone}")))
}

/// Computes `date_part` of the difference of two times. DataFusion counts the nanoseconds in 32 bits,
/// and so drops the fraction of any span over 2.1 s.
fn part_of_span(expr: &Expr, schema: &DFSchema) -> Option<Expr> {
    let Expr::ScalarFunction(call) = expr else { return None };
    let ("date_part", [part, span]) = (call.name(), &call.args[..]) else { return None };
    let Ok(DataType::Duration(_)) = span.get_type(schema) else { return None };
    let micros = cast(cast(span.clone(), DataType::Duration(TimeUnit::Microsecond)), DataType::Int64);
    let part = part.as_literal()?.try_as_str()??.trim_matches(['\'', '"']);
    if part.eq_ignore_ascii_case("epoch") {
        return Some(cast(micros, DataType::Float64) / lit(SECOND as f64));
    }
    let within = |whole: Micros, unit: Micros| micros.clone() % lit(whole) / lit(unit);
    let count = match part.parse().ok()? {
        IntervalUnit::Hour => within(DAY, HOUR),
        IntervalUnit::Minute => within(HOUR, MINUTE),
        IntervalUnit::Second => within(MINUTE, SECOND),
        IntervalUnit::Millisecond => within(MINUTE, MILLISECOND),
        IntervalUnit::Microsecond => within(MINUTE, 1),
        IntervalUnit::Nanosecond => within(MINUTE, 1) * lit(1000_i64),
        _ => return None,
    };
    Some(cast(count, expr.get_type(schema).ok()?))
}

/// Makes `length` of a list count its items. DataFusion counts the characters of the list as text.
fn length_of_list(expr: &Expr, schema: &DFSchema) -> Option<Expr> {
    let Expr::ScalarFunction(call) = expr else { return None };
    let ("character_length", [list]) = (call.name(), &call.args[..]) else { return None };
    let is_list =
        matches!(list.get_type(schema).ok()?, DataType::List(_) | DataType::LargeList(_) | DataType::FixedSizeList(..));
    is_list.then(|| Some(cast(array_length(list.clone()), expr.get_type(schema).ok()?)))?
}

/// `row_number()` and `rank()` are unsigned, so the difference of two of them could not be negative.
fn signed_difference(expr: &Expr, schema: &DFSchema) -> Option<Expr> {
    let Expr::BinaryExpr(BinaryExpr { left, op: Operator::Minus, right }) = expr else { return None };
    let signed = |side: &Expr| {
        let is_unsigned = side.get_type(schema).ok()?.is_unsigned_integer();
        is_unsigned.then(|| cast(side.clone(), DataType::Int64))
    };
    Some(signed(left)? - signed(right)?)
}
