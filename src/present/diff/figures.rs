//! The totals of two runs side by side: their health, their slow time and their start-up.

use serde::Serialize;

use super::{Side, compared};
use crate::present::health::Health;
use crate::present::runner::Answer;
use crate::present::section::Cell::{Number, Text};
use crate::present::section::Section;
use crate::present::sections::{Start, TimeByCause};
use crate::present::words::millis;

/// A value is `None` where the logs could not have shown it, which is not the same as 0.
#[derive(Serialize)]
struct Figure {
    figure: &'static str,
    is_ms: bool,
    base: Option<f64>,
    other: Option<f64>,
}

impl Figure {
    fn in_words(&self, value: Option<f64>) -> String {
        value.map_or_else(|| "unknown".to_owned(), |value| if self.is_ms { millis(value) } else { value.to_string() })
    }

    fn change(&self) -> String {
        let Some((base, other)) = self.base.zip(self.other) else { return String::new() };
        format!("{}{}", if other > base { "+" } else { "" }, self.in_words(Some(other - base)))
    }
}

impl Side {
    fn sum(&self, value: fn(&Health) -> f64) -> f64 {
        self.health.rows.iter().fold(0.0, |sum, stream| sum + value(stream))
    }

    /// Passes on a figure that comes from traces, if any stream could have logged one.
    fn traced(&self, value: f64) -> Option<f64> {
        self.health
            .rows
            .iter()
            .any(|stream| stream.traces > 0 || stream.is_server_log() && stream.can_trace)
            .then_some(value)
    }

    fn slow_time(&self, value: impl Fn(&TimeByCause) -> f64) -> Option<f64> {
        self.traced(self.times.rows.iter().fold(0.0, |sum, row| sum + value(row)))
    }
}

pub fn sections(base: &Side, other: &Side) -> [Section; 3] {
    let figure = |figure, is_ms, value: &dyn Fn(&Side) -> Option<f64>| Figure {
        figure,
        is_ms,
        base: value(base),
        other: value(other),
    };
    let health = vec![
        figure("stalls", false, &|side| side.traced(side.sum(|stream| stream.stalls as f64))),
        figure("time stalled", true, &|side| side.traced(side.sum(|stream| stream.stalled_ms))),
        figure("failed requests", false, &|side| side.traced(side.sum(|stream| stream.failed_traces as f64))),
        figure("timeouts", false, &|side| Some(side.sum(|stream| stream.timeouts as f64))),
        figure("webhooks failed closed", false, &|side| Some(side.sum(|stream| stream.failed_closed as f64))),
        figure("webhooks failed open", false, &|side| Some(side.sum(|stream| stream.failed_open as f64))),
    ];
    let mut time = vec![figure("slow traces", false, &|side| side.slow_time(|row| row.traces as f64))];
    for (index, cause) in TimeByCause::CAUSES.into_iter().enumerate() {
        time.push(figure(cause, true, &|side| side.slow_time(|row| row.times()[index])));
    }
    let milestone = |(index, (name, _)): (usize, (&'static str, _))| {
        figure(name, true, &|side| Some(side.starts.rows.first()?.milestones()[index].1? * 1000.0))
    };
    let startup = Start::default().milestones().into_iter().enumerate().map(milestone).collect();
    [
        section("Health", "over all streams", health, &other.health),
        section("Time", "slow requests by cause", time, &other.times),
        section("Start-up", "the first start of each", startup, &other.starts),
    ]
}

fn section<T>(title: &'static str, summary: &str, mut figures: Vec<Figure>, like: &Answer<T>) -> Section {
    figures.retain(|figure| [figure.base, figure.other].into_iter().flatten().any(|value| value != 0.0));
    Section::new(
        title,
        summary.to_owned(),
        &compared(figures, like),
        &[
            Text("figure", &|figure| figure.figure.to_owned()),
            Number("base", &|figure| figure.in_words(figure.base)),
            Number("other", &|figure| figure.in_words(figure.other)),
            Number("change", &Figure::change),
        ],
    )
}
