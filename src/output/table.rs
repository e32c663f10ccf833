//! The table that people read.
//!
//! On a terminal it is cut to fit, and says so. Anywhere else it has every row and every
//! character; its columns are as wide as the first rows need, so that it can stream.

use std::io::{self, Write};

use arrow::array::RecordBatch;
use arrow::datatypes::Schema;
use unicode_width::UnicodeWidthStr;

use super::cell::{Cells, human_float};
use super::escape;
use super::grid::{self, count, cut, pad};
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
    may_cut: Vec<bool>,
    waiting: Vec<Row>,
    layout: Option<Layout>,
    shown: usize,
    total: usize,
    was_cut: bool,
}

struct Layout {
    widths: Vec<usize>,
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
            may_cut: types().map(|data_type| !data_type.is_numeric() && !data_type.is_temporal()).collect(),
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
            self.waiting.push(columns.iter().map(|cells| (!cells.is_null(row)).then(|| text(cells, row))).collect());
            if self.waiting.len() == MEASURED_ROWS {
                self.flush(out)?;
            }
        }
        Ok(())
    }

    pub fn finish(mut self, out: &mut dyn Write) -> io::Result<()> {
        let columns = self.names.len();
        let layout = self.flush(out)?;
        let columns_shown = if layout.is_expanded { columns } else { layout.widths.len() };
        if !layout.is_expanded {
            let rule = rule(&layout.widths, ["└", "┴", "┘"]);
            writeln!(out, "{}", self.options.paint.with(DIM, rule))?;
        }
        let rows = count(self.total, "row");
        let mut footer = if self.shown < self.total { format!("{} of {rows} shown", self.shown) } else { rows };
        if columns_shown < columns {
            footer += &format!(", without the columns {}", self.names[columns_shown..].join(", "));
        }
        if self.shown < self.total || columns_shown < columns || self.was_cut {
            footer += &format!(". {}", self.options.hint);
        }
        let lines = grid::wrap(&footer, self.options.width.unwrap_or(usize::MAX));
        writeln!(out, "{}", self.options.paint.with(DIM, lines.join("\n")))
    }

    fn flush(&mut self, out: &mut dyn Write) -> io::Result<&Layout> {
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
                self.write_row(&row.iter().enumerate().map(cell).collect(), &layout.widths, false, out)?;
            }
        }
        Ok(self.layout.insert(layout))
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
        let mut widths: Vec<_> = (0..self.names.len()).map(width).collect();
        let mut shown = widths.len();
        match self.options.width {
            // Columns are left out from the right, until the rest fit with text enough to recognise.
            Some(width) => {
                let fits = |shown: usize, widths: &mut [usize]| {
                    grid::fit(widths, &self.may_cut, width.saturating_sub(3 * shown + 1), CELL_WIDTH_MIN)
                };
                shown =
                    (1..=shown).rev().find(|&shown| fits(shown, &mut widths[..shown].to_vec())).unwrap_or(shown.min(1));
                widths.truncate(shown);
                fits(shown, &mut widths);
            }
            None => widths.iter_mut().for_each(|width| *width = (*width).min(PADDING_MAX)),
        }
        let is_expanded = self.options.expanded == Expanded::On
            || self.options.expanded == Expanded::Auto && shown < self.names.len() && self.total == 1;
        if !is_expanded {
            let paint = self.options.paint;
            writeln!(out, "{}", paint.with(DIM, rule(&widths, ["┌", "┬", "┐"])))?;
            self.write_row(&self.names.iter().cloned().map(Some).collect(), &widths, true, out)?;
            writeln!(out, "{}", paint.with(DIM, rule(&widths, ["├", "┼", "┤"])))?;
        }
        Ok(Layout { widths, places, is_expanded })
    }

    fn write_row(&mut self, row: &Row, widths: &[usize], is_header: bool, out: &mut dyn Write) -> io::Result<()> {
        let paint = self.options.paint;
        let bar = paint.with(DIM, "│");
        out.write_all(bar.as_bytes())?;
        for ((text, &width), &is_number) in row.iter().zip(widths).zip(&self.is_number) {
            let whole = text.as_deref().unwrap_or("NULL");
            let shown = if self.options.width.is_some() && !is_number { cut(whole, width) } else { whole.into() };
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
                let line = if text.is_some() { line.to_owned() } else { paint.with(DIM, line) };
                writeln!(out, "{} {} {line}", paint.with(BOLD, label), paint.with(DIM, "│"))?;
            }
        }
        Ok(())
    }
}

fn text(cells: &Cells<'_>, row: usize) -> String {
    match cells.float(row) {
        Some(float) => human_float(float),
        None if cells.is_time() => cells.text(row).replace('T', " ").replace('Z', ""),
        None => cells.text(row),
    }
}

/// A number with zeros added, so that the points of a column line up.
fn with_places(text: &str, places: usize) -> std::borrow::Cow<'_, str> {
    if places == 0 || text.contains(char::is_alphabetic) {
        return text.into();
    }
    let (whole, decimals) = text.split_once('.').unwrap_or((text, ""));
    format!("{whole}.{decimals:0<places$}").into()
}

fn rule(widths: &[usize], [left, middle, right]: [&str; 3]) -> String {
    format!("{left}{}{right}", widths.iter().map(|width| "─".repeat(width + 2)).collect::<Vec<_>>().join(middle))
}
