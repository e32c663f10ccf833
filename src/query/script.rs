//! Splits what is typed or saved into statements and the shell's commands.

use crate::engine::is_complete;

#[derive(Debug, PartialEq, Eq)]
pub enum Entry {
    /// A line that starts with a dot, or with a backslash as in psql.
    Command(String),
    /// The statements that end on one line, with the comments before them.
    Sql(String),
}

#[derive(Debug, Default)]
pub struct Splitter {
    pending: String,
    /// Whether `pending` has more than comments.
    has_started: bool,
}

impl Splitter {
    /// The lines of a statement that has not reached its semicolon.
    pub fn pending(&self) -> &str {
        if self.has_started { &self.pending } else { "" }
    }

    /// Returns a command, or a statement once it is whole.
    pub fn add(&mut self, line: &str) -> Option<Entry> {
        let word = line.trim().trim_end_matches(';');
        if !self.has_started && looks_like_command(line) {
            self.pending.clear();
            let dot = if word.starts_with('\\') { "" } else { "." };
            return Some(Entry::Command(format!("{dot}{}", word.trim_start_matches('.'))));
        }
        self.pending.extend([line, "\n"]);
        if self.has_started && !line.contains(';') && !line.contains("*/") {
            return None;
        }
        let state = is_complete(if self.has_started { &self.pending } else { line });
        self.has_started = state.is_some();
        if state == Some(true) { self.finish() } else { None }
    }

    /// Returns the last statement, which needs no semicolon.
    pub fn finish(&mut self) -> Option<Entry> {
        let Self { pending, has_started } = std::mem::take(self);
        has_started.then(|| Entry::Sql(pending.trim_end().to_owned()))
    }
}

/// Whether the line would be a command, if it were not inside a statement.
pub fn looks_like_command(line: &str) -> bool {
    let word = line.trim().trim_end_matches(';');
    word.starts_with(['.', '\\']) || matches!(word, "exit" | "quit" | "help")
}

/// The entries of a file, each with the number of its last line.
pub fn entries(text: &str) -> Vec<(usize, Entry)> {
    let mut splitter = Splitter::default();
    let mut entries: Vec<_> =
        (1..).zip(text.lines()).filter_map(|(number, line)| Some((number, splitter.add(line)?))).collect();
    entries.extend(splitter.finish().map(|last| (text.trim_end().lines().count(), last)));
    entries
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_dot_inside_a_statement_or_a_comment_is_no_command() {
        let text = "-- Top\n.timer on\n/*\n.quit\n*/\nSELECT 'a\n.quit\n';\nexit\nSELECT\n.5\n\n";
        let expected = [
            (2, Entry::Command(".timer on".into())),
            (8, Entry::Sql("/*\n.quit\n*/\nSELECT 'a\n.quit\n';".into())),
            (9, Entry::Command(".exit".into())),
            (11, Entry::Sql("SELECT\n.5".into())),
        ];
        assert_eq!(entries(text), expected);
    }
}
