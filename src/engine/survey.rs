//! Questions that klogq asks of the inputs on its own behalf: which names and times they have, and
//! which tables have rows.

use std::collections::BTreeSet;
use std::sync::Arc;

use chrono::{DateTime, Utc};
use serde::Deserialize;

use super::known::{PLACES, Surveyed};
use super::{Engine, Literal, Statement, Values};
use crate::error::{Error, Result};
use crate::input::Snapshot;
use crate::klog::time::{DAY, HOUR, Micros};
use crate::klog::undated::{Placed, Times, distance};
use crate::monitor::Level;
use crate::rows::all_typed;
use crate::scan::{Catalog, Dataset, Window};
use crate::storage::Location;

impl Engine {
    /// An engine on the same files, without the user's tables. It sees `window` of the logs, and its notices are dropped.
    pub async fn aside(&self, window: Window) -> Result<Self> {
        let catalog = Catalog { window, kept: None, monitor: Arc::default(), ..self.catalog().clone() };
        let dataset = Dataset::of_snapshot(Arc::new(catalog), self.dataset.snapshot().await?);
        Self::new(self.resources.clone(), dataset).await
    }

    /// Runs a query of klogq's own, and says whether it has a row.
    pub async fn finds_row(&self, sql: &str, values: &Values) -> Result<bool> {
        let rows = self.collect(&Statement::parse(&format!("{sql} LIMIT 1"), values)?.remove(0)).await?;
        Ok(rows.iter().any(|batch| batch.num_rows() > 0))
    }

    /// The distinct texts that `expression` gives on `source`, which are both SQL of klogq's own.
    pub async fn distinct(&self, expression: &str, source: &str) -> Result<BTreeSet<String>> {
        #[derive(Deserialize)]
        struct Row {
            text: Option<String>,
        }
        let statement =
            Statement::of(&format!("SELECT DISTINCT text FROM (SELECT {expression} AS text FROM {source})"))?;
        Ok(all_typed::<Row>(&self.collect(&statement).await?)?.into_iter().filter_map(|row| row.text).collect())
    }

    /// Whether a row of `table` has `text` in `column`, whatever the window.
    pub(super) async fn holds(&self, table: &str, column: &str, text: &str) -> Result<bool> {
        let values = Values::from([("text".to_owned(), Literal::Text(text.to_owned()))]);
        let sql = format!("SELECT {column} FROM {table} WHERE {column} = $text");
        self.aside(Window::default()).await?.finds_row(&sql, &values).await
    }

    /// Reads all of the inputs, whatever the window.
    pub(super) async fn survey(&self) -> Result<&(Vec<Surveyed>, Micros)> {
        let read = async || {
            // A session that keeps rows has them ready for the next statement.
            let Catalog { window, kept, .. } = self.catalog();
            let engine = match window.is_unbounded() && kept.is_some() {
                true => Self::new(self.resources.clone(), self.dataset.fork(kept.clone()).await?).await?,
                false => self.aside(Window::default()).await?,
            };
            let rows =
                engine.collect(&Statement::of("SELECT file, stream, run, first_ts, last_ts FROM files")?).await?;
            Ok((all_typed(&rows)?, Utc::now().timestamp_micros()))
        };
        self.known.files.get_or_try_init(read).await
    }

    /// The values of `file`. No log is read for this.
    pub async fn file_names(&self) -> Result<BTreeSet<String>> {
        let snapshot = self.dataset.snapshot().await?;
        if !snapshot.exports.is_empty() {
            let table = if lists_its_files(&snapshot) { "files" } else { "lines" };
            return self.aside(Window::default()).await?.distinct("file", table).await;
        }
        Ok(snapshot.logs.iter().flat_map(|log| &log.parts).map(|part| part.file.name.clone()).collect())
    }

    /// The values that one of [`PLACES`] has. Remote logs are not fetched for this, so their paths must do.
    pub async fn places(&self, column: &str) -> Result<BTreeSet<String>> {
        let snapshot = self.dataset.snapshot().await?;
        if !lists_its_files(&snapshot) {
            return Ok(BTreeSet::new());
        }
        if !self.is_local().await? {
            let index = PLACES.iter().position(|place| *place == column).unwrap_or_default();
            let rows = snapshot
                .logs
                .iter()
                .flat_map(|log| log.parts.iter().map(|part| [&part.file.name, &log.stream, &log.run]));
            return Ok(rows.map(|row| row[index].clone()).collect());
        }
        Ok(self.survey().await?.0.iter().filter_map(|row| row.place(column)).map(str::to_owned).collect())
    }

    /// Whether `text` is sure to be a value of one of [`PLACES`]. It is quick to say so, and reads little.
    pub(super) async fn is_place(&self, column: &str, text: &str) -> Result<bool> {
        const PROBES_MAX: usize = 8;
        let snapshot = self.dataset.snapshot().await?;
        let has_many = self.known.names.lock().len() >= PROBES_MAX;
        // A stream is named for its log, and a run for its log or for its directory.
        let is_likely = snapshot
            .logs
            .iter()
            .any(|log| text.starts_with(&log.stream) || column == "run" && text.starts_with(&log.run));
        let is_local = self.is_local().await?;
        match column {
            "file" if !has_many => Ok(self.file_names().await?.contains(text)),
            // Reading the logs once for all their names is then quicker than looking for this one first.
            _ if is_local && (has_many || !is_likely) => Ok(false),
            _ => self.holds("lines", column, text).await,
        }
    }

    /// Finds the day of the logs that each of these times is on, and says which it took where that is not plain.
    pub async fn place_times(&self, times: &Times) -> Result<Placed> {
        if self.catalog().input_names().is_empty() {
            return times.place(&[], Utc::now().timestamp_micros()).map_err(Error::new);
        }
        if !lists_its_files(&*self.dataset.snapshot().await?) {
            return Err(Error::new("an export without the table `files` does not say its days; give the date too"));
        }
        let (rows, now) = self.survey().await?;
        let span = |row: &Surveyed| Some(row.first_ts?.timestamp_micros()..=row.last_ts?.timestamp_micros());
        let spans: Vec<_> = rows.iter().filter_map(span).collect();
        let placed = times.place(&spans, *now).map_err(Error::new)?;
        let days: BTreeSet<_> =
            spans.iter().flat_map(|span| [span.start(), span.end()]).map(|moment| moment / DAY).collect();
        for (time, moment) in &placed {
            let reason = match days.len() {
                2.. => "the logs are from several days",
                1 if spans.iter().all(|span| distance(*moment, span) > HOUR) => "the logs have nothing near that",
                _ => continue,
            };
            let moment = DateTime::from_timestamp_micros(*moment).unwrap_or_default();
            self.catalog().monitor.advise(Level::Hint, format!("{time} is taken as {moment}; {reason}"));
        }
        Ok(placed)
    }

    /// Whether the logs can be read without fetching them.
    pub async fn is_local(&self) -> Result<bool> {
        let snapshot = self.dataset.snapshot().await?;
        let mut files = snapshot.logs.iter().flat_map(|log| &log.parts).map(|part| &part.file);
        Ok(!files.any(|file| matches!(file.location.outermost(), Location::Remote(_))))
    }
}

fn lists_its_files(snapshot: &Snapshot) -> bool {
    snapshot.exports.iter().all(|(export, _)| export.tables.contains_key("files"))
}
