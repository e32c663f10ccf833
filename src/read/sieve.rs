//! Prefilters: cheap tests on a record's bytes that rule it out before any row is built.
//!
//! A sieve may pass records that the query will drop. It must never drop one that the query keeps.

use std::collections::BTreeSet;
use std::ops::Range;
use std::sync::{Arc, OnceLock};

use aho_corasick::{AhoCorasick, AhoCorasickKind, MatchKind};
use memchr::memmem::Finder;
use serde::{Deserialize, Serialize};

use super::block::Block;
use crate::klog::frame::Head;
use crate::klog::header::Severity;
use crate::klog::time::Micros;

/// Up to this many texts are searched for one by one. More are found together, in a single search.
const SEPARATE_SEARCHES_MAX: usize = 8;
/// Searching for more bytes of text than this is slower than building every row.
const TEXT_BYTES_MAX: usize = 8 << 10;

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Sieve {
    #[default]
    Everything,
    /// The record's text contains one of these.
    Contains(Texts),
    Severity(Vec<Severity>),
    /// The record has no klog header.
    Foreign,
    /// The time is at or after the first moment and before the second.
    Between(Micros, Micros),
    /// The record has one of these ids.
    Ids(BTreeSet<i64>),
    All(Vec<Sieve>),
    Any(Vec<Sieve>),
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Texts {
    texts: BTreeSet<String>,
    /// The search for many texts, which is built when it is first needed.
    #[serde(skip)]
    automaton: Arc<OnceLock<AhoCorasick>>,
}

impl Sieve {
    pub fn containing_any(texts: &[&str]) -> Self {
        Self::Contains(Texts { texts: texts.iter().map(|text| (*text).to_owned()).collect(), ..Texts::default() })
    }

    pub fn all(sieves: impl IntoIterator<Item = Self>) -> Self {
        let mut sieves: Vec<_> = sieves.into_iter().filter(|sieve| *sieve != Self::Everything).collect();
        if sieves.len() > 1 { Self::All(sieves) } else { sieves.pop().unwrap_or_default() }
    }

    pub fn any(sieves: impl IntoIterator<Item = Self>) -> Self {
        let mut texts = BTreeSet::new();
        let mut ids = BTreeSet::new();
        let mut others = Vec::new();
        for sieve in sieves.into_iter().flat_map(|sieve| if let Self::Any(inner) = sieve { inner } else { vec![sieve] })
        {
            match sieve {
                Self::Everything => return sieve,
                Self::Contains(more) => texts.extend(more.texts),
                Self::Ids(more) => ids.extend(more),
                _ if others.contains(&sieve) => {}
                _ => others.push(sieve),
            }
        }
        if texts.iter().map(String::len).sum::<usize>() > TEXT_BYTES_MAX {
            return Self::Everything;
        }
        others.extend((!texts.is_empty()).then(|| Self::Contains(Texts { texts, ..Texts::default() })));
        others.extend((!ids.is_empty()).then_some(Self::Ids(ids)));
        if others.len() == 1 { others.remove(0) } else { Self::Any(others) }
    }

    /// Whether every record that passes this sieve is sure to pass `other`. False where it cannot be told.
    pub fn implies(&self, other: &Self) -> bool {
        match (self, other) {
            (_, Self::Everything) => true,
            (Self::Any(own), _) => own.iter().all(|sieve| sieve.implies(other)),
            (_, Self::All(others)) => others.iter().all(|other| self.implies(other)),
            (_, Self::Any(others)) if others.iter().any(|other| self.implies(other)) => true,
            (Self::All(own), _) => own.iter().any(|sieve| sieve.implies(other)),
            (Self::Contains(own), Self::Contains(others)) => own.texts.is_subset(&others.texts),
            (Self::Severity(own), Self::Severity(others)) => own.iter().all(|severity| others.contains(severity)),
            (Self::Between(from, until), Self::Between(first, last)) => first <= from && until <= last,
            _ => self == other,
        }
    }

    /// Whether a record with an id in this range could pass.
    pub fn may_pass(&self, range: &Range<i64>) -> bool {
        match self {
            Self::Ids(ids) => ids.range(range.clone()).next().is_some(),
            Self::All(sieves) => sieves.iter().all(|sieve| sieve.may_pass(range)),
            _ => true,
        }
    }

    pub fn needs_times(&self) -> bool {
        match self {
            Self::Between(..) => true,
            Self::All(sieves) | Self::Any(sieves) => sieves.iter().any(Self::needs_times),
            Self::Everything | Self::Contains(_) | Self::Severity(_) | Self::Foreign | Self::Ids(_) => false,
        }
    }

    /// A few texts of which every passing record contains at least one, if there are such texts.
    pub fn needles(&self) -> Option<Vec<&str>> {
        match self {
            Self::Contains(Texts { texts, .. }) => {
                (texts.len() <= SEPARATE_SEARCHES_MAX).then(|| texts.iter().map(String::as_str).collect())
            }
            Self::Any(sieves) => Some(sieves.iter().map(Self::needles).collect::<Option<Vec<_>>>()?.concat()),
            Self::All(sieves) => {
                let longest = |needles: &Vec<&str>| needles.iter().map(|needle| needle.len()).max();
                sieves.iter().filter_map(Self::needles).max_by_key(longest)
            }
            Self::Everything | Self::Severity(_) | Self::Foreign | Self::Between(..) | Self::Ids(_) => None,
        }
    }

    /// The indexes of the frames that pass.
    pub fn select(&self, block: &Block<'_>) -> Vec<usize> {
        self.narrow(block, &Vec::from_iter(0..block.frames.len()))
    }

    fn narrow(&self, block: &Block<'_>, indexes: &[usize]) -> Vec<usize> {
        let passing = |passes: &dyn Fn(usize) -> bool| indexes.iter().copied().filter(|&index| passes(index)).collect();
        match self {
            Self::Everything => indexes.to_vec(),
            Self::Contains(texts) => texts.narrow(block, indexes),
            Self::Ids(ids) => passing(&|index| ids.contains(&block.frames[index].id)),
            Self::Foreign => passing(&|index| !matches!(block.frames[index].head, Head::Klog(_))),
            Self::Severity(wanted) => {
                passing(&|index| block.record(&block.frames[index]).severity().is_some_and(|its| wanted.contains(&its)))
            }
            Self::Between(from, until) => {
                passing(&|index| block.times[index].is_some_and(|ts| (*from..*until).contains(&ts)))
            }
            Self::All(sieves) => sieves.iter().fold(indexes.to_vec(), |indexes, sieve| sieve.narrow(block, &indexes)),
            Self::Any(sieves) => union(sieves.iter().map(|sieve| sieve.narrow(block, indexes))),
        }
    }
}

impl Texts {
    fn narrow(&self, block: &Block<'_>, indexes: &[usize]) -> Vec<usize> {
        if self.texts.len() <= SEPARATE_SEARCHES_MAX {
            return union(self.texts.iter().map(|text| {
                let finder = Finder::new(text);
                containing(block, indexes, |bytes| finder.find(bytes).map(|start| start..start + text.len()))
            }));
        }
        let automaton = self.automaton.get_or_init(|| {
            let mut builder = AhoCorasick::builder();
            builder.kind(Some(AhoCorasickKind::DFA)).match_kind(MatchKind::LeftmostFirst);
            builder.build(&self.texts).expect("the texts are far below the automaton's limit")
        });
        containing(block, indexes, |bytes| automaton.find(bytes).map(|found| found.range()))
    }
}

impl PartialEq for Texts {
    fn eq(&self, other: &Self) -> bool {
        self.texts == other.texts
    }
}

impl Eq for Texts {}

impl std::fmt::Debug for Texts {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.texts.fmt(formatter)
    }
}

/// Merges sorted lists of indexes.
fn union(lists: impl Iterator<Item = Vec<usize>>) -> Vec<usize> {
    let mut all: Vec<_> = lists.flatten().collect();
    // A stable sort merges the sorted runs.
    all.sort();
    all.dedup();
    all
}

/// Those of `indexes` in whose records `find` has a match.
fn containing(block: &Block<'_>, mut indexes: &[usize], find: impl Fn(&[u8]) -> Option<Range<usize>>) -> Vec<usize> {
    /// If the block has more bytes than this for each candidate, most of its text belongs to other records.
    const DENSE_BYTES_MAX: usize = 1000;
    let text = block.text.as_bytes();
    let bytes = |index: usize| block.frames[index].start as usize..block.frames[index].end as usize;
    if indexes.len() * DENSE_BYTES_MAX < text.len() {
        return indexes.iter().copied().filter(|&index| find(&text[bytes(index)]).is_some()).collect();
    }
    // One search runs across the records, from match to match.
    let mut found = Vec::new();
    while let Some(from) = indexes.first().map(|&index| bytes(index).start)
        && let Some(start) = find(&text[from..]).map(|found| from + found.start)
    {
        let (passed, rest) = indexes.split_at(indexes.iter().take_while(|&&index| bytes(index).start <= start).count());
        found.extend(passed.last().filter(|&&index| start < bytes(index).end));
        indexes = rest;
    }
    found
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn rows_that_passed_one_filter_serve_only_a_narrower_one() {
        let text = |text| Sieve::containing_any(&[text]);
        let errors = Sieve::Severity(vec![Severity::Error]);
        let kept = Sieve::any([text("a"), text("b"), Sieve::all([errors.clone(), Sieve::Between(0, 10)])]);
        for narrower in
            [text("b"), Sieve::all([text("a"), text("z")]), Sieve::all([errors.clone(), Sieve::Between(2, 3)])]
        {
            assert!(narrower.implies(&kept), "{narrower:?}");
        }
        for other in [Sieve::Everything, errors, Sieve::any([text("a"), text("z")]), Sieve::Between(2, 3)] {
            assert!(!other.implies(&kept), "{other:?}");
        }
    }
}
