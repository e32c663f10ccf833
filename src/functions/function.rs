//! A SQL function as klogq declares it, and as DataFusion takes it.

use datafusion::arrow::array::ArrayRef;
use datafusion::arrow::datatypes::DataType;
use datafusion::common::Result;
use datafusion::logical_expr::{
    ColumnarValue, Expr, ScalarFunctionArgs, ScalarUDF, ScalarUDFImpl, Signature, TypeSignature, Volatility,
};

/// A function, declared once for the engine, the shell and the reference.
#[derive(Debug)]
pub struct Function {
    pub name: &'static str,
    pub usage: &'static str,
    pub description: &'static str,
    /// The types to which its arguments are cast.
    pub(super) arguments: fn() -> Vec<DataType>,
    /// How many of the last arguments may be left out.
    pub(super) optional: usize,
    pub(super) returns: DataType,
    pub(super) call: fn(&[ArrayRef]) -> Result<ArrayRef>,
}

/// The text of a literal.
pub fn text(expr: &Expr) -> Option<&str> {
    expr.as_literal()?.try_as_str()?
}

impl Function {
    pub(super) fn udf(&'static self) -> ScalarUDF {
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
pub struct Registered {
    pub function: &'static Function,
    pub signature: Signature,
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
