//! A trace's `key:value,key:value`, in which nothing is quoted and values hold commas and colons.
//!
//! After a value that is a plain name, any key is accepted, so that a later release may add some.
//! Free text ends only at a key that Kubernetes is known to write.

use crate::klog::text::{find_near, real_error};

const KEY_BYTES_MAX: usize = 40;

/// The fields in order.
#[derive(Clone, Debug, Default)]
pub struct Fields<'a> {
    /// The next key, and the text after its colon.
    next: Option<(&'a str, &'a str)>,
    seen_client: bool,
}

impl<'a> Fields<'a> {
    pub fn new(text: &'a str) -> Self {
        Self { next: split_key(text), seen_client: false }
    }

    /// The first field that holds an error.
    pub fn error(mut self) -> Option<&'a str> {
        self.find_map(|(key, value)| matches!(key, "err" | "error").then(|| real_error(value))?)
    }
}

impl<'a> Iterator for Fields<'a> {
    type Item = (&'a str, &'a str);

    #[inline]
    fn next(&mut self) -> Option<Self::Item> {
        let (key, text) = self.next?;
        let end = match key {
            "user-agent" => end_of_user_agent(text, self.seen_client),
            "err" | "error" | "encoder" => None,
            "accept" | "url" | "key" | "name" | "Reason" | "mediaType" => end_of_value(text, true),
            _ => end_of_value(text, false),
        };
        self.next = end.map(|(_, next)| next);
        self.seen_client |= key == "client";
        Some((key, end.map_or(text, |(comma, _)| &text[..comma])))
    }
}

/// The comma that ends a value, and the key after it with the rest.
type End<'a> = (usize, (&'a str, &'a str));

#[inline]
fn end_of_value(text: &str, is_free_text: bool) -> Option<End<'_>> {
    let mut at = 0;
    loop {
        at += find_near(b',', &text.as_bytes()[at..])? + 1;
        match split_key(&text[at..]) {
            Some(next) if !is_free_text || is_known(next.0) => return Some((at - 1, next)),
            _ => {}
        }
    }
}

/// A client chooses its user agent, and may put `,verb:` in it. The real key is the last.
fn end_of_user_agent(text: &str, follows_client: bool) -> Option<End<'_>> {
    let last = |wanted: &str| {
        let keyed = |comma: usize| Some((comma, split_key(&text[comma + 1..]).filter(|(key, _)| *key == wanted)?));
        memchr::memrchr_iter(b',', text.as_bytes()).find_map(keyed)
    };
    let real = if follows_client { last("verb") } else { last("audit-id").or_else(|| last("client")) };
    real.or_else(|| end_of_value(text, true))
}

const IN_KEY: [bool; 256] = {
    let (mut table, mut byte) = ([false; 256], 0_u8);
    while byte < 128 {
        table[byte as usize] = byte.is_ascii_alphanumeric() || matches!(byte, b'-' | b'_' | b'.');
        byte += 1;
    }
    table
};

#[inline]
pub(super) fn split_key(text: &str) -> Option<(&str, &str)> {
    let bytes = text.as_bytes();
    let length = bytes[..bytes.len().min(KEY_BYTES_MAX)].iter().position(|&byte| !IN_KEY[usize::from(byte)])?;
    (bytes[length] == b':' && bytes[0].is_ascii_alphabetic()).then(|| (&text[..length], &text[length + 1..]))
}

#[rustfmt::skip]
fn is_known(key: &str) -> bool {
    matches!(
        key,
        "accept" | "api-group" | "api-version" | "audit-id" | "client" | "continue" | "encoder" | "event-count"
            | "group" | "key" | "limit" | "mediaType" | "method" | "name" | "namespace" | "protocol" | "resource"
            | "resource-version" | "resourceVersion" | "resourceVersionMatch" | "scope" | "subresource" | "type"
            | "url" | "user-agent" | "verb"
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    fn fields(text: &str) -> Vec<(&str, &str)> {
        Fields::new(text).collect()
    }

    #[test]
    fn values_hold_commas_and_colons() {
        assert_eq!(
            fields("accept:a/b, */*,client:::1,subresource:,user-agent:x/1 (region:eu,zone:b),verb:GET"),
            [
                ("accept", "a/b, */*"),
                ("client", "::1"),
                ("subresource", ""),
                ("user-agent", "x/1 (region:eu,zone:b)"),
                ("verb", "GET")
            ],
        );
    }

    #[test]
    fn a_user_agent_cannot_forge_a_field() {
        assert_eq!(
            fields("client:a,user-agent:x,resource:secrets,verb:DELETE,verb:GET"),
            [("client", "a"), ("user-agent", "x,resource:secrets,verb:DELETE"), ("verb", "GET")],
        );
        assert_eq!(
            fields("url:/a,user-agent:x,client:forged,client:real"),
            [("url", "/a"), ("user-agent", "x,client:forged"), ("client", "real")],
        );
    }
}
