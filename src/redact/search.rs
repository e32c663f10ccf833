//! Finds any of up to a million names in a text, as whole words and in either case.
//!
//! An automaton for so many names would take gigabytes. Here the first three bytes at the start of a
//! word give the lengths of the names that start so, and each of those is one lookup in a hash map.

use std::collections::HashMap;
use std::ops::Range;

use foldhash::fast::RandomState;

/// A shorter name is not searched for.
const PREFIX_BYTES: usize = 3;
/// A name of this length is also found where digits or a capital letter join it to other text.
const JOINED_BYTES_MIN: usize = 5;
const PREFIXES: usize = 1 << (6 * PREFIX_BYTES);
/// Six bits for each byte, which are the same in either case and differ between letters and digits.
const CODES: [u8; 256] = {
    let (mut codes, mut index) = ([0; 256], 0);
    while index < codes.len() {
        let byte = fold(index as u8);
        codes[index] = (byte ^ (byte >> 1 & 32)) & 63;
        index += 1;
    }
    codes
};
const LENGTH_BITS: usize = u64::BITS as usize;

#[derive(Debug)]
pub struct Search {
    /// For each prefix, a bit for each length modulo 64.
    lengths: Box<[u64]>,
    longest: usize,
    ids: HashMap<Box<[u8]>, u32, RandomState>,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Edge {
    /// Within a run of letters or of digits.
    None,
    /// Between letters and digits, or before a capital.
    Joint,
    Word,
}

impl Search {
    /// Of names that differ only in case, the first is found.
    pub fn new<'n>(names: impl Iterator<Item = (u32, &'n str)>) -> Self {
        let mut search = Self { lengths: vec![0; PREFIXES].into(), longest: 0, ids: HashMap::default() };
        for (id, name) in names.filter(|(_, name)| name.len() >= PREFIX_BYTES) {
            let folded: Box<[u8]> = name.bytes().map(fold).collect();
            search.lengths[prefix(&folded)] |= 1 << (folded.len() % LENGTH_BITS);
            search.longest = search.longest.max(folded.len());
            search.ids.entry(folded).or_insert(id);
        }
        search
    }

    /// Calls `visit` with the place and the id of each name, from the left and the longest first.
    pub fn each(&self, text: &str, mut visit: impl FnMut(Range<usize>, u32)) {
        let bytes = text.as_bytes();
        let mut folded = Vec::new();
        let (mut index, mut end, mut done) = (0, 0, 0);
        // Every byte of a log passes through here twice, so the prefix is updated and not recomputed.
        while end < bytes.len() {
            index = (index << 6 | CODES[bytes[end] as usize] as usize) % PREFIXES;
            end += 1;
            let lengths = self.lengths[index];
            if lengths != 0
                && end >= done + PREFIX_BYTES
                && let Some((name, id)) = self.longest_at(bytes, end - PREFIX_BYTES, lengths, &mut folded)
            {
                done = name.end;
                visit(name, id);
            }
        }
    }

    fn longest_at(
        &self,
        bytes: &[u8],
        start: usize,
        lengths: u64,
        folded: &mut Vec<u8>,
    ) -> Option<(Range<usize>, u32)> {
        let first = edge(bytes, start);
        if first == Edge::None {
            return None;
        }
        folded.clear();
        let room = self.longest.min(bytes.len() - start);
        for base in (0..=room / LENGTH_BITS).rev().map(|turn| turn * LENGTH_BITS) {
            let mut left = lengths;
            while let Some(bit) = left.checked_ilog2() {
                left ^= 1 << bit;
                let end = start + base + bit as usize;
                let Some(name) = bytes.get(start..end) else { continue };
                let stands_alone = match first.min(edge(bytes, end)) {
                    Edge::None => false,
                    Edge::Joint => name.len() >= JOINED_BYTES_MIN && !name.iter().all(u8::is_ascii_hexdigit),
                    Edge::Word => true,
                };
                if !stands_alone {
                    continue;
                }
                // The longest is tried first, so this folds the text once.
                if folded.is_empty() {
                    folded.extend(name.iter().copied().map(fold));
                }
                if let Some(&id) = self.ids.get(&folded[..name.len()]) {
                    return Some((start..end, id));
                }
            }
        }
        None
    }
}

/// A query writes a space as `+`.
const fn fold(byte: u8) -> u8 {
    if byte == b'+' { b' ' } else { byte.to_ascii_lowercase() }
}

fn prefix(bytes: &[u8]) -> usize {
    bytes[..PREFIX_BYTES].iter().fold(0, |index, &byte| index << 6 | usize::from(CODES[usize::from(byte)]))
}

fn edge(bytes: &[u8], at: usize) -> Edge {
    let (Some(before), Some(after)) = (bytes.get(at.wrapping_sub(1)), bytes.get(at)) else { return Edge::Word };
    let follows_escape = || matches!(bytes[..at], [.., b'\\', b'n' | b't' | b'r']);
    let starts_hump = || before.is_ascii_lowercase() || bytes.get(at + 1).is_some_and(u8::is_ascii_lowercase);
    if !before.is_ascii_alphanumeric() || !after.is_ascii_alphanumeric() || follows_escape() {
        Edge::Word
    } else if before.is_ascii_digit() != after.is_ascii_digit() || after.is_ascii_uppercase() && starts_hump() {
        Edge::Joint
    } else {
        Edge::None
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn found(names: &[&str], text: &str) -> Vec<String> {
        let mut found = Vec::new();
        Search::new((0..).zip(names.iter().copied())).each(text, |range, _| found.push(text[range].to_owned()));
        found
    }

    #[test]
    fn a_name_is_found_as_a_word_and_the_longest_wins() {
        let names = ["web", "web-1", "Jane Doe"];
        assert_eq!(found(&names, r"webhook web-12 web-1_x \nWEB jane+doe"), ["web", "web-1", "WEB", "jane+doe"]);
    }

    #[test]
    fn only_a_long_name_is_found_inside_a_word() {
        assert_eq!(found(&["globex", "bob"], "myGlobexDB globex01 globexes bob1"), ["Globex", "globex"]);
    }

    #[test]
    fn a_name_may_be_longer_than_the_bits_of_a_length() {
        let long = "abc".repeat(50);
        assert_eq!(found(&[&long, &long[..22]], &format!("({long})")), [long]);
    }
}
