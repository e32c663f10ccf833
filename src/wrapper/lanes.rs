//! Groups unwrapped lines into records. The lines of each writer are kept apart in a lane.
//!
//! Records leave in the order in which they started. A record that may still get a line holds
//! back the later ones, but only until a bounded number of bytes has been read.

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

/// The whole records of a block, without their wrappers, and with invalid UTF-8 replaced.
#[derive(Debug, Default)]
pub struct Records {
    pub text: String,
    pub frames: Vec<Frame>,
    /// One for each frame, or none if the lines had no wrapper.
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

#[derive(Clone, Debug, Default)]
pub struct Lanes {
    lanes: Vec<Lane>,
    queue: VecDeque<Queued>,
    /// How many records have left the queue.
    departed: usize,
    /// Whether a record has passed the limit on its length.
    pub over_limit: bool,
    /// A record with no line after this position has ended.
    pub settled: u64,
}

/// The lines of one writer.
#[derive(Clone, Debug, Default)]
struct Lane {
    stream: u32,
    text: Vec<u8>,
    /// How many bytes have been dropped from the front of `text`.
    dropped: usize,
    /// How many bytes at the front of `text` have been handed out, and can be dropped.
    spent: usize,
    /// The number of its last record, counted over all lanes.
    last: usize,
    tail: Tail,
    /// Blank lines that are part of the record only if more follows.
    blank_lines: u32,
}

#[derive(Clone, Debug)]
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

    pub fn held_bytes(&self) -> usize {
        self.lanes.iter().map(|lane| lane.text.len()).sum()
    }

    /// Makes room for a block, so that the buffer of a single lane need not grow in steps.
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
        let lane = &mut self.lanes[number];
        let head = head.unwrap_or(Head::Text);
        let start = lane.dropped + lane.text.len();
        lane.text.extend_from_slice(line);
        lane.last = self.departed + self.queue.len();
        lane.tail = Tail::after(head, line);
        lane.blank_lines = 0;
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

    /// Adds `line` to the lane's last record if it belongs there. Returns false if it starts a record,
    /// which a blank line never does.
    fn extend(&mut self, number: usize, line: &[u8], origin: Origin) -> bool {
        let lane = &mut self.lanes[number];
        let is_blank = line.trim_ascii().is_empty();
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

    /// If there is only one lane, hands over its buffer, which saves copying and checking each record.
    fn take_whole(&mut self) -> Option<Records> {
        let [lane @ Lane { dropped: 0, .. }] = &mut self.lanes[..] else { return None };
        let is_whole = |text: &String| self.queue.iter().all(|record| text.get(record.bytes.clone()).is_some());
        let text = match String::from_utf8(std::mem::take(&mut lane.text)) {
            Ok(text) if is_whole(&text) => text,
            other => {
                lane.text = other.map_or_else(FromUtf8Error::into_bytes, String::into_bytes);
                return None;
            }
        };
        lane.tail = Tail::Nothing;
        self.departed += self.queue.len();
        let frame =
            |record: &Queued| Frame { start: record.bytes.start as u32, end: record.bytes.end as u32, ..record.frame };
        let frames = self.queue.iter().map(frame).collect();
        Some(Records { text, frames, stamps: self.queue.drain(..).map(|record| record.stamp).collect() })
    }

    /// Takes the records that are complete once the file has been read up to `position`, or all with `None`.
    pub fn take(&mut self, position: Option<u64>) -> Records {
        if let Some(all) = position.is_none().then(|| self.take_whole()).flatten() {
            return all;
        }
        let mut records = Records::default();
        records.text.reserve(self.lanes.first().map_or(0, |lane| lane.text.len()));
        records.frames.reserve(self.queue.len());
        records.stamps.reserve(self.queue.len());
        while let Some(record) = self.queue.front() {
            let lane = &mut self.lanes[record.lane];
            if lane.last == self.departed {
                let may_go_on = lane.tail != Tail::Nothing && record.positions.end > self.settled;
                if may_go_on && position.is_some_and(|position| !record.is_stale(position)) {
                    break;
                }
                lane.tail = Tail::Nothing;
            }
            let bytes = &lane.text[record.bytes.start - lane.dropped..record.bytes.end - lane.dropped];
            let start = records.text.len() as u32;
            match simdutf8::basic::from_utf8(bytes) {
                Ok(text) => records.text.push_str(text),
                Err(_) => records.text.push_str(&String::from_utf8_lossy(bytes)),
            }
            records.frames.push(Frame { start, end: records.text.len() as u32, ..record.frame });
            records.stamps.push(record.stamp);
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
        records
    }
}
