//! Takes log records out of the envelopes in which clouds and log stores hand them out.
//!
//! An envelope has a container and a provider. The container is the syntax of the file: [`json`],
//! [`csv`] or [`text`] lines. The provider says which fields hold the record, its time and its
//! stream; see [`providers`]. Together they turn a file into a sequence of [`Entry`], which the
//! reader sorts by time and then treats as the lines of an ordinary log.

mod aks;
mod csv;
mod dates;
mod fields;
mod gke;
mod json;
pub mod order;
#[cfg(test)]
mod property_tests;
mod providers;
mod text;
mod unsupported;

use std::io::{self, Read, Write};

use self::dates::Dates;
use self::providers::Provider;
pub use self::unsupported::unsupported_format;
use crate::klog::json::{Object, compact};
use crate::klog::text::{number, split_once};
use crate::klog::time::Micros;

/// The longest name of a stream.
const STREAM_BYTES_MAX: usize = 250;

/// The envelope of one file.
#[derive(Clone, Copy, Debug)]
pub struct Envelope {
    /// The name in `files.wrapper`.
    pub name: &'static str,
    container: Container,
}

#[derive(Clone, Copy, Debug)]
enum Container {
    Json,
    Csv(csv::Header),
    Text(&'static text::Format),
    /// An ordinary log whose lines run from the newest to the oldest.
    Reversed,
}

/// What a log service stored as one event: usually one line of a log.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Entry {
    /// The physical line of the file on which it starts.
    pub line: i64,
    pub time: Option<Micros>,
    /// Empty if the envelope names no stream.
    pub stream: String,
    pub text: String,
}

/// What was wrong with an envelope. Only the first problem of each kind is kept.
#[derive(Debug, Default)]
pub struct Problems {
    /// Why records may be missing.
    pub damage: Option<String>,
    /// Why times are missing.
    pub warning: Option<String>,
}

impl Envelope {
    /// Recognises an envelope from the start of a file. `path` is needed only for CloudWatch's
    /// export to S3, whose lines look like those of `kubectl logs --timestamps`.
    pub fn detect(sample: &[u8], path: &str) -> Option<Self> {
        let json = || json::detect(sample).map(|name| Self { name, container: Container::Json });
        let csv = || csv::detect(sample).map(|(name, header)| Self { name, container: Container::Csv(header) });
        let text =
            || text::detect(sample, path).map(|format| Self { name: format.name, container: Container::Text(format) });
        let reversed =
            || order::is_reversed(sample).then_some(Self { name: "reversed", container: Container::Reversed });
        csv().or_else(json).or_else(text).or_else(reversed)
    }

    /// Whether the lines are already known to run from the newest to the oldest.
    pub fn is_reversed(self) -> bool {
        matches!(self.container, Container::Reversed)
    }

    /// Calls `emit` with each entry, in file order. Memory use is bounded by the size of one entry.
    /// An error from `reader` is returned after the entries before it.
    pub fn read(self, reader: impl Read, emit: &mut dyn FnMut(Entry) -> io::Result<()>) -> (Problems, io::Result<()>) {
        let mut sink = Sink { emit, dates: Dates::default(), provider: None, problems: Problems::default() };
        let outcome = match self.container {
            Container::Json => json::read(reader, &mut sink),
            Container::Csv(header) => csv::read(reader, header, &mut sink),
            Container::Text(format) => text::read(reader, Some(format), &mut sink),
            Container::Reversed => text::read(reader, None, &mut sink),
        };
        (sink.problems, outcome)
    }
}

/// Receives what a container finds, and passes it on as entries.
struct Sink<'a> {
    emit: &'a mut dyn FnMut(Entry) -> io::Result<()>,
    dates: Dates,
    /// The provider of the last entry, which is tried first for the next.
    provider: Option<&'static Provider>,
    problems: Problems,
}

impl Sink<'_> {
    /// Emits the record in `fields`. Returns false if no provider finds one there.
    fn fields(&mut self, line: i64, fields: &Object<'_>) -> io::Result<bool> {
        let Some(provider) = self.provider.filter(|last| last.matches(fields)).or_else(|| providers::find(fields))
        else {
            return Ok(false);
        };
        self.provider = Some(provider);
        let Some(text) = (provider.text)(fields, &mut self.dates) else { return Ok(false) };
        let time = fields::first(fields, provider.time).and_then(|time| self.dates.parse(&time));
        if let Some(problem) = self.dates.take_problem() {
            self.problems.warning.get_or_insert_with(|| format!("line {line}: {problem}"));
        }
        self.entry(Entry { line, time, stream: (provider.stream)(fields), text }).map(|()| true)
    }

    /// Emits text that had no envelope around it.
    fn text(&mut self, line: i64, text: String) -> io::Result<()> {
        self.entry(Entry { line, text, ..Entry::default() })
    }

    fn entry(&mut self, mut entry: Entry) -> io::Result<()> {
        entry.text.truncate(entry.text.trim_end_matches(['\r', '\n']).len());
        if entry.text.contains('\n') && Object::parse(&entry.text).is_some() {
            entry.text = compact(&entry.text);
        }
        entry.stream.truncate(entry.stream.floor_char_boundary(STREAM_BYTES_MAX));
        if entry.stream.contains(|character: char| character.is_ascii_control() || character == ' ') {
            entry.stream =
                entry.stream.replace(|character: char| character.is_ascii_control() || character == ' ', "_");
        }
        (self.emit)(entry)
    }

    fn damage(&mut self, line: i64, what: &str) {
        self.problems.damage.get_or_insert_with(|| format!("line {line}: {what}"));
    }
}

/// One line of an entry, in the form in which sorted entries pass through the reader's buffers:
/// `NUMBER TIME STREAM<tab>TEXT`.
#[derive(Debug, Default, PartialEq, Eq)]
pub struct Line<'a> {
    pub number: i64,
    pub time: Option<Micros>,
    pub stream: &'a [u8],
    pub text: &'a [u8],
}

impl Entry {
    /// Appends each of its lines in the form that [`Line::parse`] reads.
    pub fn write_lines(&self, out: &mut Vec<u8>) {
        let time = self.time.map(|time| time.to_string()).unwrap_or_default();
        for text in self.text.split('\n') {
            writeln!(out, "{} {time} {}\t{}", self.line, self.stream, text.trim_end_matches('\r'))
                .expect("writing to memory cannot fail");
        }
    }
}

impl<'a> Line<'a> {
    /// The rest of a line that was split at the limit on a record's length has only text.
    pub fn parse(bytes: &'a [u8]) -> Self {
        let bytes = bytes.strip_suffix(b"\n").unwrap_or(bytes);
        let whole = || {
            let (line, rest) = split_once(bytes, b' ')?;
            let (time, rest) = split_once(rest, b' ')?;
            let (stream, text) = split_once(rest, b'\t')?;
            Some(Self { number: number(line)?, time: number(time), stream, text })
        };
        whole().unwrap_or(Self { text: bytes, ..Self::default() })
    }
}

/// The first lines of a sample that are not blank, each with its offset.
fn sample_lines(sample: &[u8], count: usize) -> impl Iterator<Item = (usize, &[u8])> {
    let mut next = sample.len() - sample.strip_prefix(BOM).unwrap_or(sample).len();
    let text = &sample[..sample.trim_ascii_end().len()];
    let ends = memchr::memchr2_iter(b'\n', b'\r', text).chain([text.len()]);
    let lines = ends.map(move |end| {
        let start = std::mem::replace(&mut next, end + 1);
        (start, &text[start..end])
    });
    lines.filter(|(_, line)| !line.trim_ascii().is_empty()).take(count)
}

const BOM: &[u8] = "\u{feff}".as_bytes();
