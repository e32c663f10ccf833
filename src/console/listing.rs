//! The lists of tables, columns, saved queries and checks, as a terminal shows them.

use std::fmt::Write;
use std::sync::Arc;

use serde::Deserialize;
use unicode_width::UnicodeWidthStr;

use crate::diagnosis::Check;
use crate::engine::{Engine, Statement, Values, no_table};
use crate::error::{Error, Result};
use crate::functions::FUNCTIONS;
use crate::output::escape;
use crate::output::grid::{pad, wrap};
use crate::output::style::{BOLD, Paint};
use crate::query::{Library, Query};
use crate::rows::all_typed;
use crate::tables::{Origin, Table};

/// `.tables` does not read more text than this to see which tables are empty.
const PROBED_BYTES_MAX: u64 = 4 << 30;
/// On more than this it computes no table, and takes one for empty only if all that it is made from are.
const COMPUTED_BYTES_MAX: u64 = 64 << 20;

/// Lays out names on the left, with their descriptions wrapped beside them.
fn two_columns(rows: impl Iterator<Item = (impl AsRef<str>, impl AsRef<str>)>, width: Option<usize>) -> String {
    let rows: Vec<_> =
        rows.map(|(name, text)| [name.as_ref(), text.as_ref()].map(|part| escape::line(part).into_owned())).collect();
    let left = rows.iter().map(|[name, _]| name.width()).max().unwrap_or(0) + 2;
    let room = width.map_or(usize::MAX, |width| width.saturating_sub(left).max(20));
    let row = |[name, text]: &[String; 2]| {
        format!("{}{}", pad(name, left, false), wrap(text, room).join(&format!("\n{}", " ".repeat(left))))
    };
    rows.iter().map(|each| format!("{}\n", row(each).trim_end())).collect()
}

/// Once the user has queries of their own, each row says where its query is from.
pub fn queries(library: &Library, width: Option<usize>) -> String {
    let queries = library.all();
    let has_own = queries.values().any(|query| query.as_ref().map_or(true, |query| query.path().is_some()));
    let describe = |query: &Result<Query>| match query {
        Ok(query) if has_own => {
            let source = query.path().map_or("built in".into(), |path| path.to_string_lossy());
            format!("{} [{source}]", query.description()).trim_start().to_owned()
        }
        Ok(query) => query.description().to_owned(),
        Err(error) => format!("Broken: {}", error.to_string().lines().next().unwrap_or_default()),
    };
    two_columns(queries.iter().map(|(name, query)| (name.clone(), describe(query))), width)
}

/// The list of the checks, or the text of the one with this `id`.
pub fn checks(checks: &[Arc<Check>], id: Option<&str>, width: Option<usize>) -> Result<String> {
    let Some(id) = id else {
        let source = |check: &Check| if check.is_built_in { String::new() } else { format!(" [{}]", check.file) };
        return Ok(two_columns(checks.iter().map(|check| (&check.id, check.in_general() + &source(check))), width));
    };
    let check = checks.iter().find(|check| check.id == id);
    let check = check.ok_or_else(|| Error::usage(format!("there is no check `{id}`; `klogq checks` lists them")))?;
    Ok(escape::lines(&check.sql).into_owned())
}

pub fn functions(width: Option<usize>) -> String {
    two_columns(FUNCTIONS.iter().map(|function| (function.usage, function.description)), width)
}

/// Lists the tables, and says which have no rows for these logs.
pub async fn tables(engine: &Engine, width: Option<usize>) -> Result<String> {
    let has_inputs = !engine.catalog().input_names().is_empty();
    let bytes = if has_inputs { engine.dataset.snapshot().await?.text_bytes() } else { 0 };
    let is_probed = has_inputs && bytes <= PROBED_BYTES_MAX && engine.is_local().await?;
    let aside = if is_probed { Some(engine.aside(engine.catalog().window).await?) } else { None };
    let is_small = bytes <= COMPUTED_BYTES_MAX;
    let mut empty = Vec::new();
    for (table, aside) in Table::all().iter().filter_map(|table| Some((table, aside.as_ref()?))) {
        let (sql, values) = (format!("SELECT 1 FROM {}", table.name), Values::new());
        let has_rows = match table.origin {
            Origin::Diagnosis => !is_small || engine.finds_row(&sql, &values).await?,
            Origin::Derived(derived) if !is_small => {
                (derived.inputs)(table, &[]).iter().any(|(input, _)| !empty.contains(input))
            }
            Origin::Tallies(_) if !is_small => true,
            _ => aside.finds_row(&sql, &values).await?,
        };
        empty.extend((!has_rows).then_some(table));
    }
    let rows = Table::all().iter().map(|table| {
        let note = if empty.contains(&table) { format!("(empty: {}) ", need_of(table)) } else { String::new() };
        (table.name.to_owned(), note + table.description)
    });
    let own = engine.table_names().into_iter().filter(|name| Table::named(name).is_none());
    let list = two_columns(rows.chain(own.map(|name| (name, "Your own".to_owned()))), width);
    Ok(if has_inputs && !is_probed {
        list + "The logs are too large or too far away to see at once which are empty.\n"
    } else {
        list
    })
}

fn need_of(table: &Table) -> &'static str {
    table.hint_if_empty.unwrap_or(match table.name {
        "findings" => "the diagnosis found nothing",
        "lines" | "files" => "no record was read",
        _ => "it needs the log of an API server in which this happened",
    })
}

/// Describes the columns of the named tables, or of all tables if none is named.
pub async fn schema(engine: &Engine, names: &[String], paint: Paint, width: Option<usize>) -> Result<String> {
    #[derive(Deserialize)]
    struct Described {
        column_name: String,
        data_type: String,
        meaning: String,
    }
    let known = engine.table_names();
    let mut text = String::new();
    let all: Vec<_> = Table::all().iter().map(|table| table.name.to_owned()).collect();
    for name in if names.is_empty() { &all } else { names } {
        if !known.contains(name) {
            return Err(Error::new(no_table(name, known.iter().map(String::as_str))));
        }
        let statement = Statement::of(&format!("DESCRIBE \"{}\"", name.replace('"', "\"\"")))?;
        let columns: Vec<Described> = all_typed(&engine.collect(&statement).await?)?;
        let left = columns.iter().map(|column| column.column_name.width()).max().unwrap_or(0);
        let rows = columns.iter().map(|column| {
            (format!("  {}  {}", pad(&column.column_name, left, false), column.data_type), &column.meaning)
        });
        let _ = write!(text, "{}\n{}", paint.with(BOLD, escape::line(name)), two_columns(rows, width));
    }
    Ok(text)
}
