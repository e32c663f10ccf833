//! Everything that a report shows, whatever it is rendered as.

use serde::Serialize;
use serde_json::Value as Json;

use super::findings::Worded;
use super::health::Health;
use super::runner::{Answer, Runner};
use super::section::Section;
use super::sections::StreamDetails;
use super::{evidence, findings, health, page, runner, sections, why};
use crate::diagnosis::{self, Riders};
use crate::engine::Engine;
use crate::error::Result;
use crate::report::{Report, Rows, Run, Verdict};

/// At most this many runs are shown in full. The rest have a line each in the list of runs.
pub const RUNS_MAX: usize = 10;

/// What to gather besides the findings and the few sections that fit on one screen.
#[derive(Clone, Copy, Debug)]
pub struct Extent {
    /// Every section of every control-plane stream.
    pub streams: bool,
    /// The charts of the page.
    pub charts: bool,
    /// The reasons for the ranking.
    pub why: bool,
}

pub struct Presentation {
    pub verdict: Verdict,
    /// How many runs had each cause, if there are several runs.
    pub(super) causes: Option<Section>,
    /// The list of runs, unless there is exactly one.
    pub(super) overview: Option<Section>,
    pub(super) runs: Vec<RunView>,
    /// Every stream of every run.
    pub(super) streams: Section,
    /// The rows of `findings` and of the query `verdicts`.
    pub(super) finding_rows: Vec<Json>,
    pub(super) verdict_rows: Vec<Json>,
    /// Whether the reasons for the ranking were asked for.
    pub(super) has_reasons: bool,
}

/// One run in words.
#[derive(Serialize)]
pub struct RunView {
    pub verdict: Verdict,
    /// When the harm happened, and what it was.
    pub headline: String,
    pub name: String,
    /// The release and the time that the logs cover.
    pub heading: String,
    pub findings: Vec<Worded>,
    /// The command that lists every finding.
    pub findings_command: String,
    pub unseen: Option<String>,
    /// The reasons for the ranking, each with a label, and the same as rows of the query `why`.
    pub why: Vec<(String, String)>,
    pub why_rows: Vec<Json>,
    pub sections: Vec<Section>,
    pub details: Vec<StreamDetails>,
    /// The command to run next.
    pub next: String,
    pub drawings: Option<page::Drawings>,
}

impl RunView {
    pub(super) async fn of_each(
        runs: &[Run],
        runner: &Runner<'_>,
        health: &Answer<Health>,
        extent: Extent,
    ) -> Result<Vec<Self>> {
        let records = evidence::look_up(runner.engine, runs.iter().flat_map(|run| &run.findings)).await?;
        let mut views = Vec::new();
        for run in runs {
            let scope = sections::RunScope::new(runner, run, health, runs.len() == 1);
            let findings = findings::in_words(run, &records);
            let reasons = if extent.why { why::reasons(runner, run).await? } else { Answer::default() };
            views.push(Self {
                verdict: run.verdict,
                headline: findings::headline(run),
                name: run.name.clone(),
                heading: scope.heading(),
                next: findings::next_command(&findings, runner),
                findings,
                findings_command: runner.command("findings", &[]),
                unseen: run.unseen.clone(),
                why: why::in_words(&reasons.rows, run),
                why_rows: reasons.json,
                sections: scope.sections().await?,
                details: if extent.streams { scope.details().await? } else { Vec::new() },
                drawings: if extent.charts { Some(page::Drawings::of(&scope, runs.len()).await?) } else { None },
            });
        }
        Ok(views)
    }
}

impl Presentation {
    pub async fn of(engine: &Engine, extent: Extent) -> Result<Self> {
        let mut queries = Vec::from_iter(sections::OF_A_STREAM.into_iter().filter(|_| extent.streams));
        queries.extend(page::QUERIES.iter().filter(|_| extent.charts));
        let engine = &if queries.is_empty() { engine.clone() } else { engine.keeping_rows().await? };
        let runner = Runner::new(engine);
        let samples = runner.samples(&queries)?;
        if extent.why {
            diagnosis::run_with_reasons(engine, Riders { wants: engine.scans(&samples).await?, sink: None }).await?;
        }
        let rows = Rows::of(engine, &samples).await?;
        let report = Report::from_rows(&rows)?;

        let shown = &report.runs[..report.runs.len().min(RUNS_MAX)];
        let mut of_shown = engine.clone();
        if shown.len() < report.runs.len() && diagnosis::is_divided(&engine.dataset).await? {
            let names: Vec<_> = shown.iter().map(|run| run.name.as_str()).collect();
            of_shown.dataset = engine.dataset.of_runs(&names).await?;
            diagnosis::run_with(&of_shown, Riders { wants: of_shown.scans(&samples).await?, sink: None }).await?;
        }
        let health = runner.run::<Health>("health", &[], usize::MAX).await?;
        let runs = RunView::of_each(shown, &Runner::new(&of_shown), &health, extent).await?;
        let mut verdict_rows = runner::as_json(&rows.verdicts)?;
        verdict_rows.iter_mut().zip(&report.runs).for_each(|(row, run)| row["summary"] = run.summary.as_str().into());
        let is_one_run = report.runs.len() == 1;
        let command = runner.command("verdicts", &[]);
        Ok(Self {
            verdict: report.verdict,
            causes: if is_one_run { None } else { sections::causes(&report, &runner).await? },
            overview: (!is_one_run).then(|| sections::runs(&report, command, shown.len())),
            runs,
            streams: health::all_streams(&health),
            finding_rows: runner::as_json(&rows.findings)?,
            verdict_rows,
            has_reasons: extent.why,
        })
    }

    /// The sections that come before the runs.
    pub(super) fn opening(&self) -> impl Iterator<Item = &Section> {
        self.causes.iter().chain(&self.overview)
    }
}
