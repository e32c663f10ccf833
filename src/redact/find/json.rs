//! Walks a JSON record, and reads each of its strings under the rule of its key.
//!
//! The walk only follows quotes and brackets, so it also reads a record that was cut short.

use super::keys::Rule;
use super::{Finder, What};
use crate::redact::kind::{Certainty, Kind};
use crate::redact::vocabulary::is_id;

const EXTRA: Rule = Rule::Name(Kind::Extra, Certainty::Sure);

impl<'a> Finder<'a> {
    /// The text is a whole record or, with `audit_member`, the value of that member of an audit event.
    pub(super) fn json(&mut self, audit_member: Option<&'static str>) {
        let text = self.text;
        let rule_of =
            |parent, key| audit_member.and_then(|_| audit_rule(parent, key)).unwrap_or_else(|| Rule::of_key(key));
        // The key and the rule of each bracket that is open, and of the member being read.
        let mut open: Vec<(&str, Rule)> = Vec::new();
        let mut key = audit_member.unwrap_or_default();
        let mut rule = rule_of("", key);
        let mut at = 0;
        while let Some(&byte) = text.as_bytes().get(at) {
            let mut next = at + 1;
            match byte {
                b'"' => {
                    let string = self.string(&text[at..]);
                    next = text.len().min(at + string.len() + 2);
                    if text[next..].trim_ascii_start().starts_with(':') {
                        (key, rule) = (string, rule_of(open.last().map_or("", |(key, _)| key), string));
                    } else if is_id(string) && rule.takes_id(key) {
                        self.note(string, What::Name(Kind::Id, Certainty::Sure));
                    } else {
                        self.value(rule, string);
                        self.scan(string);
                    }
                }
                b'{' | b'[' => open.push((key, rule)),
                b'}' | b']' => (key, rule) = open.pop().unwrap_or((key, rule)),
                _ => {}
            }
            at = next;
        }
    }
}

/// The rule of a member whose key alone would mislead. Bodies have been taken out before this.
fn audit_rule(parent: &str, key: &str) -> Option<Rule> {
    Some(match (parent, key) {
        ("", "annotations" | "kind" | "apiVersion") | ("annotations", _) => Rule::Other,
        ("objectRef", "name") => Rule::Name(Kind::Object, Certainty::Sure),
        ("user" | "impersonatedUser", "uid") => EXTRA,
        ("extra", _) => EXTRA,
        // Here it is the resource, as in `"kind":"pods"`.
        ("details", "kind") => Rule::Name(Kind::Resource, Certainty::Likely),
        _ => return None,
    })
}
