//! The shell: statements and dot commands, typed or piped.

mod command;
mod complete;
mod edit;
mod editor;
mod highlight;
mod obey;
mod script;
mod values;

use std::io::{self, IsTerminal, Read};
use std::ops::ControlFlow;

use rustyline::error::ReadlineError;

#[cfg(test)]
pub use self::command::COMMANDS;
use self::command::Command;
use self::editor::Editor;
use crate::console::{self, Console, Display, Sink, say_error};
use crate::engine::Statement;
use crate::error::{Context, Error, ErrorKind, Result};
use crate::output::escape;
use crate::output::style::{BOLD, DIM, Paint};
use crate::query::Query;
use crate::query::script::{Entry, Splitter};
use crate::storage::remote;

pub const HINT: &str = "See all with .last";
const INPUTS_NAMED_MAX: usize = 3;

pub struct Shell<'a> {
    console: &'a mut Console,
    /// The files that are running, outermost first, with the values of their parameters.
    scripts: Vec<Query>,
    /// The statements that `.last` runs again.
    last: Vec<Statement>,
    /// The last SQL that was tried, which `.edit` opens.
    draft: Option<Query>,
}

/// Takes statements from the keyboard, or from standard input if that is not the log.
pub async fn run(console: &mut Console) -> Result<()> {
    let log_is_piped = console.session.catalog().input_names().iter().any(|name| name.as_os_str() == "-");
    let mut shell = Shell::new(console);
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
        shell.start_up().await?;
        return shell.file(Query::of_file("standard input", &script)?).await.map(drop);
    }
    shell.interact().await
}

/// Runs a file that has commands of the shell.
pub async fn run_script(console: &mut Console, script: Query) -> Result<()> {
    Shell::new(console).file(script).await.map(drop)
}

impl<'a> Shell<'a> {
    fn new(console: &'a mut Console) -> Self {
        Self { console, scripts: Vec::new(), last: Vec::new(), draft: None }
    }

    async fn interact(&mut self) -> Result<()> {
        let mut editor = Editor::new()?;
        if io::stdout().is_terminal() {
            Sink::stdout()?.put(&banner(&self.console.session.catalog().input_names()))?;
        }
        self.start_up().await.unwrap_or_else(|error| say_error(&error));
        let mut splitter = Splitter::default();
        loop {
            editor.learn(&self.console.session, splitter.pending()).await;
            let typed = match editor.read(if splitter.pending().is_empty() { "klogq> " } else { "  ...> " }) {
                Ok(typed) => typed,
                Err(ReadlineError::Interrupted) => {
                    splitter = Splitter::default();
                    continue;
                }
                Err(ReadlineError::Eof) => return Ok(()),
                Err(error) => return Err(Error::new(format!("the terminal: {error}"))),
            };
            // A paste may bring many lines at once.
            for entry in typed.lines().filter_map(|line| splitter.add(line)) {
                let (Entry::Command(text) | Entry::Sql(text)) = &entry;
                editor.remember(text.trim_start());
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

    async fn execute(&mut self, entry: &Entry) -> Result<ControlFlow<()>> {
        let line = match entry {
            Entry::Sql(sql) => return self.run(self.query(sql)?).await.map(ControlFlow::Continue),
            Entry::Command(line) if line.starts_with('\\') => return Err(command::not_psql(line)),
            Entry::Command(line) => line,
        };
        // The arguments of other commands are split as a shell would, which would take the quotes out of SQL.
        match line.split_once(' ').filter(|(_, rest)| starts_query(rest)) {
            Some((".follow", sql)) => {
                self.console.close_output(true)?;
                self.follow(&self.query(sql)?.statements()?).await.map(ControlFlow::Continue)
            }
            Some((".chart", sql)) => {
                self.last = self.query(sql)?.statements()?;
                self.command(Command::Chart, &[]).await
            }
            _ => {
                let (command, arguments) = Command::parse(line)?;
                self.command(command, &arguments).await
            }
        }
    }

    /// SQL in a script has the parameters that the top of the script declares.
    fn query(&self, sql: &str) -> Result<Query> {
        self.scripts.last().map_or_else(|| Query::new(sql), |script| Ok(script.with_sql(sql)))
    }

    async fn run(&mut self, query: Query) -> Result<()> {
        let mut statements = self.draft.insert(query).statements()?;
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

    /// Shows the last result in another way. Results are not kept, since they may be larger than
    /// memory. So the query runs again.
    async fn show_last(&mut self, way: Display) -> Result<()> {
        if self.last.is_empty() {
            return Err(Error::new("no query has given rows yet"));
        }
        let usual = std::mem::replace(&mut self.console.display, Display { output: None, appends: false, ..way });
        let outcome = self.console.run(&self.last).await;
        self.console.display = usual;
        outcome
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
