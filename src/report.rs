//! The diagnosis as typed data: a verdict and ranked findings for each run.

use std::collections::HashMap;
use std::fmt;
use std::sync::Arc;

use chrono::{DateTime, Utc};
use datafusion::arrow::array::RecordBatch;
use datafusion::datasource::empty::EmptyTable;
use serde::{Deserialize, Serialize};

use crate::diagnosis;
use crate::engine::window::{self, Span};
use crate::engine::{Engine, Statement};
use crate::error::Result;
use crate::query::Query;
use crate::rows::all_typed;
use crate::tables::Table;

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

/// How healthy a cluster was. Verdicts are ordered from best to worst.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "UPPERCASE")]
pub enum Verdict {
    /// The logs would have shown harm, and show none.
    Ok,
    /// The logs show no harm, but could not have shown it.
    Unknown,
    /// Requests were slow, or a part of the cluster did not work.
    Degraded,
    /// Requests failed, or a process of the control plane did.
    Failing,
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

/// A row of the table `findings`.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Finding {
    /// The run that it was found in.
    pub run: String,
    /// From 1 in each run, with the likeliest and most harmful cause first.
    pub rank: i64,
    /// Whether it is a cause, an effect or a note.
    pub role: Role,
    /// The id of the cause or the effect, such as `etcd-no-space`.
    pub cause: String,
    /// The client, webhook, member, object or flag to look at.
    pub culprit: Option<String>,
    /// When it began.
    pub start_ts: Option<DateTime<Utc>>,
    /// When it was last seen.
    pub end_ts: Option<DateTime<Utc>>,
    /// The failed requests that it explains, or `None` where no log counts them.
    pub failed_requests: Option<i64>,
    /// The slow requests that it explains.
    pub slow_requests: Option<i64>,
    /// The clients that sent those requests.
    pub clients: Option<i64>,
    /// For an effect, the rank of its cause. It is `None` if the cause is not in these logs.
    pub explained_by: Option<i64>,
    /// `stated` if a message names it, or `inferred` if it follows from timings and counts.
    pub basis: String,
    /// What happened, with its figures.
    #[serde(default)]
    pub summary: String,
    /// What to do first.
    pub advice: Option<String>,
    /// The `record_id`s of up to ten records that show it.
    #[serde(default)]
    pub evidence: Vec<i64>,
}

/// The part that a finding plays.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Role {
    /// It did harm, and nothing else in the logs explains it.
    Cause,
    /// It follows from a cause.
    Effect,
    /// It harmed no request, or it went on all the time.
    Note,
}

impl fmt::Display for Verdict {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.pad(match self {
            Self::Ok => "OK",
            Self::Unknown => "UNKNOWN",
            Self::Degraded => "DEGRADED",
            Self::Failing => "FAILING",
        })
    }
}

/// The results that a [`Report`] is made from, with all their columns.
pub(crate) struct Rows {
    pub findings: Vec<RecordBatch>,
    pub verdicts: Vec<RecordBatch>,
    /// What the logs cover, if `--since` and `--until` leave some run with no record.
    spans: Vec<Span>,
}

impl Rows {
    /// Runs the diagnosis. Unless that is divided, its pass over the logs keeps the rows for the queries in `later`.
    pub async fn of(engine: &Engine, mut later: Vec<Statement>) -> Result<Self> {
        let verdicts = Query::saved("verdicts")?.statement()?;
        if !diagnosis::is_divided(&engine.dataset).await? {
            later.push(verdicts.clone());
            expect_scans(engine, &later).await?;
        }
        let findings = engine.collect(&Query::new(ALL_FINDINGS)?.statement()?).await?;
        let verdicts = engine.collect(&verdicts).await?;
        let has_empty_run = verdicts.iter().any(|runs| runs["first_ts"].null_count() > 0);
        let is_missed = has_empty_run && !engine.catalog().window.is_unbounded();
        Ok(Self { findings, verdicts, spans: if is_missed { engine.spans().await? } else { Vec::new() } })
    }
}

impl Report {
    pub(crate) async fn of(engine: &Engine, later: Vec<Statement>) -> Result<Self> {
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

/// Tells the dataset what `queries` will scan. They are planned against an empty `findings`, since
/// planning a query on the real one would start the diagnosis, and with it the pass over the logs.
async fn expect_scans(engine: &Engine, queries: &[Statement]) -> Result<()> {
    let planner = Engine::new(engine.resources.clone(), Arc::clone(&engine.dataset)).await?;
    let findings = Table::findings();
    planner.context.register_table(findings.name, Arc::new(EmptyTable::new(Arc::clone(&findings.schema))))?;
    engine.dataset.expect(planner.scans(queries).await?);
    Ok(())
}
