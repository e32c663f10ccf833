//! Finds records that start in the middle of a line: because newlines were lost (a flattened
//! log), two writes ran together, or something put a prefix before each line.

use fearless_simd::prelude::*;
use fearless_simd::{Level, dispatch, u8x64};

use super::frame::{Head, split_trace_id};
use super::header::Header;
use super::text::{contains, has_shape};

/// Where the `.` of the seconds stands in a header.
const DOT: usize = 14;
const NO_BREAK_SPACE: &[u8] = "\u{a0}".as_bytes();
/// How far into a line a record behind a prefix is looked for.
pub const PREFIX_BYTES_MAX: usize = 400;

/// Whether `text` can be framed by its newlines as it stands: it has no NUL, no carriage return,
/// no no-break space and no header that does not start a line.
///
/// Every byte of a plain log passes through here, so the search is compiled for the widest vectors
/// that the processor has.
pub fn is_plain(text: &[u8]) -> bool {
    dispatch!(Level::new(), simd => has_only_plain_strides(simd, text))
}

/// Looks closely only at the strides that a loop with no branch finds suspect.
#[inline(always)]
fn has_only_plain_strides(simd: impl Simd, text: &[u8]) -> bool {
    const STRIDE: usize = 256;
    const REACH: usize = DOT + 9;
    let mut rest = text;
    while let Some(window) = rest.first_chunk::<{ STRIDE + REACH }>() {
        // A byte of this becomes zero where the text is suspect.
        let mut least = u8x64::splat(simd, u8::MAX);
        for at in (0..STRIDE).step_by(64) {
            let from = |offset: usize| u8x64::from_slice(simd, &window[at + offset..][..64]);
            // For a header that starts at `at + 1`: a colon of its clock, its dot, and the space after it.
            let clock = (from(9) ^ b':') | (from(DOT + 1) ^ b'.') | (from(DOT + 8) ^ b' ');
            let clock = from(0).simd_eq(b'\n').select(from(0), clock);
            least = least.min(clock.min(from(0))).min((from(0) ^ b'\r').min(from(0) ^ NO_BREAK_SPACE[0]));
        }
        if least.simd_eq(0).any_true() && !is_plain_up_to(&rest[..rest.len().min(STRIDE + 256)], STRIDE) {
            return false;
        }
        rest = &rest[STRIDE..];
    }
    is_plain_up_to(rest, rest.len())
}

/// Whether `part` is plain, leaving aside the headers that start after `last_start`.
fn is_plain_up_to(part: &[u8], last_start: usize) -> bool {
    memchr::memchr2(0, b'\r', part).is_none()
        && !contains(part, NO_BREAK_SPACE)
        && headers(part).all(|(at, _)| at == 0 || at > last_start || part[at - 1] == b'\n')
}

/// Every header in `text`, with its offset.
pub fn headers(text: &[u8]) -> impl DoubleEndedIterator<Item = (usize, Header)> {
    let starts = memchr::memchr_iter(b'.', text).filter_map(|dot| dot.checked_sub(DOT));
    starts.filter_map(|at| Some((at, Header::parse(&text[at..])?)))
}

/// Whether a klog header stands anywhere in `line`.
pub fn has_header(line: &[u8]) -> bool {
    headers(line).next().is_some()
}

/// The offset and kind of the first logger's header near the start of `line`, whatever precedes it.
pub fn find_record(line: &[u8]) -> Option<(usize, Head)> {
    let may_start = |&at: &usize| match line[at] {
        b'I' | b'W' | b'E' | b'F' => true,
        b'{' => line[at..].starts_with(b"{\""),
        b't' | b'l' => line[at..].starts_with(b"time=\"") || line[at..].starts_with(b"level="),
        _ => has_shape(&line[at..], b"9999-99-99"),
    };
    // Only the first brace is tried, since each try may search the rest of the line.
    let mut braces = 0;
    let starts = (0..line.len().min(PREFIX_BYTES_MAX)).filter(may_start).take_while(|&at| {
        braces += usize::from(line[at] == b'{');
        braces < 2
    });
    let head = |at: usize| match line[at] {
        b'I' | b'W' | b'E' | b'F' => Header::parse(&line[at..]).map(Head::Klog),
        _ => Head::of(&line[at..]).filter(|head| head.is_logger()),
    };
    starts.into_iter().find_map(|at| Some((at, head(at)?)))
}

/// Whether a sample is of a log whose newlines have become spaces.
///
/// One header in mid-line may only be quoted, so three are needed unless the sample is one line. A header that
/// still has its padding may be quoted from another log, so those must also outnumber the ones that start a line.
pub fn is_flattened(sample: &[u8]) -> bool {
    let lines = || sample.split(|&byte| byte == b'\n').filter(|line| has_header(line));
    let needed = if lines().nth(1).is_none() { 1 } else { 3 };
    let spaced = |line| headers(line).skip(1).filter(move |(at, _)| line[at - 1] == b' ').map(|(_, header)| header);
    let is_collapsed = |line| {
        let starts_collapsed = headers(line).next().is_some_and(|(_, first)| first.is_collapsed());
        (starts_collapsed || needed > 1) && spaced(line).filter(|header| header.is_collapsed()).count() >= needed
    };
    lines().any(is_collapsed) || lines().flat_map(spaced).count() >= 2 * lines().count().max(1)
}

/// The last offset in flattened text at which a record certainly starts.
pub fn last_flattened_start(text: &[u8]) -> Option<usize> {
    headers(text).rev().map(|(at, _)| at).find(|&at| at > 0 && matches!(text[at - 1], b' ' | b'\n'))
}

/// The offsets after the first byte of `line` at which a further record starts.
///
/// A header that a message quotes follows a space, a quote, `=`, `:` or an escaped newline.
/// A header that directly follows the last character of another record does not.
pub fn record_starts(line: &[u8], flattened: bool) -> Vec<usize> {
    if line.first().is_none_or(|&byte| byte == b'\t') {
        return Vec::new();
    }
    let mut counted = 0;
    let mut in_string = false;
    let mut found = Vec::new();
    for at in headers(line).map(|(at, _)| at).filter(|&at| at > 0) {
        for quote in memchr::memchr_iter(b'"', &line[counted..at]).map(|quote| counted + quote) {
            in_string ^= quote == 0 || line[quote - 1] != b'\\';
        }
        counted = at;
        let starts = match line[..at] {
            [.., b' '] => flattened,
            [.., b'\\', b'n' | b't' | b'r'] => false,
            [.., b'"'] => !in_string,
            [.., last] => last.is_ascii_alphanumeric() || !last.is_ascii() || b".)]}>".contains(&last),
            [] => false,
        };
        if starts {
            found.push(at);
            in_string = false;
        }
    }
    if flattened {
        found.extend(memchr::memmem::find_iter(line, b" {\"level\":").map(|space| space + 1));
        found.extend(after_trace_ends(line));
        found.sort_unstable();
        found.dedup();
    }
    found
}

/// The offsets after each `Trace[1]: [1s] [1s] END`, since what follows is not part of the trace.
fn after_trace_ends(line: &[u8]) -> impl Iterator<Item = usize> {
    const END: &[u8] = b"s] END ";
    memchr::memmem::find_iter(line, END).filter_map(|at| {
        let near = &line[at.saturating_sub(80)..at];
        split_trace_id(&near[memchr::memmem::rfind(near, b"Trace[")?..])?;
        Some(at + END.len()).filter(|&next| next < line.len())
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    const HEADER: &str = "I0309 14:02:07.004512       1 a.go:1] ";

    #[test]
    fn a_break_inside_a_line_is_seen_at_any_offset() {
        for length in 1..700 {
            let filler = "x".repeat(length);
            assert!(is_plain(format!("{HEADER}{filler}\n{HEADER}{filler}°à\n").as_bytes()));
            for inside in [HEADER, "\0", "\r", "\u{a0}"] {
                assert!(!is_plain(format!("{filler}{inside}{}", "y".repeat(length % 400)).as_bytes()));
            }
        }
    }

    #[test]
    fn a_quoted_header_starts_no_record() {
        for before in ["saw ", "saw \"", "text=\"a\\n", "saw:"] {
            assert!(record_starts(format!("{HEADER}{before}{HEADER}x").as_bytes(), false).is_empty());
        }
        for before in ["END", "pod=\"a\"", "done."] {
            let first = format!("{HEADER}{before}");
            assert_eq!(record_starts(format!("{first}{HEADER}x").as_bytes(), false), [first.len()]);
        }
    }
}
