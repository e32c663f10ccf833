//! A message with its variable parts masked, so that records of one kind group together.
//!
//! The mask is decided word by word from the record alone. Nothing is learned from other
//! records, so a template is the same in any run and on any thread.

use std::cell::RefCell;

use super::record::Record;

const MASK: &str = "<*>";
/// This is enough to tell messages apart, and saves masking a long dump of an object to its end.
const TEMPLATE_BYTES_MAX: usize = 400;

/// Writes the template of `record`.
pub fn write(record: &Record<'_>, out: &mut String) {
    // `Record::message` would trim every line. That is needless here, since `mask` trims the one it uses.
    let message = record.quoted_message().unwrap_or(record.body().into());
    if let Some(trace) = message.starts_with("Trace[").then(|| record.trace()).flatten() {
        out.push_str("Trace ");
        return mask_cached(&trace.name(), out);
    }
    // From 1.31 errors of every kind share this message, and their former message is in `err`.
    match (message == "Unhandled Error").then(|| record.error()).flatten() {
        Some(error) => mask(&error, out),
        None => mask_cached(&message, out),
    }
}

/// Like [`mask`], with a cache. Logs repeat themselves, and comparing is much cheaper than masking.
fn mask_cached(text: &str, out: &mut String) {
    const SLOTS: usize = 1024;
    thread_local!(static RECENT: RefCell<Vec<(String, String)>> = RefCell::new(vec![Default::default(); SLOTS]));
    let (words, _) = text.as_bytes().as_chunks::<8>();
    if text.len() > TEMPLATE_BYTES_MAX {
        return mask(text, out);
    }
    let mix = |hash: u64, word: &[u8; 8]| hash.rotate_left(7) ^ u64::from_le_bytes(*word);
    let slot = (words.iter().fold(text.len() as u64, mix).wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 40) as usize % SLOTS;
    RECENT.with_borrow_mut(|recent| {
        let (known, template) = &mut recent[slot];
        if known != text {
            text.clone_into(known);
            template.clear();
            mask(text, template);
        }
        out.push_str(template);
    });
}

/// Appends the first line of `text`, with runs of spaces collapsed as in a flattened log.
fn mask(text: &str, out: &mut String) {
    let text = text.trim_ascii_start();
    let text = &text[..memchr::memchr(b'\n', text.as_bytes()).unwrap_or(text.len())];
    let bytes = text.as_bytes();
    let limit = out.len() + TEMPLATE_BYTES_MAX;
    // `kept..at` is text that stays as it is and has not been copied yet.
    let mut kept = 0;
    let mut at = 0;
    while at < bytes.len() && out.len() + (at - kept) < limit {
        let (length, replacement) = match bytes[at] {
            b'"' => match super::quote::split_quoted(&text[at..]) {
                Some((inner, _)) => (inner.len() + 2, Some("\"<*>\"")),
                None => (1, None),
            },
            b' ' | b'\t' => {
                let length = bytes[at..].iter().take_while(|byte| matches!(byte, b' ' | b'\t')).count();
                (length, (length > 1 || bytes[at] == b'\t').then_some(" "))
            }
            _ => match word(&bytes[at..]) {
                (0, _) => (1, None),
                (length, variable) => (length, variable.then_some(MASK)),
            },
        };
        if let Some(replacement) = replacement {
            out.push_str(&text[kept..at]);
            out.push_str(replacement);
            kept = at + length;
        }
        at += length;
    }
    out.push_str(&text[kept..at]);
    out.truncate(out.floor_char_boundary(limit));
    out.truncate(out.trim_ascii_end().len());
}

const IN_WORD: u8 = 1;
const VARIES: u8 = 2;
const DOT: u8 = 4;
const COLON: u8 = 8;

const CLASSES: [u8; 256] = {
    let mut classes = [0; 256];
    let mut byte = 0;
    while byte < 256 {
        classes[byte] = match byte as u8 {
            b'0'..=b'9' | b'/' | b'@' => IN_WORD | VARIES,
            b'.' => IN_WORD | DOT,
            b':' => IN_WORD | COLON,
            b'a'..=b'z' | b'A'..=b'Z' | b'_' | b'-' | b'+' | b'%' | b'?' | b'&' | b'\'' | 0x80.. => IN_WORD,
            _ => 0,
        };
        byte += 1;
    }
    classes
};

/// The length of the word at the start of `bytes`, and whether it is a number, an address, a path
/// or a dotted name. A full stop or a colon after it is not part of it.
#[inline]
fn word(bytes: &[u8]) -> (usize, bool) {
    let mut length = 0;
    let mut inside = 0;
    let mut pending = 0;
    for (at, &byte) in bytes.iter().enumerate() {
        match CLASSES[usize::from(byte)] {
            0 => break,
            class if class & (DOT | COLON) != 0 => pending |= class,
            class => (length, inside) = (at + 1, inside | pending | class),
        }
    }
    if length == 0 {
        return (bytes.iter().take_while(|byte| matches!(byte, b'.' | b':')).count(), false);
    }
    let is_term = || matches!(&bytes[..length], b"x509" | b"i/o" | b"http2" | b"etcd3" | b"IPv4" | b"IPv6" | b"k8s");
    (length, inside & (VARIES | DOT) != 0 && !is_term())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn variable_parts_are_masked() {
        for (text, template) in [
            ("Adding GroupVersion  v1 to ResourceManager", "Adding GroupVersion <*> to ResourceManager"),
            ("dial tcp 10.0.0.1:443: i/o timeout", "dial tcp <*>: i/o timeout"),
            ("took 3.7ms, PUT \"/a b\" result: <nil>", "took <*>, PUT \"<*>\" result: <nil>"),
            ("evaluator for: leases.coordination.k8s.io.\nmore", "evaluator for: <*>."),
        ] {
            let mut out = String::new();
            mask(text, &mut out);
            assert_eq!(out, template);
        }
    }
}
