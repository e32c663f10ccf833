//! How a column's text stands in its record, which decides the prefilter for a search in that column.

use std::collections::BTreeSet;
use std::ops::Range;

use crate::klog::event::audit::STATUS_MAX;
use crate::read::Sieve;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Spelling {
    /// Each line of the text stands in the record unchanged.
    Verbatim,
    /// The text may be in a Go or JSON string, with escapes.
    Quoted,
    /// The text is in such a string, and may also be percent-encoded.
    QuotedUri,
    /// Likewise, but the string is JSON, and many records have an escape.
    Encoded,
}

/// How JSON may spell the letters from `a` to `o`.
const ESCAPED_LETTER: &str = "\\u006";
/// A shorter text than this rules out too few records to be worth a search.
const SEARCHED_BYTES_MIN: usize = 3;

impl Spelling {
    /// A prefilter that passes every record in which a column of this spelling contains `part`.
    pub fn prefilter(self, part: &str) -> Option<Sieve> {
        let line = part.split('\n').max_by_key(|line| line.len()).filter(|line| !line.is_empty())?;
        let is_plain = |character: char| character.is_ascii_alphanumeric() || "-_.:@".contains(character);
        let word = line.split(|character| !is_plain(character)).max_by_key(|word| word.len())?;
        match self {
            Self::Verbatim => Some(Sieve::containing_any(&[line])),
            Self::Quoted => Some(Sieve::containing_any(&[line, "\\"])),
            _ if word.len() < SEARCHED_BYTES_MIN => None,
            Self::QuotedUri => Some(Sieve::containing_any(&Vec::from_iter(in_a_uri(word).chain(["\\".to_owned()])))),
            Self::Encoded => Some(Sieve::containing_any(&with_its_escapes(word))),
        }
    }
}

/// A prefilter that passes every audit event whose status is in `range`. Most requests succeed, so a range that
/// includes those rules out too little.
pub fn status_prefilter(range: Range<i64>) -> Option<Sieve> {
    const FAILURE_MIN: i64 = 300;
    /// What may follow the key in an event that another program has written again.
    const UNUSUAL: [&str; 10] = [" ", "\t", "\r", "\n", ": ", ":\t", ":\r", ":\n", ":\"", ":0"];
    let codes = Some(range.start..range.end.min(STATUS_MAX + 1)).filter(|codes| codes.start >= FAILURE_MIN)?;
    let is_one = codes.end == codes.start.saturating_add(1);
    let starts: BTreeSet<_> = codes.map(|code| format!(":{}", if is_one { code } else { code / 100 })).collect();
    let members = starts.iter().map(String::as_str).chain(UNUSUAL).map(|rest| format!("\"code\"{rest}"));
    Some(Sieve::containing_any(&Vec::from_iter(members.chain([ESCAPED_LETTER.to_owned()]))))
}

/// Returns `word` and the percent escapes of its characters.
fn in_a_uri(word: &str) -> impl Iterator<Item = String> {
    word.bytes().flat_map(|byte| [format!("%{byte:02x}"), format!("%{byte:02X}")]).chain([word.to_owned()])
}

/// Returns `word` and the starts of the escapes that could hide it.
///
/// A third of all URIs have some escape, such as `\u0026` for `&`, so a search for any backslash
/// would rule out too little. No encoder escapes these plain characters, but a client may.
fn with_its_escapes(word: &str) -> Vec<String> {
    let in_percent_escapes = word.bytes().flat_map(|byte| format!("%{byte:02x}{byte:02X}").into_bytes());
    let mut texts: BTreeSet<_> = in_a_uri(word).collect();
    for byte in word.bytes().chain(in_percent_escapes) {
        // The escapes of letters are so rare that one text can stand for sixteen of them.
        let length = if byte >= b'@' { ESCAPED_LETTER.len() } else { "\\u002d".len() };
        texts.extend([format!("\\u{byte:04x}"), format!("\\u{byte:04X}")].map(|escape| escape[..length].to_owned()));
    }
    texts.into_iter().collect()
}
