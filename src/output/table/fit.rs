//! Choosing which columns of a result to show when they do not all fit the terminal.

use super::{Column, Kind, Row};
use crate::output::grid;

/// Columns are left out rather than cut narrower than this.
pub const CELL_WIDTH_MIN: usize = 16;

/// The columns that say who did what. They are left out last, from the end of this list.
#[rustfmt::skip]
const TELLING: [&str; 13] = [
    "ts", "message", "username", "verb", "resource", "object_name", "status", "summary", "cause", "duration_ms", "namespace",
    "severity", "agent",
];
/// The columns that say where a record is, which `klogq show` needs and a reader seldom does.
const POSITIONS: [&str; 5] = ["file", "run", "stream", "component", "line"];

/// Narrows the text columns of `shown` to fit `room`, to no less than `least` each. Returns whether they fit.
pub fn narrow(shown: &mut [(usize, usize)], columns: &[Column], room: usize, least: usize) -> bool {
    let (mut widths, may_cut): (Vec<_>, Vec<_>) =
        shown.iter().map(|&(index, width)| (width, columns[index].kind == Kind::Text)).unzip();
    let fits = grid::fit(&mut widths, &may_cut, room, least);
    shown.iter_mut().zip(widths).for_each(|((_, width), narrowed)| *width = narrowed);
    fits
}

/// Leaves out columns until the rest fit in a box of this `width`. `shown` has each column's index and width.
pub fn choose(mut shown: Vec<(usize, usize)>, columns: &[Column], rows: &[Row], width: usize) -> Vec<(usize, usize)> {
    loop {
        let mut narrowed = shown.clone();
        let room = width.saturating_sub(3 * shown.len() + 1);
        if narrow(&mut narrowed, columns, room, CELL_WIDTH_MIN) || shown.len() <= 1 {
            return narrowed;
        }
        let first_time = shown.iter().map(|&(index, _)| index).find(|&index| columns[index].kind == Kind::Time);
        let least = (0..shown.len()).min_by_key(|&place| worth(shown[place].0, columns, rows, first_time));
        shown.remove(least.unwrap_or_default());
    }
}

/// How much a column tells a reader. Columns are left out in the order of this key.
fn worth(index: usize, columns: &[Column], rows: &[Row], first_time: Option<usize>) -> (u8, usize) {
    let Column { name, kind } = &columns[index];
    let is_constant = rows.len() > 1 && rows.iter().all(|row| row[index] == rows[0][index]);
    let is_spare_time = *kind == Kind::Time && Some(index) != first_time;
    let from_the_right = columns.len() - index;
    match TELLING.iter().position(|telling| telling == name) {
        Some(rank) if rows.iter().any(|row| row[index].is_some()) => (4, TELLING.len() - rank),
        _ if is_constant => (0, index),
        _ if name.ends_with("_id") || is_spare_time => (1, from_the_right),
        _ if POSITIONS.contains(&name.as_str()) => (2, index),
        _ => (3, from_the_right),
    }
}
