//! The styles of text on a terminal.

use std::fmt::Display;

use anstream::stream::RawStream;
use anstream::{AutoStream, ColorChoice};
use anstyle::{AnsiColor, Style};

pub const BOLD: Style = Style::new().bold();
pub const DIM: Style = Style::new().dimmed();
pub const RED: Style = AnsiColor::Red.on_default().bold();
pub const YELLOW: Style = AnsiColor::Yellow.on_default().bold();
pub const GREEN: Style = AnsiColor::Green.on_default();
pub const BLUE: Style = AnsiColor::Blue.on_default().bold();
pub const CYAN: Style = AnsiColor::Cyan.on_default();
pub const MAGENTA: Style = AnsiColor::Magenta.on_default();

/// Applies styles if the destination wants colour. The default applies none.
///
/// Styles are left out here, and not stripped by a stream, since CSV must keep any escape
/// sequences that a log contains.
#[derive(Clone, Copy, Debug, Default)]
pub struct Paint {
    is_on: bool,
}

impl Paint {
    /// Follows the terminal and the variables `NO_COLOR`, `CLICOLOR` and `CLICOLOR_FORCE`.
    pub fn of(stream: &impl RawStream) -> Self {
        Self { is_on: AutoStream::choice(stream) != ColorChoice::Never }
    }

    pub fn is_on(self) -> bool {
        self.is_on
    }

    /// Applies `style` to what `write` adds to `line`.
    pub fn push(self, line: &mut String, style: Style, write: impl FnOnce(&mut String)) {
        let start = line.len();
        write(line);
        if self.is_on {
            let plain = line.split_off(start);
            line.push_str(&self.with(style, plain));
        }
    }

    pub fn with(self, style: Style, text: impl Display) -> String {
        if self.is_on { format!("{style}{text}{style:#}") } else { text.to_string() }
    }
}
