//! The lists of tables, columns and saved queries, as a terminal shows them.

use std::fmt::Write;

use crate::engine::{Engine, no_table};
use crate::error::{Error, Result};
use crate::functions::FUNCTIONS;
use crate::output::escape;
use crate::output::grid::{pad, wrap};
use crate::output::style::{BOLD, Paint};
use crate::query::Query;
use crate::tables::{Table, type_name};

/// Lays out names on the left, with their descriptions wrapped beside them.
fn two_columns(rows: &[(String, &str)], width: Option<usize>) -> String {
    let left = rows.iter().map(|(name, _)| name.len()).max().unwrap_or(0) + 2;
    let room = width.map_or(usize::MAX, |width| width.saturating_sub(left).max(20));
    let row = |(name, text): &(String, &str)| {
        format!("{}{}", pad(name, left, false), wrap(text, room).join(&format!("\n{}", " ".repeat(left))))
    };
    rows.iter().map(|each| format!("{}\n", row(each).trim_end())).collect()
}

pub fn queries(width: Option<usize>) -> String {
    let queries: Vec<_> = Query::all_saved().collect();
    two_columns(&queries.iter().map(|query| (query.name().to_owned(), query.description())).collect::<Vec<_>>(), width)
}

pub fn functions(width: Option<usize>) -> String {
    two_columns(&FUNCTIONS.map(|function| (function.usage.to_owned(), function.description)), width)
}

pub fn tables(engine: &Engine, width: Option<usize>) -> String {
    let built_in = Table::all().iter().map(|table| (table.name.to_owned(), table.description));
    let own = engine.table_names().into_iter().filter(|name| Table::named(name).is_none());
    two_columns(
        &built_in.chain(own.map(|name| (escape::line(&name).into_owned(), "Your own"))).collect::<Vec<_>>(),
        width,
    )
}

/// Describes the columns of the named tables, or of all tables if none is named.
pub async fn schema(engine: &Engine, names: &[String], paint: Paint, width: Option<usize>) -> Result<String> {
    let known = engine.table_names();
    let mut text = String::new();
    let all: Vec<_> = Table::all().iter().map(|table| table.name.to_owned()).collect();
    for name in if names.is_empty() { &all } else { names } {
        let columns = match Table::named(name) {
            Some(table) => table
                .visible_columns()
                .map(|column| (column.name.to_owned(), type_name(&column.data_type), column.help()))
                .collect(),
            None if known.contains(name) => {
                let schema = engine.context.table_provider(name.as_str()).await?.schema();
                let column = |field: &arrow::datatypes::FieldRef| {
                    (escape::line(field.name()).into_owned(), type_name(field.data_type()), String::new())
                };
                schema.fields().iter().map(column).collect::<Vec<_>>()
            }
            None => return Err(Error::new(no_table(name, known.iter().map(String::as_str)))),
        };
        let left = columns.iter().map(|(name, ..)| name.len()).max().unwrap_or(0);
        let rows: Vec<_> = columns
            .iter()
            .map(|(name, of_type, description)| {
                (format!("  {}  {of_type}", pad(name, left, false)), description.as_str())
            })
            .collect();
        let _ = write!(text, "{}\n{}", paint.with(BOLD, escape::line(name)), two_columns(&rows, width));
    }
    Ok(text)
}
