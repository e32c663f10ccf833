//! The steps of one trace, placed along its duration.

use serde::{Deserialize, Serialize};

use super::runner::Runner;
use super::words::{joined, millis, percent, request, text, took};
use crate::engine::Engine;
use crate::error::Result;
use crate::query::Query;

/// If a trace has more steps than this, only the longest are shown.
const BARS_MAX: usize = 40;

/// A row of the query `slowest-traces`. For a trace that is not a request's, `verb` is its name.
#[derive(Debug, Deserialize)]
pub struct Trace {
    record_id: i64,
    pub(super) line: i64,
    pub(super) duration_ms: Option<f64>,
    verb: Option<String>,
    resource: Option<String>,
    namespace: Option<String>,
    object_name: Option<String>,
    pub(super) agent: Option<String>,
    pub(super) error: Option<String>,
}

impl Trace {
    pub(super) fn request(&self) -> String {
        request(&self.verb, &self.resource, &self.namespace, &self.object_name)
    }
}

/// A row of the query `trace`.
#[derive(Deserialize)]
struct Step {
    record_id: i64,
    name: Option<String>,
    depth: usize,
    offset_ms: Option<f64>,
    duration_ms: Option<f64>,
    counted_ms: Option<f64>,
    cause: Option<String>,
    error: Option<String>,
}

#[derive(Debug, Serialize)]
pub struct Waterfall {
    pub title: String,
    pub duration_ms: f64,
    pub bars: Vec<Bar>,
    /// A sentence on how much of the trace's time its steps explain.
    pub split: String,
}

#[derive(Debug, Serialize)]
pub struct Bar {
    pub name: String,
    pub depth: usize,
    /// The start and the length are fractions of the trace's duration.
    pub start: f64,
    pub length: f64,
    pub duration: String,
    /// It is empty where another bar counts this time.
    pub cause: String,
    pub error: String,
}

impl Waterfall {
    /// One for each of `traces`, from one reading of the logs.
    pub async fn of_each(engine: &Engine, traces: &[Trace]) -> Result<Vec<Self>> {
        if traces.is_empty() {
            return Ok(Vec::new());
        }
        let query = Query::saved("trace")?.bind("record_id", Vec::from_iter(traces.iter().map(|it| it.record_id)))?;
        let steps = Runner::new(engine).fetch::<Step>(&query, usize::MAX).await?.rows;
        let own = |trace: &Trace| Vec::from_iter(steps.iter().filter(|step| step.record_id == trace.record_id));
        Ok(traces.iter().map(|trace| Self::new(trace, &own(trace))).collect())
    }

    fn new(trace: &Trace, steps: &[&Step]) -> Self {
        let total = trace.duration_ms.unwrap_or(0.0);
        let length = |step: &&Step| step.duration_ms.unwrap_or(0.0);
        let mut lengths: Vec<_> = steps.iter().map(length).collect();
        lengths.sort_by(|left, right| right.total_cmp(left));
        let shortest = lengths.get(BARS_MAX - 1).copied().unwrap_or(f64::MIN);
        let bar = |step: &&Step| {
            let start = (step.offset_ms.unwrap_or(0.0) / total.max(0.001)).clamp(0.0, 1.0);
            Bar {
                name: text(&step.name),
                depth: step.depth,
                start,
                length: (length(step) / total.max(0.001)).clamp(0.0, 1.0 - start),
                duration: took(step.duration_ms),
                cause: text(&step.cause),
                error: text(&step.error),
            }
        };
        let bars: Vec<_> = steps.iter().filter(|step| length(step) >= shortest).take(BARS_MAX).map(bar).collect();
        let counted: f64 = steps.iter().filter_map(|step| step.counted_ms).sum();
        let explained = format!("Steps explain {} of its time", percent(counted, total));
        let split = match steps.len() {
            0 => "It logged no step.".to_owned(),
            all if all > bars.len() => format!("The {} longest of {all} steps. {explained}.", bars.len()),
            _ => format!("{explained}; {} is unaccounted.", millis((total - counted).max(0.0))),
        };
        Self { title: joined(" by ", [trace.request(), text(&trace.agent)]), duration_ms: total, bars, split }
    }
}
