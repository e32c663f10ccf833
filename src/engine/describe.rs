//! `DESCRIBE`, which gives each column of a table or a query with its type and its meaning.

use datafusion::common::Result;
use datafusion::logical_expr::{LogicalPlan, LogicalPlanBuilder, ident, lit};

use super::lineage;
use crate::tables::type_name;

const COLUMNS: [&str; 4] = ["column_name", "data_type", "is_nullable", "meaning"];

/// A column has a meaning if its values are those of a column of klogq's tables.
pub fn rows_about(query: &LogicalPlan) -> Result<LogicalPlan> {
    let rows = query.schema().fields().iter().enumerate().map(|(index, field)| {
        let meaning = lineage::output(query, index).map(|declared| declared.column.help());
        let is_nullable = if field.is_nullable() { "YES" } else { "NO" };
        vec![lit(field.name()), lit(type_name(field.data_type())), lit(is_nullable), lit(meaning.unwrap_or_default())]
    });
    let named = (1..).zip(COLUMNS).map(|(position, name)| ident(format!("column{position}")).alias(name));
    LogicalPlanBuilder::values(rows.collect())?.project(named)?.build()
}
