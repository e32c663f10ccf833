//! Reads the value after a key, and applies the key's rule to it.
//!
//! ```text
//! pod="shop/web"   "pod":"web"   namespace:shop,   groups=[a b]   node "a" not found   on node a-1
//! ```

use super::keys::Rule;
use super::{Finder, What, is_token_byte, leading};
use crate::redact::kind::{Certainty, Kind};
use crate::redact::unknown::is_foreign;
use crate::redact::vocabulary::is_id;

/// An unquoted value is read no further than this, which bounds the work on text that has no spaces.
pub const BARE_BYTES_MAX: usize = 300;

impl<'a> Finder<'a> {
    /// Handles the value after `key`, if it has one.
    pub(super) fn after_key(&mut self, key: &'a str) {
        let rest = self.after(key);
        let (is_pair, length) = match rest.as_bytes() {
            [b':', b'/', b'/', ..] | [b':', b':', ..] => return,
            [b'"', b':', b' ', ..] => (true, 3),
            [b':', b' ', ..] if key == "quota" => (false, 2),
            [b'"', b':', ..] | [b':', b' ', ..] => (true, 2),
            [b'=' | b':', ..] => (true, 1),
            [b' ', ..] => (false, 1),
            _ => return,
        };
        let (value, rule) = (&rest[length..], Rule::of_key(key));
        if rule.takes_id(key)
            && let id = self.quoted(value).unwrap_or_else(|| bare(value))
            && is_id(id)
        {
            return self
                .note(id, if rule == Rule::AuditId { What::Kept } else { What::Name(Kind::Id, Certainty::Sure) });
        }
        if !is_pair {
            return self.after_noun(key, rule, value);
        }
        // Elsewhere a pair may be a part of some value that an error quotes, so its name must not get into the map.
        let is_of_record = self.has_pairs && self.range(key).start >= self.quoted_end || key == "Kind";
        self.most = if is_of_record { Certainty::Sure } else { Certainty::Possible };
        self.after_link(rule, value);
        self.most = Certainty::Sure;
    }

    fn after_link(&mut self, rule: Rule, rest: &'a str) {
        let quoted = self.quoted(rest);
        match list(quoted.unwrap_or(rest)) {
            Some(items) => self.items(rule, items),
            None if rule == Rule::UserAgent => self.value(rule, quoted.unwrap_or_else(|| user_agent_in_trace(rest))),
            None => self.value(rule, quoted.unwrap_or_else(|| bare(rest))),
        }
    }

    fn items(&mut self, rule: Rule, items: &'a str) {
        let is_quoted = items.contains('"');
        let items = items.split(|next| if is_quoted { next == '"' } else { next == ',' || next == ' ' });
        items.skip(usize::from(is_quoted)).step_by(1 + usize::from(is_quoted)).for_each(|item| self.value(rule, item));
    }

    /// Kubernetes names an object in a sentence as `NOUN "NAME"`, and some kinds without the quotes.
    fn after_noun(&mut self, noun: &'a str, rule: Rule, rest: &'a str) {
        let word = bare(rest);
        match (self.quoted(rest), rule) {
            // The authoriser writes a service account's name before its namespace.
            (Some(value), _)
                if noun == "ServiceAccount"
                    && let Some((name, namespace)) = value.split_once('/') =>
            {
                self.name(name, Kind::ServiceAccount, Certainty::Sure);
                self.name(namespace, Kind::Namespace, Certainty::Sure);
            }
            // `configmaps "a" not found`, `deployments.apps "a" is invalid`.
            (Some(value), Rule::Other) if is_resource(noun) && is_object_name(value) => {
                self.name(value, Kind::Object, Certainty::Likely)
            }
            (Some(value), _) => self.value(rule, value),
            (None, Rule::Name(Kind::Group, _)) if let Some(items) = list(rest) => self.items(rule, items),
            (None, Rule::Name(kind @ (Kind::Namespace | Kind::Node | Kind::Service | Kind::Object), _))
                if is_object_name(word) =>
            {
                let is_sure = word.contains('/')
                    || noun == "namespace"
                        && [" in ", " in the "].iter().any(|words| self.before(noun).ends_with(words));
                if is_sure || is_foreign(word) && word.contains(['-', '.']) {
                    self.name(word, kind, Certainty::Likely);
                }
            }
            _ => {}
        }
    }

    /// Applies `rule` to a value whose end is known.
    pub(super) fn value(&mut self, rule: Rule, value: &'a str) {
        let is_setting = matches!(value, "true" | "false") || value.len() < 9 && value.parse::<f64>().is_ok();
        match rule {
            _ if value.is_empty() => {}
            Rule::Name(Kind::Namespace, _) if is_setting => self.name(value, Kind::Namespace, Certainty::Likely),
            _ if is_setting => {}
            Rule::Name(kind @ (Kind::User | Kind::Group | Kind::Extra), certainty) => self.name(value, kind, certainty),
            Rule::Name(kind, certainty) if is_name_like(value) => self.name(value, kind, certainty),
            Rule::AnyGroup if value.contains('.') && !value.contains(['@', ':', ' ']) => {
                self.name(value, Kind::ApiGroup, Certainty::Likely);
            }
            Rule::AnyGroup => self.name(value, Kind::Group, Certainty::Likely),
            Rule::UserAgent => self.user_agent(value),
            Rule::Selector => self.selector(value),
            Rule::StorageKey | Rule::RangeEnd if value.starts_with('/') => {
                self.storage_key(value, rule == Rule::RangeEnd)
            }
            Rule::StorageKey if value.contains('/') && is_object_name(value) => {
                self.name(value, Kind::Object, Certainty::Likely)
            }
            _ => {}
        }
    }

    /// The quoted value that `text` starts with.
    fn quoted(&self, text: &'a str) -> Option<&'a str> {
        let value = text.starts_with(['"', '\'']).then(|| self.string(text))?;
        // The quote may have closed a string that ends in `key=`, and then what follows is no value.
        let is_between_strings = value == "," || value.starts_with(' ') && value.ends_with('=');
        (!is_between_strings).then_some(value)
    }

    /// The inside of the quotes that `text` starts with.
    pub(super) fn string(&self, text: &'a str) -> &'a str {
        let inside = self.decoded.string(self.range(text).start);
        &self.text[inside.start..inside.end.min(self.text.len())]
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

/// Whether the API would take it as a name, or as `NAMESPACE/NAME`. Most passwords have other characters.
fn is_object_name(value: &str) -> bool {
    is_name_like(value)
        && value.bytes().all(|byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'-' | b'.' | b'/' | b':'))
}

fn is_resource(word: &str) -> bool {
    !is_foreign(word) && (word.ends_with('s') && word.len() > 4 || word.contains('.'))
}
