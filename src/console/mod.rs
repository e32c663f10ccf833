//! Running work for someone at a terminal: results to standard output, all else to standard
//! error, and Ctrl-C heard throughout. The commands and the shell both work through this.

mod listing;
mod show;
mod watch;

use std::path::{Path, PathBuf};
use std::time::Instant;

use futures::StreamExt;

pub use self::listing::{functions, queries, schema, tables};
pub use self::show::split_place;
pub use self::watch::{Watcher, say_error};
use crate::engine::{Session, Statement};
use crate::error::{Context, Error, Result};
use crate::output::grid::count;
use crate::output::style::Paint;
use crate::output::{Expanded, Format, Printer, Sink, TableOptions};
use crate::report::{self, Report};

/// How results are shown.
#[derive(Clone, Debug, Default)]
pub struct Display {
    /// `None` leaves it to the name of `output`.
    pub format: Option<Format>,
    pub output: Option<PathBuf>,
    /// Whether `output` already has a result, which the next one follows.
    pub appends: bool,
    pub is_exact: bool,
    /// On a terminal; 0 for all.
    pub rows_max: usize,
    pub expanded: Expanded,
    pub uses_pager: bool,
    pub shows_time: bool,
    /// How to see what a table left out.
    pub hint: &'static str,
}

pub struct Console {
    pub session: Session,
    pub display: Display,
    pub watcher: Watcher,
}

impl Display {
    pub fn format(&self) -> Result<Format> {
        match (self.format, &self.output) {
            (Some(format), _) => Ok(format),
            (None, Some(path)) if path.extension().is_some() => Format::of_path(path).ok_or_else(|| {
                Error::usage(format!("{}: the name gives no format; end it in .csv, .tsv, .json, .jsonl, .md, .parquet or .txt, or set the format", path.display()))
            }),
            (None, _) => Ok(Format::Table),
        }
    }
}

impl Console {
    /// Runs the statements, and prints each result.
    pub async fn run(&self, statements: &[Statement]) -> Result<()> {
        let format = self.display.format()?;
        let results = statements.iter().filter(|statement| statement.has_result()).count();
        if format.holds_one_result() && results + usize::from(self.display.appends && results > 0) > 1 {
            return Err(Error::usage(format!(
                "{} holds one result, and there are several; run them apart, or use jsonl or csv",
                format.name()
            )));
        }
        if statements.is_empty() {
            return Err(Error::new("there is no SQL statement to run"));
        }
        self.work(async {
            let mut sink = None;
            for statement in statements {
                if let Some((query, path)) =
                    statement.as_plain_copy().filter(|(_, path)| !crate::input::remote::is_url(path))
                {
                    self.copy(&query, &path).await?;
                } else if statement.has_result() {
                    let follows = sink.is_some();
                    let sink = match &mut sink {
                        Some(sink) => sink,
                        none => none.insert(self.sink().await?),
                    };
                    self.print(statement, sink, format, follows).await?;
                } else {
                    self.session.carry_out(statement).await?;
                }
            }
            sink.map_or(Ok(()), Sink::finish)
        })
        .await
    }

    pub async fn export(&self, target: &Path, tables: &[String]) -> Result<()> {
        let counts = self.work(crate::export::write(&self.session, target, tables)).await?;
        let counts: Vec<_> =
            counts.iter().map(|(table, rows)| format!("{table} {}", crate::output::grid::grouped(*rows))).collect();
        self.watcher.tell(&format!(
            "wrote {} to {}: {}",
            count(counts.len(), "table"),
            target.display(),
            counts.join(", ")
        ));
        Ok(())
    }

    /// Prints the report, writes its page if `html` is given, and returns it.
    pub async fn report(&self, html: Option<&Path>) -> Result<Report> {
        let page = self.display.output.as_deref().filter(|path| {
            self.display.format.is_none() && path.extension().is_some_and(|extension| extension == "html")
        });
        let format = page.map_or_else(|| report::Style::of(self.display.format()?).map(Some), |_| Ok(None))?;
        let place = |path: &Path| std::path::absolute(path).ok();
        if html.is_some_and(|html| page.is_some() || self.display.output.as_deref().map(place) == Some(place(html))) {
            return Err(Error::usage("--html and --output would write one page or one file twice; leave one out"));
        }
        let html = html.or(page);
        let report = self.work(Report::of(&self.session, html.is_some())).await?;
        if let Some(path) = html {
            self.session.protect_inputs(path).await?;
            Sink::file(path)?.put(&report.html()?)?;
        }
        if let Some(style) = format {
            // The verdict stands whether or not anyone reads it.
            match self.put(|paint, width| report.render(style, paint, width)).await {
                Err(error) if error.kind() != crate::error::Kind::ClosedPipe => return Err(error),
                _ => {}
            }
        }
        Ok(report)
    }

    /// Writes text that is made for the terminal's colour and width, if it goes to one.
    pub async fn put(&self, text: impl FnOnce(Paint, Option<usize>) -> String) -> Result<()> {
        let sink = self.sink().await?;
        let text = text(Paint::new(sink.width().is_some()), sink.width());
        sink.put(&text)
    }

    /// One piece of work, on the files as they are now.
    pub async fn work<T>(&self, work: impl Future<Output = Result<T>>) -> Result<T> {
        self.session.catalog.refresh();
        let started = Instant::now();
        let outcome = self.watcher.watch(&self.session.catalog.monitor, work).await;
        if self.display.shows_time {
            self.watcher.tell(&format!("{:.3} s", started.elapsed().as_secs_f64()));
        }
        outcome
    }

    async fn sink(&self) -> Result<Sink> {
        let Some(path) = &self.display.output else {
            let stdout = Sink::stdout()?;
            return if self.display.uses_pager && stdout.width().is_some() { Sink::pager() } else { Ok(stdout) };
        };
        if self.display.appends {
            return Sink::append(path);
        }
        self.session.protect_inputs(path).await?;
        Sink::file(path)
    }

    async fn copy(&self, query: &Statement, path: &Path) -> Result<()> {
        let format = Display { output: Some(path.to_owned()), ..Display::default() }.format()?;
        self.session.protect_inputs(path).await?;
        let mut sink = Sink::file(path)?;
        let rows =
            self.print(query, &mut sink, if format == Format::Table { Format::Csv } else { format }, false).await?;
        sink.finish()?;
        self.watcher.tell(&format!("wrote {} to {}", count(rows, "row"), path.display()));
        Ok(())
    }

    async fn print(&self, statement: &Statement, sink: &mut Sink, format: Format, follows: bool) -> Result<usize> {
        let Display { rows_max, expanded, hint, is_exact, .. } = self.display;
        let (name, width, is_seen) = (sink.name().to_owned(), sink.width(), sink.is_seen());
        let rows_max = width.and(Some(rows_max).filter(|&rows| rows > 0));
        let table = TableOptions { width, rows_max, expanded, paint: Paint::new(width.is_some()), hint };
        let mut batches = self.session.execute(statement).await?;
        let explain = |error| statement.explain(&error);
        // Nothing is printed for a query that fails before its first row.
        let mut next = batches.next().await.transpose().map_err(explain)?;
        if is_seen && (format != Format::Table || rows_max.is_none()) {
            self.watcher.clear_progress();
        }
        if follows && matches!(format, Format::Table | Format::Markdown) {
            writeln!(sink.writer()).about(&name)?;
        }
        let (mut printer, mut rows) =
            (Printer::new(sink.writer(), &batches.schema(), format, table, is_exact).about(&name)?, 0);
        while let Some(batch) = next {
            rows += batch.num_rows();
            printer.write(&batch).about(&name)?;
            // Rows may always be ready, and Ctrl-C is heard only when this gives way.
            tokio::task::yield_now().await;
            next = batches.next().await.transpose().map_err(explain)?;
        }
        self.watcher.clear_progress();
        printer.finish().about(&name).map(|()| rows)
    }
}
