//! The report on one screen.

use std::borrow::Cow;

use unicode_width::UnicodeWidthStr;

use super::{Diagnosis, Report, Section, Verdict};
use crate::output::escape;
use crate::output::grid::{self, cut, cut_start, grouped, pad, wrap};
use crate::output::style::{BOLD, DIM, GREEN, Paint, RED, YELLOW};

const WIDTH_MAX: usize = 100;
const SCREEN_LINES: usize = 50;
const ROWS_MAX: usize = 7;
/// These sections get this many rows before the others get any.
const LEADING: [&str; 4] = ["stalls", "slowest-traces", "webhook-failures", "errors-by-template"];
const HEAD_START: usize = 3;
const STREAMS_MAX: usize = 100;
/// Titles and the verdict stand in this margin.
const MARGIN: usize = 10;
/// Cutting this much from a row costs less than a further line.
const REMARK_SLACK: usize = 8;

#[derive(Clone, Copy)]
pub struct Screen {
    pub paint: Paint,
    width: usize,
}

pub fn report(report: &Report, paint: Paint, width: Option<usize>) -> String {
    let screen = Screen::new(paint, width);
    let overview = report.has_overview().then(|| screen.section(&report.streams, STREAMS_MAX));
    // An API server with its audit and etcd logs is still one screen.
    let taken = overview
        .as_ref()
        .filter(|lines| report.diagnoses.len() == 1 && lines.len() < 8)
        .map_or(0, |lines| lines.len() + 1);
    let parts = overview
        .into_iter()
        .chain(report.diagnoses.iter().map(|diagnosis| screen.diagnosis(diagnosis, SCREEN_LINES - taken)));
    parts.map(|lines| lines.join("\n") + "\n").collect::<Vec<_>>().join("\n")
}

impl Screen {
    pub fn new(paint: Paint, width: Option<usize>) -> Self {
        Self { paint, width: width.unwrap_or(WIDTH_MAX).clamp(60, WIDTH_MAX) }
    }

    /// With blank lines between sections if that leaves each a few rows, and else without.
    fn diagnosis(self, diagnosis: &Diagnosis, height: usize) -> Vec<String> {
        let spaced = self.share_rows(diagnosis, height, true);
        let is_enough =
            spaced.iter().zip(&diagnosis.sections).all(|(&rows, section)| rows >= section.table.cells.len().min(2));
        if is_enough {
            self.layout(diagnosis, &spaced, true)
        } else {
            self.layout(diagnosis, &self.share_rows(diagnosis, height, false), false)
        }
    }

    /// Deals out rows in rounds while they fit. Sections whose summary says enough join in later.
    fn share_rows(self, diagnosis: &Diagnosis, height: usize, is_spaced: bool) -> Vec<usize> {
        let mut rows = vec![0; diagnosis.sections.len()];
        for round in 0..ROWS_MAX + HEAD_START {
            for (index, section) in diagnosis.sections.iter().enumerate() {
                let is_due = LEADING.contains(&section.query) || round >= HEAD_START;
                if is_due && rows[index] < ROWS_MAX.min(section.table.cells.len()) {
                    rows[index] += 1;
                    rows[index] -= usize::from(self.layout(diagnosis, &rows, is_spaced).len() > height);
                }
            }
        }
        rows
    }

    fn layout(self, diagnosis: &Diagnosis, rows: &[usize], is_spaced: bool) -> Vec<String> {
        let mut lines = self.verdict(diagnosis.verdict, &diagnosis.why);
        lines.extend([&diagnosis.stream, &diagnosis.heading].map(|text| self.aside(text)));
        for (index, (section, &rows)) in diagnosis.sections.iter().zip(rows).enumerate() {
            lines.extend((is_spaced || index == 0).then(String::new));
            lines.extend(self.section(section, rows));
        }
        lines.push(String::new());
        lines.extend(self.command(&diagnosis.next));
        lines
    }

    pub fn verdict(self, verdict: Verdict, text: &str) -> Vec<String> {
        let style = match verdict {
            Verdict::Ok => GREEN.bold(),
            Verdict::Unknown => BOLD,
            Verdict::Degraded => YELLOW,
            Verdict::Failing => RED,
        };
        self.paragraph(self.paint.with(style, pad(verdict.name(), MARGIN, false)), text)
    }

    /// One dim line beside the margin. A long path keeps its end.
    pub fn aside(self, text: &str) -> String {
        format!("{:MARGIN$}{}", "", self.paint.with(DIM, cut_start(&escape::line(text), self.width - MARGIN)))
    }

    pub fn section(self, section: &Section, rows_max: usize) -> Vec<String> {
        let shown = section.table.cells.len().min(rows_max);
        let is_cut = shown > 0 && shown < section.total_rows;
        let tag = if is_cut {
            format!("[{}: {shown} of {}]", section.query, grouped(section.total_rows))
        } else {
            format!("[{}]", section.query)
        };
        let title = self.paint.with(BOLD, pad(&section.title.to_uppercase(), MARGIN, false));
        let mut lines = self.paragraph(title, &section.summary);
        let last =
            wrap(&escape::line(&section.summary), self.width - MARGIN).last().map_or(0, |line| MARGIN + line.width());
        let used = if last + 1 + tag.len() <= self.width { last } else { 0 };
        lines.extend((used == 0).then(String::new));
        if let Some(line) = lines.last_mut() {
            line.push_str(&self.paint.with(DIM, pad(&tag, self.width - used, true)));
        }
        lines.extend(self.table(section, shown));
        lines
    }

    fn table(self, section: &Section, rows: usize) -> Vec<String> {
        let cells: Vec<Vec<_>> =
            section.table.cells[..rows].iter().map(|row| row.iter().map(|cell| escape::line(cell)).collect()).collect();
        let has_text = |(column, _): &(usize, _)| cells.iter().any(|row| !row[*column].is_empty());
        let mut columns: Vec<_> = section.table.columns().enumerate().filter(has_text).collect();
        let widest = |&(column, (label, _)): &(usize, (&str, bool))| {
            cells.iter().map(|row| row[column].width()).fold(label.len(), usize::max)
        };
        // A remark goes under its row, rather than cut the row short.
        let is_crowded = columns.iter().map(|column| widest(column) + 2).sum::<usize>() > self.width + REMARK_SLACK;
        let remark = columns
            .pop_if(|(_, (label, _))| is_crowded && matches!(*label, "error" | "behind it"))
            .map(|(column, _)| column);
        let mut widths: Vec<_> = columns.iter().map(widest).collect();
        let may_cut: Vec<_> = columns.iter().map(|(_, (_, is_number))| !is_number).collect();
        grid::fit(&mut widths, &may_cut, self.width - 2 * columns.len(), 6);
        let line = |text: &dyn Fn(usize, &'static str) -> String| {
            let cell = |(&(column, (label, is_number)), &width): (&(usize, (&'static str, bool)), &usize)| {
                let text = text(column, label);
                pad(
                    &if label == "stream" { cut_start(&text, width) } else { cut(&text, width).into_owned() },
                    width,
                    is_number,
                )
            };
            format!("  {}", columns.iter().zip(&widths).map(cell).collect::<Vec<_>>().join("  ")).trim_end().to_owned()
        };
        let header = (rows > 0).then(|| self.paint.with(DIM, line(&|_, label| label.to_owned())));
        let under = |row: &[Cow<'_, str>]| {
            let text = &row[remark.filter(|&column| !row[column].is_empty())?];
            Some(format!("{:MARGIN$}{}", "", cut(&format!("└ {text}"), self.width - MARGIN)))
        };
        let lines = cells.iter().flat_map(|row| [Some(line(&|column, _| row[column].to_string())), under(row)]);
        header.into_iter().chain(lines.flatten()).collect()
    }

    /// A command is never cut, since it is there to be pasted. It is continued as the shell allows.
    pub fn command(self, command: &str) -> Vec<String> {
        let mut lines = vec![String::from("Next:")];
        let has_quotes = command.contains('\'');
        for word in if has_quotes { vec![command] } else { command.split(' ').collect() } {
            let line = lines.last_mut().expect("it starts with one");
            if line.width() + word.width() + 3 > self.width && line.len() > MARGIN {
                line.push_str(" \\");
                lines.push(format!("  {word}"));
            } else {
                line.extend([" ", word]);
            }
        }
        lines
    }

    fn paragraph(self, mut margin: String, text: &str) -> Vec<String> {
        let text = escape::line(text);
        wrap(&text, self.width - MARGIN)
            .iter()
            .map(|line| std::mem::replace(&mut margin, " ".repeat(MARGIN)) + line.as_ref())
            .collect()
    }
}
