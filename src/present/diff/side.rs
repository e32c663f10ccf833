//! One of the two sets of logs that are compared.

use serde::Serialize;

use crate::engine::Engine;
use crate::error::Result;
use crate::output::grid::grouped;
use crate::present::findings::{NO_RECORD, in_brief};
use crate::present::health::Health;
use crate::present::runner::{Answer, Runner};
use crate::present::section::ROWS_MAX;
use crate::present::sections::{Start, TimeByCause};
use crate::report::{Report, Verdict};
use serde::Deserialize;

/// `templates` is left out of the shared pass. It reads every record, and keeping them all would
/// cost more than reading them again.
const SHARING_THE_PASS: [&str; 3] = ["startup", "time-by-cause", "traffic"];

/// One of the two inputs. If it has several runs, its verdict is that of the worst.
#[derive(Debug, Serialize)]
pub struct Side {
    pub(super) input: String,
    pub(super) verdict: Verdict,
    pub(super) why: String,
    #[serde(skip)]
    pub(super) health: Answer<Health>,
    #[serde(skip)]
    pub(super) starts: Answer<Start>,
    #[serde(skip)]
    pub(super) times: Answer<TimeByCause>,
    #[serde(skip)]
    pub(super) traffic: Answer<Traffic>,
    #[serde(skip)]
    pub(super) templates: Answer<Template>,
}

impl Side {
    pub async fn of(engine: &Engine) -> Result<Self> {
        let keeping = &engine.keeping_rows().await?;
        let runner = Runner::new(keeping);
        let report = Report::of(keeping, &runner.samples(&SHARING_THE_PASS)?).await?;
        Ok(Self {
            verdict: report.verdict,
            why: report.runs.first().map_or_else(|| NO_RECORD.to_owned(), in_brief),
            health: runner.run("health", &[], usize::MAX).await?,
            starts: runner.run("startup", &[], 1).await?,
            times: runner.run("time-by-cause", &[], usize::MAX).await?,
            traffic: runner.run("traffic", &[], usize::MAX).await?,
            templates: Runner::new(engine).run("templates", &[], usize::MAX).await?,
            input: runner.inputs,
        })
    }
}

/// Rows that were computed by comparing two answers to the query of `like`.
pub fn compared<T: Serialize, U>(mut rows: Vec<T>, like: &Answer<U>) -> Answer<T> {
    let total = rows.len();
    rows.truncate(ROWS_MAX);
    let json = rows.iter().map(|row| serde_json::json!(row)).collect();
    Answer { rows, json, total, query: like.query, command: like.command.clone() }
}

/// A row of `traffic`.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Traffic {
    #[serde(skip_serializing)]
    pub(super) client: Option<String>,
    #[serde(skip_serializing)]
    pub(super) resource: Option<String>,
    pub(super) requests: usize,
    pub(super) per_s: f64,
    pub(super) p99_ms: Option<f64>,
    pub(super) refused: usize,
    pub(super) failed: usize,
    pub(super) denied: usize,
    pub(super) conflicts: usize,
    #[serde(skip_serializing)]
    pub(super) span_s: f64,
}

impl Traffic {
    pub(super) fn errors(&self) -> [(usize, &'static str); 4] {
        [(self.refused, "429"), (self.failed, "5xx"), (self.denied, "401/403"), (self.conflicts, "409")]
    }

    pub(super) fn error_count(&self) -> usize {
        self.errors().iter().map(|(count, _)| count).sum()
    }

    /// The count of errors with their commonest status, such as `6,597 (429)`.
    pub(super) fn errors_in_words(&self) -> String {
        match self.errors().into_iter().max() {
            Some((1.., status)) => format!("{} ({status})", grouped(self.error_count())),
            _ => "0".to_owned(),
        }
    }
}

/// A row of `templates`.
#[derive(Debug, Deserialize)]
pub struct Template {
    pub(super) records: usize,
    pub(super) severity: Option<String>,
    pub(super) template: String,
    pub(super) example: Option<String>,
}
