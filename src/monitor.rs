//! What a running statement reports besides its rows: notices, progress, and whether it is waiting for a pipe.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::fmt;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use serde::{Deserialize, Serialize};

/// Something that the user should know about an answer.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Notice {
    level: Level,
    message: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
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

    #[cfg(feature = "cli")]
    pub(crate) fn level(&self) -> Level {
        self.level
    }
}

impl fmt::Display for Notice {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.message)
    }
}

/// The state that the scans of a session write, and that the terminal or the caller reads.
#[derive(Debug, Default)]
pub(crate) struct Monitor {
    notices: Mutex<Notices>,
    bytes_read: AtomicU64,
    bytes_planned: AtomicU64,
    pipe: Mutex<Pipe>,
    has_seen_record: AtomicBool,
    has_missed_input: AtomicBool,
}

#[derive(Debug, Default)]
struct Notices {
    waiting: Vec<Notice>,
    seen: HashSet<Notice>,
    /// The notice about the first file whose year was guessed.
    guessed_year: Option<String>,
    /// The tables and columns that a statement read and an export lacks, by export.
    missing: BTreeMap<String, BTreeSet<String>>,
    /// For each table that was scanned, the hint to give. It is `None` once any scan has found a row.
    empty_tables: BTreeMap<&'static str, Option<&'static str>>,
    /// How many secret values were masked in each record, by its id. A record may be read more than once.
    masked: BTreeMap<i64, usize>,
    strays: Strays,
}

/// The files of a directory or a bundle that were of no use. They are reported together, since there may be thousands.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
struct Strays {
    skipped: BTreeSet<String>,
    /// The warning about each log whose text is mostly not understood.
    not_understood: BTreeSet<String>,
}

impl Strays {
    fn notice(&self) -> Option<(Level, String)> {
        let skipped = format!("{} files are not logs, and were skipped", self.skipped.len());
        Some(match (self.not_understood.first(), self.not_understood.len()) {
            (None, _) if self.skipped.len() < 2 => return None,
            (None, _) => (Level::Hint, format!("{skipped}; the table `files` lists them")),
            (Some(only), 1) => (Level::Warning, only.clone()),
            (Some(first), count) => {
                let skipped = if self.skipped.len() < 2 { String::new() } else { format!("{skipped}. ") };
                (
                    Level::Warning,
                    format!(
                        "{skipped}{count} files are mostly not understood, as the table `files` shows. One is {first}"
                    ),
                )
            }
        })
    }
}

/// The notices that a worker passes on to its coordinator.
#[cfg(feature = "cluster")]
#[derive(Serialize, Deserialize)]
pub(crate) struct Relayed {
    notices: Vec<(Level, String)>,
    guessed_year: Option<String>,
    missing: BTreeMap<String, BTreeSet<String>>,
    masked: BTreeMap<i64, usize>,
    strays: Strays,
}

#[derive(Clone, Copy, Debug, Default)]
enum Pipe {
    #[default]
    Closed,
    OpenSince(Instant),
    Abandoned,
    EndedAt(Instant),
}

#[cfg_attr(not(feature = "cli"), expect(dead_code, reason = "only a terminal shows progress and takes Ctrl-C"))]
impl Monitor {
    pub fn notify(&self, level: Level, message: String) {
        let notice = Notice { level, message };
        let mut notices = self.notices.lock();
        if notices.seen.insert(notice.clone()) {
            notices.waiting.push(notice);
        }
    }

    /// Adds a notice about the SQL of the current statement, even if an earlier statement got the same.
    pub fn advise(&self, level: Level, message: String) {
        let notice = Notice { level, message };
        let waiting = &mut self.notices.lock().waiting;
        if !waiting.contains(&notice) {
            waiting.push(notice);
        }
    }

    /// Notes that a year was guessed. This is reported once a session, for the first such file.
    pub fn guessed_year(&self, file: &str, year: i32) {
        self.notify_of_guess(format!(
            "{file} does not say its year; guessed {year} from the file's time (set it with --year)"
        ));
    }

    fn notify_of_guess(&self, message: String) {
        let first = self.notices.lock().guessed_year.get_or_insert(message).clone();
        self.notify(Level::Hint, first);
    }

    /// A copy of the notices so far, if there are any. A table that is empty here may have rows on
    /// another worker, so those hints are left out.
    #[cfg(feature = "cluster")]
    pub fn for_relay(&self) -> Option<Relayed> {
        let Notices { waiting, guessed_year, missing, masked, strays, .. } = &*self.notices.lock();
        let others = waiting.iter().filter(|notice| Some(&notice.message) != guessed_year.as_ref());
        let has_strays = !strays.skipped.is_empty() || !strays.not_understood.is_empty();
        (!waiting.is_empty() || !missing.is_empty() || !masked.is_empty() || has_strays).then(|| Relayed {
            notices: others.map(|notice| (notice.level, notice.message.clone())).collect(),
            guessed_year: guessed_year.clone(),
            missing: missing.clone(),
            masked: masked.clone(),
            strays: strays.clone(),
        })
    }

    #[cfg(feature = "cluster")]
    pub fn relay(&self, Relayed { notices, guessed_year, missing, masked, strays }: Relayed) {
        strays.skipped.iter().for_each(|file| self.skipped(file));
        strays.not_understood.into_iter().for_each(|warning| self.not_understood(warning));
        masked.into_iter().for_each(|(record_id, secrets)| self.masked(record_id, secrets));
        notices.into_iter().for_each(|(level, message)| self.notify(level, message));
        guessed_year.into_iter().for_each(|message| self.notify_of_guess(message));
        for (export, names) in missing {
            names.into_iter().for_each(|name| self.export_lacks(&export, name));
        }
    }

    /// Notes that a file which the user did not name is not a log.
    pub fn skipped(&self, file: &str) {
        self.notices.lock().strays.skipped.insert(file.to_owned());
    }

    pub fn not_understood(&self, warning: String) {
        self.notices.lock().strays.not_understood.insert(warning);
    }

    pub fn masked(&self, record_id: i64, secrets: usize) {
        let mut notices = self.notices.lock();
        let known = notices.masked.entry(record_id).or_default();
        *known = secrets.max(*known);
    }

    /// Notes that a table or a column was read from an export that does not have it.
    pub fn export_lacks(&self, export: &str, what: String) {
        self.notices.lock().missing.entry(export.to_owned()).or_default().insert(what);
    }

    /// Notes that a scan of a whole table found its first row (`None`), or ended without any.
    pub fn table_was_read(&self, table: &'static str, hint_if_empty: Option<&'static str>) {
        let mut notices = self.notices.lock();
        let hint = notices.empty_tables.entry(table).or_insert(hint_if_empty);
        *hint = hint.and(hint_if_empty);
    }

    /// Returns the notices since the last call. Most are given once a session, but those about damaged
    /// input or about the SQL are repeated for each statement that they apply to.
    pub fn take_notices(&self) -> Vec<Notice> {
        let strays = self.notices.lock().strays.notice();
        strays.into_iter().for_each(|(level, message)| self.notify(level, message));
        let mut notices = self.notices.lock();
        notices.seen.retain(|notice| !notice.is_damage());
        let empty = std::mem::take(&mut notices.empty_tables).into_iter().filter_map(|(table, hint)| {
            Some(Notice { level: Level::Hint, message: format!("`{table}` is empty: {}", hint?) })
        });
        let missing = std::mem::take(&mut notices.missing).into_iter().map(|(export, names)| {
            const NAMED_MAX: usize = 4;
            let mut named = names.iter().take(NAMED_MAX).cloned().collect::<Vec<_>>().join(", ");
            if names.len() > NAMED_MAX {
                named += &format!(" and {} more", names.len() - NAMED_MAX);
            }
            let advice =
                "A missing table reads as empty, and a missing column as NULL; export the logs again to get them";
            Notice { level: Level::Warning, message: format!("{export}: this export lacks {named}. {advice}") }
        });
        let masked =
            std::mem::take(&mut notices.masked).into_values().reduce(|sum, secrets| sum + secrets).map(|secrets| {
                let noun = if secrets == 1 { "value" } else { "values" };
                Notice {
                    level: Level::Hint,
                    message: format!("masked {secrets} secret {noun} of the logs; --keep-secrets keeps them"),
                }
            });
        std::mem::take(&mut notices.waiting).into_iter().chain(missing).chain(empty).chain(masked).collect()
    }

    /// The notices of damage that have not been taken yet, sorted.
    pub fn damage(&self) -> Vec<String> {
        let notices = self.notices.lock();
        let damage: BTreeSet<_> =
            notices.waiting.iter().filter(|notice| notice.is_damage()).map(Notice::to_string).collect();
        damage.into_iter().collect()
    }

    /// Notes that a scan has found a record, which shows that `--since` and `--until` leave some.
    pub fn saw_record(&self) {
        self.has_seen_record.store(true, Relaxed);
    }

    pub fn has_seen_record(&self) -> bool {
        self.has_seen_record.load(Relaxed)
    }

    /// Notes that a parameter names a file, a stream or a run that the inputs do not have.
    pub fn missed_input(&self) {
        self.has_missed_input.store(true, Relaxed);
    }

    pub fn has_missed_input(&self) -> bool {
        self.has_missed_input.load(Relaxed)
    }

    pub fn will_read(&self, bytes: u64) {
        self.bytes_planned.fetch_add(bytes, Relaxed);
    }

    /// Takes back a part of [`Self::will_read`], whose rows are known already.
    pub fn will_skip(&self, bytes: u64) {
        let _ = self.bytes_planned.try_update(Relaxed, Relaxed, |planned| Some(planned.saturating_sub(bytes)));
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

    /// Stops reading a pipe, so that the query runs on what has arrived. Returns false if no pipe is open.
    pub fn abandon_pipe(&self) -> bool {
        let mut pipe = self.pipe.lock();
        let (next, taken) = match *pipe {
            Pipe::OpenSince(_) => (Pipe::Abandoned, true),
            // Ctrl-C also ends the program that writes the pipe, and we may notice that first.
            Pipe::EndedAt(then) => (Pipe::Closed, then.elapsed() < Duration::from_millis(200)),
            other => (other, false),
        };
        *pipe = next;
        taken
    }
}
