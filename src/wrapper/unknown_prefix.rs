//! A prefix that no wrapper knows, learned from the start of a file.
//!
//! People copy logs out of dashboards, pagers and terminal programs, and each adds its own text:
//!
//! ```text
//! │ CONTENT                                           │    k9s
//! kube-apiserver-a kube-apiserver CONTENT                  stern
//! mai 06 10:00:01 cp-a kubelet[812]: CONTENT               a journal in French
//! master-0 CONTENT                                         oc adm node-logs
//! ```
//!
//! On a line that starts a record, the header shows where the prefix ends. The other lines have no
//! header, so their prefix is found by the [`Shape`] that those lines had in common.

use std::collections::{BTreeMap, HashSet};

use super::layer::Layer;
use crate::klog::clock::Stamp;
use crate::klog::frame::{Head, split_trace_id};
use crate::klog::header::Severity;
use crate::klog::midline::{PREFIX_BYTES_MAX, find_record};
use crate::klog::text::{digits, has_shape};
use crate::klog::time::Dated;

/// The name in `files.wrapper`.
pub const NAME: &str = "unknown_prefix";

/// The sides of the frames that terminal programs and text tables draw.
const BORDERS: [&str; 4] = ["│", "┃", "║", "|"];
/// How much longer or shorter than those in the sample a prefix may be, on a line with no header.
const LENGTH_SLACK: usize = 8;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct UnknownPrefix {
    shape: Shape,
    /// The least white space between a prefix and its content. Any more belongs to the content.
    gap: usize,
    length_min: usize,
    length_max: usize,
    first_byte: u8,
    /// A border that also closes each line.
    border: Option<&'static str>,
    /// Whether the names in the prefix tell the writers apart, and are not ids of single lines.
    names_source: bool,
}

/// Where a prefix ends.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Shape {
    /// After this many words.
    Words(usize),
    /// After this many occurrences of a punctuation mark.
    Mark(u8, usize),
}

impl Shape {
    /// `None` for a prefix that cannot be removed: after a quotation mark the content is escaped.
    fn of(prefix: &[u8]) -> Option<Self> {
        let trimmed = prefix.trim_ascii_end();
        match *trimmed.last()? {
            b'"' | b'\'' if trimmed.len() == prefix.len() => None,
            last if !last.is_ascii_alphanumeric() => {
                Some(Self::Mark(last, trimmed.iter().filter(|&&byte| byte == last).count()))
            }
            _ => (trimmed.len() < prefix.len()).then(|| Self::Words(word_ends(trimmed).count())),
        }
    }

    /// The length of the prefix of `line`, without the white space after it.
    fn length_in(self, line: &[u8]) -> Option<usize> {
        let start = &line[..line.len().min(PREFIX_BYTES_MAX)];
        match self {
            Self::Words(count) => word_ends(start).nth(count - 1),
            Self::Mark(mark, count) => memchr::memchr_iter(mark, start).nth(count - 1).map(|at| at + 1),
        }
    }
}

fn word_ends(text: &[u8]) -> impl Iterator<Item = usize> {
    let ends_word =
        |&at: &usize| !text[at - 1].is_ascii_whitespace() && text.get(at).is_none_or(u8::is_ascii_whitespace);
    (1..=text.len()).filter(ends_word)
}

impl UnknownPrefix {
    /// Returns the prefix, if most of `lines` are part of a log that has one.
    pub fn learn(lines: &[&[u8]]) -> Option<Self> {
        let mut by_shape: BTreeMap<Shape, Vec<_>> = BTreeMap::new();
        for &line in lines {
            let prefix = &line[..find_record(line).map_or(0, |(at, _)| at)];
            if let Some(shape) = Shape::of(prefix) {
                by_shape.entry(shape).or_default().push((prefix, line));
            }
        }
        let headers: usize = by_shape.values().map(Vec::len).sum();
        let (shape, examples) = by_shape.into_iter().max_by_key(|(_, examples)| examples.len())?;
        let lengths = || examples.iter().map(|(prefix, _)| prefix.trim_ascii_end().len());
        let sources: HashSet<_> = examples.iter().map(|(prefix, _)| source_in(prefix)).collect();
        let has_border = |border: &&str| {
            let is_framed = |(prefix, line): &(&[u8], &[u8])| {
                prefix.trim_ascii().starts_with(border.as_bytes()) && line.trim_ascii().ends_with(border.as_bytes())
            };
            examples.iter().filter(|example| is_framed(example)).count() * 2 > examples.len()
        };
        let prefix = Self {
            shape,
            gap: examples.iter().map(|(prefix, _)| prefix.len() - prefix.trim_ascii_end().len()).min()?,
            length_min: lengths().min()?,
            length_max: lengths().max()?,
            first_byte: examples[0].0[0],
            border: BORDERS.into_iter().find(has_border),
            names_source: sources.len() <= 8.max(examples.len() / 3),
        };
        // Traces and stack dumps have few headers, so lines that only have the prefix count too.
        let in_traces = lines.iter().filter(|line| find_trace_line(line).is_some()).count();
        let fitting = lines.iter().filter(|line| prefix.content_start(line).is_some()).count();
        let known = headers + in_traces;
        let is_common = known * 2 > lines.len() || known * 10 >= lines.len() && fitting * 10 >= lines.len() * 9;
        is_common.then_some(prefix)
    }

    pub(super) fn peel(self, line: &[u8]) -> Option<Layer<'_>> {
        let (prefix, mut content) = line.split_at(self.content_start(line)?);
        if let Some(inside) = self.border.and_then(|border| content.trim_ascii_end().strip_suffix(border.as_bytes())) {
            content = inside.trim_ascii_end();
        }
        let source = self.names_source.then(|| source_in(prefix)).filter(|source| !source.is_empty());
        Some(Layer { stamp: stamp_in(prefix), source: source.map(Into::into), ..Layer::of(content) })
    }

    fn content_start(self, line: &[u8]) -> Option<usize> {
        if line.starts_with(b"Trace[") || !is_same_class(*line.first()?, self.first_byte) && line[0] == b'\t' {
            return None;
        }
        let length = self.shape.length_in(line);
        let after_gap = |length: usize| {
            length + line[length..].iter().take(self.gap).take_while(|byte| byte.is_ascii_whitespace()).count()
        };
        let is_content = |text: &[u8]| {
            text.starts_with(b"\t") || text.starts_with(b"Trace[") || Head::of(text).is_some_and(Head::is_logger)
        };
        let is_usual = |&length: &usize| {
            is_same_class(line[0], self.first_byte)
                && (self.length_min.saturating_sub(LENGTH_SLACK)..=self.length_max + LENGTH_SLACK).contains(&length)
        };
        let before_header = || {
            let at = find_record(line).map(|(at, _)| at).into_iter().chain(find_trace_line(line)).min()?;
            Shape::of(&line[..at]).map(|_| at)
        };
        let before_content = length.map(after_gap).filter(|&at| is_content(&line[at..]));
        before_content.or_else(before_header).or_else(|| length.filter(is_usual).map(after_gap))
    }
}

/// Whether both bytes are letters, both are digits, or they are equal.
fn is_same_class(left: u8, right: u8) -> bool {
    left == right || [u8::is_ascii_alphabetic, u8::is_ascii_digit].iter().any(|class| class(&left) && class(&right))
}

/// The offset of `Trace[4242]: ` near the start of `line`.
fn find_trace_line(line: &[u8]) -> Option<usize> {
    let at = memchr::memmem::find(&line[..line.len().min(PREFIX_BYTES_MAX)], b"Trace[")?;
    split_trace_id(&line[at..]).map(|_| at)
}

/// The first date in a prefix. Without a zone it can only give the year.
fn stamp_in(prefix: &[u8]) -> Option<Stamp> {
    let dated = (0..prefix.len()).find_map(|at| Dated::parse_go(&prefix[at..]))?;
    Some(dated.utc().map_or(Stamp::Printed(dated.local), Stamp::Logged))
}

/// The names of hosts, pods and units in a prefix, separated by spaces.
fn source_in(prefix: &[u8]) -> Vec<u8> {
    let in_word = |byte: &u8| byte.is_ascii_alphanumeric() || b"-_./".contains(byte) || !byte.is_ascii();
    let is_name = |word: &[u8]| {
        let is_level = str::from_utf8(word).ok().and_then(Severity::from_word).is_some();
        word.is_ascii()
            && word.iter().any(u8::is_ascii_lowercase)
            && digits(word) == 0
            && !is_level
            && !matches!(word, b"stdout" | b"stderr")
    };
    // Before the time of day, a plain word is a month or a weekday in some language.
    let clock = (0..prefix.len()).find(|&at| has_shape(&prefix[at..], b"9:99:99")).unwrap_or(0);
    let (before, after) = prefix.split_at(clock);
    let is_compound = |word: &&[u8]| word.iter().any(|byte| b"-_/".contains(byte)) && !word.ends_with(b"-");
    let words = |text| <[u8]>::split(text, |byte| !in_word(byte)).filter(|word| is_name(word));
    let first_compound = words(before).position(|word| is_compound(&word)).unwrap_or(usize::MAX);
    words(before).skip(first_compound).chain(words(after)).collect::<Vec<_>>().join(&b' ')
}
