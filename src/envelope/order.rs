//! Restores the order in which lines were logged, where sorting by time does not.
//!
//! A log service gives each line its own entry. Entries with equal times may be listed in either
//! direction, and other records may come between the lines of a trace.

use std::cmp::Ordering;
use std::collections::{HashMap, VecDeque};

use super::entry::{Entry, sample_lines};
use crate::klog::clock::Reading;
use crate::klog::frame::{Head, split_trace_id};
use crate::klog::midline::find_record;
use crate::klog::record::Record;
use crate::klog::time::Yearless;

/// How many lines at the start of a file are looked at to see which way it runs.
const SAMPLE_LINES: usize = 200;
/// How much text may lie between the first and the last line of a trace.
const TRACE_WINDOW_BYTES: usize = 4 << 20;

/// The kinds of line in a trace, in the order in which they are logged.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum TraceLine {
    Header,
    Step,
    End,
}

impl TraceLine {
    /// The trace's id and the kind of line, if `text` starts with `Trace[ID]: `.
    fn of(text: &[u8]) -> Option<(i64, Self)> {
        let (id, rest) = split_trace_id(text)?;
        let is_end = rest.trim_ascii_end().ends_with(b"] END");
        Some((
            id,
            if rest.starts_with(b"\"") {
                Self::Header
            } else if is_end {
                Self::End
            } else {
                Self::Step
            },
        ))
    }
}

/// How many pairs of neighbours were in the order of logging, and how many in the opposite.
#[derive(Clone, Copy, Debug, Default)]
struct Votes {
    forward: usize,
    backward: usize,
}

impl Votes {
    fn add(&mut self, earlier_to_later: Ordering) {
        self.forward += usize::from(earlier_to_later.is_lt());
        self.backward += usize::from(earlier_to_later.is_gt());
    }

    fn is_backward(self) -> Option<bool> {
        (self.forward != self.backward).then_some(self.backward > self.forward)
    }
}

/// Evidence of which way a sequence of lines runs.
#[derive(Debug, Default)]
struct Direction {
    by_traces: Votes,
    by_times: Votes,
    last_trace_line: Option<(i64, TraceLine)>,
    /// For klog and for the other formats apart, since their zones may differ.
    last_times: [Option<Yearless>; 2],
}

impl Direction {
    fn add(&mut self, line: &[u8]) {
        let trace_line = memchr::memmem::find(line, b"Trace[").and_then(|at| TraceLine::of(&line[at..]));
        if let (Some((last_id, last)), Some((id, this))) = (self.last_trace_line, trace_line)
            && last_id == id
            // Two traces with one id meet at an end and a header, whichever way they run.
            && (last == TraceLine::Step || this == TraceLine::Step)
        {
            self.by_traces.add(last.cmp(&this));
        }
        self.last_trace_line = trace_line;
        let Some((at, head)) = find_record(line) else { return };
        let (kind, time) = match Record::new(&String::from_utf8_lossy(&line[at..]), head).time() {
            Some(Reading::Yearless(time)) => (0, Some(time)),
            Some(Reading::Utc(moment) | Reading::Local(moment)) => (1, Yearless::of(moment).map(|(_, time)| time)),
            None => return,
        };
        if let (Some(last), Some(time)) = (std::mem::replace(&mut self.last_times[kind], time), time) {
            self.by_times.add(last.cmp(&time));
        }
    }
}

/// Whether the lines of an ordinary log run from the newest to the oldest, as those of
/// `logcli --output raw` and `journalctl --reverse` do.
pub fn is_reversed(sample: &[u8]) -> bool {
    let mut direction = Direction::default();
    for (_, line) in sample_lines(sample, SAMPLE_LINES) {
        direction.add(line);
        if direction.by_times.forward > 8 + direction.by_times.backward {
            return false;
        }
    }
    let Votes { forward, backward } = direction.by_times;
    match direction.by_traces.is_backward() {
        Some(is_backward) => is_backward && backward >= forward,
        None => backward >= 2 && backward > 3 * forward,
    }
}

/// Whether entries with equal times are listed newest first, judged from the first of a file.
pub fn ties_are_reversed<'a>(entries: impl Iterator<Item = &'a Entry>) -> bool {
    let mut ties = Direction::default();
    let mut by_entry_times = Votes::default();
    let mut last: Option<&Entry> = None;
    for entry in entries {
        if let Some(last) = last.filter(|last| last.time != entry.time || last.stream != entry.stream) {
            by_entry_times.add(last.time.zip(entry.time).map_or(Ordering::Equal, |(last, this)| last.cmp(&this)));
            ties.last_trace_line = None;
            ties.last_times = [None; 2];
        }
        ties.add(entry.text.as_bytes());
        last = Some(entry);
    }
    [ties.by_traces, ties.by_times, by_entry_times].into_iter().find_map(Votes::is_backward).unwrap_or(false)
}

/// Moves the lines of each trace together, at the place of the first of them.
#[derive(Debug, Default)]
pub struct TraceJoiner {
    groups: VecDeque<Group>,
    /// How many groups have left the queue.
    departed: usize,
    /// The number of the last group for each stream and trace id.
    traces: HashMap<(String, i64), usize>,
    bytes: usize,
}

/// The lines of one trace, or one other entry.
#[derive(Debug)]
struct Group {
    trace: Option<i64>,
    has_header: bool,
    lines: Vec<(TraceLine, Entry)>,
}

impl TraceJoiner {
    pub fn push(&mut self, entry: Entry) {
        self.bytes += entry.bytes();
        let text = entry.text.as_bytes();
        let body = match Head::of(text) {
            Some(Head::Klog(header)) => text.get(header.body_start()..).unwrap_or_default(),
            _ => text,
        };
        let Some((id, kind)) = TraceLine::of(body) else {
            return self.groups.push_back(Group {
                trace: None,
                has_header: false,
                lines: vec![(TraceLine::Step, entry)],
            });
        };
        let key = (entry.stream.clone(), id);
        let has_header = kind == TraceLine::Header;
        match self.traces.get(&key).map(|number| &mut self.groups[number - self.departed]) {
            Some(group) if !(has_header && group.has_header) => {
                group.has_header |= has_header;
                group.lines.push((kind, entry));
            }
            _ => {
                self.traces.insert(key, self.departed + self.groups.len());
                self.groups.push_back(Group { trace: Some(id), has_header, lines: vec![(kind, entry)] });
            }
        }
    }

    /// The next entries that no later line can join. With `is_last`, no line will follow.
    pub fn pop(&mut self, is_last: bool) -> Option<impl Iterator<Item = Entry> + use<>> {
        let is_due = is_last || self.bytes > TRACE_WINDOW_BYTES;
        let mut group = self.groups.pop_front_if(|group| is_due || group.trace.is_none())?;
        if let Some(key) = group.trace.map(|id| (group.lines[0].1.stream.clone(), id))
            && self.traces.get(&key) == Some(&self.departed)
        {
            self.traces.remove(&key);
        }
        self.departed += 1;
        self.bytes -= group.lines.iter().map(|(_, entry)| entry.bytes()).sum::<usize>();
        group.lines.sort_by_key(|(kind, _)| *kind);
        Some(group.lines.into_iter().map(|(_, entry)| entry))
    }
}
