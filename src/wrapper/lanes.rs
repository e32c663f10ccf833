//! Grouping unwrapped lines into records, with each writer's lines kept apart.
//!
//! Records leave in the order in which they started. One that may still get a line holds back
//! those behind it, but only for a bounded stretch of the file.

use std::collections::VecDeque;
use std::ops::Range;
use std::string::FromUtf8Error;

use crate::klog::clock::Stamp;
use crate::klog::frame::{Frame, Head, Tail};
use crate::limits::RECORD_BYTES_MAX;

/// A record ends when this much of the file has passed since its last line.
const SILENCE_BYTES_MAX: u64 = 4 << 20;
/// A record ends when this much has passed since its first.
const SPAN_BYTES_MAX: u64 = 4 * RECORD_BYTES_MAX as u64;

/// Whole records, with their wrappers gone and their text repaired to UTF-8.
#[derive(Debug, Default)]
pub struct Framed {
    pub text: String,
    pub frames: Vec<Frame>,
    /// One for each frame.
    pub stamps: Vec<Option<Stamp>>,
}

/// Where a line came from.
#[derive(Clone, Copy, Debug)]
pub struct Origin {
    /// The `record_id` of a record that starts here.
    pub id: i64,
    pub line: i64,
    /// How many physical lines it took.
    pub line_count: u32,
    /// The bytes before it, over all the files of its stream.
    pub position: u64,
}

#[derive(Debug, Default)]
pub struct Lanes {
    lanes: Vec<Lane>,
    queue: VecDeque<Queued>,
    /// How many records have left the queue.
    departed: usize,
    pub over_limit: bool,
}

/// The lines of one writer.
#[derive(Debug, Default)]
struct Lane {
    stream: u32,
    text: Vec<u8>,
    /// How many bytes have been dropped from the front of `text`, and how many more may be.
    dropped: usize,
    spent: usize,
    /// The number of its last record, counted over all lanes.
    last: usize,
    tail: Tail,
    /// Blank lines that are part of the record only if more follows.
    blank_lines: u32,
}

#[derive(Debug)]
struct Queued {
    lane: usize,
    bytes: Range<usize>,
    frame: Frame,
    stamp: Option<Stamp>,
    positions: Range<u64>,
}

impl Queued {
    fn is_stale(&self, position: u64) -> bool {
        position.saturating_sub(self.positions.end) > SILENCE_BYTES_MAX
            || position.saturating_sub(self.positions.start) > SPAN_BYTES_MAX
    }
}

impl Lanes {
    pub fn len(&self) -> usize {
        self.lanes.len()
    }

    /// Makes room for a stretch of text, so that the first lane need not grow by steps.
    pub fn reserve(&mut self, bytes: usize) {
        self.queue.reserve(bytes / 128);
        if let [only] = &mut self.lanes[..] {
            only.text.reserve(bytes);
        }
    }

    /// Adds a lane whose records belong to `stream`, and returns its number.
    pub fn add(&mut self, stream: u32) -> usize {
        self.lanes.push(Lane { stream, ..Lane::default() });
        self.lanes.len() - 1
    }

    /// Whether a further line could belong to the lane's last record.
    pub fn is_open(&self, lane: usize) -> bool {
        self.lanes[lane].tail != Tail::Nothing
    }

    pub fn close(&mut self, lane: usize) {
        self.lanes[lane].tail = Tail::Nothing;
    }

    #[inline(always)]
    pub fn push(&mut self, number: usize, line: &[u8], head: Option<Head>, stamp: Option<Stamp>, origin: Origin) {
        if head.is_none() && self.extend(number, line, origin) {
            return;
        }
        let (lane, head) = (&mut self.lanes[number], head.unwrap_or(Head::Text));
        let start = lane.dropped + lane.text.len();
        lane.text.extend_from_slice(line);
        (lane.last, lane.tail, lane.blank_lines) = (self.departed + self.queue.len(), Tail::after(head, line), 0);
        let frame = Frame {
            start: 0,
            end: 0,
            head,
            id: origin.id,
            line: origin.line,
            line_count: origin.line_count,
            stream: lane.stream,
        };
        let positions = origin.position..origin.position + line.len() as u64;
        self.queue.push_back(Queued { lane: number, bytes: start..start + line.len(), frame, stamp, positions });
    }

    /// Adds `line` to the lane's last record if it belongs there. A blank line starts none.
    fn extend(&mut self, number: usize, line: &[u8], origin: Origin) -> bool {
        let (lane, is_blank) = (&mut self.lanes[number], line.trim_ascii().is_empty());
        let record = lane.last.checked_sub(self.departed).and_then(|index| self.queue.get_mut(index));
        let Some(record) = record.filter(|record| lane.tail != Tail::Nothing && !record.is_stale(origin.position))
        else {
            return is_blank;
        };
        if !is_blank && !lane.tail.takes(line) {
            return false;
        }
        if record.bytes.len() + line.len() > RECORD_BYTES_MAX {
            self.over_limit = true;
            return is_blank;
        }
        lane.text.push(b'\n');
        lane.text.extend_from_slice(line);
        lane.blank_lines += origin.line_count;
        if !is_blank {
            record.bytes.end = lane.dropped + lane.text.len();
            record.frame.line_count += std::mem::take(&mut lane.blank_lines);
            record.positions.end = origin.position + line.len() as u64;
        }
        true
    }

    /// Gives up a lone lane's text as it stands, which saves copying and checking each record.
    fn take_whole(&mut self) -> Option<Framed> {
        let [lane @ Lane { dropped: 0, .. }] = &mut self.lanes[..] else { return None };
        let is_whole = |text: &String| self.queue.iter().all(|record| text.get(record.bytes.clone()).is_some());
        let text = match String::from_utf8(std::mem::take(&mut lane.text)) {
            Ok(text) if is_whole(&text) => text,
            other => {
                lane.text = other.map_or_else(FromUtf8Error::into_bytes, String::into_bytes);
                return None;
            }
        };
        (lane.tail, self.departed) = (Tail::Nothing, self.departed + self.queue.len());
        let frame =
            |record: &Queued| Frame { start: record.bytes.start as u32, end: record.bytes.end as u32, ..record.frame };
        let frames = self.queue.iter().map(frame).collect();
        Some(Framed { text, frames, stamps: self.queue.drain(..).map(|record| record.stamp).collect() })
    }

    /// Takes the records that are whole when the file has been read up to `position`; all, if `None`.
    pub fn take(&mut self, position: Option<u64>) -> Framed {
        if let Some(all) = position.is_none().then(|| self.take_whole()).flatten() {
            return all;
        }
        let mut framed = Framed::default();
        framed.text.reserve(self.lanes.first().map_or(0, |lane| lane.text.len()));
        framed.frames.reserve(self.queue.len());
        framed.stamps.reserve(self.queue.len());
        while let Some(record) = self.queue.front() {
            let lane = &mut self.lanes[record.lane];
            if lane.last == self.departed {
                if lane.tail != Tail::Nothing && position.is_some_and(|position| !record.is_stale(position)) {
                    break;
                }
                lane.tail = Tail::Nothing;
            }
            let bytes = &lane.text[record.bytes.start - lane.dropped..record.bytes.end - lane.dropped];
            let start = framed.text.len() as u32;
            match simdutf8::basic::from_utf8(bytes) {
                Ok(text) => framed.text.push_str(text),
                Err(_) => framed.text.push_str(&String::from_utf8_lossy(bytes)),
            }
            framed.frames.push(Frame { start, end: framed.text.len() as u32, ..record.frame });
            framed.stamps.push(record.stamp);
            lane.spent = record.bytes.end - lane.dropped;
            self.queue.pop_front();
            self.departed += 1;
        }
        for lane in self.lanes.iter_mut().filter(|lane| lane.spent > 0) {
            lane.text.drain(..lane.spent);
            lane.dropped += std::mem::take(&mut lane.spent);
            if lane.text.is_empty() {
                lane.text = Vec::new();
            }
        }
        framed
    }
}
