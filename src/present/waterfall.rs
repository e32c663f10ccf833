//! The steps of one trace, placed along its duration.

use serde::Serialize;

use super::Row;
use super::rows::Source;
use super::words::{joined, millis, percent, request, took};
use crate::engine::Engine;
use crate::error::Result;

/// Of a trace with more, the longest are shown.
const BARS_MAX: usize = 40;

#[derive(Debug, Serialize)]
pub struct Waterfall {
    pub title: String,
    pub duration_ms: f64,
    pub bars: Vec<Bar>,
    /// What is counted, in words.
    pub split: String,
}

#[derive(Debug, Serialize)]
pub struct Bar {
    pub name: String,
    pub depth: usize,
    /// As fractions of the trace.
    pub start: f64,
    pub length: f64,
    pub duration: String,
    /// Empty where another bar counts this time.
    pub cause: String,
    pub error: String,
}

impl Waterfall {
    /// `trace` is a row of `traces`, or of the query `slowest-traces`.
    pub async fn of(session: &Engine, trace: &Row) -> Result<Self> {
        let steps =
            Source::new(session).run("trace", &[("record_id", &trace.text("record_id"))], usize::MAX).await?.rows;
        let total = trace.float("duration_ms").unwrap_or(0.0);
        let length = |step: &Row| step.float("duration_ms").unwrap_or(0.0);
        let mut lengths: Vec<_> = steps.iter().map(length).collect();
        lengths.sort_by(|left, right| right.total_cmp(left));
        let shortest = lengths.get(BARS_MAX - 1).copied().unwrap_or(f64::MIN);
        let bar = |step: &Row| {
            let start = (step.float("offset_ms").unwrap_or(0.0) / total.max(0.001)).clamp(0.0, 1.0);
            let length = (length(step) / total.max(0.001)).clamp(0.0, 1.0 - start);
            Bar {
                name: step.text("name"),
                depth: step.count("depth"),
                start,
                length,
                duration: took(step, "duration_ms"),
                cause: step.text("cause"),
                error: step.text("error"),
            }
        };
        let bars: Vec<_> = steps.iter().filter(|step| length(step) >= shortest).take(BARS_MAX).map(bar).collect();
        let counted: f64 = steps.iter().filter_map(|step| step.float("counted_ms")).sum();
        let split = match steps.len() {
            0 => "It logged no step.".to_owned(),
            all if all > bars.len() => format!(
                "The {} longest of {all} steps. Steps explain {} of its time.",
                bars.len(),
                percent(counted, total)
            ),
            _ => format!(
                "Steps explain {} of its time; {} is unaccounted.",
                percent(counted, total),
                millis((total - counted).max(0.0))
            ),
        };
        let what = if trace.text("verb").is_empty() {
            joined(" ", [trace.text("name"), request(trace)])
        } else {
            request(trace)
        };
        Ok(Self { title: joined(" by ", [what, trace.text("agent")]), duration_ms: total, bars, split })
    }
}
