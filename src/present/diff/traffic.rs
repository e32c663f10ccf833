//! How the API traffic of two runs differs, by client and resource.
//!
//! Runs differ in length, so rates are compared and not counts.

use std::collections::BTreeMap;

use serde::Serialize;

use super::side::Traffic;
use super::{Side, compared};
use crate::output::grid::{count, grouped};
use crate::present::section::Cell::{Number, Text};
use crate::present::section::Section;
use crate::present::words::{joined, millis, text};

/// A rate or a p99 has changed if it has at least doubled or halved, and moved by more than this.
const RATE_CHANGE_MIN: f64 = 0.5;
const P99_CHANGE_MIN_MS: f64 = 100.0;
/// Fewer extra errors than this are taken for chance.
const ERRORS_MIN: f64 = 3.0;

#[derive(Default, Serialize)]
struct Change {
    client: Option<String>,
    resource: Option<String>,
    base: Traffic,
    other: Traffic,
}

impl Change {
    /// How much it changed, in errors, in latency and in rate. `scale` is the other run's length over the base's.
    fn size(&self, scale: f64) -> [f64; 3] {
        let moved = |base: f64, other: f64, least: f64| {
            let has_changed = base.max(other) >= 2.0 * base.min(other) && (other - base).abs() >= least;
            if has_changed { (other - base).abs() } else { 0.0 }
        };
        let p99s = self.base.p99_ms.zip(self.other.p99_ms);
        [
            moved(self.base.error_count() as f64 * scale, self.other.error_count() as f64, ERRORS_MIN),
            p99s.map_or(0.0, |(base, other)| moved(base, other, P99_CHANGE_MIN_MS)),
            moved(self.base.per_s, self.other.per_s, RATE_CHANGE_MIN),
        ]
    }

    fn both(&self, value: impl Fn(&Traffic) -> String) -> String {
        format!("{} → {}", value(&self.base), value(&self.other))
    }
}

pub fn section(base: &Side, other: &Side) -> Section {
    let (base_rows, other_rows) = (&base.traffic.rows, &other.traffic.rows);
    let Some((base_first, other_first)) = base_rows.first().zip(other_rows.first()) else {
        let summary = "only one side has an audit log or a request log, so traffic is not compared".to_owned();
        let section = Section::new("Traffic", summary, &compared(Vec::<Change>::new(), &other.traffic), &[]);
        return Section { total_rows: base_rows.len() + other_rows.len(), ..section };
    };
    let mut changes = BTreeMap::<_, Change>::new();
    for (is_base, row) in base_rows.iter().map(|row| (true, row)).chain(other_rows.iter().map(|row| (false, row))) {
        let change = changes.entry((&row.client, &row.resource)).or_default();
        change.client.clone_from(&row.client);
        change.resource.clone_from(&row.resource);
        *if is_base { &mut change.base } else { &mut change.other } = row.clone();
    }
    let scale = other_first.span_s / base_first.span_s;
    let mut changes: Vec<_> = changes.into_values().filter(|change| change.size(scale) != [0.0; 3]).collect();
    // Extra errors count most. After them come the clients that send more, who may be the cause, and then those that wait.
    let key = |change: &Change| {
        let [errors, latency, rate] = change.size(scale);
        [errors, rate, latency]
    };
    changes.sort_by(|left, right| key(right).partial_cmp(&key(left)).unwrap_or(std::cmp::Ordering::Equal));
    Section::new(
        "Traffic",
        summary(base_rows, other_rows, changes.len()),
        &compared(changes, &other.traffic),
        &[
            Number("per second", &|change| change.both(|side| rate(side.per_s))),
            Number("p99", &|change| change.both(|side| side.p99_ms.map_or_else(|| "-".to_owned(), millis))),
            Number("errors", &|change| change.both(Traffic::errors_in_words)),
            Text("resource", &|change| text(&change.resource)),
            Text("client", &|change| text(&change.client)),
        ],
    )
}

fn summary(base: &[Traffic], other: &[Traffic], changed: usize) -> String {
    let total = |name: &str, value: fn(&Traffic) -> usize| match [base, other]
        .map(|rows| rows.iter().map(value).sum::<usize>())
    {
        [0, 0] => String::new(),
        [base, other] => format!("{} → {} {name}", grouped(base), grouped(other)),
    };
    let [base_rate, other_rate] = [base, other].map(|rows| rate(rows.iter().map(|row| row.per_s).sum()));
    let totals = [
        format!("{base_rate} → {other_rate} requests a second"),
        total("refused with 429", |row| row.refused),
        total("failed with 5xx", |row| row.failed),
        total("denied", |row| row.denied),
    ];
    format!("{}; {} of client and resource changed", joined(", ", totals), count(changed, "pair"))
}

fn rate(per_s: f64) -> String {
    if per_s < 9.95 { format!("{per_s:.1}") } else { grouped(per_s.round() as usize) }
}
