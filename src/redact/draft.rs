//! Redacted text whose unknown words have no stand-ins yet, and the table that gives them theirs.
//!
//! Any such word may be a secret, so the table is never written anywhere. Threads make drafts in any
//! order. They are finished in the order of the log, so the numbers are the same on every run.

use std::collections::HashMap;
use std::fmt::Write;

use foldhash::fast::RandomState;

use super::entry::Entry;
use super::kind::{Kind, REMOVED};
use super::stand_ins::{hint, split_number};
use crate::limits::{NAME_BYTES_MAX, NAMES_MAX};

/// Stands before and after each unknown word. No text has this byte.
const MARK: u8 = 0xff;

#[derive(Clone, Debug, Default)]
pub struct Draft(Vec<u8>);

impl Draft {
    pub fn push(&mut self, text: &str) {
        self.0.extend_from_slice(text.as_bytes());
    }

    pub fn push_unknown(&mut self, word: &str) {
        self.0.push(MARK);
        self.push(word);
        self.0.push(MARK);
    }

    pub fn append(&mut self, other: &Self) {
        self.0.extend_from_slice(&other.0);
    }

    /// Appends the lines of `record`, each after `prefix`, and empties it.
    pub fn take_lines(&mut self, prefix: &str, record: &mut Self) {
        let mut start = 0;
        for end in memchr::memchr_iter(b'\n', &record.0).chain([record.0.len()]) {
            self.push(prefix);
            self.0.extend_from_slice(&record.0[start..end]);
            self.0.push(b'\n');
            start = end + 1;
        }
        record.0.clear();
    }

    /// The text, with what `replace` writes in place of each unknown word.
    pub fn finish(&self, mut replace: impl FnMut(&str, &mut String)) -> String {
        let (mut text, mut start) = (String::with_capacity(self.0.len()), 0);
        for (index, end) in memchr::memchr_iter(MARK, &self.0).chain([self.0.len()]).enumerate() {
            let part = simdutf8::basic::from_utf8(&self.0[start..end]).expect("only text was pushed");
            if index % 2 == 0 {
                text.push_str(part)
            } else {
                replace(part, &mut text)
            }
            start = end + 1;
        }
        text
    }
}

#[derive(Debug, Default)]
pub struct UnknownWords {
    numbers: HashMap<Box<str>, u64, RandomState>,
    /// The last number that an earlier redaction with the same map gave out.
    earlier: u64,
}

impl UnknownWords {
    /// Takes the entry that [`Self::entry`] gave out of `entries`.
    pub fn after(entries: &mut Vec<Entry>) -> Self {
        let is_last = |entry: &mut Entry| entry.kind == Kind::Word && entry.stand_in.starts_with(Kind::Word.prefix());
        let earlier = entries.extract_if(.., is_last).filter_map(|entry| Some(split_number(&entry.stand_in)?.1)).max();
        Self { earlier: earlier.unwrap_or(0), ..Self::default() }
    }

    pub fn count(&self) -> usize {
        self.numbers.len()
    }

    fn last(&self) -> u64 {
        self.earlier + self.numbers.len() as u64
    }

    /// The line of the map that keeps a later redaction from using the same stand-ins for other words.
    pub fn entry(&self) -> Option<Entry> {
        let stand_in = format!("{}{}", Kind::Word.prefix(), self.last()).into();
        (self.last() > 0).then(|| Entry { kind: Kind::Word, name: "(not recorded)".into(), stand_in })
    }

    /// Past the limits a word is removed, and gets no stand-in.
    pub fn write_stand_in(&mut self, word: &str, text: &mut String) {
        let next = self.last() + 1;
        let has_room = self.numbers.len() < NAMES_MAX && word.len() <= NAME_BYTES_MAX;
        let number = self
            .numbers
            .get(word)
            .copied()
            .or_else(|| has_room.then(|| *self.numbers.entry(word.into()).or_insert(next)));
        // Writing to a string cannot fail.
        let _ = match number {
            Some(number) => write!(text, "{}{number}{}", Kind::Word.prefix(), hint(word)),
            None => text.write_str(REMOVED),
        };
    }
}
