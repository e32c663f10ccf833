//! Headers in the middle of a line: where newlines were lost, or two writes ran together.

use super::frame::split_trace_id;
use super::header::Header;

/// Where the `.` of the seconds stands in a header.
const DOT: usize = 14;

/// Whether `text` can be framed by its newlines as it stands: it has no NUL, no carriage return,
/// no unbreakable space and no header that does not start a line.
///
/// Every byte of a plain log passes through here, so the inner loop has no branch and vectorises.
pub fn is_seamless(text: &[u8]) -> bool {
    const STRIDE: usize = 256;
    const REACH: usize = DOT + 9;
    if memchr::memchr3_iter(0, b'\r', 0xa0, text).any(|at| text[at] != 0xa0 || text[..at].ends_with(&[0xc2])) {
        return false;
    }
    let exact =
        |part: &[u8], starts: usize| headers(part).all(|(at, _)| at == 0 || at > starts || part[at - 1] == b'\n');
    let mut rest = text;
    while let Some(window) = rest.first_chunk::<{ STRIDE + REACH }>() {
        let mut suspect = false;
        for at in 0..STRIDE {
            // For a header that starts at `at + 1`: a colon of its clock, and the space after it.
            let is_clock = (window[at + 9] == b':') & (window[at + DOT + 1] == b'.') & (window[at + DOT + 8] == b' ');
            suspect |= is_clock & (window[at] != b'\n');
        }
        if suspect && !exact(&rest[..rest.len().min(STRIDE + 256)], STRIDE) {
            return false;
        }
        rest = &rest[STRIDE..];
    }
    exact(rest, rest.len())
}

/// Every header in `text`, with its offset.
fn headers(text: &[u8]) -> impl DoubleEndedIterator<Item = (usize, Header)> {
    let starts = memchr::memchr_iter(b'.', text).filter_map(|dot| dot.checked_sub(DOT));
    starts.filter_map(|at| Some((at, Header::parse(&text[at..])?)))
}

/// Whether a klog header stands anywhere in `line`.
pub fn has_header(line: &[u8]) -> bool {
    headers(line).next().is_some()
}

/// Whether a sample is of a log that has lost its newlines and had its spaces collapsed.
///
/// A single quoted header must not tip the scale, unless there is no other line to judge by.
pub fn is_flattened(sample: &[u8]) -> bool {
    let lines = || sample.split(|&byte| byte == b'\n').filter(|line| has_header(line));
    let needed = if lines().nth(1).is_none() { 1 } else { 3 };
    lines().any(|line| {
        let spaced = headers(line).skip(1).filter(|(at, header)| header.is_collapsed() && line[at - 1] == b' ');
        headers(line).next().is_some_and(|(_, first)| first.is_collapsed() || needed > 1) && spaced.count() >= needed
    })
}

/// The last place in flattened text where a record surely starts.
pub fn last_flattened_start(text: &[u8]) -> Option<usize> {
    let follows_space = |at: usize| at > 0 && matches!(text[at - 1], b' ' | b'\n');
    headers(text).rev().find(|(at, header)| header.is_collapsed() && follows_space(*at)).map(|(at, _)| at)
}

/// The offsets after the first byte of `line` at which a further record starts.
///
/// A header that a message quotes follows a space, a quote, `=`, `:` or an escaped newline; one
/// that follows the last character of another record does not.
pub fn seams(line: &[u8], flattened: bool) -> Vec<usize> {
    if line.first().is_none_or(|&byte| byte == b'\t') {
        return Vec::new();
    }
    let (mut counted, mut in_string) = (0, false);
    let mut seams = Vec::new();
    for (at, header) in headers(line).filter(|(at, _)| *at > 0) {
        for quote in memchr::memchr_iter(b'"', &line[counted..at]).map(|quote| counted + quote) {
            in_string ^= quote == 0 || line[quote - 1] != b'\\';
        }
        counted = at;
        let starts = match line[..at] {
            [.., b' '] => flattened && header.is_collapsed(),
            [.., b'\\', b'n' | b't' | b'r'] => false,
            [.., b'"'] => !in_string,
            [.., last] => last.is_ascii_alphanumeric() || !last.is_ascii() || b".)]}>".contains(&last),
            [] => false,
        };
        if starts {
            seams.push(at);
            in_string = false;
        }
    }
    if flattened {
        seams.extend(memchr::memmem::find_iter(line, b" {\"level\":").map(|space| space + 1));
        seams.extend(after_trace_ends(line));
        seams.sort_unstable();
        seams.dedup();
    }
    seams
}

/// Text after `Trace[1]: [1s] [1s] END` is never that trace's.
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
    fn a_seam_is_seen_at_any_offset() {
        for length in 1..700 {
            let filler = "x".repeat(length);
            assert!(is_seamless(format!("{HEADER}{filler}\n{HEADER}{filler}\n").as_bytes()));
            for seam in [HEADER, "\0", "\r"] {
                assert!(!is_seamless(format!("{filler}{seam}{}", "y".repeat(length % 400)).as_bytes()));
            }
        }
    }

    #[test]
    fn a_quoted_header_is_no_seam() {
        for before in ["saw ", "saw \"", "text=\"a\\n", "saw:"] {
            assert!(seams(format!("{HEADER}{before}{HEADER}x").as_bytes(), false).is_empty());
        }
        for before in ["END", "pod=\"a\"", "done."] {
            let first = format!("{HEADER}{before}");
            assert_eq!(seams(format!("{first}{HEADER}x").as_bytes(), false), [first.len()]);
        }
    }
}
