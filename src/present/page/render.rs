//! Filling in the page's template.

use std::collections::BTreeSet;

use minijinja::value::Serde;
use minijinja::{Environment, UndefinedBehavior, Value, context};

use super::contents::{DETAILED_RUNS_MAX, Page};
use crate::error::{Error, Result};
use crate::output::escape;
use crate::present::presentation::{Presentation, RunView};
use crate::present::section::Section;
use crate::present::sections::tally;
use crate::present::words::{formatted, millis, shown, unless_zero};
use crate::report::Run;

/// A user agent or a URL can be as long as its sender likes.
const CELL_WIDTH_MAX: usize = 600;
const ROWS_MAX: usize = 1000;

const SCRIPT: &str = concat!(
    include_str!("script/elements.js"),
    include_str!("script/address.js"),
    include_str!("script/words.js"),
    include_str!("script/figures.js"),
    include_str!("script/drawing.js"),
    include_str!("script/charts.js"),
    include_str!("script/runs.js"),
    include_str!("script/main.js"),
);

pub fn render(report: &Presentation, page: &Page) -> Result<String> {
    let mut templates = Environment::new();
    templates.set_undefined_behavior(UndefinedBehavior::Strict);
    templates.add_filter("shown", |text: &str| shown(text, CELL_WIDTH_MAX));
    templates.add_filter("whole", |text: &str| escape::line(text).into_owned());
    templates.add_filter("lines", |text: &str| escape::lines(text).into_owned());
    templates.add_filter("millis", millis);
    templates.add_filter("unless_zero", unless_zero);
    let runs = page.runs.iter().zip(report.runs.iter().chain(&report.further_runs)).zip(1..);
    let values = context! {
        verdict => report.verdict.to_string(),
        headline => tally(&page.runs),
        causes => report.causes.as_ref().map(section),
        runs => runs.map(|((run, view), number)| run_of(run, view, number)).collect::<Vec<_>>(),
        detailed => DETAILED_RUNS_MAX,
        checks => Serde(&page.checks),
        skipped => page.skipped.as_str(),
        style => include_str!("page.css"),
        script => SCRIPT,
    };
    // The name's extension is what turns escaping on.
    let page = templates.render_named_str("report.html", include_str!("page.html"), values);
    page.map_err(|error| Error::new(format!("the page could not be made: {error}")))
}

fn run_of(run: &Run, view: &RunView, number: usize) -> Value {
    let is_new = |own: &&Section| !view.sections.iter().any(|of_run| of_run.command == own.command);
    let streams = view.details.iter().filter(|stream| stream.sections.iter().any(|own| is_new(&own))).map(|stream| {
        let sections: Vec<_> = stream.sections.iter().filter(is_new).map(section).collect();
        context! { name => stream.stream.as_str(), heading => stream.heading.as_str(), sections }
    });
    let (unexplained, sections): (Vec<_>, Vec<_>) = view.sections.iter().map(without_unexplained).unzip();
    let dossier = view.dossier.as_ref().map(|dossier| {
        context! {
            timeline => dossier.timeline.as_ref().map(|timeline| serde_json::json!(timeline).to_string()),
            marks => Serde(&dossier.marks),
            waterfalls => Serde(&dossier.waterfalls),
            checked => dossier.checked.iter().map(section).collect::<Vec<_>>(),
        }
    });
    let cases = view.dossier.iter().flat_map(|dossier| &dossier.cases);
    let cases: Vec<_> = cases
        .map(|(rank, own)| context! { rank => *rank, sections => Vec::from_iter(own.iter().map(section)) })
        .collect();
    context! {
        number, dossier, sections, cases,
        own => Serde(view),
        row => row_of(run),
        exhibits => Serde(&view.exhibits),
        streams => streams.collect::<Vec<_>>(),
        unexplained => unexplained.into_iter().flatten().collect::<Vec<_>>(),
    }
}

/// The run in the table of runs.
fn row_of(run: &Run) -> Value {
    let roots = || run.findings.iter().filter(|it| it.is_root());
    let mut seen = BTreeSet::new();
    let causes: Vec<_> = roots().map(|it| it.cause.as_str()).filter(|cause| seen.insert(*cause)).collect();
    context! {
        order => u8::MAX - run.verdict as u8,
        name => run.name.as_str(),
        causes => causes.join(", "),
        failed => roots().filter_map(|it| it.failed_requests).sum::<i64>(),
        slow => roots().filter_map(|it| it.slow_requests).sum::<i64>(),
        start => formatted(run.start_ts.or(run.first_ts), "%F %R"),
    }
}

/// The rows that a reader must not miss are the errors that nothing explains. They get a section of their own.
fn without_unexplained(whole: &Section) -> (Option<Value>, Value) {
    let (urgent, others) = whole.cells.split_at(whole.urgent_rows.min(whole.cells.len()));
    let unexplained = (!urgent.is_empty()).then(|| Section {
        title: "Errors that nothing explains",
        summary: "No finding accounts for these, and they are not known to be harmless.".to_owned(),
        cells: urgent.to_vec(),
        total_rows: if others.is_empty() { whole.total_rows } else { urgent.len() },
        ..whole.clone()
    });
    let rest = Section { cells: others.to_vec(), total_rows: whole.total_rows - urgent.len(), ..whole.clone() };
    (unexplained.as_ref().map(section), section(&rest))
}

fn section(section: &Section) -> Value {
    context! {
        title => section.title,
        summary => section.summary.as_str(),
        command => section.command.as_str(),
        total_rows => section.total_rows,
        columns => Serde(&section.columns),
        cells => Serde(&section.cells[..section.cells.len().min(ROWS_MAX)]),
    }
}
