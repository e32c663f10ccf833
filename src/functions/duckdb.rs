//! DuckDB's functions that DataFusion has under another name, or can express through others.

use std::sync::Arc;

use datafusion::arrow::datatypes::{DataType, Field, IntervalUnit, TimeUnit};
use datafusion::common::tree_node::TreeNode;
use datafusion::common::{DFSchema, Result, internal_err, plan_err};
use datafusion::execution::FunctionRegistry;
use datafusion::functions::expr_fn::{date_bin, date_part, replace, split_part, to_char, to_local_time};
use datafusion::functions_aggregate::{array_agg, first_last, string_agg, sum};
use datafusion::functions_window::nth_value;
use datafusion::logical_expr::expr::{AggregateFunction, WindowFunction, WindowFunctionParams};
use datafusion::logical_expr::function::AccumulatorArgs;
use datafusion::logical_expr::planner::{ExprPlanner, PlannerResult, RawAggregateExpr, RawWindowExpr};
use datafusion::logical_expr::simplify::{ExprSimplifyResult, SimplifyContext};
use datafusion::logical_expr::{
    Case, ColumnarValue, Expr, ExprSchemable, ScalarFunctionArgs, ScalarUDF, ScalarUDFImpl, Signature,
    SimpleAggregateUDF, Volatility, case, cast, ident, lit, when,
};
use datafusion::optimizer::simplify_expressions::ExprSimplifier;

use super::is_in_other_zone;
use crate::remedies::before_coercion;

/// DuckDB's name and DataFusion's.
const ALIASES: [(&str, &str); 2] = [("len", "character_length"), ("regexp_matches", "regexp_like")];

/// The scalar functions that `expand` defines, and their parameters.
const MACROS: [(&str, &str); 11] = [
    ("day", "time"),
    ("epoch", "time"),
    ("hour", "time"),
    ("if", "condition, then, else"),
    ("minute", "time"),
    ("month", "time"),
    ("parse_filename", "path"),
    ("second", "time"),
    ("strftime", "time, format"),
    ("time_bucket", "interval, time[, origin]"),
    ("year", "time"),
];

/// The parts of a time's format that DuckDB and chrono spell differently. `%%` is set aside meanwhile.
const TIME_FORMATS: [(&str, &str); 7] =
    [("%%", "\0"), ("%f", "%6f"), ("%g", "%3f"), ("%n", "%9f"), ("%c", "%F %T"), ("%x", "%F"), ("\0", "%%")];

/// The aggregates that `Aggregates` replaces while a statement is planned.
const AGGREGATES: [&str; 8] = ["arg_max", "arg_min", "count_if", "first", "last", "list", "max_by", "min_by"];

/// Whether a call of `name` is planned as a call of something else.
pub fn is_translated(name: &str) -> bool {
    let is_scalar = ALIASES.iter().chain(&MACROS).any(|(known, _)| *known == name);
    is_scalar || AGGREGATES.contains(&name) || matches!(name, "string_agg" | "regexp_extract")
}

pub fn register(registry: &mut dyn FunctionRegistry) -> Result<()> {
    for (alias, name) in ALIASES {
        // A caller's own context may have been made without DataFusion's functions.
        if let Ok(function) = registry.udf(name) {
            registry.register_udf(Arc::new(function.as_ref().clone().with_aliases([alias])))?;
        }
    }
    let signature = Signature::variadic_any(Volatility::Immutable);
    for (name, _) in MACROS {
        registry.register_udf(Arc::new(ScalarUDF::new_from_impl(Macro { name, signature: signature.clone() })))?;
    }
    for name in AGGREGATES {
        let never_run = Arc::new(move |_: AccumulatorArgs<'_>| internal_err!("{name} was not replaced"));
        let stand_in =
            SimpleAggregateUDF::new_with_signature(name, signature.clone(), DataType::Null, never_run, vec![]);
        registry.register_udaf(Arc::new(stand_in.into()))?;
    }
    registry.register_expr_planner(Arc::new(Aggregates))
}

fn expand(name: &str, arguments: &[Expr], schema: &DFSchema) -> Result<Expr> {
    Ok(match (name, arguments) {
        ("day" | "epoch" | "hour" | "minute" | "month" | "second" | "year", [time]) => {
            date_part(lit(name), time.clone())
        }
        ("if", [condition, then, otherwise]) => {
            let branch = (Box::new(condition.clone()), Box::new(then.clone()));
            Expr::Case(Case::new(None, vec![branch], Some(Box::new(otherwise.clone()))))
        }
        ("parse_filename", [path]) => split_part(path.clone(), lit("/"), lit(-1_i64)),
        ("strftime", [time, format]) => {
            let respell = |format, (theirs, ours)| replace(format, lit(theirs), lit(ours));
            to_char(time.clone(), TIME_FORMATS.into_iter().fold(format.clone(), respell))
        }
        ("time_bucket", [width, time, origin @ ..]) if origin.len() < 2 => {
            time_bucket(width, time, origin.first(), schema)?
        }
        _ => {
            let parameters = MACROS.iter().find(|(known, _)| *known == name).map_or("", |(_, parameters)| parameters);
            return plan_err!("wrong number of arguments; write {name}({parameters})");
        }
    })
}

/// DuckDB counts months from the start of 2000, and anything shorter from its first Monday.
/// `date_bin` counts from 1970. The third argument is another origin, or an offset to this one.
///
/// A time in another zone is cut by the clock there, and gives a time with no zone. A zone could not
/// be put back, since a clock skips or repeats an hour for daylight saving.
fn time_bucket(width: &Expr, time: &Expr, third: Option<&Expr>, schema: &DFSchema) -> Result<Expr> {
    let is_local = |value: &Expr| value.get_type(schema).is_ok_and(|data_type| is_in_other_zone(&data_type));
    let data_type = DataType::Timestamp(TimeUnit::Microsecond, (!is_local(time)).then(|| "UTC".into()));
    let timestamp = |value: Expr| {
        cast(if is_local(time) && is_local(&value) { to_local_time(vec![value]) } else { value }, data_type.clone())
    };
    let interval = DataType::Interval(IntervalUnit::MonthDayNano);
    if width.get_type(schema)?.is_numeric() {
        return plan_err!("the width of a bucket is an interval; write time_bucket(INTERVAL '10 seconds', ts)");
    }
    let width = cast(width.clone(), interval);
    let months = date_part(lit("year"), width.clone()) * lit(12) + date_part(lit("month"), width.clone());
    let default = timestamp(when(months.eq(lit(0)), lit("2000-01-03")).otherwise(lit("2000-01-01"))?);
    let origin = match third {
        Some(offset) if matches!(offset.get_type(schema)?, DataType::Interval(_)) => default + offset.clone(),
        Some(origin) => timestamp(origin.clone()),
        None => default,
    };
    Ok(timestamp(date_bin(width, timestamp(time.clone()), origin)))
}

/// A scalar function that has a type while a statement is planned, and that the simplifier then expands.
#[derive(Debug, PartialEq, Eq, Hash)]
struct Macro {
    name: &'static str,
    signature: Signature,
}

impl ScalarUDFImpl for Macro {
    fn name(&self) -> &str {
        self.name
    }

    fn signature(&self) -> &Signature {
        &self.signature
    }

    /// The type of its expansion over columns of these types.
    fn return_type(&self, types: &[DataType]) -> Result<DataType> {
        let field = |(index, data_type): (usize, &DataType)| Field::new(index.to_string(), data_type.clone(), true);
        let schema = DFSchema::from_unqualified_fields(types.iter().enumerate().map(field).collect(), <_>::default())?;
        let columns: Vec<_> = schema.fields().iter().map(|field| ident(field.name())).collect();
        let expansion = expand(self.name, &columns, &schema)?;
        ExprSimplifier::new(SimplifyContext::default()).coerce(expansion, &schema)?.get_type(&schema)
    }

    fn simplify(&self, arguments: Vec<Expr>, context: &SimplifyContext) -> Result<ExprSimplifyResult> {
        let schema = context.schema();
        let expansion = expand(self.name, &arguments, schema)?.transform_up(|part| before_coercion(part, schema))?.data;
        ExprSimplifier::new(context.clone()).coerce(expansion, schema).map(ExprSimplifyResult::Simplified)
    }

    fn invoke_with_args(&self, _: ScalarFunctionArgs) -> Result<ColumnarValue> {
        plan_err!("{} cannot be used here", self.name)
    }
}

#[derive(Debug)]
struct Aggregates;

impl ExprPlanner for Aggregates {
    fn plan_aggregate(&self, mut call: RawAggregateExpr) -> Result<PlannerResult<RawAggregateExpr>> {
        let name = call.func.name().to_owned();
        call.func = match (name.as_str(), &call.args[..]) {
            ("first", [_]) => first_last::first_value_udaf(),
            ("last", [_]) => first_last::last_value_udaf(),
            ("list", [_]) => array_agg::array_agg_udaf(),
            ("count_if", [condition]) => {
                call.args = vec![one_if(condition)?];
                sum::sum_udaf()
            }
            ("string_agg", [_]) => {
                call.args.push(lit(","));
                string_agg::string_agg_udaf()
            }
            ("arg_max" | "max_by" | "arg_min" | "min_by", [value, key]) => {
                let is_known = value.clone().is_not_null().and(key.clone().is_not_null());
                call.filter =
                    Some(Box::new(call.filter.into_iter().fold(is_known, |known, filter| known.and(*filter))));
                call.order_by.insert(0, key.clone().sort(name.contains("min"), false));
                call.args.truncate(1);
                first_last::first_value_udaf()
            }
            (name, _) if AGGREGATES.contains(&name) => return plan_err!("wrong number of arguments for {name}"),
            _ => return Ok(PlannerResult::Original(call)),
        };
        let RawAggregateExpr { func, args, distinct, filter, order_by, null_treatment } = call;
        let call = AggregateFunction::new_udf(func, args, distinct, filter, order_by, null_treatment);
        Ok(PlannerResult::Planned(Expr::AggregateFunction(call)))
    }

    fn plan_window(&self, mut call: RawWindowExpr) -> Result<PlannerResult<RawWindowExpr>> {
        call.func_def = match (call.func_def.name(), &call.args[..]) {
            ("first", [_]) => nth_value::first_value_udwf().into(),
            ("last", [_]) => nth_value::last_value_udwf().into(),
            ("list", [_]) => array_agg::array_agg_udaf().into(),
            ("count_if", [condition]) => {
                call.args = vec![one_if(condition)?];
                sum::sum_udaf().into()
            }
            ("string_agg", [_]) => {
                call.args.push(lit(","));
                string_agg::string_agg_udaf().into()
            }
            (name, _) if AGGREGATES.contains(&name) => {
                return plan_err!("{name} cannot be a window function here; write first_value(x) OVER (ORDER BY ...)");
            }
            _ => return Ok(PlannerResult::Original(call)),
        };
        let RawWindowExpr { func_def, args, partition_by, order_by, window_frame, filter, null_treatment, distinct } =
            call;
        let params =
            WindowFunctionParams { args, partition_by, order_by, window_frame, filter, null_treatment, distinct };
        Ok(PlannerResult::Planned(WindowFunction { fun: func_def, params }.into()))
    }
}

fn one_if(condition: &Expr) -> Result<Expr> {
    case(condition.clone()).when(lit(true), lit(1_i64)).when(lit(false), lit(0_i64)).end()
}
