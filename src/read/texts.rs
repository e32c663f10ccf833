//! A search for any of a set of texts, by whichever method suits their number.

use std::collections::BTreeSet;
use std::sync::{Arc, OnceLock};

use aho_corasick::automaton::Automaton;
use aho_corasick::dfa::DFA;
use aho_corasick::{Anchored, Input, Span, packed};
use memchr::memmem::Finder;
use serde::{Deserialize, Serialize};

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Texts {
    pub set: BTreeSet<String>,
    /// This is built when it is first needed.
    #[serde(skip)]
    method: Arc<OnceLock<Method>>,
}

enum Method {
    /// One pass for each text.
    Separate(Vec<Finder<'static>>),
    /// One pass with vector instructions, for up to some dozens of texts that are not very short.
    Packed(packed::Searcher),
    Automaton(DFA),
}

/// A search through one haystack that only moves forward.
pub struct Search<'a> {
    method: &'a Method,
    haystack: &'a [u8],
    /// For each separate pass, the match that it last found, or the haystack's length if there was none.
    ahead: [Option<usize>; SEPARATE_MAX],
    /// For an automaton, the last byte of every match, in order.
    matches: Option<Vec<usize>>,
}

const SEPARATE_MAX: usize = 8;

impl Texts {
    pub fn new(set: BTreeSet<String>) -> Self {
        Self { set, method: Arc::default() }
    }

    pub fn search<'a>(&'a self, haystack: &'a [u8]) -> Search<'a> {
        Search {
            method: self.method.get_or_init(|| self.choose_method()),
            haystack,
            ahead: [None; SEPARATE_MAX],
            matches: None,
        }
    }

    fn choose_method(&self) -> Method {
        let suits_packing = self.set.len() > 3 && self.set.iter().all(|text| text.len() >= 3);
        if let Some(searcher) = suits_packing.then(|| packed::Searcher::new(&self.set)).flatten() {
            return Method::Packed(searcher);
        }
        if self.set.len() <= SEPARATE_MAX {
            return Method::Separate(self.set.iter().map(|text| Finder::new(text).into_owned()).collect());
        }
        let automaton = DFA::builder().prefilter(false).build(&self.set);
        Method::Automaton(automaton.expect("the texts are far below the automaton's limit"))
    }
}

impl Search<'_> {
    /// A position within the first match at or after `from`. `from` must not decrease between calls.
    #[inline]
    pub fn next_from(&mut self, from: usize) -> Option<usize> {
        let rest = self.haystack.get(from..)?;
        match self.method {
            Method::Separate(finders) => {
                let next = |(finder, ahead): (&Finder<'_>, &mut Option<usize>)| {
                    let find = || from + finder.find(rest).unwrap_or(rest.len());
                    *ahead.insert(ahead.filter(|&at| at >= from).unwrap_or_else(find))
                };
                finders.iter().zip(&mut self.ahead).map(next).min().filter(|&at| at < self.haystack.len())
            }
            Method::Packed(searcher) => {
                Some(searcher.find_in(self.haystack, Span::from(from..self.haystack.len()))?.start())
            }
            Method::Automaton(automaton) if self.haystack.len() < LANES * LANE_BYTES_MIN => {
                Some(from + automaton.try_find(&Input::new(rest)).ok()??.start())
            }
            Method::Automaton(automaton) => {
                let matches = self.matches.get_or_insert_with(|| all_matches(automaton, self.haystack));
                matches.get(matches.partition_point(|&at| at < from)).copied()
            }
        }
    }
}

const LANES: usize = 8;
const LANE_BYTES_MIN: usize = 512;

/// Finds the last byte of every match.
///
/// Each step of an automaton waits for the load of the step before. Running it on several parts of
/// the haystack at once fills those waits, and is several times as fast.
fn all_matches(automaton: &DFA, haystack: &[u8]) -> Vec<usize> {
    let overlap = automaton.max_pattern_len();
    let length = (haystack.len().div_ceil(LANES) + overlap).min(haystack.len());
    let starts: [_; LANES] =
        std::array::from_fn(|lane| (lane * length.saturating_sub(overlap)).min(haystack.len() - length));
    let lanes = starts.map(|start| &haystack[start..start + length]);
    let mut states = [automaton.start_state(Anchored::No).expect("it is built for such searches"); LANES];
    let mut matches = Vec::new();
    for at in 0..length {
        for ((state, lane), start) in states.iter_mut().zip(lanes).zip(starts) {
            *state = automaton.next_state(Anchored::No, *state, lane[at]);
            if automaton.is_special(*state) {
                matches.push(start + at);
            }
        }
    }
    matches.sort_unstable();
    matches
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
        for count in [1, 5, 200] {
            let texts = Texts::new((0..count).map(|number| format!("van {number} is late")).collect());
            for at in (0..4200).step_by(7) {
                let haystack = format!("{}van 0 is late{}", "v".repeat(at), " ".repeat(4200 - at));
                let mut search = texts.search(haystack.as_bytes());
                assert!((at..at + 13).contains(&search.next_from(0).unwrap()), "{count} texts, at {at}");
                assert_eq!(search.next_from(at + 13), None);
            }
        }
    }
}
