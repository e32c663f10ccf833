//! DataFusion's errors in the user's words: where in the SQL the fault is, and what was probably meant.

use datafusion::arrow::error::ArrowError;
use datafusion::common::SchemaError;
use datafusion::error::DataFusionError;
use datafusion::sql::sqlparser::parser::ParserError;
use unicode_width::UnicodeWidthStr;

use super::{hints, notation, user_files};
use crate::error::{Error, ErrorKind, describe};

const OUT_OF_MEMORY: &str = "the query needs more memory than the limit, in a step that cannot spill to disk. \
    Raise --memory-limit, filter sooner, join on fewer rows, or use approx_percentile_cont and approx_distinct";
const UNPLANNED_SUBQUERY: &str = "not supported: a subquery in this place, or one that refers to the outer row in this way; write it as a join or a window";
const RENAME: &str = "name one of them with AS, in a subquery if it is a cast that is grouped or aggregated";
const UNOPTIMISED: &str = "not supported: the optimiser fails on this statement; \
    store a subquery of it with CREATE TABLE ... AS, and query that";

impl From<DataFusionError> for Error {
    fn from(error: DataFusionError) -> Self {
        in_sql(&error, "")
    }
}

/// As [`in_sql`], and suggests one of `tables` or `functions` for a name that does not exist.
pub fn in_planning(error: &DataFusionError, sql: &str, tables: &[String], functions: &[String]) -> Error {
    let first = error.iter().next().unwrap_or(error);
    let headline = first.diagnostic().map_or("", |diagnostic| &diagnostic.message);
    let message = if let Some(name) = between(headline, "table '", "' not found") {
        match user_files::reader_and_path(name.trim_matches('"')) {
            (None, name) if !name.contains(['/', '.']) => hints::no_table(name, tables.iter().map(String::as_str)),
            (_, path) => return Error::new(format!("{path}: no such table, and no such CSV, JSON or Parquet file")),
        }
    } else if let Some(name) = between(headline, "Invalid function '", "'") {
        hints::no_function(name, functions)
    } else {
        return in_sql(error, sql);
    };
    Error::new(message + &pointer(sql, diagnosed_place(first)))
}

pub fn in_sql(error: &DataFusionError, sql: &str) -> Error {
    let first = error.iter().next().unwrap_or(error);
    let mut place = diagnosed_place(first);
    let message = match first.find_root() {
        root @ (DataFusionError::SchemaError(..) | DataFusionError::Plan(_)) if is_from_optimiser(first) => {
            let cause = root.message();
            // The check of a physical plan quotes all of it.
            if cause.starts_with("Plan: [") { UNOPTIMISED.to_owned() } else { format!("{UNOPTIMISED} ({cause})") }
        }
        DataFusionError::Execution(text) if text.starts_with("Expects PARTITION BY") => {
            format!("{UNOPTIMISED} ({text})")
        }
        DataFusionError::Internal(text) if is_mismatch_of_columns(text) => UNOPTIMISED.to_owned(),
        DataFusionError::External(inner) if inner.is::<Error>() => {
            return inner.downcast_ref().cloned().unwrap_or_else(|| Error::new(""));
        }
        DataFusionError::ResourcesExhausted(_) => return Error::of_kind(ErrorKind::OutOfMemory, OUT_OF_MEMORY),
        DataFusionError::IoError(inner) => return Error::of_kind(ErrorKind::Io, describe(inner)),
        DataFusionError::SQL(inner, _) => return syntax_error(inner, sql),
        DataFusionError::SchemaError(inner, _) => match &**inner {
            SchemaError::FieldNotFound { field, valid_fields } => {
                place = place.or_else(|| place_of_word(sql, &field.name));
                let names: Vec<_> = valid_fields.iter().map(|field| field.name.as_str()).collect();
                hints::no_column(&field.name, &names, sql)
            }
            SchemaError::DuplicateUnqualifiedField { name } | SchemaError::DuplicateQualifiedField { name, .. } => {
                format!("not supported: two columns named `{name}`; {RENAME}")
            }
            other => other.to_string(),
        },
        DataFusionError::NotImplemented(what) => not_supported(what),
        DataFusionError::Plan(text) | DataFusionError::Internal(text) => planning_error(text),
        DataFusionError::ArrowError(inner, _) => match &**inner {
            ArrowError::ParseError(text) if text.contains("timestamp must contain at least 10") => {
                format!("{text}. A time with no date works in a comparison, or as TIMESTAMP '11:50:19'")
            }
            ArrowError::CastError(text) | ArrowError::ComputeError(text) | ArrowError::ParseError(text) => text.clone(),
            // Both sides had one type until a rule moved the comparison.
            ArrowError::InvalidArgumentError(text) if is_mismatch_of_text_types(text) => UNOPTIMISED.to_owned(),
            ArrowError::InvalidArgumentError(text) => text.clone(),
            other => other.to_string(),
        },
        other => other.message().into_owned(),
    };
    Error::new(notation::plain_types(&message) + &pointer(sql, place))
}

/// Such a statement was valid until a rule rewrote it. The simplifier also reports the user's mistakes in constants.
fn is_from_optimiser(error: &DataFusionError) -> bool {
    matches!(error, DataFusionError::Context(rule, _) if rule.starts_with("Optimizer rule") && !rule.contains("simplify") || rule == "SanityCheckPlan")
}

fn is_mismatch_of_columns(message: &str) -> bool {
    message.contains("PhysicalExpr Column references") || message.contains("col.name() == matching_name")
}

fn is_mismatch_of_text_types(message: &str) -> bool {
    message.starts_with("Invalid comparison operation") && message.matches("Utf8").count() == 2
        || message == "Can't compare arrays of different types"
}

fn between<'a>(text: &'a str, start: &str, end: &str) -> Option<&'a str> {
    Some(text.split_once(start)?.1.split_once(end)?.0)
}

/// DataFusion appends its own data structure to these, of which only the name helps.
fn not_supported(what: &str) -> String {
    if what.starts_with("Physical plan does not support") && (what.contains("Subquery") || what.contains("Exists")) {
        return UNPLANNED_SUBQUERY.to_owned();
    }
    let what = if what.contains("Span(") { what.split(['(', '{']).next().unwrap_or(what).trim_end() } else { what };
    format!("not supported: {}", what.replace("Unsupported ast node in sqltorel", "this kind of expression"))
}

/// DataFusion has no typed error and no diagnostic for these common mistakes.
fn planning_error(text: &str) -> String {
    if let Some((function, arguments)) =
        between(text, "argument types '", "'. You might").and_then(|call| call.split_once('('))
    {
        return format!("{function} does not take the arguments ({arguments}");
    }
    if let Some(column) =
        between(text, "must be in GROUP BY", "\" must appear").and_then(|rest| rest.rsplit(['"', '.']).next())
    {
        return format!("`{column}` must be in GROUP BY, or inside an aggregate such as max()");
    }
    if let Some(name) = between(text, "unique expression names but the expression \"", "\" at position") {
        return format!("not supported: two columns named like `{name}`; {RENAME}");
    }
    if text.contains("null_aware anti join") {
        return UNPLANNED_SUBQUERY.to_owned();
    }
    if text == "Mismatch between schema and batches" {
        return "not supported: storing a column that the planner wrongly takes for never NULL; put it in a CASE"
            .to_owned();
    }
    let innermost = text.rsplit("Error during planning: ").next().unwrap_or(text);
    innermost.split("This issue was likely caused").next().unwrap_or(innermost).trim_end().to_owned()
}

fn syntax_error(error: &ParserError, sql: &str) -> Error {
    let (ParserError::ParserError(text) | ParserError::TokenizerError(text)) = error else {
        return Error::new("the SQL nests too deeply");
    };
    let (text, location) = text.rsplit_once(" at Line: ").unwrap_or((text, ""));
    let at_location = location
        .split_once(", Column: ")
        .and_then(|(line, column)| Some(Place { line: line.parse().ok()?, column: column.parse().ok()?, width: 1 }));
    let at_end = || {
        let (line, last) = (1..).zip(sql.trim_end().lines()).last().filter(|_| text.contains("EOF"))?;
        Some(Place { line, column: last.chars().count() + 1, width: 1 })
    };
    let message = match text {
        "Expected: end of statement or ;, found: (" => "COPY takes no options here: the file's name gives the format",
        _ => &text.replacen("Expected: ", "expected ", 1).replace("found: EOF", "but the SQL ends"),
    };
    Error::new(format!("{message}{}", pointer(sql, at_location.or_else(at_end))))
}

/// Lines and columns count from 1, and columns and the width are in characters.
#[derive(Clone, Copy)]
struct Place {
    line: usize,
    column: usize,
    width: usize,
}

fn diagnosed_place(error: &DataFusionError) -> Option<Place> {
    let span = error.diagnostic()?.span.filter(|span| span.start.line > 0)?;
    let width = if span.end.line == span.start.line { span.end.column.saturating_sub(span.start.column) } else { 1 };
    Some(Place { line: span.start.line as usize, column: span.start.column as usize, width: width as usize })
}

fn place_of_word(sql: &str, word: &str) -> Option<Place> {
    (1..).zip(sql.lines()).find_map(|(line, text)| {
        Some(Place { line, column: text[..text.find(word)?].chars().count() + 1, width: word.chars().count() })
    })
}

/// The line of the SQL that is at fault, with a mark under the place.
fn pointer(sql: &str, place: Option<Place>) -> String {
    let Some(Place { line, column, width }) = place else { return String::new() };
    let Some(text) = sql.lines().nth(line.saturating_sub(1)) else { return String::new() };
    // A long line is shown from a little before the place.
    let skipped = column.saturating_sub(61);
    let shown = text.chars().skip(skipped).take(100).collect::<String>().replace('\t', " ");
    let before: String = shown.chars().take(column.saturating_sub(1) - skipped).collect();
    let gutter = " ".repeat(line.to_string().len());
    format!("\n  {line} | {shown}\n  {gutter} | {}{}", " ".repeat(before.width()), "^".repeat(width.clamp(1, 40)))
}
