//! The table that people read.
//!
//! On a terminal it is cut to fit, and says so. Anywhere else it has every row and every
//! character; its columns are as wide as the first rows need, so that it can stream.

use std::borrow::Cow;
use std::io::{self, Write};

use arrow::array::RecordBatch;
use arrow::datatypes::Schema;
use unicode_width::UnicodeWidthStr;

use super::cell::Cells;
use super::escape;
use super::grid::{self, count, cut, cut_start, pad};
use super::style::{BOLD, DIM, Paint};

/// The rows that decide the widths of a table that is not cut.
const MEASURED_ROWS: usize = 1000;
/// One long cell does not pad every row beyond this.
const PADDING_MAX: usize = 200;
/// Rather than cut cells narrower than this, columns are left out.
const CELL_WIDTH_MIN: usize = 16;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Expanded {
    /// For a single row whose columns cannot fit side by side.
    #[default]
    Auto,
    On,
    Off,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct TableOptions {
    /// Whether a terminal will show the output, directly or through a pager.
    pub reaches_terminal: bool,
    /// The width to fit, or `None` to cut nothing.
    pub width: Option<usize>,
    pub rows_max: Option<usize>,
    pub expanded: Expanded,
    pub paint: Paint,
    /// How to see what was cut.
    pub hint: &'static str,
}

type Row = Vec<Option<String>>;

pub struct TableWriter {
    options: TableOptions,
    names: Vec<String>,
    is_number: Vec<bool>,
    is_float: Vec<bool>,
    is_time: Vec<bool>,
    waiting: Vec<Row>,
    layout: Option<Layout>,
    shown: usize,
    total: usize,
    was_cut: bool,
}

struct Layout {
    /// The columns that are shown, each with its width.
    columns: Vec<(usize, usize)>,
    /// The decimals of each column of floats.
    places: Vec<usize>,
    is_expanded: bool,
}

impl TableWriter {
    pub fn new(schema: &Schema, options: TableOptions) -> Self {
        let types = || schema.fields().iter().map(|field| field.data_type());
        Self {
            options,
            names: schema.fields().iter().map(|field| escape::line(field.name()).into_owned()).collect(),
            is_number: types().map(|data_type| data_type.is_numeric()).collect(),
            is_float: types().map(|data_type| data_type.is_floating()).collect(),
            is_time: types().map(|data_type| data_type.is_temporal()).collect(),
            waiting: Vec::new(),
            layout: None,
            shown: 0,
            total: 0,
            was_cut: false,
        }
    }

    pub fn write(&mut self, batch: &RecordBatch, columns: &[Cells<'_>], out: &mut dyn Write) -> io::Result<()> {
        let wanted = self.options.rows_max.map_or(usize::MAX, |max| max.saturating_sub(self.total));
        self.total += batch.num_rows();
        for row in 0..batch.num_rows().min(wanted) {
            self.waiting
                .push(columns.iter().map(|cells| (!cells.is_null(row)).then(|| cells.for_people(row))).collect());
            if self.waiting.len() == MEASURED_ROWS {
                self.layout = Some(self.flush(out)?);
            }
        }
        Ok(())
    }

    pub fn finish(mut self, out: &mut dyn Write) -> io::Result<()> {
        let layout = self.flush(out)?;
        if !layout.is_expanded {
            writeln!(out, "{}", self.options.paint.with(DIM, rule(&layout.columns, ["└", "┴", "┘"])))?;
        }
        let is_shown = |column| layout.is_expanded || layout.columns.iter().any(|(shown, _)| *shown == column);
        let hidden: Vec<_> =
            (0..self.names.len()).filter(|&column| !is_shown(column)).map(|column| &*self.names[column]).collect();
        let rows = count(self.total, "row");
        let mut footer = if self.shown < self.total { format!("{} of {rows} shown", self.shown) } else { rows };
        if !hidden.is_empty() {
            footer += &format!(", without the columns {}", hidden.join(", "));
        }
        if self.shown < self.total || !hidden.is_empty() || self.was_cut {
            footer += &format!(". {}", self.options.hint);
        }
        let lines = grid::wrap(&footer, self.options.width.unwrap_or(usize::MAX));
        writeln!(out, "{}", self.options.paint.with(DIM, lines.join("\n")))
    }

    fn flush(&mut self, out: &mut dyn Write) -> io::Result<Layout> {
        let layout = match self.layout.take() {
            Some(layout) => layout,
            None => self.start(out)?,
        };
        for row in std::mem::take(&mut self.waiting) {
            self.shown += 1;
            if layout.is_expanded {
                self.write_fields(&row, out)?;
            } else {
                let cell = |(column, text): (usize, &Option<String>)| {
                    text.as_deref().map(|text| escape::line(&with_places(text, layout.places[column])).into_owned())
                };
                self.write_row(&row.iter().enumerate().map(cell).collect(), &layout.columns, false, out)?;
            }
        }
        Ok(layout)
    }

    fn start(&mut self, out: &mut dyn Write) -> io::Result<Layout> {
        let texts = |column: usize| self.waiting.iter().map(move |row| row[column].as_deref().unwrap_or("NULL"));
        let decimals = |text: &str| text.split_once('.').map_or(0, |(_, decimals)| decimals.len().min(3));
        let places: Vec<_> = (0..self.names.len())
            .map(|column| texts(column).filter(|_| self.is_float[column]).map(decimals).max().unwrap_or(0))
            .collect();
        let width = |column: usize| {
            let widths =
                texts(column).map(|text| escape::line(&with_places(grid::head(text, 1000), places[column])).width());
            widths.chain([self.names[column].width()]).max().unwrap_or(0)
        };
        let all = (0..self.names.len()).map(|column| (column, width(column)));
        let columns = match self.options.width {
            Some(room) => self.fitted(all.collect(), room),
            None => all.map(|(column, width)| (column, width.min(PADDING_MAX))).collect(),
        };
        let is_expanded = self.options.expanded == Expanded::On
            || self.options.expanded == Expanded::Auto && columns.len() < self.names.len() && self.total == 1;
        if !is_expanded {
            let paint = self.options.paint;
            writeln!(out, "{}", paint.with(DIM, rule(&columns, ["┌", "┬", "┐"])))?;
            self.write_row(&self.names.iter().cloned().map(Some).collect(), &columns, true, out)?;
            writeln!(out, "{}", paint.with(DIM, rule(&columns, ["├", "┼", "┤"])))?;
        }
        Ok(Layout { columns, places, is_expanded })
    }

    /// Leaves out columns until the rest fit with text enough to recognise: first those that are
    /// the same in every row, then ids and all times but one, and then any, from the right.
    fn fitted(&self, mut columns: Vec<(usize, usize)>, room: usize) -> Vec<(usize, usize)> {
        let is_dull = |column: usize| {
            self.waiting.len() > 1 && self.waiting.iter().all(|row| row[column] == self.waiting[0][column])
        };
        loop {
            let (mut widths, may_cut): (Vec<_>, Vec<_>) = columns
                .iter()
                .map(|&(column, width)| (width, !self.is_number[column] && !self.is_time[column]))
                .unzip();
            let fits = grid::fit(&mut widths, &may_cut, room.saturating_sub(3 * columns.len() + 1), CELL_WIDTH_MIN);
            if fits || columns.len() <= 1 {
                return columns.into_iter().map(|(column, _)| column).zip(widths).collect();
            }
            let first_time = columns.iter().map(|&(column, _)| column).find(|&column| self.is_time[column]);
            let is_spare = |column: usize| {
                self.names[column].ends_with("_id") || self.is_time[column] && Some(column) != first_time
            };
            let dull = columns.iter().position(|&(column, _)| is_dull(column));
            let least_telling =
                dull.or_else(|| columns.iter().rposition(|&(column, _)| is_spare(column))).unwrap_or(columns.len() - 1);
            columns.remove(least_telling);
        }
    }

    fn write_row(
        &mut self,
        row: &Row,
        columns: &[(usize, usize)],
        is_header: bool,
        out: &mut dyn Write,
    ) -> io::Result<()> {
        let paint = self.options.paint;
        let bar = paint.with(DIM, "│");
        out.write_all(bar.as_bytes())?;
        for &(column, width) in columns {
            let (text, is_number) = (&row[column], self.is_number[column]);
            let whole = text.as_deref().unwrap_or("NULL");
            let shown = if self.options.width.is_some() && !is_number { shortened(whole, width) } else { whole.into() };
            self.was_cut |= shown != whole;
            let padded = pad(&shown, width, is_number);
            let style = if is_header { Some(BOLD) } else { text.is_none().then_some(DIM) };
            write!(out, " {} {bar}", style.map_or_else(|| padded.clone(), |style| paint.with(style, &padded)))?;
        }
        writeln!(out)
    }

    fn write_fields(&mut self, row: &Row, out: &mut dyn Write) -> io::Result<()> {
        let (paint, name_width) = (self.options.paint, self.names.iter().map(|name| name.width()).max().unwrap_or(0));
        let room =
            self.options.width.map_or(usize::MAX, |width| width.saturating_sub(name_width + 3).max(CELL_WIDTH_MIN));
        writeln!(out, "{}", paint.with(DIM, format!("── row {} ──", self.shown)))?;
        for (name, text) in self.names.iter().zip(row) {
            let lines: Vec<_> = text
                .as_deref()
                .unwrap_or("NULL")
                .split('\n')
                .map(|line| escape::line(&line.replace('\t', "    ")).into_owned())
                .collect();
            for (index, line) in lines.iter().flat_map(|line| grid::wrap(line, room)).enumerate() {
                let label = pad(if index == 0 { name } else { "" }, name_width, false);
                let line = if text.is_some() { line.into_owned() } else { paint.with(DIM, line) };
                writeln!(out, "{} {} {line}", paint.with(BOLD, label), paint.with(DIM, "│"))?;
            }
        }
        Ok(())
    }
}

/// The end of a path is what tells it from its neighbours.
fn shortened(text: &str, width: usize) -> Cow<'_, str> {
    if text.contains('/') && !text.contains(' ') { cut_start(text, width).into() } else { cut(text, width) }
}

/// A number with zeros added, so that the points of a column line up.
fn with_places(text: &str, places: usize) -> Cow<'_, str> {
    if places == 0 || text.contains(char::is_alphabetic) {
        return text.into();
    }
    let (whole, decimals) = text.split_once('.').unwrap_or((text, ""));
    format!("{whole}.{decimals:0<places$}").into()
}

fn rule(columns: &[(usize, usize)], [left, middle, right]: [&str; 3]) -> String {
    format!("{left}{}{right}", columns.iter().map(|(_, width)| "─".repeat(width + 2)).collect::<Vec<_>>().join(middle))
}
