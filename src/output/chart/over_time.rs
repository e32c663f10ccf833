//! Draws each series as a panel of columns, one under another on one axis of time.
//!
//! The crates that plot on a terminal draw all series in one frame, and tell them apart by colour.
//! Panels can be read without colour, and in a ticket.

use arrow::array::timezone::Tz;
use chrono::DateTime;

use super::series::{Series, range};
use crate::klog::time::{DAY, MINUTE, SECOND};
use crate::output::escape;
use crate::output::grid::{cut, pad};
use crate::output::human::human_float;
use crate::output::style::{BOLD, CYAN, DIM, Paint};

const HEIGHTS: [char; 9] = [' ', '▁', '▂', '▃', '▄', '▅', '▆', '▇', '█'];
/// The panels share about this many lines.
const LINES: usize = 16;
const PANEL_LINES_MAX: usize = 10;
/// A few points are not stretched wider than this many characters each.
const SLOT_WIDTH_MAX: usize = 8;

/// Divides the time of all the series into slots of equal length, each of which is drawn as one column.
struct Axis {
    start: i64,
    /// The least time between two points. Times that were grouped are all a multiple of it apart.
    unit: i64,
    step: i64,
    slots: usize,
    slot_width: usize,
    zone: Option<Tz>,
}

/// Returns the lines, and a note on how to read them.
pub fn draw(all: &[Series], zone: &str, width: usize, paint: Paint) -> (Vec<String>, Option<String>) {
    let measures: Vec<_> =
        all.chunk_by(|left, right| left.measure == right.measure).map(|series| (series, range(series))).collect();
    let marks = measures.iter().flat_map(|(_, (low, high))| [*low, *high]);
    let margin = marks.map(|mark| human_float(mark).len()).max().unwrap_or(0);
    let axis = Axis::of(all, zone, width.saturating_sub(margin + 2).max(1));
    let height = (LINES / all.len()).clamp(2, PANEL_LINES_MAX);
    let mut lines = Vec::new();
    let mut is_merged = false;
    for (series, (low, high)) in measures.iter().flat_map(|(series, range)| series.iter().map(|one| (one, *range))) {
        let mut values = vec![None; axis.slots];
        for &(time, value) in &series.points {
            let slot: &mut Option<f64> = &mut values[axis.slot(time)];
            is_merged |= slot.is_some();
            *slot = Some(slot.map_or(value, |other| if other.abs() > value.abs() { other } else { value }));
        }
        lines.push(paint.with(BOLD, cut(&axis.heading(series), width)));
        for line in (0..height).rev() {
            let mark = [(height - 1, high), (0, low)]
                .into_iter()
                .find(|(at, _)| *at == line)
                .map(|(_, mark)| human_float(mark));
            let edge = format!(
                "{} {}",
                pad(mark.as_deref().unwrap_or_default(), margin, true),
                if mark.is_some() { '┤' } else { '│' }
            );
            let cells = values.iter().map(|value| value.map_or(' ', |value| cell(value, (low, high), line, height)));
            let cells: String = cells.flat_map(|cell| std::iter::repeat_n(cell, axis.slot_width)).collect();
            lines.push(paint.with(DIM, edge) + &paint.with(CYAN, cells.trim_end()));
        }
    }
    let (rule, labels) = axis.ticks(width.saturating_sub(margin + 2));
    lines.push(paint.with(DIM, format!("{:margin$} └{rule}", "")));
    lines.push(format!("{:margin$}  {labels}", ""));
    let mut note = format!("From {} {zone}.", axis.time(axis.start, "%F %T"));
    if is_merged {
        note += " Where rows share a column, it shows the largest.";
    }
    (lines, Some(note))
}

/// The character for `value` on one line of a panel. No value is blank on every line.
fn cell(value: f64, (low, high): (f64, f64), line: usize, height: usize) -> char {
    // Negative values hang from zero, on the lines that are below it.
    let below = match (low < 0.0, high > 0.0) {
        (false, _) => 0,
        (true, false) => height - 1,
        (true, true) => ((height as f64 / (1.0 - high / low)).round() as usize).clamp(1, height - 1),
    };
    let reach = |share: f64, steps: usize| ((share * steps as f64).round() as usize).max(1);
    match line.checked_sub(below) {
        Some(0) if value == 0.0 => '_',
        Some(line) if value > 0.0 => HEIGHTS[reach(value / high, 8 * (height - below)).saturating_sub(8 * line).min(8)],
        None if value < 0.0 && below - line <= reach(value / low, below) => '░',
        _ => ' ',
    }
}

impl Axis {
    fn of(all: &[Series], zone: &str, width: usize) -> Self {
        let mut times: Vec<_> = all.iter().flat_map(|series| &series.points).map(|(time, _)| *time).collect();
        times.sort_unstable();
        times.dedup();
        let (start, span) = (times[0], times[times.len() - 1].saturating_sub(times[0]));
        let unit = times.windows(2).map(|pair| pair[1].saturating_sub(pair[0])).min().unwrap_or(SECOND);
        let step = unit.max((span / width as i64).saturating_add(1));
        let slots = (span / step) as usize + 1;
        Self { start, unit, step, slots, slot_width: (width / slots).clamp(1, SLOT_WIDTH_MAX), zone: zone.parse().ok() }
    }

    fn slot(&self, time: i64) -> usize {
        ((time.saturating_sub(self.start) / self.step) as usize).min(self.slots - 1)
    }

    fn time(&self, moment: i64, format: &str) -> String {
        let Some(moment) = DateTime::from_timestamp_micros(moment) else { return String::new() };
        self.zone.map_or_else(|| moment.format(format), |zone| moment.with_timezone(&zone).format(format)).to_string()
    }

    /// The shortest way to write times that tells the slots apart.
    fn format(&self) -> &'static str {
        let span = self.step.saturating_mul(self.slots as i64);
        match (span > DAY, [DAY, MINUTE].map(|unit| self.unit % unit == 0)) {
            (_, [true, _]) => "%m-%d",
            (true, _) => "%m-%d %R",
            (_, [_, true]) if self.start % MINUTE == 0 => "%R",
            _ if span >= 10 * SECOND || self.unit % SECOND == 0 => "%T",
            _ => "%T%.3f",
        }
    }

    fn heading(&self, series: &Series) -> String {
        let name = series
            .group
            .as_ref()
            .map_or_else(|| series.measure.clone(), |group| format!("{group}: {}", series.measure));
        let (time, peak) = series
            .points
            .iter()
            .rev()
            .max_by(|left, right| left.1.abs().total_cmp(&right.1.abs()))
            .copied()
            .unwrap_or_default();
        let word = if peak < 0.0 { "lowest" } else { "highest" };
        format!("{}, {word} {} at {}", escape::line(&name), human_float(peak), self.time(time, self.format()))
    }

    /// The rule under the panels, and the times of its ticks.
    fn ticks(&self, room: usize) -> (String, String) {
        let (mut rule, mut labels) = (String::new(), String::new());
        for slot in 0..self.slots {
            let (column, label) = (
                slot * self.slot_width,
                self.time(self.start.saturating_add(self.step.saturating_mul(slot as i64)), self.format()),
            );
            let has_tick = (slot == 0 || column >= labels.len() + 4) && column + label.len() <= room;
            if has_tick {
                labels = pad(&labels, column, false) + &label;
            }
            rule.push(if has_tick { '┬' } else { '─' });
            rule.push_str(&"─".repeat(self.slot_width - 1));
        }
        (rule, labels)
    }
}
