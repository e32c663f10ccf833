//! One level of a JSON object, with the values left as they were written.

use std::borrow::Cow;
use std::fmt;

use serde::Deserialize;
use serde::de::{Deserializer, MapAccess, Visitor};
use serde_json::value::RawValue;

use super::pairs::Value;
use crate::limits::JSON_DEPTH_MAX;

/// The members of an object in order, repeated keys included.
#[derive(Debug, Default)]
pub struct Object<'a> {
    members: Vec<(Cow<'a, str>, Value<'a>)>,
}

impl<'a> Object<'a> {
    /// Nested values are skipped without recursion, so depth costs no stack.
    pub fn parse(text: &'a str) -> Option<Self> {
        serde_json::from_str(text).ok()
    }

    pub fn members(&self) -> impl Iterator<Item = (&str, Value<'a>)> {
        self.members.iter().map(|(key, value)| (&**key, *value))
    }

    /// The first member of that name: a logger writes its own keys before the caller's.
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

/// The text of a JSON string. One with a broken escape stays as written, less its quotes.
pub fn unquote(quoted: &str) -> Cow<'_, str> {
    let inner = &quoted[1..quoted.len() - 1];
    if memchr::memchr(b'\\', inner.as_bytes()).is_none() {
        return Cow::Borrowed(inner);
    }
    serde_json::from_str(quoted).map_or(Cow::Borrowed(inner), Cow::Owned)
}

/// Whether brackets outside strings nest deeper than the limit.
pub fn is_too_deep(text: &str) -> bool {
    if memchr::memchr2_iter(b'[', b'{', text.as_bytes()).nth(JSON_DEPTH_MAX).is_none() {
        return false;
    }
    let (mut depth, mut in_string, mut escaped) = (0_usize, false, false);
    text.bytes().any(|byte| {
        match byte {
            _ if escaped => escaped = false,
            b'\\' => escaped = true,
            b'"' => in_string = !in_string,
            b'[' | b'{' if !in_string => depth += 1,
            b']' | b'}' if !in_string => depth = depth.saturating_sub(1),
            _ => {}
        }
        depth > JSON_DEPTH_MAX
    })
}

impl<'de> Deserialize<'de> for Object<'de> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_map(Members)
    }
}

struct Members;

/// A key that is borrowed unless it holds an escape, which a bare `Cow` would never be.
#[derive(Deserialize)]
struct Key<'a>(#[serde(borrow)] Cow<'a, str>);

impl<'de> Visitor<'de> for Members {
    type Value = Object<'de>;

    fn expecting(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("an object")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Self::Value, A::Error> {
        let mut members = Vec::with_capacity(16);
        while let Some((Key(key), value)) = map.next_entry::<Key<'de>, &'de RawValue>()? {
            let text = value.get();
            members.push((key, if text.starts_with('"') { Value::JsonString(text) } else { Value::Bare(text) }));
        }
        Ok(Object { members })
    }
}
