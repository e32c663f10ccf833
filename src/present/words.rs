//! Figures as a person would say them.

use chrono::DateTime;

use super::Row;
use crate::klog::time::{DAY, Micros};

/// `814ms`, `6.1s`, `12m47s`, `3h05m`.
pub fn millis(ms: f64) -> String {
    let seconds = (ms / 1000.0).round() as i64;
    match ms {
        ..0.0 => format!("-{}", millis(-ms)),
        0.0..9.95 if ms.fract() != 0.0 => format!("{ms:.1}ms"),
        0.0..999.5 => format!("{ms:.0}ms"),
        999.5..59_950.0 => format!("{:.1}s", ms / 1000.0),
        _ if seconds < 3600 => format!("{}m{:02}s", seconds / 60, seconds % 60),
        _ if seconds < 172_800 => format!("{}h{:02}m", seconds / 3600, seconds % 3600 / 60),
        _ => format!("{}d{:02}h", seconds / 86_400, seconds % 86_400 / 3600),
    }
}

/// A column of milliseconds; NULL is empty.
pub fn took(row: &Row, column: &str) -> String {
    row.float(column).map(millis).unwrap_or_default()
}

/// Whole milliseconds, truncated as a trace's header has them, for figures that are compared.
pub fn exactly(row: &Row, column: &str) -> String {
    row.float(column)
        .map(|ms| if ms < 100_000.0 { format!("{}ms", ms.trunc()) } else { millis(ms) })
        .unwrap_or_default()
}

pub fn percent(part: f64, whole: f64) -> String {
    format!("{:.1}%", 100.0 * part / whole.max(f64::MIN_POSITIVE))
}

pub fn formatted(moment: Micros, pattern: &str) -> String {
    DateTime::from_timestamp_micros(moment).map(|moment| moment.format(pattern).to_string()).unwrap_or_default()
}

/// Writes the times of one stream, with the date only if the stream spans days.
#[derive(Clone, Copy, Debug)]
pub struct Times {
    pattern: &'static str,
}

impl Times {
    pub fn of(figures: &Row) -> Self {
        let span = figures.time("first_ts").zip(figures.time("last_ts")).map_or(0, |(first, last)| last - first);
        Self { pattern: if span < DAY { "%H:%M:%S%.3f" } else { "%m-%d %H:%M:%S" } }
    }

    pub fn at(self, row: &Row, column: &str) -> String {
        row.time(column).map(|moment| formatted(moment, self.pattern)).unwrap_or_default()
    }
}

/// `PUT leases kube-system/kube-scheduler`.
pub fn request(row: &Row) -> String {
    let object = joined("/", [row.text("namespace"), row.text("object_name"), row.text("lease")]);
    joined(" ", [row.text("verb"), row.text("resource"), object])
}

/// The parts that are not empty.
pub fn joined(separator: &str, parts: impl IntoIterator<Item = String>) -> String {
    parts.into_iter().filter(|part| !part.is_empty()).collect::<Vec<_>>().join(separator)
}

/// `storage 29.4s (99.9%), unaccounted 49ms (0.2%)`: the causes that have any time, and always what is left.
pub fn causes(row: &Row, total_ms: f64) -> String {
    let cause = |name: &str| {
        let ms = row.float(&format!("{name}_ms")).filter(|&ms| ms > 0.0 || name == "unaccounted")?;
        Some(format!("{name} {} ({})", millis(ms), percent(ms, total_ms)))
    };
    joined(", ", ["storage", "webhook", "response", "other", "unaccounted"].into_iter().filter_map(cause))
}
