//! The values that are drawn as one line, one panel or one set of bars.

use serde::Serialize;

#[derive(Debug, Serialize)]
pub struct Series {
    /// The name of its column of numbers. Series of one column share a scale.
    pub measure: String,
    /// The texts of its rows.
    pub group: Option<String>,
    /// Each value, after its time in microseconds or the index of its bar.
    pub points: Vec<(i64, f64)>,
}

/// The least and the greatest of the values and zero.
pub fn range(series: &[Series]) -> (f64, f64) {
    let values = series.iter().flat_map(|series| &series.points).map(|(_, value)| *value);
    values.fold((0.0, 0.0), |(low, high), value| (value.min(low), value.max(high)))
}
