//! One level of a JSON object, checked in full and held as a list. Envelopes are read this way,
//! because they must tell a whole entry from a damaged one.

use std::borrow::Cow;
use std::fmt;

use serde::Deserialize;
use serde::de::{Deserializer, MapAccess, Visitor};
use serde_json::value::RawValue;

use crate::klog::pairs::Value;
use crate::klog::quote::split_quoted;
use crate::klog::text::offset_in;

type Member<'a> = (Cow<'a, str>, Value<'a>);

/// The members of an object in order, repeated keys included.
#[derive(Clone, Debug, Default)]
pub struct Object<'a> {
    members: Vec<Member<'a>>,
    /// The text after the last whole member, if the object was cut short.
    unparsed: Option<&'a str>,
}

impl<'a> Object<'a> {
    /// Parses a whole object. Nested values are skipped without recursion, so depth uses no stack.
    pub fn parse(text: &'a str) -> Option<Self> {
        let mut members = Vec::with_capacity(16);
        let mut deserializer = serde_json::Deserializer::from_str(text);
        deserializer.deserialize_map(Collector(&mut members)).and_then(|()| deserializer.end()).ok()?;
        Some(Self { members, unparsed: None })
    }

    /// Parses an object that a pager or a log service may have cut short, and keeps the members
    /// before the cut. A comma after a whole object is ignored.
    pub fn parse_truncated(text: &'a str) -> Option<Self> {
        let inside = text.strip_prefix('{')?;
        let mut members = Vec::with_capacity(16);
        let is_whole = serde_json::Deserializer::from_str(text).deserialize_map(Collector(&mut members)).is_ok();
        let after = |members: &[Member<'a>]| match members.last() {
            Some((_, Value::Bare(value) | Value::JsonString(value))) => &text[offset_in(text, value) + value.len()..],
            _ => inside,
        };
        if is_whole {
            let trailing = after(&members).trim_ascii_start().strip_prefix('}')?;
            let is_alone = trailing.bytes().all(|byte| byte == b',' || byte.is_ascii_whitespace());
            return is_alone.then_some(Self { members, unparsed: None });
        }
        // A number that runs into the cut may have lost digits.
        let ends_in_digit = |value: &str| value.ends_with(|last: char| last.is_ascii_digit());
        if matches!(members.last(), Some((_, Value::Bare(value))) if ends_in_digit(value))
            && !after(&members).starts_with(',')
        {
            members.pop();
        }
        Some(Self { unparsed: Some(after(&members)), members })
    }

    pub fn is_truncated(&self) -> bool {
        self.unparsed.is_some()
    }

    /// The key of the member in which the object was cut, and what is left of its value.
    pub fn truncated_member(&self) -> Option<(&'a str, &'a str)> {
        let (key, rest) = split_quoted(self.unparsed?.trim_start_matches([',', ' ', '\t', '\r', '\n']))?;
        Some((key, rest.trim_ascii_start().strip_prefix(':')?.trim_ascii_start()))
    }

    pub fn members(&self) -> impl Iterator<Item = (&str, Value<'a>)> {
        self.members.iter().map(|(key, value)| (&**key, *value))
    }

    /// The first member with this key. A logger writes its own keys before the caller's.
    pub fn get(&self, key: &str) -> Option<Value<'a>> {
        self.members().find_map(|(name, value)| (name == key).then_some(value))
    }

    /// A member's text, with a string unquoted.
    pub fn text(&self, key: &str) -> Option<Cow<'a, str>> {
        self.get(key).map(Value::text)
    }

    /// A member that is itself an object.
    pub fn object(&self, key: &str) -> Option<Self> {
        match self.get(key)? {
            Value::Bare(text) => Self::parse(text),
            _ => None,
        }
    }
}

impl<'a> FromIterator<Member<'a>> for Object<'a> {
    fn from_iter<I: IntoIterator<Item = Member<'a>>>(members: I) -> Self {
        Self { members: members.into_iter().collect(), unparsed: None }
    }
}

impl<'a> Extend<Member<'a>> for Object<'a> {
    fn extend<I: IntoIterator<Item = Member<'a>>>(&mut self, members: I) {
        self.members.extend(members);
    }
}

/// Collects members into a list that outlives a parse error.
struct Collector<'v, 'a>(&'v mut Vec<Member<'a>>);

/// A key that is borrowed unless it holds an escape. serde would always copy into a bare `Cow`.
#[derive(Deserialize)]
struct Key<'a>(#[serde(borrow)] Cow<'a, str>);

impl<'de> Visitor<'de> for Collector<'_, 'de> {
    type Value = ();

    fn expecting(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("an object")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<(), A::Error> {
        while let Some((Key(key), value)) = map.next_entry::<Key<'de>, &'de RawValue>()? {
            let text = value.get();
            self.0.push((key, if text.starts_with('"') { Value::JsonString(text) } else { Value::Bare(text) }));
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_cut_at_any_byte_keeps_only_whole_members() {
        let text = r#"{"a":"x\"y","b":{"c":[1,2]},"n":403,"d":"z"}"#;
        let whole = Object::parse(text).unwrap();
        for length in 1..text.len() {
            let object = Object::parse_truncated(&text[..length]).unwrap();
            let commas_passed = [12, 28, 36].iter().filter(|&&comma| comma <= length).count();
            assert!(object.is_truncated() && object.members().count() >= commas_passed, "{length}");
            assert!(object.members().zip(whole.members()).all(|(kept, written)| kept == written), "{length}");
        }
    }
}
