//! What a running statement has to tell besides its rows: notices, progress, and that it waits.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::fmt;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::time::{Duration, Instant};

use parking_lot::Mutex;

/// Something that the user should know about an answer.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Notice {
    level: Level,
    message: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Level {
    Hint,
    Warning,
    Damage,
}

impl Notice {
    /// Whether an input was only partly read, so that the answer may lack rows.
    pub fn is_damage(&self) -> bool {
        self.level == Level::Damage
    }

    pub(crate) fn level(&self) -> Level {
        self.level
    }
}

impl fmt::Display for Notice {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.message)
    }
}

/// Shared by the scans of one session and whoever shows their state.
#[derive(Debug, Default)]
pub(crate) struct Monitor {
    notices: Mutex<Notices>,
    guessed_year: AtomicBool,
    bytes_read: AtomicU64,
    bytes_planned: AtomicU64,
    pipe: Mutex<Pipe>,
}

#[derive(Debug, Default)]
struct Notices {
    waiting: Vec<Notice>,
    seen: HashSet<Notice>,
    /// The hint for each table that a scan read to its end, until a row of it is seen.
    empty_tables: BTreeMap<&'static str, Option<&'static str>>,
}

#[derive(Clone, Copy, Debug, Default)]
enum Pipe {
    #[default]
    Closed,
    OpenSince(Instant),
    Abandoned,
    EndedAt(Instant),
}

impl Monitor {
    pub fn notify(&self, level: Level, message: String) {
        let notice = Notice { level, message };
        let mut notices = self.notices.lock();
        if notices.seen.insert(notice.clone()) {
            notices.waiting.push(notice);
        }
    }

    /// Said once a session, however many files it is true of.
    pub fn guessed_year(&self, file: &str, year: i32) {
        if !self.guessed_year.swap(true, Relaxed) {
            let message =
                format!("{file} does not say its year; guessed {year} from the file's time (set it with --year)");
            self.notify(Level::Hint, message);
        }
    }

    pub fn table_was_read(&self, table: &'static str, hint_if_empty: Option<&'static str>) {
        let mut notices = self.notices.lock();
        let hint = notices.empty_tables.entry(table).or_insert(hint_if_empty);
        *hint = hint.and(hint_if_empty);
    }

    /// The notices since the last call. Damage is told again for each statement that meets it.
    pub fn take_notices(&self) -> Vec<Notice> {
        let mut notices = self.notices.lock();
        notices.seen.retain(|notice| !notice.is_damage());
        let empty = std::mem::take(&mut notices.empty_tables).into_iter().filter_map(|(table, hint)| {
            Some(Notice { level: Level::Hint, message: format!("`{table}` is empty: {}", hint?) })
        });
        std::mem::take(&mut notices.waiting).into_iter().chain(empty).collect()
    }

    /// The notices of damage that have not been taken yet, sorted.
    pub fn damage(&self) -> Vec<String> {
        let notices = self.notices.lock();
        let damage: BTreeSet<_> =
            notices.waiting.iter().filter(|notice| notice.is_damage()).map(Notice::to_string).collect();
        damage.into_iter().collect()
    }

    pub fn will_read(&self, bytes: u64) {
        self.bytes_planned.fetch_add(bytes, Relaxed);
    }

    pub fn did_read(&self, bytes: u64) {
        self.bytes_read.fetch_add(bytes, Relaxed);
    }

    /// The stored bytes read and planned since [`Self::reset_progress`].
    pub fn progress(&self) -> (u64, u64) {
        (self.bytes_read.load(Relaxed), self.bytes_planned.load(Relaxed))
    }

    pub fn reset_progress(&self) {
        self.bytes_read.store(0, Relaxed);
        self.bytes_planned.store(0, Relaxed);
    }

    pub fn pipe_opened(&self) {
        *self.pipe.lock() = Pipe::OpenSince(Instant::now());
    }

    pub fn pipe_ended(&self) {
        *self.pipe.lock() = Pipe::EndedAt(Instant::now());
    }

    /// For how long a pipe has been read without ending.
    pub fn pipe_wait(&self) -> Option<Duration> {
        match *self.pipe.lock() {
            Pipe::OpenSince(since) => Some(since.elapsed()),
            _ => None,
        }
    }

    pub fn is_pipe_abandoned(&self) -> bool {
        matches!(*self.pipe.lock(), Pipe::Abandoned)
    }

    /// Takes Ctrl-C to mean "answer with what came", if a pipe is being read.
    pub fn abandon_pipe(&self) -> bool {
        let mut pipe = self.pipe.lock();
        let (next, taken) = match *pipe {
            Pipe::OpenSince(_) => (Pipe::Abandoned, true),
            // The same keystroke ends the pipe's writer, whose end may reach us first.
            Pipe::EndedAt(then) => (Pipe::Closed, then.elapsed() < Duration::from_millis(200)),
            other => (other, false),
        };
        *pipe = next;
        taken
    }
}
