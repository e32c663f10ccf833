//! What differs between a good run and a bad one.

mod figures;
mod side;
mod templates;
mod traffic;

use serde::Serialize;

pub use self::side::Side;
use self::side::compared;
use super::section::Section;
use super::terminal::{Screen, paragraphs};
use super::{Style, markdown};
use crate::output::escape;
use crate::output::style::Paint;

const ROWS_SHOWN: usize = 8;

#[derive(Debug, Serialize)]
pub struct Diff {
    base: Side,
    other: Side,
    sections: Vec<Section>,
}

impl Diff {
    pub fn new(base: Side, other: Side) -> Self {
        let [errors, messages] = templates::sections(&base, &other);
        let [health, time, startup] = figures::sections(&base, &other);
        let sections = [errors, traffic::section(&base, &other), health, time, startup, messages];
        let sections = sections.into_iter().filter_map(Section::unless_empty).collect();
        Self { base, other, sections }
    }

    pub fn render(&self, style: Style, paint: Paint, width: Option<usize>) -> String {
        let sides = [("base", &self.base), ("other", &self.other)];
        match style {
            Style::Json => super::json(self),
            Style::Markdown => {
                let side = |(name, side): (&str, &Side)| {
                    format!(
                        "## {name}: {}\n\n{}\n\n{}",
                        side.verdict,
                        escape::markdown(&side.input),
                        escape::markdown(&side.why)
                    )
                };
                let parts: Vec<_> =
                    sides.map(side).into_iter().chain(self.sections.iter().map(markdown::section)).collect();
                parts.join("\n\n") + "\n"
            }
            Style::Terminal => {
                let screen = Screen::new(paint, width);
                let side = |(name, side): (&str, &Side)| {
                    [screen.verdict(side.verdict, &format!("{name}: {}", side.why)), vec![screen.aside(&side.input)]]
                        .concat()
                };
                let sections = self.sections.iter().map(|section| screen.section(section, ROWS_SHOWN));
                paragraphs(std::iter::once(sides.map(side).concat()).chain(sections))
            }
        }
    }
}
