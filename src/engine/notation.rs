//! Turns DataFusion's notation for values and types into what a user would type.

use std::collections::HashSet;
use std::sync::{Arc, LazyLock};

use datafusion::common::Result;
use datafusion::common::tree_node::TreeNodeRecursion;
use datafusion::logical_expr::{Expr, LogicalPlan};
use datafusion::physical_expr::PhysicalExpr;
use datafusion::physical_expr::expressions::Column;
use datafusion::physical_plan::ExecutionPlan;
use datafusion::physical_plan::projection::ProjectionExec;
use regex::{Captures, Regex};

use crate::remedies::CAST_SUFFIX;
use crate::tables::Table;

/// Turns `left(lines.message,Int64(5))` into `left(message,5)`.
pub fn plain_expression(text: &str) -> String {
    static NOTATION: LazyLock<Regex> = LazyLock::new(|| {
        let tables: Vec<_> = Table::all().iter().map(|table| table.name).collect();
        let pattern = format!(
            r#"(?-u:\b)(?:(?:Int64|Float64)\(([-0-9.]+)\)|Utf8(?:View)?\("([^"]*)"\)|(?:{})\.)"#,
            tables.join("|")
        );
        Regex::new(&pattern).expect("the pattern is valid")
    });
    let plain = |found: &Captures<'_>| match (found.get(1), found.get(2)) {
        (_, Some(text)) => format!("'{}'", text.as_str()),
        (number, None) => number.map_or("", |number| number.as_str()).to_owned(),
    };
    NOTATION.replace_all(text, plain).into_owned()
}

/// Turns `Timestamp(µs, "UTC") + Utf8View` into `timestamp + text`, and `Int64(5)` into `5`.
pub fn plain_types(mut text: &str) -> String {
    let mut plain = String::new();
    while !text.is_empty() {
        let is_word = |character: char| character.is_alphanumeric() || "_:".contains(character);
        let length = text.find(|character| is_word(character) != text.starts_with(is_word)).unwrap_or(text.len());
        let (word, rest) = text.split_at(length);
        let details = &rest[..bracket_length(rest)];
        let ours = match word.rsplit("::").next().unwrap_or(word) {
            "Utf8View" | "LargeUtf8" | "Utf8" | "String" => Some("text"),
            "Int64" | "Int32" | "Int16" | "Int8" | "UInt64" | "UInt32" => Some("integer"),
            "Float64" | "Float32" => Some("float"),
            "Timestamp" => Some("timestamp"),
            "Duration" | "Interval" => Some("interval"),
            "Map" => Some("map"),
            _ => None,
        };
        match ours {
            Some("text" | "integer" | "float") if !details.is_empty() => {
                plain += &details[1..details.len() - 1].replace('"', "'")
            }
            Some(ours) => plain += ours,
            None => plain += word.trim_start_matches("TypeSignatureClass::").trim_start_matches("NativeType::"),
        }
        text = if ours.is_some() { &rest[details.len()..] } else { rest };
    }
    plain
}

/// The length of the brackets at the start of `text` with all that they hold, or 0.
fn bracket_length(text: &str) -> usize {
    let mut depth = 0;
    let closes = |byte: u8| {
        depth += i32::from(byte == b'(') - i32::from(byte == b')');
        depth == 0
    };
    if text.starts_with('(') { text.bytes().position(closes).map_or(0, |end| end + 1) } else { 0 }
}

/// The names that a user chose, in this statement, in a view or in a file. They are never changed.
pub fn chosen_names(plan: &LogicalPlan) -> Result<HashSet<String>> {
    let mut names = HashSet::new();
    plan.apply_with_subqueries(|node| {
        if node.inputs().is_empty() {
            names.extend(node.schema().fields().iter().map(|field| field.name().clone()));
        }
        node.apply_expressions(|expr| {
            if let Expr::Alias(alias) = expr
                && !is_spelling_of_call(&alias.name, &alias.expr)
            {
                names.insert(alias.name.clone());
            }
            Ok(TreeNodeRecursion::Continue)
        })
    })?;
    Ok(names)
}

/// DataFusion adds an alias itself for `count(*)`, and where a function is called by a second name.
fn is_spelling_of_call(alias: &str, expr: &Expr) -> bool {
    let Some((function, _)) = alias.split_once('(') else { return false };
    match expr {
        Expr::ScalarFunction(call) => call.func.aliases().iter().any(|other| other == function),
        Expr::AggregateFunction(call) => call.func.aliases().iter().any(|other| other == function),
        Expr::Column(column) => column.name.contains('(') && !function.contains(' '),
        _ => false,
    }
}

/// Gives the columns that DataFusion named after their expressions a plain form of those names.
pub fn with_plain_names(plan: Arc<dyn ExecutionPlan>, chosen: &HashSet<String>) -> Result<Arc<dyn ExecutionPlan>> {
    let schema = plan.schema();
    let plain = |name: &String| match name.replace(CAST_SUFFIX, "") {
        _ if chosen.contains(name) => name.clone(),
        name if name.contains(['(', '[']) => plain_expression(&name),
        name => name,
    };
    let names: Vec<_> = schema.fields().iter().map(|field| plain(field.name())).collect();
    if schema.fields().iter().map(|field| field.name()).eq(&names) {
        return Ok(plan);
    }
    let columns = schema.fields().iter().zip(names).enumerate().map(|(index, (field, name))| {
        let column: Arc<dyn PhysicalExpr> = Arc::new(Column::new(field.name(), index));
        (column, name)
    });
    Ok(Arc::new(ProjectionExec::try_new(columns, plan)?))
}
