//! What differs between a good run and a bad one.

mod figures;
mod templates;
mod traffic;

use serde::Serialize;

use self::templates::Template;
use self::traffic::Traffic;
use super::findings::{NO_RECORD, in_brief};
use super::health::Health;
use super::runner::{Answer, Runner};
use super::section::{ROWS_MAX, Section};
use super::sections::{Start, TimeByCause};
use super::terminal::{Screen, paragraphs};
use super::{Style, markdown};
use crate::engine::Engine;
use crate::error::Result;
use crate::output::escape;
use crate::output::style::Paint;
use crate::report::{Report, Verdict};

/// `templates` is left out of the shared pass. It reads every record, and keeping them all would
/// cost more than reading them again.
const PRELOADED: [&str; 4] = ["health", "startup", "time-by-cause", "traffic"];
const ROWS_SHOWN: usize = 8;

#[derive(Debug, Serialize)]
pub struct Diff {
    base: Side,
    other: Side,
    sections: Vec<Section>,
}

/// One of the two inputs. If it has several runs, its verdict is that of the worst.
#[derive(Debug, Serialize)]
pub struct Side {
    input: String,
    verdict: Verdict,
    why: String,
    #[serde(skip)]
    health: Answer<Health>,
    #[serde(skip)]
    starts: Answer<Start>,
    #[serde(skip)]
    times: Answer<TimeByCause>,
    #[serde(skip)]
    traffic: Answer<Traffic>,
    #[serde(skip)]
    templates: Answer<Template>,
}

impl Side {
    pub async fn of(engine: &Engine) -> Result<Self> {
        let runner = Runner::new(engine);
        let report = Report::of(engine, runner.samples(&PRELOADED)?).await?;
        Ok(Self {
            verdict: report.verdict,
            why: report.runs.first().map_or_else(|| NO_RECORD.to_owned(), in_brief),
            health: runner.run("health", &[], usize::MAX).await?,
            starts: runner.run("startup", &[], 1).await?,
            times: runner.run("time-by-cause", &[], usize::MAX).await?,
            traffic: runner.run("traffic", &[], usize::MAX).await?,
            templates: runner.run("templates", &[], usize::MAX).await?,
            input: runner.inputs,
        })
    }
}

/// Rows that were computed by comparing two answers to the query of `like`.
fn compared<T: Serialize, U>(mut rows: Vec<T>, like: &Answer<U>) -> Answer<T> {
    let total = rows.len();
    rows.truncate(ROWS_MAX);
    let json = rows.iter().map(|row| serde_json::json!(row)).collect();
    Answer { rows, json, total, query: like.query, command: like.command.clone() }
}

impl Diff {
    pub fn new(base: Side, other: Side) -> Self {
        let [errors, messages] = templates::sections(&base, &other);
        let [health, time, startup] = figures::sections(&base, &other);
        let sections = [errors, traffic::section(&base, &other), health, time, startup, messages];
        let sections = sections.into_iter().filter_map(Section::unless_empty).collect();
        Self { base, other, sections }
    }

    pub fn render(&self, style: Style, paint: Paint, width: Option<usize>) -> String {
        let sides = [("base", &self.base), ("other", &self.other)];
        match style {
            Style::Json => super::json(self),
            Style::Markdown => {
                let side = |(name, side): (&str, &Side)| {
                    format!(
                        "## {name}: {}\n\n{}\n\n{}",
                        side.verdict,
                        escape::markdown(&side.input),
                        escape::markdown(&side.why)
                    )
                };
                let parts: Vec<_> =
                    sides.map(side).into_iter().chain(self.sections.iter().map(markdown::section)).collect();
                parts.join("\n\n") + "\n"
            }
            Style::Terminal => {
                let screen = Screen::new(paint, width);
                let side = |(name, side): (&str, &Side)| {
                    [screen.verdict(side.verdict, &format!("{name}: {}", side.why)), vec![screen.aside(&side.input)]]
                        .concat()
                };
                let sections = self.sections.iter().map(|section| screen.section(section, ROWS_SHOWN));
                paragraphs(std::iter::once(sides.map(side).concat()).chain(sections))
            }
        }
    }
}
