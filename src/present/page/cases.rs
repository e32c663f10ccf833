//! The tables under each cause: the requests that it harmed, its errors, and what was different at its time.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde::de::DeserializeOwned;

use crate::error::Result;
use crate::explain;
use crate::output::grid::{count, grouped};
use crate::present::runner::{Answer, saved};
use crate::present::section::Cell::{Number, Text};
use crate::present::section::Section;
use crate::present::sections::RunScope;
use crate::present::words::{first_line, joined, text};
use crate::report::Finding;

const ROWS_MAX: usize = 10;
/// Each comparison reads the requests again, so only the first causes of a run get one.
const COMPARISONS_MAX: usize = 3;
/// Only this many causes of a run get tables.
const CASES_MAX: usize = 30;

/// A row of `harmed-requests`.
#[derive(Deserialize)]
struct Harmed {
    rank: i64,
    cause: String,
    requests: usize,
    harm: String,
    client: String,
    verb: Option<String>,
    resource: Option<String>,
    status: Option<i64>,
    message: Option<String>,
    of_finding: usize,
}

/// A row of `finding-errors`.
#[derive(Deserialize)]
struct Logged {
    rank: i64,
    records: usize,
    severity: String,
    is_own: bool,
    example: Option<String>,
}

/// A row of `klogq explain`.
#[derive(Deserialize)]
struct Pattern {
    pattern: String,
    measure: String,
    inside: Option<f64>,
    outside: Option<f64>,
}

/// The sections of each finding that no other explains, by its rank.
pub async fn of(scope: &RunScope<'_>) -> Result<BTreeMap<i64, Vec<Section>>> {
    let roots = scope.run.findings.iter().filter(|it| it.is_root());
    let roots: Vec<_> = roots.take(CASES_MAX).collect();
    let mut cases = BTreeMap::new();
    if roots.is_empty() {
        return Ok(cases);
    }
    let is_harmed_by = |row: &Harmed, root: &Finding| (row.rank, &row.cause) == (root.rank, &root.cause);
    let harmed = of_each(scope, "harmed-requests", &roots, is_harmed_by).await?;
    let logged = of_each(scope, "finding-errors", &roots, |row: &Logged, root| row.rank == root.rank).await?;
    for (number, root) in roots.iter().enumerate() {
        let different = if number < COMPARISONS_MAX { difference(scope, root).await? } else { None };
        let sections = [requests(&harmed[number], root), different, errors(&logged[number])];
        cases.insert(root.rank, sections.into_iter().flatten().collect());
    }
    Ok(cases)
}

/// Runs `query` once, and gives each of `roots` the answer that it would get by itself.
async fn of_each<T: DeserializeOwned>(
    scope: &RunScope<'_>,
    query: &'static str,
    roots: &[&Finding],
    belongs: impl Fn(&T, &Finding) -> bool,
) -> Result<Vec<Answer<T>>> {
    let run = ("run", scope.run.name.as_str());
    let command = |root: &Finding| scope.runner.command(query, &[run, ("rank", &root.rank.to_string())]);
    let mut answers: Vec<_> =
        roots.iter().map(|root| Answer { query, command: command(root), ..Answer::default() }).collect();
    let add = |row: T| {
        if let Some((answer, _)) = answers.iter_mut().zip(roots).find(|(_, root)| belongs(&row, root)) {
            answer.total += 1;
            answer.rows.extend((answer.total <= ROWS_MAX).then_some(row));
        }
    };
    scope.runner.each_row(&saved(query, &[run])?, add).await?;
    Ok(answers)
}

fn requests(answer: &Answer<Harmed>, root: &Finding) -> Option<Section> {
    let found = answer.rows.first()?.of_finding;
    let counted = (root.failed_requests.unwrap_or(0) + root.slow_requests.unwrap_or(0)) as usize;
    let mut summary = "A client is an account with its agent and address.".to_owned();
    if found != counted {
        summary += &format!(
            " This table and the charts have the {} that the log of requests shows. The finding has {} from the API server's traces and messages.",
            count(found, "request"),
            grouped(counted)
        );
    }
    let reply =
        |row: &Harmed| joined(" ", [text(&row.status.map(|it| it.to_string())), first_line(&text(&row.message))]);
    let columns = [
        Number("requests", &|row: &Harmed| grouped(row.requests)),
        Text("harm", &|row| row.harm.clone()),
        Text("client", &|row| row.client.clone()),
        Text("request", &|row| joined(" ", [text(&row.verb), text(&row.resource)])),
        Text("reply", &reply),
    ];
    Some(Section::new("Requests that it harmed", summary, answer, &columns))
}

fn errors(answer: &Answer<Logged>) -> Option<Section> {
    let columns = [
        Number("records", &|row: &Logged| grouped(row.records)),
        Text("level", &|row| row.severity.clone()),
        Text("tie", &|row| if row.is_own { "its own" } else { "same time" }.to_owned()),
        Text("error", &|row| first_line(&text(&row.example))),
    ];
    Section::new("Its errors", format!("{} of error.", count(answer.total, "kind")), answer, &columns).unless_empty()
}

/// It is `None` where the logs have no requests, or no time to compare with.
async fn difference(scope: &RunScope<'_>, root: &Finding) -> Result<Option<Section>> {
    let Some((patterns, compared, during)) = explain::of_finding(scope.runner.engine, root).await? else {
        return Ok(None);
    };
    let mut answer = Answer::<Pattern> {
        command: format!("klogq explain --during {during} {}", scope.inputs()),
        ..Answer::default()
    };
    answer.add(&patterns, ROWS_MAX)?;
    let figure = |value: Option<f64>| {
        text(&value.map(|value| format!("{value:.digits$}", digits = if value < 10.0 { 2 } else { 0 })))
    };
    let columns = [
        Text("requests", &|row: &Pattern| if row.pattern == "true" { "all".to_owned() } else { row.pattern.clone() }),
        Text("measure", &|row| if row.measure == "requests_per_s" { "a second" } else { "under way" }.to_owned()),
        Number("then", &|row| figure(row.inside)),
        Number("otherwise", &|row| figure(row.outside)),
    ];
    Ok(Some(Section::new("What was different", format!("Here {compared}."), &answer, &columns)))
}
