//! The table of names and their stand-ins.
//!
//! A stand-in is a number in the order of appearance, so it cannot be computed from the name.

use std::collections::{BTreeMap, HashMap, HashSet};

use foldhash::fast::RandomState;

use super::addresses::Addresses;
use super::entry::Entry;
use super::kind::Kind;
use super::learnt::check_count;
use super::unknown::is_foreign;
use crate::error::Result;

const PREFIX_BYTES_MAX: usize = 24;

/// Adds an entry for each name that `entries`, which are from an earlier redaction, do not have.
pub fn assign(entries: &mut Vec<Entry>, mut names: Vec<(Box<str>, Kind)>) -> Result<()> {
    let mut numbers = Numbers::after(entries, &names);
    let known: HashSet<&str, RandomState> = entries.iter().map(|entry| &*entry.name).collect();
    names.retain(|(name, _)| !known.contains(&**name));
    drop(known);
    check_count(entries.len() + names.len())?;
    let addresses: Vec<_> = names.extract_if(.., |(_, kind)| *kind == Kind::Address).map(|(name, _)| name).collect();
    let addresses = Addresses::after(entries).assign(addresses)?;
    entries.reserve_exact(addresses.len() + names.len());
    entries.extend(addresses);

    // `widgets.acme.io` must become the stand-ins of its resource and of its group, joined by a dot.
    let kinds =
        entries.iter().map(|entry| (&entry.name, entry.kind)).chain(names.iter().map(|(name, kind)| (name, *kind)));
    let groups: HashSet<_> = kinds.filter(|(_, kind)| *kind == Kind::ApiGroup).map(|(name, _)| name.clone()).collect();
    let is_qualified = |(name, kind): &mut (Box<str>, Kind)| {
        *kind >= Kind::Resource
            && *kind <= Kind::Object
            && name.split_once('.').is_some_and(|(_, group)| groups.contains(group))
    };
    let qualified: Vec<_> = names.extract_if(.., is_qualified).collect();
    entries.extend(names.into_iter().map(|(name, kind)| Entry { stand_in: numbers.next(&name, kind), kind, name }));
    add_qualified(entries, qualified, &mut numbers);
    Ok(())
}

fn add_qualified(entries: &mut Vec<Entry>, qualified: Vec<(Box<str>, Kind)>, numbers: &mut Numbers) {
    let parts: HashSet<_> =
        qualified.iter().filter_map(|(name, _)| name.split_once('.')).flat_map(<[_; 2]>::from).collect();
    let known = entries.iter().filter(|entry| parts.contains(&*entry.name));
    let known: HashMap<_, _> = known.map(|entry| (entry.name.clone(), (entry.kind, entry.stand_in.clone()))).collect();
    for (name, kind) in qualified {
        let joined = name.split_once('.').and_then(|(resource, group)| {
            let resource = match known.get(resource) {
                _ if !is_foreign(resource) && resource.ends_with('s') => resource,
                Some((Kind::Resource, stand_in)) => stand_in,
                _ => return None,
            };
            Some(format!("{resource}.{}", known.get(group)?.1).into())
        });
        entries.push(Entry { stand_in: joined.unwrap_or_else(|| numbers.next(&name, kind)), kind, name });
    }
}

/// The last number that was given out after each prefix.
struct Numbers {
    last: BTreeMap<String, u64>,
    /// The prefixes that real names have before a number, as in a cluster with a `node-1`.
    taken: HashSet<String>,
}

impl Numbers {
    fn after(entries: &[Entry], names: &[(Box<str>, Kind)]) -> Self {
        let mut last = BTreeMap::new();
        for entry in entries.iter().filter(|entry| entry.kind != Kind::Address) {
            if let Some((prefix, number)) = split_number(&entry.stand_in) {
                let last = last.entry(prefix.to_owned()).or_insert(number);
                *last = number.max(*last);
            }
        }
        let all = entries.iter().map(|entry| &entry.name).chain(names.iter().map(|(name, _)| name));
        let prefixes =
            all.filter_map(|name| Some(split_number(name)?.0)).filter(|prefix| prefix.len() <= PREFIX_BYTES_MAX);
        Self { last, taken: prefixes.map(str::to_ascii_lowercase).collect() }
    }

    fn next(&mut self, name: &str, kind: Kind) -> Box<str> {
        let mut prefix = kind.prefix().to_owned();
        while !prefix.is_empty() && self.taken.contains(&prefix.to_ascii_lowercase()) {
            prefix.push('x');
        }
        let mut number = || *self.last.entry(prefix.clone()).and_modify(|last| *last += 1).or_insert(1);
        match kind {
            Kind::Id => name.to_owned(),
            Kind::Account => format!("{:012}", number()),
            Kind::Email => format!("{prefix}{}@redacted.example", number()),
            Kind::ApiGroup | Kind::Webhook | Kind::Host if name.contains('.') => {
                format!("{prefix}{}.example", number())
            }
            Kind::Object => format!("{prefix}{}{}", number(), hint(name)),
            _ => format!("{prefix}{}", number()),
        }
        .into()
    }
}

/// The ending that the stand-in of `name` gets. The diagnosis knows the socket of an encryption plugin by its name.
pub fn hint(name: &str) -> &'static str {
    if ["kms", "encrypt", "vault"].iter().any(|word| name.contains(word)) { "-kms" } else { "" }
}

/// The text before the first digit, and the number that starts there.
pub fn split_number(text: &str) -> Option<(&str, u64)> {
    let (prefix, rest) = text.split_at(text.find(|next: char| next.is_ascii_digit())?);
    Some((prefix, rest.split(|next: char| !next.is_ascii_digit()).next()?.parse::<u32>().ok()?.into()))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn assigned(entries: &mut Vec<Entry>, names: &[(&str, Kind)]) -> Vec<String> {
        assign(entries, names.iter().map(|&(name, kind)| (name.into(), kind)).collect()).unwrap();
        let stand_in = |name| entries.iter().find(|entry| &*entry.name == name).unwrap().stand_in.to_string();
        names.iter().map(|&(name, _)| stand_in(name)).collect()
    }

    #[test]
    fn a_stand_in_never_looks_like_a_real_name() {
        assert_eq!(
            assigned(&mut Vec::new(), &[("globex", Kind::Node), ("node-1", Kind::Node)]),
            ["node-x1", "node-x2"]
        );
    }

    #[test]
    fn earlier_stand_ins_are_kept_and_not_given_out_again() {
        let mut entries = Vec::new();
        assigned(&mut entries, &[("shop", Kind::Namespace), ("123456789012", Kind::Account)]);
        let later = [("depot", Kind::Namespace), ("shop", Kind::Object), ("210987654321", Kind::Account)];
        assert_eq!(assigned(&mut entries, &later), ["namespace-2", "namespace-1", "000000000002"]);
    }

    #[test]
    fn a_definition_is_named_for_its_resource_and_group() {
        let names = [("widgets.acme.io", Kind::Object), ("acme.io", Kind::ApiGroup), ("widgets", Kind::Resource)];
        assert_eq!(assigned(&mut Vec::new(), &names)[0], "resource-1.api-group-1.example");
    }
}
