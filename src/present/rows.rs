//! Running a saved query, and reading its rows by name.

use futures::StreamExt;
use serde::Serialize;
use serde_json::{Map, Value as Json};

use crate::engine::{Engine, Type};
use crate::error::{Error, Result};
use crate::klog::time::{Dated, Micros};
use crate::output::{escape, json_rows};
use crate::query::Query;
use crate::scan::Catalog;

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

pub async fn fetch(engine: &Engine, query: &Query, rows_max: usize) -> Result<Answer> {
    let mut answer = Answer::default();
    let mut batches = engine.execute(&query.statement()?).await?;
    while let Some(batch) = batches.next().await.transpose()? {
        let wanted = batch.slice(0, batch.num_rows().min(rows_max - answer.rows.len()));
        answer.rows.extend(json_rows(&wanted).map_err(|error| Error::new(error.to_string()))?.into_iter().map(Row));
        answer.total += batch.num_rows();
    }
    Ok(answer)
}

/// The saved queries over one session.
pub struct Source<'a> {
    pub session: &'a Engine,
    /// The inputs and the options that change answers, as words of a shell command.
    pub inputs: String,
}

impl<'a> Source<'a> {
    pub fn new(session: &'a Engine) -> Self {
        let is_option = |name: &str| name.starts_with('-') && name != "-";
        let names = session.catalog().input_names().into_iter().map(|name| crate::input::remote::display(&name));
        let words = names
            .map(|name| if is_option(&name) { format!("./{name}") } else { name })
            .chain(option_words(session.catalog()));
        Self { session, inputs: words.map(|word| escape::shell(&word).into_owned()).collect::<Vec<_>>().join(" ") }
    }

    /// Reads the logs once for all that these queries need.
    pub async fn prepare(&self, names: impl Iterator<Item = &'static str>) -> Result<()> {
        let mut statements = Vec::new();
        for name in names {
            let mut query = Query::saved(name)?;
            // Any value that is not NULL will do: it must only keep the columns that it is compared with.
            for parameter in query.parameters().to_vec() {
                query = query
                    .bind(&parameter.name, if parameter.of_type == Type::Timestamp { "2000-01-01" } else { "1" })?;
            }
            statements.push(query.statement()?);
        }
        self.session.preload(&statements).await
    }

    pub async fn run(&self, name: &'static str, arguments: &[(&str, &str)], rows_max: usize) -> Result<Answer> {
        let query = arguments.iter().try_fold(Query::saved(name)?, |query, (name, value)| query.bind(name, *value))?;
        let answer = fetch(self.session, &query, rows_max).await?;
        Ok(Answer { query: name, command: self.command(name, arguments), ..answer })
    }

    pub fn command(&self, name: &str, arguments: &[(&str, &str)]) -> String {
        let arguments = arguments.iter().map(|(name, value)| format!(" -p {name}={}", escape::shell(value)));
        format!("klogq run {name}{} {}", arguments.collect::<String>(), self.inputs)
    }
}

/// The options that a command needs to give the same answers as this session.
fn option_words(catalog: &Catalog) -> Vec<String> {
    let time = |moment| {
        chrono::DateTime::from_timestamp_micros(moment)
            .unwrap_or_default()
            .to_rfc3339_opts(chrono::SecondsFormat::AutoSi, true)
    };
    let options = [
        ("--year", catalog.settings.overrides.year.map(|year| year.to_string())),
        ("--tz", catalog.settings.overrides.zone.map(String::from)),
        ("--since", catalog.window.since.map(time)),
        ("--until", catalog.window.until.map(time)),
        ("--run-by", catalog.inputs.lock().run_by.map(|run_by| format!("{run_by:?}").to_lowercase())),
    ];
    options.into_iter().filter_map(|(option, value)| Some([option.to_owned(), value?])).flatten().collect()
}
