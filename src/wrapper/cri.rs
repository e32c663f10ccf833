//! containerd and CRI-O: `2031-03-09T14:02:07.004600123Z stderr F CONTENT`.

use super::{Layer, Piece, Trust, Wrapper, after_space};
use crate::klog::clock::Stamp;
use crate::klog::time::Dated;

pub const CRI: Wrapper = Wrapper { name: "cri", trust: Trust::Sure, peel };

fn peel(line: &[u8]) -> Option<Layer<'_>> {
    let (dated, length) = Dated::parse(line)?;
    let (pipe, rest) = line[length..].split_first_chunk::<8>()?;
    let is_stderr = pipe == b" stderr ";
    let (tags, rest) = rest.split_at(rest.iter().position(|&byte| byte == b' ').unwrap_or(rest.len()));
    if !(is_stderr || pipe == b" stdout ") || !matches!(tags, [b'F' | b'P'] | [b'F' | b'P', b':', ..]) {
        return None;
    }
    Some(Layer {
        stamp: Some(Stamp::Logged(dated.utc()?)),
        piece: Some(Piece { is_stderr, is_last: tags[0] == b'F' }),
        ..Layer::of(after_space(rest)?)
    })
}
