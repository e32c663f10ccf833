//! A trace's `key:value,key:value`, in which nothing is quoted and values hold commas and colons.
//!
//! After a value that is a plain name, any key is accepted, so that a later release may add some.
//! Free text ends only at a key that Kubernetes is known to write.

use crate::klog::text::real_error;

const KEY_BYTES_MAX: usize = 40;

/// The fields in order.
#[derive(Clone, Debug, Default)]
pub struct Fields<'a> {
    rest: &'a str,
    seen_client: bool,
}

impl<'a> Fields<'a> {
    pub fn new(text: &'a str) -> Self {
        Self { rest: text, seen_client: false }
    }

    /// The first field that holds an error.
    pub fn error(mut self) -> Option<&'a str> {
        self.find_map(|(key, value)| matches!(key, "err" | "error").then(|| real_error(value))?)
    }

    /// The offset of the comma that ends the value of `key` at the start of `text`.
    #[inline]
    fn value_end(&self, key: &str, text: &str) -> Option<usize> {
        let bytes = text.as_bytes();
        let key_after = |comma: usize| split_key(&text[comma + 1..]).map(|(key, _)| key);
        let mut commas = memchr::memchr_iter(b',', bytes);
        match key {
            // A client chooses its user agent, and may put `,verb:` in it. The real key is the last.
            "user-agent" => {
                let last = |wanted| memchr::memrchr_iter(b',', bytes).find(|&comma| key_after(comma) == Some(wanted));
                let real = if self.seen_client { last("verb") } else { last("audit-id").or_else(|| last("client")) };
                real.or_else(|| commas.find(|&comma| key_after(comma).is_some_and(is_known)))
            }
            "err" | "error" | "encoder" => None,
            "accept" | "url" | "key" | "name" | "Reason" | "mediaType" => {
                commas.find(|&comma| key_after(comma).is_some_and(is_known))
            }
            _ => commas.find(|&comma| key_after(comma).is_some()),
        }
    }
}

impl<'a> Iterator for Fields<'a> {
    type Item = (&'a str, &'a str);

    #[inline]
    fn next(&mut self) -> Option<Self::Item> {
        let (key, text) = split_key(self.rest)?;
        let (value, rest) = match self.value_end(key, text) {
            Some(comma) => (&text[..comma], &text[comma + 1..]),
            None => (text, ""),
        };
        self.rest = rest;
        self.seen_client |= key == "client";
        Some((key, value))
    }
}

#[inline]
pub(super) fn split_key(text: &str) -> Option<(&str, &str)> {
    let in_key = |byte: u8| byte.is_ascii_alphanumeric() || matches!(byte, b'-' | b'_' | b'.');
    let length = text.bytes().take(KEY_BYTES_MAX).position(|byte| !in_key(byte))?;
    let is_key = text.as_bytes()[length] == b':' && text.as_bytes()[0].is_ascii_alphabetic();
    is_key.then(|| (&text[..length], &text[length + 1..]))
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
