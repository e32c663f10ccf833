//! Draws a bar for each row, with its label and its value.

use unicode_width::UnicodeWidthStr;

use super::series::{Series, range};
use crate::functions::blocks;
use crate::output::grid::{count, cut, pad};
use crate::output::human::human_float;
use crate::output::shortening::Shortening;
use crate::output::style::{BOLD, CYAN};
use crate::output::{TableOptions, escape};

/// Returns the lines, and a note on what they leave out. Each column of numbers gets bars of its own.
pub fn draw(
    all: &[Series],
    axis: &str,
    all_labels: &[String],
    width: usize,
    options: TableOptions,
) -> (Vec<String>, Option<String>) {
    let shown = options.rows_max.unwrap_or(usize::MAX).min(all_labels.len());
    let labels: Vec<_> = all_labels[..shown].iter().map(|label| escape::line(label)).collect();
    let axis = escape::line(axis);
    let label_width = labels.iter().chain([&axis]).map(|label| label.width()).max().unwrap_or(0).min(width * 2 / 5);
    let shortening = Shortening::of(labels.iter().map(|label| &**label), label_width);
    let mut lines = Vec::new();
    for series in all {
        let mut values = vec![None; shown];
        series
            .points
            .iter()
            .take_while(|(row, _)| (*row as usize) < shown)
            .for_each(|&(row, value)| values[row as usize] = Some(value));
        let texts: Vec<_> = values.iter().map(|value| value.map_or("NULL".to_owned(), human_float)).collect();
        let value_width = texts.iter().map(String::len).max().unwrap_or(0);
        let room = width.saturating_sub(label_width + value_width + 3) as f64;
        let (low, high) = range(std::slice::from_ref(series));
        let length = |value: f64| if value == 0.0 { 0.0 } else { value.abs() / (high - low) * room };
        let zero = length(low).round() as usize;
        lines.extend((!lines.is_empty()).then(String::new));
        let heading =
            format!("{}  {}", pad(&cut(&axis, label_width), label_width, false), escape::line(&series.measure));
        lines.push(options.paint.with(BOLD, cut(&heading, width)));
        for ((label, value), text) in labels.iter().zip(values).zip(&texts) {
            // Any value but zero is seen, however small it is.
            let bar = match value {
                Some(value) if value < 0.0 => pad(&"░".repeat((length(value).round() as usize).max(1)), zero, true),
                Some(value) if value > 0.0 => {
                    " ".repeat(zero) + &blocks(length(value).min(room - zero as f64).max(0.125))
                }
                _ => String::new(),
            };
            let label = pad(&shortening.apply(label), label_width, false);
            lines.push(format!("{label}  {text:>value_width$} {}", options.paint.with(CYAN, bar)));
        }
    }
    let rows = count(all_labels.len(), "row");
    (lines, (shown < all_labels.len()).then(|| format!("{shown} of {rows} drawn. {}.", options.hint)))
}
