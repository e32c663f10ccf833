//! The SQL functions that klogq adds to DataFusion's.

mod bar;
mod duckdb;
mod function;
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

use datafusion::common::Result;
use datafusion::execution::FunctionRegistry;

#[cfg(feature = "cli")]
pub use self::bar::blocks;
pub use self::duckdb::is_translated;
pub use self::function::{Function, text};
pub use self::like::{NO_ESCAPE, as_like};
use self::meanings::Meanings;
pub use self::meanings::is_in_other_zone;
use crate::remedies;

pub static FUNCTIONS: [&Function; 7] = [
    &bar::FUNCTION,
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
