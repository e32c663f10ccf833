//! Queries with parameters: the saved ones, a user's files, and SQL that was typed.

pub(crate) mod header;
mod library;
pub(crate) mod script;

use std::path::{Path, PathBuf};

use self::header::{Header, Parameter};
pub use self::library::Library;
use self::script::Entry;
use crate::engine::{Author, Literal, Statement, Value, Values};
use crate::error::{Context, Error, ErrorKind, Result};
use crate::suggest::did_you_mean;

/// The name and the text of each file in `queries`.
const SAVED: &[(&str, &str)] = include!(concat!(env!("OUT_DIR"), "/saved_queries.rs"));

/// SQL with `$name` parameters and their values, for [`Session::run`](crate::Session::run).
///
/// Comments at the top of the SQL may declare a parameter's type and default, as in
/// `-- @param limit int = 20`.
///
/// ```
/// # fn main() -> klogq::Result<()> {
/// let saved = klogq::Query::saved("slowest-traces")?.bind("limit", 5)?;
/// let own = klogq::Query::new("FROM api_calls WHERE status = $status")?.bind("status", 429)?;
/// # Ok(())
/// # }
/// ```
#[derive(Clone, Debug)]
pub struct Query {
    name: String,
    path: Option<PathBuf>,
    author: Author,
    sql: String,
    header: Header,
    values: Values,
}

impl Query {
    /// Makes a query of one or more SQL statements.
    ///
    /// # Errors
    ///
    /// If a parameter's declaration is invalid. The SQL itself is checked when it is run.
    pub fn new(sql: &str) -> Result<Self> {
        Self::named("the SQL", sql)
    }

    /// Looks up one of the queries that come with klogq.
    ///
    /// # Errors
    ///
    /// If there is none of that name.
    pub fn saved(name: &str) -> Result<Self> {
        let found = SAVED.iter().find(|(known, _)| *known == name);
        let (_, sql) = found.ok_or_else(|| no_saved_query(name, SAVED.iter().map(|(known, _)| *known)))?;
        Ok(Self::built_in(name, sql))
    }

    /// Returns all the queries that come with klogq, in order of name.
    pub fn all_saved() -> impl Iterator<Item = Self> {
        SAVED.iter().map(|(name, sql)| Self::built_in(name, sql))
    }

    /// Reads a query from a file.
    ///
    /// # Errors
    ///
    /// If the file cannot be read, or a parameter's declaration is invalid.
    pub fn read(path: impl AsRef<Path>) -> Result<Self> {
        let path = path.as_ref();
        let query = Self::of_file(&path.to_string_lossy(), &std::fs::read(path).about(path.display())?)?;
        Ok(Self { path: Some(path.to_owned()), ..query })
    }

    /// Gives the parameter `$name` a value. Text is converted to the parameter's declared type,
    /// and is split at its commas for a list.
    ///
    /// # Errors
    ///
    /// If the query has no such parameter, or the value is not of its type.
    pub fn bind(mut self, name: &str, value: impl Into<Value>) -> Result<Self> {
        let Value(value) = value.into();
        let value = match self.parameters().iter().find(|parameter| parameter.name == name) {
            Some(parameter) => parameter.convert(&value).ok_or_else(|| {
                let given = if let Literal::Text(text) = &value { format!("`{text}`") } else { "the value".to_owned() };
                Error::query(format!(
                    "the parameter `{name}` must be of type {}, which {given} is not",
                    parameter.type_name()
                ))
            })?,
            None if self.mentions(name) => value,
            // Otherwise a mistyped name would silently leave the default in force.
            None => {
                let hint = did_you_mean(name, self.parameters().iter().map(|parameter| parameter.name.as_str()));
                return Err(Error::query(format!("{} has no parameter `{name}`.{hint}", self.name)));
            }
        };
        self.values.insert(name.to_owned(), value);
        Ok(self)
    }

    /// Returns the name of a saved query, or the path of a file.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// Returns the file that it was read from.
    pub fn path(&self) -> Option<&Path> {
        self.path.as_deref()
    }

    /// Returns the first line of the comments at the top, which says what the query answers.
    pub fn description(&self) -> &str {
        &self.header.description
    }

    /// Returns the whole text.
    pub fn sql(&self) -> &str {
        &self.sql
    }

    /// `name` is what errors call the query.
    pub(crate) fn named(name: &str, sql: &str) -> Result<Self> {
        let header = Header::parse(name, sql)?;
        let default = |parameter: &Parameter| Some((parameter.name.clone(), parameter.default_value()?));
        let values = header.parameters.iter().filter_map(default).collect();
        Ok(Self { name: name.to_owned(), path: None, author: Author::User, sql: sql.to_owned(), header, values })
    }

    fn built_in(name: &str, sql: &str) -> Self {
        Self { author: Author::BuiltIn, ..Self::named(name, sql).expect("the saved queries are tested") }
    }

    /// Takes any kind of line end. A comment would otherwise run on past a lone CR, and hide the SQL after it.
    pub(crate) fn of_file(name: &str, bytes: &[u8]) -> Result<Self> {
        Self::named(name, &encoding_rs::UTF_8.decode(bytes).0.replace("\r\n", "\n").replace('\r', "\n"))
    }

    /// Other SQL with the same parameters and values.
    #[cfg(feature = "cli")]
    pub(crate) fn with_sql(&self, sql: &str) -> Self {
        Self { sql: sql.to_owned(), ..self.clone() }
    }

    /// Takes over the values that were given to `other`, for those parameters that this query has too.
    #[cfg(feature = "cli")]
    pub(crate) fn with_given_values_of(self, other: &Self) -> Self {
        let default = |name: &str| other.parameters().iter().find(|parameter| parameter.name == name)?.default_value();
        let given = other.values.iter().filter(|(name, value)| default(name).as_ref() != Some(value));
        given.fold(self, |query, (name, value)| query.clone().bind(name, Value(value.clone())).unwrap_or(query))
    }

    pub(crate) fn parameters(&self) -> &[Parameter] {
        &self.header.parameters
    }

    /// The first of the shell's commands that it has, if any.
    pub(crate) fn first_command(&self) -> Option<String> {
        let command = |(_, entry)| if let Entry::Command(command) = entry { Some(command) } else { None };
        self.sql
            .lines()
            .any(script::looks_like_command)
            .then(|| script::entries(&self.sql).into_iter().find_map(command))?
    }

    /// Parses SQL that the user runs, with the values in the places of their parameters.
    pub(crate) fn statements(&self) -> Result<Vec<Statement>> {
        if let Some(command) = self.first_command() {
            return Err(Error::query(format!("`{command}` is a command of the shell, and only SQL can be run here")));
        }
        Ok(self.parse()?.into_iter().map(|statement| statement.by(self.author)).collect())
    }

    /// Parses one statement that klogq runs for its own ends.
    pub(crate) fn statement(&self) -> Result<Statement> {
        let only = <[Statement; 1]>::try_from(self.parse()?);
        only.map(|[statement]| statement).map_err(|_| Error::query(format!("{}: it must be one statement", self.name)))
    }

    fn parse(&self) -> Result<Vec<Statement>> {
        if let Some(parameter @ Parameter { name, description, .. }) = self.unbound() {
            let what = if description.is_empty() { String::new() } else { format!(" ({description})") };
            let form = parameter.type_name().to_uppercase().replace("[]", ",...");
            return Err(Error::query(format!(
                "the parameter `{name}`{what} has no value; give it with -p {name}={form}"
            )));
        }
        Statement::parse(&self.sql, &self.values).map_err(|error| error.or_kind(ErrorKind::Query))
    }

    /// Fails if any of its statements cannot be parsed.
    fn check_syntax(&self) -> Result<()> {
        let file = self.path().map_or_else(|| self.name.clone(), |path| path.display().to_string());
        script::entries(&self.sql).iter().try_for_each(|(_, entry)| match entry {
            Entry::Sql(sql) => {
                Statement::check_syntax(sql).map_err(|error| error.within(&file).or_kind(ErrorKind::Query))
            }
            Entry::Command(_) => Ok(()),
        })
    }

    /// The first declared parameter that has no value.
    fn unbound(&self) -> Option<&Parameter> {
        self.parameters().iter().find(|parameter| !self.values.contains_key(&parameter.name))
    }

    fn mentions(&self, name: &str) -> bool {
        let mut after = self.sql.split('$').skip(1).filter_map(|rest| rest.strip_prefix(name));
        after.any(|rest| !rest.starts_with(|next: char| next.is_alphanumeric() || next == '_'))
    }
}

pub(crate) fn is_query_file(name: &Path) -> bool {
    name.to_string_lossy().to_ascii_lowercase().ends_with(".sql")
}

/// The files of SQL in `directory`, in order. Hidden ones are those of editors and of macOS, and are left out.
pub(crate) fn query_files(directory: &Path) -> std::io::Result<Vec<PathBuf>> {
    let is_hidden = |path: &Path| path.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"."));
    let mut paths = directory.read_dir()?.map(|entry| Ok(entry?.path())).collect::<std::io::Result<Vec<_>>>()?;
    paths.retain(|path| is_query_file(path) && !is_hidden(path) && !path.is_dir());
    paths.sort();
    Ok(paths)
}

fn no_saved_query<'a>(name: &str, known: impl Iterator<Item = &'a str>) -> Error {
    let hint = did_you_mean(name, known);
    let advice = if is_query_file(Path::new(name)) {
        "their names have no folder and no .sql"
    } else {
        "a file's name must end in .sql"
    };
    Error::query(format!("there is no saved query `{name}`.{hint} `klogq queries` lists them; {advice}"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_saved_query_has_a_description_of_one_line() {
        for query in Query::all_saved() {
            assert!((10..=100).contains(&query.description().len()), "{}", query.name());
        }
    }
}
