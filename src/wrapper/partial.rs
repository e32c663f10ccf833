//! Joins the pieces into which a container runtime splits a long line.

use super::lanes::Origin;
use super::layer::Piece;
use super::stack::Peeled;
use crate::klog::clock::Stamp;
use crate::limits::RECORD_BYTES_MAX;

#[derive(Clone, Debug, Default)]
pub struct PartialLines {
    /// The line that is waiting for more pieces, on standard output and on standard error.
    waiting: [Option<PartialLine>; 2],
    /// Whether a line has passed the limit on a record's length.
    pub over_limit: bool,
}

#[derive(Clone, Debug)]
struct PartialLine {
    text: Vec<u8>,
    stamp: Option<Stamp>,
    piece: Piece,
    origin: Origin,
}

impl PartialLines {
    /// Whether `piece` is a whole line by itself.
    #[inline]
    pub fn is_whole(&self, piece: Piece) -> bool {
        piece.is_last && self.waiting[usize::from(piece.is_stderr)].is_none()
    }

    /// Adds a piece. If that completes its line, puts the whole line in `peeled` and `origin`, and
    /// returns true.
    pub fn join(&mut self, peeled: &mut Peeled<'_>, piece: Piece, origin: &mut Origin) -> bool {
        let slot = &mut self.waiting[usize::from(piece.is_stderr)];
        let mut line = slot.take().unwrap_or_else(|| PartialLine {
            text: Vec::new(),
            stamp: peeled.stamp,
            piece,
            origin: Origin { line_count: 0, ..*origin },
        });
        line.text.extend_from_slice(&peeled.text);
        line.origin.line_count += 1;
        if line.text.len() > RECORD_BYTES_MAX {
            self.over_limit = true;
        } else if !piece.is_last {
            *slot = Some(line);
            return false;
        }
        peeled.text = line.text.into();
        peeled.stamp = line.stamp;
        *origin = Origin { position: origin.position, ..line.origin };
        true
    }

    /// The lines whose last piece never came, in the order in which they started.
    pub fn take_unfinished(&mut self) -> Vec<(Peeled<'static>, Origin)> {
        let unfinished = |PartialLine { text, stamp, piece, origin }| {
            (Peeled { text: text.into(), stamp, piece: Some(piece), ..Peeled::default() }, origin)
        };
        let mut lines: Vec<_> = self.waiting.iter_mut().filter_map(Option::take).map(unfinished).collect();
        lines.sort_by_key(|(_, origin)| origin.id);
        lines
    }
}
