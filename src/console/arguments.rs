//! Queries and their parameters as they are typed, on the command line and in the shell.

use crate::engine::Statement;
use crate::error::Result;
use crate::query::Query;

/// Reads the file `name` if it ends in `.sql`, and otherwise looks up a saved query.
pub fn find_query(name: &str) -> Result<Query> {
    if name.ends_with(".sql") { Query::read(name) } else { Query::saved(name) }
}

/// Splits `NAME=VALUE`.
pub fn split_argument(text: &str) -> Result<(String, String), String> {
    let parts = text.split_once('=').filter(|(name, _)| !name.is_empty());
    let (name, value) = parts.ok_or_else(|| format!("`{text}` is not NAME=VALUE"))?;
    Ok((name.trim_start_matches('$').to_owned(), value.to_owned()))
}

/// Parses `query` with these values for its parameters.
pub fn statements(query: Query, arguments: &[(String, String)]) -> Result<Vec<Statement>> {
    arguments.iter().try_fold(query, |query, (name, value)| query.bind(name, value.as_str()))?.statements()
}
