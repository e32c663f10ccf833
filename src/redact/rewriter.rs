//! Puts the stand-ins into a text, and finds any name that is left in one.

use std::cmp::Reverse;
use std::collections::HashMap;
use std::ops::Range;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use aho_corasick::{AhoCorasick, MatchKind};
use foldhash::fast::RandomState;

use super::draft::Draft;
use super::entry::Entry;
use super::find::{Found, Syntax, What, find};
use super::kind::{Certainty, Kind, REMOVED, Removal, Removals};
use super::search::Search;
use super::unknown::is_everyday;
use super::unknown::{each_unknown, is_number};
use crate::error::{Error, Result};
use crate::secrets::Decoded;

/// A word of `--also` of this length is replaced even inside another word.
const INSIDE_BYTES_MIN: usize = 4;
/// No stand-in is longer than this.
const STAND_IN_BYTES_MAX: usize = 80;

pub struct Rewriter<'e> {
    entries: &'e [Entry],
    ids: HashMap<&'e str, u32, RandomState>,
    /// The names that are replaced wherever they stand.
    anywhere: Search,
    /// The longer words of `--also`, with the id of each.
    inside: Option<(AhoCorasick, Vec<u32>)>,
    /// Built only if the output seems to have a name left in it.
    stand_ins: OnceLock<Search>,
    is_used: Vec<AtomicBool>,
}

enum Edit {
    Remove(Removal, &'static str),
    Replace(u32),
    Keep,
}

impl<'e> Rewriter<'e> {
    pub fn new(entries: &'e [Entry], also: &[String]) -> Result<Self> {
        let numbered = || (0..).zip(entries);
        let is_also = |entry: &Entry| entry.kind == Kind::Also || also.iter().any(|word| *word == *entry.name);
        let is_telling = |entry: &Entry| is_also(entry) || entry.kind == Kind::Address || !is_everyday(&entry.name);
        let (inside_ids, words): (Vec<_>, Vec<_>) = numbered()
            .filter(|(_, entry)| is_also(entry) && entry.name.len() >= INSIDE_BYTES_MIN)
            .map(|(id, entry)| (id, &*entry.name))
            .unzip();
        let searcher =
            AhoCorasick::builder().ascii_case_insensitive(true).match_kind(MatchKind::LeftmostLongest).build(words);
        let searcher = searcher.map_err(|error| Error::usage(format!("the words of --also are too many: {error}")))?;
        Ok(Self {
            entries,
            ids: numbered().map(|(id, entry)| (&*entry.name, id)).collect(),
            anywhere: Search::new(
                numbered().filter(|(_, entry)| is_telling(entry)).map(|(id, entry)| (id, &*entry.name)),
            ),
            inside: (!inside_ids.is_empty()).then_some((searcher, inside_ids)),
            stand_ins: OnceLock::new(),
            is_used: entries.iter().map(|_| AtomicBool::new(false)).collect(),
        })
    }

    /// Redacts `raw`. What is not replaced keeps its escapes as they were written.
    pub fn rewrite(&self, raw: &str, syntax: Syntax, removals: &mut Removals) -> Draft {
        let mut output = Draft::default();
        let decoded = Decoded::new(raw);
        let text = &*decoded.text;
        let mut edits: Vec<_> = find(&decoded, syntax).into_iter().filter_map(|found| self.edit(text, found)).collect();
        let typed = edits.len();
        let is_json = matches!(syntax, Syntax::Json | Syntax::Audit(_));
        self.each_name(text, |range, id| {
            // A name with a quote in it must not take the quote that ends a string.
            let ends_string = |(at, _): (usize, &str)| is_json && decoded.depth(range.start + at) == 0;
            if !text[range.clone()].match_indices('"').any(ends_string)
                && !edits[..typed.min(32)].iter().any(|(found, _)| *found == range)
            {
                let exact = self.ids.get(&text[range.clone()]);
                edits.push((range, Edit::Replace(*exact.unwrap_or(&id))));
            }
        });
        edits.sort_by_key(|(range, edit)| (range.start, Reverse(range.end), !matches!(edit, Edit::Remove(..))));
        let mut done = 0;
        for (range, edit) in edits {
            if range.end <= done {
                continue;
            }
            // Where two overlap, the second replaces what the first left of it.
            let start = range.start.max(done);
            push_known(&decoded, done..start, is_json, &mut output);
            done = range.end;
            match edit {
                Edit::Remove(removal, with) => {
                    removals.count(removal);
                    output.push(with);
                }
                Edit::Replace(id) => self.push_stand_in(id, &text[done..], &mut output),
                Edit::Keep => output.push(decoded.raw_text(start..done)),
            }
        }
        push_known(&decoded, done..text.len(), is_json, &mut output);
        output
    }

    /// For the name of a file or a stream, whose words have all been learnt.
    pub fn rewritten(&self, raw: &str, syntax: Syntax) -> String {
        self.rewrite(raw, syntax, &mut Removals::default()).finish(|_, text| text.push_str(REMOVED))
    }

    fn edit(&self, text: &str, Found { range, what }: Found) -> Option<(Range<usize>, Edit)> {
        let (kind, certainty) = match what {
            What::Removed(removal, with) => return Some((range, Edit::Remove(removal, with))),
            What::Kept => return Some((range, Edit::Keep)),
            What::Name(kind, certainty) => (kind, certainty),
        };
        let name = &text[range.clone()];
        let id = *self.ids.get(name)?;
        // With a namespace called `etcd`, the check that is named `etcd` is still Kubernetes' own.
        let is_same_kind = || (self.entries[id as usize].kind == Kind::Namespace) == (kind == Kind::Namespace);
        (certainty == Certainty::Sure || is_same_kind() || !is_everyday(name)).then_some((range, Edit::Replace(id)))
    }

    fn push_stand_in(&self, id: u32, after: &str, output: &mut Draft) {
        let (entry, is_used) = (&self.entries[id as usize], &self.is_used[id as usize]);
        if entry.kind != Kind::Id && !is_used.load(Relaxed) {
            is_used.store(true, Relaxed);
        }
        output.push(&entry.stand_in);
        // A digit that follows must not read as part of the stand-in's number.
        if after.starts_with(|next: char| next.is_ascii_digit()) {
            output.push("-");
        }
    }

    /// Calls `visit` with each name that is replaced wherever it stands, but not in a source file's name.
    fn each_name(&self, text: &str, mut visit: impl FnMut(Range<usize>, u32)) {
        self.anywhere.each(text, |range, id| {
            let rest = text.as_bytes()[range.end..].iter().take(64);
            let file_end = range.end + rest.take_while(|&&byte| byte.is_ascii_alphanumeric() || byte == b'_').count();
            if !text[file_end..].starts_with(".go:") && !text[range.clone()].contains('\n') {
                visit(range, id);
            }
        });
        if let Some((searcher, ids)) = &self.inside {
            searcher.find_iter(text).for_each(|found| visit(found.range(), ids[found.pattern()]));
        }
    }

    /// The first name that is left in text that was redacted.
    pub fn find_left(&self, raw: &str) -> Option<&'e Entry> {
        let text = Decoded::new(raw).text;
        let mut left = None;
        self.each_name(&text, |range, id| {
            if left.is_none() && self.entries[id as usize].kind != Kind::Id && !self.overlaps_stand_in(&text, range) {
                left = Some(&self.entries[id as usize]);
            }
        });
        left
    }

    /// A stand-in and the text beside it can spell a name by chance, as `etcd-node-3` does `etcd-node`.
    fn overlaps_stand_in(&self, text: &str, name: Range<usize>) -> bool {
        let stand_ins =
            self.stand_ins.get_or_init(|| Search::new(self.entries.iter().map(|entry| (0, &*entry.stand_in))));
        let start = text.floor_char_boundary(name.start.saturating_sub(STAND_IN_BYTES_MAX));
        let around = &text[start..text.floor_char_boundary(name.end + STAND_IN_BYTES_MAX)];
        let is_unknown_word = |(at, prefix): (usize, &str)| {
            let digits = around[at + prefix.len()..].bytes().take_while(u8::is_ascii_digit).count();
            digits > 0 && start + at < name.end && name.start < start + at + prefix.len() + digits
        };
        let mut overlaps = around.match_indices(Kind::Word.prefix()).any(is_unknown_word);
        stand_ins.each(around, |range, _| overlaps |= start + range.start < name.end && name.start < start + range.end);
        overlaps
    }

    /// The kind of each name that was replaced at least once.
    pub fn used(&self) -> impl Iterator<Item = Kind> {
        self.entries.iter().zip(&self.is_used).filter(|(_, is_used)| is_used.load(Relaxed)).map(|(entry, _)| entry.kind)
    }
}

/// Adds text in which nothing was recognised. Only its known words stay.
fn push_known(decoded: &Decoded<'_>, range: Range<usize>, is_json: bool, output: &mut Draft) {
    let text = &*decoded.text;
    let mut copied = range.start;
    each_unknown(text, range.clone(), |word| {
        let before = text[..word.start].strip_suffix('-').unwrap_or(&text[..word.start]);
        let is_bare = || {
            before.trim_ascii_end().ends_with([':', '[', ','])
                && text[word.end..].trim_ascii_start().starts_with([',', '}', ']'])
        };
        // A stand-in would break the JSON where a number has no quotes.
        if is_json && is_number(&text[word.clone()]) && is_bare() {
            output.push(decoded.raw_text(copied..before.len().max(copied)));
            output.push("null");
        } else {
            output.push(decoded.raw_text(copied..word.start));
            output.push_unknown(&text[word.clone()]);
        }
        copied = word.end;
    });
    output.push(decoded.raw_text(copied..range.end));
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;
    use crate::redact::learnt::Learnt;
    use crate::redact::stand_ins::assign;
    use crate::secrets::tests::awkward_text;

    fn redacted(text: &str, syntax: Syntax) -> String {
        let mut learnt = Learnt::default();
        learnt.add_text(text, syntax, 0, 0);
        let mut entries = Vec::new();
        assign(&mut entries, learnt.finish()).unwrap();
        let rewriter = Rewriter::new(&entries, &[]).unwrap();
        let output = rewriter.rewritten(text, syntax);
        assert!(rewriter.find_left(&output).is_none(), "{output}");
        output
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(7), failure_persistence: None, ..ProptestConfig::default() })]

        #[test]
        fn any_text_is_redacted_and_json_stays_json(text in awkward_text()) {
            for syntax in [Syntax::Message, Syntax::Pairs, Syntax::Json, Syntax::Label, Syntax::FilePath] {
                redacted(&text, syntax);
            }
            let record = serde_json::json!({"msg": text, "user": text, "obj": {text.clone(): [text]}, "v": 2});
            let output = redacted(&record.to_string(), Syntax::Json);
            let parsed = serde_json::from_str::<serde_json::Value>(&output);
            prop_assert!(parsed.is_ok_and(|parsed| parsed["v"] == 2), "{output}");
        }
    }

    #[test]
    fn a_name_that_is_left_is_found_in_any_spelling_but_not_in_a_stand_in() {
        let entry =
            |name: &str, stand_in: &str| Entry { kind: Kind::Node, name: name.into(), stand_in: stand_in.into() };
        let entries = [entry("jo@acme.io", "node-1"), entry("etcd-node", "node-2")];
        let rewriter = Rewriter::new(&entries, &[]).unwrap();
        assert_eq!(&*rewriter.find_left("GET /?who=JO%40acme.io").unwrap().stand_in, "node-1");
        assert!(rewriter.find_left("pod etcd-node-1").is_none());
    }
}
