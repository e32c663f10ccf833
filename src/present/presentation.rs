//! Everything that a report shows, whatever it is rendered as.

use std::collections::HashMap;

use serde::Serialize;
use serde_json::Value as Json;

use super::findings::Worded;
use super::health::Health;
use super::page::{DETAILED_RUNS_MAX, Dossier, Exhibit, Page};
use super::runner::{Answer, Runner};
use super::section::Section;
use super::sections::{RunScope, StreamDetails};
use super::{evidence, findings, health, page, runner, sections, why};
use crate::diagnosis::{self, Riders};
use crate::engine::{Engine, Statement};
use crate::error::Result;
use crate::explain;
use crate::report::{Report, Rows, Run, Verdict};

/// At most this many runs are shown in full. The rest have a line each in the list of runs.
pub const RUNS_MAX: usize = 10;

/// What to gather besides the findings and the few sections that fit on one screen.
#[derive(Clone, Copy, Debug)]
pub struct Extent {
    /// Every section of every control-plane stream.
    pub streams: bool,
    /// All that the page shows.
    pub page: bool,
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
    pub(super) page: Option<Page>,
    /// The runs after `runs`, which only the page shows.
    pub(super) further_runs: Vec<RunView>,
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
    #[serde(skip)]
    pub sections: Vec<Section>,
    #[serde(skip)]
    pub details: Vec<StreamDetails>,
    /// The command to run next.
    pub next: String,
    /// These two are for the page.
    #[serde(skip)]
    pub dossier: Option<Dossier>,
    #[serde(skip)]
    pub exhibits: HashMap<i64, Exhibit>,
}

/// Makes the views of a report's runs.
struct Viewer<'a> {
    engine: &'a Engine,
    /// The queries whose rows are to be kept while the diagnosis reads the logs.
    samples: &'a [Statement],
    health: &'a Answer<Health>,
    extent: Extent,
    all_runs: usize,
}

impl Viewer<'_> {
    /// The views with all that the extent asks for.
    async fn in_full(&self, runs: &[Run]) -> Result<Vec<RunView>> {
        let mut engine = self.engine.clone();
        if runs.len() < self.all_runs && diagnosis::is_divided(&engine.dataset).await? {
            engine.dataset = engine.dataset.of_runs(&Vec::from_iter(runs.iter().map(|run| run.name.as_str()))).await?;
            diagnose(&engine, self.samples, self.extent).await?;
        }
        let runner = &Runner::new(&engine);
        let mut views = self.in_brief(runner, runs).await?;
        for (run, view) in runs.iter().zip(&mut views) {
            let scope = RunScope::new(runner, run, self.health, self.all_runs == 1);
            let reasons = if self.extent.why { why::reasons(runner, run).await? } else { Answer::default() };
            (view.why, view.why_rows) = (why::in_words(&reasons.rows, run), reasons.json);
            view.sections = scope.sections().await?;
            if self.extent.streams {
                view.details = scope.details().await?;
            }
            if self.extent.page {
                view.dossier = Some(Dossier::of(&scope, &view.findings, self.all_runs.min(DETAILED_RUNS_MAX)).await?);
            }
        }
        Ok(views)
    }

    /// The views with their findings and evidence, which take the same few queries for any number of runs.
    async fn in_brief(&self, runner: &Runner<'_>, runs: &[Run]) -> Result<Vec<RunView>> {
        let records = evidence::look_up(runner.engine, runs.iter().flat_map(|run| &run.findings)).await?;
        let mut exhibits = if self.extent.page { page::exhibits(runner, &records).await? } else { HashMap::new() };
        let view = |run: &Run| {
            let findings = findings::in_words(run, &records, &runner.inputs);
            let evidence = run.findings.iter().flat_map(|finding| &finding.evidence);
            RunView {
                verdict: run.verdict,
                headline: findings::headline(run),
                name: run.name.clone(),
                heading: RunScope::new(runner, run, self.health, self.all_runs == 1).heading(),
                next: findings::next_command(&findings, runner),
                findings,
                findings_command: runner.command("findings", &[]),
                unseen: run.unseen.clone(),
                why: Vec::new(),
                why_rows: Vec::new(),
                sections: Vec::new(),
                details: Vec::new(),
                dossier: None,
                exhibits: evidence.filter_map(|id| exhibits.remove_entry(id)).collect(),
            }
        };
        Ok(runs.iter().map(view).collect())
    }

    /// The views that the page needs after the first `shown`.
    async fn further(&self, mut runs: Vec<Run>, shown: usize) -> Result<Vec<RunView>> {
        let (detailed, others) = runs.split_at_mut(self.all_runs.min(DETAILED_RUNS_MAX));
        let mut further = Vec::new();
        for some in detailed[shown..].chunks(RUNS_MAX) {
            further.extend(self.in_full(some).await?);
        }
        for finding in others.iter_mut().flat_map(|run| &mut run.findings) {
            finding.evidence.truncate(usize::from(finding.explained_by.is_none()));
        }
        further.extend(self.in_brief(&Runner::new(self.engine), others).await?);
        Ok(further)
    }
}

/// Runs the diagnosis, and keeps the tables and the rows that the extent needs.
async fn diagnose(engine: &Engine, samples: &[Statement], extent: Extent) -> Result<()> {
    let riders = Riders { wants: engine.scans(samples).await?, sink: None };
    if extent.why || extent.page {
        diagnosis::run_with_reasons(engine, riders).await
    } else {
        diagnosis::run_with(engine, riders).await
    }
}

impl Presentation {
    pub async fn of(engine: &Engine, extent: Extent) -> Result<Self> {
        let mut queries = Vec::from_iter(sections::OF_A_STREAM.into_iter().filter(|_| extent.streams));
        queries.extend(page::QUERIES.iter().filter(|_| extent.page));
        let engine = &if queries.is_empty() { engine.clone() } else { engine.keeping_rows().await? };
        let runner = Runner::new(engine);
        let mut samples = runner.samples(&queries)?;
        samples.extend(if extent.page { explain::samples()? } else { Vec::new() });
        if extent.why || extent.page && !diagnosis::is_divided(&engine.dataset).await? {
            diagnose(engine, &samples, extent).await?;
        }
        let rows = Rows::of(engine, &samples).await?;
        let report = Report::from_rows(&rows)?;

        let shown = &report.runs[..report.runs.len().min(RUNS_MAX)];
        let health = runner.run::<Health>("health", &[], usize::MAX).await?;
        let viewer = Viewer { engine, samples: &samples, health: &health, extent, all_runs: report.runs.len() };
        let runs = viewer.in_full(shown).await?;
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
            further_runs: if extent.page {
                viewer.further(report.runs.clone(), shown.len()).await?
            } else {
                Vec::new()
            },
            page: extent.page.then(|| Page::new(engine, report.runs.clone())).transpose()?,
        })
    }

    /// The sections that come before the runs.
    pub(super) fn opening(&self) -> impl Iterator<Item = &Section> {
        self.causes.iter().chain(&self.overview)
    }
}
