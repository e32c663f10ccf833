//! Finds the inequalities of a join's condition in which the two sides can be computed apart.
//!
//! Each is brought into the form `left + right + constant <= 0`. So `a.ts <= b.ts + INTERVAL '1 second'`
//! and `ms_between(b.ts, a.ts) <= 1000` come to the same, and `abs(...) <= 1000` gives two.

use std::sync::Arc;

use datafusion::arrow::array::{ArrayRef, AsArray, Float64Array, RecordBatch};
use datafusion::arrow::compute::cast;
use datafusion::arrow::datatypes::{DataType, Float64Type, IntervalMonthDayNanoType, IntervalUnit, TimeUnit};
use datafusion::common::tree_node::{Transformed, TreeNode};
use datafusion::common::{JoinSide, Result};
use datafusion::logical_expr::Operator;
use datafusion::physical_expr::expressions::{BinaryExpr, CastExpr, Column, Literal};
use datafusion::physical_expr::utils::collect_columns;
use datafusion::physical_expr::{PhysicalExprRef, ScalarFunctionExpr, split_conjunction};
use datafusion::physical_expr_common::physical_expr::is_volatile;
use datafusion::physical_plan::joins::utils::JoinFilter;

use crate::klog::time::{DAY, MILLISECOND};

/// The sums are computed in floats. Each is made smaller by this share of its terms, which is more than they round by.
const SLACK: f64 = 16.0 * f64::EPSILON;

/// A sum that is at most 0 for every pair of rows that the join keeps. Times count in microseconds.
#[derive(Clone, Debug, Default)]
pub struct Bound {
    /// Each is an expression on the columns of one side, and its factor.
    terms: Vec<(JoinSide, PhysicalExprRef, f64)>,
    constant: f64,
    is_of_time: bool,
}

/// Two bounds that limit the left side from below and from above. Bounds on time are preferred.
pub fn of(filter: &JoinFilter) -> Option<[Bound; 2]> {
    let parts = split_conjunction(filter.expression()).into_iter().filter(|part| !is_volatile(part));
    let mut bounds: Vec<_> = parts.filter_map(|part| bounds_in(part, filter)).flatten().collect();
    bounds.retain(|bound| bound.factor(JoinSide::Left).is_some() && bound.factor(JoinSide::Right).is_some());
    bounds.sort_by_key(|bound| !bound.is_of_time);
    let with_sign = |sign: f64| bounds.iter().find(|bound| bound.factor(JoinSide::Left).map(f64::signum) == Some(sign));
    Some([with_sign(1.0)?.clone(), with_sign(-1.0)?.clone()])
}

fn bounds_in(condition: &PhysicalExprRef, filter: &JoinFilter) -> Option<Vec<Bound>> {
    let comparison = condition.downcast_ref::<BinaryExpr>()?;
    let (lesser, greater) = match comparison.op() {
        Operator::Lt | Operator::LtEq => (comparison.left(), comparison.right()),
        Operator::Gt | Operator::GtEq => (comparison.right(), comparison.left()),
        _ => return None,
    };
    let signed = match lesser.downcast_ref::<ScalarFunctionExpr>().filter(|call| call.name() == "abs") {
        Some(abs) => vec![(&abs.args()[0], 1.0), (&abs.args()[0], -1.0)],
        None => vec![(lesser, 1.0)],
    };
    let bound = |(lesser, sign)| {
        let mut bound = Bound::default();
        bound.add(lesser, sign, filter)?;
        bound.add(greater, -1.0, filter).map(|()| bound)
    };
    signed.into_iter().map(bound).collect()
}

impl Bound {
    fn factor(&self, side: JoinSide) -> Option<f64> {
        self.terms.iter().find(|(of, ..)| *of == side).map(|(.., factor)| *factor)
    }

    /// Adds `factor` times `expr`. Returns `None` if that is no sum of terms that each read one side.
    fn add(&mut self, expr: &PhysicalExprRef, factor: f64, filter: &JoinFilter) -> Option<()> {
        let data_type = expr.data_type(filter.schema()).ok()?;
        unit(&data_type)?;
        if let Some(constant) = constant(expr) {
            self.constant += factor * constant;
            return Some(());
        }
        let columns = filter.column_indices();
        let sides: Vec<_> = collect_columns(expr).iter().map(|column| columns[column.index()].side).collect();
        if sides.iter().any(|side| *side != sides[0]) {
            return parts(expr, filter)?.into_iter().try_for_each(|(part, own)| self.add(part, factor * own, filter));
        }
        let on_its_side = |part: PhysicalExprRef| match part.downcast_ref::<Column>() {
            Some(column) => {
                Ok(Transformed::yes(Arc::new(Column::new(column.name(), columns[column.index()].index)) as _))
            }
            None => Ok(Transformed::no(part)),
        };
        self.terms.push((*sides.first()?, Arc::clone(expr).transform_up(on_its_side).ok()?.data, factor));
        if data_type.is_temporal() {
            self.is_of_time = true;
            // The condition may cut a time in nanoseconds to whole microseconds.
            self.constant -= factor.abs();
        }
        Some(())
    }

    /// That side's share of the sum for each of its rows, or a little less. It is `None` where a NULL rules the row out.
    pub fn shares(&self, side: JoinSide, rows: &RecordBatch) -> Vec<Option<f64>> {
        let lowered = |value: f64| if value.is_finite() { value - value.abs() * SLACK } else { f64::NEG_INFINITY };
        let mut sums = vec![Some(if side == JoinSide::Right { lowered(self.constant) } else { 0.0 }); rows.num_rows()];
        for (_, term, factor) in self.terms.iter().filter(|(of, ..)| *of == side) {
            // A term may fail on a row that the join would never have tried. Then all rows are tried.
            let Ok(values) = term.evaluate(rows).and_then(|values| as_floats(&values.into_array(rows.num_rows())?))
            else {
                return vec![Some(f64::NEG_INFINITY); rows.num_rows()];
            };
            sums.iter_mut()
                .zip(&values)
                .for_each(|(sum, value)| *sum = sum.zip(value).map(|(sum, value)| sum + lowered(factor * value)));
        }
        sums
    }
}

/// The parts whose weighted sum `expr` is.
fn parts<'a>(expr: &'a PhysicalExprRef, filter: &JoinFilter) -> Option<Vec<(&'a PhysicalExprRef, f64)>> {
    use DataType::{Duration, Float64, Int64, Interval, Timestamp};
    let type_of = |expr: &PhysicalExprRef| expr.data_type(filter.schema()).ok();
    // A month has no fixed length, and a narrower float rounds by more than the slack.
    let is_exact = |expr| {
        type_of(expr).is_some_and(|found| found.is_integer() || matches!(found, Float64 | Timestamp(..) | Duration(_)))
    };
    let is_time = |expr| matches!(type_of(expr), Some(Timestamp(..)));
    if let Some(both) = expr.downcast_ref::<BinaryExpr>() {
        let (left, right) = (both.left(), both.right());
        return match both.op() {
            _ if !is_exact(left) || !is_exact(right) => None,
            Operator::Plus => Some(vec![(left, 1.0), (right, 1.0)]),
            Operator::Minus => Some(vec![(left, 1.0), (right, -1.0)]),
            Operator::Divide if type_of(expr)? == Float64 => {
                Some(vec![(left, constant(right).filter(|by| by.is_normal())?.recip())])
            }
            _ => None,
        };
    }
    if let Some(conversion) = expr.downcast_ref::<CastExpr>() {
        let factor = match (type_of(conversion.expr())?, conversion.cast_type()) {
            (Duration(_), Interval(IntervalUnit::MonthDayNano)) | (Int64, Float64) => 1.0,
            (from @ Duration(_), Int64) => unit(&from)?.recip(),
            _ => return None,
        };
        return Some(vec![(conversion.expr(), factor)]);
    }
    let call = expr.downcast_ref::<ScalarFunctionExpr>()?;
    let per_millisecond = (MILLISECOND as f64).recip();
    match (call.name(), call.args()) {
        ("__opaque" | "__interval_length", [value]) => Some(vec![(value, 1.0)]),
        ("__checked_add", [left, right]) => Some(vec![(left, 1.0), (right, 1.0)]),
        ("__checked_subtract", [left, right]) => Some(vec![(left, 1.0), (right, -1.0)]),
        ("ms_between", [start, end]) if is_time(start) && is_time(end) => {
            Some(vec![(end, per_millisecond), (start, -per_millisecond)])
        }
        _ => None,
    }
}

fn constant(expr: &PhysicalExprRef) -> Option<f64> {
    as_floats(&expr.downcast_ref::<Literal>()?.value().to_array().ok()?).ok()?.iter().next()?
}

/// The microseconds in one unit of a time, 1 for a number, and `None` for any other type.
fn unit(data_type: &DataType) -> Option<f64> {
    match data_type {
        DataType::Timestamp(unit, _) | DataType::Duration(unit) => Some(match unit {
            TimeUnit::Second => 1e6,
            TimeUnit::Millisecond => 1e3,
            TimeUnit::Microsecond => 1.0,
            TimeUnit::Nanosecond => 1e-3,
        }),
        DataType::Date32 => Some(DAY as f64),
        DataType::Interval(IntervalUnit::MonthDayNano) => Some(1.0),
        _ => data_type.is_numeric().then_some(1.0),
    }
}

/// A month counts as 30 days, as it does wherever intervals are compared.
fn as_floats(values: &ArrayRef) -> Result<Float64Array> {
    if let Some(intervals) = values.as_primitive_opt::<IntervalMonthDayNanoType>() {
        let days = |months, days| f64::from(months) * 30.0 + f64::from(days);
        return Ok(intervals.unary(|span| days(span.months, span.days) * DAY as f64 + span.nanoseconds as f64 / 1e3));
    }
    let unit = unit(values.data_type()).unwrap_or(f64::NAN);
    let numbers = if values.data_type().is_temporal() { cast(values, &DataType::Int64)? } else { Arc::clone(values) };
    Ok(cast(&numbers, &DataType::Float64)?.as_primitive::<Float64Type>().unary(|value| value * unit))
}
