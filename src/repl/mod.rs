//! The shell: statements and dot commands, typed or piped.

mod command;
mod complete;
mod editor;
mod highlight;
mod obey;

use std::io::{self, IsTerminal, Read};
use std::ops::ControlFlow;
use std::path::Path;

use rustyline::error::ReadlineError;

#[cfg(test)]
pub use self::command::COMMANDS;
use self::command::Command;
use self::editor::Editor;
use crate::console::{self, Console, Display, Sink, say_error};
use crate::engine::{Statement, is_complete};
use crate::error::{Context, Error, ErrorKind, Result};
use crate::output::escape;
use crate::output::style::{BOLD, DIM, Paint};
use crate::query::Query;
use crate::storage::remote;

pub const HINT: &str = "See all with .last";
const INPUTS_NAMED_MAX: usize = 3;
/// How deep a `.read` may be nested in the files of other `.read` commands.
const READ_DEPTH_MAX: usize = 16;

pub struct Shell<'a> {
    console: &'a mut Console,
    /// The lines of a statement that has not reached its semicolon.
    pending: String,
    /// The scripts that are running, outermost first, with the values of their parameters.
    scripts: Vec<Query>,
    /// The statements that `.last` runs again.
    last: Vec<Statement>,
}

/// Takes statements from the keyboard, or from standard input if that is not the log.
pub async fn run(console: &mut Console) -> Result<()> {
    let log_is_piped = console.session.catalog().input_names().iter().any(|name| name.as_os_str() == "-");
    let mut shell = Shell { console, pending: String::new(), scripts: Vec::new(), last: Vec::new() };
    if log_is_piped {
        let no_keyboard = |_| {
            Error::usage(
                "the log is on standard input and there is no terminal to type at; give the SQL with `klogq query SQL`",
            )
        };
        std::fs::File::open("/dev/tty").map_err(no_keyboard)?;
        shell.console.work(async |engine| engine.dataset.snapshot().await).await?;
    } else if !io::stdin().is_terminal() {
        let mut script = Vec::new();
        io::stdin().read_to_end(&mut script).about("standard input")?;
        return shell.script(Query::of_file("standard input", &script)?).await.map(drop);
    }
    shell.interact().await
}

impl Shell<'_> {
    async fn interact(&mut self) -> Result<()> {
        let mut editor = Editor::new()?;
        if io::stdout().is_terminal() {
            Sink::stdout()?.put(&banner(&self.console.session.catalog().input_names()))?;
        }
        loop {
            editor.learn(&self.console.session.begin(), &self.pending).await;
            let typed = match editor.read(if self.pending.is_empty() { "klogq> " } else { "  ...> " }) {
                Ok(typed) => typed,
                Err(ReadlineError::Interrupted) => {
                    self.pending.clear();
                    continue;
                }
                Err(ReadlineError::Eof) => return Ok(()),
                Err(error) => return Err(Error::new(format!("the terminal: {error}"))),
            };
            // A paste may bring many lines at once.
            for line in typed.lines() {
                let Some(entry) = self.add_line(line) else { continue };
                editor.remember(&entry);
                match self.execute(&entry).await {
                    Ok(ControlFlow::Break(())) => return Ok(()),
                    Ok(ControlFlow::Continue(())) => {}
                    Err(error) if error.kind() == ErrorKind::ClosedPipe => {}
                    Err(error) => {
                        say_error(&error);
                        break;
                    }
                }
            }
        }
    }

    /// Runs a script. If it fails, no file gets a part of its results.
    async fn script(&mut self, script: Query) -> Result<ControlFlow<()>> {
        let text = script.sql().to_owned();
        self.scripts.push(script);
        self.console.is_in_script = true;
        let outcome = self.run_lines(&text).await;
        self.scripts.pop();
        self.pending.clear();
        if self.scripts.is_empty() {
            self.console.is_in_script = false;
            self.console.close_output(outcome.is_ok())?;
        }
        outcome
    }

    /// Runs statements and commands until one fails. The last needs no semicolon.
    async fn run_lines(&mut self, text: &str) -> Result<ControlFlow<()>> {
        for line in text.lines() {
            if let Some(entry) = self.add_line(line)
                && Box::pin(self.execute(&entry)).await?.is_break()
            {
                return Ok(ControlFlow::Break(()));
            }
        }
        match std::mem::take(&mut self.pending) {
            rest if rest.is_empty() => Ok(ControlFlow::Continue(())),
            rest => Box::pin(self.execute(&rest)).await,
        }
    }

    /// Returns a command, or a statement once it is whole.
    fn add_line(&mut self, line: &str) -> Option<String> {
        let word = line.trim().trim_end_matches(';');
        if self.pending.is_empty() && word.starts_with('\\') {
            return Some(word.to_owned());
        }
        if self.pending.is_empty() && (word.starts_with('.') || matches!(word, "exit" | "quit" | "help")) {
            return Some(format!(".{}", word.trim_start_matches('.')));
        }
        self.pending.extend([line, "\n"]);
        match is_complete(&self.pending) {
            None => self.pending.clear(),
            Some(true) => return Some(std::mem::take(&mut self.pending).trim_end().to_owned()),
            Some(false) => {}
        }
        None
    }

    async fn execute(&mut self, entry: &str) -> Result<ControlFlow<()>> {
        // The arguments of other commands are split as a shell would, which would take the quotes out of SQL.
        if let Some(sql) = entry.strip_prefix(".follow ").filter(|rest| starts_query(rest)) {
            self.console.close_output(true)?;
            return self.follow(&self.query(sql)?.statements()?).await.map(ControlFlow::Continue);
        }
        if entry.starts_with('.') {
            let (command, arguments) = Command::parse(entry)?;
            return self.command(command, &arguments).await;
        }
        if entry.starts_with('\\') {
            return Err(command::not_psql(entry));
        }
        self.run(self.query(entry)?, &[]).await.map(ControlFlow::Continue)
    }

    /// SQL in a script has the parameters that the top of the script declares.
    fn query(&self, sql: &str) -> Result<Query> {
        self.scripts.last().map_or_else(|| Query::new(sql), |script| Ok(script.with_sql(sql)))
    }

    async fn run(&mut self, query: Query, arguments: &[(String, String)]) -> Result<()> {
        let mut statements = console::statements(query, arguments)?;
        self.console.run(&statements).await?;
        statements.retain(Statement::has_result);
        if !statements.is_empty() {
            self.console.display.appends |= self.console.display.output.is_some();
            self.last = statements;
        }
        Ok(())
    }

    async fn follow(&mut self, statements: &[Statement]) -> Result<()> {
        let outcome = self.console.follow(statements, console::EVERY, false).await;
        self.after_following(outcome)
    }

    /// Ctrl-C is how following is meant to end, so it is no error.
    fn after_following(&mut self, outcome: Result<()>) -> Result<()> {
        outcome.or_else(|error| if error.kind() == ErrorKind::Interrupted { Ok(()) } else { Err(error) })?;
        self.console.display.appends |= self.console.display.output.is_some();
        Ok(())
    }

    /// Results are not kept, since they may be larger than memory. So the query runs again.
    async fn show_last(&mut self) -> Result<()> {
        if self.last.is_empty() {
            return Err(Error::new("no query has given rows yet"));
        }
        let whole = Display { uses_pager: true, output: None, appends: false, ..self.console.display.clone() };
        let usual = std::mem::replace(&mut self.console.display, whole);
        let outcome = self.console.run(&self.last).await;
        self.console.display = usual;
        outcome
    }

    /// A file with dot commands is a script. Any other is a query file, with its parameters.
    async fn read(&mut self, path: &Path, arguments: &[(String, String)]) -> Result<ControlFlow<()>> {
        let query = Query::read(path)?;
        if !query.sql().lines().any(|line| Command::parse(line.trim()).is_ok()) {
            return self.run(query, arguments).await.map(ControlFlow::Continue);
        }
        if self.scripts.len() == READ_DEPTH_MAX {
            return Err(Error::new(format!(
                "{}: .read is nested deeper than the limit of {READ_DEPTH_MAX}",
                path.display()
            )));
        }
        self.script(console::bind(query, arguments)?).await
    }
}

fn starts_query(text: &str) -> bool {
    let word = text.split_whitespace().next().unwrap_or_default().to_lowercase();
    word.starts_with('(') || ["select", "from", "with", "pivot", "summarize"].contains(&word.as_str())
}

fn banner(inputs: &[std::path::PathBuf]) -> String {
    let paint = Paint::of(&io::stdout());
    let name = |path: &std::path::PathBuf| match path.metadata() {
        _ if path.as_os_str() == "-" => "standard input".to_owned(),
        Ok(metadata) if metadata.is_file() => {
            format!("{} ({})", path.display(), indicatif::DecimalBytes(metadata.len()))
        }
        _ => remote::display(path),
    };
    let mut names: Vec<_> = inputs.iter().take(INPUTS_NAMED_MAX).map(name).collect();
    names.extend((inputs.len() > INPUTS_NAMED_MAX).then(|| format!("and {} more", inputs.len() - INPUTS_NAMED_MAX)));
    let opened = if names.is_empty() { "no input yet; add one with .open PATH".to_owned() } else { names.join(", ") };
    let tries = [
        (".report", "what went wrong"),
        (".run slowest-traces", "a saved query; .queries lists them"),
        ("FROM lines LIMIT 5;", "SQL; Tab completes, .help has the rest"),
    ];
    let tries = tries.map(|(entry, meaning)| format!("  {entry:21}{}\n", paint.with(DIM, meaning)));
    format!(
        "{}: {}\n{}",
        paint.with(BOLD, concat!("klogq ", env!("CARGO_PKG_VERSION"))),
        escape::line(&opened),
        tries.concat()
    )
}
