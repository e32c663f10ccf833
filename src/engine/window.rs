//! Tells the user when `--since` and `--until` select no record, and which times the logs do cover.

use std::sync::Arc;

use chrono::{DateTime, Utc};
use serde::Deserialize;

use super::{Engine, Statement, Values};
use crate::error::Result;
use crate::monitor::Level;
use crate::rows::all_typed;
use crate::scan::{Catalog, Window};

const SPANS: &str = "SELECT run, min(first_ts) AS first_ts, max(last_ts) AS last_ts FROM files GROUP BY run";

/// The times that the logs of one run cover.
#[derive(Debug, Deserialize)]
pub struct Span {
    pub run: String,
    first_ts: Option<DateTime<Utc>>,
    last_ts: Option<DateTime<Utc>>,
}

/// The sentence for a window that misses all of these runs.
pub fn missed<'a>(spans: impl Iterator<Item = &'a Span> + Clone) -> String {
    let first = spans.clone().filter_map(|span| span.first_ts).min();
    let covered = match first.zip(spans.filter_map(|span| span.last_ts).max()) {
        Some((first, last)) => format!("the logs cover {} to {} UTC", first.format("%F %T"), last.format("%F %T")),
        None => "no record of the logs has a time".to_owned(),
    };
    format!("no record is within --since and --until; {covered}")
}

impl Engine {
    /// Reads the logs again without the window, to find the times that each run covers.
    pub async fn spans(&self) -> Result<Vec<Span>> {
        all_typed(&self.aside(Window::default()).await?.collect(&Statement::of(SPANS)?).await?)
    }

    /// Gives a warning if the logs were read and the window holds none of their records.
    pub async fn warn_of_empty_window(&self) -> Result<()> {
        let Catalog { window, monitor, .. } = self.catalog();
        if window.is_unbounded() || !self.dataset.was_read() || monitor.has_seen_record() {
            return Ok(());
        }
        // The scans gave no row, but that may be the work of their filters.
        let engine = Self::new(self.resources.clone(), Arc::clone(&self.dataset)).await?;
        match engine.finds_row("SELECT record_id FROM lines", &Values::new()).await? {
            true => monitor.saw_record(),
            false => monitor.advise(Level::Warning, missed(self.spans().await?.iter())),
        }
        Ok(())
    }
}
