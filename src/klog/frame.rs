//! Finds the boundaries of records: which lines start a record, and which continue the one before.
//!
//! A line that [`Head::of`] recognises starts a record whatever precedes it. So a log can be split
//! into blocks at such a line, and a search can start anywhere, without changing a row.

use std::ops::RangeInclusive;

use super::event::sighting;
use super::format::Format;
use super::header::Header;
use super::text::{contains, digits, number};
use super::{json_record, kernel, newlines, other_formats};

/// The text that stands for a message which `journalctl -o json` replaced with null.
pub const OMITTED_MESSAGE: &[u8] = b"[journalctl left out this long message; run it with --all]";

/// The starts of lines that programs and shells write between records, and never inside one.
const STANDALONE_LINES: [&[u8]; 14] = [
    b"Flag --",
    b"Error: ",
    b"http: ",
    b"http2: ",
    b"[controller-runtime] ",
    b"```",
    b"~~~",
    b"^C",
    b"##[",
    b"==== START logs",
    b"==== END logs",
    b"==> ",
    b"-- Boot ",
    OMITTED_MESSAGE,
];

/// The kind of a record, as its first line shows it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Head {
    Klog(Header),
    Json,
    /// A Kubernetes Event in JSON. In a dump of a cluster it takes many lines.
    Event,
    /// zap's console format.
    Console,
    Logrus,
    Capnslog,
    /// A message that has no header under systemd: systemd's own, the kernel's, or one of etcd 3.4 or older.
    /// Only the journal's prefix shows which it is, so [`Head::of`] never returns this.
    Bare(Format),
    GoLog,
    /// A line of `dmesg` or `talosctl dmesg`.
    Dmesg,
    /// A trace's header with no klog header before it.
    Trace,
    /// `panic: ` or `fatal error: `.
    Crash,
    /// `Log file created at: `.
    Preamble,
    Text,
}

impl Head {
    /// `None` for a line that starts a record or continues one, depending on what precedes it.
    #[inline(always)]
    pub fn of(line: &[u8]) -> Option<Self> {
        match Header::parse(line) {
            Some(header) => Some(Self::Klog(header)),
            None => Self::of_other(line),
        }
    }

    fn of_other(line: &[u8]) -> Option<Self> {
        if line.first().is_none_or(u8::is_ascii_whitespace) {
            None
        } else if let Some((_, rest)) = split_trace_id(line) {
            rest.starts_with(b"\"").then_some(Self::Trace)
        } else if sighting::starts_event(line) {
            Some(Self::Event)
        } else if json_record::looks_like_json(line) {
            Some(Self::Json)
        } else if other_formats::looks_like_logrus(line) {
            Some(Self::Logrus)
        } else if other_formats::capnslog_prefix(line).is_some() {
            Some(Self::Capnslog)
        } else if other_formats::looks_like_console(line) {
            Some(Self::Console)
        } else if other_formats::go_log_prefix(line).is_some() {
            Some(Self::GoLog)
        } else if kernel::prefix(line).is_some() {
            Some(Self::Dmesg)
        } else if line.starts_with(b"panic: ") || line.starts_with(b"fatal error: ") {
            Some(Self::Crash)
        } else if line.starts_with(b"Log file created at: ") {
            Some(Self::Preamble)
        } else if STANDALONE_LINES.iter().any(|start| line.starts_with(start)) || is_rule_or_prompt(line) {
            Some(Self::Text)
        } else {
            find_trace_header(line).map(|_| Self::Trace)
        }
    }

    /// Whether the line starts with a logger's own header, so that it has no wrapper left.
    #[inline]
    pub fn is_logger(self) -> bool {
        match self {
            Self::Klog(_) | Self::Json | Self::Event | Self::Console | Self::Logrus => true,
            Self::Capnslog | Self::GoLog | Self::Dmesg => true,
            Self::Bare(_) | Self::Trace | Self::Crash | Self::Preamble | Self::Text => false,
        }
    }
}

/// `--` from grep, `*` from minikube, or `root@host:~# command`.
fn is_rule_or_prompt(line: &[u8]) -> bool {
    let line = line.trim_ascii_end();
    let word = line.split(|&byte| byte == b' ').next().unwrap_or(line);
    matches!(line, b"--" | b"*" | b"-- Reboot --")
        || matches!(word.last(), Some(b'$' | b'#')) && (word == b"$" || word.contains(&b'@'))
}

/// Splits `Trace[4242]: rest`.
#[inline(always)]
pub fn split_trace_id(line: &[u8]) -> Option<(i64, &[u8])> {
    let rest = line.strip_prefix(b"Trace[")?;
    let (id, rest) = rest.split_at(digits(rest));
    Some((number(id)?, rest.strip_prefix(b"]: ")?))
}

/// Where a trace's header starts in a line that has another logger's prefix.
pub fn find_trace_header(line: &[u8]) -> Option<usize> {
    let at = memchr::memmem::find(line, b"Trace[")?;
    let (_, rest) = split_trace_id(&line[at..])?;
    (rest.starts_with(b"\"") && contains(rest, b"(total time: ")).then_some(at)
}

/// Which further lines the record being read can take.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Tail {
    #[default]
    Nothing,
    /// Any line but a trace's: a message with newlines, a stack dump, a health-check list.
    Lines,
    /// The lines of the trace with this id, up to its END.
    Trace(i64),
    Preamble,
}

impl Tail {
    #[inline(always)]
    pub fn after(head: Head, line: &[u8]) -> Self {
        match head {
            Head::Klog(header) if line.get(header.body_start()) != Some(&b'T') => Self::Lines,
            _ => Self::after_other(head, line),
        }
    }

    /// It is apart, so that the common case is one comparison and no jump.
    #[inline(never)]
    fn after_other(head: Head, line: &[u8]) -> Self {
        let trace_at = |at: usize| Some(Self::Trace(split_trace_id(line.get(at..)?)?.0));
        match head {
            Head::Klog(header) => trace_at(header.body_start()).unwrap_or(Self::Lines),
            Head::Trace | Head::GoLog | Head::Capnslog | Head::Bare(_) => {
                find_trace_header(line).and_then(trace_at).unwrap_or(Self::Nothing)
            }
            Head::Crash => Self::Lines,
            Head::Event if line.trim_ascii() == b"{" => Self::Lines,
            Head::Preamble => Self::Preamble,
            Head::Text if line.starts_with(b"goroutine ") || line.starts_with(b"[controller-runtime] ") => Self::Lines,
            Head::Text | Head::Json | Head::Event | Head::Console | Head::Logrus | Head::Dmesg => Self::Nothing,
        }
    }

    #[inline]
    fn close_at_end(&mut self, line: &[u8]) {
        if line.trim_ascii_end().ends_with(b"] END") {
            *self = Self::Nothing;
        }
    }

    /// Whether `line`, which is not blank and has no [`Head`], belongs to the record.
    #[inline]
    pub fn takes(&mut self, line: &[u8]) -> bool {
        let id = split_trace_id(line).map(|(id, _)| id);
        match *self {
            Self::Nothing => false,
            Self::Lines => id.is_none(),
            Self::Trace(own) if id.is_some_and(|id| id != own) => false,
            Self::Trace(_) => {
                self.close_at_end(line);
                true
            }
            Self::Preamble => {
                let starts: [&[u8]; 3] = [b"Running on machine: ", b"Binary: ", b"Log line format: "];
                starts.iter().any(|start| line.starts_with(start))
            }
        }
    }
}

/// The position and kind of one record in a text.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Frame {
    pub start: u32,
    pub end: u32,
    pub head: Head,
    pub id: i64,
    pub line: i64,
    pub line_count: u32,
    /// Which of its file's streams it belongs to.
    pub stream: u32,
}

/// Adds all the records of `text` to `frames`. `first` holds the id and the line number at offset 0.
pub fn frame_all(text: &[u8], first: (i64, i64), frames: &mut Vec<Frame>) {
    let last_end = last_line_end(text, 0);
    let ends = newlines::all(&text[..last_end]).into_iter().map(|end| end as usize);
    frame_lines(text, 0..=text.len(), ends.chain([last_end]), first, frames);
}

/// Adds the records of `text[from..]` to `frames`, up to the one that reaches `until`. A record
/// must start at `from`. `first` holds the id of a record at offset 0, and the number of the line
/// at `from`. Returns the offset at which the next record starts.
pub fn frame_until(text: &[u8], from: usize, until: usize, first: (i64, i64), frames: &mut Vec<Frame>) -> usize {
    let last_end = last_line_end(text, from);
    let ends = memchr::memchr_iter(b'\n', &text[from..last_end]).map(|end| from + end);
    frame_lines(text, from..=until, ends.chain([last_end]), first, frames)
}

/// Where the last line that is not blank ends. Blank lines after it belong to no record, and a
/// damaged file can have millions of them.
fn last_line_end(text: &[u8], from: usize) -> usize {
    let blank_start = text.trim_ascii_end().len().max(from);
    memchr::memchr(b'\n', &text[blank_start..]).map_or(text.len(), |newline| blank_start + newline)
}

/// Frames the records that start within `starts`, given the offsets at which their lines end.
fn frame_lines(
    text: &[u8],
    starts: RangeInclusive<usize>,
    ends: impl Iterator<Item = usize>,
    (first_id, first_line): (i64, i64),
    frames: &mut Vec<Frame>,
) -> usize {
    let (mut next, until) = starts.into_inner();
    let mut tail = Tail::Nothing;
    // `Trace[4242]: ` of the open trace. Comparing it is cheaper than reading each line's id.
    let mut marker: &[u8] = &[];
    for (number, end) in (first_line..).zip(ends) {
        let start = std::mem::replace(&mut next, end + 1);
        if start == end {
            continue;
        }
        let line = &text[start..end];
        if matches!(tail, Tail::Trace(_))
            && let (Some([b' ' | b'-' | b'[', ..]), Some(record)) = (line.strip_prefix(marker), frames.last_mut())
        {
            tail.close_at_end(line);
            (record.end, record.line_count) = (end as u32, (number - record.line + 1) as u32);
            continue;
        }
        let head = match (Head::of(line), frames.last_mut()) {
            (Some(head), _) => head,
            (None, _) if line.trim_ascii().is_empty() => continue,
            (None, Some(record)) if tail.takes(line) => {
                (record.end, record.line_count) = (end as u32, (number - record.line + 1) as u32);
                continue;
            }
            (None, _) => Head::Text,
        };
        if start > until {
            return start;
        }
        tail = Tail::after(head, line);
        if matches!(tail, Tail::Trace(_)) {
            marker = trace_marker(head, line);
        }
        let id = first_id + start as i64;
        frames.push(Frame { start: start as u32, end: end as u32, head, id, line: number, line_count: 1, stream: 0 });
    }
    text.len()
}

/// The `Trace[4242]: ` in the first line of a trace.
fn trace_marker(head: Head, line: &[u8]) -> &[u8] {
    let start = if let Head::Klog(header) = head { header.body_start() } else { find_trace_header(line).unwrap_or(0) };
    let rest = &line[start..];
    &rest[.."Trace[]: ".len() + digits(&rest["Trace[".len()..])]
}

/// The start of the last line that has a [`Head`] and begins at or before `at`, or 0 if none does.
pub fn record_start_before(text: &[u8], at: usize) -> usize {
    let mut end = memchr::memchr(b'\n', &text[at..]).map_or(text.len(), |newline| at + newline);
    for newline in memchr::memrchr_iter(b'\n', &text[..at]) {
        if Head::of(&text[newline + 1..end]).is_some() {
            return newline + 1;
        }
        end = newline;
    }
    0
}
