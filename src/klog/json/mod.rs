//! Reads JSON one level at a time, and leaves its values as they were written.

mod members;
mod object;

use std::cell::Cell;

pub use self::members::{Members, items};
pub use self::object::Object;
use super::pairs::Value;
use super::quote::split_quoted;
pub use super::quote::unquote;
use crate::limits::JSON_DEPTH_MAX;

/// Removes the white space between tokens, which puts indented JSON back on one line.
pub fn compact(text: &str) -> String {
    let mut compacted = String::with_capacity(text.len());
    let mut rest = text;
    while let Some(quote) = rest.find('"') {
        compacted.extend(rest[..quote].split_ascii_whitespace());
        let end = split_quoted(&rest[quote..]).map_or(rest.len(), |(inner, _)| quote + inner.len() + 2);
        compacted.push_str(&rest[quote..end]);
        rest = &rest[end..];
    }
    compacted.extend(rest.split_ascii_whitespace());
    compacted
}

/// Whether the brackets outside strings nest deeper than the limit.
pub fn is_too_deep(text: &str) -> bool {
    nests_deeper(text, JSON_DEPTH_MAX)
}

/// Tests the members of one object against the limit on depth, and remembers whether any failed.
#[derive(Debug, Default)]
pub struct DepthCheck(Cell<bool>);

impl DepthCheck {
    pub fn passes(&self, member: Value<'_>) -> bool {
        let is_too_deep = matches!(member, Value::Bare(text) if nests_deeper(text, JSON_DEPTH_MAX - 1));
        self.0.update(|has_failed| has_failed || is_too_deep);
        !is_too_deep
    }

    pub fn has_failed(&self) -> bool {
        self.0.get()
    }
}

fn nests_deeper(text: &str, depth_max: usize) -> bool {
    let count = |bracket| memchr::memchr_iter(bracket, text.as_bytes()).count();
    if text.len() <= depth_max || count(b'[') + count(b'{') <= depth_max {
        return false;
    }
    let mut depth = 0_usize;
    let mut in_string = false;
    let mut is_escaped = false;
    text.bytes().any(|byte| {
        match byte {
            _ if is_escaped => is_escaped = false,
            b'\\' => is_escaped = true,
            b'"' => in_string = !in_string,
            b'[' | b'{' if !in_string => depth += 1,
            b']' | b'}' if !in_string => depth = depth.saturating_sub(1),
            _ => {}
        }
        depth > depth_max
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn compacting_keeps_the_spaces_in_strings() {
        assert_eq!(compact("{\n  \"a b\": [ 1,\n \"c \\\" d\" ]\n}"), r#"{"a b":[1,"c \" d"]}"#);
    }
}
