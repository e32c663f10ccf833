//! The report and the diff as people read them: on a terminal, as Markdown, as JSON or as a page.
//!
//! Nothing here reads a log or computes a figure. The findings come from the diagnosis, and each
//! section from a saved query, which it names. This module puts their rows into words.

mod diff;
mod evidence;
mod findings;
mod health;
mod markdown;
mod page;
mod runner;
mod section;
mod sections;
mod terminal;
mod waterfall;
mod words;

use serde::Serialize;
use serde_json::Value as Json;

pub use self::diff::{Diff, Side};
use self::findings::Worded;
use self::health::Health;
use self::runner::{Answer, Runner};
use self::section::Section;
use self::sections::StreamDetails;
pub use self::waterfall::{Bar, Trace, Waterfall};
pub use self::words::{formatted, millis};
use crate::diagnosis;
use crate::engine::Engine;
use crate::error::{Error, Result};
use crate::output::Format;
use crate::output::style::Paint;
use crate::report::{Report, Rows, Run, Verdict};

/// At most this many runs are shown in full. The rest have a line each in the list of runs.
const RUNS_MAX: usize = 10;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Style {
    Terminal,
    Markdown,
    Json,
}

impl Style {
    pub fn of(format: Format) -> Result<Self> {
        match format {
            Format::Table => Ok(Self::Terminal),
            Format::Markdown => Ok(Self::Markdown),
            Format::Json => Ok(Self::Json),
            other => Err(Error::usage(format!("this is written as table, markdown or json, not as {}", other.name()))),
        }
    }
}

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
    causes: Option<Section>,
    /// The list of runs, unless there is exactly one.
    overview: Option<Section>,
    runs: Vec<RunView>,
    /// Every stream of every run.
    streams: Section,
    /// The rows of `findings` and of the query `verdicts`.
    finding_rows: Vec<Json>,
    verdict_rows: Vec<Json>,
}

/// One run in words.
#[derive(Serialize)]
struct RunView {
    verdict: Verdict,
    /// When the harm happened, and what it was.
    headline: String,
    name: String,
    /// The release and the time that the logs cover.
    heading: String,
    findings: Vec<Worded>,
    /// The command that lists every finding.
    findings_command: String,
    unseen: Option<String>,
    sections: Vec<Section>,
    details: Vec<StreamDetails>,
    /// The command to run next.
    next: String,
    drawings: Option<page::Drawings>,
}

impl RunView {
    async fn of_each(runs: &[Run], runner: &Runner<'_>, health: &Answer<Health>, extent: Extent) -> Result<Vec<Self>> {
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
    fn opening(&self) -> impl Iterator<Item = &Section> {
        self.causes.iter().chain(&self.overview)
    }

    /// With `is_full`, every section is shown. Otherwise each run is kept to one screen.
    pub fn render(&self, style: Style, is_full: bool, paint: Paint, width: Option<usize>) -> String {
        match style {
            Style::Terminal => terminal::report(self, is_full, paint, width),
            Style::Markdown => markdown::report(self, is_full),
            Style::Json => json(&serde_json::json!({
                "verdict": self.verdict,
                "streams": self.streams,
                "diagnoses": self.runs.iter().flat_map(|run| &run.details).collect::<Vec<_>>(),
                "findings": self.finding_rows,
                "runs": self.verdict_rows,
                "causes": self.causes.iter().flat_map(|causes| &causes.rows).collect::<Vec<_>>(),
            })),
        }
    }

    pub fn html(&self) -> Result<String> {
        page::render(self)
    }
}

fn json(value: &impl Serialize) -> String {
    let text = serde_json::to_string_pretty(value).expect("every key is text");
    format!("{}\n", crate::output::escape::data(&text))
}
