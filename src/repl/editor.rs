//! The line editor, and its history in the user's state directory.

use std::borrow::Cow;
use std::fs::DirBuilder;
use std::os::unix::fs::DirBuilderExt;
use std::path::PathBuf;

use rustyline::completion::{Completer, Pair};
use rustyline::highlight::{CmdKind, Highlighter};
use rustyline::history::FileHistory;
use rustyline::{Behavior, ColorMode, CompletionType, Config};

use super::complete::Vocabulary;
use super::highlight;
use crate::error::{Error, Result};
use crate::output::style::Paint;
use crate::platform::user_directory;
use crate::session::Session;

const HISTORY_ENTRIES_MAX: usize = 10_000;

pub struct Editor {
    editor: rustyline::Editor<Helper, FileHistory>,
    history: Option<PathBuf>,
}

struct Helper {
    vocabulary: Option<Vocabulary>,
    /// The earlier lines of the statement.
    pending: String,
    paint: Paint,
}

impl Editor {
    pub fn new() -> Result<Self> {
        let paint = Paint::of(&std::io::stdout());
        let config = Config::builder().max_history_size(HISTORY_ENTRIES_MAX).map(|config| {
            // Standard input may be the log, so the keyboard is taken from the terminal itself.
            let config = config
                .behavior(Behavior::PreferTerm)
                .completion_type(CompletionType::List)
                .completion_show_all_if_ambiguous(true);
            config.color_mode(if paint.is_on() { ColorMode::Enabled } else { ColorMode::Disabled }).build()
        });
        let mut editor = config
            .and_then(rustyline::Editor::with_config)
            .map_err(|error| Error::new(format!("the terminal: {error}")))?;
        editor.set_helper(Some(Helper { vocabulary: None, pending: String::new(), paint }));
        // A failure is ignored, since there is no history at the first start and a home may be read-only.
        let history = history_file();
        let _ = history.as_ref().map(|file| editor.load_history(file));
        Ok(Self { editor, history })
    }

    /// Updates what Tab completes, since the last statement may have made a table.
    pub async fn learn(&mut self, session: &Session, pending: &str) {
        if let Some(helper) = self.editor.helper_mut() {
            helper.vocabulary = Some(Vocabulary::of(session).await);
            pending.clone_into(&mut helper.pending);
        }
    }

    pub fn read(&mut self, prompt: &str) -> rustyline::Result<String> {
        self.editor.readline(prompt)
    }

    /// Saves an entry at once, so that other shells see it and a crash does not lose it. The query of
    /// a URL is left out, since it may be a signature.
    pub fn remember(&mut self, entry: &str) {
        let _ = self.editor.add_history_entry(if entry.starts_with(".open") && entry.contains("://") {
            entry.split('?').next().unwrap_or(entry)
        } else {
            entry
        });
        let _ = self.history.as_ref().map(|file| self.editor.append_history(file));
    }
}

fn history_file() -> Option<PathBuf> {
    let directory = user_directory("XDG_STATE_HOME", ".local/state")?;
    DirBuilder::new().recursive(true).mode(0o700).create(&directory).ok()?;
    Some(directory.join("history"))
}

impl Completer for Helper {
    type Candidate = Pair;

    fn complete(&self, line: &str, cursor: usize, _: &rustyline::Context<'_>) -> rustyline::Result<(usize, Vec<Pair>)> {
        self.vocabulary.as_ref().map_or(Ok((cursor, Vec::new())), |known| known.complete(&self.pending, line, cursor))
    }
}

impl Highlighter for Helper {
    fn highlight<'l>(&self, line: &'l str, _: usize) -> Cow<'l, str> {
        if line.starts_with('.') { line.into() } else { highlight::sql(line, self.paint).into() }
    }

    fn highlight_char(&self, line: &str, _: usize, kind: CmdKind) -> bool {
        self.paint.is_on() && kind != CmdKind::MoveCursor && !line.starts_with('.')
    }
}

impl rustyline::hint::Hinter for Helper {
    type Hint = String;
}

impl rustyline::validate::Validator for Helper {}

impl rustyline::Helper for Helper {}
