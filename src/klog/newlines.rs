//! Lists where the lines of a text end.

use fearless_simd::prelude::*;
use fearless_simd::{Level, dispatch, u8x64};

/// The offset of every newline in `text`, which must be shorter than 4 GiB.
///
/// A search for one newline at a time ends in a branch that the processor cannot predict, and log
/// lines are short enough for that branch to be half of the cost.
pub fn all(text: &[u8]) -> Vec<u32> {
    dispatch!(Level::new(), simd => find(simd, text))
}

#[inline(always)]
fn find(simd: impl Simd, text: &[u8]) -> Vec<u32> {
    let (chunks, rest) = text.as_chunks::<64>();
    let mut found = Vec::with_capacity(chunks.len());
    for (start, chunk) in (0..).step_by(64).zip(chunks) {
        let mut bits = u8x64::from_slice(simd, chunk).simd_eq(b'\n').to_bitmask();
        let count = found.len() + bits.count_ones() as usize;
        let mut take_lowest = || {
            let offset = u32::wrapping_add(start, bits.trailing_zeros());
            bits &= bits.wrapping_sub(1);
            offset
        };
        // A chunk seldom has more than two, so two are taken unseen and the false ones are dropped.
        found.extend([take_lowest(), take_lowest()]);
        while found.len() < count {
            found.push(take_lowest());
        }
        found.truncate(count);
    }
    found.extend(memchr::memchr_iter(b'\n', rest).map(|at| (text.len() - rest.len() + at) as u32));
    found
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_newline_is_found_however_short_the_lines_are() {
        for width in 1..200 {
            for length in [0, 1, 63, 64, 65, 640, 1000] {
                let expected: Vec<u32> = (width - 1..length).step_by(width as usize).collect();
                let text: Vec<_> = (1..=length).map(|at| if at % width == 0 { b'\n' } else { b'x' }).collect();
                assert_eq!(all(&text), expected);
            }
        }
    }
}
