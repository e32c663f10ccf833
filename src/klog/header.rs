//! The klog header: `W0309 14:02:07.004512       1 widget.go:88] `.

use serde::{Deserialize, Serialize};

use super::text::{digits, has_shape, number};
use super::time::{Yearless, time_of_day, two_digits};

/// Where the padding before the process id starts.
const CLOCK_END: usize = 21;
/// The longest header that is recognised. With this limit every offset fits in a byte.
pub const HEADER_BYTES_MAX: usize = 255;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Severity {
    Debug,
    Info,
    Warning,
    Error,
    Fatal,
}

impl Severity {
    pub const ALL: [Self; 5] = [Self::Debug, Self::Info, Self::Warning, Self::Error, Self::Fatal];
    pub const NAMES: &[&str] = &["DEBUG", "INFO", "WARNING", "ERROR", "FATAL"];

    pub fn name(self) -> &'static str {
        Self::NAMES[self as usize]
    }

    /// The level words of zap, logrus, slog and gRPC.
    pub fn from_word(word: &str) -> Option<Self> {
        const WORDS: [(Severity, &[&str]); 5] = [
            (Severity::Info, &["info", "notice"]),
            (Severity::Warning, &["warn", "warning"]),
            (Severity::Error, &["error", "dpanic"]),
            (Severity::Debug, &["debug", "trace"]),
            (Severity::Fatal, &["fatal", "panic", "critical"]),
        ];
        let named = |words: &[&str]| words.iter().any(|known| known.eq_ignore_ascii_case(word));
        WORDS.iter().find(|(_, words)| named(words)).map(|(severity, _)| *severity)
    }
}

/// A `match` on the letter becomes a jump, which the processor mispredicts whenever the severity changes.
static BY_LETTER: [Option<Severity>; 256] = {
    let mut severities = [None; 256];
    severities[b'I' as usize] = Some(Severity::Info);
    severities[b'W' as usize] = Some(Severity::Warning);
    severities[b'E' as usize] = Some(Severity::Error);
    severities[b'F' as usize] = Some(Severity::Fatal);
    severities
};

/// Where the parts of a header lie. The accessors take the text that it was parsed from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Header {
    pub severity: Severity,
    pid_start: u8,
    file_start: u8,
    file_end: u8,
    bracket: u8,
}

impl Header {
    /// Checks only the shape, so a header with an impossible date still starts a record.
    #[inline(always)]
    pub fn parse(line: &[u8]) -> Option<Self> {
        let severity = BY_LETTER[usize::from(*line.first()?)]?;
        if !has_shape(&line[1..], b"9999 99:99:99.999999 ") {
            return None;
        }
        let line = &line[..line.len().min(HEADER_BYTES_MAX)];
        let (pid_start, pid_end) = pid_range(line)?;
        let file_start = pid_end + 1;
        // A call site holds no space, so it ends at the first one or with the line.
        let (site, rest) = line[file_start..].split_at(printable_length(&line[file_start..]));
        let site = site.strip_suffix(b"]").filter(|_| matches!(rest.first(), None | Some(b' ' | b'\n')))?;
        let colon = site.iter().rposition(|byte| !byte.is_ascii_digit())?;
        if site[colon] != b':' || colon == 0 || colon + 1 == site.len() {
            return None;
        }
        Some(Self {
            severity,
            pid_start: pid_start as u8,
            file_start: file_start as u8,
            file_end: (file_start + colon) as u8,
            bracket: (file_start + site.len()) as u8,
        })
    }

    /// `None` if the date or the time is impossible.
    #[inline]
    pub fn time(self, raw: &str) -> Option<Yearless> {
        let bytes = raw.as_bytes();
        let (of_day, _) = time_of_day(&bytes[6..CLOCK_END])?;
        Yearless::new(two_digits(bytes, 1), two_digits(bytes, 3), of_day)
    }

    /// `None` for 0, which stands in a header that was rebuilt from an export without process ids.
    pub fn pid(self, raw: &str) -> Option<i64> {
        number(&raw.as_bytes()[self.pid_start.into()..usize::from(self.file_start) - 1]).filter(|&pid| pid != 0)
    }

    #[inline]
    pub fn source_file(self, raw: &str) -> &str {
        &raw[self.file_start.into()..self.file_end.into()]
    }

    pub fn source_line(self, raw: &str) -> Option<i64> {
        number(&raw.as_bytes()[usize::from(self.file_end) + 1..self.bracket.into()])
    }

    /// The offset of the message. If the record has no message, this is past its end.
    #[inline]
    pub fn body_start(self) -> usize {
        usize::from(self.bracket) + 2
    }

    /// Whether a single space precedes the process id, as when runs of spaces were collapsed.
    pub fn is_collapsed(self) -> bool {
        usize::from(self.pid_start) == CLOCK_END + 1
    }
}

/// The length of the printable ASCII at the start of `bytes`. The text is too short for
/// `memchr` to be faster, so eight bytes are tested at a time: subtracting `!` from a smaller byte
/// sets its top bit.
#[inline]
fn printable_length(bytes: &[u8]) -> usize {
    let (words, rest) = bytes.as_chunks::<8>();
    for (index, word) in words.iter().map(|word| u64::from_le_bytes(*word)).enumerate() {
        let stops = (word.wrapping_sub(0x2121_2121_2121_2121) | word) & 0x8080_8080_8080_8080;
        if stops != 0 {
            return 8 * index + stops.trailing_zeros() as usize / 8;
        }
    }
    8 * words.len() + rest.iter().take_while(|byte| (b'!'..=0x7f).contains(byte)).count()
}

/// The start and end of the process id, if a space follows it.
#[inline(always)]
fn pid_range(line: &[u8]) -> Option<(usize, usize)> {
    // Nearly every containerised component is process 1.
    if line[CLOCK_END..].starts_with(b"       1 ") {
        return Some((CLOCK_END + 7, CLOCK_END + 8));
    }
    let start = CLOCK_END + line[CLOCK_END..].iter().position(|&byte| byte != b' ')?;
    let end = start + digits(&line[start..]);
    (end > start && line.get(end) == Some(&b' ')).then_some((start, end))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn parts_are_found_whatever_the_padding() {
        for (raw, pid, file, line) in [
            ("W0309 14:02:07.004512       1 widget.go:88] hello", 1, "widget.go", 88),
            ("W0309 14:02:07.004512 1204417 filters/wrap.go:5] hello", 1_204_417, "filters/wrap.go", 5),
            ("W0309 14:02:07.004512 17 ???:1]", 17, "???", 1),
        ] {
            let header = Header::parse(raw.as_bytes()).unwrap();
            assert_eq!(header.severity, Severity::Warning);
            assert_eq!(header.pid(raw), Some(pid));
            assert_eq!((header.source_file(raw), header.source_line(raw)), (file, Some(line)));
        }
    }

    #[test]
    fn look_alikes_are_not_headers() {
        for line in [
            "W0808 05:30:00.101] hello",
            "X0309 14:02:07.004512       1 widget.go:88] hello",
            "I0309 14:02:07.004512       1 widget.go] hello",
            "I0309 14:02:07.004512       1 widg",
            "I0309 14:02:07.004512 ",
        ] {
            assert_eq!(Header::parse(line.as_bytes()), None, "{line}");
        }
    }
}
