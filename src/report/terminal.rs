//! The report on one screen.

use unicode_width::UnicodeWidthStr;

use super::{Diagnosis, Report, Section, Verdict};
use crate::output::escape;
use crate::output::grid::{self, cut, grouped, pad, wrap};
use crate::output::style::{BOLD, DIM, GREEN, Paint, RED, YELLOW};

const WIDTH_MAX: usize = 100;
const SCREEN_LINES: usize = 50;
const ROWS_MAX: usize = 7;
const STREAMS_MAX: usize = 100;
/// Titles and the verdict stand in this margin.
const MARGIN: usize = 10;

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

    /// With as many rows in each section as leave it within `height`.
    fn diagnosis(self, diagnosis: &Diagnosis, height: usize) -> Vec<String> {
        let layout = |(rows, is_spaced): (usize, bool)| {
            let mut lines = self.verdict(diagnosis.verdict, &diagnosis.why);
            lines.extend([&diagnosis.stream, &diagnosis.heading].map(|text| self.aside(text)));
            for (index, section) in diagnosis.sections.iter().enumerate() {
                lines.extend((is_spaced || index == 0).then(String::new));
                lines.extend(self.section(section, rows));
            }
            lines.push(String::new());
            lines.extend(self.command(&diagnosis.next));
            lines
        };
        let mut layouts =
            (3..=ROWS_MAX).rev().map(|rows| (rows, true)).chain((1..=3).rev().map(|rows| (rows, false))).map(layout);
        layouts.find(|lines| lines.len() <= height).unwrap_or_else(|| layout((0, false)))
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
        format!("{:MARGIN$}{}", "", self.paint.with(DIM, tail(&escape::line(text), self.width - MARGIN)))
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
        let columns: Vec<_> = section.table.columns().enumerate().filter(has_text).collect();
        let widest = |&(column, (label, _)): &(usize, (&str, bool))| {
            cells.iter().map(|row| row[column].width()).fold(label.len(), usize::max)
        };
        let mut widths: Vec<_> = columns.iter().map(widest).collect();
        let may_cut: Vec<_> = columns.iter().map(|(_, (_, is_number))| !is_number).collect();
        grid::fit(&mut widths, &may_cut, self.width - 2 * columns.len(), 6);
        let line = |text: &dyn Fn(usize, &'static str) -> String| {
            let cell = |(&(column, (label, is_number)), &width): (&(usize, (&'static str, bool)), &usize)| {
                let text = text(column, label);
                pad(
                    &if label == "stream" { tail(&text, width) } else { cut(&text, width).into_owned() },
                    width,
                    is_number,
                )
            };
            format!("  {}", columns.iter().zip(&widths).map(cell).collect::<Vec<_>>().join("  ")).trim_end().to_owned()
        };
        let header = (rows > 0).then(|| self.paint.with(DIM, line(&|_, label| label.to_owned())));
        header.into_iter().chain(cells.iter().map(|row| line(&|column, _| row[column].to_string()))).collect()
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
            .map(|line| std::mem::replace(&mut margin, " ".repeat(MARGIN)) + line)
            .collect()
    }
}

/// `text`, starting with `…` if it is wider than `width`.
fn tail(text: &str, width: usize) -> String {
    let reversed: String = text.chars().rev().collect();
    cut(&reversed, width).chars().rev().collect()
}
