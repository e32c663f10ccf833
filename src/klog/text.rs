//! Small functions for scanning and splitting text, shared by the parsers.

/// The number of ASCII digits at the start of `bytes`.
#[inline]
pub fn digits(bytes: &[u8]) -> usize {
    bytes.iter().take_while(|byte| byte.is_ascii_digit()).count()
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

/// Whether `bytes` starts with `shape`, in which `9` stands for any digit.
#[inline]
pub fn has_shape<const N: usize>(bytes: &[u8], shape: &[u8; N]) -> bool {
    // No early exit: the fixed-length loop then compiles to a few vector instructions.
    bytes.first_chunk::<N>().is_some_and(|bytes| {
        bytes.iter().zip(shape).fold(true, |matches, (&byte, &wanted)| {
            let (lowest, span) = if wanted == b'9' { (b'0', 9) } else { (wanted, 0) };
            matches & (byte.wrapping_sub(lowest) <= span)
        })
    })
}

/// Like `memchr`, but inlined, which is faster when the byte is only a few positions away.
#[inline(always)]
pub fn find_near(needle: u8, bytes: &[u8]) -> Option<usize> {
    find_either_near(needle, needle, bytes)
}

/// Like `memchr2`, in the same way. Eight bytes are tested at a time.
#[inline(always)]
pub fn find_either_near(one: u8, other: u8, bytes: &[u8]) -> Option<usize> {
    const ONES: u64 = 0x0101_0101_0101_0101;
    let (words, rest) = bytes.as_chunks::<8>();
    for (index, word) in words.iter().enumerate() {
        let matches = |needle: u8| {
            let differences = u64::from_le_bytes(*word) ^ (ONES * u64::from(needle));
            differences.wrapping_sub(ONES) & !differences
        };
        let found = (matches(one) | matches(other)) & (ONES << 7);
        if found != 0 {
            return Some(8 * index + found.trailing_zeros() as usize / 8);
        }
    }
    rest.iter().position(|&byte| byte == one || byte == other).map(|at| 8 * words.len() + at)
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
