//! Finds the members of a JSON object one at a time, without allocating and without decoding a value.
//!
//! This is how records are read, because a query needs few of their members. A nested value is
//! passed over by jumping from bracket to bracket, so its inside is not checked. What is found
//! depends only on the text, and never on which members were asked for before.

use std::borrow::Cow;

use super::unquote;
use crate::klog::pairs::Value;
use crate::klog::text::{find_either_near, matching_bytes, ones};

const BLOCK_BYTES: usize = u64::BITS as usize;

/// The members of one level of an object. They end at the closing brace, or where the text was cut.
#[derive(Clone, Copy, Debug, Default)]
pub struct Members<'a> {
    /// The text from the start of the next member.
    rest: &'a str,
}

impl<'a> Members<'a> {
    /// A text that is not an object has no members.
    #[inline]
    pub fn of(text: &'a str) -> Self {
        Self::from_member(text.strip_prefix('{').unwrap_or_default())
    }

    /// The members of a value that is itself an object.
    #[inline]
    pub fn within(value: Option<Value<'a>>) -> Self {
        match value {
            Some(Value::Bare(text)) => Self::of(text),
            _ => Self::default(),
        }
    }

    /// Starts in the middle of an object, where `text` begins with a member's key.
    pub fn from_member(text: &'a str) -> Self {
        Self { rest: text }
    }

    /// The text that has not been read.
    pub fn rest(self) -> &'a str {
        self.rest
    }

    /// Whether nothing follows the brace that closes these members, which are then those of the outermost object.
    pub fn end_the_text(mut self) -> bool {
        self.by_ref().for_each(drop);
        self.rest.trim_ascii_end() == "}"
    }

    /// The value of the first member with this key.
    #[inline(always)]
    pub fn get(mut self, key: &str) -> Option<Value<'a>> {
        loop {
            let (name, value) = self.next()?;
            if *name == *key {
                return Some(value);
            }
        }
    }

    /// Reads the value of the next member, whose key and colon the caller has found to be `length` bytes long.
    #[inline(always)]
    pub fn value_after(&mut self, length: usize) -> Option<Value<'a>> {
        let (value, rest) = split_value(self.rest.get(length..)?)?;
        self.rest = rest;
        Some(value)
    }

    /// The key of the next member, and the length of that key with its colon.
    #[inline(always)]
    pub fn peek_key(self) -> Option<(Cow<'a, str>, usize)> {
        if let Some(inside) = self.rest.strip_prefix('"')
            && let Some(end) = find_either_near(b'"', b'\\', inside.as_bytes())
            && inside.as_bytes()[end..].starts_with(b"\":")
        {
            return Some((inside[..end].into(), end + "\"\":".len()));
        }
        self.peek_unusual_key()
    }

    /// The same for a key that has an escape in it, or white space around it.
    fn peek_unusual_key(self) -> Option<(Cow<'a, str>, usize)> {
        let text = self.rest.trim_ascii_start();
        let (key, rest) = text.split_at_checked(string_length(text.strip_prefix('"')?.as_bytes())?)?;
        let value = rest.trim_ascii_start().strip_prefix(':')?;
        Some((unquote(key), self.rest.len() - value.len()))
    }
}

impl<'a> Iterator for Members<'a> {
    type Item = (Cow<'a, str>, Value<'a>);

    #[inline(always)]
    fn next(&mut self) -> Option<Self::Item> {
        let (key, length) = self.peek_key()?;
        Some((key, self.value_after(length)?))
    }
}

/// The items of a value that is an array, or `None` if it is anything else.
#[inline]
pub fn items(value: Value<'_>) -> Option<impl Iterator<Item = Value<'_>>> {
    let Value::Bare(text) = value else { return None };
    let mut rest = text.strip_prefix('[')?;
    Some(std::iter::from_fn(move || {
        let (item, after) = split_value(rest)?;
        rest = after;
        Some(item)
    }))
}

/// Splits off a whole value, and the comma after it.
#[inline(always)]
fn split_value(text: &str) -> Option<(Value<'_>, &str)> {
    let text = text.trim_ascii_start();
    let bytes = text.as_bytes();
    let length = match bytes.first()? {
        b'"' => string_length(&bytes[1..])?,
        b'{' if bytes.get(1) == Some(&b'}') => 2,
        b'{' => nested_length(bytes, b'{', b'}')?,
        b'[' => nested_length(bytes, b'[', b']')?,
        _ => scalar_length(bytes)?,
    };
    let (value, rest) = text.split_at_checked(length)?;
    let rest = rest.trim_ascii_start();
    let value = if bytes[0] == b'"' { Value::JsonString(value) } else { Value::Bare(value) };
    Some((value, rest.strip_prefix(',').unwrap_or(rest)))
}

/// The length of a string with both its quotes, given the text after the first.
#[inline(always)]
fn string_length(inside: &[u8]) -> Option<usize> {
    let mut at = 0;
    loop {
        at += find_either_near(b'"', b'\\', inside.get(at..)?)?;
        if inside[at] == b'"' {
            return Some(at + 2);
        }
        at += 2;
    }
}

/// The length of a number or a literal. One that runs into a cut may have lost digits, and gives `None`.
fn scalar_length(bytes: &[u8]) -> Option<usize> {
    let length = bytes.iter().position(|byte| !byte.is_ascii_alphanumeric() && !b"+-.".contains(byte))?;
    (length > 0 && matches!(bytes[length..].trim_ascii_start().first(), Some(b',' | b'}' | b']'))).then_some(length)
}

/// The length of the object or array that starts `bytes`. It looks only at the brackets that are outside strings, which
/// it finds for a whole block at once.
#[inline]
fn nested_length(bytes: &[u8], open: u8, close: u8) -> Option<usize> {
    let (mut strings, mut depth) = (Strings::default(), 0_usize);
    let mut padded = [0; BLOCK_BYTES];
    for (index, chunk) in bytes.chunks(BLOCK_BYTES).enumerate() {
        let block = chunk.try_into().unwrap_or_else(|_| {
            padded[..chunk.len()].copy_from_slice(chunk);
            &padded
        });
        let (opens, closes) = (bits_of(block, open), bits_of(block, close));
        for at in ones((opens | closes) & !strings.within(block)) {
            depth = if opens >> at & 1 == 1 { depth + 1 } else { depth - 1 };
            if depth == 0 {
                return Some(index * BLOCK_BYTES + at as usize + 1);
            }
        }
    }
    None
}

/// Follows the strings of a text from block to block.
#[derive(Default)]
struct Strings {
    is_open: bool,
    /// Whether the last block ended in a backslash that escapes the next byte.
    escapes_next: bool,
}

impl Strings {
    /// A bit for each byte of the next block that is in a string.
    #[inline(always)]
    fn within(&mut self, block: &[u8; BLOCK_BYTES]) -> u64 {
        let mut escaped = u64::from(std::mem::take(&mut self.escapes_next));
        for at in ones(bits_of(block, b'\\')) {
            let escape = 1 << at & !escaped;
            escaped |= escape << 1;
            self.escapes_next = escape >> 63 == 1;
        }
        // Each quote flips all the bits from its own on.
        let quotes = (bits_of(block, b'"') & !escaped) ^ u64::from(self.is_open);
        let within = [1, 2, 4, 8, 16, 32].into_iter().fold(quotes, |bits, shift| bits ^ bits << shift);
        self.is_open = within >> 63 == 1;
        within
    }
}

#[inline(always)]
fn bits_of(block: &[u8; BLOCK_BYTES], byte: u8) -> u64 {
    block.as_chunks().0.iter().rev().fold(0, |bits, chunk| bits << 16 | matching_bytes(chunk, byte))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn brackets_in_strings_do_not_end_a_value() {
        for value in
            [r#"{"a":"}"}"#, r#"{"a":"},","b":"{"}"#, r#"["]","[,"," ]"]"#, r#"{"a":"},\"b","":{}}"#, "[[1],[]]"]
        {
            let text = format!(r#"{{"first":{value},"last":7}}"#);
            let members: Vec<_> = Members::of(&text).map(|(_, value)| value).collect();
            assert_eq!(members, [Value::Bare(value), Value::Bare("7")]);
        }
    }

    #[test]
    fn an_escape_counts_at_any_place_in_a_block() {
        for (length, ending) in
            (0..140).flat_map(|length| [r#"\"}"#, r"}\\", r#"\\\"{"#].map(|ending| (length, ending)))
        {
            let value = format!(r#"{{"a":"{}{ending}","b":{{}}}}"#, "x".repeat(length));
            assert_eq!(
                Members::of(&format!(r#"{{"first":{value},"last":"}}"}}"#)).get("first"),
                Some(Value::Bare(&value))
            );
        }
    }

    #[test]
    fn a_cut_at_any_byte_keeps_only_whole_members() {
        let text = r#"{"a":"x\"y","b":{"c":[1,2],"e":"}}"},"n":403,"d":"z"}"#;
        let whole: Vec<_> = Members::of(text).collect();
        for length in 1..text.len() {
            let kept: Vec<_> = Members::of(&text[..length]).collect();
            assert_eq!(kept, whole[..[11, 36, 45, 52].iter().filter(|&&end| end <= length).count()], "{length}");
        }
    }
}
