//! Long lines that a terminal, a mail program or `fold` broke at a fixed width.

use std::collections::HashSet;

use super::is_unwrapped;
use super::stack::Stack;
use crate::klog::frame::Head;
use crate::klog::time::Dated;

/// Narrower text would cut the headers, and no window is wider.
const WIDTHS: std::ops::RangeInclusive<usize> = 60..=500;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct HardWrap {
    /// In characters.
    width: usize,
    /// Whether a word that does not fit moves to the next line, and is not cut.
    keeps_words: bool,
}

impl HardWrap {
    /// Text is wrapped if nearly every line that starts nothing follows a full one. A message that a program
    /// repeats could look like that, so the full lines must end in different ways.
    pub fn of(lines: &[&[u8]]) -> Option<Self> {
        // Most logs soon have a far longer line, which ends the search.
        let widen = |width: usize, line: &&[u8]| {
            Some(if line.len() > width { width.max(characters(line)) } else { width })
                .filter(|width| width <= WIDTHS.end())
        };
        let width = lines.iter().try_fold(0, widen).filter(|width| WIDTHS.contains(width))?;
        let is_rest = |line: &[u8]| !line.starts_with(b" ") && !starts_a_line(line);
        let breaks: Vec<_> = lines.array_windows().filter(|[_, next]| is_rest(next)).collect();
        let fits = |wrap: &Self| {
            let full = || breaks.iter().filter(|[line, next]| wrap.joint(line, next).is_some());
            let endings: HashSet<_> = full().map(|[line, _]| &line[line.len().saturating_sub(12)..]).collect();
            full().count() * 10 >= breaks.len() * 8 && endings.len() >= if wrap.keeps_words { 4 } else { 2 }
        };
        [false, true].map(|keeps_words| Self { width, keeps_words }).into_iter().find(fits)
    }

    /// What stood between `line` and `next`, if they were one line. A space at the break is usually lost.
    pub fn joint(self, line: &[u8], next: &[u8]) -> Option<&'static [u8]> {
        let room = self.width.checked_sub(characters(line))?;
        let first_word = next.split(|&byte| byte == b' ').next().map_or(0, characters);
        let is_full = if self.keeps_words { room <= first_word } else { room <= 1 };
        // Even where words are kept, one that is wider than a line is cut.
        let last_word = line.rsplit(|&byte| byte == b' ').next().map_or(0, characters);
        let is_cut = room == 0 && (!self.keeps_words || last_word + first_word > self.width);
        (is_full && !line.is_empty() && !starts_a_line(next)).then_some(if is_cut || line.ends_with(b" ") {
            b""
        } else {
            b" "
        })
    }

    /// `text` as it was before its lines were broken.
    pub fn mend(self, text: &[u8]) -> Vec<u8> {
        let lines: Vec<_> =
            text.split(|&byte| byte == b'\n').map(|line| line.strip_suffix(b"\r").unwrap_or(line)).collect();
        let joints = lines.array_windows().map(|[line, next]| self.joint(line, next).unwrap_or(b"\n"));
        lines
            .iter()
            .zip(joints.chain([&b"\n"[..]]))
            .flat_map(|(line, joint)| [*line, joint])
            .flatten()
            .copied()
            .collect()
    }
}

fn characters(line: &[u8]) -> usize {
    line.iter().filter(|&&byte| byte & 0xc0 != 0x80).count()
}

/// Whether a line is sure not to be the rest of the one before.
fn starts_a_line(line: &[u8]) -> bool {
    line.is_empty()
        || [&b"Trace["[..], b"\t", b" >", b"[+]", b"[-]"].iter().any(|start| line.starts_with(start))
        || is_unwrapped(line)
        || Dated::parse(line).is_some_and(|(_, length)| line[length - 1..].starts_with(b"Z "))
        || matches!(Head::of(line), Some(Head::Crash | Head::Text)) && !line.starts_with(b"http")
        || Stack::guess(line, true).or_else(|| Stack::reveal(line, false)).is_some()
}
