//! The table that people read, for the result of a query and for the sections of a report.
//!
//! On a terminal it is cut to fit, and its footer says what was cut. Anywhere else it has every
//! row and every character. The first rows decide the widths of its columns, so that it can stream.

mod column;
mod fit;

use std::borrow::Cow;
use std::io::{self, Write};

use arrow::array::RecordBatch;
use arrow::datatypes::Schema;
use unicode_width::UnicodeWidthStr;

use self::column::{Column, Kind, Row};
use self::fit::CELL_WIDTH_MIN;
use super::cell::Cells;
use super::escape;
use super::grid::{self, count, pad};
use super::shortening::Shortening;
use super::style::{BOLD, DIM, Paint};

/// This many rows decide the widths of the columns.
const MEASURED_ROWS: usize = 1000;
/// In a table that is not cut, one long cell does not pad every row beyond this width.
const PADDING_MAX: usize = 200;

/// Whether each field gets a line of its own.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Expanded {
    /// Only for a single row whose columns do not fit side by side.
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
    /// The sentence that tells the user how to see what was cut.
    pub hint: &'static str,
}

pub struct TableWriter {
    options: TableOptions,
    /// Whether it has borders and a footer. A table inside a report has neither, and keeps every column.
    is_boxed: bool,
    columns: Vec<Column>,
    waiting: Vec<Row>,
    layout: Option<Layout>,
    shown: usize,
    total: usize,
    was_cut: bool,
}

/// The cells of a row that is being written, with `None` for NULL.
type Line<'a> = Vec<Option<Cow<'a, str>>>;

struct Layout {
    /// The index and the width of each column that is shown.
    shown: Vec<(usize, usize)>,
    /// How each of those is cut.
    shortenings: Vec<Shortening>,
    /// The number of decimals in each column of floats.
    places: Vec<usize>,
    is_expanded: bool,
    /// The name and the value of a path that is left out, since every row has it.
    shared_path: Option<(String, String)>,
}

/// Draws a table with no borders, and returns its lines. Each of `columns` is a name and whether it holds numbers.
pub fn plain(columns: &[(&str, bool)], rows: &[Vec<String>], width: usize, paint: Paint) -> Vec<String> {
    let column = |&(name, is_number): &(&str, bool)| Column {
        name: name.to_owned(),
        kind: if is_number { Kind::Integer } else { Kind::Text },
    };
    let options = TableOptions { width: Some(width), expanded: Expanded::Off, paint, ..TableOptions::default() };
    let mut table = TableWriter { is_boxed: false, ..TableWriter::of(columns.iter().map(column).collect(), options) };
    table.waiting = rows.iter().map(|row| row.iter().cloned().map(Some).collect()).collect();
    let mut text = Vec::new();
    table.flush(&mut text).expect("writing to memory does not fail");
    String::from_utf8_lossy(&text).lines().map(str::to_owned).collect()
}

impl TableWriter {
    pub fn new(schema: &Schema, options: TableOptions) -> Self {
        let fields = schema.fields().iter();
        let columns = fields
            .map(|field| Column { name: escape::line(field.name()).into_owned(), kind: Kind::of(field.data_type()) });
        Self::of(columns.collect(), options)
    }

    fn of(columns: Vec<Column>, options: TableOptions) -> Self {
        Self { options, is_boxed: true, columns, waiting: Vec::new(), layout: None, shown: 0, total: 0, was_cut: false }
    }

    pub fn write(&mut self, batch: &RecordBatch, columns: &[Cells<'_>], out: &mut dyn Write) -> io::Result<()> {
        let wanted = self.options.rows_max.map_or(usize::MAX, |max| max.saturating_sub(self.total));
        self.total += batch.num_rows();
        for row in 0..batch.num_rows().min(wanted) {
            let cells = columns.iter().map(|cells| (!cells.is_null(row)).then(|| cells.for_people(row)));
            if let Some(layout) = self.layout.take() {
                self.write_cells(cells.collect(), &layout, out)?;
                self.layout = Some(layout);
                continue;
            }
            self.waiting.push(cells.map(|cell| cell.map(Cow::into_owned)).collect());
            if self.waiting.len() == MEASURED_ROWS {
                self.layout = Some(self.flush(out)?);
            }
        }
        Ok(())
    }

    pub fn write_waiting(&mut self, out: &mut dyn Write) -> io::Result<()> {
        if !self.waiting.is_empty() {
            self.layout = Some(self.flush(out)?);
        }
        Ok(())
    }

    pub fn finish(mut self, out: &mut dyn Write) -> io::Result<()> {
        let layout = self.flush(out)?;
        if !layout.is_expanded {
            self.write_rule(&layout, ["└", "┴", "┘"], out)?;
        }
        let is_shown = |index| layout.is_expanded || layout.shown.iter().any(|(shown, _)| *shown == index);
        let hidden = self.columns.iter().enumerate().filter(|(index, _)| !is_shown(*index));
        let hidden: Vec<_> = hidden.map(|(_, column)| column.name.as_str()).collect();
        let rows = count(self.total, "row");
        let mut footer = if self.shown < self.total { format!("{} of {rows} shown", self.shown) } else { rows };
        if !hidden.is_empty() {
            footer += &format!(", without the columns {}", hidden.join(", "));
        }
        if let Some((name, path)) = layout.shared_path.filter(|_| self.shown <= MEASURED_ROWS) {
            footer += &format!(". The {name} of these rows is {path}");
        }
        if self.shown < self.total || !hidden.is_empty() || self.was_cut {
            footer += &format!(". {}", self.options.hint);
        }
        let lines = grid::wrap(&footer, self.options.width.unwrap_or(usize::MAX));
        writeln!(out, "{}", self.options.paint.with(DIM, lines.join("\n")))
    }

    /// Writes the rows that are waiting, after the header if they are the first.
    fn flush(&mut self, out: &mut dyn Write) -> io::Result<Layout> {
        let layout = match self.layout.take() {
            Some(layout) => layout,
            None => self.start(out)?,
        };
        for row in std::mem::take(&mut self.waiting) {
            self.write_cells(row.into_iter().map(|cell| cell.map(Cow::Owned)).collect(), &layout, out)?;
        }
        Ok(layout)
    }

    fn write_cells(&mut self, mut cells: Line<'_>, layout: &Layout, out: &mut dyn Write) -> io::Result<()> {
        self.shown += 1;
        if layout.is_expanded {
            return self.write_fields(&cells, out);
        }
        for (text, &places) in cells.iter_mut().zip(&layout.places).filter_map(|(cell, it)| Some((cell.as_mut()?, it)))
        {
            if let Cow::Owned(padded) = with_places(text, places) {
                *text = padded.into();
            }
            if let Cow::Owned(escaped) = escape::line(text) {
                *text = escaped.into();
            }
        }
        let rest = if self.is_boxed { None } else { split_last_cell(&mut cells, layout) };
        self.write_row(&cells, layout, false, out)?;
        rest.into_iter().try_for_each(|rest| self.write_row(&rest, layout, false, out))
    }

    /// Decides the layout from the rows that are waiting, and writes the header.
    fn start(&mut self, out: &mut dyn Write) -> io::Result<Layout> {
        let indexes = 0..self.columns.len();
        let texts = |index: usize| self.waiting.iter().map(move |row| row[index].as_deref().unwrap_or("NULL"));
        let decimals = |text: &str| text.split_once('.').map_or(0, |(_, decimals)| decimals.len().min(3));
        let places_of =
            |index: usize| texts(index).filter(|_| self.columns[index].kind == Kind::Float).map(decimals).max();
        let places: Vec<_> = indexes.clone().map(|index| places_of(index).unwrap_or(0)).collect();
        let width = |index: usize| {
            let widths =
                texts(index).map(|text| escape::line(&with_places(grid::head(text, 1000), places[index])).width());
            widths.fold(self.columns[index].name.width(), usize::max)
        };
        let mut shown: Vec<_> = indexes.map(|index| (index, width(index))).collect();
        match self.options.width {
            Some(room) if self.is_boxed => shown = fit::choose(shown, &self.columns, &self.waiting, room),
            Some(room) => {
                let room = room.saturating_sub(2 * shown.len());
                fit::narrow(&mut shown, |index| self.columns[index].kind == Kind::Text, room, CELL_WIDTH_MIN / 2);
            }
            None => shown.iter_mut().for_each(|(_, width)| *width = PADDING_MAX.min(*width)),
        }
        let is_expanded = self.options.expanded == Expanded::On
            || self.options.expanded == Expanded::Auto && shown.len() < self.columns.len() && self.total == 1;
        let shortening = |&(index, width): &(usize, usize)| match self.options.width {
            Some(_) if self.is_boxed => {
                let cells = self.waiting.iter().filter_map(|row| row[index].as_deref());
                let cells: Vec<_> = cells.map(|text| escape::line(grid::head(text, 1000))).collect();
                Shortening::of(cells.iter().map(|text| &**text), width)
            }
            _ => Shortening::usual(width),
        };
        let is_hidden = |index: &usize| !is_expanded && shown.iter().all(|(other, _)| other != index);
        let shared_path = fit::path_column(&self.columns, &self.waiting).filter(is_hidden).and_then(|index| {
            let path = self.waiting.first()?[index].as_deref().filter(|_| fit::is_constant(&self.waiting, index))?;
            Some((self.columns[index].name.clone(), escape::line(path).into_owned()))
        });
        let layout =
            Layout { shared_path, shortenings: shown.iter().map(shortening).collect(), shown, places, is_expanded };
        if !is_expanded {
            self.write_rule(&layout, ["┌", "┬", "┐"], out)?;
            let names = self.columns.iter().map(|column| Some(column.name.clone().into())).collect();
            self.write_row(&names, &layout, true, out)?;
            self.write_rule(&layout, ["├", "┼", "┤"], out)?;
        }
        Ok(layout)
    }

    fn write_rule(&self, layout: &Layout, [left, middle, right]: [&str; 3], out: &mut dyn Write) -> io::Result<()> {
        if !self.is_boxed {
            return Ok(());
        }
        let spans: Vec<_> = layout.shown.iter().map(|(_, width)| "─".repeat(width + 2)).collect();
        writeln!(out, "{}", self.options.paint.with(DIM, format!("{left}{}{right}", spans.join(middle))))
    }

    fn write_row(&mut self, row: &Line<'_>, layout: &Layout, is_header: bool, out: &mut dyn Write) -> io::Result<()> {
        let paint = self.options.paint;
        let bar = paint.with(DIM, "│");
        let mut line = String::with_capacity(
            layout.shown.iter().map(|(_, width)| width + 2 + bar.len()).sum::<usize>() + bar.len(),
        );
        for (&(index, width), shortening) in layout.shown.iter().zip(&layout.shortenings) {
            let is_number = self.columns[index].kind.is_number();
            let whole = row[index].as_deref().unwrap_or("NULL");
            let shown = match self.options.width {
                Some(_) if is_header && !is_number => grid::cut(whole, width),
                Some(_) if !is_number => shortening.apply(whole),
                _ => whole.into(),
            };
            self.was_cut |= self.options.width.is_some() && shown != whole;
            line.extend([if self.is_boxed { &bar } else { " " }, " "]);
            let push = |line: &mut String| grid::push_padded(line, &shown, width, is_number);
            match (is_header, &row[index]) {
                (true, _) if self.is_boxed => paint.push(&mut line, BOLD, push),
                (true, _) | (_, None) => paint.push(&mut line, DIM, push),
                (false, Some(_)) => push(&mut line),
            }
            line += if self.is_boxed { " " } else { "" };
        }
        if self.is_boxed { writeln!(out, "{line}{bar}") } else { writeln!(out, "{}", line.trim_end()) }
    }

    fn write_fields(&self, row: &Line<'_>, out: &mut dyn Write) -> io::Result<()> {
        let paint = self.options.paint;
        let name_width = self.columns.iter().map(|column| column.name.width()).max().unwrap_or(0);
        let room =
            self.options.width.map_or(usize::MAX, |width| width.saturating_sub(name_width + 3).max(CELL_WIDTH_MIN));
        writeln!(out, "{}", paint.with(DIM, format!("── row {} ──", self.shown)))?;
        for (column, text) in self.columns.iter().zip(row) {
            let lines = text.as_deref().unwrap_or("NULL").split('\n');
            let lines: Vec<_> = lines.map(|line| escape::line(&line.replace('\t', "    ")).into_owned()).collect();
            for (index, line) in lines.iter().flat_map(|line| grid::wrap(line, room)).enumerate() {
                let label = pad(if index == 0 { &column.name } else { "" }, name_width, false);
                let line = if text.is_some() { line.into_owned() } else { paint.with(DIM, line) };
                writeln!(out, "{} {} {line}", paint.with(BOLD, label), paint.with(DIM, "│"))?;
            }
        }
        Ok(())
    }
}

/// If the last cell of a row is a sentence that does not fit, moves its end to a second row.
fn split_last_cell(cells: &mut Line<'_>, layout: &Layout) -> Option<Line<'static>> {
    let &(index, width) = layout.shown.last()?;
    let text = cells[index].clone().filter(|text| text.contains(' '))?;
    let first_line = grid::wrap(&text, width).into_iter().next()?;
    let rest = text.strip_prefix(&*first_line).map(str::trim_start).filter(|rest| !rest.is_empty())?;
    let mut second = vec![Some(Cow::default()); cells.len()];
    second[index] = Some(rest.to_owned().into());
    cells[index] = Some(first_line.into_owned().into());
    Some(second)
}

/// Pads a number with zeros, so that the decimal points of a column line up.
fn with_places(text: &str, places: usize) -> Cow<'_, str> {
    if places == 0 || text.contains(char::is_alphabetic) {
        return text.into();
    }
    let (whole, decimals) = text.split_once('.').unwrap_or((text, ""));
    format!("{whole}.{decimals:0<places$}").into()
}
