//! DataFusion lets integers wrap around. Here an overflow is an error.

use std::sync::Arc;

use datafusion::arrow::datatypes::DataType;
use datafusion::common::tree_node::{Transformed, TransformedResult, TreeNode};
use datafusion::common::{DFSchema, Result};
use datafusion::logical_expr::{BinaryExpr, Expr, ExprSchemable, LogicalPlan, Operator, Projection, cast};

use super::functions::Internal;
use super::map_expressions;

/// Holds any 64-bit integer, and is summed in 128 bits.
const WIDE: DataType = DataType::Decimal128(19, 0);

pub fn check_arithmetic(expr: Expr, schema: &DFSchema) -> Result<Expr> {
    let is_integer = |side: &Expr| side.get_type(schema).is_ok_and(|data_type| data_type.is_integer());
    let Expr::BinaryExpr(BinaryExpr { left, op, right }) = expr else { return Ok(expr) };
    let checked = match op {
        Operator::Plus => Some(Internal::CheckedAdd),
        Operator::Minus => Some(Internal::CheckedSubtract),
        Operator::Multiply => Some(Internal::CheckedMultiply),
        _ => None,
    };
    Ok(match checked.filter(|_| is_integer(&right) && is_integer(&left)) {
        Some(checked) => checked.call([*left, *right]),
        None => Expr::BinaryExpr(BinaryExpr { left, op, right }),
    })
}

/// Computes the integer sums of a grouping or a window in 128 bits, and narrows them afterwards.
pub fn check_sums(node: LogicalPlan) -> Result<LogicalPlan> {
    if !matches!(node, LogicalPlan::Aggregate(_) | LogicalPlan::Window(_)) {
        return Ok(node);
    }
    let before = Arc::clone(node.schema());
    let widen_all = |expr: Expr, schema: &DFSchema| expr.transform_up(|part| Ok(widen(part, schema))).data();
    let node = map_expressions(node, widen_all)?.recompute_schema()?;
    let was_widened = |index: usize| {
        before.field(index).data_type() == &DataType::Int64 && node.schema().field(index).data_type().is_decimal()
    };
    if !(0..before.fields().len()).any(was_widened) {
        return Ok(node);
    }
    let output = before.columns().into_iter().enumerate().map(|(index, column)| match was_widened(index) {
        true => Internal::CheckedSum.call([Expr::Column(column.clone())]).alias(column.name),
        false => Expr::Column(column),
    });
    Ok(LogicalPlan::Projection(Projection::try_new(output.collect(), Arc::new(node))?))
}

fn widen(mut expr: Expr, schema: &DFSchema) -> Transformed<Expr> {
    let arguments = match &mut expr {
        Expr::AggregateFunction(call) if call.func.name() == "sum" => &mut call.params.args[..],
        // A sliding sum of distinct values exists only for 64 bits.
        Expr::WindowFunction(call) if call.fun.name() == "sum" && !call.params.distinct => &mut call.params.args[..],
        _ => &mut [],
    };
    if let [value] = arguments
        && value.get_type(schema).is_ok_and(|data_type| data_type == DataType::Int64)
    {
        *value = cast(std::mem::take(value), WIDE);
    }
    Transformed::yes(expr)
}
