//! The functions that remedies put into plans. Workers look them up by name.

use std::sync::Arc;

use datafusion::arrow::array::{ArrayRef, AsArray, Datum};
use datafusion::arrow::compute::kernels::numeric;
use datafusion::arrow::datatypes::{DataType, Decimal128Type, Field, FieldRef, Int64Type, IntervalMonthDayNanoType};
use datafusion::arrow::error::ArrowError;
use datafusion::common::{Result, exec_datafusion_err, internal_err};
use datafusion::logical_expr::{
    ColumnarValue, Expr, ReturnFieldArgs, ScalarFunctionArgs, ScalarUDF, ScalarUDFImpl, Signature, Volatility,
};
use datafusion::physical_expr_common::datum;

const NANOSECONDS_A_DAY: i128 = 86_400_000_000_000;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Internal {
    /// Gives its argument unchanged. The optimiser cannot see through it.
    Opaque,
    /// Like `Opaque`, and is named as its argument is, with a suffix.
    NamedApart,
    /// Rewrites an interval so that comparing it field by field compares its length.
    IntervalLength,
    /// Turns a sum that was computed in 128 bits back into an integer.
    CheckedSum,
    CheckedAdd,
    CheckedSubtract,
    CheckedMultiply,
}

use Internal::{CheckedAdd, CheckedMultiply, CheckedSubtract, CheckedSum, IntervalLength, NamedApart, Opaque};

pub fn all() -> [Arc<ScalarUDF>; 7] {
    [Opaque, NamedApart, IntervalLength, CheckedSum, CheckedAdd, CheckedSubtract, CheckedMultiply]
        .map(|function| Arc::new(ScalarUDF::new_from_impl(function)))
}

/// The same value, in a form that the optimiser cannot see through.
pub fn opaque(value: Expr) -> Expr {
    Opaque.call([value])
}

pub fn is_opaque(expr: &Expr) -> bool {
    matches!(expr, Expr::ScalarFunction(call) if call.name() == Opaque.name())
}

impl Internal {
    pub fn call(self, arguments: impl Into<Vec<Expr>>) -> Expr {
        ScalarUDF::new_from_impl(self).call(arguments.into())
    }
}

impl ScalarUDFImpl for Internal {
    fn name(&self) -> &str {
        match self {
            Opaque => "__opaque",
            NamedApart => "__named_apart",
            IntervalLength => "__interval_length",
            CheckedSum => "__checked_sum",
            CheckedAdd => "__checked_add",
            CheckedSubtract => "__checked_subtract",
            CheckedMultiply => "__checked_multiply",
        }
    }

    fn schema_name(&self, arguments: &[Expr]) -> Result<String> {
        let names: Vec<_> = arguments.iter().map(|argument| argument.schema_name().to_string()).collect();
        let names = names.join(",");
        Ok(if *self == NamedApart { names + CAST_SUFFIX } else { format!("{}({names})", self.name()) })
    }

    fn signature(&self) -> &Signature {
        static ANY: std::sync::LazyLock<Signature> =
            std::sync::LazyLock::new(|| Signature::variadic_any(Volatility::Immutable));
        &ANY
    }

    fn return_type(&self, arguments: &[DataType]) -> Result<DataType> {
        Ok(arguments.first().filter(|_| *self != CheckedSum).cloned().unwrap_or(DataType::Int64))
    }

    fn return_field_from_args(&self, arguments: ReturnFieldArgs) -> Result<FieldRef> {
        let types: Vec<_> = arguments.arg_fields.iter().map(|field| field.data_type().clone()).collect();
        let is_nullable = arguments.arg_fields.iter().any(|field| field.is_nullable());
        Ok(Arc::new(Field::new(self.name(), self.return_type(&types)?, is_nullable)))
    }

    fn invoke_with_args(&self, call: ScalarFunctionArgs) -> Result<ColumnarValue> {
        let array = |value: &ColumnarValue| value.to_array(call.number_rows);
        match (self, &call.args[..]) {
            (Opaque | NamedApart, [value]) => Ok(value.clone()),
            (IntervalLength, [value]) => interval_length(&array(value)?).map(ColumnarValue::Array),
            (CheckedSum, [value]) => checked_sum(&array(value)?).map(ColumnarValue::Array),
            (CheckedAdd, [left, right]) => checked(left, right, numeric::add),
            (CheckedSubtract, [left, right]) => checked(left, right, numeric::sub),
            (CheckedMultiply, [left, right]) => checked(left, right, numeric::mul),
            _ => internal_err!("wrong arguments for {}", self.name()),
        }
    }
}

type Kernel = fn(&dyn Datum, &dyn Datum) -> Result<ArrayRef, ArrowError>;

fn checked(left: &ColumnarValue, right: &ColumnarValue, kernel: Kernel) -> Result<ColumnarValue> {
    datum::apply(left, right, kernel)
        .map_err(|_| exec_datafusion_err!("an integer overflows; cast one of the operands to BIGINT or DOUBLE"))
}

fn checked_sum(sums: &ArrayRef) -> Result<ArrayRef> {
    let Some(sums) = sums.as_primitive_opt::<Decimal128Type>() else { return internal_err!("not a sum") };
    let narrow = sums.try_unary::<_, Int64Type, _>(i64::try_from);
    let narrow = narrow.map_err(|_| exec_datafusion_err!("a sum overflows 64 bits; write sum(CAST(x AS DOUBLE))"))?;
    Ok(Arc::new(narrow))
}

/// A month counts as 30 days, as it does in DuckDB and PostgreSQL.
fn interval_length(intervals: &ArrayRef) -> Result<ArrayRef> {
    let Some(intervals) = intervals.as_primitive_opt::<IntervalMonthDayNanoType>() else {
        return internal_err!("not an interval");
    };
    Ok(Arc::new(intervals.unary::<_, IntervalMonthDayNanoType>(|interval| {
        let days = i128::from(interval.months) * 30 + i128::from(interval.days);
        let length = days * NANOSECONDS_A_DAY + i128::from(interval.nanoseconds);
        let days = length.div_euclid(NANOSECONDS_A_DAY).clamp(i32::MIN.into(), i32::MAX.into());
        IntervalMonthDayNanoType::make_value(0, days as i32, length.rem_euclid(NANOSECONDS_A_DAY) as i64)
    })))
}

/// What `cast_names::named_apart` adds to a name. It is taken off again in the names of a result.
pub const CAST_SUFFIX: &str = "::cast";
