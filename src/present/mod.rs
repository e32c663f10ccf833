//! The diagnosis: findings from saved queries, as one structure with several renderings.
//!
//! Nothing here reads a log or computes a figure. Each comes from a saved query, which the report
//! names; the logs are read once for all of them.

mod diff;
mod html;
mod markdown;
mod rows;
mod sections;
mod terminal;
mod timeline;
mod verdict;
mod waterfall;
mod words;

use futures::future::{try_join, try_join_all};
use serde::Serialize;

pub use self::diff::{Diff, Side};
use self::rows::Source;
pub use self::rows::{Row, fetch};
use self::timeline::Timeline;
pub use self::verdict::Verdict;
pub use self::waterfall::{Bar, Waterfall};
pub use self::words::millis;
use crate::engine::Engine;
use crate::error::{Error, Result};
use crate::output::Format;
use crate::output::style::Paint;

/// The streams that get a diagnosis of their own. The rest have their line in the overview.
const DETAILS_MAX: usize = 10;
const WATERFALLS_MAX: usize = 5;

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

#[derive(Debug, Serialize)]
pub struct Report {
    /// The worst of the streams'.
    pub verdict: Verdict,
    /// One row for each stream, worst first.
    streams: Section,
    diagnoses: Vec<Diagnosis>,
}

/// What went wrong in one stream.
#[derive(Debug, Serialize)]
struct Diagnosis {
    stream: String,
    heading: String,
    verdict: Verdict,
    why: String,
    /// Its row of the query `health`.
    figures: Row,
    sections: Vec<Section>,
    /// The command that digs further.
    next: String,
    #[serde(skip)]
    drawings: Drawings,
}

/// What only the page shows.
#[derive(Debug, Default, Serialize)]
struct Drawings {
    timelines: Vec<Timeline>,
    waterfalls: Vec<Waterfall>,
}

/// The answer to one saved query.
#[derive(Debug, Serialize)]
struct Section {
    title: &'static str,
    summary: String,
    query: &'static str,
    command: String,
    /// The first of `total_rows`, as the query gave them.
    rows: Vec<Row>,
    total_rows: usize,
    /// The same rows in words.
    #[serde(skip)]
    table: Worded,
}

#[derive(Debug, Default, Serialize)]
struct Worded {
    /// One that ends in `>` is of a column of numbers.
    labels: Vec<&'static str>,
    cells: Vec<Vec<String>>,
}

impl Worded {
    /// Each label, and whether its column is aligned to the right.
    fn columns(&self) -> impl Iterator<Item = (&'static str, bool)> {
        self.labels.iter().map(|label| (label.trim_end_matches('>'), label.ends_with('>')))
    }
}

impl Report {
    pub async fn of(session: &Engine, with_drawings: bool) -> Result<Self> {
        let source = Source::new(session);
        let drawn: &[_] = if with_drawings { &["marks", "episode", "trace"] } else { &[] };
        source.prepare(sections::QUERIES.iter().chain(drawn).copied()).await?;
        let health = source.run("health", &[], usize::MAX).await?;
        let is_judged = |row: &&Row| Verdict::of(row).is_some();
        let chosen: Vec<_> = match health.rows.iter().any(|row| is_judged(&row)) {
            true => health.rows.iter().filter(is_judged).take(DETAILS_MAX).collect(),
            false => health.rows.iter().take(DETAILS_MAX).collect(),
        };
        let mut diagnoses = Vec::new();
        for figures in &chosen {
            let mut diagnosis = sections::diagnose(&source, figures, &health.rows).await?;
            if with_drawings {
                diagnosis.drawings = Drawings::of(&source, &diagnosis, chosen.len()).await?;
            }
            diagnoses.push(diagnosis);
        }
        let verdict = diagnoses.first().map_or(Verdict::Unknown, |worst| worst.verdict);
        Ok(Self { verdict, streams: sections::overview(health, diagnoses.len(), session.catalog().window), diagnoses })
    }

    pub fn render(&self, style: Style, paint: Paint, width: Option<usize>) -> String {
        match style {
            Style::Terminal => terminal::report(self, paint, width),
            Style::Markdown => markdown::report(self),
            Style::Json => json(self),
        }
    }

    pub fn html(&self) -> Result<String> {
        html::page(self)
    }

    /// Whether there is more to tell than one diagnosis does.
    fn has_overview(&self) -> bool {
        self.streams.total_rows != 1
    }
}

impl Drawings {
    /// `share` is the number of streams that the page has room to draw.
    async fn of(source: &Source<'_>, diagnosis: &Diagnosis, share: usize) -> Result<Self> {
        let rows = |query| {
            diagnosis.sections.iter().filter(move |section| section.query == query).flat_map(|section| &section.rows)
        };
        let waterfalls = rows("slowest-traces").take(WATERFALLS_MAX).map(|trace| Waterfall::of(source.session, trace));
        let (timelines, waterfalls) =
            try_join(timeline::of(source, diagnosis, share), try_join_all(waterfalls)).await?;
        Ok(Self { timelines, waterfalls })
    }
}

fn json(value: &impl Serialize) -> String {
    let text = serde_json::to_string_pretty(value).expect("every key is text");
    format!("{}\n", crate::output::escape::data(&text))
}
