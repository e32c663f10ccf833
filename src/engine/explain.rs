//! DataFusion's errors in the user's words: where in the SQL, what was probably meant, and
//! nothing of Rust or of the engine's insides.

use std::sync::LazyLock;

use datafusion::common::SchemaError;
use datafusion::error::DataFusionError;
use regex::Regex;
use unicode_width::UnicodeWidthStr;

use super::dialect::macros;
use super::{Engine, Statement};
use crate::error::{Error, ErrorKind, describe};
use crate::suggest::did_you_mean;

const OUT_OF_MEMORY: &str = "the query needs more memory than the limit, in a step that cannot spill to disk. \
    Raise --memory-limit, filter sooner, join on fewer rows, or use approx_percentile_cont and approx_distinct";

/// The engine's words, and ours.
const REWORDINGS: &[(&str, &str)] = &[
    (
        r"(?s).*No function matches the given name and argument types '(\w+)\((.*?)\)'\..*",
        "$1 does not take the arguments ($2)",
    ),
    (
        r"(?s)Function '(\w+)' failed to match any signature.*?received (\w+).*",
        "$1 does not take an argument of type $2",
    ),
    (r"(?s)(?:, got)?:? ?\b([A-Z]\w+)(?:\(| \{ ).*Span\(Location.*", ": $1"),
    (r"Unsupported ast node in sqltorel", "this kind of expression"),
    (
        r"(?s)Physical plan does not support logical expression \w*(?:Subquery|Exists).*",
        "a subquery that refers to the outer row in this way; write it as a join or a window",
    ),
    (
        r#"(?s)Column in SELECT must be in GROUP BY.*?column "(?:\w+\.)?([^"]*)".*"#,
        "`$1` must be in GROUP BY, or inside an aggregate such as max()",
    ),
    (r"(?s)\.?\s*This issue was likely caused by a bug.*", ""),
    (
        r"(?:Error during planning|Execution error|Arrow error|Cast error|Compute error|Invalid argument error|Schema error|Parser error|External error|Internal error|Object Store error|Parquet error|Optimizer rule '\w+' failed|sql parser error|type_coercion|caused by): ?",
        "",
    ),
    (r"This feature is not implemented: ", "not supported: "),
    (r"datafusion\.public\.", ""),
    (r#"(?:Utf8View|Utf8)\("([^"]*)"\)"#, "'$1'"),
    (r"(?:Int64|Float64)\(([-0-9.]+)\)", "$1"),
    (r#"Timestamp\([^()]*(?:\([^()]*\))?\)"#, "timestamp"),
    (r"\b(?:Duration|Interval)\([^()]*\)", "interval"),
    (r"Map\((?:[^()]|\([^()]*\))*\)", "map"),
    (r"\b(?:Utf8View|LargeUtf8|Utf8|String)\b", "text"),
    (r"\bU?Int(?:64|32|16|8)\b", "integer"),
    (r"\bFloat(?:64|32)\b", "float"),
    (r"TypeSignatureClass::|NativeType::|DataType: ", ""),
    (r" at Line: \d+, Column: \d+", ""),
    (r"^Expected: end of statement or ;, found: \($", "COPY takes no options here: the file's name gives the format"),
    (r"^Expected: ", "expected "),
    (r"found: EOF", "but the SQL ends"),
];

impl From<DataFusionError> for Error {
    fn from(error: DataFusionError) -> Self {
        in_sql(&error, "")
    }
}

/// As [`in_sql`], and suggests a table or a function of `session` for one that is not there.
pub fn in_session(error: &DataFusionError, statement: &Statement, session: &Engine) -> Error {
    let first = error.iter().next().unwrap_or(error);
    let text = plain(first.find_root());
    let table = text.strip_prefix("table '").and_then(|rest| rest.strip_suffix("' not found"));
    let function = text.strip_prefix("Invalid function '").and_then(|rest| rest.split('\'').next());
    let (message, word) = match (table, function) {
        (Some(name), _) if name.contains(['/', '.']) => {
            return Error::new(format!("{name}: no such table, and no such CSV, JSON or Parquet file"));
        }
        (Some(name), _) => (no_table(name, session.table_names().iter().map(String::as_str)), name),
        (_, Some(name)) => (no_function(name, &session.function_names()), name),
        _ => return statement.explain(error),
    };
    Error::new(message + &pointer(first, &statement.source, Some(word)))
}

pub fn in_sql(error: &DataFusionError, sql: &str) -> Error {
    let first = error.iter().next().unwrap_or(error);
    let (message, word) = match first.find_root() {
        DataFusionError::External(inner) if inner.is::<Error>() => {
            return inner.downcast_ref().cloned().unwrap_or_else(|| Error::new(""));
        }
        DataFusionError::ResourcesExhausted(_) => return Error::of_kind(ErrorKind::OutOfMemory, OUT_OF_MEMORY),
        DataFusionError::IoError(inner) => return Error::of_kind(ErrorKind::Io, describe(inner)),
        DataFusionError::SchemaError(inner, _) => match &**inner {
            SchemaError::FieldNotFound { field, valid_fields } => {
                let names: Vec<_> = valid_fields.iter().map(|field| field.name.as_str()).collect();
                (no_column(&field.name, &names, sql), Some(field.name.clone()))
            }
            other => (reworded(&other.to_string()), None),
        },
        root => (plain(root), None),
    };
    Error::new(format!("{message}{}", pointer(first, sql, word.as_deref())))
}

pub fn no_table<'a>(name: &str, known: impl Iterator<Item = &'a str> + Clone) -> String {
    let hint = Some(did_you_mean(name, known.clone())).filter(|hint| !hint.is_empty());
    let hint = hint.unwrap_or_else(|| format!(" The tables are {}.", known.collect::<Vec<_>>().join(", ")));
    format!("there is no table `{name}`.{hint}")
}

fn no_function(name: &str, known: &[String]) -> String {
    // Among hundreds of names, only one that a slip of the finger explains is worth offering.
    let near =
        known.iter().map(String::as_str).filter(|known| strsim::damerau_levenshtein(name, known) <= name.len() / 4);
    macros::advice(name).unwrap_or_else(|| format!("there is no function `{name}`.{}", did_you_mean(name, near)))
}

fn no_column(name: &str, known: &[&str], sql: &str) -> String {
    let mut hint = did_you_mean(name, known.iter().copied());
    if sql.contains(&format!("\"{name}\"")) {
        hint = format!(" Text takes single quotes: '{name}'.{hint}");
    } else if hint.is_empty() && !known.is_empty() {
        let mut seen = std::collections::HashSet::new();
        hint = format!(
            " The columns are {}.",
            known.iter().copied().filter(|name| seen.insert(*name)).collect::<Vec<_>>().join(", ")
        );
    }
    format!("there is no column `{name}`.{hint}")
}

fn plain(error: &DataFusionError) -> String {
    reworded(&match error {
        DataFusionError::SQL(inner, _) => inner.to_string(),
        other => other.strip_backtrace(),
    })
}

fn reworded(text: &str) -> String {
    static RULES: LazyLock<Vec<(Regex, &str)>> = LazyLock::new(|| {
        REWORDINGS.iter().map(|(pattern, words)| (Regex::new(pattern).expect("the pattern is valid"), *words)).collect()
    });
    RULES.iter().fold(text.to_owned(), |text, (pattern, words)| pattern.replace_all(&text, *words).into_owned())
}

/// The line of the SQL at fault, with a mark under the place.
fn pointer(error: &DataFusionError, sql: &str, word: Option<&str>) -> String {
    let by_span =
        error.diagnostic().and_then(|diagnostic| diagnostic.span).filter(|span| span.start.line > 0).map(|span| {
            let width =
                if span.end.line == span.start.line { span.end.column.saturating_sub(span.start.column) } else { 1 };
            (span.start.line as usize, span.start.column as usize, width as usize)
        });
    let text = error.find_root().to_string();
    let by_message = || {
        let (line, column) = text.rsplit_once("Line: ")?.1.split_once(", Column: ")?;
        Some((line.parse().ok()?, column.trim_end_matches(|end: char| !end.is_ascii_digit()).parse().ok()?, 1))
    };
    let by_word = || {
        let word = word?;
        let found = |(number, line): (usize, &str)| {
            Some((number, line[..line.find(word)?].chars().count() + 1, word.chars().count()))
        };
        (1..).zip(sql.lines()).find_map(found)
    };
    let at_end = || {
        Some((sql.trim_end().lines().count(), sql.trim_end().lines().last()?.chars().count() + 1, 1))
            .filter(|_| text.contains("EOF"))
    };
    let Some((number, column, width)) = by_message().or(by_span).or_else(by_word).or_else(at_end) else {
        return String::new();
    };
    let Some(line) = sql.lines().nth(number.saturating_sub(1)) else { return String::new() };
    // A long line is shown from a little before the place.
    let skipped = column.saturating_sub(61);
    let shown: String =
        line.chars().skip(skipped).take(100).map(|character| if character == '\t' { ' ' } else { character }).collect();
    let before: String = shown.chars().take(column.saturating_sub(1) - skipped).collect();
    let gutter = number.to_string();
    format!(
        "\n  {gutter} | {shown}\n  {} | {}{}",
        " ".repeat(gutter.len()),
        " ".repeat(before.width()),
        "^".repeat(width.clamp(1, 40))
    )
}
