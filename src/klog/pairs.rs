//! The `key=value` pairs of structured klog and logrus.
//!
//! ```text
//! "Sync failed" err="no \"blue\" pool" tries=3 ports=[80,443] labels=map[a:1 b:2] body=<
//!     first line
//!  > source="disk"
//! ```

use std::borrow::Cow;

use super::quote::{split_quoted, unescape};

const KEY_BYTES_MAX: usize = 100;

/// A value as it was written. It is decoded only when its text is asked for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Value<'a> {
    /// A number, JSON or Go's `%+v`: the text is the value.
    Bare(&'a str),
    /// The inside of a Go-quoted string.
    Quoted(&'a str),
    /// The tab-indented lines between `=<` and ` >`.
    Block(&'a str),
    /// A JSON string, with its quotes.
    JsonString(&'a str),
}

impl<'a> Value<'a> {
    /// Whether it was written with no text. This decodes nothing.
    pub fn is_empty(self) -> bool {
        matches!(self, Self::Bare("") | Self::Quoted("") | Self::Block("") | Self::JsonString("\"\""))
    }

    #[inline]
    pub fn text(self) -> Cow<'a, str> {
        match self {
            Self::Bare(text) => Cow::Borrowed(text),
            Self::Quoted(text) => unescape(text),
            Self::JsonString(text) => super::quote::unquote(text),
            Self::Block(text) => {
                let lines = text.split('\n').filter(|line| !line.trim_matches(' ').is_empty());
                let lines = lines.map(|line| without_tab(line).trim_end());
                Cow::Owned(lines.collect::<Vec<_>>().join("\n"))
            }
        }
    }
}

/// Removes the tab that indents a line of a block. journalctl prints a tab as eight spaces.
fn without_tab(line: &str) -> &str {
    line.strip_prefix('\t').or_else(|| line.strip_prefix("        ")).unwrap_or(line)
}

/// Splits a structured record's text into its message and its pairs.
///
/// A printf message can start with a quote too. It gives `None`, because no pair follows the quote.
#[inline]
pub fn structured(body: &str) -> Option<(Value<'_>, Pairs<'_>)> {
    let (message, rest) = split_quoted(body)?;
    let is_structured = match rest.as_bytes().first() {
        None => true,
        Some(b' ') => split_key(rest.trim_ascii_start(), true).is_some() || rest.trim_ascii().is_empty(),
        Some(_) => false,
    };
    is_structured.then_some((Value::Quoted(message), Pairs::new(rest)))
}

/// The pairs of a text in order, up to the first text that is not a pair.
#[derive(Clone, Debug, Default)]
pub struct Pairs<'a> {
    rest: &'a str,
    /// Set once a bracket was found never to close, so that no later value searches again.
    unbalanced: bool,
}

impl<'a> Pairs<'a> {
    pub fn new(text: &'a str) -> Self {
        Self { rest: text, unbalanced: false }
    }

    fn split_value(&mut self, text: &'a str) -> (Value<'a>, &'a str) {
        if let Some((inner, rest)) = split_quoted(text) {
            return (Value::Quoted(inner), rest);
        }
        if let Some(block) = text.strip_prefix('<').and_then(|text| self.split_block(text)) {
            return block;
        }
        let balanced = if self.unbalanced { None } else { balanced_end(text) };
        self.unbalanced = balanced.is_none();
        let (value, rest) = text.split_at(balanced.unwrap_or_else(|| unbalanced_end(text)));
        (Value::Bare(value.trim_ascii_end()), rest)
    }

    fn split_block(&mut self, text: &'a str) -> Option<(Value<'a>, &'a str)> {
        if let Some(lines) = text.trim_start_matches(' ').strip_prefix('\n') {
            // logcli trims each line, and with it the space before the closing bracket.
            let (lines, rest) = lines.split_once("\n >").or_else(|| lines.split_once("\n>")).unwrap_or((lines, ""));
            return Some((Value::Block(lines), rest));
        }
        // In a flattened log the block is on one line: `err=< first second > logger="x"`.
        let text = text.strip_prefix(' ').filter(|_| !self.unbalanced)?;
        let end = text.match_indices(" >").map(|(at, _)| at).find(|&at| ends_value(&text[at + 2..]));
        self.unbalanced = end.is_none();
        end.map(|end| (Value::Bare(&text[..end]), &text[end + 2..]))
    }
}

impl<'a> Iterator for Pairs<'a> {
    type Item = (&'a str, Value<'a>);

    #[inline]
    fn next(&mut self) -> Option<Self::Item> {
        let (key, text) = split_key(self.rest.trim_start_matches(' '), true)?;
        let (value, rest) = self.split_value(text);
        self.rest = rest;
        Some((key, value))
    }
}

/// Splits `key=rest`. klog does not check keys, so a few hold spaces. Those are accepted only
/// where the text cannot be part of the value before.
#[inline]
fn split_key(text: &str, allow_spaces: bool) -> Option<(&str, &str)> {
    let in_key = |byte: u8| {
        byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'-' | b'.' | b'/') || (allow_spaces && byte == b' ')
    };
    let length = text.bytes().take(KEY_BYTES_MAX).position(|byte| !in_key(byte))?;
    let (key, rest) = text.split_at(length);
    (!key.is_empty() && !key.ends_with(' ')).then_some((key, rest.strip_prefix('=')?))
}

/// Whether a value can end where `rest` starts: at the end of the line or before another pair.
fn ends_value(rest: &str) -> bool {
    match rest.as_bytes().first() {
        None | Some(b'\n') => true,
        Some(b' ') => split_key(&rest[1..], false).is_some(),
        Some(_) => false,
    }
}

/// The end of a bare value whose brackets, and the strings inside them, all close.
fn balanced_end(text: &str) -> Option<usize> {
    let bytes = text.as_bytes();
    let mut depth = 0_usize;
    let mut at = 0;
    while let Some(byte) = bytes.get(at) {
        match byte {
            b'{' | b'[' | b'(' => depth += 1,
            b'}' | b']' | b')' => depth = depth.saturating_sub(1),
            b'"' if depth > 0 => at += split_quoted(&text[at..])?.0.len() + 1,
            b' ' | b'\n' if depth == 0 && ends_value(&text[at..]) => return Some(at),
            _ => {}
        }
        at += 1;
    }
    (depth == 0).then_some(text.len())
}

fn unbalanced_end(text: &str) -> usize {
    let mut breaks = memchr::memchr2_iter(b' ', b'\n', text.as_bytes());
    breaks.find(|&at| ends_value(&text[at..])).unwrap_or(text.len())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn pairs(text: &str) -> Vec<String> {
        Pairs::new(text).map(|(key, value)| format!("{key}: {}", value.text())).collect()
    }

    #[test]
    fn values_keep_their_spaces_and_brackets() {
        assert_eq!(
            pairs(r#"a="x \"y\" z=1" b=map[k:1 l=2] c={"s":"} d=1"} e=two words f= g=<nil> my key="v""#),
            [
                "a: x \"y\" z=1",
                "b: map[k:1 l=2]",
                r#"c: {"s":"} d=1"}"#,
                "e: two words",
                "f: ",
                "g: <nil> my",
                "key: v"
            ],
        );
        assert_eq!(pairs(r#"a="1" my key="v""#), ["a: 1", "my key: v"]);
    }

    #[test]
    fn a_bracket_that_never_closes_ends_at_the_next_key() {
        assert_eq!(pairs(r#"a={Name:[x b=2 c="3""#), ["a: {Name:[x", "b: 2", "c: 3"]);
    }

    #[test]
    fn pairs_go_on_after_a_block() {
        assert_eq!(pairs("a=<\n\tone\n\t\n\t > two\n > b=2"), ["a: one\n\n > two", "b: 2"]);
        assert_eq!(pairs("a=< one > two > b=2"), ["a: one > two", "b: 2"]);
    }

    #[test]
    fn a_printf_message_may_start_with_a_quote() {
        assert!(structured(r#""shop/cart" failed with: timeout"#).is_none());
        assert!(structured(r#""Done""#).is_some());
    }
}
