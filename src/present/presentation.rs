//! Everything that a report shows, whatever it is rendered as.

use serde::Serialize;
use serde_json::Value as Json;

use super::findings::Worded;
use super::health::Health;
use super::runner::{Answer, Runner};
use super::section::Section;
use super::sections::StreamDetails;
use super::{evidence, findings, health, page, runner, sections};
use crate::diagnosis;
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
    /// A row for each stream of the runs that are not shown in full, too.
    pub every_stream: bool,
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
            views.push(Self {
                verdict: run.verdict,
                headline: findings::headline(run),
                name: run.name.clone(),
                heading: scope.heading(),
                next: findings::next_command(&findings, runner),
                findings,
                findings_command: runner.command("findings", &[]),
                unseen: run.unseen.clone(),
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
        let runner = Runner::new(engine);
        let mut queries = Vec::from(sections::OF_A_RUN);
        queries.extend(sections::OF_A_STREAM.iter().filter(|_| extent.streams));
        queries.extend(page::QUERIES.iter().filter(|_| extent.charts));
        let samples = runner.samples(&queries)?;
        let rows = Rows::of(engine, samples.clone()).await?;
        let report = Report::from_rows(&rows)?;

        let shown = &report.runs[..report.runs.len().min(RUNS_MAX)];
        let is_divided = diagnosis::is_divided(&engine.dataset).await?;
        let mut of_shown = engine.clone();
        if is_divided {
            let names: Vec<_> = shown.iter().map(|run| run.name.as_str()).collect();
            of_shown.dataset = engine.dataset.of_runs(&names).await?;
            of_shown.preload(&samples).await?;
        }
        let mut health = Runner::new(&of_shown).run::<Health>("health", &[], usize::MAX).await?;
        let runs = RunView::of_each(shown, &Runner::new(&of_shown), &health, extent).await?;
        if extent.every_stream && is_divided && shown.len() < report.runs.len() {
            engine.preload(&runner.samples(&["health"])?).await?;
            health = runner.run("health", &[], usize::MAX).await?;
        }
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
        })
    }

    /// The sections that come before the runs.
    pub(super) fn opening(&self) -> impl Iterator<Item = &Section> {
        self.causes.iter().chain(&self.overview)
    }
}
