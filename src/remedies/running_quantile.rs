//! `median` and `quantile_cont` as window functions.
//!
//! DataFusion searches all the values of the frame again for each row. Here they stay sorted, in two
//! sets that meet at the quantile, so a row costs only the values that enter and leave its frame.

use std::collections::BTreeSet;
use std::sync::Arc;

use datafusion::arrow::array::{ArrayRef, AsArray};
use datafusion::arrow::datatypes::{DataType, Float64Type};
use datafusion::common::{Result, ScalarValue, internal_err};
use datafusion::logical_expr::function::AccumulatorArgs;
use datafusion::logical_expr::{
    Accumulator, AggregateUDF, Expr, ExprSchemable, LogicalPlan, SimpleAggregateUDF, Volatility,
};

/// The new function keeps the name of the old, so a worker that looks it up finds DataFusion's.
pub fn remedy(mut node: LogicalPlan) -> LogicalPlan {
    let LogicalPlan::Window(window) = &mut node else { return node };
    for mut expr in &mut window.window_expr {
        while let Expr::Alias(alias) = expr {
            expr = &mut alias.expr;
        }
        let Expr::WindowFunction(call) = expr else { continue };
        let (value, fraction) = match (call.fun.name(), &call.params.args[..]) {
            ("median", [value]) => (value, 0.5),
            ("percentile_cont", [value, Expr::Literal(ScalarValue::Float64(Some(fraction @ 0.0..=1.0)), _)]) => {
                (value, *fraction)
            }
            _ => continue,
        };
        if !call.params.distinct && matches!(value.get_type(window.input.schema()), Ok(DataType::Float64)) {
            let start =
                Arc::new(move |_: AccumulatorArgs<'_>| Ok(Box::new(Quantile { fraction, ..Quantile::default() }) as _));
            let types = vec![DataType::Float64; call.params.args.len()];
            let function = SimpleAggregateUDF::new(
                call.fun.name(),
                types,
                DataType::Float64,
                Volatility::Immutable,
                start,
                vec![],
            );
            call.fun = Arc::new(AggregateUDF::from(function)).into();
        }
    }
    node
}

/// A value in a form that sorts, and a serial number that tells equal values apart.
type Key = (i64, u64);

#[derive(Debug, Default)]
struct Quantile {
    fraction: f64,
    /// The values up to the quantile. None is greater than any in `upper`.
    lower: BTreeSet<Key>,
    upper: BTreeSet<Key>,
    added: u64,
}

/// Turns the bits of a float into an integer of the same order, as `f64::total_cmp` does, and back again.
fn flip(bits: i64) -> i64 {
    bits ^ ((bits >> 63).cast_unsigned() >> 1).cast_signed()
}

fn sortable(values: &[ArrayRef]) -> impl Iterator<Item = i64> {
    values[0].as_primitive::<Float64Type>().iter().flatten().map(|value| flip(value.to_bits().cast_signed()))
}

impl Accumulator for Quantile {
    fn update_batch(&mut self, values: &[ArrayRef]) -> Result<()> {
        for value in sortable(values) {
            self.added += 1;
            let key = (value, self.added);
            let is_lower = self.lower.last().is_some_and(|last| key < *last);
            if is_lower { &mut self.lower } else { &mut self.upper }.insert(key);
        }
        Ok(())
    }

    fn retract_batch(&mut self, values: &[ArrayRef]) -> Result<()> {
        for value in sortable(values) {
            let remove = |set: &mut BTreeSet<Key>| {
                set.range((value, 0)..=(value, u64::MAX)).next().copied().is_some_and(|key| set.remove(&key))
            };
            if !remove(&mut self.lower) && !remove(&mut self.upper) {
                return internal_err!("a value left the frame without having entered it");
            }
        }
        Ok(())
    }

    fn supports_retract_batch(&self) -> bool {
        true
    }

    fn evaluate(&mut self) -> Result<ScalarValue> {
        let position = self.fraction * (self.lower.len() + self.upper.len()).saturating_sub(1) as f64;
        let wanted = position as usize + 1;
        while self.lower.len() > wanted {
            self.upper.extend(self.lower.pop_last());
        }
        while self.lower.len() < wanted
            && let Some(key) = self.upper.pop_first()
        {
            self.lower.insert(key);
        }
        let value = |key: &Key| f64::from_bits(flip(key.0).cast_unsigned());
        let above = self.upper.first().map(value).filter(|_| position.fract() > 0.0);
        let between = |below: f64| above.map_or(below, |above| below + (above - below) * position.fract());
        Ok(ScalarValue::Float64(self.lower.last().map(value).map(between)))
    }

    fn size(&self) -> usize {
        size_of::<Self>() + (self.lower.len() + self.upper.len()) * size_of::<Key>()
    }

    fn state(&mut self) -> Result<Vec<ScalarValue>> {
        internal_err!("a window has no partial state")
    }

    fn merge_batch(&mut self, _: &[ArrayRef]) -> Result<()> {
        internal_err!("a window has no partial state")
    }
}
