//! The geometry of a timeline: a lane for each client, with stalls shaded and events marked.
//! Positions are fractions of the width, so that the page decides the size.

use serde::Serialize;

use super::rows::Source;
use super::words::{formatted, joined, millis, request, took};
use super::{Diagnosis, Row};
use crate::error::Result;
use crate::klog::time::{DAY, HOUR, MILLISECOND, MINUTE, Micros, SECOND};
use crate::output::grid::{cut, grouped};

/// Of each kind of mark, over all the streams of a page.
const MARKS_MAX: usize = 1500;
const LANES_MAX: usize = 24;
const STALLS_MAX: usize = 300;
const LABEL_WIDTH: usize = 160;

#[derive(Debug, Default, Serialize)]
pub struct Timeline {
    title: String,
    /// What was left out.
    note: String,
    lanes: Vec<String>,
    bars: Vec<Shape>,
    stalls: Vec<Shape>,
    errors: Vec<Shape>,
    allocations: Vec<Shape>,
    ticks: Vec<Shape>,
}

#[derive(Debug, Default, Serialize)]
struct Shape {
    start: f64,
    length: f64,
    lane: usize,
    cause: String,
    label: String,
}

#[derive(Clone, Copy)]
struct Scale {
    from: Micros,
    span: Micros,
}

impl Scale {
    fn new(from: Micros, until: Micros) -> Self {
        Self { from, span: (until - from).max(MILLISECOND) }
    }

    fn shape(self, row: &Row, label: &str) -> Shape {
        let start = ((row.time("start_ts").unwrap_or(self.from) - self.from) as f64 / self.span as f64).clamp(0.0, 1.0);
        let length = (row.float("duration_ms").unwrap_or(0.0) * 1000.0 / self.span as f64).clamp(0.0, 1.0 - start);
        Shape { start, length, lane: 0, cause: row.text("cause"), label: cut(label, LABEL_WIDTH).into_owned() }
    }

    /// Up to eight, at round times.
    fn ticks(self) -> Vec<Shape> {
        let units = [
            (100 * MILLISECOND, &[1, 2, 5][..]),
            (SECOND, &[1, 2, 5, 15, 30]),
            (MINUTE, &[1, 2, 5, 15, 30]),
            (HOUR, &[1, 3, 6, 12]),
            (DAY, &[1, 2, 7, 14, 30, 90]),
        ];
        let mut steps = units.into_iter().flat_map(|(unit, counts)| counts.iter().map(move |count| count * unit));
        let step = steps.find(|step| self.span / step < 8).unwrap_or(self.span / 7);
        let pattern = if step < SECOND {
            "%T%.3f"
        } else if step < HOUR {
            "%T"
        } else if step < DAY {
            "%m-%d %H:%M"
        } else {
            "%F"
        };
        let moments = (self.from.div_euclid(step) + 1..)
            .map(|count| count * step)
            .take_while(|moment| *moment < self.from + self.span);
        moments
            .map(|moment| Shape {
                start: (moment - self.from) as f64 / self.span as f64,
                label: formatted(moment, pattern),
                ..Shape::default()
            })
            .collect()
    }
}

/// The whole log, and its longest stall close up.
pub async fn of(source: &Source<'_>, diagnosis: &Diagnosis, share: usize) -> Result<Vec<Timeline>> {
    let (stream, limit) = (("stream", diagnosis.stream.as_str()), (MARKS_MAX / share).to_string());
    let marks = source.run("marks", &[stream, ("limit", &limit)], usize::MAX).await?.rows;
    let stalls = source.run("stalls", &[stream], STALLS_MAX).await?;
    let Some((first, last)) =
        diagnosis.figures.time("first_ts").zip(diagnosis.figures.time("last_ts")).filter(|_| !marks.is_empty())
    else {
        return Ok(Vec::new());
    };
    let scale = Scale::new(marks.iter().filter_map(|mark| mark.time("start_ts")).fold(first, Micros::min), last);
    let mut timelines = vec![whole(scale, &marks, &stalls.rows, stalls.total)];
    if let Some(stall) = stalls.rows.first() {
        let traces = source.run("episode", &[stream, ("episode", &stall.text("episode"))], 20 * LANES_MAX).await?;
        timelines.extend(close_up(stall, &traces.rows));
    }
    Ok(timelines)
}

fn whole(scale: Scale, marks: &[Row], stalls: &[Row], stall_count: usize) -> Timeline {
    let of_kind = |kind: &'static str| marks.iter().filter(move |mark| mark.text("kind") == kind);
    let mut timeline = Timeline { title: "The whole log".to_owned(), ticks: scale.ticks(), ..Timeline::default() };
    for trace in of_kind("trace") {
        let client = client(trace);
        let lane = timeline.lanes.iter().position(|lane| *lane == client).unwrap_or_else(|| {
            match timeline.lanes.len() {
                ..LANES_MAX => timeline.lanes.push(client.clone()),
                LANES_MAX => timeline.lanes.push("other clients".to_owned()),
                _ => {}
            }
            timeline.lanes.len() - 1
        });
        let label = joined(
            ", ",
            [client, took(trace, "duration_ms"), trace.text("cause"), trace.text("label"), trace.text("error")],
        );
        timeline.bars.push(Shape { lane, ..scale.shape(trace, &label) });
    }
    timeline.stalls = stalls
        .iter()
        .map(|stall| scale.shape(stall, &format!("episode {}: {}", stall.text("episode"), took(stall, "duration_ms"))))
        .collect();
    [timeline.errors, timeline.allocations] =
        ["error", "allocation"].map(|kind| of_kind(kind).map(|mark| scale.shape(mark, &mark.text("label"))).collect());
    let share = |shown: usize, all: usize, what: &str| {
        if shown < all { format!("{} of {} {what}", grouped(shown), grouped(all)) } else { String::new() }
    };
    let sample =
        |kind, what| share(of_kind(kind).count(), of_kind(kind).next().map_or(0, |mark| mark.count("of_kind")), what);
    let shares = [
        sample("trace", "traces (the slowest)"),
        share(stalls.len(), stall_count, "stalls (the longest)"),
        sample("error", "errors (evenly sampled)"),
        sample("allocation", "allocations (evenly sampled)"),
    ];
    timeline.note = Some(joined(", ", shares))
        .filter(|shares| !shares.is_empty())
        .map(|shares| format!("Drawn: {shares}. The rest are left out."))
        .unwrap_or_default();
    timeline
}

fn close_up(stall: &Row, traces: &[Row]) -> Option<Timeline> {
    let scale = Scale::new(stall.time("start_ts")?, stall.time("end_ts")?);
    let requests: Vec<_> =
        traces.iter().filter(|trace| trace.text("parent_record_id").is_empty()).take(2 * LANES_MAX).collect();
    let bar = |(lane, trace): (usize, &&Row)| {
        // Before 1.26 the webhook's time is in a trace of its own.
        let family = || {
            traces.iter().filter(|other| {
                [other.text("record_id"), other.text("parent_record_id")].contains(&trace.text("record_id"))
            })
        };
        let holds_half = |cause: &&str| {
            family().any(|member| {
                member.float(&format!("{cause}_ms")) >= trace.float("duration_ms").map(|total| total / 2.0)
            })
        };
        let cause = ["webhook", "storage", "response", "other"].into_iter().find(holds_half).unwrap_or("unaccounted");
        let label = joined(", ", [took(trace, "duration_ms"), request(trace), trace.text("error")]);
        Shape { lane, cause: cause.to_owned(), ..scale.shape(trace, &label) }
    };
    let note = if requests.len() < stall.count("traces") {
        format!("Drawn: its first {} traces. The rest are left out.", requests.len())
    } else {
        String::new()
    };
    Some(Timeline {
        title: format!("The longest stall: episode {}, {}", stall.text("episode"), millis(stall.float("duration_ms")?)),
        note,
        lanes: requests.iter().map(|trace| client(trace)).collect(),
        bars: requests.iter().enumerate().map(bar).collect(),
        ticks: scale.ticks(),
        ..Timeline::default()
    })
}

fn client(trace: &Row) -> String {
    Some(cut(&trace.text("agent"), 60).into_owned())
        .filter(|agent| !agent.is_empty())
        .unwrap_or_else(|| "(internal)".to_owned())
}
