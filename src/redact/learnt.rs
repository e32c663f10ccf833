//! The names that the first pass has seen, before they have stand-ins.

use std::collections::HashMap;

use foldhash::fast::RandomState;

use super::decoded::Decoded;
use super::find::{Syntax, What, find};
use super::kind::{Certainty, Kind};
use super::vocabulary::{is_everyday, is_foreign_word, is_hexadecimal, words};
use crate::error::{Error, Result};
use crate::limits::NAMES_MAX;
use crate::output::grid::grouped;

/// A shorter part of a name is not learnt by itself, unless it is part of a person's name.
const PART_BYTES_MIN: usize = 4;

#[derive(Debug, Default)]
pub struct Learnt(HashMap<Box<str>, Sighting, RandomState>);

#[derive(Clone, Copy, Debug)]
struct Sighting {
    /// The least of these decides the name's kind.
    claim: (Certainty, Kind),
    /// The `record_id` of the first record that has it, the piece of that record, and its place there.
    first: (i64, u16, u16),
}

impl Learnt {
    /// `piece` is the place of `text` among the pieces of its record.
    pub fn add_text(&mut self, text: &str, syntax: Syntax, record_id: i64, piece: usize) {
        let decoded = Decoded::new(text);
        let mut all = find(&decoded, syntax);
        all.sort_by_key(|found| (found.range.start, matches!(found.what, What::Name(..))));
        let mut removed_end = 0;
        for (index, found) in all.into_iter().enumerate() {
            let (kind, certainty) = match found.what {
                What::Removed(..) => {
                    removed_end = removed_end.max(found.range.end);
                    continue;
                }
                // What is removed from the logs must not turn up in the map.
                What::Name(kind, _) if found.range.end <= removed_end && kind != Kind::Secret => continue,
                What::Name(kind, certainty) => (kind, certainty),
            };
            let name = &decoded.text[found.range];
            let sighting = Sighting { claim: (certainty, kind), first: (record_id, piece as u16, index as u16) };
            // The ids of containers and of etcd's members say nothing about whose they are.
            let is_id = || matches!(kind, Kind::Object | Kind::Word) && words(name).all(is_hexadecimal);
            if certainty == Certainty::Sure || !is_everyday(name) && !is_id() {
                self.add(name, sighting);
            }
        }
    }

    /// Adds a word that the user gave, which comes after the names in the logs.
    pub fn add_word(&mut self, word: &str, kind: Kind) {
        self.add(word, Sighting { claim: (Certainty::Likely, kind), first: (i64::MAX, u16::MAX, 0) });
    }

    fn add(&mut self, name: &str, sighting: Sighting) {
        match self.0.get_mut(name) {
            Some(known) => known.merge(sighting),
            None => drop(self.0.insert(name.into(), sighting)),
        }
    }

    /// The result is the same in whichever order the threads deliver their blocks.
    pub fn merge(&mut self, other: Self) -> Result<()> {
        for (name, sighting) in other.0 {
            self.0.entry(name).and_modify(|known| known.merge(sighting)).or_insert(sighting);
        }
        check_count(self.0.len())
    }

    /// Returns the names in the order in which they first appear, which says nothing of their
    /// spelling. The telling parts of each are names too, such as `acme` in `acme-web-7d9f`.
    pub fn finish(mut self) -> Result<Vec<(Box<str>, Kind)>> {
        let mut parts = Self::default();
        for (name, sighting) in &self.0 {
            for part in telling_parts(name, sighting.claim.1) {
                if !self.0.contains_key(part) {
                    parts.add(part, Sighting { claim: (Certainty::Likely, Kind::Word), ..*sighting });
                }
            }
            check_count(self.0.len() + parts.0.len())?;
        }
        let mut names: Vec<_> = self.0.drain().chain(parts.0).collect();
        names.shrink_to_fit();
        names.sort_unstable_by(|left, right| (left.1.first, &left.0).cmp(&(right.1.first, &right.0)));
        Ok(names.into_iter().map(|(name, sighting)| (name, sighting.claim.1)).collect())
    }
}

impl Sighting {
    fn merge(&mut self, other: Self) {
        // What was once a secret must never be written to the map.
        let secret = [self.claim, other.claim].into_iter().find(|(_, kind)| *kind == Kind::Secret);
        let least = self.claim.min(other.claim);
        self.claim = secret.filter(|_| least.0 == Certainty::Likely).unwrap_or(least);
        self.first = self.first.min(other.first);
    }
}

fn telling_parts(name: &str, kind: Kind) -> impl Iterator<Item = &str> {
    let bytes_min = if matches!(kind, Kind::User | Kind::Email) { PART_BYTES_MIN - 1 } else { PART_BYTES_MIN };
    let has_parts = !matches!(kind, Kind::Address | Kind::Account | Kind::Secret);
    let stems = words(if has_parts { name } else { "" }).map(|word| {
        let stem = word.trim_end_matches(|last: char| last.is_ascii_digit());
        if stem.len() > PART_BYTES_MIN { stem } else { word }
    });
    // The suffixes that Kubernetes generates have no vowels.
    let is_generated =
        |word: &str| word.is_ascii() && !word.contains(['a', 'e', 'i', 'o', 'u', 'y', 'A', 'E', 'I', 'O', 'U']);
    stems.filter(move |word| word.len() >= bytes_min && !is_generated(word) && is_foreign_word(word))
}

pub fn check_count(names: usize) -> Result<()> {
    if names <= NAMES_MAX {
        return Ok(());
    }
    Err(Error::new(format!(
        "the logs hold more than the limit of {} names, so nothing was written; give fewer files, or narrow them \
         with --since and --until",
        grouped(NAMES_MAX)
    )))
}
