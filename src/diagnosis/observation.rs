//! The rows that checks return.

use std::collections::BTreeMap;
use std::sync::Arc;

use datafusion::arrow::array::{Int64Array, RecordBatch, StringViewArray};

use super::check::Check;
use super::columns::{Columns, text_at, value_at};
use super::interner::Interner;
use super::interval::Interval;
use super::terms::{Basis, Impact, Scope, Term};
use crate::error::{Error, Result};

const REQUIRED_COLUMNS: [&str; 5] = ["run", "start_ts", "end_ts", "record_id", "culprit"];

/// One row of a check: its cause was seen at this time, in these records.
#[derive(Clone, Debug)]
pub struct Observation {
    /// The index of its check.
    pub check: usize,
    pub time: Interval,
    pub record_id: Option<i64>,
    pub records: u32,
    pub culprit: Option<Arc<str>>,
    pub detail: Option<Arc<str>>,
    /// The row with the greatest weight supplies the finding's detail.
    pub weight: f32,
    pub impact: Impact,
    pub basis: Basis,
    pub scope: Scope,
    /// The kind of log that counted its requests. Two kinds may count the same request.
    pub source: Arc<str>,
    pub failed_requests: Option<u32>,
    pub slow_requests: Option<u32>,
    /// Whether its failed requests got a 4xx status.
    pub is_refusal: bool,
    pub client: Option<Arc<str>>,
    pub clients: u32,
}

#[derive(Default)]
pub struct Observations {
    pub by_run: BTreeMap<Arc<str>, Vec<Observation>>,
    texts: Interner,
}

impl Observations {
    /// Adds the result of the check with index `number`.
    pub fn add(&mut self, number: usize, check: &Check, rows: &RecordBatch) -> Result<()> {
        if let Some(missing) = REQUIRED_COLUMNS.iter().find(|name| rows.column_by_name(name).is_none()) {
            let required = REQUIRED_COLUMNS.join(", ");
            return Err(Error::new(format!("its result has no column `{missing}`; a check must return {required}")));
        }
        let columns = Columns(rows);
        let runs = columns.text("run")?;
        let starts = columns.time("start_ts")?;
        let ends = columns.time("end_ts")?;
        let record_ids = columns.integer("record_id")?;
        let records = columns.integer("records")?;
        let culprits = columns.text("culprit")?;
        let details = columns.text("detail")?;
        let weights = columns.float("weight")?;
        let impacts = columns.text("impact")?;
        let bases = columns.text("basis")?;
        let scopes = columns.text("scope")?;
        let sources = columns.text("source")?;
        let failed = columns.integer("failed_requests")?;
        let slow = columns.integer("slow_requests")?;
        let statuses = columns.integer("status")?;
        let client_names = columns.text("client")?;
        let clients = columns.integer("clients")?;
        for row in 0..rows.num_rows() {
            let mut text =
                |column| text_at(column, row).filter(|text| !text.is_empty()).map(|text| self.texts.get(text));
            let run = text(&runs).ok_or_else(|| Error::new("it returned a row whose `run` is NULL"))?;
            let start = value_at(&starts, row).or(value_at(&ends, row));
            let end = value_at(&ends, row).max(start);
            let observation = Observation {
                check: number,
                time: start.zip(end).map_or(Interval::UNKNOWN, |(start, end)| Interval { start, end }),
                record_id: value_at(&record_ids, row),
                records: count_at(&records, row).unwrap_or(1),
                culprit: text(&culprits),
                detail: text(&details),
                client: text(&client_names),
                source: self.texts.get(text_at(&sources, row).unwrap_or("messages")),
                weight: value_at(&weights, row).unwrap_or(0.0) as f32,
                impact: term_at("impact", &impacts, row)?.unwrap_or(check.impact),
                basis: term_at("basis", &bases, row)?.unwrap_or(check.basis),
                scope: term_at("scope", &scopes, row)?.unwrap_or(check.scope),
                failed_requests: count_at(&failed, row),
                slow_requests: count_at(&slow, row),
                is_refusal: value_at(&statuses, row).is_some_and(|status| (400..500).contains(&status)),
                clients: count_at(&clients, row).unwrap_or(0),
            };
            self.by_run.entry(run).or_default().push(observation);
        }
        Ok(())
    }
}

fn count_at(column: &Int64Array, row: usize) -> Option<u32> {
    value_at(column, row).map(|count| u32::try_from(count.max(0)).unwrap_or(u32::MAX))
}

fn term_at<T: Term>(name: &str, column: &StringViewArray, row: usize) -> Result<Option<T>> {
    text_at(column, row)
        .map(T::parse)
        .transpose()
        .map_err(|problem| Error::new(format!("the column `{name}` {problem}")))
}
