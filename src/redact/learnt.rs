//! The names that the first pass has seen, before they have stand-ins.

use std::collections::HashMap;

use foldhash::fast::RandomState;

use super::find::{Found, Syntax, What, find};
use super::kind::{Certainty, Kind};
use super::unknown::is_everyday;
use crate::error::{Error, Result};
use crate::limits::NAMES_MAX;
use crate::output::grid::grouped;
use crate::secrets::Decoded;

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
        all.sort_by_key(|found| found.range.start);
        let removed: Vec<_> =
            all.iter().filter(|found| matches!(found.what, What::Removed(..))).map(|found| &found.range).collect();
        let (mut later, mut removed_end) = (removed.into_iter().peekable(), 0);
        for (index, Found { range, what }) in all.iter().enumerate() {
            let What::Name(kind, certainty @ (Certainty::Sure | Certainty::Likely)) = *what else { continue };
            while let Some(earlier) = later.next_if(|removed| removed.start <= range.start) {
                removed_end = removed_end.max(earlier.end);
            }
            // No part of what is removed from the logs may turn up in the map.
            let touches_removed = range.start < removed_end || later.peek().is_some_and(|next| next.start < range.end);
            let name = &decoded.text[range.clone()];
            if !touches_removed && (certainty == Certainty::Sure || !is_everyday(name)) {
                self.add(name, Sighting { claim: (certainty, kind), first: (record_id, piece as u16, index as u16) });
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

    /// Returns the names in the order in which they first appear, which says nothing of their spelling.
    pub fn finish(self) -> Vec<(Box<str>, Kind)> {
        let mut names: Vec<_> = self.0.into_iter().collect();
        names.sort_unstable_by(|left, right| (left.1.first, &left.0).cmp(&(right.1.first, &right.0)));
        names.into_iter().map(|(name, sighting)| (name, sighting.claim.1)).collect()
    }
}

impl Sighting {
    fn merge(&mut self, other: Self) {
        self.claim = self.claim.min(other.claim);
        self.first = self.first.min(other.first);
    }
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
