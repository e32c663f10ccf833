//! The diagnosis as typed data: a verdict and ranked findings for each run.

use std::collections::HashMap;

use chrono::{DateTime, Utc};
use datafusion::arrow::array::RecordBatch;
use serde::{Deserialize, Serialize};

use crate::diagnosis::{self, Riders};
pub use crate::diagnosis::{Finding, Role, Verdict};
use crate::engine::window::{self, Span};
use crate::engine::{Engine, Statement};
use crate::error::Result;
use crate::query::Query;
use crate::rows::all_typed;

const ALL_FINDINGS: &str = "SELECT * FROM findings ORDER BY run, rank";

/// What went wrong in the inputs, as [`Session::report`](crate::Session::report) returns it.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Report {
    /// The worst verdict of any run, or `Unknown` if the inputs have no run.
    pub verdict: Verdict,
    /// The runs, worst first.
    pub runs: Vec<Run>,
}

/// The diagnosis of one cluster's logs.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Run {
    /// The value of `run` in the tables.
    #[serde(rename = "run")]
    pub name: String,
    /// The verdict from all its streams.
    pub verdict: Verdict,
    /// When the harm began, if there was any.
    pub start_ts: Option<DateTime<Utc>>,
    /// When the harm was last seen.
    pub end_ts: Option<DateTime<Utc>>,
    /// The harm in a few words, such as "6,597 requests refused, from 6 clients".
    pub summary: String,
    /// What these logs could not show.
    pub unseen: Option<String>,
    /// The time of the first record.
    pub first_ts: Option<DateTime<Utc>>,
    /// The time of the last record.
    pub last_ts: Option<DateTime<Utc>>,
    /// The findings, in order of rank.
    #[serde(skip_deserializing)]
    pub findings: Vec<Finding>,
}

/// The results that a [`Report`] is made from, with all their columns.
pub(crate) struct Rows {
    pub findings: Vec<RecordBatch>,
    pub verdicts: Vec<RecordBatch>,
    /// What the logs cover, if `--since` and `--until` leave some run with no record.
    spans: Vec<Span>,
}

impl Rows {
    /// Runs the diagnosis. If the engine keeps rows, its pass over the logs keeps those that the queries in `later` need.
    pub async fn of(engine: &Engine, later: &[Statement]) -> Result<Self> {
        diagnosis::run_with(engine, Riders { wants: engine.scans(later).await?, sink: None }).await?;
        let findings = engine.collect(&Query::new(ALL_FINDINGS)?.statement()?).await?;
        let verdicts = engine.collect(&Query::saved("verdicts")?.statement()?).await?;
        let has_empty_run = verdicts.iter().any(|runs| runs["first_ts"].null_count() > 0);
        let is_missed = has_empty_run && !engine.catalog().window.is_unbounded();
        Ok(Self { findings, verdicts, spans: if is_missed { engine.spans().await? } else { Vec::new() } })
    }
}

impl Report {
    pub(crate) async fn of(engine: &Engine, later: &[Statement]) -> Result<Self> {
        Self::from_rows(&Rows::of(engine, later).await?)
    }

    pub(crate) fn from_rows(rows: &Rows) -> Result<Self> {
        let findings: Vec<Finding> = all_typed(&rows.findings)?;
        let mut runs: Vec<Run> = all_typed(&rows.verdicts)?;
        let mut by_run: HashMap<_, Vec<_>> = HashMap::new();
        for finding in findings {
            by_run.entry(finding.run.clone()).or_default().push(finding);
        }
        for run in &mut runs {
            run.findings = by_run.remove(&run.name).unwrap_or_default();
            if let Some(span) = rows.spans.iter().find(|span| run.first_ts.is_none() && span.run == run.name) {
                run.summary = window::missed([span].into_iter());
            }
        }
        Ok(Self { verdict: runs.iter().map(|run| run.verdict).max().unwrap_or(Verdict::Unknown), runs })
    }
}
