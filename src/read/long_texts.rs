//! A search for hundreds of long texts at once, which looks at only every fourth position.
//!
//! The diagnosis searches whole logs for the texts of all its checks. An automaton takes a step for
//! every byte, and spent a third of a report's time on that. Here each text is known by four of its
//! eight-byte words that start at neighbouring offsets. Wherever the text stands, one of those four
//! starts at a position that is looked at.

use foldhash::HashMap;

const WORD_BYTES: usize = 8;
const STRIDE: usize = 4;
const ROUND_BYTES: usize = 8 * STRIDE;
const HASH_BITS: u32 = 18;
/// A shorter text does not have four words.
pub const TEXT_BYTES_MIN: usize = WORD_BYTES + STRIDE - 1;

pub struct LongTexts {
    /// Whether any of the words has this hash. It rules out nearly every position.
    is_known: Box<[bool; 1 << HASH_BITS]>,
    /// The texts that are known by each word, with the word's offset in them.
    by_word: HashMap<[u8; WORD_BYTES], Vec<(usize, String)>>,
}

impl LongTexts {
    /// Each text must have at least [`TEXT_BYTES_MIN`] bytes.
    pub fn new<'a>(texts: impl IntoIterator<Item = &'a String>) -> Self {
        let mut search = Self {
            is_known: vec![false; 1 << HASH_BITS].try_into().expect("the lengths agree"),
            by_word: HashMap::default(),
        };
        for text in texts {
            // Many texts start or end alike, so the words are taken from the middle.
            let words = text.as_bytes().array_windows().enumerate().skip((text.len() - TEXT_BYTES_MIN) / 2);
            for (offset, word) in words.take(STRIDE) {
                search.is_known[hash(word)] = true;
                search.by_word.entry(*word).or_default().push((offset, text.clone()));
            }
        }
        search
    }

    /// A position within the first match.
    pub fn find(&self, haystack: &[u8]) -> Option<usize> {
        let matches = |at, word: &_| self.is_known[hash(word)] && self.matches_at(haystack, at, word);
        let mut rest = haystack;
        // A round of several words has one check of the bounds.
        while let Some(round) = rest.first_chunk::<{ ROUND_BYTES + WORD_BYTES }>() {
            let start = haystack.len() - rest.len();
            for at in (0..ROUND_BYTES).step_by(STRIDE) {
                if matches(start + at, round[at..].first_chunk()?) {
                    return Some(start + at);
                }
            }
            rest = &rest[ROUND_BYTES..];
        }
        let mut last_words = (haystack.len() - rest.len()..).zip(rest.array_windows()).step_by(STRIDE);
        last_words.find_map(|(at, word)| matches(at, word).then_some(at))
    }

    #[cold]
    fn matches_at(&self, haystack: &[u8], at: usize, word: &[u8; WORD_BYTES]) -> bool {
        let stands_here =
            |(offset, text): &(usize, String)| at >= *offset && haystack[at - offset..].starts_with(text.as_bytes());
        self.by_word.get(word).is_some_and(|texts| texts.iter().any(stands_here))
    }
}

#[inline]
fn hash(word: &[u8; WORD_BYTES]) -> usize {
    (u64::from_le_bytes(*word).wrapping_mul(0x9e37_79b9_7f4a_7c15) >> (u64::BITS - HASH_BITS)) as usize
}
