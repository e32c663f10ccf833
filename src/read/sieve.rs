//! Prefilters: cheap tests on a record's bytes that rule it out before any row is built.
//!
//! A sieve may pass records that the query will drop. It must never drop one that the query keeps.

use std::borrow::Cow;
use std::collections::BTreeSet;
use std::ops::Range;

use serde::{Deserialize, Serialize};

use super::block::Block;
use super::texts::Texts;
use crate::klog::format::Format;
use crate::klog::frame::Head;
use crate::klog::header::Severity;
use crate::klog::time::Micros;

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
    /// The record is not an audit event in the API server's own spelling.
    NoAuditEvent,
    /// Of the records that get this far, the first audit event of each stream in each block. Beside a narrower
    /// sieve, it shows that a stream has audit events at all.
    FirstAuditEvent,
    /// The time is at or after the first moment and before the second.
    Between(Micros, Micros),
    /// The record has one of these ids.
    Ids(BTreeSet<i64>),
    /// The record's id is in this range.
    IdsIn(Range<i64>),
    All(Vec<Sieve>),
    Any(Vec<Sieve>),
}

impl Sieve {
    pub fn containing_any(texts: &[impl AsRef<str>]) -> Self {
        Self::Contains(Texts::new(texts.iter().map(|text| text.as_ref().to_owned()).collect()))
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
                Self::Contains(more) => texts.extend(more.set),
                Self::Ids(more) => ids.extend(more),
                _ if others.contains(&sieve) => {}
                _ => others.push(sieve),
            }
        }
        if texts.iter().map(String::len).sum::<usize>() > TEXT_BYTES_MAX {
            return Self::Everything;
        }
        others.extend((!texts.is_empty()).then(|| Self::Contains(Texts::new(texts))));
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
            (Self::Contains(own), Self::Contains(others)) => own.set.is_subset(&others.set),
            (Self::Severity(own), Self::Severity(others)) => own.iter().all(|severity| others.contains(severity)),
            (Self::Between(from, until), Self::Between(first, last)) => first <= from && until <= last,
            _ => self == other,
        }
    }

    /// Whether a record with an id in this range could pass.
    pub fn may_pass(&self, range: &Range<i64>) -> bool {
        match self {
            Self::Ids(ids) => ids.range(range.clone()).next().is_some(),
            Self::IdsIn(ids) => ids.start.max(range.start) < ids.end.min(range.end),
            Self::All(sieves) => sieves.iter().all(|sieve| sieve.may_pass(range)),
            Self::Any(sieves) => sieves.iter().any(|sieve| sieve.may_pass(range)),
            _ => true,
        }
    }

    /// Whether it does nothing but search for texts.
    pub fn is_search(&self) -> bool {
        match self {
            Self::Contains(_) => true,
            Self::All(sieves) | Self::Any(sieves) => sieves.iter().all(Self::is_search),
            _ => false,
        }
    }

    pub fn needs_times(&self) -> bool {
        match self {
            Self::Between(..) => true,
            Self::All(sieves) | Self::Any(sieves) => sieves.iter().any(Self::needs_times),
            _ => false,
        }
    }

    /// Sets of texts. Every record that passes contains at least one text of each set.
    pub fn required_texts(&self) -> Vec<Cow<'_, Texts>> {
        /// The union for `Any` is built again for each block, so it must be small.
        const UNION_MAX: usize = 64;
        match self {
            Self::Contains(texts) => vec![Cow::Borrowed(texts)],
            Self::All(sieves) => sieves.iter().flat_map(Self::required_texts).collect(),
            Self::Any(sieves) => {
                let mut union = BTreeSet::new();
                for sieve in sieves {
                    match sieve.required_texts().pop() {
                        Some(texts) if union.len() + texts.set.len() <= UNION_MAX => union.extend(texts.set.clone()),
                        _ => return Vec::new(),
                    }
                }
                vec![Cow::Owned(Texts::new(union))]
            }
            _ => Vec::new(),
        }
    }

    /// The indexes of the frames that pass.
    pub fn select(&self, block: &Block<'_>) -> Vec<usize> {
        let mut indexes = Vec::from_iter(0..block.frames.len());
        self.narrow(block, &mut indexes);
        indexes
    }

    /// Removes from `indexes`, which are in order, those that fail.
    fn narrow(&self, block: &Block<'_>, indexes: &mut Vec<usize>) {
        let frames = &block.frames[..];
        match self {
            Self::Everything => {}
            Self::Contains(texts) => keep_containing(block, indexes, texts),
            Self::Ids(ids) => keep(indexes, |index| ids.contains(&frames[index].id)),
            Self::IdsIn(ids) => keep(indexes, |index| ids.contains(&frames[index].id)),
            Self::FirstAuditEvent => {
                let mut streams = BTreeSet::new();
                keep(indexes, |index| {
                    let frame = &frames[index];
                    !streams.contains(&frame.stream)
                        && block.record(frame).format() == Format::Audit
                        && streams.insert(frame.stream)
                });
            }
            Self::Foreign => keep(indexes, |index| !matches!(frames[index].head, Head::Klog(_))),
            Self::NoAuditEvent => keep(indexes, |index| {
                !matches!(frames[index].head, Head::Json) || !block.record(&frames[index]).is_usual_audit_event()
            }),
            Self::Severity(wanted) => {
                let is_wanted = Severity::ALL.map(|severity| wanted.contains(&severity));
                keep(indexes, |index| match frames[index].head {
                    Head::Klog(header) => is_wanted[header.severity as usize],
                    _ => block.record(&frames[index]).severity().is_some_and(|its| is_wanted[its as usize]),
                });
            }
            Self::Between(from, until) => {
                keep(indexes, |index| block.times[index].is_some_and(|ts| (*from..*until).contains(&ts)));
            }
            Self::All(sieves) => sieves.iter().for_each(|sieve| sieve.narrow(block, indexes)),
            Self::Any(sieves) => {
                let mut has_passed = vec![false; frames.len()];
                for sieve in sieves {
                    // A record that has passed one sieve is not put to the others.
                    let mut left = indexes.clone();
                    keep(&mut left, |index| !has_passed[index]);
                    sieve.narrow(block, &mut left);
                    left.into_iter().for_each(|index| has_passed[index] = true);
                }
                keep(indexes, |index| has_passed[index]);
            }
        }
    }
}

/// Like [`Vec::retain`], with no branch that depends on the test. Which records pass is hard for a processor to predict.
#[inline]
fn keep(indexes: &mut Vec<usize>, mut passes: impl FnMut(usize) -> bool) {
    let mut kept = 0;
    for at in 0..indexes.len() {
        let index = indexes[at];
        indexes[kept] = index;
        kept += usize::from(passes(index));
    }
    indexes.truncate(kept);
}

/// Keeps those of `indexes` whose records contain one of `texts`.
fn keep_containing(block: &Block<'_>, indexes: &mut Vec<usize>, texts: &Texts) {
    /// If the block has more bytes than this for each candidate, most of its text belongs to other records.
    const DENSE_BYTES_MAX: usize = 1000;
    let text = block.text.as_bytes();
    let bytes = |index: usize| block.frames[index].start as usize..block.frames[index].end as usize;
    if indexes.len() * DENSE_BYTES_MAX < text.len() {
        return keep(indexes, |index| texts.any_in(&text[bytes(index)]));
    }
    // One search runs across the records, from match to match.
    let mut search = texts.search(text);
    let (mut found, mut rest) = (Vec::new(), &indexes[..]);
    while let Some(from) = rest.first().map(|&index| bytes(index).start)
        && let Some(start) = search.next_from(from)
    {
        let passed;
        (passed, rest) = rest.split_at(rest.iter().take_while(|&&index| bytes(index).start <= start).count());
        found.extend(passed.last().filter(|&&index| start < bytes(index).end));
    }
    *indexes = found;
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn rows_that_passed_one_filter_serve_only_a_narrower_one() {
        let text = |text: &str| Sieve::containing_any(&[text]);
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
