//! The report as one HTML file that loads nothing.
//!
//! The template escapes every value. The script draws the charts from JSON, and puts log text into
//! the page only as text nodes.

mod drawings;

use minijinja::value::Serde;
use minijinja::{Environment, UndefinedBehavior, Value, context};

pub use self::drawings::{Drawings, QUERIES};
use super::Presentation;
use super::section::Section;
use crate::error::{Error, Result};
use crate::output::{escape, grid};

/// A user agent or a URL can be as long as its sender likes.
const CELL_WIDTH_MAX: usize = 600;
const ROWS_MAX: usize = 1000;

pub fn render(report: &Presentation) -> Result<String> {
    let mut templates = Environment::new();
    templates.set_undefined_behavior(UndefinedBehavior::Strict);
    templates.add_filter("shown", |text: &str| escape::line(&grid::cut(text, CELL_WIDTH_MAX)).into_owned());
    templates.add_filter("lines", |text: &str| escape::lines(text).into_owned());
    templates.add_filter("millis", super::millis);
    let sections = |sections: &[Section]| sections.iter().map(section).collect::<Vec<_>>();
    let runs = report.runs.iter().map(|run| {
        let streams = run.details.iter().filter(|stream| !stream.sections.is_empty());
        let streams: Vec<_> =
            streams.map(|stream| context! { own => Serde(stream), sections => sections(&stream.sections) }).collect();
        let charts = serde_json::json!(run.drawings.as_ref().map(|drawings| &drawings.charts)).to_string();
        context! { streams, charts, own => Serde(run), sections => sections(&run.sections) }
    });
    let values = context! {
        verdict => report.verdict.to_string(),
        opening => report.opening().map(section).collect::<Vec<_>>(),
        runs => runs.collect::<Vec<_>>(),
        style => include_str!("page.css"),
        script => include_str!("charts.js"),
    };
    // The name's extension is what turns escaping on.
    let page = templates.render_named_str("report.html", include_str!("page.html"), values);
    page.map_err(|error| Error::new(format!("the page could not be made: {error}")))
}

fn section(section: &Section) -> Value {
    let cells = &section.cells[..section.cells.len().min(ROWS_MAX)];
    context! { own => Serde(section), columns => Serde(&section.columns), cells => Serde(cells) }
}
