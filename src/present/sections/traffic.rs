//! The sections that come from an audit log.

use serde::Deserialize;

use super::StreamScope;
use crate::error::Result;
use crate::output::grid::{count, grouped};
use crate::present::section::Cell::{Number, Text};
use crate::present::section::{ROWS_MAX, Section};
use crate::present::words::{joined, millis, text, took};

#[derive(Deserialize)]
struct Latency {
    verb: Option<String>,
    resource: Option<String>,
    requests: usize,
    p50_ms: Option<f64>,
    p99_ms: Option<f64>,
}

#[derive(Deserialize)]
struct Failures {
    requests: usize,
    status: i64,
    username: Option<String>,
    agent: Option<String>,
    example: Option<String>,
}

impl StreamScope<'_> {
    pub(super) async fn latency(&self) -> Result<Option<Section>> {
        let answer = self.run::<Latency>("latency-percentiles", &[], ROWS_MAX).await?;
        let request = |row: &Latency| joined(" ", [text(&row.verb), text(&row.resource)]);
        let Some((worst, p99_ms)) = answer.rows.first().and_then(|row| Some((row, row.p99_ms?))) else {
            return Ok(None);
        };
        Ok(Some(Section::new(
            "Audit",
            format!("over all requests, the worst p99 is {}, for {}", millis(p99_ms), request(worst)),
            &answer,
            &[
                Number("requests", &|row| grouped(row.requests)),
                Number("p50", &|row| took(row.p50_ms)),
                Number("p99", &|row| took(row.p99_ms)),
                Text("request", &request),
            ],
        )))
    }

    pub(super) async fn refusals(&self) -> Result<Option<Section>> {
        let mut answer = self.run::<Failures>("failed-requests", &[], usize::MAX).await?;
        let requests = answer.rows.iter().map(|row| row.requests).sum();
        answer.rows.truncate(ROWS_MAX);
        answer.json.truncate(ROWS_MAX);
        let section = Section::new(
            "Refused",
            format!("{} in the audit log got 429 or 5xx", count(requests, "request")),
            &answer,
            &[
                Number("requests", &|row| grouped(row.requests)),
                Text("status", &|row| row.status.to_string()),
                Text("client", &|row| text(&row.username.clone().or_else(|| row.agent.clone()))),
                Text("example", &|row| text(&row.example)),
            ],
        );
        Ok(section.unless_empty())
    }
}
