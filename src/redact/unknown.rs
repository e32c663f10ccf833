//! Finds the words of a text that are neither Kubernetes' own nor of a harmless shape.
//!
//! This is the safeguard of a redaction. Whatever else was or was not recognised, only what passes
//! here is written as it was.

use std::ops::Range;
use std::sync::LazyLock;

use regex::bytes::{Regex, RegexBuilder};

use super::vocabulary::{humps, is_domain, is_known, is_public_domain, is_term};

/// A number of more digits is kept only in a known place.
const FREE_DIGITS_MAX: usize = 3;

/// The harmless shapes that have digits in them.
const SHAPES: [&str; 11] = [
    // Times and dates, as RFC 3339, Go, raft, traces, HTTP and klog write them.
    r"(?:raft)?\d{4}[-/]\d\d[-/]\d\d(?:[T ]\d\d:\d\d:\d\d(?:[.,]\d+)?(?:Z|[+-]\d\d:?\d\d| [+-]\d{4} (?:[A-Z]{3,5}|[+-]\d+)(?: m=[+-][\d.]+)?)?)?",
    r"\d\d[- ](?:Jan|Feb|Mar|Apr|May|Jun|Jul|Aug|Sep|Oct|Nov|Dec)[- ]\d{4}",
    r"\d\d:\d\d:\d\d(?:[.,]\d+)?(?:(?: UTC)? 20\d\d)?",
    r"[IWEF]\d{4} \d\d:\d\d:\d\d\.\d+ +\d+",
    // Durations, sizes and fractions.
    r"(?:\d+(?:\.\d+)?(?:ns|us|\xC2\xB5s|\xCE\xBCs|ms|s|m|h))+",
    r"\d+(?:\.\d+)?(?:[kKMGT]i?[Bb]|[KMGT]i|B)",
    r"\d{1,3}\.\d+(?:e[+-]\d\d)?",
    // Versions, with the suffixes of distributions and of Go's modules.
    r"(?:v|go)?\d{1,3}(?:\.\d{1,3}){1,2}(?:[-+](?:alpha|beta|rc|k3s|rke2r|k0s|gke|eks-[0-9a-f]{7}|\d{14}-[0-9a-f]{12})(?:\.?\d{1,7})?)*",
    r"[vV]\d{1,2}(?:(?:alpha|beta|p1beta)\d)?",
    // A place in the source, and the pointers and closures of a stack trace.
    r"[\w.-]+\.(?:go|s):\d+",
    r"0x[0-9a-f]{1,12}|(?:func|gowrap)\d{1,2}",
];

/// A number after one of these words is a count, a position or a port.
#[rustfmt::skip]
const BEFORE_NUMBERS: &[&str] = &[
    "applied", "capacity", "commit", "compacted", "compaction", "generation", "goroutine", "index", "lastindex",
    "lastterm", "limit", "line", "logterm", "max", "maxsize", "min", "offset", "pid", "port", "process", "rev",
    "revision", "rv", "size", "term", "threshold", "version", "vs",
];
/// So is the value of one of these keys. In a sentence anything may follow such a word.
#[rustfmt::skip]
const KEYS_OF_NUMBERS: &[&str] = &[
    "available", "burst", "bytes", "compact", "count", "current", "cutoff", "duration", "elapsed", "entries", "hash",
    "inflight", "items", "keys", "lastsnap", "lease", "len", "length", "millis", "ms", "nano", "nanos", "objects",
    "pgid", "qps", "quota", "seconds", "time", "timestamp", "took", "total", "trace", "ts", "ttl", "uptime", "used",
];
/// So is a number before one of these words.
#[rustfmt::skip]
const AFTER_NUMBERS: &[&str] = &[
    "bytes", "characters", "entries", "items", "kb", "mb", "milliseconds", "objects", "pages", "requests", "seconds",
    "vs",
];
/// These may stand between such a word and its number, as in `limit is 3145728`.
const LINKS: [&str; 5] = ["is", "of", "at", "than", "was"];

/// Calls `visit` with each unknown word in `range` of `text`. The text around the range gives numbers their places.
pub fn each_unknown(text: &str, range: Range<usize>, mut visit: impl FnMut(Range<usize>)) {
    let bytes = &text.as_bytes()[..range.end];
    let mut at = range.start;
    while let Some(&byte) = bytes.get(at) {
        at = match byte {
            // The letter of `\n` is not part of the word after it.
            b'\\' if matches!(bytes.get(at + 1), Some(b'n' | b't' | b'r' | b'b' | b'f')) => at + 2,
            _ if is_letter(byte) => {
                let token = at..token_end(bytes, at);
                let known_end =
                    if is_term(&text[token.clone()]) { Some(token.end) } else { harmless_end(bytes, &token) };
                if known_end.is_none() {
                    judge(text, token.clone(), &mut visit);
                }
                known_end.unwrap_or(token.end)
            }
            _ => at + 1,
        };
    }
}

/// Letters and digits. Anything outside ASCII counts too, and so is never kept by chance.
fn is_letter(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || !byte.is_ascii()
}

/// A token goes on through the punctuation that names and passwords have inside them.
fn token_end(bytes: &[u8], start: usize) -> usize {
    let mut end = start;
    for (at, &byte) in bytes.iter().enumerate().skip(start) {
        match byte {
            _ if is_letter(byte) => end = at + 1,
            // The path of a Go module is followed by its version.
            b'@' if matches!(bytes[at + 1..], [b'v', b'0'..=b'9', b'.', ..]) => break,
            b'-' | b'.' | b'_' | b'!' | b'#' | b'$' | b'%' | b'^' | b'*' | b'@' | b'~' => {}
            _ => break,
        }
    }
    end
}

/// The end of the harmless shape that starts where `token` does, and takes in all of it.
fn harmless_end(bytes: &[u8], token: &Range<usize>) -> Option<usize> {
    static HARMLESS: LazyLock<Regex> = LazyLock::new(|| {
        let pattern = format!(r"^(?:{})(?:$|[^\w.!#$%^*@~\x80-\xff-]|[.!%-]+(?:$|\W))", SHAPES.join("|"));
        RegexBuilder::new(&pattern).unicode(false).build().expect("the patterns are valid")
    });
    let may_be = bytes[token.clone()].iter().any(u8::is_ascii_digit) || bytes.get(token.end) == Some(&b':');
    let matched = &bytes[token.start..token.start + may_be.then(|| HARMLESS.find(&bytes[token.start..]))??.end()];
    let end = token.start + matched.iter().rposition(|&byte| is_letter(byte))? + 1;
    (end >= token.end).then_some(end)
}

/// Reports the unknown parts of a token. A path of fields or an identifier keeps its known parts.
fn judge(text: &str, token: Range<usize>, visit: &mut impl FnMut(Range<usize>)) {
    let word = &text[token.clone()];
    if is_number(word) && is_in_known_place(text, &token) {
        return;
    }
    let has_symbol = word.contains(['!', '#', '$', '%', '^', '*', '@', '~']);
    let is_own_domain = is_domain(word) && !is_public_domain(word) && !word.contains(".svc");
    if has_symbol || is_own_domain || is_number(word) && word.len() > FREE_DIGITS_MAX {
        return visit(token);
    }
    // A name is often everyday words with hyphens between them, so only a flag or a key is taken word by word.
    let is_key = ["--", "poststarthook/"].iter().any(|lead| text[..token.start].ends_with(lead))
        || ["=", "\":", ":["].iter().any(|link| text[token.end..].starts_with(link));
    let mut start = token.start;
    for part in word.split(['.', '_']) {
        let is_kept = part.is_empty()
            || is_known(part)
            || part.len() <= FREE_DIGITS_MAX && is_number(part)
            || is_key && part.split('-').all(is_known)
            || part.starts_with(char::is_alphabetic) && harmless_end(part.as_bytes(), &(0..part.len())).is_some();
        if !is_kept {
            visit(start..start + part.len());
        }
        start += part.len() + 1;
    }
}

pub fn is_number(word: &str) -> bool {
    let (whole, fraction) = word.split_once('.').unwrap_or((word, "0"));
    [whole, fraction].iter().all(|digits| !digits.is_empty() && digits.bytes().all(|byte| byte.is_ascii_digit()))
}

fn is_in_known_place(text: &str, number: &Range<usize>) -> bool {
    let (before, after) =
        (&text[text.floor_char_boundary(number.start.saturating_sub(48))..number.start], &text[number.end..]);
    let is_among = |words: &[&str], word: &str| words.iter().any(|known| known.eq_ignore_ascii_case(word));
    let is_port = || {
        let before = before.strip_suffix(':')?;
        let host = before.rsplit([' ', '"', '=', ',']).next()?;
        let is_any_host = host.is_empty() && !before.ends_with('"');
        Some(number.len() <= 5 && (host.contains(['.', ']', '/']) || host == "localhost" || is_any_host))
    };
    // `unit[PID]: `, and the ids of traces.
    let is_in_brackets = before.ends_with('[') && after.starts_with("]:");
    let next_word =
        after.strip_prefix(' ').and_then(|after| after.split(|next: char| !next.is_ascii_alphabetic()).next());
    let mut words = before
        .rsplit([' ', '=', ':', '"', '(', '[', '-', '_', '.', '&', '?', ',', '{', '/', '>', '<'])
        .filter(|word| !word.is_empty());
    let key =
        words.find(|word| !LINKS.contains(word)).filter(|word| word.is_ascii()).and_then(|word| humps(word).last());
    let is_value = before.trim_end_matches([' ', '"']).ends_with([':', '=', '[']);
    key.is_some_and(|key| is_among(BEFORE_NUMBERS, key) || is_value && is_among(KEYS_OF_NUMBERS, key))
        || next_word.is_some_and(|word| is_among(AFTER_NUMBERS, word))
        || is_in_brackets
        || is_port() == Some(true)
}

/// Whether `text` has a word that is not Kubernetes' own.
pub fn is_foreign(text: &str) -> bool {
    let mut has_unknown = false;
    each_unknown(text, 0..text.len(), |_| has_unknown = true);
    has_unknown
}

/// Whether `name` could be part of any message, so that finding it there proves nothing.
pub fn is_everyday(name: &str) -> bool {
    name.len() < 3 || name.len() < 9 && name.bytes().all(|byte| byte.is_ascii_digit()) || !is_foreign(name)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn unknown(text: &str) -> Vec<&str> {
        let mut words = Vec::new();
        each_unknown(text, 0..text.len(), |word| words.push(&text[word]));
        words
    }

    #[test]
    fn kubernetes_own_wording_and_harmless_shapes_pass() {
        for text in [
            "failed to StartContainer with CrashLoopBackOff: back-off 5m0s, see spec.containers[0].image",
            "at 2031-03-09T14:02:07.004Z (started: 2031-03-09 14:02:12.5 +0530 IST m=+57.0) (09-Mar-2031 14:02:15.100)",
            "kube-controller-manager/v1.32.3+k3s1 (linux/amd64) --max-requests-inflight=400 took 1.5µs, 12Mi",
            "dial tcp 127.0.0.1:6443: limit is 3145728, resourceVersion=81234567 Trace[1234567]: 262144 bytes",
            "k8s.io/apiserver@v0.28.0/pkg/server/filters/timeout.go:115 +0x1a\\nfunc1(0xc000123456)",
        ] {
            assert_eq!(unknown(text), [""; 0], "{text}");
        }
    }

    #[test]
    fn any_other_word_is_found() {
        for word in [
            "quokka",
            "josé",
            "Admin123",
            "server2",
            "error-handler-service",
            "Lock!Error",
            "p@ss",
            "4821",
            "73920418",
            "4821.55",
            "c0ffee5a9d3b47e1",
            "6f1c2a9e-3b7d-4c55-9a10-2e8f4d6b7c01",
            "api.cluster.com",
            "10-0-1-5",
            "qZxKpLmW",
            "5s3cret",
            "🔑",
        ] {
            assert_eq!(unknown(&format!("it is set to {word}, and Value:{word}.")), [word; 2]);
        }
        assert_eq!(unknown("spec.quokka.name DB_QUOKKA"), ["quokka", "QUOKKA"]);
    }

    #[test]
    fn a_name_is_everyday_if_a_message_could_hold_it_by_chance() {
        for name in ["error", "etcd", "controller-manager", "a", "404", "v1beta1", "10s", "ResponseComplete"] {
            assert!(is_everyday(name), "{name}");
        }
        for name in ["bob", "payments", "node-1", "cert-manager", "Jane Doe", "108234567890123456789", "x7k2"] {
            assert!(!is_everyday(name), "{name}");
        }
    }

    #[test]
    fn the_texts_that_the_checks_look_for_have_no_foreign_word() {
        let texts = crate::diagnosis::texts().unwrap();
        // A text may leave out its first letter, to match both cases.
        let is_cut = |text: &String| ('a'..='z').any(|first| !is_foreign(&format!("{first}{text}")));
        let foreign: Vec<_> = texts.iter().filter(|text| is_foreign(text) && !is_cut(text)).collect();
        assert!(foreign.is_empty(), "add their words to words.txt: {foreign:?}");
    }
}
