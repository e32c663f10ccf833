//! Warnings, errors and other alarming lines, added up by their template and their innermost error.

use std::borrow::Cow;
use std::sync::{Arc, LazyLock};

use foldhash::HashMap;
use regex::Regex;

use crate::diagnosis::columns::{Columns, text_at, value_at};
use crate::diagnosis::interner::Interner;
use crate::diagnosis::interval::{Interval, stretches};
use crate::diagnosis::sheet::{Cell, Column, Get, Heading, sheet, then};
use crate::diagnosis::terms::{Phase, is_node_program};
use crate::diagnosis::thresholds::{BURSTS_MAX, HARM_GAP_MS_MAX, ms};
use crate::error::Result;
use crate::klog::header::Severity;
use crate::klog::identity::key_of;
use crate::klog::time::Micros;
use crate::read::{Sieve, Texts};

pub const COLUMNS: &[&str] =
    &["record_id", "ts", "severity", "format", "template", "message", "error", "raw", "component"];
const SEVERITIES: [Severity; 3] = [Severity::Warning, Severity::Error, Severity::Fatal];
/// klog writes many errors as information, and the JSON format has no warnings. A line with one of these counts at any level.
const ALARMS: [&str; 6] = [" err=", "\"err\":", "ailed to ", "nable to ", "panic", "orrupt"];
/// k3s, Talos, systemd and the kernel state most failures at no level of their own, and in any words.
#[rustfmt::skip]
const FAILURES: [&str; 23] = [
    "ailed", "ailure", "rror", "nable to", "annot ", "ould not ", "not ready", "rejected", "denied", "refused", "unreachable",
    "timed out", "not found", "nvalid", "No space", "Out of memory", "not responding", "blocked for more", "lockup", " Hang", "nsupported", "not permitted", "o such file",
];
/// A longer example keeps only this many characters of each end.
const EXAMPLE_BYTES_MAX: usize = 600;
const EXAMPLE_END_CHARS: usize = 200;
const ENDING_BYTES_MAX: usize = 100;

pub fn sieve() -> Sieve {
    let failures = Sieve::All(vec![Sieve::Foreign, Sieve::containing_any(&FAILURES)]);
    let alarming = Sieve::Any(vec![Sieve::Severity(SEVERITIES.into()), Sieve::containing_any(&ALARMS), failures]);
    Sieve::All(vec![Sieve::NoAuditEvent, alarming])
}

sheet! {
    /// Records with one severity, template and ending.
    pub struct Group {
        /// A record with no level counts as `INFO`.
        pub severity: Arc<str>,
        pub template: Arc<str>,
        /// The text after the last colon, without its names, paths and numbers. NULL if that is a single word.
        pub ending: Option<Arc<str>>,
        /// The message and the error of the one that sorts first.
        pub text: Arc<str>,
        /// From the first to the last.
        pub time: Interval,
        pub record_id: i64,
        pub records: i64,
        /// Whether they are JSON, whose times have a zone.
        pub is_json: bool,
        pub bursts: Bursts,
    }
}

/// A log may have very many groups, which pass through several collections. In a box, none is copied on the way.
pub type Kept = Box<Group>;

impl Cell for Kept {
    fn declare<R: 'static>(heading: Heading, get: Get<R, Self>, columns: &mut Vec<Column<R>>) {
        Group::declare(heading, then(&get, |group| Some(&**group)), columns);
    }
}

/// Records of one group with no long pause between them.
#[derive(Clone)]
pub struct Burst {
    pub time: Interval,
    pub records: i64,
    /// These three are of the first record. Its subject is the object that it is about, if it names one apart from its text.
    pub record_id: i64,
    pub text: Arc<str>,
    pub subject: Option<Arc<str>>,
    /// It is set when the phases of the run are known.
    pub phase: Phase,
}

/// The bursts of a group, in order of time. Where there are many, it takes a longer pause to part two.
pub struct Bursts {
    pub all: Vec<Burst>,
    gap_max: Micros,
}

/// They give the table no column.
impl Cell for Bursts {
    fn declare<R: 'static>(_: Heading, _: Get<R, Self>, _: &mut Vec<Column<R>>) {}
}

impl Bursts {
    fn add(&mut self, time: Interval, records: i64, new: impl FnOnce() -> Burst) {
        match self.all.last_mut().filter(|last| last.time.distance(time) <= self.gap_max) {
            Some(last) => (last.time, last.records) = (last.time.union(time), last.records + records),
            None => self.all.push(new()),
        }
        while self.all.len() > BURSTS_MAX as usize {
            self.gap_max = self.gap_max.saturating_mul(2);
            self.join();
        }
    }

    fn join(&mut self) {
        self.all.sort_by_key(|burst| burst.time);
        let joined = |(time, bursts): (_, &[Burst])| Burst {
            time,
            records: bursts.iter().map(|burst| burst.records).sum(),
            ..bursts[0].clone()
        };
        self.all = stretches(&self.all, self.gap_max, |burst| burst.time).map(joined).collect();
    }
}

#[derive(Default)]
pub struct Templates {
    /// By a hash of their severity, template and ending, which takes less room than those texts again.
    /// Its seed is random, so that no error can be made to pass for another.
    groups: HashMap<u64, Kept>,
    /// The fatal records and the panics.
    pub crashes: i64,
}

impl Templates {
    pub fn of(columns: Columns<'_>, rows: &[usize]) -> Result<Self> {
        let (record_ids, times) = (columns.integer("record_id")?, columns.time("ts")?);
        let (severities, templates) = (columns.text("severity")?, columns.text("template")?);
        let (messages, errors, formats) = (columns.text("message")?, columns.text("error")?, columns.text("format")?);
        let (raws, mut all, mut key) = (columns.text("raw")?, Self::default(), String::new());
        let (components, mut shared) = (columns.text("component")?, Interner::default());
        for &row in rows {
            let (template, message, raw) = (templates.value(row), messages.value(row), raws.value(row));
            // An Event is a sign of its own, and no program's error.
            if formats.value(row) == "event" {
                continue;
            }
            let error = text_at(&errors, row);
            let severity = text_at(&severities, row).unwrap_or(Severity::Info.name());
            let (severity, template, message, error) =
                match parting_words(raw).filter(|_| severity == Severity::Info.name()) {
                    Some(words) => (Severity::Error.name(), words, words, None),
                    None => (severity, template, message, error),
                };
            let is_alarming = || match formats.value(row) {
                _ if severity != Severity::Info.name() || quotes_errors(template) => false,
                "klog" | "json" | "capnslog" | "golog" => has_alarm(if error.is_some() { raw } else { message }),
                "audit" => false,
                // A paste may have lost the start of each header, and a program that cannot start may print none.
                "text" => {
                    let is_ours = message.contains(".go:") || text_at(&components, row).is_some_and(is_node_program);
                    is_ours && states_a_failure(message)
                }
                _ => has_alarm(message) || states_a_failure(message) || error.is_some(),
            };
            if !SEVERITIES.iter().any(|counted| counted.name() == severity) && !is_alarming() {
                continue;
            }
            let is_panic = message.starts_with("Observed a panic") || message.starts_with("apiserver panic'd");
            all.crashes += i64::from(is_panic || severity == Severity::Fatal.name());
            let text = text_of(message, error);
            key.clear();
            key.extend([severity, "\0", template, "\0"]);
            let ending_start = key.len();
            write_ending(&text, &mut key);
            let (text, time) = (example(&text), value_at(&times, row).map_or(Interval::UNKNOWN, Interval::at));
            let record_id = record_ids.value(row);
            let burst =
                |text| Burst { time, records: 1, record_id, text, subject: subject_of(raw), phase: Phase::Steady };
            let hash = key_of(&key);
            if let Some(group) = all.groups.get_mut(&hash) {
                group.add(&text, time, 1);
                group.bursts.add(time, 1, || burst((*text).into()));
                continue;
            }
            let text = Arc::from(text);
            let group = Group {
                severity: shared.get(severity),
                template: if *text == *template { Arc::clone(&text) } else { template.into() },
                ending: Some(key[ending_start..].trim_end()).filter(|ending| !ending.is_empty()).map(Arc::from),
                bursts: Bursts { all: vec![burst(Arc::clone(&text))], gap_max: ms(HARM_GAP_MS_MAX) },
                text,
                time,
                record_id,
                records: 1,
                is_json: formats.value(row) == "json",
            };
            all.groups.insert(hash, Box::new(group));
        }
        Ok(all)
    }

    pub fn merge(&mut self, later: Self) {
        self.crashes += later.crashes;
        for (key, group) in later.groups {
            let add_to = |earlier: &mut Kept| {
                earlier.add(&group.text, group.time, group.records);
                group
                    .bursts
                    .all
                    .iter()
                    .for_each(|burst| earlier.bursts.add(burst.time, burst.records, || burst.clone()));
            };
            self.groups.entry(key).and_modify(add_to).or_insert(group);
        }
    }

    /// In the order of their first records.
    pub fn finish(self) -> Vec<Kept> {
        let mut groups: Vec<_> = self.groups.into_values().collect();
        groups.sort_unstable_by_key(|group| group.record_id);
        groups.iter_mut().filter(|group| group.bursts.all.len() > 1).for_each(|group| group.bursts.join());
        groups
    }
}

impl Group {
    pub fn times(&mut self) -> impl Iterator<Item = &mut Interval> {
        self.bursts.all.iter_mut().map(|burst| &mut burst.time).chain([&mut self.time])
    }

    fn add(&mut self, text: &str, time: Interval, records: i64) {
        (self.time, self.records) = (self.time.union(time), self.records + records);
        if text < &*self.text {
            self.text = text.into();
        }
    }
}

/// A program may print its last error with no header, which then continues whatever it logged before.
fn parting_words(raw: &str) -> Option<&str> {
    let line = &raw[memchr::memrchr(b'\n', raw.trim_ascii_end().as_bytes())? + 1..];
    ["failed to ", "unable to ", "error: "].iter().any(|start| line.starts_with(start)).then_some(line.trim_end())
}

/// Traces, the request log and the list of flags quote errors that are counted elsewhere, or are none.
fn quotes_errors(template: &str) -> bool {
    ["Trace", "HTTP", "FLAG: "].iter().any(|start| template.starts_with(start))
}

fn has_alarm(text: &str) -> bool {
    static FINDER: LazyLock<Texts> = LazyLock::new(|| Texts::new(ALARMS.map(str::to_owned).into()));
    FINDER.any_in(text)
}

pub fn states_a_failure(text: &str) -> bool {
    static FINDER: LazyLock<Texts> = LazyLock::new(|| Texts::new(FAILURES.map(str::to_owned).into()));
    FINDER.any_in(text)
}

/// Appends the words of the innermost error that do not vary within one kind of error. A single word is mostly a value.
fn write_ending(text: &str, out: &mut String) {
    let ending =
        memchr::memrchr_iter(b':', text.as_bytes()).find_map(|at| text[at..].strip_prefix(": ")).unwrap_or_default();
    let ending = &ending[..ending.floor_char_boundary(ENDING_BYTES_MAX)];
    if ending.contains(' ') || matches!(ending, "EOF" | "Unauthorized") {
        let varies = |word: &&str| word.bytes().any(|byte| matches!(byte, b'0'..=b'9' | b'/' | b'.' | b'=' | b'-'));
        let words = ending.split('"').step_by(2).flat_map(str::split_ascii_whitespace);
        out.extend(words.filter(|word| !varies(word)).flat_map(|word| [word, " "]));
    }
}

fn subject_of(raw: &str) -> Option<Arc<str>> {
    static SUBJECT: LazyLock<Regex> = LazyLock::new(|| {
        let keys = "key|object|name|pod|node|namespace|service|deployment|job|cronjob|resource|PVC|claim|volume";
        Regex::new(&format!(r#"[ "](?:{keys})(?:="|": ?")([a-zA-Z0-9][a-zA-Z0-9_./:-]{{0,120}})""#))
            .expect("it is valid")
    });
    Some(SUBJECT.captures(raw)?[1].into())
}

fn text_of<'a>(message: &'a str, error: Option<&'a str>) -> Cow<'a, str> {
    const RETRY: &str = "; reinitializing...";
    let text: Cow<'_, str> = match (message, error) {
        ("Unhandled Error", error) => error.unwrap_or_default().into(),
        (message, Some(error)) => format!("{message}: {error}").into(),
        (message, None) => message.into(),
    };
    if text.contains(RETRY) { text.replace(RETRY, "").into() } else { text }
}

fn example(text: &str) -> Cow<'_, str> {
    if text.len() <= EXAMPLE_BYTES_MAX {
        return text.into();
    }
    let head = text.char_indices().nth(EXAMPLE_END_CHARS).map_or(text.len(), |(at, _)| at);
    let tail = text.char_indices().nth_back(EXAMPLE_END_CHARS - 1).map_or(0, |(at, _)| at);
    format!("{}…{}", &text[..head], &text[tail..]).into()
}
