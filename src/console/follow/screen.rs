//! Shows one result after another: in place of the last on a terminal, and after it anywhere else.

use std::io;

use crate::console::Sink;
use crate::error::{Context, Result};
use crate::output::grid::count;
use crate::output::style::{DIM, Paint};
use crate::output::{Format, TableOptions};

/// The lines of a table that are not rows, with the status line and the line that the cursor is on.
const FRAME_LINES: usize = 8;
/// While a result is drawn, long lines are cut, since wrapped ones could not be counted.
const STOP_WRAPPING: &str = "\x1b[?7l";
const WRAP: &str = "\x1b[?7h";

pub struct Screen {
    sink: Sink,
    /// Whether results are for people, and so get a line with the time.
    has_status: bool,
    redraws: bool,
    result: String,
    drawn_lines: usize,
}

impl Screen {
    pub fn new(sink: Sink, format: Format) -> Self {
        let redraws = sink.width().is_some() && std::env::var_os("TERM").is_none_or(|term| term != "dumb");
        let has_status = format.is_for_people();
        Self { sink, has_status, redraws, result: String::new(), drawn_lines: 0 }
    }

    pub fn paint(&self) -> Paint {
        self.sink.paint()
    }

    pub fn width(&self) -> Option<usize> {
        self.sink.width()
    }

    fn height(&self) -> Option<usize> {
        let height = || terminal_size::terminal_size_of(io::stdout()).map_or(24, |(_, height)| height.0.into());
        self.redraws.then(height)
    }

    /// Makes a table fit the terminal at its present size.
    pub fn fit(&self, table: TableOptions) -> TableOptions {
        let room = self.height().map(|height| height.saturating_sub(FRAME_LINES).max(1));
        let hint = "Narrow the query, or enlarge the terminal";
        TableOptions { width: self.width(), rows_max: table.rows_max.into_iter().chain(room).min(), hint, ..table }
    }

    /// Shows `result`, or the last one again. Whatever `say_notices` prints stays above it.
    pub fn show(&mut self, result: Option<String>, say_notices: impl FnOnce()) -> Result<()> {
        if let Some(result) = result {
            self.result = result;
        }
        if self.drawn_lines > 0 {
            self.write(&format!("\r\x1b[{}A\x1b[J", self.drawn_lines))?;
        }
        say_notices();
        let time = chrono::Utc::now().format("As of %T UTC");
        let Some(height) = self.height() else {
            let text = if self.has_status { format!("{time}\n\n{}\n", self.result) } else { self.result.clone() };
            return self.write(&text);
        };
        let lines: Vec<_> = self.result.lines().collect();
        let (shown, hidden) = lines.split_at(lines.len().min(height.saturating_sub(2)));
        let cut = if hidden.is_empty() {
            String::new()
        } else {
            format!(", without its last {}", count(hidden.len(), "line"))
        };
        let status = self.paint().with(DIM, format!("{time}{cut}. Ctrl-C stops"));
        let text: String = shown.iter().copied().chain([status.as_str()]).flat_map(|line| [line, "\n"]).collect();
        self.drawn_lines = shown.len() + 1;
        self.write(&format!("{STOP_WRAPPING}{text}{WRAP}"))
    }

    /// Writes `lines` after the earlier ones.
    pub fn add(&mut self, lines: Option<String>, say_notices: impl FnOnce()) -> Result<()> {
        say_notices();
        self.write(&lines.unwrap_or_default())
    }

    fn write(&mut self, text: &str) -> Result<()> {
        let writer = self.sink.writer();
        writer.write_all(text.as_bytes()).and_then(|()| writer.flush()).about(self.sink.name())
    }
}
