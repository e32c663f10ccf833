//! Numbers and times as the table shows them.

use arrow::array::timezone::Tz;
use chrono::{DateTime, SecondsFormat, Utc};

/// Rounds to three decimals, or to three significant digits if that keeps more, and drops trailing zeros.
pub fn human_float(value: f64) -> String {
    if !value.is_finite() || value != 0.0 && !(1e-9..1e15).contains(&value.abs()) {
        return format!("{value:.3e}");
    }
    let places = if value == 0.0 { 0 } else { (2 - value.abs().log10().floor() as i32).max(3) as usize };
    let text = format!("{value:.places$}");
    if places == 0 { text } else { text.trim_end_matches('0').trim_end_matches('.').to_owned() }
}

/// The precision in which to write a time: microseconds, or nanoseconds if it has any.
pub fn places(moment: DateTime<Utc>) -> SecondsFormat {
    if moment.timestamp_subsec_nanos().is_multiple_of(1000) { SecondsFormat::Micros } else { SecondsFormat::Nanos }
}

/// Writes a time in the zone of its column. The offset is left out for UTC.
pub fn human_time(moment: DateTime<Utc>, zone: Option<Tz>) -> String {
    let local = zone.map_or_else(|| moment.fixed_offset(), |zone| moment.with_timezone(&zone).fixed_offset());
    let mut text = local.to_rfc3339_opts(places(moment), true);
    text.truncate(text.trim_end_matches('Z').len());
    if let Some(at) = text.find('T') {
        text.replace_range(at..=at, " ");
    }
    text
}

/// Writes a duration, which is given as the time from 1970 to `end`, in the form `2 days 00:02:55.392867`.
pub fn human_span(end: DateTime<Utc>) -> String {
    let span = end - DateTime::UNIX_EPOCH;
    let (sign, length) = (if span < chrono::TimeDelta::zero() { "-" } else { "" }, span.abs());
    let days = match length.num_days() {
        0 => String::new(),
        days => format!("{} ", super::grid::count(days as usize, "day")),
    };
    let (hours, minutes, seconds) = (length.num_hours() % 24, length.num_minutes() % 60, length.num_seconds() % 60);
    format!("{sign}{days}{hours:02}:{minutes:02}:{seconds:02}.{:06}", length.subsec_micros())
}
