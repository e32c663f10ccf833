//! Choosing which columns of a result to show when they do not all fit the terminal.

use std::collections::{HashMap, HashSet};

use super::{Column, Kind, Row};
use crate::engine::PLACES;
use crate::output::grid;
use crate::output::shortening::Shortening;

/// Columns are left out rather than cut narrower than this.
pub const CELL_WIDTH_MIN: usize = 16;

/// The columns that say who did what. They are left out last, from the end of this list.
#[rustfmt::skip]
const TELLING: [&str; 14] = [
    "ts", "message", "webhook", "username", "verb", "duration_ms", "resource", "object_name", "status", "summary", "cause",
    "namespace", "severity", "agent",
];
/// A row is placed by its line too, once this many of [`TELLING`] have room.
const TELLING_BEFORE_LINE: usize = 6;

/// Narrows the columns of `shown` that `may_cut` to fit `room`, to no less than `least` each. Returns whether they fit.
pub fn narrow(shown: &mut [(usize, usize)], may_cut: impl Fn(usize) -> bool, room: usize, least: usize) -> bool {
    let (mut widths, may_cut): (Vec<_>, Vec<_>) = shown.iter().map(|&(index, width)| (width, may_cut(index))).unzip();
    let fits = grid::fit(&mut widths, &may_cut, room, least);
    shown.iter_mut().zip(widths).for_each(|((_, width), narrowed)| *width = narrowed);
    fits
}

/// Leaves out columns until the rest fit in a box of this `width`. `shown` has each column's index and width.
pub fn choose(mut shown: Vec<(usize, usize)>, columns: &[Column], rows: &[Row], width: usize) -> Vec<(usize, usize)> {
    let room = |shown: &[_]| width.saturating_sub(3 * shown.len() + 1);
    if shown.iter().map(|(_, width)| width).sum::<usize>() <= room(&shown) {
        return shown;
    }
    let path = path_column(columns, rows);
    let mut needed = 0;
    if let Some(path) = path {
        needed =
            Shortening::width_of_differences(rows.iter().filter_map(|row| row[path].as_deref())).min(shown[path].1);
        shown[path].1 = shown[path].1.min(needed.clamp(columns[path].name.len(), CELL_WIDTH_MIN.max(width / 5)));
    }
    let worths = worths_of(columns, rows, path);
    loop {
        let mut narrowed = shown.clone();
        let may_cut = |index: usize| columns[index].kind == Kind::Text && Some(index) != path;
        if narrow(&mut narrowed, may_cut, room(&shown), CELL_WIDTH_MIN) || shown.len() <= 1 {
            let spare = room(&shown).saturating_sub(narrowed.iter().map(|(_, width)| width).sum());
            if let Some((_, width)) = narrowed.iter_mut().find(|(index, _)| Some(*index) == path) {
                *width = needed.clamp(*width, *width + spare);
            }
            return narrowed;
        }
        let least = (0..shown.len()).min_by_key(|&place| worths[shown[place].0]);
        shown.remove(least.unwrap_or_default());
    }
}

/// The column that best says which file or run a row is from.
pub fn path_column(columns: &[Column], rows: &[Row]) -> Option<usize> {
    let named = |name| columns.iter().position(|column| column.name == name && column.kind == Kind::Text);
    let paths = || PLACES.into_iter().filter_map(named);
    paths().find(|&index| !is_constant(rows, index)).or_else(|| paths().next())
}

pub fn is_constant(rows: &[Row], index: usize) -> bool {
    rows.iter().all(|row| row[index] == rows[0][index])
}

/// How much a column tells a reader, from least to most. The number orders the columns of one kind.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Worth {
    /// It is the same in every row, or follows from the path that is kept.
    Redundant(usize),
    /// An id or a further time.
    Detail(usize),
    Other(usize),
    Telling(usize),
    /// It says which file or run a row is from.
    Path,
}

fn worths_of(columns: &[Column], rows: &[Row], path: Option<usize>) -> Vec<Worth> {
    let named = |name: &str| columns.iter().position(|column| column.name == name);
    let follows_from_path = |index: usize| {
        let mut seen = HashMap::new();
        path.is_some_and(|path| rows.iter().all(|row| *seen.entry(&row[path]).or_insert(&row[index]) == &row[index]))
    };
    // `klogq show` takes a file and a line, or else an id.
    let is_distinct = |places: [usize; 2]| {
        rows.iter().map(|row| places.map(|index| &row[index])).collect::<HashSet<_>>().len() == rows.len()
    };
    let (id, line) = (named("record_id").filter(|_| path.is_some()), named("file").zip(named("line")));
    // A log that has lost its newlines has all its records on one line.
    let position = line
        .filter(|&(file, line)| is_distinct([file, line]) || !id.is_some_and(|id| is_distinct([file, id])))
        .map(|(_, line)| line)
        .or(id);
    let first_time = columns.iter().position(|column| column.kind == Kind::Time);
    let worth = |(index, Column { name, kind }): (usize, &Column)| {
        let from_the_right = columns.len() - index;
        match TELLING.iter().position(|telling| telling == name) {
            // The footer gives a path that is the same in every row.
            _ if Some(index) == path && is_constant(rows, index) => Worth::Telling(0),
            _ if Some(index) == path => Worth::Path,
            Some(rank) if rows.iter().any(|row| row[index].is_some()) => Worth::Telling(2 * (TELLING.len() - rank)),
            _ if Some(index) == position => Worth::Telling(2 * (TELLING.len() - TELLING_BEFORE_LINE) + 1),
            _ if rows.len() > 1 && is_constant(rows, index)
                || (PLACES.contains(&name.as_str()) || name == "component") && follows_from_path(index) =>
            {
                Worth::Redundant(index)
            }
            _ if name.ends_with("_id") || name == "line" || *kind == Kind::Time && Some(index) != first_time => {
                Worth::Detail(from_the_right)
            }
            _ => Worth::Other(from_the_right),
        }
    };
    columns.iter().enumerate().map(worth).collect()
}
