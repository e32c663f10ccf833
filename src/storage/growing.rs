//! Text that keeps arriving, as one file that only ever grows.
//!
//! Whatever happens to the file, the pipe or the pod that it comes from, a byte keeps its offset. So
//! a reader can always go on from its bookmark. Only whole lines can be read.

use std::collections::VecDeque;
use std::fs::File;
use std::io::{self, Write};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::{Duration, Instant};

use parking_lot::RwLock;

use super::region::{Region, Storage};
use super::stored::{Location, Stored};
use super::{decode, spool};
use crate::klog::time::Micros;
use crate::limits::RECORD_BYTES_MAX;

/// A record that may go on is held until it has had no new line for this long.
pub const HOLD: Duration = Duration::from_millis(500);
/// The copy is in temporary files of about this size, so that old text can be freed a file at a time.
const PIECE_BYTES: u64 = 16 << 20;

#[derive(Debug, Default)]
pub struct Growing {
    state: RwLock<State>,
    /// Whether a read has found that the text it started with is no longer in its file.
    has_lost_start: AtomicBool,
}

#[derive(Debug, Default)]
struct State {
    /// The text that it started with, which is read from the user's file and not copied.
    start: Option<Region>,
    /// The temporary files, each with the offset of its first byte.
    pieces: VecDeque<(u64, Arc<File>)>,
    length: u64,
    readable: u64,
    /// Whether it is compressed or UTF-16, and so cannot be cut at a newline.
    is_encoded: bool,
    /// The recent values that `readable` had, each with when it stopped having it.
    arrivals: VecDeque<(Instant, u64)>,
    modified: Micros,
}

#[cfg_attr(not(feature = "cli"), expect(dead_code, reason = "only the command follows files and pipes"))]
impl Growing {
    /// `start` must end with a whole line.
    pub fn starting_with(start: Option<Region>, modified: Micros) -> Arc<Self> {
        let length = start.as_ref().map_or(0, Region::len);
        let state = State { start, length, readable: length, modified, ..State::default() };
        Arc::new(Self { state: RwLock::new(state), has_lost_start: false.into() })
    }

    /// `modified` is when the bytes were written.
    pub fn append(&self, bytes: &[u8], modified: Micros) -> io::Result<()> {
        let mut state = self.state.write();
        let offset = state.length;
        if state.pieces.back().is_none_or(|(start, _)| offset - start >= PIECE_BYTES) {
            state.pieces.push_back((offset, Arc::new(tempfile::tempfile().map_err(spool::no_room)?)));
        }
        state.pieces.back().map_or(Ok(()), |(_, file)| (&**file).write_all(bytes)).map_err(spool::no_room)?;
        state.is_encoded |= offset == 0 && decode::is_encoded(bytes);
        state.length += bytes.len() as u64;
        state.modified = modified;
        let line_end = memchr::memrchr(b'\n', bytes).map(|newline| offset + newline as u64 + 1);
        let too_long = (state.length - state.readable > RECORD_BYTES_MAX as u64).then_some(state.length);
        if let Some(end) = line_end.or(too_long).filter(|_| !state.is_encoded) {
            state.reveal(end);
        }
        Ok(())
    }

    /// Makes the last line readable, since no more of it will come.
    pub fn end_line(&self) -> io::Result<()> {
        let mut state = self.state.write();
        let State { length, readable, modified, is_encoded, .. } = *state;
        if is_encoded {
            state.reveal(length);
        }
        drop(state);
        if readable < length && !is_encoded { self.append(b"\n", modified) } else { Ok(()) }
    }

    /// Reads the text that it started with from `copy`, since the original has been emptied.
    pub fn move_start(&self, copy: &Arc<File>) -> io::Result<()> {
        if let Some(start) = &mut self.state.write().start {
            *start = Region::guarded(Arc::clone(copy), start.len())?;
        }
        Ok(())
    }

    pub fn take_lost_start(&self) -> bool {
        self.has_lost_start.swap(false, Relaxed)
    }

    /// How many bytes can be read, and how many of those arrived within [`HOLD`].
    pub fn extent(&self) -> (u64, u64) {
        self.state.read().extent()
    }

    /// Makes `file` the text as it is now. Returns how many of its bytes arrived within [`HOLD`].
    pub fn fill(self: &Arc<Self>, file: &mut Stored) -> u64 {
        let state = self.state.read();
        let (readable, recent) = state.extent();
        file.location = Location::Spooled(Region::of(Arc::clone(self) as _, readable));
        (file.bytes, file.modified) = (readable, state.modified);
        recent
    }
}

impl State {
    fn reveal(&mut self, readable: u64) {
        while self.arrivals.pop_front_if(|(when, _)| when.elapsed() >= HOLD).is_some() {}
        self.arrivals.push_back((Instant::now(), std::mem::replace(&mut self.readable, readable)));
    }

    fn extent(&self) -> (u64, u64) {
        let settled = self.arrivals.iter().find(|(when, _)| when.elapsed() < HOLD).map(|(_, before)| *before);
        (self.readable, self.readable - settled.unwrap_or(self.readable))
    }
}

impl Storage for Growing {
    /// Text that was freed or lost reads as blank lines, which give no rows.
    fn fill_at(&self, mut buffer: &mut [u8], mut offset: u64) -> io::Result<()> {
        let state = self.state.read();
        while !buffer.is_empty() {
            let next = state.pieces.partition_point(|(start, _)| *start <= offset);
            let end = state.pieces.get(next).map_or(u64::MAX, |(start, _)| *start);
            let (part, rest) = buffer.split_at_mut((end - offset).min(buffer.len() as u64) as usize);
            match (next.checked_sub(1).map(|index| &state.pieces[index]), &state.start) {
                (Some((start, file)), _) => file.fill_at(part, offset - start)?,
                (None, Some(start)) if start.read_exact_at(part, offset).is_ok() => {}
                (None, start) => {
                    self.has_lost_start.fetch_or(start.is_some(), Relaxed);
                    part.fill(b'\n');
                }
            }
            offset += part.len() as u64;
            buffer = rest;
        }
        Ok(())
    }

    fn only_grows(&self) -> bool {
        true
    }

    #[cfg(feature = "cli")]
    fn free_before(&self, offset: u64) {
        let mut state = self.state.write();
        state.start.take_if(|start| start.len() <= offset);
        while state.pieces.get(1).is_some_and(|(start, _)| *start <= offset) {
            state.pieces.pop_front();
        }
    }
}

#[cfg(all(test, feature = "cli"))]
mod tests {
    use super::*;

    fn text(growing: &Growing, from: u64) -> Vec<u8> {
        let mut text = vec![0; (growing.extent().0 - from) as usize];
        growing.fill_at(&mut text, from).map(|()| text).unwrap()
    }

    #[test]
    fn half_a_line_is_held_back_until_it_ends() {
        let growing = Growing::starting_with(None, 0);
        growing.append(b"one\ntw", 0).unwrap();
        assert_eq!(text(&growing, 0), b"one\n");
        growing.append(b"o\nthr", 0).unwrap();
        growing.end_line().unwrap();
        assert_eq!(text(&growing, 0), b"one\ntwo\nthr\n");
    }

    #[test]
    fn freeing_old_text_moves_no_later_byte() {
        let growing = Growing::starting_with(None, 0);
        growing.append(&b"old\n".repeat(PIECE_BYTES as usize / 4), 0).unwrap();
        growing.append(b"new\n", 0).unwrap();
        growing.free_before(PIECE_BYTES - 1);
        assert_eq!(text(&growing, PIECE_BYTES - 4), b"old\nnew\n");
        growing.free_before(PIECE_BYTES);
        assert_eq!(text(&growing, PIECE_BYTES - 4), b"\n\n\n\nnew\n");
    }
}
