//! Running a saved query, and reading its rows by name.

use futures::StreamExt;
use serde::Serialize;
use serde_json::{Map, Value as Json};

use crate::engine::{Session, Statement};
use crate::error::{Error, Result};
use crate::klog::time::{Dated, Micros};
use crate::output::{escape, json_rows};
use crate::saved::{Query, Values};

#[derive(Clone, Debug, Default, Serialize)]
pub struct Row(Map<String, Json>);

impl Row {
    /// Any value as text; NULL is empty.
    pub fn text(&self, column: &str) -> String {
        match self.0.get(column) {
            Some(Json::String(text)) => text.clone(),
            Some(Json::Null) | None => String::new(),
            Some(other) => other.to_string(),
        }
    }

    pub fn float(&self, column: &str) -> Option<f64> {
        self.0.get(column)?.as_f64()
    }

    /// NULL is 0.
    pub fn integer(&self, column: &str) -> i64 {
        self.0.get(column).and_then(Json::as_i64).unwrap_or(0)
    }

    pub fn count(&self, column: &str) -> usize {
        self.integer(column).try_into().unwrap_or(0)
    }

    pub fn flag(&self, column: &str) -> bool {
        self.0.get(column) == Some(&Json::Bool(true))
    }

    pub fn time(&self, column: &str) -> Option<Micros> {
        Dated::parse(self.0.get(column)?.as_str()?.as_bytes())?.0.utc()
    }

    pub fn with(mut self, column: &str, value: impl Into<Json>) -> Self {
        self.0.insert(column.to_owned(), value.into());
        self
    }
}

/// The first rows of a result.
#[derive(Debug, Default)]
pub struct Answer {
    pub rows: Vec<Row>,
    pub total: usize,
    pub query: &'static str,
    /// The command that gives all of it.
    pub command: String,
}

pub async fn fetch(session: &Session, query: &Query, values: &Values, rows_max: usize) -> Result<Answer> {
    let (statement, mut answer) = (Statement::parse(&query.sql, values)?.remove(0), Answer::default());
    let mut batches = session.execute(&statement).await?;
    while let Some(batch) = batches.next().await.transpose()? {
        let wanted = batch.slice(0, batch.num_rows().min(rows_max - answer.rows.len()));
        answer.rows.extend(json_rows(&wanted).map_err(|error| Error::new(error.to_string()))?.into_iter().map(Row));
        answer.total += batch.num_rows();
    }
    Ok(answer)
}

/// The saved queries over one session.
pub struct Source<'a> {
    pub session: &'a Session,
    /// The inputs and the options that change answers, as words of a shell command.
    pub inputs: String,
}

impl<'a> Source<'a> {
    pub fn new(session: &'a Session) -> Self {
        let is_option = |name: &str| name.starts_with('-') && name != "-";
        let names = session.catalog.input_names().into_iter().map(|name| crate::input::remote::display(&name));
        let words = names
            .map(|name| if is_option(&name) { format!("./{name}") } else { name })
            .chain(session.catalog.option_words());
        Self { session, inputs: words.map(|word| escape::shell(&word).into_owned()).collect::<Vec<_>>().join(" ") }
    }

    /// Reads the logs once for all that these queries need.
    pub async fn prepare(&self, names: impl Iterator<Item = &'static str>) -> Result<()> {
        let mut statements = Vec::new();
        for name in names {
            let query = Query::find(name)?;
            // Any value that is not NULL will do: it must only keep the columns that it is compared with.
            let any = |parameter: &crate::saved::Parameter| (parameter.name.clone(), parameter.of_type.example());
            let values = query.parameters.iter().map(any).collect();
            statements.extend(Statement::parse(&query.sql, &values)?);
        }
        self.session.prepare(&statements).await
    }

    pub async fn run(&self, name: &'static str, arguments: &[(&str, &str)], rows_max: usize) -> Result<Answer> {
        let query = Query::find(name)?;
        let owned: Vec<_> = arguments.iter().map(|(name, value)| ((*name).to_owned(), (*value).to_owned())).collect();
        let answer = fetch(self.session, &query, &query.values(&owned)?, rows_max).await?;
        Ok(Answer { query: name, command: self.command(name, arguments), ..answer })
    }

    pub fn command(&self, name: &str, arguments: &[(&str, &str)]) -> String {
        let arguments =
            arguments.iter().map(|(name, value)| format!(" -p {}", escape::shell(&format!("{name}={value}"))));
        format!("klogq run {name}{} {}", arguments.collect::<String>(), self.inputs)
    }
}
