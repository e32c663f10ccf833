//! Gives DuckDB's meaning to expressions that DataFusion accepts with another one.
//!
//! The few whose result in klogq is documented keep it, and `engine/warnings/differences.rs` warns of those.

use datafusion::arrow::datatypes::{DataType, TimeUnit};
use datafusion::common::config::ConfigOptions;
use datafusion::common::tree_node::{Transformed, TreeNode};
use datafusion::common::{DFSchema, Result, ScalarValue};
use datafusion::functions::expr_fn::{coalesce, nullif, round, to_local_time};
use datafusion::functions_nested::expr_fn::array_compact;
use datafusion::logical_expr::expr_rewriter::FunctionRewrite;
use datafusion::logical_expr::planner::{ExprPlanner, PlannerResult, RawBinaryExpr};
use datafusion::logical_expr::{Cast, Expr, ExprSchemable, TryCast, cast, lit, try_cast};
use datafusion::sql::sqlparser::ast::BinaryOperator::{DuckIntegerDivide, Minus, Plus};

use super::{json_path, like};
use crate::remedies::{is_utc, opaque};

#[derive(Debug)]
pub struct Meanings;

/// The changes that give an expression another type, and so are made while it is planned.
impl ExprPlanner for Meanings {
    fn plan_binary_op(&self, mut both: RawBinaryExpr, schema: &DFSchema) -> Result<PlannerResult<RawBinaryExpr>> {
        match both.op {
            // The opaque divisor is also how the warning about `/` knows that a whole number is meant.
            DuckIntegerDivide => return Ok(PlannerResult::Planned(both.left / opaque(nullif(both.right, lit(0_i64))))),
            // DataFusion adds only the days of an interval to a date.
            Plus | Minus => {
                let RawBinaryExpr { left, right, .. } = &mut both;
                let (date, span) = if is_date(right, schema) { (right, left) } else { (left, right) };
                if may_have_hours(span, schema) && is_date(date, schema) {
                    *date = cast(std::mem::take(date), DataType::Timestamp(TimeUnit::Microsecond, None));
                }
            }
            _ => {}
        }
        Ok(PlannerResult::Original(both))
    }
}

impl FunctionRewrite for Meanings {
    fn name(&self) -> &str {
        "klogq_meanings"
    }

    fn rewrite(&self, expr: Expr, schema: &DFSchema, _: &ConfigOptions) -> Result<Transformed<Expr>> {
        let has_type =
            |value: &Expr, test: fn(&DataType) -> bool| value.get_type(schema).is_ok_and(|found| test(&found));
        let meant = match &expr {
            Expr::ScalarFunction(call) if call.name() == "array_sort" && call.args.len() < 3 => {
                let rest = [lit("ASC"), lit("NULLS LAST")].into_iter().skip(call.args.len().saturating_sub(1));
                Some(call.func.call(call.args.iter().cloned().chain(rest).collect()))
            }
            Expr::ScalarFunction(call) if call.name() == "array_distinct" => Some(array_compact(expr.clone())),
            Expr::ScalarFunction(call) => json_path::spell_out(call)?,
            // Text such as `1.7` or `1e3` is a number too.
            Expr::TryCast(TryCast { expr: text, field })
                if field.data_type().is_integer() && has_type(text, DataType::is_string) =>
            {
                let rounded = round(vec![try_cast(Expr::clone(text), DataType::Float64)]);
                Some(coalesce(vec![expr.clone(), try_cast(rounded, field.data_type().clone())]))
            }
            // Without its zone, a time is what the clock shows there.
            Expr::Cast(Cast { expr: time, field })
                if matches!(field.data_type(), DataType::Timestamp(_, None)) && has_type(time, is_in_other_zone) =>
            {
                Some(cast(to_local_time(vec![Expr::clone(time)]), field.data_type().clone()))
            }
            _ if compares_with_date(&expr, schema) => {
                let on_the_clock = |side: Expr| match has_type(&side, is_in_other_zone) {
                    true => Ok(Transformed::yes(to_local_time(vec![side]))),
                    false => Ok(Transformed::no(side)),
                };
                return expr.map_children(on_the_clock);
            }
            _ => like::respell(&expr),
        };
        Ok(meant.map_or(Transformed::no(expr), Transformed::yes))
    }
}

/// Whether it is the type of `ts AT TIME ZONE 'Asia/Kolkata'`.
pub fn is_in_other_zone(data_type: &DataType) -> bool {
    matches!(data_type, DataType::Timestamp(_, zone) if !is_utc(zone))
}

fn is_date(expr: &Expr, schema: &DFSchema) -> bool {
    matches!(expr.get_type(schema), Ok(DataType::Date32))
}

/// Whether `expr` compares something with a date.
fn compares_with_date(expr: &Expr, schema: &DFSchema) -> bool {
    match expr {
        Expr::BinaryExpr(both) if both.op.supports_propagation() && !both.op.is_logic_operator() => {
            is_date(&both.left, schema) || is_date(&both.right, schema)
        }
        Expr::Between(range) => is_date(&range.low, schema) || is_date(&range.high, schema),
        _ => false,
    }
}

fn may_have_hours(span: &Expr, schema: &DFSchema) -> bool {
    match span.as_literal() {
        Some(ScalarValue::IntervalMonthDayNano(Some(interval))) => interval.nanoseconds != 0,
        _ => matches!(span.get_type(schema), Ok(DataType::Interval(_) | DataType::Duration(_))),
    }
}
