//! Keeping log text from being run as a formula by a spreadsheet that opens a CSV file.

use std::sync::Arc;

use datafusion::arrow::datatypes::FieldRef;
use datafusion::common::config::ConfigOptions;
use datafusion::common::{Column, Result};
use datafusion::functions::regex::expr_fn::regexp_like;
use datafusion::functions::string::expr_fn::concat;
use datafusion::logical_expr::{Expr, LogicalPlan, LogicalPlanBuilder, lit, when};
use datafusion::optimizer::AnalyzerRule;
use datafusion::optimizer::analyzer::type_coercion::TypeCoercion;

/// Whether a spreadsheet would run a cell as a formula.
pub fn is_formula(text: &str) -> bool {
    text.starts_with(['\t', '\r']) || text.trim_start().starts_with(['=', '+', '-', '@'])
}

/// The same test as [`is_formula`], for SQL.
const FORMULA: &str = r"^([\t\r]|\s*[=+@-])";

/// Puts a `'` before each formula in a `COPY` to CSV that has options, or goes to a bucket. Such a
/// file is written by DataFusion, and so does not pass through klogq's own writer.
#[derive(Debug)]
pub struct GuardCopiedFormulas;

impl AnalyzerRule for GuardCopiedFormulas {
    fn name(&self) -> &str {
        "guard_copied_formulas"
    }

    fn analyze(&self, plan: LogicalPlan, config: &ConfigOptions) -> Result<LogicalPlan> {
        let mut copy = match plan {
            LogicalPlan::Copy(copy) if copy.file_type.get_ext().starts_with("csv") => copy,
            other => return Ok(other),
        };
        let guarded = |(table, field): (_, &FieldRef)| {
            let value = Expr::Column(Column::from((table, field)));
            if !field.data_type().is_string() || copy.partition_by.contains(field.name()) {
                return Ok(value);
            }
            let is_formula = regexp_like(value.clone(), lit(FORMULA), None);
            let text = when(is_formula, concat(vec![lit("'"), value.clone()])).otherwise(value)?;
            Ok(text.alias_qualified(table.cloned(), field.name()))
        };
        let columns = copy.input.schema().iter().map(guarded).collect::<Result<Vec<_>>>()?;
        let rows = LogicalPlanBuilder::from(copy.input).project(columns)?.build()?;
        copy.input = Arc::new(TypeCoercion::new().analyze(rows, config)?);
        Ok(LogicalPlan::Copy(copy))
    }
}
