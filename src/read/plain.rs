//! Frames text that needs no unwrapping, and skips the records that a search rules out.

use std::borrow::Cow;

use super::sieve::Sieve;
use super::texts::Texts;
use crate::klog::frame::{self, Frame};
use crate::wrapper::demux::Position;

/// How much of a block is searched to learn how common a text is in it.
const SAMPLE_BYTES: usize = 16 << 10;

pub fn frame_all(text: &[u8], position: Position) -> Vec<Frame> {
    let mut frames = Vec::with_capacity(text.len() / 128);
    frame::frame_all(text, (position.id, position.line), &mut frames);
    frames
}

/// Of the searches that every wanted record must match, returns the one that matches fewest lines
/// here. Returns `None` if each matches most lines, since framing them all is then quicker.
pub fn rarest_texts<'a>(sieve: &'a Sieve, text: &[u8]) -> Option<Cow<'a, Texts>> {
    let sample = &text[..text.len().min(SAMPLE_BYTES)];
    let matching_lines = |texts: &Texts| {
        let mut search = texts.search(sample);
        let next = |&at: &usize| search.next_from(at + memchr::memchr(b'\n', &sample[at..])? + 1);
        std::iter::successors(Some(0), next).count() - 1
    };
    let counted = sieve.required_texts().into_iter().map(|texts| (matching_lines(&texts), texts));
    let (count, texts) = counted.min_by_key(|(count, _)| *count)?;
    (2 * count <= memchr::memchr_iter(b'\n', sample).count()).then_some(texts)
}

/// Frames only the records that hold one of `texts`.
pub fn frame_matching(text: &[u8], position: Position, texts: &Texts, counts_lines: bool) -> Vec<Frame> {
    let mut search = texts.search(text);
    let mut frames = Vec::new();
    let mut done = 0;
    let mut counted = 0;
    let mut line = position.line;
    while let Some(hit) = search.next_from(done) {
        let start = done + frame::record_start_before(&text[done..], hit - done);
        if counts_lines {
            line += memchr::memchr_iter(b'\n', &text[std::mem::replace(&mut counted, start)..start]).count() as i64;
        }
        done = frame::frame_until(text, start, hit, (position.id, line), &mut frames);
    }
    frames
}
