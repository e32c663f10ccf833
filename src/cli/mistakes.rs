//! The common ways of mistyping a command line, each with a message that says what to write.

use std::path::{Path, PathBuf};

use clap::CommandFactory;

use super::args::Cli;
use crate::error::{Error, Result};
use crate::output::escape;
use crate::query::{Library, Query, is_query_file};
use crate::suggest::did_you_mean;

fn is_sql(path: &Path) -> bool {
    let first_word = path
        .to_str()
        .and_then(|text| text.trim_start().split_once(char::is_whitespace))
        .map(|(word, _)| word.to_lowercase());
    first_word.is_some_and(|word| {
        ["select", "with", "from", "explain", "describe", "copy", "create"].contains(&word.as_str())
    }) && !path.exists()
}

pub fn refuse_swapped(library: &Library, sql: &str, inputs: &[PathBuf]) -> Result<()> {
    let is_one_word = !sql.contains(char::is_whitespace);
    if inputs.iter().any(|input| is_sql(input)) && !is_sql(Path::new(sql))
        || is_one_word && Path::new(sql).exists() && !is_query_file(Path::new(sql))
    {
        Err(Error::usage("the SQL and the path are swapped: the SQL comes first, as in klogq query 'SELECT ...' PATH"))
    } else if is_one_word && sql.starts_with('-') {
        Err(Error::usage(format!("there is no option `{sql}`; see klogq query --help")))
    } else if is_one_word && (is_query_file(Path::new(sql)) || library.get(sql).is_ok()) {
        Err(Error::usage(format!(
            "`{sql}` is not SQL; a file or a saved query is run with: klogq run {}",
            escape::shell(sql)
        )))
    } else {
        Ok(())
    }
}

/// Finds a query, and recognises the common ways of mistyping `klogq run`.
pub fn find_or_explain(library: &Library, name: &str, inputs: &[PathBuf]) -> Result<Query> {
    let is_query = |input: &PathBuf| library.find(input).is_ok();
    match library.find(name) {
        Err(_) if Path::new(name).exists() && inputs.iter().any(is_query) => {
            Err(Error::usage("the query and the path are swapped: write klogq run QUERY PATH"))
        }
        Err(_) if is_sql(Path::new(name)) => {
            Err(Error::usage("that is SQL, which is run with: klogq query 'SELECT ...' PATH"))
        }
        found => found,
    }
}

/// The shell takes only inputs, so a mistyped command would be reported as a missing file.
pub fn refuse_misplaced(inputs: &[PathBuf]) -> Result<()> {
    if inputs.iter().any(|input| is_sql(input)) {
        return Err(Error::usage("SQL is given to the query command: klogq query 'SELECT ...' PATH"));
    }
    let Some(first) = inputs
        .first()
        .filter(|first| !first.exists())
        .and_then(|first| first.to_str())
        .filter(|first| !first.contains(['.', '/', '*']))
    else {
        return Ok(());
    };
    match did_you_mean(first, Cli::command().get_subcommands().map(clap::Command::get_name)) {
        hint if hint.is_empty() => Ok(()),
        hint => Err(Error::usage(format!("`{first}` is neither a file nor a command.{hint}"))),
    }
}

/// Such a file would be skipped as no log, or read as one, and its SQL would never run.
pub fn refuse_query_among(inputs: &[PathBuf]) -> Result<()> {
    inputs.iter().find(|input| is_query_file(input) && !input.is_dir()).map_or(Ok(()), |file| {
        Err(Error::usage(format!(
            "{}: a .sql file is not a log. Run one file with `klogq run FILE.sql LOGS`; it may read others with .read",
            file.display()
        )))
    })
}

pub fn refuse_same(output: &Path, query: &Path) -> Result<()> {
    match (output.canonicalize(), query.canonicalize()) {
        (Ok(left), Ok(right)) if left == right => {
            Err(Error::new(format!("{}: not written, since it is the query", output.display())))
        }
        _ => Ok(()),
    }
}
