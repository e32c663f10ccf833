//! Lists where the lines of a text end.

use fearless_simd::prelude::*;
use fearless_simd::{Level, dispatch, u8x64};

use super::text::ones;

/// The offset of every newline in `text`, which must be shorter than 4 GiB.
///
/// A search for one newline at a time ends in a branch that the processor cannot predict, and log
/// lines are short enough for that branch to be half of the cost.
pub fn all(text: &[u8]) -> Vec<u32> {
    dispatch!(Level::new(), simd => find(simd, text))
}

#[inline(always)]
fn find(simd: impl Simd, text: &[u8]) -> Vec<u32> {
    let (pages, rest) = text.as_chunks::<{ 64 * 64 }>();
    let mut found = Vec::with_capacity(text.len() / 64);
    for (page_start, page) in (0_u32..).step_by(64 * 64).zip(pages) {
        // There is a bit for each newline of a chunk, and a bit for each chunk that has any.
        let (mut newlines, mut chunks) = ([0; 64], 0_u64);
        for (index, (bits, chunk)) in newlines.iter_mut().zip(page.as_chunks::<64>().0).enumerate() {
            *bits = u8x64::from_slice(simd, chunk).simd_eq(b'\n').to_bitmask();
            chunks |= u64::from(*bits != 0) << index;
        }
        for chunk in ones(chunks) {
            ones(newlines[chunk as usize]).for_each(|at| found.push(page_start + 64 * chunk + at));
        }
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
            for length in [0, 1, 63, 64, 4095, 4096, 4097, 10_000] {
                let expected: Vec<u32> = (width - 1..length).step_by(width as usize).collect();
                let text: Vec<_> = (1..=length).map(|at| if at % width == 0 { b'\n' } else { b'x' }).collect();
                assert_eq!(all(&text), expected);
            }
        }
    }
}
