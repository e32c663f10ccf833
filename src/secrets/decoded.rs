//! Text with its escapes undone, so that a name has one spelling however deeply it was quoted.
//!
//! `a%40b`, `a%2540b` and `a\u0040b` all read `a@b`, and `\\\"` reads `"`. Each position maps back
//! to the text as it was written, and never into the middle of an escape.

use std::borrow::Cow;
use std::ops::Range;

#[derive(Debug)]
pub struct Decoded<'a> {
    pub raw: &'a str,
    pub text: Cow<'a, str>,
    /// In order of position.
    escapes: Vec<Escape>,
}

/// One character that was written as an escape.
#[derive(Debug)]
struct Escape {
    start: usize,
    end: usize,
    raw: Range<usize>,
}

impl<'a> Decoded<'a> {
    pub fn new(raw: &'a str) -> Self {
        let mut text = String::new();
        let mut escapes = Vec::new();
        let (mut copied, mut next) = (0, 0);
        while let Some(at) = memchr::memchr2(b'\\', b'%', &raw.as_bytes()[next..]).map(|at| next + at) {
            next = at + 1;
            let Some((character, length)) = escape(&raw.as_bytes()[at..]) else { continue };
            text.reserve(raw.len() - copied);
            text.push_str(&raw[copied..at]);
            let start = text.len();
            text.push(character);
            (copied, next) = (at + length, at + length);
            escapes.push(Escape { start, end: text.len(), raw: at..next });
        }
        let text = if escapes.is_empty() { raw.into() } else { (text + &raw[copied..]).into() };
        Self { raw, text, escapes }
    }

    /// Where the character at `at` starts in the raw text.
    pub fn raw_offset(&self, at: usize) -> usize {
        match self.escapes[..self.escapes.partition_point(|escape| escape.start < at)].last() {
            Some(escape) => escape.raw.end + at.saturating_sub(escape.end),
            None => at,
        }
    }

    /// A part of the decoded text as it was written.
    pub fn raw_text(&self, range: Range<usize>) -> &'a str {
        &self.raw[self.raw_offset(range.start)..self.raw_offset(range.end)]
    }

    /// How the character at `at` was written, if that was as an escape.
    fn escape_at(&self, at: usize) -> Option<&str> {
        let index = self.escapes.binary_search_by_key(&at, |escape| escape.start).ok()?;
        Some(&self.raw[self.escapes[index].raw.clone()])
    }

    pub fn is_percent_encoded(&self, at: usize) -> bool {
        self.escape_at(at).is_some_and(|written| written.starts_with('%'))
    }

    /// How deeply the quote at `at` is nested. It is 0 for a bare quote, and more for a deeper one.
    pub fn depth(&self, at: usize) -> usize {
        self.escape_at(at).map_or(0, |written| if written.ends_with('"') { written.len() } else { usize::MAX })
    }

    /// The inside of the string whose opening quote is at `open`. A string that is cut short runs to the end.
    pub fn string(&self, open: usize) -> Range<usize> {
        let (bytes, depth) = (self.text.as_bytes(), self.depth(open));
        let mut quotes = memchr::memchr_iter(bytes[open], &bytes[open + 1..]).map(|at| open + 1 + at);
        open + 1..quotes.find(|&at| self.depth(at) <= depth).unwrap_or(bytes.len())
    }

    /// All that is between the bracket at `open` and its partner, or the end of the text if it has none.
    pub fn brackets(&self, open: usize) -> Range<usize> {
        let bytes = self.text.as_bytes();
        let (mut depth, mut at) = (0_usize, open);
        while let Some(byte) = bytes.get(at) {
            match byte {
                b'{' | b'[' => depth += 1,
                b'}' | b']' if depth <= 1 => break,
                b'}' | b']' => depth -= 1,
                b'"' => at = self.string(at).end,
                _ => {}
            }
            at += 1;
        }
        open + 1..at.clamp(open + 1, bytes.len())
    }
}

/// The character that the escape at the start of `bytes` stands for, and the escape's length.
fn escape(bytes: &[u8]) -> Option<(char, usize)> {
    if let Some(decoded) = character(bytes) {
        return Some(decoded);
    }
    let run = backslashes(bytes);
    // A quote has 1, 3 or 7 backslashes of its own. Any before those stand for a backslash.
    let own = match bytes.get(run) {
        _ if run == 0 => return None,
        Some(b'"') => (1 << run.trailing_ones()) - 1,
        Some(b'/') => run % 2,
        _ => 0,
    };
    Some(if own == run { (char::from(bytes[run]), run + 1) } else { ('\\', run - own) })
}

/// A character that is written as the codes of its bytes, or of its UTF-16 units.
fn character(bytes: &[u8]) -> Option<(char, usize)> {
    if let Some((first, length)) = unit(bytes) {
        let (second, both) = unit(&bytes[length..]).map_or((0, length), |(unit, more)| (unit, length + more));
        let character = char::decode_utf16([first, second]).next()?.ok()?;
        return Some((character, if character.len_utf16() == 1 { length } else { both }));
    }
    let mut encoded = [0; 4];
    let mut length = 0;
    for count in 1..=encoded.len() {
        let (code, more) = byte(&bytes[length..])?;
        encoded[count - 1] = code;
        length += more;
        if let Ok(text) = str::from_utf8(&encoded[..count]) {
            return Some((text.chars().next()?, length));
        }
    }
    None
}

/// `\u00e9`.
fn unit(bytes: &[u8]) -> Option<(u16, usize)> {
    let run = backslashes(bytes);
    let digits = bytes[run..].strip_prefix(b"u").filter(|_| run > 0)?;
    Some((number(digits.get(..4)?, 16)?, run + 5))
}

/// `%C3`, `%25C3`, `\xc3` or `\303`.
fn byte(bytes: &[u8]) -> Option<(u8, usize)> {
    let run = backslashes(bytes);
    let (digits, radix) = match bytes[run..] {
        [b'%', b'2', b'5', high, low, ..] if run == 0 && number(&[high, low], 16).is_some() => (3..5, 16),
        [b'%', ..] if run == 0 => (1..3, 16),
        [b'x', ..] if run > 0 => (run + 1..run + 3, 16),
        [b'0'..=b'3', ..] if run > 0 => (run..run + 3, 8),
        _ => return None,
    };
    Some((u8::try_from(number(bytes.get(digits.clone())?, radix)?).ok()?, digits.end))
}

fn number(digits: &[u8], radix: u16) -> Option<u16> {
    digits.iter().try_fold(0, |sum, &digit| Some(sum * radix + char::from(digit).to_digit(radix.into())? as u16))
}

fn backslashes(bytes: &[u8]) -> usize {
    bytes.iter().take_while(|&&byte| byte == b'\\').count()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_spelling_reads_the_same() {
        for raw in ["é@\"", "%C3%A9%40%22", "%25C3%25A9%2540\\\"", r#"\u00e9\\u0040\\\""#, r#"\303\251\x40""#] {
            let decoded = Decoded::new(raw);
            assert_eq!(decoded.text, "é@\"", "{raw}");
            assert_eq!(decoded.raw_offset(decoded.text.len()), raw.len());
        }
    }

    #[test]
    fn what_is_no_escape_stays() {
        assert_eq!(Decoded::new(r"100%acme %!p \n C:\users").text, r"100%acme %!p \n C:\users");
    }

    #[test]
    fn a_backslash_before_a_closing_quote_does_not_nest_it() {
        let decoded = Decoded::new(r#"a\\"b\"c"#);
        assert_eq!(decoded.text, r#"a\"b"c"#);
        assert_eq!((decoded.depth(2), decoded.depth(4)), (0, 2));
    }
}
