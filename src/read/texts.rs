//! A search for any of a set of texts, by whichever method suits their number.

use std::collections::BTreeSet;
use std::sync::{Arc, OnceLock};

use aho_corasick::{AhoCorasick, AhoCorasickKind, MatchKind, Span, packed};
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
    Automaton(AhoCorasick),
}

/// A search through one haystack that only moves forward.
pub struct Search<'a> {
    method: &'a Method,
    haystack: &'a [u8],
    /// For each separate pass, the match that it last found, or the haystack's length if there was none.
    ahead: [Option<usize>; SEPARATE_MAX],
}

const SEPARATE_MAX: usize = 8;

impl Texts {
    pub fn new(set: BTreeSet<String>) -> Self {
        Self { set, method: Arc::default() }
    }

    pub fn search<'a>(&'a self, haystack: &'a [u8]) -> Search<'a> {
        Search { method: self.method.get_or_init(|| self.choose_method()), haystack, ahead: [None; SEPARATE_MAX] }
    }

    fn choose_method(&self) -> Method {
        let suits_packing = self.set.len() > 3 && self.set.iter().all(|text| text.len() >= 3);
        if let Some(searcher) = suits_packing.then(|| packed::Searcher::new(&self.set)).flatten() {
            return Method::Packed(searcher);
        }
        if self.set.len() <= SEPARATE_MAX {
            return Method::Separate(self.set.iter().map(|text| Finder::new(text).into_owned()).collect());
        }
        let mut builder = AhoCorasick::builder();
        builder.kind(Some(AhoCorasickKind::DFA)).match_kind(MatchKind::LeftmostFirst);
        Method::Automaton(builder.build(&self.set).expect("the texts are far below the automaton's limit"))
    }
}

impl Search<'_> {
    /// Where the first match at or after `from` starts. `from` must not decrease between calls.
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
            Method::Automaton(automaton) => Some(from + automaton.find(rest)?.start()),
        }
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
