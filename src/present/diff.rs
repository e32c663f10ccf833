//! What differs between a good run and a bad one.

use std::collections::BTreeMap;

use serde::Serialize;

use super::rows::{Answer, Source};
use super::sections::MILESTONES;
use super::terminal::Screen;
use super::words::millis;
use super::{Row, Section, Style, Verdict, markdown, verdict};
use crate::engine::Engine;
use crate::error::Result;
use crate::output::escape;
use crate::output::grid::{count, grouped};
use crate::output::style::Paint;

const QUERIES: [&str; 4] = ["health", "stalls", "startup", "time-by-cause"];
const ROWS_SHOWN: usize = 8;

#[derive(Debug, Serialize)]
pub struct Diff {
    base: Side,
    other: Side,
    sections: Vec<Section>,
}

/// A run, judged by its worst stream.
#[derive(Debug, Serialize)]
pub struct Side {
    input: String,
    verdict: Verdict,
    why: String,
    #[serde(skip)]
    answers: BTreeMap<&'static str, Answer>,
}

impl Side {
    pub async fn of(session: &Engine) -> Result<Self> {
        let (source, mut answers) = (Source::new(session), BTreeMap::new());
        source.prepare(QUERIES.into_iter()).await?;
        for query in QUERIES {
            answers.insert(query, source.run(query, &[], if query == "stalls" { 1000 } else { usize::MAX }).await?);
        }
        answers.insert("templates", source.run("templates", &[], usize::MAX).await?);
        let worst = answers["health"].rows.first().cloned().unwrap_or_default();
        let stall = answers["stalls"].rows.iter().find(|stall| stall.text("stream") == worst.text("stream"));
        let why = if answers["health"].total == 0 {
            verdict::no_record(session.catalog().window).to_owned()
        } else {
            verdict::why(&worst, stall, session.catalog().window)
        };
        Ok(Self { input: source.inputs, verdict: Verdict::of(&worst).unwrap_or(Verdict::Unknown), why, answers })
    }

    /// `None` for a figure from traces, if no stream could have logged one.
    fn sum(&self, query: &str, column: &str) -> Option<f64> {
        let can_trace = |row: &Row| row.count("traces") > 0 || row.flag("is_api_server") && row.flag("can_trace");
        let needs_traces = !matches!(column, "timeouts" | "failed_closed" | "failed_open");
        let values = self.answers[query].rows.iter().filter_map(|row| row.float(column));
        (!needs_traces || self.answers["health"].rows.iter().any(can_trace))
            .then(|| values.fold(0.0, |sum, value| sum + value))
    }
}

impl Diff {
    pub fn new(base: Side, other: Side) -> Self {
        let answer = |query: &'static str, rows: Vec<Row>| Answer {
            total: rows.len(),
            rows,
            query,
            command: other.answers[query].command.clone(),
        };
        let (problems, rest): (Vec<_>, Vec<_>) =
            changed_templates(&base, &other).into_iter().partition(|row| weight(row) > 0);
        let templates = |title, noun, rows: Vec<Row>| {
            let summary = format!("{} of {noun} changed; the new ones come first", count(rows.len(), "template"));
            Section::new(title, summary, answer("templates", rows), ["base>", "other>", "level", "example"], |row| {
                // A trace's template names the operation, where its example starts with a random id.
                let shown = if row.text("example").starts_with("Trace[") { "template" } else { "example" };
                let example = row.text(shown).lines().next().unwrap_or_default().to_owned();
                [grouped(row.count("base")), grouped(row.count("other")), row.text("severity"), example]
            })
        };
        let figures = |title, summary: &str, query, rows| {
            Section::new(
                title,
                summary.to_owned(),
                answer(query, rows),
                ["figure", "base>", "other>", "change>"],
                compared,
            )
        };
        let row = |name: &str, is_time: bool, values: [Option<f64>; 2]| {
            let row = Row::default()
                .with("figure", name)
                .with("is_ms", is_time)
                .with("base", values[0])
                .with("other", values[1]);
            values.iter().flatten().any(|value| *value != 0.0).then_some(row)
        };
        let summed = |query, column: &str, name: &str| {
            row(name, column.ends_with("_ms"), [&base, &other].map(|side| side.sum(query, column)))
        };
        let health = [
            ("stalls", "stalls"),
            ("stalled_ms", "time stalled"),
            ("failed_traces", "failed requests"),
            ("timeouts", "timeouts"),
            ("failed_closed", "webhooks failed closed"),
            ("failed_open", "webhooks failed open"),
        ];
        let causes = [
            ("traces", "slow traces"),
            ("storage_ms", "storage"),
            ("webhook_ms", "webhook"),
            ("response_ms", "response"),
            ("other_ms", "other"),
            ("unaccounted_ms", "unaccounted"),
        ];
        let milestone = |(column, name): (&str, &str)| {
            row(
                name,
                true,
                [&base, &other].map(|side| Some(side.answers["startup"].rows.first()?.float(column)? * 1000.0)),
            )
        };
        let sections = [
            templates("Errors", "warnings and errors", problems),
            figures(
                "Health",
                "over all streams",
                "health",
                health.into_iter().filter_map(|(column, name)| summed("health", column, name)).collect(),
            ),
            figures(
                "Time",
                "slow requests by cause",
                "time-by-cause",
                causes.into_iter().filter_map(|(column, name)| summed("time-by-cause", column, name)).collect(),
            ),
            figures(
                "Start-up",
                "the first start of each",
                "startup",
                MILESTONES.into_iter().filter_map(milestone).collect(),
            ),
            templates("Messages", "other records", rest),
        ];
        Self { sections: sections.into_iter().flatten().collect(), base, other }
    }

    pub fn render(&self, style: Style, paint: Paint, width: Option<usize>) -> String {
        let sides = [("base", &self.base), ("other", &self.other)];
        match style {
            Style::Json => super::json(self),
            Style::Markdown => {
                let side = |(name, side): (&str, &Side)| {
                    format!(
                        "## {name}: {}\n\n{}\n\n{}",
                        side.verdict.name(),
                        escape::markdown(&side.input),
                        escape::markdown(&side.why)
                    )
                };
                sides
                    .map(side)
                    .into_iter()
                    .chain(self.sections.iter().map(markdown::section))
                    .collect::<Vec<_>>()
                    .join("\n\n")
                    + "\n"
            }
            Style::Terminal => {
                let screen = Screen::new(paint, width);
                let side = |(name, side): (&str, &Side)| {
                    [screen.verdict(side.verdict, &format!("{name}: {}", side.why)), vec![screen.aside(&side.input)]]
                        .concat()
                };
                let parts = [sides.map(side).concat()]
                    .into_iter()
                    .chain(self.sections.iter().map(|section| screen.section(section, ROWS_SHOWN)));
                parts.map(|lines| lines.join("\n") + "\n").collect::<Vec<_>>().join("\n")
            }
        }
    }
}

fn compared(row: &Row) -> [String; 4] {
    let words = |value: f64| if row.flag("is_ms") { millis(value) } else { value.to_string() };
    let [base, other] = ["base", "other"].map(|side| row.float(side));
    let change =
        base.zip(other).map(|(base, other)| format!("{}{}", if other > base { "+" } else { "" }, words(other - base)));
    [
        row.text("figure"),
        base.map_or_else(|| "unknown".to_owned(), words),
        other.map_or_else(|| "unknown".to_owned(), words),
        change.unwrap_or_default(),
    ]
}

fn weight(row: &Row) -> usize {
    ["WARNING", "ERROR", "FATAL"]
        .iter()
        .position(|severity| *severity == row.text("severity"))
        .map_or(0, |rank| rank + 1)
}

/// The templates whose counts differ. What only the other run has comes first, gravest first.
fn changed_templates(base: &Side, other: &Side) -> Vec<Row> {
    let mut counts: BTreeMap<_, ([usize; 2], &Row)> = BTreeMap::new();
    for (side, rows) in [base, other].map(|side| &side.answers["templates"].rows).into_iter().enumerate() {
        for row in rows {
            let (records, example) =
                counts.entry((row.text("severity"), row.text("template"))).or_insert(([0; 2], row));
            (records[side], *example) = (row.count("records"), row);
        }
    }
    let mut changed: Vec<_> = counts.into_values().filter(|([base, other], _)| base != other).collect();
    changed.sort_by_key(|([base, other], row)| {
        std::cmp::Reverse((*base == 0, if *base == 0 { weight(row) } else { 0 }, base.abs_diff(*other)))
    });
    let row = |([base, other], row): ([usize; 2], &Row)| {
        let texts = ["severity", "template", "example"]
            .into_iter()
            .fold(Row::default(), |new, column| new.with(column, row.text(column)));
        texts.with("base", base).with("other", other)
    };
    changed.into_iter().map(row).collect()
}
