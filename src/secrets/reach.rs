//! Finds how far a value reaches, in text that may be JSON, a Go struct or a sentence, or one inside another.

use std::cell::OnceCell;
use std::ops::Range;
use std::sync::LazyLock;

use regex::Regex;

use super::{Context, Decoded};

/// Where a value stands in the decoded text.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Place {
    pub range: Range<usize>,
    pub form: Form,
}

/// What a value must be replaced with, so that the text around it can still be parsed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Form {
    Text,
    /// A value in JSON that has no quotes, such as a number.
    BareJson,
    /// All that is between two brackets.
    Inside,
}

impl Place {
    pub fn text(range: Range<usize>) -> Self {
        Self { range, form: Form::Text }
    }

    /// What to write in its place, where `mark` would be written for text.
    pub fn filled_with(&self, mark: &'static str) -> &'static str {
        match self.form {
            Form::Text => mark,
            Form::BareJson => "null",
            Form::Inside => "",
        }
    }
}

/// A text that rules are run on. Positions are those of the decoded text.
pub struct Text<'a> {
    decoded: &'a Decoded<'a>,
    pub context: Context,
    /// If it is JSON, the positions of the quotes around its outermost strings.
    json_quotes: OnceCell<Option<Vec<usize>>>,
    is_of_secret: OnceCell<bool>,
}

impl<'a> Text<'a> {
    pub fn new(decoded: &'a Decoded<'a>, context: Context) -> Self {
        Self { decoded, context, json_quotes: OnceCell::new(), is_of_secret: OnceCell::new() }
    }

    pub fn as_str(&self) -> &'a str {
        &self.decoded.text
    }

    /// Whether it holds a Secret, or a request or an error about one.
    pub fn is_of_secret(&self) -> bool {
        static SIGNS: LazyLock<Regex> = LazyLock::new(|| {
            let kind = r#"[Kk]ind"?[:=] ?"?Secret|Secret(?:List)?\{|(?:as a|type|field|v1\.) ?Secret|Secret ""#;
            Regex::new(&format!(r#"{kind}|"resource": ?"secrets"|/secrets[/?"]"#)).expect("the pattern is valid")
        });
        *self.is_of_secret.get_or_init(|| self.context == Context::OfSecret || SIGNS.is_match(self.as_str()))
    }

    /// The value that starts at `at`: the inside of quotes, the lines of a klog block, or a bare word.
    pub fn value(&self, at: usize) -> Place {
        let text = self.as_str();
        match text.as_bytes()[at..] {
            [b'"' | b'\'' | b'`', ..] => Place::text(self.decoded.string(at)),
            [b'<', b'\n', ..] => Place::text(at + 2..text[at..].find("\n >").map_or(text.len(), |end| at + end.max(2))),
            _ if text[..at].trim_ascii_end().ends_with("\":") => {
                let word = &text[self.word(at)];
                Place { range: at..at + word.find([',', '}', ']']).unwrap_or(word.len()), form: Form::BareJson }
            }
            _ => Place::text(self.word(at)),
        }
    }

    /// An unquoted secret may hold any punctuation, so only a space, a quote or the next key ends it.
    pub fn word(&self, at: usize) -> Range<usize> {
        let text = &self.as_str()[at..];
        let starts_key = |rest: &str, link| {
            let key = rest.bytes().take_while(|byte| byte.is_ascii_alphabetic() || b"-_".contains(byte)).count();
            key > 0 && rest[key..].starts_with(link)
        };
        let ends = |(offset, byte): (usize, u8)| match byte {
            b'"' | b' ' | b'\t' | b'\n' => !self.decoded.is_percent_encoded(at + offset),
            b'\\' => text[offset + 1..].starts_with(['n', 't', 'r', '"']),
            b',' => starts_key(&text[offset + 1..], ':'),
            b'&' => starts_key(&text[offset + 1..], '='),
            _ => false,
        };
        let word = &text[..text.bytes().enumerate().position(ends).unwrap_or(text.len())];
        at..at + word.trim_end_matches([',', ']', '}', ')', ':', ';', '\'']).len()
    }

    /// The position of the bracket, if the value at `at` starts as `{`, `[`, `map[`, `[]string{` or `&v1.Pod{`.
    pub fn opening_bracket(&self, at: usize) -> Option<usize> {
        let rest = &self.as_str()[at..];
        let is_in_type = |byte: &u8| byte.is_ascii_alphanumeric() || b"._&*[]".contains(byte);
        let name = &rest[..rest.bytes().take(80).take_while(is_in_type).count()];
        if rest[name.len()..].starts_with('{') && !name.ends_with('[') {
            return Some(at + name.len());
        }
        ["[", "map[", "&map["].iter().find(|start| rest.starts_with(*start)).map(|start| at + start.len() - 1)
    }

    /// All that is between the bracket at `open` and its partner.
    pub fn inside(&self, open: usize) -> Place {
        Place { range: self.decoded.brackets(open), form: Form::Inside }
    }

    /// The value at `at`, whether it is in brackets or not.
    pub fn any_value(&self, at: usize) -> Place {
        self.opening_bracket(at).map_or_else(|| self.value(at), |open| self.inside(open))
    }

    /// Each string and number in the JSON value at `at`, without the keys.
    pub fn json_leaves(&self, at: usize) -> Vec<Place> {
        let text = self.as_str();
        if !text[at..].starts_with(['{', '[']) {
            return vec![self.value(at)];
        }
        let Range { start: mut at, end } = self.decoded.brackets(at);
        let end = self.end_of_outermost_string(at).map_or(end, |close| close.min(end));
        let mut leaves = Vec::new();
        let key_depth = text[..at].rfind('"').map_or(0, |quote| self.decoded.depth(quote));
        while at < end {
            let byte = text.as_bytes()[at];
            // The value was cut short, and the string that holds it ends here.
            if byte == b'"' && self.decoded.depth(at) < key_depth {
                break;
            }
            if byte == b'"' || byte.is_ascii_digit() {
                let leaf = self.value(at);
                at = leaf.range.end.max(at);
                let is_key =
                    byte == b'"' && text.get(at + 1..).is_some_and(|rest| rest.trim_ascii_start().starts_with(':'));
                leaves.extend((!is_key).then_some(leaf));
            }
            at += 1;
        }
        leaves
    }

    /// From `at` to the end of the line, or of the string around the quote at `quote`.
    pub fn rest(&self, at: usize, quote: usize) -> Range<usize> {
        let (text, depth) = (self.as_str(), self.decoded.depth(quote));
        let ends = |offset: &usize| text.as_bytes()[at + offset] == b'\n' || self.decoded.depth(at + offset) < depth;
        at..memchr::memchr2_iter(b'"', b'\n', &text.as_bytes()[at..]).find(ends).map_or(text.len(), |end| at + end)
    }

    /// Cuts a place short where it would break the string that it starts in. Returns `None` if no value is left.
    pub fn within_its_string(&self, mut place: Place) -> Option<Place> {
        let text = self.as_str();
        place.range = text.floor_char_boundary(place.range.start)..text.ceil_char_boundary(place.range.end);
        // The two characters of an escape such as `\n` stay together.
        let splits_escape =
            |at| self.decoded.raw_text(0..at).bytes().rev().take_while(|&byte| byte == b'\\').count() % 2 == 1;
        if self.json_quotes().is_some() {
            place.range.start += usize::from(splits_escape(place.range.start));
            place.range.end -= usize::from(splits_escape(place.range.end));
        }
        let value = text.get(place.range.clone())?;
        let is_value = match place.form {
            Form::BareJson => value.starts_with(|first: char| first.is_ascii_digit() || first == '-'),
            // The quote that seemed to open it may have closed a string that ends in `key=`.
            _ => !(value == "," || value.starts_with(' ') && value.ends_with('=')),
        };
        match self.end_of_outermost_string(place.range.start) {
            Some(close) => place.range.end = close.min(place.range.end),
            None if place.form == Form::Text && self.json_quotes().is_some() => return None,
            None => {}
        }
        (is_value && !place.range.is_empty()).then_some(place)
    }

    /// If the text is JSON and `at` is in one of its strings, the position of the quote that closes that string.
    fn end_of_outermost_string(&self, at: usize) -> Option<usize> {
        let quotes = self.json_quotes()?;
        let passed = quotes.partition_point(|&quote| quote < at);
        (passed % 2 == 1).then(|| quotes.get(passed).copied().unwrap_or(self.as_str().len()))
    }

    fn json_quotes(&self) -> Option<&[usize]> {
        let find = || {
            let text = self.as_str();
            let quotes = memchr::memchr_iter(b'"', text.as_bytes()).filter(|&at| self.decoded.depth(at) == 0);
            // A structured message of klog starts with a string too, but goes on after it.
            let is_one_string = || quotes.clone().take(3).eq([0, text.len().wrapping_sub(1)]);
            let is_nested = ["{\"", "{ \"", "[\"", "[{"].iter().any(|start| self.decoded.raw.starts_with(start));
            (is_nested || is_one_string()).then(|| quotes.collect())
        };
        self.json_quotes.get_or_init(find).as_deref()
    }
}
