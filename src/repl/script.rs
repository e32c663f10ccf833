//! Runs a file. It means the same for `klogq run`, `.run`, `.read`, standard input and the start-up file.

use std::ops::ControlFlow;
use std::path::{Path, PathBuf};

use super::Shell;
use crate::console::{Display, ROWS_MAX};
use crate::error::{Error, Result};
use crate::output::Expanded;
use crate::platform::user_directory;
use crate::query::script::{Entry, entries};
use crate::query::{Query, is_query_file};

/// How deep a `.read` may be nested in the files of other `.read` commands.
const READ_DEPTH_MAX: usize = 16;

impl Shell<'_> {
    /// A file of SQL alone is one piece of work. One with commands is run entry by entry, and if it
    /// fails, no file gets a part of its results.
    pub(super) async fn file(&mut self, file: Query) -> Result<ControlFlow<()>> {
        let entries = entries(file.sql());
        if !entries.is_empty() && file.first_command().is_none() {
            return self.run(file).await.map(ControlFlow::Continue);
        }
        if self.scripts.len() == READ_DEPTH_MAX {
            return Err(Error::new(format!(
                "{}: .read is nested deeper than the limit of {READ_DEPTH_MAX}",
                file.name()
            )));
        }
        self.scripts.push(file);
        self.console.is_in_script = true;
        let outcome = Box::pin(self.run_entries(entries)).await;
        self.scripts.pop();
        if self.scripts.is_empty() {
            self.console.is_in_script = false;
            self.console.close_output(outcome.is_ok())?;
        }
        outcome
    }

    async fn run_entries(&mut self, entries: Vec<(usize, Entry)>) -> Result<ControlFlow<()>> {
        for (last_line, entry) in entries {
            let entry = match entry {
                // With the lines before it, an error names the line of the file.
                Entry::Sql(sql) => Entry::Sql("\n".repeat(last_line.saturating_sub(sql.lines().count())) + &sql),
                command @ Entry::Command(_) => command,
            };
            if self.execute(&entry).await?.is_break() {
                return Ok(ControlFlow::Break(()));
            }
        }
        Ok(ControlFlow::Continue(()))
    }

    /// Runs the user's `init.sql`, if there is one. The options of the command line win over its settings.
    pub(super) async fn start_up(&mut self) -> Result<()> {
        let path = user_directory("XDG_CONFIG_HOME", ".config").map(|directory| directory.join("init.sql"));
        let Some(path) = path.filter(|path| path.exists()) else { return Ok(()) };
        let given = self.console.display.clone();
        self.console.display.output = None;
        let outcome = self.file(Query::read(&path)?).await;
        let set = std::mem::take(&mut self.console.display);
        self.console.display = Display {
            format: if given.output.is_some() { given.format } else { given.format.or(set.format) },
            output: given.output.or(set.output),
            appends: given.appends,
            rows_max: if given.rows_max == ROWS_MAX { set.rows_max } else { given.rows_max },
            expanded: if given.expanded == Expanded::Auto { set.expanded } else { given.expanded },
            uses_pager: given.uses_pager || set.uses_pager,
            ..set
        };
        self.last.clear();
        self.draft = None;
        outcome.map(drop).map_err(|error| error.within(&path.to_string_lossy()))
    }

    /// Where the file is that a command names. In a file, a path starts from that file's directory.
    pub(super) fn beside_script(&self, path: &Path) -> PathBuf {
        let directory = self.scripts.last().and_then(Query::path).and_then(Path::parent);
        directory.map_or_else(|| path.to_owned(), |directory| directory.join(path))
    }

    /// Finds a saved query, or a file if the name ends in `.sql`.
    pub(super) fn find(&self, name: &Path) -> Result<Query> {
        self.console.session.library().find(if is_query_file(name) {
            self.beside_script(name)
        } else {
            name.to_owned()
        })
    }
}
