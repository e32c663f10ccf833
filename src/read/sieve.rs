//! Cheap tests on a record's bytes that rule it out before any row is built.
//!
//! A sieve may pass records that the query will drop. It must never drop one that the query keeps.

use memchr::memmem::Finder;
use serde::{Deserialize, Serialize};

use super::block::Block;
use crate::klog::frame::Head;
use crate::klog::header::Severity;
use crate::klog::time::Micros;

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Sieve {
    #[default]
    Everything,
    /// The raw text holds this.
    Contains(String),
    Severity(Vec<Severity>),
    /// It has no klog header.
    Foreign,
    /// The time is at or after the first moment and before the second.
    Between(Micros, Micros),
    All(Vec<Sieve>),
    Any(Vec<Sieve>),
}

impl Sieve {
    pub fn containing_any(texts: &[&str]) -> Self {
        Self::any(texts.iter().map(|text| Self::Contains((*text).to_owned())))
    }

    pub fn all(sieves: impl IntoIterator<Item = Self>) -> Self {
        let mut sieves: Vec<_> = sieves.into_iter().filter(|sieve| *sieve != Self::Everything).collect();
        if sieves.len() > 1 { Self::All(sieves) } else { sieves.pop().unwrap_or_default() }
    }

    pub fn any(sieves: impl IntoIterator<Item = Self>) -> Self {
        let mut distinct = Vec::new();
        for sieve in sieves.into_iter().flat_map(|sieve| if let Self::Any(inner) = sieve { inner } else { vec![sieve] })
        {
            if sieve == Self::Everything {
                return sieve;
            }
            if !distinct.contains(&sieve) {
                distinct.push(sieve);
            }
        }
        if distinct.len() == 1 { distinct.remove(0) } else { Self::Any(distinct) }
    }

    pub fn needs_times(&self) -> bool {
        match self {
            Self::Between(..) => true,
            Self::All(sieves) | Self::Any(sieves) => sieves.iter().any(Self::needs_times),
            Self::Everything | Self::Contains(_) | Self::Severity(_) | Self::Foreign => false,
        }
    }

    /// Texts of which every passing record holds at least one, if there are such.
    pub fn needles(&self) -> Option<Vec<&str>> {
        match self {
            Self::Contains(text) => Some(vec![text]),
            Self::Any(sieves) => Some(sieves.iter().map(Self::needles).collect::<Option<Vec<_>>>()?.concat()),
            Self::All(sieves) => {
                let longest = |needles: &Vec<&str>| needles.iter().map(|needle| needle.len()).max();
                sieves.iter().filter_map(Self::needles).max_by_key(longest)
            }
            Self::Everything | Self::Severity(_) | Self::Foreign | Self::Between(..) => None,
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
            Self::Contains(needle) => containing(block, needle, indexes),
            Self::Foreign => passing(&|index| !matches!(block.frames[index].head, Head::Klog(_))),
            Self::Severity(wanted) => {
                passing(&|index| block.record(&block.frames[index]).severity().is_some_and(|its| wanted.contains(&its)))
            }
            Self::Between(from, until) => {
                passing(&|index| block.times[index].is_some_and(|ts| (*from..*until).contains(&ts)))
            }
            Self::All(sieves) => sieves.iter().fold(indexes.to_vec(), |indexes, sieve| sieve.narrow(block, &indexes)),
            Self::Any(sieves) => {
                let mut passed: Vec<_> = sieves.iter().flat_map(|sieve| sieve.narrow(block, indexes)).collect();
                // A stable sort merges the sorted runs.
                passed.sort();
                passed.dedup();
                passed
            }
        }
    }
}

fn containing(block: &Block<'_>, needle: &str, mut indexes: &[usize]) -> Vec<usize> {
    /// With more text than this for each record in play, most of it is not theirs.
    const DENSE_BYTES_MAX: usize = 1000;
    let (finder, text) = (Finder::new(needle), block.text.as_bytes());
    let bytes = |index: usize| block.frames[index].start as usize..block.frames[index].end as usize;
    if indexes.len() * DENSE_BYTES_MAX < text.len() {
        return indexes.iter().copied().filter(|&index| finder.find(&text[bytes(index)]).is_some()).collect();
    }
    // One search runs across the records, from hit to hit.
    let mut found = Vec::new();
    while let Some(from) = indexes.first().map(|&index| bytes(index).start)
        && let Some(hit) = finder.find(&text[from..]).map(|at| from + at)
    {
        let (passed, rest) = indexes.split_at(indexes.iter().take_while(|&&index| bytes(index).start <= hit).count());
        found.extend(passed.last().filter(|&&index| hit + needle.len() <= bytes(index).end));
        indexes = rest;
    }
    found
}
