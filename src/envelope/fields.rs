//! Looks up the fields of an envelope's entry, whether it was a JSON object or a row of CSV.
//!
//! Keys are compared without regard to case. A path such as `properties.log` finds a nested
//! member, a member of JSON that was stored as a string, or a column with that whole name.

use std::borrow::Cow;

use crate::klog::json::Object;
use crate::klog::pairs::Value;

fn member<'a>(fields: &Object<'a>, key: &str) -> Option<Value<'a>> {
    fields.members().find_map(|(name, value)| name.eq_ignore_ascii_case(key).then_some(value))
}

/// Whether there is a field with this key, even an empty one.
pub fn has(fields: &Object<'_>, key: &str) -> bool {
    member(fields, key).is_some()
}

/// The text of a field, or `None` if it is missing, null or empty. An object stays JSON text.
pub fn get(fields: &Object<'_>, path: &str) -> Option<String> {
    match member(fields, path) {
        Some(Value::Bare("null")) => None,
        Some(value) => Some(value.text().into_owned()).filter(|text| !text.is_empty()),
        None => {
            let (key, rest) = path.split_once('.')?;
            get(&Object::parse(&member(fields, key)?.text())?, rest)
        }
    }
}

/// The text of the first of these fields that has any.
pub fn first(fields: &Object<'_>, paths: &[&str]) -> Option<String> {
    paths.iter().find_map(|path| get(fields, path))
}

/// The texts of these fields, joined by colons.
pub fn joined(fields: &Object<'_>, paths: &[&str]) -> String {
    paths.iter().filter_map(|path| get(fields, path)).collect::<Vec<_>>().join(":")
}

/// The fields below `key`, so that several can be looked up with one parse.
pub fn within<'a>(fields: &Object<'a>, key: &str) -> Object<'a> {
    fields.object(key).unwrap_or_else(|| {
        let below = |(name, value): (&str, Value<'a>)| {
            Some((Cow::Owned(name.strip_prefix(key)?.strip_prefix('.')?.to_owned()), value))
        };
        fields.members().filter_map(below).collect()
    })
}

/// Writes a JSON object on one line, leaving out the members that have no value.
#[derive(Default)]
pub struct JsonWriter {
    members: String,
}

impl JsonWriter {
    pub fn text(self, key: &str, text: Option<impl AsRef<str>>) -> Self {
        self.member(key, text.map(|text| serde_json::Value::from(text.as_ref()).to_string()))
    }

    /// Adds a value that is JSON already. Text that is not valid JSON is left out.
    pub fn json(self, key: &str, json: Option<String>) -> Self {
        let is_valid = |json: &String| serde_json::from_str::<serde::de::IgnoredAny>(json).is_ok();
        self.member(key, json.filter(is_valid).map(|json| crate::klog::json::compact(&json)))
    }

    pub fn object(self, key: &str, object: Self) -> Self {
        self.member(key, (!object.members.is_empty()).then(|| object.finish()))
    }

    pub fn finish(self) -> String {
        format!("{{{}}}", self.members)
    }

    fn member(mut self, key: &str, value: Option<String>) -> Self {
        if let Some(value) = value {
            let comma = if self.members.is_empty() { "" } else { "," };
            self.members.extend([comma, &serde_json::Value::from(key).to_string(), ":", &value]);
        }
        self
    }

    /// The start of an audit event, as the API server writes it.
    pub fn audit_event() -> Self {
        Self::default().text("kind", Some("Event")).text("apiVersion", Some("audit.k8s.io/v1"))
    }
}
