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
        self.narrow(block, (0..block.frames.len()).collect())
    }

    fn narrow(&self, block: &Block<'_>, mut indexes: Vec<usize>) -> Vec<usize> {
        match self {
            Self::Everything => {}
            Self::Foreign => indexes.retain(|&index| !matches!(block.frames[index].head, Head::Klog(_))),
            Self::Contains(_) if indexes.is_empty() => {}
            Self::Contains(needle) => retain_containing(block, needle, &mut indexes),
            Self::Severity(wanted) => {
                indexes.retain(|&index| {
                    block.record(&block.frames[index]).severity().is_some_and(|its| wanted.contains(&its))
                });
            }
            Self::Between(from, until) => {
                indexes.retain(|&index| block.times[index].is_some_and(|ts| (*from..*until).contains(&ts)))
            }
            Self::All(sieves) => return sieves.iter().fold(indexes, |indexes, sieve| sieve.narrow(block, indexes)),
            Self::Any(sieves) => {
                let mut passes = vec![false; block.frames.len()];
                for sieve in sieves {
                    sieve.narrow(block, indexes.clone()).into_iter().for_each(|index| passes[index] = true);
                }
                indexes.retain(|&index| passes[index]);
            }
        }
        indexes
    }
}

fn retain_containing(block: &Block<'_>, needle: &str, indexes: &mut Vec<usize>) {
    let (finder, text) = (Finder::new(needle), block.text.as_bytes());
    // With most records in play, one search runs across them. With few, each is searched alone.
    let is_dense = indexes.len() * 1000 > text.len();
    let mut hit = None::<usize>;
    indexes.retain(|&index| {
        let (start, end) = (block.frames[index].start as usize, block.frames[index].end as usize);
        if !is_dense {
            return finder.find(&text[start..end]).is_some();
        }
        let next = hit
            .filter(|&hit| hit >= start)
            .unwrap_or_else(|| finder.find(&text[start..]).map_or(text.len() + 1, |at| start + at));
        hit = Some(next);
        next + needle.len() <= end
    });
}
