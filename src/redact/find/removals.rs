//! Finds how far a secret, a command or the dump of an object reaches.

use super::keys::Rule;
use super::values::{BARE_BYTES_MAX, Link, bare};
use super::{Finder, What, is_token_byte, leading};
use crate::klog::duration::Duration;
use crate::redact::kind::{Certainty, Kind, REMOVED, Removal};
use crate::redact::vocabulary::{is_everyday, is_foreign, words};

/// How an object of the API starts, as JSON, as a Go struct and as a Go map.
const OBJECT_STARTS: [&str; 8] =
    ["\"kind\":", "\"apiVersion\":", "\"metadata\":", "TypeMeta:", "ObjectMeta:", "{ } {", "apiVersion:", "\"op\":"];
/// Go types whose dumps hold commands, environments or raw bytes.
const DUMPED_TYPES: [&str; 7] = ["Container", "EnvVar", "PodSpec", "ObjectMeta", "Config", "byte", "uint8"];
/// The lengths of the secrets that are also searched for in other places.
const LEARNT_BYTES: std::ops::RangeInclusive<usize> = 6..=200;

impl<'a> Finder<'a> {
    /// Removes the value that `rest` starts with, and returns its end.
    pub(super) fn remove_value(&mut self, key: &'a str, link: Link, rest: &'a str, removal: Removal) -> Option<usize> {
        let is_secret = removal == Removal::Secret;
        let is_http_body = || ["Request ", "Response "].iter().any(|side| self.before(key).ends_with(side));
        if key == "Body" && link != Link::Space && is_http_body() {
            return self.remove(rest, removal);
        }
        if let Some(value) = self.quoted(rest) {
            let is_title = link == Link::Space && removal == Removal::Body && key != "patch";
            return if is_title { self.value(Rule::Other, value) } else { self.remove_keyed(key, value, removal) };
        }
        if let Some(block) = rest.strip_prefix("<\n") {
            return self.remove(block.split("\n >").next()?.trim_start(), removal);
        }
        if let Some(open) = self.opening_bracket(rest).filter(|_| link != Link::Space || !is_secret) {
            // `[invalid bearer token, token has expired]` is a list of errors.
            return (link != Link::Colon || !is_secret).then(|| self.empty_brackets(open, removal))?;
        }
        let scheme = ["Bearer ", "Basic ", "bearer ", "Token "].iter().find_map(|scheme| rest.strip_prefix(scheme));
        let word = self.bare_secret(scheme.unwrap_or(rest));
        let is_value = match link {
            Link::Member => false,
            Link::Pair => true,
            Link::Colon if scheme.is_some() || key.starts_with("--") && !is_everyday(word) => true,
            Link::Colon if removal == Removal::Command && is_foreign(leading(rest, BARE_BYTES_MAX, |_| true)) => {
                return self.remove(rest.lines().next()?, removal);
            }
            Link::Colon => is_secret && could_be_secret(word),
            Link::Space if key == "Bearer" => could_be_secret(word),
            Link::Space => {
                is_secret
                    && could_be_secret(word)
                    && word.contains(|next: char| next.is_numeric() || next.is_uppercase())
            }
        };
        is_value.then(|| self.remove_keyed(key, word, removal))?
    }

    /// The value of a field that a validation error or etcd quotes.
    pub(super) fn field_value(&mut self, link: Link, rest: &'a str) -> Option<usize> {
        match (self.quoted(rest), self.opening_bracket(rest)) {
            (Some(value), _) => self.value(Rule::Field, value),
            (_, Some(open)) if link != Link::Space => self.empty_brackets(open, Removal::Body),
            _ if link == Link::Pair && is_foreign(bare(rest)) => self.remove(self.bare_secret(rest), Removal::Body),
            _ => None,
        }
    }

    /// The server makes a new `continue` token for each page, so those are not worth learning.
    fn remove_keyed(&mut self, key: &str, value: &'a str, removal: Removal) -> Option<usize> {
        let is_file = key.starts_with("--") && key.ends_with("key") && value.starts_with('/');
        let is_count = key.ends_with("okens") && value.bytes().all(|byte| byte.is_ascii_digit());
        match key {
            _ if is_file || is_count => None,
            "continue" => self.remove(value, removal),
            _ => self.remove_whole(value, removal),
        }
    }

    /// Removes a value unless it is only a setting, and learns it if it is a secret.
    pub(super) fn remove_whole(&mut self, value: &'a str, removal: Removal) -> Option<usize> {
        if matches!(value, "true" | "false" | "nil" | "<nil>" | "[]" | "<masked>") || Duration::parse(value).is_some() {
            return None;
        }
        if removal == Removal::Secret && LEARNT_BYTES.contains(&value.len()) && could_be_secret(value) {
            self.note(value, What::Name(Kind::Secret, Certainty::Likely));
        }
        self.remove(value, removal)
    }

    pub(super) fn remove(&mut self, value: &'a str, removal: Removal) -> Option<usize> {
        self.note(value, What::Removed(removal, REMOVED));
        Some(self.range(value).end)
    }

    /// An unquoted secret may hold any punctuation, so only a space or a quote is sure to end it.
    fn bare_secret(&self, text: &'a str) -> &'a str {
        let start = self.range(text).start;
        let ends = |(at, byte): (usize, u8)| match byte {
            b'"' | b' ' | b'\t' | b'\n' => !self.decoded.is_percent_encoded(start + at),
            b'\\' => text[at + 1..].starts_with(['n', '"']),
            // The fields of a trace follow each other with only a comma between them.
            b',' => text[at + 1..].trim_start_matches(char::is_alphabetic).starts_with(':'),
            _ => false,
        };
        let word = &text[..text.bytes().enumerate().position(ends).unwrap_or(text.len())];
        // An empty field of a Go struct is followed at once by a comma.
        word.trim_end_matches([',', ']', '}', ')', ':', ';'])
    }

    /// The position of the bracket in `{`, `[`, `map[`, `[]string{` or `&v1.Pod{`.
    fn opening_bracket(&self, text: &'a str) -> Option<usize> {
        let name = leading(text, 80, |byte| is_token_byte(byte) || b"&*[]".contains(&byte));
        let length = match text[name.len()..].starts_with('{') && !name.ends_with('[') {
            true => name.len(),
            false => ["[", "map[", "&map["].iter().find(|start| text.starts_with(*start))?.len() - 1,
        };
        Some(self.range(text).start + length)
    }

    /// Removes the inside of a bracket that starts an object of the API. A `Status` is an error, and stays.
    pub(super) fn object_dump(&mut self, open: usize) -> Option<usize> {
        let inside = self.text[open + 1..].trim_ascii_start();
        if !OBJECT_STARTS.iter().any(|start| inside.starts_with(start)) {
            return None;
        }
        let start = &inside[..inside.floor_char_boundary(60)];
        let is_status = self.text[..open].ends_with("Status") || start.contains("\"Status\"");
        (!is_status && !start.starts_with("\"metadata\":{},")).then(|| self.empty_brackets(open, Removal::Body))?
    }

    /// Removes the inside of `TYPE{...}` if the type is one that can hold secrets.
    pub(super) fn typed_dump(&mut self, name: &'a str) -> Option<usize> {
        let is_dumped = DUMPED_TYPES.contains(&name.rsplit('.').next()?);
        is_dumped.then(|| self.empty_brackets(self.range(name).end, Removal::Body))?
    }

    /// Removes everything between the bracket at `open` and its partner, or to the end if it has none.
    pub(super) fn empty_brackets(&mut self, open: usize, removal: Removal) -> Option<usize> {
        let bytes = self.text.as_bytes();
        let mut depth = 0_usize;
        let mut at = open;
        while let Some(byte) = bytes.get(at) {
            match byte {
                b'{' | b'[' => depth += 1,
                b'}' | b']' if depth == 1 => break,
                b'}' | b']' => depth -= 1,
                b'"' => at += self.string(&self.text[at..]).len() + 1,
                _ => {}
            }
            at = self.text.ceil_char_boundary(at + 1);
        }
        self.note(&self.text[open + 1..at], What::Removed(removal, ""));
        Some(at)
    }
}

fn could_be_secret(word: &str) -> bool {
    let is_code = |part: &str| part.len() >= 6 && part.contains(char::is_numeric) && !is_everyday(part);
    !word.starts_with('/') && (is_foreign(word) || words(word).any(is_code))
}
