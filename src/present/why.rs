//! Why each finding has its place, and what was set aside, from the saved query `why`.

use serde::Deserialize;

use super::findings::period;
use super::runner::{Answer, Runner};
use super::words::{Time, joined};
use crate::error::Result;
use crate::output::grid::count;
use crate::report::Run;

#[derive(Deserialize)]
pub struct Reason {
    rank: Option<i64>,
    role: Option<String>,
    cause: Option<String>,
    subject: Option<String>,
    start_ts: Option<Time>,
    end_ts: Option<Time>,
    records: usize,
    reason: String,
}

pub async fn reasons(runner: &Runner<'_>, run: &Run) -> Result<Answer<Reason>> {
    runner.run("why", &[("run", &run.name)], usize::MAX).await
}

/// A short label and a paragraph for each reason.
pub fn in_words(reasons: &[Reason], run: &Run) -> Vec<(String, String)> {
    let word = |it: &Reason| {
        let label = it.rank.zip(it.role.as_ref()).map_or("aside".to_owned(), |(rank, role)| format!("{rank} {role}"));
        let names = [&it.cause, &it.subject].map(|name| name.clone().unwrap_or_default());
        let figures = [period(run).stretch(it.start_ts, it.end_ts), count(it.records, "record")];
        (label, format!("{}: {}", joined(", ", names.into_iter().chain(figures)), it.reason))
    };
    reasons.iter().map(word).collect()
}
