//! What the ranking needs to know of a run's logs as a whole.

use std::collections::HashMap;

use datafusion::arrow::array::RecordBatch;

use super::columns::{Columns, value_at};
use super::interval::Interval;
use crate::error::Result;

/// A stretch of time that some of a run's streams cover together.
#[derive(Clone, Copy, Debug)]
pub struct Period {
    pub number: i64,
    pub time: Interval,
    pub records: i64,
    /// The API requests that were logged, if any log lists them.
    pub requests: Option<i64>,
    pub is_excerpt: bool,
}

impl Period {
    /// For a run that only a user's check knows of.
    const UNKNOWN: Self = Self { number: 1, time: Interval::UNKNOWN, records: 0, requests: None, is_excerpt: false };

    /// Reads the rows of `periods.sql`, which are in order of time.
    pub fn by_run(rows: &RecordBatch) -> Result<HashMap<String, Vec<Self>>> {
        let columns = Columns(rows);
        let runs = columns.text("run")?;
        let numbers = columns.integer("period")?;
        let starts = columns.time("first_ts")?;
        let ends = columns.time("last_ts")?;
        let records = columns.integer("records")?;
        let requests = columns.integer("requests")?;
        let is_excerpt = columns.integer("is_excerpt")?;
        let mut by_run = HashMap::<String, Vec<Self>>::new();
        for row in 0..rows.num_rows() {
            let time = value_at(&starts, row).zip(value_at(&ends, row));
            by_run.entry(runs.value(row).to_owned()).or_default().push(Self {
                number: numbers.value(row),
                time: time.map_or(Interval::UNKNOWN, |(start, end)| Interval { start, end }),
                records: records.value(row),
                requests: value_at(&requests, row),
                is_excerpt: is_excerpt.value(row) != 0,
            });
        }
        Ok(by_run)
    }

    /// The last of `periods` that had begun when `time` ended, or else the first.
    pub fn containing(periods: &[Self], time: Interval) -> Self {
        let begun = periods.partition_point(|period| period.time.start <= time.end);
        periods.get(begun.saturating_sub(1)).copied().unwrap_or(Self::UNKNOWN)
    }
}
