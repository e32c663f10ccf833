//! Reads the value after a key, and applies the key's rule to it.
//!
//! ```text
//! pod="shop/web"   "pod":"web"   Namespace:shop,   groups=[a b]   --token abc   node "a" not found   on node a-1
//! ```

use super::keys::Rule;
use super::{Finder, is_token_byte, leading};
use crate::redact::kind::{Certainty, Kind, Removal};
use crate::redact::vocabulary::{is_everyday, is_foreign};

/// An unquoted value is read no further than this, which bounds the work on text that has no spaces.
pub const BARE_BYTES_MAX: usize = 300;

/// What stands between a key and its value.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Link {
    /// `key=value`, `key:value` or `--key value`.
    Pair,
    /// `"key": value`.
    Member,
    /// `key: value`, which is also how one error leads to the next.
    Colon,
    /// A space, as in a sentence.
    Space,
}

impl<'a> Finder<'a> {
    /// Handles the value after `key`, if it has one. Returns where to go on if the value was removed.
    pub(super) fn after_key(&mut self, key: &'a str) -> Option<usize> {
        let rest = self.after(key);
        let (link, length) = match rest.as_bytes() {
            [b'{', ..] => return self.typed_dump(key),
            [b':', b'/', b'/', ..] | [b':', b':', ..] => return None,
            [b'"' | b'\'', b':', b' ', ..] => (Link::Member, 3),
            [b'"' | b'\'', b':', ..] => (Link::Member, 2),
            [b' ', b'=', b' ', ..] => (Link::Colon, 3),
            [b':', b' ', ..] => (Link::Colon, 1 + leading(&rest[1..], BARE_BYTES_MAX, |byte| byte == b' ').len()),
            [b'=' | b':', ..] => (Link::Pair, 1),
            [b'"', b',', b'"', ..] | [b'"', b' ', b'"', ..] if key.starts_with("--") => (Link::Pair, 2),
            [b' ', next, ..] if key.starts_with("--") && next.is_ascii_graphic() && *next != b'-' => (Link::Colon, 1),
            [b' ', b'(', b'"', ..] => (Link::Space, 2),
            [b' ', ..] => (Link::Space, 1),
            _ => return None,
        };
        let value = &rest[length..];
        if !key.starts_with(|first: char| first.is_ascii_alphabetic() || first == '-' || first == '_') {
            return None;
        }
        if link == Link::Pair && rest.starts_with(':') && self.is_part_of_name(key, value) {
            return None;
        }
        // etcd lists its members as `NAME=https://HOST`.
        if rest.starts_with("=http") && !key.starts_with('-') && (is_foreign(key) || key.ends_with(char::is_numeric)) {
            self.name(key, Kind::Node, Certainty::Likely);
        }
        match Rule::of_key(key) {
            Rule::Remove(removal) => self.remove_value(key, link, value, removal),
            Rule::Field => self.field_value(link, value),
            Rule::Fixed if link != Link::Space => None,
            rule => self.named_value(key, rule, link, value),
        }
    }

    /// Whether the colon after `key` is that of `host:443/path` or of `a:b:c`, and so starts no value.
    fn is_part_of_name(&self, key: &'a str, value: &str) -> bool {
        let after_port = value.trim_start_matches(|digit: char| digit.is_ascii_digit());
        after_port.len() < value.len() && after_port.starts_with('/')
            || self.before(key).ends_with(':') && !value.starts_with('"')
    }

    /// A quoted name with no key before it, as in `"a"/"b"` and `("a", "b")`.
    pub(super) fn lone_string(&mut self, at: usize) -> Option<usize> {
        let name = leading(&self.text[at + 1..], BARE_BYTES_MAX, is_token_byte);
        let before = &self.text[..at];
        // A structured message of one word stands after the header in the same way.
        let is_message = before.ends_with("] ") && !name.contains('-');
        if self.after(name).starts_with("\"/\"") {
            self.name(name, Kind::Namespace, Certainty::Likely);
        } else if before.ends_with("\"/") {
            self.name(name, Kind::Object, Certainty::Likely);
        } else if before.ends_with([' ', '(']) && self.after(name).starts_with('"') && !is_message {
            self.value(Rule::Other, name);
        }
        None
    }

    fn named_value(&mut self, key: &'a str, rule: Rule, link: Link, rest: &'a str) -> Option<usize> {
        let quoted = self.quoted(rest);
        let rest = quoted.filter(|value| list(value).is_some()).unwrap_or(rest);
        if let Some(value) = quoted.filter(|value| list(value).is_none()) {
            match rule {
                // The authoriser writes a service account's name before its namespace.
                _ if key == "ServiceAccount" && link == Link::Space && value.contains('/') => {
                    let (name, namespace) = value.split_once('/')?;
                    self.name(name, Kind::ServiceAccount, Certainty::Sure);
                    self.name(namespace, Kind::Namespace, Certainty::Sure);
                }
                // `configmaps "a" not found`, `deployments.apps "a" is invalid`.
                Rule::Other if link == Link::Space && is_resource(key) && is_name_like(value) => {
                    return self.value(Rule::Name(Kind::Object, Certainty::Likely), value);
                }
                _ => return self.value(rule, value),
            }
        } else if let Some(items) = list(rest).filter(|_| link != Link::Space || rule != Rule::Other) {
            let is_quoted = items.contains('"');
            let items = items.split(|next| if is_quoted { next == '"' } else { next == ',' || next == ' ' });
            for item in items.skip(usize::from(is_quoted)).step_by(1 + usize::from(is_quoted)) {
                self.value(rule, item);
            }
        } else if link == Link::Pair {
            let value = if rule == Rule::UserAgent { user_agent_in_trace(rest) } else { bare(rest) };
            return self.value(rule, value).filter(|_| rule == Rule::SecretName);
        } else if link != Link::Member && rule != Rule::Other {
            self.word_after(key, rule, bare(rest));
        } else if key == "for" && self.before(key).ends_with("valid ") {
            self.certificate_names(rest);
        }
        None
    }

    /// Applies `rule` to a value whose end is known. Returns that end if the value was removed.
    pub(super) fn value(&mut self, rule: Rule, value: &'a str) -> Option<usize> {
        let is_setting = matches!(value, "true" | "false") || value.len() < 9 && value.parse::<f64>().is_ok();
        match rule {
            _ if value.is_empty() => {}
            Rule::Remove(removal) => return self.remove_whole(value, removal),
            Rule::Field if is_foreign(value) => return self.remove_whole(value, Removal::Body),
            Rule::SecretName if !is_name_like(value) || value.contains(char::is_uppercase) => {
                return self.remove_whole(value, Removal::Secret);
            }
            Rule::Name(Kind::Namespace, _) if is_setting => self.name(value, Kind::Namespace, Certainty::Likely),
            _ if is_setting => {}
            Rule::Name(kind @ (Kind::User | Kind::Group | Kind::Extra), certainty) => self.name(value, kind, certainty),
            Rule::Name(kind, certainty) if is_name_like(value) => self.name(value, kind, certainty),
            Rule::Name(..) if !value.contains(['/', '\n']) => self.foreign_parts(value, Kind::Word),
            Rule::SecretName => self.name(value, Kind::Object, Certainty::Likely),
            Rule::AnyGroup if value.contains('.') && !value.contains(['@', ':', ' ']) => {
                self.name(value, Kind::ApiGroup, Certainty::Likely);
            }
            Rule::AnyGroup => self.name(value, Kind::Group, Certainty::Likely),
            Rule::UserAgent => self.user_agent(value),
            Rule::Selector => self.selector(value),
            Rule::StorageKey | Rule::RangeEnd if value.starts_with('/') => {
                self.storage_key(value, rule == Rule::RangeEnd);
            }
            Rule::StorageKey if is_name_like(value) => self.name(value, Kind::Object, Certainty::Likely),
            Rule::Other | Rule::Fixed if is_name_like(value) && !is_identifier(value) && is_foreign(value) => {
                self.name(value, Kind::Object, Certainty::Likely);
            }
            _ => {}
        }
        None
    }

    /// The word after a noun in a sentence may be a name, or only the next word of the sentence.
    fn word_after(&mut self, noun: &str, rule: Rule, word: &'a str) {
        const ENDINGS: [&str; 6] = ["ing", "ed", "ly", "ion", "ment", "able"];
        let is_grammar =
            word.bytes().all(|byte| byte.is_ascii_lowercase()) && ENDINGS.iter().any(|end| word.ends_with(end));
        let follows = |words: &[&str]| words.iter().any(|word| self.before(noun).ends_with(word));
        let Rule::Name(kind, _) = rule else {
            if rule == Rule::UserAgent || is_foreign(word) && !is_grammar && is_name_like(word) {
                self.value(rule, word);
            }
            return;
        };
        let is_numbered = word.contains('-') && word.ends_with(char::is_numeric) && !is_everyday(word);
        let must_be_name = word.contains('/') && kind == Kind::Object
            || noun == "namespace" && follows(&[" in ", " in the ", "because "])
            || noun == "machine" && follows(&["Running on "]);
        if is_name_like(word)
            && (must_be_name || is_numbered || is_foreign(word) && !is_grammar && !is_identifier(word))
        {
            self.name(word, kind, Certainty::Likely);
        }
    }

    /// `certificate is valid for a, b, not c`.
    fn certificate_names(&mut self, rest: &'a str) {
        let mut rest = Some(rest);
        while let Some(text) = rest {
            let host = bare(text.strip_prefix("not ").unwrap_or(text));
            self.name(host.trim_start_matches("*."), Kind::Host, Certainty::Likely);
            rest = self.after(host).strip_prefix(", ");
        }
    }

    /// The quoted value that `text` starts with.
    pub(super) fn quoted(&self, text: &'a str) -> Option<&'a str> {
        let value = text.starts_with(['"', '\'']).then(|| self.string(text))?;
        // The quote may have closed a string that ends in `key=`, and then what follows is no value.
        let is_between_strings = value == "," || value.starts_with(' ') && value.ends_with('=');
        (!is_between_strings).then_some(value)
    }

    /// The inside of the quotes that `text` starts with. A string that is cut short runs to the end.
    pub(super) fn string(&self, text: &'a str) -> &'a str {
        let open = self.range(text).start;
        let depth = self.decoded.depth(open);
        let inside = &text[1..];
        let closes = |at: &usize| self.decoded.depth(open + 1 + at) <= depth;
        let end = memchr::memchr_iter(text.as_bytes()[0], inside.as_bytes()).find(closes);
        &inside[..end.unwrap_or(inside.len())]
    }
}

/// An unquoted value, up to the punctuation that ends it.
pub fn bare(text: &str) -> &str {
    let belongs = |byte| is_token_byte(byte) || b"/:@*+#|~$".contains(&byte);
    leading(text, BARE_BYTES_MAX, belongs).trim_end_matches([':', '.'])
}

/// The inside of `[a b]`, `["a","b"]` or `[]string{"a"}`.
fn list(text: &str) -> Option<&str> {
    let inside = text.strip_prefix("[]string{").or_else(|| text.strip_prefix('['))?;
    let end = inside.find([']', '}', '[', '{'])?;
    inside[end..].starts_with([']', '}']).then(|| &inside[..end])
}

/// A trace does not quote the agent, which may hold spaces and commas.
fn user_agent_in_trace(text: &str) -> &str {
    let line = leading(text, 4 * BARE_BYTES_MAX, |byte| byte != b'\n');
    let ends = [",verb:", ",audit-id:", ",client:", " (started: "].iter().filter_map(|next| line.find(next));
    ends.min().map_or_else(|| bare(text), |end| &line[..end])
}

/// Whether `value` is one name, or `NAMESPACE/NAME`, as opposed to a sentence, a URL or a path.
pub fn is_name_like(value: &str) -> bool {
    let name = value.split_once('(').filter(|_| value.ends_with(')')).map_or(value, |(name, _)| name);
    name.starts_with(char::is_alphanumeric)
        && name.bytes().all(|byte| is_token_byte(byte) || b"/:@".contains(&byte))
        && !name.contains("::")
        && !name.contains(":/")
        && !name.contains(".go:")
}

fn is_resource(word: &str) -> bool {
    word.ends_with('s') && word.len() > 4 || word.contains('.')
}

/// Whether `value` is spelled like a name in Go, such as `FailedMount` or `v1.Pod`.
fn is_identifier(value: &str) -> bool {
    let last = value.rsplit('.').next().unwrap_or(value);
    last.bytes().all(|byte| byte.is_ascii_alphabetic()) && last.contains(char::is_uppercase)
}
