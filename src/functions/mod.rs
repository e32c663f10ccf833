//! The SQL functions that klogq adds to DataFusion's.

mod duckdb;
mod go_duration_ms;
mod in_cidr;
mod json_path;
mod like;
mod meanings;
mod ms_between;
mod path_value;
mod regexp_extract;
mod url_parameter;

use std::sync::Arc;

use datafusion::arrow::array::ArrayRef;
use datafusion::arrow::datatypes::DataType;
use datafusion::common::Result;
use datafusion::execution::FunctionRegistry;
use datafusion::logical_expr::{
    ColumnarValue, Expr, ScalarFunctionArgs, ScalarUDF, ScalarUDFImpl, Signature, TypeSignature, Volatility,
};

pub use self::duckdb::is_translated;
pub use self::like::{NO_ESCAPE, as_like};
use self::meanings::Meanings;
pub use self::meanings::is_in_other_zone;
use crate::remedies;

/// A function, declared once for the engine, the shell and the reference.
#[derive(Debug)]
pub struct Function {
    pub name: &'static str,
    pub usage: &'static str,
    pub description: &'static str,
    /// The types to which its arguments are cast.
    arguments: fn() -> Vec<DataType>,
    /// How many of the last arguments may be left out.
    optional: usize,
    returns: DataType,
    call: fn(&[ArrayRef]) -> Result<ArrayRef>,
}

pub static FUNCTIONS: [&Function; 6] = [
    &go_duration_ms::FUNCTION,
    &ms_between::FUNCTION,
    &in_cidr::FUNCTION,
    &path_value::FUNCTION,
    &regexp_extract::FUNCTION,
    &url_parameter::FUNCTION,
];

/// Adds klogq's own functions, DuckDB's, those of datafusion-functions-json, and those that the remedies need.
pub fn register(registry: &mut dyn FunctionRegistry) -> Result<()> {
    for function in FUNCTIONS.into_iter().chain([&like::PATTERN]) {
        registry.register_udf(Arc::new(function.udf()))?;
    }
    duckdb::register(registry)?;
    registry.register_expr_planner(Arc::new(Meanings))?;
    registry.register_function_rewrite(Arc::new(Meanings))?;
    remedies::register(registry)?;
    datafusion_functions_json::register_all(registry)
}

/// The text of a literal.
pub fn text(expr: &Expr) -> Option<&str> {
    expr.as_literal()?.try_as_str()?
}

impl Function {
    fn udf(&'static self) -> ScalarUDF {
        let most = (self.arguments)().len();
        let counts = (most - self.optional..=most).map(TypeSignature::Any).collect();
        ScalarUDF::new_from_impl(Registered {
            function: self,
            signature: Signature::one_of(counts, Volatility::Immutable),
        })
    }
}

/// A [`Function`] as DataFusion calls it.
#[derive(Debug)]
struct Registered {
    function: &'static Function,
    signature: Signature,
}

impl PartialEq for Registered {
    fn eq(&self, other: &Self) -> bool {
        self.function.name == other.function.name
    }
}

impl Eq for Registered {}

impl std::hash::Hash for Registered {
    fn hash<H: std::hash::Hasher>(&self, state: &mut H) {
        self.function.name.hash(state);
    }
}

impl ScalarUDFImpl for Registered {
    fn name(&self) -> &str {
        self.function.name
    }

    fn signature(&self) -> &Signature {
        &self.signature
    }

    fn return_type(&self, _: &[DataType]) -> Result<DataType> {
        Ok(self.function.returns.clone())
    }

    fn invoke_with_args(&self, args: ScalarFunctionArgs) -> Result<ColumnarValue> {
        let typed = |(value, wanted): (&ColumnarValue, DataType)| {
            // The cast is strict, so that a mistyped time is an error and not a NULL.
            value.cast_to(&wanted, None)?.into_array(args.number_rows)
        };
        let arrays = args.args.iter().zip((self.function.arguments)()).map(typed).collect::<Result<Vec<_>>>()?;
        (self.function.call)(&arrays).map(ColumnarValue::Array)
    }
}
