//! Showing progress and notices on standard error while work runs, and stopping it on Ctrl-C.

use std::cell::{Cell, RefCell};
use std::collections::HashSet;
use std::io::{self, IsTerminal, Write};
use std::pin::pin;
use std::time::{Duration, Instant};

use anstyle::Style;
use indicatif::{ProgressBar, ProgressStyle};
use tokio::signal::unix::{SignalKind, signal};

use crate::error::{Context, Error, ErrorKind, Result};
use crate::monitor::{Level, Monitor, Notice};
use crate::output::escape;
use crate::output::style::{DIM, RED, YELLOW};

const TICK: Duration = Duration::from_millis(100);
/// Work that ends within this time shows no progress.
const QUIET_START: Duration = Duration::from_secs(1);
/// At most this many notices of each level are shown for one piece of work.
const NOTICES_MAX: usize = 20;

#[derive(Default)]
pub struct Watcher {
    is_quiet: bool,
    saw_damage: Cell<bool>,
    progress: RefCell<Progress>,
    /// The notices of this piece of work, which the rounds of a followed query would repeat.
    said: RefCell<HashSet<Notice>>,
}

#[derive(Default)]
enum Progress {
    #[default]
    NotYet,
    Shown(ProgressBar),
    Over,
}

impl Watcher {
    pub fn new(is_quiet: bool) -> Self {
        Self { is_quiet, ..Self::default() }
    }

    /// Whether any input so far was only partly read.
    pub fn saw_damage(&self) -> bool {
        self.saw_damage.get()
    }

    /// Says something that is not a result, unless told to be quiet.
    pub fn tell(&self, message: &str) {
        if !self.is_quiet {
            say(None, DIM, &escape::line(message));
        }
    }

    pub fn warn(&self, message: &str) {
        if !self.is_quiet {
            say(Some("warning"), YELLOW, &escape::line(message));
        }
    }

    /// Runs `work` until it ends or Ctrl-C drops it, and then prints its notices.
    pub async fn watch<T>(&self, monitor: &Monitor, work: impl Future<Output = Result<T>>) -> Result<T> {
        let mut interrupts = signal(SignalKind::interrupt()).about("Ctrl-C")?;
        let mut work = pin!(work);
        let started = Instant::now();
        let mut ticks = tokio::time::interval(TICK);
        let mut said_waiting = false;
        monitor.reset_progress();
        self.progress.take();
        self.said.take();
        let outcome = loop {
            tokio::select! {
                biased;
                _ = interrupts.recv() => if !monitor.abandon_pipe() {
                    break Err(Error::of_kind(ErrorKind::Interrupted, "interrupted"));
                },
                outcome = &mut work => break outcome,
                _ = ticks.tick() => match monitor.pipe_wait() {
                    Some(wait) if wait > QUIET_START && !std::mem::replace(&mut said_waiting, true) => {
                        self.tell("waiting for the pipe to end; press Ctrl-C to run on what has arrived so far");
                    }
                    None if started.elapsed() > QUIET_START => self.show_progress(monitor.progress()),
                    _ => {}
                },
            }
        };
        self.clear_progress();
        self.say_notices(monitor, outcome.is_ok());
        outcome
    }

    /// Hides the progress bar for the rest of this piece of work.
    pub fn clear_progress(&self) {
        if let Progress::Shown(bar) = self.progress.replace(Progress::Over) {
            bar.finish_and_clear();
        }
    }

    fn show_progress(&self, (read, planned): (u64, u64)) {
        let mut progress = self.progress.borrow_mut();
        if matches!(*progress, Progress::NotYet) && !self.is_quiet && io::stderr().is_terminal() {
            let style =
                ProgressStyle::with_template("{spinner} {bar:30} {decimal_bytes} of {decimal_total_bytes}, {elapsed}");
            *progress = Progress::Shown(
                ProgressBar::new(planned).with_style(style.expect("the template is valid")).with_elapsed(QUIET_START),
            );
        }
        if let Progress::Shown(bar) = &*progress {
            bar.set_length(planned);
            bar.set_position(read.min(planned));
            bar.tick();
        }
    }

    pub fn say_notices(&self, monitor: &Monitor, has_answer: bool) {
        let mut notices = monitor.take_notices();
        notices.retain(|notice| self.said.borrow_mut().insert(notice.clone()));
        self.saw_damage.set(self.saw_damage() || notices.iter().any(Notice::is_damage));
        // Damaged input changes the answer, so it is reported even with --quiet.
        for (level, label, style, is_shown) in [
            (Level::Hint, "note", DIM, !self.is_quiet && has_answer),
            (Level::Warning, "warning", YELLOW, !self.is_quiet),
            (Level::Damage, "warning", RED, true),
        ] {
            let mut messages: Vec<_> =
                notices.iter().filter(|notice| is_shown && notice.level() == level).map(ToString::to_string).collect();
            messages.sort();
            messages.iter().take(NOTICES_MAX).for_each(|message| say(Some(label), style, &escape::line(message)));
            if messages.len() > NOTICES_MAX {
                say(
                    Some(label),
                    style,
                    &format!("and {} more; the table `files` has a row for each file", messages.len() - NOTICES_MAX),
                );
            }
        }
    }
}

pub fn say_error(error: &Error) {
    // Only the lines that point into the SQL are ours. Any other newline came from a name.
    let text = error.to_string();
    let (message, pointer) =
        text.split_at(text.find("\n  ").filter(|&at| text[at..].ends_with('^')).unwrap_or(text.len()));
    say(Some("error"), RED, &format!("{}{}", escape::line(message), escape::lines(pointer)));
}

/// A failure to write is ignored, since there is nowhere left to report it.
fn say(label: Option<&str>, style: Style, message: &str) {
    let _ = match label {
        Some(label) => writeln!(anstream::stderr(), "{style}{label}:{style:#} {message}"),
        None => writeln!(anstream::stderr(), "{style}{message}{style:#}"),
    };
}
