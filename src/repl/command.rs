//! The dot commands.

use std::ops::ControlFlow;
use std::path::{Path, PathBuf};

use super::Shell;
use crate::console::{self, Sink};
use crate::error::{Error, Result};
use crate::output::{Expanded, Format, escape};
use crate::suggest::did_you_mean;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Command {
    Help,
    Tables,
    Schema,
    Functions,
    Open,
    Report,
    Queries,
    Run,
    Read,
    Last,
    Follow,
    Show,
    Export,
    Format,
    Output,
    MaxRows,
    Expanded,
    Pager,
    Timer,
    Quit,
}

/// Every command, with its name, its arguments and what it does.
pub const COMMANDS: [(Command, &str, &str, &str); 20] = [
    (Command::Help, ".help", "", "Show this list"),
    (Command::Tables, ".tables", "", "List the tables"),
    (Command::Schema, ".schema", "[TABLE]...", "Describe the columns"),
    (Command::Functions, ".functions", "", "List the functions that klogq adds to SQL"),
    (Command::Open, ".open", "INPUT...", "Add inputs"),
    (Command::Report, ".report", "[--all] [FILE.html]", "Say what went wrong"),
    (Command::Queries, ".queries", "[NAME]", "List the saved queries, or print one"),
    (Command::Run, ".run", "QUERY [NAME=VALUE]...", "Run a saved query or a .sql file"),
    (Command::Read, ".read", "FILE [NAME=VALUE]...", "Run the statements and commands in a file"),
    (Command::Last, ".last", "", "Run the last query again, and show all of it in $PAGER"),
    (Command::Follow, ".follow", "[SQL|QUERY|report]", "Follow a query, by default the last, until Ctrl-C"),
    (Command::Show, ".show", "FILE:LINE|RECORD_ID", "Show a record among its neighbours"),
    (Command::Export, ".export", "DIR [TABLE]...", "Write tables as Parquet"),
    (Command::Format, ".format", "table|csv|tsv|json|jsonl|markdown", "Set the format of results"),
    (Command::Output, ".output", "[FILE]", "Send results to a file, or back to the screen"),
    (Command::MaxRows, ".maxrows", "N", "Show at most N rows of a table; 0 for all"),
    (Command::Expanded, ".expanded", "on|off|auto", "Show one field a line"),
    (Command::Pager, ".pager", "on|off", "Show whole results in $PAGER"),
    (Command::Timer, ".timer", "on|off", "Say how long each statement took"),
    (Command::Quit, ".quit", "", "Leave; so does Ctrl-D"),
];

impl Command {
    pub fn parse(line: &str) -> Result<(Self, Vec<String>)> {
        let words =
            shlex::split(line).ok_or_else(|| Error::usage("a quote is not closed, or the line ends in a backslash"))?;
        let mut words = words.into_iter();
        let name = words.next().unwrap_or_default();
        // SQLite's and DuckDB's names for the same commands work too.
        let name = match name.as_str() {
            ".exit" | ".q" => ".quit",
            ".mode" => ".format",
            other => other,
        };
        let unknown = || {
            Error::new(format!(
                "there is no command `{name}`.{} .help lists them",
                did_you_mean(name, COMMANDS.iter().map(|known| known.1))
            ))
        };
        Ok((COMMANDS.iter().find(|known| known.1 == name).ok_or_else(unknown)?.0, words.collect()))
    }

    fn usage(self) -> Error {
        let (_, name, arguments, _) = COMMANDS[self as usize];
        Error::new(format!("write: {name} {arguments}"))
    }
}

impl Shell<'_> {
    pub(super) async fn command(&mut self, command: Command, arguments: &[String]) -> Result<ControlFlow<()>> {
        let console = &mut *self.console;
        let words: Vec<_> = arguments.iter().map(String::as_str).collect();
        let stdout = Sink::stdout()?;
        if matches!(command, Command::Output | Command::Follow) {
            console.close_output(true)?;
        }
        let paint = stdout.paint();
        let width = stdout.width();
        match (command, &words[..]) {
            (Command::Quit, _) => return Ok(ControlFlow::Break(())),
            (Command::Help, _) => stdout.put(&help())?,
            (Command::Tables, []) => stdout.put(&console::tables(&console.session.begin(), width))?,
            (Command::Schema, _) => {
                stdout.put(&console::schema(&console.session.begin(), arguments, paint, width).await?)?
            }
            (Command::Functions, []) => stdout.put(&console::functions(width))?,
            (Command::Queries, []) => stdout.put(&console::queries(width))?,
            (Command::Queries, [name]) => {
                stdout.put(&super::highlight::sql(&escape::lines(console::find_query(name)?.sql()), paint))?
            }
            (Command::Open, [_, ..]) => {
                words.iter().try_for_each(|input| console.session.catalog().inputs.lock().add(&path(input)))?
            }
            (Command::Report, ["--all", page @ ..] | page) if page.len() <= 1 => {
                console.report(page.first().map(|page| path(page)).as_deref(), words.contains(&"--all")).await?;
            }
            (Command::Run, [name, rest @ ..]) => {
                self.run(console::find_query(&path(name).to_string_lossy())?, &parameters(rest)?).await?
            }
            (Command::Read, [file, rest @ ..]) => return self.read(&path(file), &parameters(rest)?).await,
            (Command::Last, []) => self.show_last().await?,
            (Command::Follow, []) if self.last.is_empty() => return Err(command.usage()),
            (Command::Follow, []) => self.follow(&self.last.clone()).await?,
            (Command::Follow, ["report" | ".report", all @ ..]) if matches!(all, [] | ["--all"]) => {
                let outcome = console.follow_report(!all.is_empty(), console::EVERY, None).await;
                self.after_following(outcome.map(drop))?;
            }
            (Command::Follow, [name, rest @ ..]) => {
                let query = console::find_query(&path(name).to_string_lossy())?;
                self.follow(&console::statements(query, &parameters(rest)?)?).await?;
            }
            (Command::Show, [target]) => console.show(target, 3).await?,
            (Command::Export, [directory, tables @ ..]) => {
                let tables: Vec<_> = tables.iter().flat_map(|list| list.split(',')).map(str::to_owned).collect();
                console.export(&path(directory), &tables).await?;
            }
            _ => set(&mut console.display, command, &words)?,
        }
        Ok(ControlFlow::Continue(()))
    }
}

fn set(display: &mut console::Display, command: Command, words: &[&str]) -> Result<()> {
    match (command, words) {
        (Command::Format, ["box" | "duckbox" | "table"]) => (display.format, display.expanded) = (None, Expanded::Auto),
        (Command::Format, ["line"]) => (display.format, display.expanded) = (None, Expanded::On),
        (Command::Format, [name]) => {
            let format =
                Format::named(name).filter(|format| *format != Format::Parquet).ok_or_else(|| command.usage())?;
            display.format = Some(format);
        }
        (Command::Output, [] | ["stdout"]) => (display.output, display.appends) = (None, false),
        (Command::Output, [file]) => {
            // The file's extension takes precedence over a format that was set for the screen.
            let format = display.format.filter(|_| Format::of_path(Path::new(file)).is_none());
            let next = console::Display { output: Some(path(file)), appends: false, format, ..display.clone() };
            *display = next.format().map(|_| next)?;
        }
        (Command::MaxRows, [rows]) => display.rows_max = rows.parse().map_err(|_| command.usage())?,
        (Command::Expanded, ["on"] | []) => display.expanded = Expanded::On,
        (Command::Expanded, ["off"]) => display.expanded = Expanded::Off,
        (Command::Expanded, ["auto"]) => display.expanded = Expanded::Auto,
        (Command::Pager, ["on" | "off"] | []) => display.uses_pager = words != ["off"],
        (Command::Timer, ["on" | "off"] | []) => display.shows_time = words != ["off"],
        _ => return Err(command.usage()),
    }
    Ok(())
}

fn help() -> String {
    let lines =
        COMMANDS.map(|(_, name, arguments, meaning)| format!("{:42}{meaning}\n", format!("{name} {arguments}")));
    format!(
        "{}\nSQL ends with a semicolon. Tab completes, Ctrl-R searches the history, Ctrl-C stops a query.\n",
        lines.concat()
    )
}

fn parameters(words: &[&str]) -> Result<Vec<(String, String)>> {
    words.iter().filter(|word| **word != "-p").map(|word| console::split_argument(word).map_err(Error::new)).collect()
}

fn path(word: &str) -> PathBuf {
    word.strip_prefix("~/").zip(std::env::home_dir()).map_or_else(|| word.into(), |(rest, home)| home.join(rest))
}

/// The error for one of psql's backslash commands, which names the dot command to use.
pub fn not_psql(line: &str) -> Error {
    let mut words = line.split_whitespace();
    let name = words.next().unwrap_or_default();
    let ours = match (name.trim_end_matches(['+', 'S']), words.next()) {
        ("\\d" | "\\dt" | "\\dv" | "\\l", None) => ".tables",
        ("\\d" | "\\dt" | "\\dv", Some(_)) => ".schema TABLE",
        ("\\df", _) => ".functions",
        ("\\q", _) => ".quit",
        ("\\x" | "\\G", _) => ".expanded",
        ("\\timing", _) => ".timer",
        ("\\i", _) => ".read FILE",
        ("\\o", _) => ".output FILE",
        ("\\c", _) => ".open INPUT",
        ("\\pset" | "\\a", _) => ".format",
        _ => ".help",
    };
    Error::usage(format!("there is no command `{name}`; commands start with a dot here. Try {ours}"))
}
