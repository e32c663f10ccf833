//! DuckDB's syntax, which is what most users know, on top of DataFusion's.
//!
//! - `tokens` rewrites what the parser cannot read, before parsing.
//! - `operators` makes operators bind as they do in DuckDB.
//! - `tree` rewrites the parsed statement, and refuses what DataFusion would parse and then ignore.
//! - `names`, `grouped_inputs`, `pivot` and `summarize` extend DataFusion's planner, where the columns are known.
//! - `walk` visits the parts of a parsed statement for them.
//!
//! DuckDB's functions are in `functions`, and the remedies for wrong answers are in `remedies`.

mod grouped_inputs;
mod names;
pub mod operators;
pub mod pivot;
mod summarize;
pub mod tokens;
pub mod tree;
pub mod walk;

use std::sync::Arc;

use datafusion::common::Result;
use datafusion::execution::FunctionRegistry;
use datafusion::prelude::SessionContext;

pub fn register(context: &mut SessionContext) -> Result<()> {
    context.register_expr_planner(Arc::new(names::Names))?;
    context.register_relation_planner(Arc::new(grouped_inputs::GroupedInputs))?;
    context.register_relation_planner(Arc::new(pivot::Pivot))?;
    context.register_relation_planner(Arc::new(summarize::Summarize))
}
