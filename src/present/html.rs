//! The report as one page that loads nothing. The template escapes every value.

use minijinja::value::Serde;
use minijinja::{Environment, UndefinedBehavior, Value, context};

use super::{Report, Section};
use crate::error::{Error, Result};
use crate::output::{escape, grid};

/// A user agent or a URL is as long as its sender likes.
const CELL_WIDTH_MAX: usize = 300;
const ROWS_MAX: usize = 1000;

pub fn page(report: &Report) -> Result<String> {
    let mut templates = Environment::new();
    templates.set_undefined_behavior(UndefinedBehavior::Strict);
    templates.add_filter("shown", |text: &str| escape::line(&grid::cut(text, CELL_WIDTH_MAX)).into_owned());
    templates.add_filter("cut", |text: &str, width: usize| escape::line(&grid::cut(text, width)).into_owned());
    templates.add_filter("millis", super::millis);
    let diagnoses = report.diagnoses.iter().map(|diagnosis| {
        let super::Diagnosis { stream, heading, verdict, why, next, drawings, sections, .. } = diagnosis;
        let sections: Vec<_> = sections.iter().map(section).collect();
        context! { stream, heading, why, next, sections, verdict => verdict.name(), drawings => Serde(drawings) }
    });
    let overview = report.has_overview().then(|| section(&report.streams));
    let values = context! { overview, verdict => report.verdict.name(), diagnoses => diagnoses.collect::<Vec<_>>() };
    // The name's ending is what turns escaping on.
    templates
        .render_named_str("report.html", include_str!("page.html"), values)
        .map_err(|error| Error::new(format!("the page could not be made: {error}")))
}

fn section(section: &Section) -> Value {
    let Section { title, summary, command, total_rows, table, .. } = section;
    let columns: Vec<_> = table.columns().map(|(label, is_number)| context! { label, is_number }).collect();
    context! { summary, command, columns, title => *title, total_rows => *total_rows, cells => Serde(&table.cells[..table.cells.len().min(ROWS_MAX)]) }
}
