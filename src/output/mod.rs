//! Rows to text: a table or a chart for people, and CSV, TSV, JSON, Markdown and Parquet for programs.
//!
//! Only the table and the chart ever shorten anything. In every format, text from a log stays text.

mod cell;
mod chart;
pub mod escape;
mod formulas;
pub mod grid;
mod human;
mod parquet;
mod shortening;
mod stream;
pub mod style;
pub mod table;

use std::path::Path;

pub use self::cell::json_rows;
pub use self::chart::Chart;
pub use self::formulas::GuardCopiedFormulas;
pub use self::stream::Printer;
pub use self::table::{Expanded, TableOptions};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Format {
    #[default]
    Table,
    Csv,
    Tsv,
    Json,
    Jsonl,
    Markdown,
    Chart,
    Parquet,
}

impl Format {
    /// Every format, with its name and its file extensions.
    pub const ALL: [(Self, &str, &[&str]); 8] = [
        (Self::Table, "table", &["txt"]),
        (Self::Csv, "csv", &["csv"]),
        (Self::Tsv, "tsv", &["tsv"]),
        (Self::Json, "json", &["json"]),
        (Self::Jsonl, "jsonl", &["jsonl", "ndjson"]),
        (Self::Markdown, "markdown", &["md", "markdown"]),
        (Self::Chart, "chart", &[]),
        (Self::Parquet, "parquet", &["parquet"]),
    ];

    pub fn name(self) -> &'static str {
        Self::ALL[self as usize].1
    }

    pub fn named(name: &str) -> Option<Self> {
        Self::ALL.iter().find(|(_, known, _)| *known == name).map(|(format, ..)| *format)
    }

    pub fn of_path(path: &Path) -> Option<Self> {
        let extension = path.extension()?.to_str()?.to_ascii_lowercase();
        Self::ALL.iter().find(|(.., extensions)| extensions.contains(&&*extension)).map(|(format, ..)| *format)
    }

    pub fn is_for_people(self) -> bool {
        matches!(self, Self::Table | Self::Markdown | Self::Chart)
    }

    pub fn holds_one_result(self) -> bool {
        matches!(self, Self::Json | Self::Parquet)
    }
}
