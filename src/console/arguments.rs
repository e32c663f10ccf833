//! The parameters of a query as they are typed, on the command line and in the shell.

use crate::error::Result;
use crate::query::Query;

/// Splits `NAME=VALUE`.
pub fn split_argument(text: &str) -> Result<(String, String), String> {
    let parts = text.split_once('=').filter(|(name, _)| !name.is_empty());
    let (name, value) = parts.ok_or_else(|| format!("`{text}` is not NAME=VALUE"))?;
    Ok((name.trim_start_matches('$').to_owned(), value.to_owned()))
}

/// Gives the parameters of `query` these values. A list that is given several times has the items of all.
pub fn bind(query: Query, arguments: &[(String, String)]) -> Result<Query> {
    arguments.iter().try_fold(query, |query, (name, value)| {
        let is_list = query.parameters().iter().any(|parameter| parameter.name == *name && parameter.is_list);
        let all: Vec<_> =
            arguments.iter().filter(|(other, _)| other == name).map(|(_, value)| value.as_str()).collect();
        query.bind(name, if is_list { all.join("\n") } else { value.clone() })
    })
}
