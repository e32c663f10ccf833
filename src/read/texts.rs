//! A search for any of a set of texts, by whichever methods suit their number and their lengths.

use std::collections::BTreeSet;
use std::sync::{Arc, OnceLock};

use aho_corasick::{AhoCorasick, AhoCorasickKind, MatchKind, packed};
use memchr::memmem::Finder;
use serde::{Deserialize, Serialize};

use super::long_texts::{LongTexts, TEXT_BYTES_MIN};

/// Up to this many texts are searched for one by one.
const SINGLE_MAX: usize = 4;
/// More passes than this are slower than one with an automaton.
const PASSES_MAX: usize = 7;
/// Vector instructions can search for up to this many texts together.
const PACKED_MAX: usize = 64;

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Texts {
    pub set: BTreeSet<String>,
    /// These are built when they are first needed.
    #[serde(skip)]
    passes: Arc<OnceLock<Vec<Pass>>>,
}

/// One pass over a haystack, in search of some of the texts.
enum Pass {
    One(Box<Finder<'static>>),
    Packed(packed::Searcher),
    Long(LongTexts),
    Automaton(AhoCorasick),
}

/// A search through one haystack that only moves forward.
pub struct Search<'a> {
    passes: &'a [Pass],
    haystack: &'a [u8],
    /// For each pass, the match that it last found, or the haystack's length if there was none.
    ahead: [Option<usize>; PASSES_MAX],
}

impl Texts {
    pub fn new(set: BTreeSet<String>) -> Self {
        Self { set, passes: Arc::default() }
    }

    pub fn search<'a>(&'a self, haystack: &'a [u8]) -> Search<'a> {
        Search { passes: self.passes(), haystack, ahead: [None; PASSES_MAX] }
    }

    /// Whether `haystack` has any of the texts. It stops at the first pass that finds one.
    pub fn any_in(&self, haystack: impl AsRef<[u8]>) -> bool {
        self.passes().iter().any(|pass| pass.find(haystack.as_ref()).is_some())
    }

    fn passes(&self) -> &[Pass] {
        self.passes.get_or_init(|| self.plan_passes())
    }

    fn plan_passes(&self) -> Vec<Pass> {
        if self.set.len() <= SINGLE_MAX {
            return self.set.iter().map(|text| Pass::One(Box::new(Finder::new(text).into_owned()))).collect();
        }
        let is_long = |text: &&String| self.set.len() > PACKED_MAX && text.len() >= TEXT_BYTES_MIN;
        let (long, others): (Vec<_>, Vec<_>) = self.set.iter().partition(is_long);
        // One very short text would slow the search for all the others.
        let (tiny, short): (Vec<_>, Vec<_>) = others.into_iter().partition(|text| text.len() < 3);
        let long = (!long.is_empty()).then(|| Pass::Long(LongTexts::new(long)));
        let is_divided = (PACKED_MAX + 1..=(PASSES_MAX - 2) * PACKED_MAX / 2).contains(&short.len());
        let groups = short.chunks(if is_divided { PACKED_MAX / 2 } else { usize::MAX }).chain(tiny.chunks(usize::MAX));
        long.into_iter().chain(groups.map(Pass::of)).collect()
    }
}

impl Pass {
    fn of(texts: &[&String]) -> Self {
        let automaton = || {
            let mut builder = AhoCorasick::builder();
            builder.kind(Some(AhoCorasickKind::DFA)).match_kind(MatchKind::LeftmostFirst);
            Self::Automaton(builder.build(texts).expect("the texts are far below the automaton's limit"))
        };
        packed::Searcher::new(texts).map_or_else(automaton, Self::Packed)
    }

    #[inline]
    fn find(&self, haystack: &[u8]) -> Option<usize> {
        match self {
            Self::One(finder) => finder.find(haystack),
            Self::Packed(searcher) => Some(searcher.find(haystack)?.start()),
            Self::Long(texts) => texts.find(haystack),
            Self::Automaton(automaton) => Some(automaton.find(haystack)?.start()),
        }
    }
}

impl Search<'_> {
    /// A position within the first match at or after `from`, which must not decrease between calls.
    #[inline]
    pub fn next_from(&mut self, from: usize) -> Option<usize> {
        let rest = self.haystack.get(from..)?;
        let next = |(pass, ahead): (&Pass, &mut Option<usize>)| {
            let find = || from + pass.find(rest).unwrap_or(rest.len());
            *ahead.insert(ahead.filter(|&at| at >= from).unwrap_or_else(find))
        };
        self.passes.iter().zip(&mut self.ahead).map(next).min().filter(|&at| at < self.haystack.len())
    }
}

impl PartialEq for Texts {
    fn eq(&self, other: &Self) -> bool {
        self.set == other.set
    }
}

impl Eq for Texts {}

impl std::fmt::Debug for Texts {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.set.fmt(formatter)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_method_finds_a_text_wherever_it_stands() {
        for (count, ending) in
            [(1, " is late"), (5, " is late"), (200, " is late"), (200, " went!"), (100, "!"), (200, "!")]
        {
            let texts = Texts::new((0..count).map(|number| format!("van {number}{ending}")).collect());
            let wanted = format!("van 0{ending}");
            for at in 0..=100 {
                let haystack = format!("{}{wanted}{}", "v".repeat(at), " ".repeat(100 - at));
                let mut search = texts.search(haystack.as_bytes());
                assert!((at..at + wanted.len()).contains(&search.next_from(0).unwrap()), "{count} texts, at {at}");
                assert_eq!(search.next_from(at + wanted.len()), None);
                assert!(texts.any_in(&haystack) && !texts.any_in(&haystack[..at + wanted.len() - 1]));
            }
        }
    }
}
