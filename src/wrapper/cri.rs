//! containerd and CRI-O: `2031-03-09T14:02:07.004600123Z stderr F CONTENT`.

use super::layer::{Layer, Piece, Trust, Wrapper, after_space};
use crate::klog::clock::Stamp;
use crate::klog::text::{find_near, has_shape};
use crate::klog::time::Dated;

pub const CRI: Wrapper = Wrapper { name: "cri", trust: Trust::Sure, peel };

fn peel(line: &[u8]) -> Option<Layer<'_>> {
    let (time, piece, content) = split(line)?;
    Some(Layer { stamp: stamp(time), piece: Some(piece), ..Layer::of(content) })
}

/// Splits a line into its time, its piece and its content. The time is left unparsed, because
/// parsing it is half the work on a line and most scans do not need it.
#[inline(always)]
pub(super) fn split(line: &[u8]) -> Option<(&[u8], Piece, &[u8])> {
    const SECONDS_END: usize = 19;
    let after_seconds = line.get(SECONDS_END..).filter(|_| has_shape(line, b"9999-99-99T99:99"))?;
    let (time, rest) = line.split_at(SECONDS_END + find_near(b' ', after_seconds)?);
    let (pipe, rest) = rest.split_first_chunk::<8>()?;
    let is_stderr = pipe == b" stderr ";
    let (&tag, rest) =
        rest.split_first().filter(|(tag, _)| (is_stderr || pipe == b" stdout ") && b"FP".contains(tag))?;
    // Further tags may follow, joined by colons.
    let rest = if rest.starts_with(b":") { &rest[find_near(b' ', rest).unwrap_or(rest.len())..] } else { rest };
    Some((time, Piece { is_stderr, is_last: tag == b'F' }, after_space(rest)?))
}

pub(super) fn stamp(time: &[u8]) -> Option<Stamp> {
    Dated::parse(time)?.0.utc().map(Stamp::Logged)
}
