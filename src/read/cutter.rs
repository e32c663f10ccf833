//! Turning chunks, which end anywhere, into stretches that end where a record does.

use std::ops::Range;

use crate::limits::RECORD_BYTES_MAX;
use crate::wrapper::layout::Layout;

/// Room in front of a chunk for the end of the one before, so that the chunk need not move.
pub const HEADROOM: usize = 64 << 10;

/// What is left over from the chunks so far.
#[derive(Debug, Default)]
pub struct Cutter {
    carry: Vec<u8>,
    /// The bytes and newlines of this file before `carry`, and the newlines in it.
    offset: u64,
    newlines: u64,
    carried_newlines: u64,
}

/// A stretch of whole records.
#[derive(Debug)]
pub struct Cut {
    /// Its place in the buffer.
    pub bytes: Range<usize>,
    pub offset: u64,
    pub first_line: i64,
    /// Whether the limit on a record's length ended it.
    pub is_forced: bool,
}

impl Cutter {
    /// `buffer` holds `length` new bytes after [`HEADROOM`], with `newlines` newlines if lines are
    /// being counted.
    pub fn cut(
        &mut self,
        layout: &Layout,
        buffer: &mut Vec<u8>,
        length: usize,
        newlines: Option<u64>,
        ends_file: bool,
    ) -> Cut {
        let (offset, first_line) = (self.offset, self.newlines as i64 + 1);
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
            return Cut { bytes: joined, offset, first_line, is_forced: false };
        }
        let text = &buffer[joined.clone()];
        // What was searched before is not searched again, so a long record costs linear time.
        let searched = text.len().saturating_sub(length + HEADROOM);
        let natural = layout.last_cut(&text[searched..]).map(|cut| searched + cut);
        let is_forced = natural.is_none() && text.len() > RECORD_BYTES_MAX;
        let cut = if is_forced { forced_cut(text) } else { natural.unwrap_or(0) };
        self.carried_newlines += newlines.unwrap_or(0);
        if newlines.is_some() && cut > 0 {
            let left = memchr::memchr_iter(b'\n', &text[cut..]).count() as u64;
            self.newlines += std::mem::replace(&mut self.carried_newlines, left) - left;
        }
        self.offset += cut as u64;
        if cut == 0 && text.len() == buffer.len() {
            std::mem::swap(buffer, &mut self.carry);
            return Cut { bytes: 0..0, offset, first_line, is_forced };
        }
        self.carry.clear();
        self.carry.extend_from_slice(&text[cut..]);
        Cut { bytes: joined.start..joined.start + cut, offset, first_line, is_forced }
    }
}

/// After the last line, or failing that before the last character.
fn forced_cut(text: &[u8]) -> usize {
    let starts_character = |&at: &usize| text[at] & 0xc0 != 0x80;
    let last_character = || (text.len() - 4..text.len()).rev().find(starts_character);
    memchr::memrchr(b'\n', text).map(|newline| newline + 1).or_else(last_character).unwrap_or(text.len())
}
