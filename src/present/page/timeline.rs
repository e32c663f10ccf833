//! All that the script draws of one run. `script/types.d.ts` has the same types.

use std::cmp::Reverse;
use std::collections::{BTreeMap, HashMap};

use serde::{Deserialize, Serialize};

use super::lanes::Places;
use super::marks::Marks;
use super::requests::Requests;
use super::series::{Grid, Group, LABEL_WIDTH, Lane, Layer, Millis, Span, Tone, span};
use super::sources::Sources;
use super::traces::Traces;
use crate::diagnosis::BASELINE_MIN;
use crate::error::Result;
use crate::explain::Scope;
use crate::klog::time::MILLISECOND;
use crate::output::escape;
use crate::output::grid::{count, grouped};
use crate::present::findings::Worded;
use crate::present::sections::RunScope;
use crate::present::words::{Time, joined, shown, text};
use crate::query::Query;
use crate::report::Finding;

/// Each row of `victims` has the replies of one second. Slow requests are drawn where they began to wait.
const VICTIMS: &str = "
    SELECT rank, cause, client, is_failed OR NOT is_slow AS is_failed, coalesce(status < 500, false) AS is_refusal,
           date_trunc('second', if(is_slow, start_ts, end_ts)) AS ts, sum(requests) AS requests
    FROM diagnosis.victims WHERE run = $run GROUP BY ALL";
const LINKS_MAX: usize = 30;
/// Any further clients of a finding share a lane.
const CLIENTS_MAX: usize = 8;

#[derive(Serialize)]
pub struct Timeline {
    span: Span,
    step: Millis,
    #[serde(flatten)]
    requests: Requests,
    chain: Vec<Link>,
    groups: Vec<Group>,
    marks: Vec<Pin>,
    mark_totals: BTreeMap<&'static str, usize>,
    #[serde(flatten)]
    traces: Traces,
    sql: [String; 3],
    baseline_min: Millis,
    inputs: String,
}

/// A finding, with the requests that it harmed.
#[derive(Serialize)]
struct Link {
    rank: i64,
    root: i64,
    role: &'static str,
    cause: String,
    /// The requests that the finding counts, in words.
    toll: String,
    span: Span,
    trigger: Option<String>,
    layers: Vec<Layer>,
    clients: Vec<Lane>,
}

#[derive(Serialize)]
struct Pin {
    id: String,
    kind: &'static str,
    time: Millis,
    label: String,
}

#[derive(Deserialize)]
struct Victim {
    rank: i64,
    cause: String,
    client: String,
    is_failed: bool,
    is_refusal: bool,
    ts: Option<Time>,
    requests: usize,
}

impl Timeline {
    /// It has about `intervals_max` intervals. It is `None` if the logs have no times, or nothing to draw.
    pub async fn of(
        scope: &RunScope<'_>,
        findings: &[Worded],
        (sources, marks): (&Sources, &Marks),
        intervals_max: usize,
    ) -> Result<Option<Self>> {
        let Some(covered) = span(scope.run.first_ts, scope.run.last_ts) else { return Ok(None) };
        let traces = Traces::of(scope, sources, intervals_max / 2).await?;
        let chain = chain(scope, findings, intervals_max / 8).await?;
        let first = chain.iter().map(|link| link.span[0]).chain(traces.first()).fold(covered[0], Millis::min);
        let last = chain.iter().map(|link| link.span[1]).fold(covered[1], Millis::max);
        let grid = Grid::over([first, last], intervals_max);
        let step = grid.step.to_string();
        let arguments = [("run", scope.run.name.as_str()), ("step_ms", &step)];
        let mut places = Places::new(sources, grid);
        let requests = Requests::of(scope.runner, &arguments, grid, sources, &mut places).await?;
        let groups = places.groups(scope.runner, &arguments).await?;
        let is_empty = requests.outcomes.is_empty() && chain.is_empty() && groups.is_empty() && marks.list.is_empty();
        if is_empty && traces.first().is_none() {
            return Ok(None);
        }
        let pins = marks.list.iter().map(|it| Pin {
            id: it.id.clone(),
            kind: it.kind,
            time: it.time,
            label: shown(&it.label, LABEL_WIDTH),
        });
        Ok(Some(Self {
            span: [grid.origin, grid.origin + (grid.interval_of(last) + 1) * grid.step],
            step: grid.step,
            marks: pins.collect(),
            mark_totals: marks.totals.clone(),
            baseline_min: BASELINE_MIN / MILLISECOND,
            sql: figures_sql(&Scope::as_diagnosed(scope.runner.engine, &scope.run.name).await?),
            inputs: escape::line(&scope.inputs()).into_owned(),
            requests,
            chain,
            groups,
            traces,
        }))
    }
}

/// The findings that did harm. Each has a grid of its own, so that a short incident in a long log keeps its shape.
async fn chain(scope: &RunScope<'_>, findings: &[Worded], intervals_max: usize) -> Result<Vec<Link>> {
    let harmful = findings.iter().filter(|finding| finding.label != "NOTE");
    let drawn: Vec<_> = harmful.filter_map(|finding| Some((finding, finding.span?))).take(LINKS_MAX).collect();
    let mut victims = HashMap::<_, Vec<Victim>>::new();
    if !drawn.is_empty() {
        let query = Query::new(VICTIMS)?.bind("run", scope.run.name.as_str())?;
        let add = |row: Victim| victims.entry(row.rank).or_default().push(row);
        scope.runner.each_row(&query, add).await?;
    }
    let link = |(finding, span): (&Worded, Span)| {
        // An export's findings may be those of an earlier release, which ranked them differently.
        let own: Vec<_> =
            victims.get(&finding.rank).into_iter().flatten().filter(|it| it.cause == finding.cause).collect();
        let grid = Grid::over(span, intervals_max);
        let row = scope.run.findings.iter().find(|it| it.rank == finding.rank);
        let has_twin =
            findings.iter().any(|it| it.cause == finding.cause && it.rank != finding.rank && it.root == it.rank);
        let place = row.filter(|_| has_twin).and_then(|it| it.instance.as_ref().or(it.culprit.as_ref()));
        Link {
            rank: finding.rank,
            root: finding.root,
            role: finding.label,
            cause: shown(&joined(": ", [finding.cause.clone(), text(&place.cloned())]), LABEL_WIDTH),
            toll: row.map(toll).unwrap_or_default(),
            span,
            trigger: finding.trigger_record_id.map(|id| id.to_string()),
            layers: lane_of("", &own, grid).layers,
            clients: by_client(&own, grid),
        }
    };
    Ok(drawn.into_iter().map(link).collect())
}

/// Such as `28 refused, 3 slow`.
fn toll(finding: &Finding) -> String {
    let failure = if finding.refused_requests == finding.failed_requests { "refused" } else { "failed" };
    let parts = [(finding.failed_requests, failure), (finding.slow_requests, "slow")];
    let in_words =
        |(count, harm): (Option<i64>, _)| Some(format!("{} {harm}", grouped(count.filter(|it| *it > 0)? as usize)));
    joined(", ", parts.into_iter().filter_map(in_words))
}

fn lane_of(label: &str, victims: &[&Victim], grid: Grid) -> Lane {
    let mut lane = Lane::new(label);
    for (victim, time) in victims.iter().filter_map(|victim| Some((victim, victim.ts?))) {
        let (name, tone) = match (victim.is_failed, victim.is_refusal) {
            (true, true) => ("refused", Tone::Bad),
            (true, false) => ("failed", Tone::Bad),
            (false, _) => ("slow", Tone::Slow),
        };
        *lane.layer(name, tone, grid).at(time.timestamp_millis()) += victim.requests;
    }
    lane
}

fn by_client(victims: &[&Victim], grid: Grid) -> Vec<Lane> {
    let mut clients = BTreeMap::<_, Vec<_>>::new();
    victims.iter().for_each(|victim| clients.entry(&*victim.client).or_default().push(*victim));
    let mut clients = Vec::from_iter(clients);
    clients.sort_by_cached_key(|(_, own)| Reverse(own.iter().map(|victim| victim.requests).sum::<usize>()));
    let others = clients.split_off(clients.len().min(CLIENTS_MAX));
    let of_others: Vec<_> = others.iter().flat_map(|(_, own)| own).copied().collect();
    let shared = (!others.is_empty()).then(|| lane_of(&count(others.len(), "more client"), &of_others, grid));
    // A label has little room, and the tables have the whole name.
    clients
        .iter()
        .map(|(client, own)| lane_of(client.trim_start_matches("system:serviceaccount:"), own, grid))
        .chain(shared)
        .collect()
}

/// The query for the figures of a span of time, in the parts that stand around its start and its end.
fn figures_sql(scope: &Scope) -> [String; 3] {
    let (time, in_run) = (scope.on_clock("coalesce(start_ts, ts)"), scope.in_runs());
    let figures = "count(*) AS requests, count(*) FILTER (WHERE status >= 500) AS server_errors, \
        median(ms) AS median_ms, quantile_cont(ms, 0.99) AS p99_ms, max(ms) AS slowest_ms";
    let calls = format!(
        "SELECT run, status, {time} AS arrival, CASE WHEN NOT is_long_running THEN duration_ms END AS ms FROM api_calls"
    );
    let before = format!("SELECT {figures} FROM ({calls}) WHERE {in_run} AND arrival >= TIMESTAMP '");
    [escape::line(&before).into_owned(), "' AND arrival < TIMESTAMP '".to_owned(), "'".to_owned()]
}
