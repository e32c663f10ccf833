//! Moves the ends of blocks, which are read at fixed sizes, to the boundaries of records.

use std::ops::Range;

use crate::klog::frame;
use crate::limits::RECORD_BYTES_MAX;
use crate::wrapper::demux::{Demux, Position};
use crate::wrapper::framing::Framing;

/// Room in front of a block for the end of the one before, so that the block need not be moved.
pub const HEADROOM: usize = 64 << 10;

#[derive(Clone, Debug, Default)]
pub struct Aligner {
    /// The bytes after the last boundary, which go in front of the next block.
    carry: Vec<u8>,
    /// The number of bytes of this file before `carry`.
    offset: u64,
    /// The number of newlines before `carry`, and in it.
    newlines: u64,
    carried_newlines: u64,
    /// How much text was last framed in search of a boundary without finding one.
    framed_bytes: usize,
}

/// Where the whole records of a block are.
#[derive(Debug)]
pub struct Bounds {
    /// Their place in the buffer.
    pub bytes: Range<usize>,
    /// Their place in the file.
    pub offset: u64,
    pub first_line: i64,
    /// Whether the block was ended inside a record, by the limit on a record's length.
    pub is_forced: bool,
}

impl Aligner {
    pub fn held_bytes(&self) -> usize {
        self.carry.len()
    }

    /// Counts a block of entries, which have `length` bytes of text and are whole already.
    pub fn pass_over(&mut self, length: usize, ends_file: bool) -> Bounds {
        let offset = self.offset;
        self.offset = if ends_file { 0 } else { offset + length as u64 };
        Bounds { bytes: 0..0, offset, first_line: 0, is_forced: false }
    }

    /// `buffer` holds `length` new bytes after [`HEADROOM`]. `newlines` is the number of newlines
    /// in them, if lines are being counted.
    pub fn align(
        &mut self,
        framing: &Framing,
        buffer: &mut Vec<u8>,
        length: usize,
        newlines: Option<u64>,
        ends_file: bool,
    ) -> Bounds {
        let offset = self.offset;
        let first_line = self.newlines as i64 + 1;
        let joined = match HEADROOM.checked_sub(self.carry.len()) {
            Some(start) => {
                buffer[start..HEADROOM].copy_from_slice(&self.carry);
                start..HEADROOM + length
            }
            None => {
                self.carry.extend_from_slice(&buffer[HEADROOM..HEADROOM + length]);
                std::mem::swap(buffer, &mut self.carry);
                0..buffer.len()
            }
        };
        if ends_file {
            *self = Self::default();
            return Bounds { bytes: joined, offset, first_line, is_forced: false };
        }
        let text = &buffer[joined.clone()];
        // What was searched before is not searched again, so a long record costs linear time.
        let searched = text.len().saturating_sub(length + HEADROOM);
        let boundary = framing.last_boundary(&text[searched..]).map(|at| searched + at);
        let boundary = boundary.or_else(|| self.last_record_start(framing, text));
        let is_forced = boundary.is_none() && text.len() > RECORD_BYTES_MAX;
        let end = if is_forced { forced_end(text) } else { boundary.unwrap_or(0) };
        self.carried_newlines += newlines.unwrap_or(0);
        if newlines.is_some() && end > 0 {
            let left = memchr::memchr_iter(b'\n', &text[end..]).count() as u64;
            self.newlines += std::mem::replace(&mut self.carried_newlines, left) - left;
        }
        self.offset += end as u64;
        if end > 0 {
            self.framed_bytes = 0;
        } else if text.len() == buffer.len() {
            std::mem::swap(buffer, &mut self.carry);
            return Bounds { bytes: 0..0, offset, first_line, is_forced };
        }
        self.carry.clear();
        self.carry.extend_from_slice(&text[end..]);
        Bounds { bytes: joined.start..joined.start + end, offset, first_line, is_forced }
    }

    /// Lines with no header are either one long record or many records of format `text`, which
    /// must not pile up in one block. Only framing them from the start tells which. That is done
    /// each time the text has doubled, which keeps the cost linear.
    fn last_record_start(&mut self, framing: &Framing, text: &[u8]) -> Option<usize> {
        if framing.is_mixed || framing.is_flattened || text.len() <= HEADROOM.max(2 * self.framed_bytes) {
            return None;
        }
        self.framed_bytes = text.len();
        let lines = &text[..memchr::memrchr(b'\n', text)? + 1];
        let mut frames = Vec::new();
        if framing.stack.is_empty() {
            frame::frame_all(lines, (0, 0), &mut frames);
        } else {
            frames = Demux::new(*framing).with_stamps(false).read(lines, Position::default(), true).frames;
        }
        // A record of a runtime's other pipe may fall inside one that is still open.
        let mut starts = frames.iter().rev().map(|frame| frame.id as usize).filter(|&start| start < lines.len());
        let start = starts.clone().find(|&start| framing.is_on_own_pipe(&lines[start..])).or_else(|| starts.next())?;
        (start > 0 && text.get(start - 1) == Some(&b'\n')).then_some(start)
    }
}

/// The offset after the last line or, if there is no newline, before the last character.
fn forced_end(text: &[u8]) -> usize {
    let starts_character = |&at: &usize| text[at] & 0xc0 != 0x80;
    let last_character = || (text.len() - 4..text.len()).rev().find(starts_character);
    memchr::memrchr(b'\n', text).map(|newline| newline + 1).or_else(last_character).unwrap_or(text.len())
}
