//! Small functions for scanning and splitting text, shared by the parsers.

use fearless_simd::prelude::*;
use fearless_simd::{Level, dispatch, u8x16};

const ONES: u64 = 0x0101_0101_0101_0101;

/// The number of ASCII digits at the start of `bytes`.
#[inline]
pub fn digits(bytes: &[u8]) -> usize {
    let mut rest = bytes;
    while let Some((word, after)) = rest.split_first_chunk() {
        let stops = non_digits(u64::from_le_bytes(*word));
        if stops != 0 {
            return bytes.len() - rest.len() + stops.trailing_zeros() as usize / 8;
        }
        rest = after;
    }
    bytes.len() - rest.len() + rest.iter().take_while(|byte| byte.is_ascii_digit()).count()
}

/// The value of a run of digits; `None` if it is empty, holds anything else or overflows.
#[inline]
pub fn number(bytes: &[u8]) -> Option<i64> {
    if bytes.is_empty() {
        return None;
    }
    if bytes.len() <= 18 {
        let digit = |byte: &u8| byte.wrapping_sub(b'0');
        let fold = |(value, is_number): (i64, bool), byte| {
            (value.wrapping_mul(10).wrapping_add(digit(byte).into()), is_number & (digit(byte) <= 9))
        };
        let (value, is_number) = bytes.iter().fold((0, true), fold);
        return is_number.then_some(value);
    }
    bytes.iter().try_fold(0_i64, |value, byte| {
        let digit = byte.is_ascii_digit().then(|| i64::from(byte - b'0'))?;
        value.checked_mul(10)?.checked_add(digit)
    })
}

/// Whether `bytes` starts with `shape`, in which `9` stands for any digit. The shape must have no other digit.
#[inline(always)]
pub fn has_shape<const N: usize>(bytes: &[u8], shape: &[u8; N]) -> bool {
    let Some(bytes) = bytes.first_chunk::<N>() else { return false };
    if N < 8 {
        return bytes
            .iter()
            .zip(shape)
            .all(|(byte, wanted)| byte == wanted || *wanted == b'9' && byte.is_ascii_digit());
    }
    // All that depends only on the shape is computed when this is compiled, which leaves a few steps for eight bytes.
    let mut faults = 0;
    for index in 0..N.div_ceil(8) {
        let [text, shape] = [word_at(bytes, index), word_at(shape, index)];
        let digits = ((!non_digits(shape) & (ONES * 0x80)) >> 7) * 0xff;
        faults |= non_digits(text) & digits | (text ^ shape) & !digits;
    }
    faults == 0
}

#[inline(always)]
fn word_at<const N: usize>(bytes: &[u8; N], index: usize) -> u64 {
    bytes[(8 * index).min(N - 8)..].first_chunk().map_or(0, |word| u64::from_le_bytes(*word))
}

/// The top bit of each byte of `word` that is no ASCII digit.
#[inline(always)]
fn non_digits(word: u64) -> u64 {
    let values = word ^ (ONES * u64::from(b'0'));
    (((values & (ONES * 0x7f)) + ONES * (0x80 - 10)) | values) & (ONES * 0x80)
}

/// Like `memchr`, but inlined, which is faster when the byte is only a few positions away.
#[inline(always)]
pub fn find_near(needle: u8, bytes: &[u8]) -> Option<usize> {
    find_either_near(needle, needle, bytes)
}

/// Like `memchr2`, in the same way.
#[inline(always)]
pub fn find_either_near(one: u8, other: u8, bytes: &[u8]) -> Option<usize> {
    let matches = |chunk: &_| matching_bytes(chunk, one) | matching_bytes(chunk, other);
    let first = |bits: u64| (bits != 0).then(|| bits.trailing_zeros() as usize);
    let mut rest = bytes;
    while let Some((chunks, after)) = rest.split_first_chunk::<32>() {
        let (halves, _) = chunks.as_chunks();
        if let Some(at) = first(matches(&halves[0]) | matches(&halves[1]) << 16) {
            return Some(bytes.len() - rest.len() + at);
        }
        rest = after;
    }
    // What is left is read from both its ends, which may overlap.
    let bits = if let (Some(start), Some(end)) = (rest.first_chunk(), rest.last_chunk()) {
        matches(start) | matches(end) << (rest.len() - 16)
    } else if let (Some(start), Some(end)) = (rest.first_chunk::<8>(), rest.last_chunk::<8>()) {
        let both = matches(
            &(u128::from(u64::from_le_bytes(*start)) | u128::from(u64::from_le_bytes(*end)) << 64).to_le_bytes(),
        );
        both & 0xff | both >> 8 << (rest.len() - 8)
    } else {
        return rest.iter().position(|&byte| byte == one || byte == other).map(|at| bytes.len() - rest.len() + at);
    };
    first(bits).map(|at| bytes.len() - rest.len() + at)
}

/// A bit for each byte of `chunk` that is `needle`. It uses the vectors that every processor has, so it can be inlined.
#[inline(always)]
pub fn matching_bytes(chunk: &[u8; 16], needle: u8) -> u64 {
    dispatch!(Level::baseline(), simd => u8x16::from_slice(simd, chunk).simd_eq(needle).to_bitmask())
}

/// The positions of the bits that are set, from the lowest.
#[inline(always)]
pub fn ones(mut bits: u64) -> impl Iterator<Item = u32> {
    std::iter::from_fn(move || {
        let lowest = (bits != 0).then(|| bits.trailing_zeros())?;
        bits &= bits - 1;
        Some(lowest)
    })
}

/// Like `str::split_once`, for an ASCII separator that is only a few positions away.
#[inline]
pub fn split_near(text: &str, separator: u8) -> Option<(&str, &str)> {
    find_near(separator, text.as_bytes()).map(|at| (&text[..at], &text[at + 1..]))
}

/// `bytes` before and after the first `separator`.
#[inline]
pub fn split_once(bytes: &[u8], separator: u8) -> Option<(&[u8], &[u8])> {
    memchr::memchr(separator, bytes).map(|at| (&bytes[..at], &bytes[at + 1..]))
}

/// Whether `needle` occurs in `bytes`.
pub fn contains(bytes: &[u8], needle: &[u8]) -> bool {
    memchr::memmem::find(bytes, needle).is_some()
}

/// The offset at which `part`, which must be a slice of `text`, starts.
#[inline]
pub fn offset_in(text: &str, part: &str) -> usize {
    part.as_ptr().addr() - text.as_ptr().addr()
}

/// The text between the first `open` and the next `close`.
pub fn between<'a>(text: &'a str, open: &str, close: &str) -> Option<&'a str> {
    Some(text.split_once(open)?.1.split_once(close)?.0)
}

/// `None` for empty text, which a column shows as NULL.
pub fn non_empty<T: AsRef<str>>(text: T) -> Option<T> {
    (!text.as_ref().is_empty()).then_some(text)
}

/// `None` for the ways in which Go prints the absence of an error.
pub fn real_error<T: AsRef<str>>(text: T) -> Option<T> {
    (!matches!(text.as_ref(), "" | "<nil>" | "null")).then_some(text)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_first_needle_is_found_at_any_place_in_a_text_of_any_length() {
        for length in 0..80 {
            assert_eq!(find_either_near(b',', b';', &vec![b'x'; length]), None);
            for at in 0..length {
                let text = [vec![b'x'; at], vec![b';'], vec![b','; length - at - 1]].concat();
                assert_eq!(find_either_near(b',', b';', &text), Some(at));
            }
        }
    }

    #[test]
    fn only_ascii_digits_are_digits() {
        const SHAPE: &[u8; 13] = b"99:99:99.999Z";
        for (at, byte) in (0..SHAPE.len()).flat_map(|at| (0..=u8::MAX).map(move |byte| (at, byte))) {
            let (mut shaped, mut number) = (*SHAPE, [b'7'; SHAPE.len()]);
            (shaped[at], number[at]) = (byte, byte);
            let fits = if SHAPE[at] == b'9' { byte.is_ascii_digit() } else { byte == SHAPE[at] };
            assert_eq!(has_shape(&shaped, SHAPE), fits);
            assert_eq!(digits(&number), if byte.is_ascii_digit() { number.len() } else { at });
        }
    }
}
