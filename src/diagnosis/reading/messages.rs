//! The records that contain a text that some check asks for.
//!
//! A sick server repeats one error thousands of times a second. Records of a stream that differ
//! only in their digits are therefore kept as one row for every few seconds.

use std::borrow::Cow;
use std::sync::{Arc, LazyLock};

use foldhash::HashMap;
use regex::Regex;

use super::marks::Mark;
use crate::diagnosis::columns::{Columns, text_at, value_at};
use crate::diagnosis::interner::Interner;
use crate::diagnosis::interval::Interval;
use crate::diagnosis::thresholds::{MESSAGE_ROW_MS, SLOW_MS_MIN, ms};
use crate::error::Result;
use crate::klog::duration::Duration;
use crate::klog::header::Severity;
use crate::klog::identity::key_of;
use crate::klog::text::{digits, find_near};
use crate::klog::time::Micros;
use crate::read::{Sieve, Texts};

pub const COLUMNS: &[&str] = &["record_id", "ts", "severity", "format", "raw"];
/// A longer text loses its middle, since the innermost error is at its end.
const TEXT_BYTES_MAX: usize = 2000;
/// The annotation of an audit event that gives the time spent in mutating webhooks.
const MUTATION_LATENCY: &str = "latency.k8s.io/mutating-webhook";

/// Passes every record that [`Messages::of`] would keep.
pub fn sieve(texts: &[&str]) -> Sieve {
    // A quote may be escaped in the record, so the search is for the longest part without one.
    let parts: Vec<_> = texts.iter().filter_map(|text| text.split('"').max_by_key(|part| part.len())).collect();
    let messages = Sieve::Any(vec![Sieve::containing_any(&parts), Sieve::Severity(vec![Severity::Fatal])]);
    let mutations = Sieve::All(vec![Sieve::Foreign, Sieve::containing_any(&[MUTATION_LATENCY])]);
    Sieve::Any(vec![Sieve::All(vec![Sieve::NoAuditEvent, messages]), mutations])
}

#[derive(Debug)]
pub struct Message {
    pub record_id: i64,
    pub time: Interval,
    pub records: i64,
    pub text: Arc<str>,
    /// Whether it is JSON, whose times have a zone.
    pub is_json: bool,
    /// It is set when the stream is finished.
    pub mark: Option<Mark>,
}

#[derive(Default)]
pub struct Messages {
    /// In file order.
    rows: Vec<Message>,
    /// The stretch of a few seconds that the latest record is in.
    step: Option<Micros>,
    /// The rows of that stretch, by a hash of their text without its numbers.
    open_rows: HashMap<u64, usize>,
    texts: Interner,
}

impl Messages {
    pub fn of(columns: Columns<'_>, rows: &[usize], wanted: &Texts) -> Result<Self> {
        let (record_ids, times) = (columns.integer("record_id")?, columns.time("ts")?);
        let (severities, formats, raws) = (columns.text("severity")?, columns.text("format")?, columns.text("raw")?);
        let (mut messages, mut key) = (Self::default(), Vec::new());
        for &row in rows {
            let text = match formats.value(row) {
                "audit" => slow_mutation(raws.value(row)).map(Cow::Owned),
                "event" => None,
                format => Some(text_of(raws.value(row), format, text_at(&severities, row))),
            };
            if let Some(text) = text.filter(|text| wanted.any_in(&**text)) {
                let time = value_at(&times, row).map_or(Interval::UNKNOWN, Interval::at);
                let is_json = formats.value(row) == "json";
                messages.add(record_ids.value(row), time, 1, &without_middle(&text), is_json, &mut key);
            }
        }
        Ok(messages)
    }

    pub fn merge(&mut self, later: Self) {
        // Only the first rows can be repeats of earlier ones, and only the last can have repeats to come.
        let continuing = later.rows.iter().take_while(|row| step_of(row.time) == self.step).count();
        let (repeats, rest) = later.rows.split_at(continuing);
        let key = &mut Vec::new();
        repeats.iter().for_each(|row| self.add(row.record_id, row.time, row.records, &row.text, row.is_json, key));
        if !rest.is_empty() {
            let moved = |(key, index): (_, usize)| (key, index + self.rows.len() - continuing);
            (self.step, self.open_rows) = (later.step, later.open_rows.into_iter().map(moved).collect());
            self.rows.extend(rest.iter().map(|row| Message { text: self.texts.share(&row.text), ..*row }));
        }
    }

    /// `key` is a buffer to work in.
    fn add(&mut self, record_id: i64, time: Interval, records: i64, text: &str, is_json: bool, key: &mut Vec<u8>) {
        let step = step_of(time);
        if step != self.step {
            self.step = step;
            self.open_rows.clear();
        }
        write_without_numbers(text, key);
        let index = *self.open_rows.entry(key_of(&*key)).or_insert_with(|| {
            self.rows.push(Message { record_id, time, records: 0, text: self.texts.get(text), is_json, mark: None });
            self.rows.len() - 1
        });
        let row = &mut self.rows[index];
        (row.records, row.time) = (row.records + records, row.time.union(time));
    }

    /// Returns the rows in file order. A usage error or a Go panic has no time of its own, and is put
    /// between its timed neighbours.
    pub fn finish(mut self) -> Vec<Message> {
        let mut marks = HashMap::default();
        for row in &mut self.rows {
            row.mark = *marks.entry(row.text.as_ptr()).or_insert_with(|| Mark::of(&row.text));
        }
        let (mut latest, mut first_untimed) = (None, 0);
        for index in 0..self.rows.len() {
            let Some(time) = self.rows[index].time.known() else {
                self.rows[index].time = latest.map_or(Interval::UNKNOWN, Interval::at);
                continue;
            };
            let between = Interval { start: latest.unwrap_or(time.start).min(time.start), end: time.start };
            self.rows[first_untimed..index].iter_mut().for_each(|row| row.time = between);
            (latest, first_untimed) = (Some(time.end), index + 1);
        }
        self.rows
    }
}

fn step_of(time: Interval) -> Option<Micros> {
    time.known().map(|time| time.start.div_euclid(ms(MESSAGE_ROW_MS)))
}

/// The mutating webhook that an audit event names, in the words of a trace, if such webhooks took long.
fn slow_mutation(event: &str) -> Option<String> {
    static WEBHOOK: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r#"\\"webhook\\":\\"([^\\]+)"#).expect("it is valid"));
    let (_, rest) = event.split_once(MUTATION_LATENCY)?;
    let latency = Duration::parse(rest.split('"').nth(2)?).filter(|took| took.micros() >= ms(SLOW_MS_MIN));
    let name = latency.and_then(|_| WEBHOOK.captures(event))?;
    Some(format!("audited: Call mutating webhook webhook:{}", &name[1]))
}

/// Makes `key` a copy of `text` with zeros for its digits. The number that ends a name stays, since `webhook-1` and
/// `webhook-2` are different culprits.
fn write_without_numbers(text: &str, key: &mut Vec<u8>) {
    let bytes = text.as_bytes();
    key.clear();
    key.extend(bytes.iter().map(|&byte| if byte.is_ascii_digit() { b'0' } else { byte }));
    // Letters that are not all hexadecimal tell a name from an id.
    let is_word = |end: &[u8; 3]| end.iter().all(u8::is_ascii_lowercase) && !end.iter().all(u8::is_ascii_hexdigit);
    for dash in memchr::memchr_iter(b'-', bytes) {
        let number = dash + 1..dash + 1 + digits(&bytes[dash + 1..]);
        if !number.is_empty() && bytes[..dash].last_chunk().is_some_and(is_word) {
            key[number.clone()].copy_from_slice(&bytes[number]);
        }
    }
}

/// The record as checks see it: from the source file on if it has a klog header, with its quotes
/// unescaped, and after the word `FATAL` if that is its severity.
fn text_of<'a>(raw: &'a str, format: &str, severity: Option<&str>) -> Cow<'a, str> {
    let source_file = || Some(memchr::memrchr(b' ', &raw.as_bytes()[..find_near(b']', raw.as_bytes())?])? + 1);
    let mut text = Cow::Borrowed(if format == "klog" { &raw[source_file().unwrap_or(0)..] } else { raw });
    if memchr::memchr(b'\\', text.as_bytes()).is_some() {
        let (mut plain, mut copied) = (String::with_capacity(text.len()), 0);
        for quote in memchr::memchr_iter(b'"', text.as_bytes()) {
            plain.push_str(text[copied..quote].trim_end_matches('\\'));
            copied = quote;
        }
        text = (plain + &text[copied..]).into();
    }
    if severity == Some("FATAL") { format!("FATAL {text}").into() } else { text }
}

fn without_middle(text: &str) -> Cow<'_, str> {
    if text.len() <= TEXT_BYTES_MAX {
        return text.into();
    }
    let head = &text[..text.floor_char_boundary(TEXT_BYTES_MAX / 2)];
    let tail = &text[text.floor_char_boundary(text.len() - TEXT_BYTES_MAX / 2)..];
    format!("{head}…{tail}").into()
}
