//! Standard error and Ctrl-C while work runs.

use std::cell::{Cell, RefCell};
use std::io::{self, IsTerminal, Write};
use std::pin::pin;
use std::time::{Duration, Instant};

use anstyle::Style;
use indicatif::{ProgressBar, ProgressStyle};
use tokio::signal::unix::{SignalKind, signal};

use crate::error::{Context, Error, Result};
use crate::monitor::{Level, Monitor};
use crate::output::escape;
use crate::output::style::{DIM, Paint, RED, YELLOW};

const TICK: Duration = Duration::from_millis(100);
const PATIENCE: Duration = Duration::from_secs(1);
/// Of one level, for one piece of work.
const NOTICES_MAX: usize = 20;

#[derive(Default)]
pub struct Watcher {
    is_quiet: bool,
    saw_damage: Cell<bool>,
    progress: RefCell<Progress>,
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

    /// Runs `work` until it ends or Ctrl-C drops it, and then says what came up.
    pub async fn watch<T>(&self, monitor: &Monitor, work: impl Future<Output = Result<T>>) -> Result<T> {
        let mut interrupts = signal(SignalKind::interrupt()).about("Ctrl-C")?;
        let (mut work, started, mut said_waiting) = (pin!(work), Instant::now(), false);
        monitor.reset_progress();
        self.progress.take();
        let outcome = loop {
            tokio::select! {
                biased;
                _ = interrupts.recv() => if !monitor.abandon_pipe() {
                    break Err(Error::interrupted());
                },
                outcome = &mut work => break outcome,
                () = tokio::time::sleep_until((started + TICK * (started.elapsed().div_duration_f32(TICK) as u32 + 1)).into()) => match monitor.pipe_wait() {
                    Some(wait) if wait > PATIENCE && !std::mem::replace(&mut said_waiting, true) => {
                        self.tell("waiting for the pipe to end; Ctrl-C answers with what has come");
                    }
                    None if started.elapsed() > PATIENCE => self.show_progress(monitor.progress()),
                    _ => {}
                },
            }
        };
        self.clear_progress();
        self.say_notices(monitor, outcome.is_ok());
        outcome
    }

    /// For the rest of this piece of work.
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
                ProgressBar::new(planned).with_style(style.expect("the template is valid")).with_elapsed(PATIENCE),
            );
        }
        if let Progress::Shown(bar) = &*progress {
            bar.set_length(planned);
            bar.set_position(read.min(planned));
            bar.tick();
        }
    }

    fn say_notices(&self, monitor: &Monitor, has_answer: bool) {
        let notices = monitor.take_notices();
        self.saw_damage.set(self.saw_damage() || notices.iter().any(crate::Notice::is_damage));
        // Damage changes the answer, so it is told even to those who asked for quiet.
        for (level, label, style, is_told) in [
            (Level::Hint, "note", DIM, !self.is_quiet && has_answer),
            (Level::Warning, "warning", YELLOW, !self.is_quiet),
            (Level::Damage, "warning", RED, true),
        ] {
            let mut messages: Vec<_> =
                notices.iter().filter(|notice| is_told && notice.level() == level).map(ToString::to_string).collect();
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

/// A closed standard error is nothing that could be reported.
fn say(label: Option<&str>, style: Style, message: &str) {
    let paint = Paint::new(io::stderr().is_terminal());
    let _ = match label {
        Some(label) => writeln!(io::stderr(), "{} {message}", paint.with(style, format!("{label}:"))),
        None => writeln!(io::stderr(), "{}", paint.with(style, message)),
    };
}
