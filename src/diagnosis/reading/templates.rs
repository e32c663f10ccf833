//! Warnings and errors, added up by their template and their innermost error.

use std::borrow::Cow;
use std::sync::Arc;

use foldhash::HashMap;

use crate::diagnosis::columns::{Columns, text_at, value_at};
use crate::diagnosis::interval::Interval;
use crate::diagnosis::sheet::sheet;
use crate::error::Result;
use crate::klog::header::Severity;
use crate::read::Sieve;

pub const COLUMNS: &[&str] = &["record_id", "ts", "severity", "format", "template", "message", "error"];
const SEVERITIES: [Severity; 3] = [Severity::Warning, Severity::Error, Severity::Fatal];
/// A longer example keeps only this many characters of each end.
const EXAMPLE_BYTES_MAX: usize = 600;
const EXAMPLE_END_CHARS: usize = 200;
const ENDING_CHARS_MAX: usize = 100;

pub fn sieve() -> Sieve {
    Sieve::All(vec![Sieve::NoAuditEvent, Sieve::Severity(SEVERITIES.into())])
}

sheet! {
    /// Records with one severity, template and ending.
    pub struct Group {
        pub severity: Arc<str>,
        pub template: Arc<str>,
        /// The text after the last colon, without its digits.
        pub ending: Option<Arc<str>>,
        /// The message and the error of the one that sorts first.
        pub text: Arc<str>,
        /// From the first to the last.
        pub time: Interval,
        pub record_id: i64,
        pub records: i64,
        /// Whether they are JSON, whose times have a zone.
        pub is_json: bool,
    }
}

#[derive(Default)]
pub struct Templates {
    /// By their severity, template and ending, joined into one text.
    groups: HashMap<String, Group>,
    /// The fatal records and the panics.
    pub crashes: i64,
}

impl Templates {
    pub fn of(columns: Columns<'_>, rows: &[usize]) -> Result<Self> {
        let (record_ids, times) = (columns.integer("record_id")?, columns.time("ts")?);
        let (severities, templates) = (columns.text("severity")?, columns.text("template")?);
        let (messages, errors, formats) = (columns.text("message")?, columns.text("error")?, columns.text("format")?);
        let (mut all, mut key) = (Self::default(), String::new());
        for &row in rows {
            let is_counted = |severity: &&str| SEVERITIES.iter().any(|counted| counted.name() == *severity);
            let Some(severity) = text_at(&severities, row).filter(is_counted) else { continue };
            let (template, message) = (templates.value(row), messages.value(row));
            let is_panic = message.starts_with("Observed a panic") || message.starts_with("apiserver panic'd");
            all.crashes += i64::from(is_panic || severity == Severity::Fatal.name());
            let text = text_of(message, text_at(&errors, row));
            key.clear();
            key.extend([severity, "\0", template, "\0"]);
            let ending_start = text.rsplit_once(": ").map(|(_, ending)| {
                key.push('\0');
                let start = key.len();
                key.extend(ending.chars().take(ENDING_CHARS_MAX).filter(|letter| !letter.is_ascii_digit()));
                start
            });
            let (text, time) = (example(&text), value_at(&times, row).map_or(Interval::UNKNOWN, Interval::at));
            if let Some(group) = all.groups.get_mut(&key) {
                group.add(&text, time, 1);
                continue;
            }
            let group = Group {
                severity: severity.into(),
                template: template.into(),
                ending: ending_start.map(|start| key[start..].into()),
                text: text.into(),
                time,
                record_id: record_ids.value(row),
                records: 1,
                is_json: formats.value(row) == "json",
            };
            all.groups.insert(key.clone(), group);
        }
        Ok(all)
    }

    pub fn merge(&mut self, later: Self) {
        self.crashes += later.crashes;
        for (key, group) in later.groups {
            let add_to = |earlier: &mut Group| earlier.add(&group.text, group.time, group.records);
            self.groups.entry(key).and_modify(add_to).or_insert(group);
        }
    }

    /// In the order of their first records.
    pub fn finish(self) -> Vec<Group> {
        let mut groups: Vec<_> = self.groups.into_values().collect();
        groups.sort_unstable_by_key(|group| group.record_id);
        groups
    }
}

impl Group {
    fn add(&mut self, text: &str, time: Interval, records: i64) {
        (self.time, self.records) = (self.time.union(time), self.records + records);
        if text < &*self.text {
            self.text = text.into();
        }
    }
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
