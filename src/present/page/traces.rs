//! The slowest traced requests of a run, each as a bar in a lane.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use super::series::{LABEL_WIDTH, Span};
use super::sources::Sources;
use crate::error::Result;
use crate::present::sections::RunScope;
use crate::present::words::{Time, joined, shown, text, took};

const LANES_MAX: usize = 16;

/// A row of `marks`.
#[derive(Deserialize)]
struct Row {
    start_ts: Time,
    duration_ms: Option<f64>,
    cause: Option<String>,
    agent: Option<String>,
    error: Option<String>,
    label: Option<String>,
    of_kind: usize,
}

#[derive(Serialize)]
struct Trace {
    span: Span,
    lane: String,
    cause: String,
    label: String,
}

#[derive(Default, Serialize)]
pub struct Traces {
    traces_title: String,
    traces: Vec<Trace>,
}

impl Traces {
    /// A trace names an agent and no account. So where an audit log names the clients, the lanes are what the requests waited for.
    pub async fn of(scope: &RunScope<'_>, sources: &Sources, traces_max: usize) -> Result<Self> {
        let Some(stream) = scope.main_stream().filter(|stream| stream.traces > 0) else { return Ok(Self::default()) };
        let arguments = [("limit", &*traces_max.to_string()), ("only_traces", "true")];
        let rows = scope.stream(stream).run::<Row>("marks", &arguments, usize::MAX).await?.rows;
        let (are_by_agent, agents) = (!sources.has("audit"), busiest_agents(&rows));
        let trace = |row: &Row| {
            let (start, cause) = (sources.on_clock(&stream.stream, row.start_ts), text(&row.cause));
            let lane = match &row.agent {
                _ if !are_by_agent => &cause,
                Some(agent) if agents.contains(&row.agent) => agent,
                Some(_) => "other agents",
                None => "(internal)",
            };
            let label = joined(
                ", ",
                [text(&row.agent), took(row.duration_ms), cause.clone(), text(&row.label), text(&row.error)],
            );
            let span = [start, start.saturating_add(row.duration_ms.unwrap_or(0.0) as i64)];
            Trace { span, lane: shown(lane, LABEL_WIDTH), label: shown(&label, LABEL_WIDTH), cause }
        };
        let mut traces_title =
            format!("Traced requests, by {}", if are_by_agent { "agent" } else { "what they waited for" });
        if let Some(all) = rows.first().map(|row| row.of_kind).filter(|all| *all > rows.len()) {
            traces_title += &format!(" (the slowest {} of {all})", rows.len());
        }
        Ok(Self { traces_title, traces: rows.iter().map(trace).collect() })
    }

    pub fn first(&self) -> Option<i64> {
        self.traces.iter().map(|trace| trace.span[0]).min()
    }
}

fn busiest_agents(rows: &[Row]) -> BTreeSet<&Option<String>> {
    let mut counts = BTreeMap::<_, usize>::new();
    rows.iter().for_each(|row| *counts.entry(&row.agent).or_default() += 1);
    let mut agents = Vec::from_iter(counts);
    agents.sort_by_key(|(_, count)| Reverse(*count));
    agents.into_iter().take(LANES_MAX).map(|(agent, _)| agent).collect()
}
