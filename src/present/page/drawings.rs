//! The data of a run's charts, and the waterfalls of its slowest traces.

use std::collections::HashMap;

use chrono::serde::ts_milliseconds;
use serde::{Deserialize, Serialize};

use crate::error::Result;
use crate::output::escape;
use crate::output::grid::cut;
use crate::present::Waterfall;
use crate::present::sections::RunScope;
use crate::present::words::{Time, joined, ms_between, text, took};

pub const QUERIES: [&str; 3] = ["request-timeline", "event-timeline", "marks"];

/// A page has about this many intervals and this many slow requests, shared among its runs.
const INTERVALS_MAX: usize = 6000;
const SLOW_REQUESTS_MAX: usize = 1500;
/// The lengths that an interval can have, in milliseconds.
const STEPS_MS: [u32; 11] =
    [1000, 2000, 5000, 10_000, 30_000, 60_000, 300_000, 900_000, 3_600_000, 21_600_000, 86_400_000];
const LANES_MAX: usize = 16;
const WATERFALLS_MAX: usize = 5;
const LABEL_WIDTH: usize = 160;

#[derive(Serialize)]
pub struct Drawings {
    #[serde(skip)]
    pub charts: Option<Charts>,
    waterfalls: Vec<Waterfall>,
}

/// What `charts.js` draws. Times are milliseconds since 1970.
#[derive(Serialize)]
pub struct Charts {
    #[serde(with = "ts_milliseconds")]
    first: Time,
    #[serde(with = "ts_milliseconds")]
    last: Time,
    step_ms: u32,
    requests: Vec<Requests>,
    events: Vec<Events>,
    /// The clients that have a lane in the chart of slow requests.
    lanes: Vec<String>,
    slow: Vec<SlowRequest>,
    /// How many slow requests the log has, of which `slow` are the slowest.
    slow_total: usize,
}

/// A row of `request-timeline`.
#[derive(Serialize, Deserialize)]
struct Requests {
    #[serde(serialize_with = "ts_milliseconds::serialize")]
    start_ts: Time,
    succeeded: usize,
    client_errors: usize,
    refused: usize,
    server_errors: usize,
    median_ms: Option<f64>,
    max_ms: Option<f64>,
}

/// A row of `event-timeline`.
#[derive(Serialize, Deserialize)]
struct Events {
    #[serde(serialize_with = "ts_milliseconds::serialize")]
    start_ts: Time,
    kind: String,
    events: usize,
    max_ms: Option<f64>,
}

/// A row of `marks`.
#[derive(Deserialize)]
struct Mark {
    kind: String,
    start_ts: Time,
    duration_ms: Option<f64>,
    cause: Option<String>,
    agent: Option<String>,
    error: Option<String>,
    label: Option<String>,
    of_kind: usize,
}

#[derive(Serialize)]
struct SlowRequest {
    #[serde(with = "ts_milliseconds")]
    start_ts: Time,
    duration_ms: f64,
    lane: usize,
    cause: String,
    label: String,
}

impl Drawings {
    /// `runs` is how many runs share the page.
    pub async fn of(scope: &RunScope<'_>, runs: usize) -> Result<Self> {
        let mut waterfalls = Vec::new();
        let mut marks = Vec::new();
        if let Some(stream) = scope.main_stream().filter(|stream| stream.traces > 0).map(|stream| scope.stream(stream))
        {
            for trace in stream.slowest_traces().await?.rows.iter().take(WATERFALLS_MAX) {
                waterfalls.push(Waterfall::of(scope.runner.engine, trace).await?);
            }
            marks = stream
                .run::<Mark>("marks", &[("limit", &(SLOW_REQUESTS_MAX / runs).to_string())], usize::MAX)
                .await?
                .rows;
            marks.retain(|mark| mark.kind == "trace");
        }
        let Some((first, last)) = scope.run.first_ts.zip(scope.run.last_ts) else {
            return Ok(Self { charts: None, waterfalls });
        };
        let is_long_enough = |step: &u32| ms_between(first, last) / f64::from(*step) <= (INTERVALS_MAX / runs) as f64;
        let step_ms = STEPS_MS.into_iter().find(is_long_enough).unwrap_or(STEPS_MS[STEPS_MS.len() - 1]);
        let arguments = [("run", scope.run.name.as_str()), ("step_ms", &step_ms.to_string())];
        let lanes = lanes(&marks);
        let charts = Charts {
            first: marks.iter().map(|mark| mark.start_ts).fold(first, Time::min),
            last,
            step_ms,
            requests: scope.runner.run("request-timeline", &arguments, usize::MAX).await?.rows,
            events: scope.runner.run("event-timeline", &arguments, usize::MAX).await?.rows,
            slow: marks.iter().map(|mark| mark.in_lane(&lanes)).collect(),
            slow_total: marks.first().map_or(0, |mark| mark.of_kind),
            lanes,
        };
        Ok(Self { charts: Some(charts), waterfalls })
    }
}

/// The clients with the most slow requests. Any further ones share the last lane.
fn lanes(marks: &[Mark]) -> Vec<String> {
    let mut counts = HashMap::<_, usize>::new();
    marks.iter().for_each(|mark| *counts.entry(mark.client()).or_default() += 1);
    let mut clients: Vec<_> = counts.into_iter().map(|(client, count)| (std::cmp::Reverse(count), client)).collect();
    clients.sort();
    let others = (clients.len() > LANES_MAX).then(|| "other clients".to_owned());
    clients.into_iter().take(LANES_MAX).map(|(_, client)| client).chain(others).collect()
}

impl Mark {
    fn client(&self) -> String {
        self.agent
            .as_deref()
            .map_or_else(|| "(internal)".to_owned(), |agent| escape::line(&cut(agent, 60)).into_owned())
    }

    fn in_lane(&self, lanes: &[String]) -> SlowRequest {
        let client = self.client();
        let lane = lanes.iter().position(|lane| *lane == client).unwrap_or(LANES_MAX);
        let label =
            joined(", ", [client, took(self.duration_ms), text(&self.cause), text(&self.label), text(&self.error)]);
        SlowRequest {
            start_ts: self.start_ts,
            duration_ms: self.duration_ms.unwrap_or(0.0),
            lane,
            cause: text(&self.cause),
            label: escape::line(&cut(&label, LABEL_WIDTH)).into_owned(),
        }
    }
}
