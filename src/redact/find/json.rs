//! Walks a JSON record, and reads each of its strings under the rule of its key.
//!
//! The walk only follows quotes and brackets, so it also reads a record that was cut short.

use super::keys::Rule;
use super::{Finder, What, leading};
use crate::redact::kind::{Certainty, Kind, Removal};

const EXTRA: Rule = Rule::Name(Kind::Extra, Certainty::Sure);

impl<'a> Finder<'a> {
    /// The text is a whole record or, with `audit_member`, the value of that member of an audit event.
    pub(super) fn json(&mut self, audit_member: Option<&'static str>) {
        let text = self.text;
        let is_audit = audit_member.is_some();
        let rule_of =
            |parent, key| is_audit.then(|| audit_rule(parent, key)).flatten().unwrap_or_else(|| Rule::of_key(key));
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
                        let parent = open.last().map_or("", |(key, _)| key);
                        key = string;
                        rule = rule_of(parent, key);
                        self.member_key(key, is_audit && parent == "extra");
                    } else {
                        self.json_string(rule, string);
                    }
                }
                b'{' | b'[' => {
                    let end = match rule {
                        Rule::Remove(removal) => self.empty_brackets(at, removal),
                        Rule::Field => self.empty_brackets(at, Removal::Body),
                        _ if !open.is_empty() && !is_audit => self.object_dump(at),
                        _ => None,
                    };
                    next = end.unwrap_or(next);
                    open.push((key, rule));
                }
                b'}' | b']' => (key, rule) = open.pop().unwrap_or((key, rule)),
                b'0'..=b'9' => next = self.json_number(key, rule, &text[at..]),
                _ => {}
            }
            at = next;
        }
    }

    fn json_string(&mut self, rule: Rule, string: &'a str) {
        let is_id_or_time = || string.bytes().all(|byte| byte.is_ascii_hexdigit() || b"-+:.TZ".contains(&byte));
        if !(rule == Rule::Fixed && is_id_or_time()) && self.value(rule, string).is_none() {
            self.scan(string);
        }
    }

    fn member_key(&mut self, key: &'a str, is_extra: bool) {
        if !key.bytes().all(|byte| byte.is_ascii_alphabetic()) {
            self.scan(key);
        }
        if is_extra {
            self.foreign_parts(key, Kind::Extra);
        }
    }

    /// A number that is a secret or an account must stay a number.
    fn json_number(&mut self, key: &str, rule: Rule, rest: &'a str) -> usize {
        let number = leading(rest, usize::MAX, |byte| byte.is_ascii_digit() || b".eE+-".contains(&byte));
        if rule == Rule::Remove(Removal::Secret) || number.len() == 12 && key.to_ascii_lowercase().contains("account") {
            self.note(number, What::Removed(Removal::Secret, "0"));
        }
        self.range(number).end
    }
}

/// The rule of a member whose key alone would mislead. Bodies have been taken out before this.
fn audit_rule(parent: &str, key: &str) -> Option<Rule> {
    Some(match (parent, key) {
        ("", "annotations" | "kind" | "apiVersion") => Rule::Fixed,
        ("objectRef", "name") => Rule::Name(Kind::Object, Certainty::Sure),
        ("objectRef", "uid") => Rule::Fixed,
        ("user" | "impersonatedUser", "uid") => EXTRA,
        ("extra", _) if Rule::of_key(key) == Rule::Remove(Removal::Secret) => Rule::Remove(Removal::Secret),
        ("extra", _) => EXTRA,
        // Here it is the resource, as in `"kind":"pods"`.
        ("details", "kind") => Rule::Name(Kind::Resource, Certainty::Likely),
        ("annotations", _) => Rule::Other,
        _ => return None,
    })
}
