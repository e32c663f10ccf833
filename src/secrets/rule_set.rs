//! Runs a table of rules over a text.
//!
//! Most records have no secret, so a search for literal clues comes first. A rule's regular
//! expression is compiled and run only when one of its clues is there.

use std::collections::{BTreeMap, BTreeSet};
use std::iter::successors;
use std::ops::Range;
use std::sync::OnceLock;

use aho_corasick::{AhoCorasick, Input, MatchKind};
use regex::bytes::{Regex, RegexBuilder};

use super::reach::{Place, Text};

/// One kind of place in which a value stands.
pub struct Rule<Tag: 'static> {
    /// The rule applies only to a text that has one of these.
    pub clues: &'static [&'static str],
    /// Matches what leads up to the value, or else the value itself.
    pub pattern: &'static str,
    /// Given the range that the pattern matched, returns the places of the values.
    pub reach: fn(&Text<'_>, Range<usize>) -> Vec<Place>,
    pub tag: Tag,
}

/// A search is only as selective as its shortest clue, so there is one for each length below this.
const LONG_CLUE_BYTES: usize = 4;
/// Three searches for this many clues take half as long as one for 64, and a sixth as long as one for more than that.
const CLUES_PER_SEARCH: usize = 24;

pub struct RuleSet<Tag: 'static> {
    rules: &'static [Rule<Tag>],
    patterns: Vec<OnceLock<Regex>>,
    /// Each search, and for each of its clues a bit for each rule that has it.
    searches: Vec<(AhoCorasick, Vec<u32>)>,
}

impl<Tag: Copy> RuleSet<Tag> {
    pub fn new(rules: &'static [Rule<Tag>]) -> Self {
        let clues: BTreeSet<_> = rules.iter().flat_map(|rule| rule.clues).collect();
        // Of two clues that start at one place only the longer is reported, so it stands for both.
        let owners = |clue: &&&str| {
            let has_it = |rule: &Rule<Tag>| rule.clues.iter().any(|own| clue.starts_with(own));
            rules.iter().rev().fold(0, |bits, rule| bits << 1 | u32::from(has_it(rule)))
        };
        let search = |clues: &[_]| {
            let searcher = AhoCorasick::builder().match_kind(MatchKind::LeftmostLongest).build(clues);
            (searcher.expect("they are few"), clues.iter().map(owners).collect())
        };
        let mut by_length = BTreeMap::<_, Vec<_>>::new();
        clues.into_iter().for_each(|clue| by_length.entry(clue.len().min(LONG_CLUE_BYTES)).or_default().push(clue));
        let searches = by_length.values().flat_map(|clues| clues.chunks(CLUES_PER_SEARCH)).map(search).collect();
        Self { rules, patterns: rules.iter().map(|_| OnceLock::new()).collect(), searches }
    }

    /// The position of each clue, in no order, with a bit for each rule that has it.
    pub fn clues<'a>(&'a self, text: &'a str) -> impl Iterator<Item = (usize, u32)> + 'a {
        self.searches.iter().flat_map(move |(searcher, owners)| {
            let from = move |start| searcher.find(Input::new(text).range(start..));
            successors(from(0), move |clue| from(clue.start() + 1)).map(|clue| (clue.start(), owners[clue.pattern()]))
        })
    }

    /// The places that the rules find, in order. Places that overlap are joined.
    pub fn find(&self, text: &Text<'_>) -> Vec<(Place, Tag)> {
        let wanted = self.clues(text.as_str()).fold(0, |wanted, (_, owners)| wanted | owners);
        let mut places = Vec::new();
        for (index, rule) in self.rules.iter().enumerate().filter(|(index, _)| wanted >> index & 1 == 1) {
            let compile = || RegexBuilder::new(rule.pattern).unicode(false).build().expect("the patterns are tested");
            let pattern = self.patterns[index].get_or_init(compile);
            let mut next = 0;
            while let Some(found) = pattern.find_at(text.as_str().as_bytes(), next) {
                let values = (rule.reach)(text, found.range());
                // Going on after the values keeps the work linear, however they nest.
                next = values.iter().map(|place| place.range.end).fold(found.end(), usize::max);
                places.extend(values.into_iter().filter_map(|place| Some((text.within_its_string(place)?, rule.tag))));
            }
        }
        places.sort_by_key(|(place, _)| place.range.start);
        places.dedup_by(|(later, _), (earlier, _)| {
            let overlaps = later.range.start < earlier.range.end;
            earlier.range.end = earlier.range.end.max(if overlaps { later.range.end } else { 0 });
            overlaps
        });
        places
    }
}
