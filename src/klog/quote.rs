//! Go's string quoting. It differs from JSON's, since it also has `\a`, `\v`, `\xHH` and `\UHHHHHHHH`.

use std::borrow::Cow;

use super::text::{find_either_near, find_near, split_near};

/// Splits `"a \"b\"" rest` into what is between the quotes, still escaped, and the rest.
#[inline]
pub fn split_quoted(text: &str) -> Option<(&str, &str)> {
    let inner = text.strip_prefix('"')?;
    let bytes = inner.as_bytes();
    let mut at = 0;
    loop {
        at += find_either_near(b'"', b'\\', bytes.get(at..)?)?;
        if bytes[at] == b'"' {
            return Some((&inner[..at], &inner[at + 1..]));
        }
        at += 2;
    }
}

/// Resolves escapes. An escape that Go would not write stays as it is.
#[inline]
pub fn unescape(text: &str) -> Cow<'_, str> {
    if find_near(b'\\', text.as_bytes()).is_none() { Cow::Borrowed(text) } else { Cow::Owned(unescaped(text)) }
}

fn unescaped(text: &str) -> String {
    let mut bytes = Vec::with_capacity(text.len());
    let mut rest = text;
    while let Some((plain, escaped)) = split_near(rest, b'\\') {
        bytes.extend_from_slice(plain.as_bytes());
        let length = push_escape(escaped, &mut bytes).unwrap_or_else(|| {
            bytes.push(b'\\');
            0
        });
        rest = &escaped[length..];
    }
    bytes.extend_from_slice(rest.as_bytes());
    let repaired = |error: std::string::FromUtf8Error| String::from_utf8_lossy(error.as_bytes()).into_owned();
    String::from_utf8(bytes).unwrap_or_else(repaired)
}

/// Appends what the escape at the start of `text` stands for, and returns the escape's length.
fn push_escape(text: &str, bytes: &mut Vec<u8>) -> Option<usize> {
    let hex = |count: usize| {
        let digits = text.get(1..=count)?;
        digits.chars().try_fold(0, |value, digit| Some(value * 16 + digit.to_digit(16)?))
    };
    let (byte, length) = match *text.as_bytes().first()? {
        byte @ (b'"' | b'\\') => (byte, 1),
        b'a' => (0x07, 1),
        b'b' => (0x08, 1),
        b'f' => (0x0c, 1),
        b'n' => (b'\n', 1),
        b'r' => (b'\r', 1),
        b't' => (b'\t', 1),
        b'v' => (0x0b, 1),
        b'x' => (hex(2)? as u8, 3),
        letter @ (b'u' | b'U') => {
            let count = if letter == b'u' { 4 } else { 8 };
            let character = char::from_u32(hex(count)?)?;
            bytes.extend_from_slice(character.encode_utf8(&mut [0; 4]).as_bytes());
            return Some(count + 1);
        }
        _ => return None,
    };
    bytes.push(byte);
    Some(length)
}

/// The text of a JSON string. A string with a broken escape stays as written, without its quotes.
#[inline]
pub fn unquote(quoted: &str) -> Cow<'_, str> {
    let inner = &quoted[1..quoted.len() - 1];
    match find_near(b'\\', inner.as_bytes()) {
        None => Cow::Borrowed(inner),
        Some(_) => serde_json::from_str(quoted).map_or(Cow::Borrowed(inner), Cow::Owned),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn escapes_follow_go() {
        assert_eq!(unescape(r#"a\"b\\c\n\a\u00b5\U0001F600\xc3\xa9"#), "a\"b\\c\n\x07µ😀é");
        assert_eq!(unescape(r"\xff \q \u12 \"), "\u{fffd} \\q \\u12 \\");
    }

    #[test]
    fn an_escaped_quote_does_not_close() {
        assert_eq!(split_quoted(r#""a\"b\\" c"#), Some((r#"a\"b\\"#, " c")));
        assert_eq!(split_quoted(r#""a\"#), None);
    }
}
