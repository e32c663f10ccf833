//! Queries and their parameters as they are typed, on the command line and in the shell.

use crate::engine::Statement;
use crate::error::Result;
use crate::query::Query;

/// Reads the file `name` if it ends in `.sql`, and otherwise looks up a saved query.
pub fn find_query(name: &str) -> Result<Query> {
    if is_query_file(name) { Query::read(name) } else { Query::saved(name) }
}

pub fn is_query_file(name: &str) -> bool {
    name.to_ascii_lowercase().ends_with(".sql")
}

/// Splits `NAME=VALUE`.
pub fn split_argument(text: &str) -> Result<(String, String), String> {
    let parts = text.split_once('=').filter(|(name, _)| !name.is_empty());
    let (name, value) = parts.ok_or_else(|| format!("`{text}` is not NAME=VALUE"))?;
    Ok((name.trim_start_matches('$').to_owned(), value.to_owned()))
}

/// Gives the parameters of `query` these values.
pub fn bind(query: Query, arguments: &[(String, String)]) -> Result<Query> {
    arguments.iter().try_fold(query, |query, (name, value)| query.bind(name, value.as_str()))
}

/// Parses `query` with these values for its parameters.
pub fn statements(query: Query, arguments: &[(String, String)]) -> Result<Vec<Statement>> {
    bind(query, arguments)?.statements()
}
