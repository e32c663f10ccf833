//! A search for hundreds of long texts at once, which looks at only every fourth position.
//!
//! The diagnosis searches whole logs for the texts of all its checks. An automaton takes a step for
//! every byte, and spent a third of a report's time on that. Here each text is known by four of its
//! eight-byte words that start at neighbouring offsets. Wherever the text stands, one of those four
//! starts at a position that is looked at.

use foldhash::HashMap;

const WORD_BYTES: usize = 8;
const STRIDE: usize = 4;
/// A shorter text does not have four words.
pub const TEXT_BYTES_MIN: usize = WORD_BYTES + STRIDE - 1;

pub struct LongTexts {
    /// Whether any of the words has this hash. It rules out nearly every position.
    is_known: Box<[bool; 1 << 16]>,
    /// The texts that are known by each word, with the word's offset in them.
    by_word: HashMap<[u8; WORD_BYTES], Vec<(usize, String)>>,
}

impl LongTexts {
    /// Each text must have at least [`TEXT_BYTES_MIN`] bytes.
    pub fn new<'a>(texts: impl IntoIterator<Item = &'a String>) -> Self {
        let mut search = Self { is_known: Box::new([false; 1 << 16]), by_word: HashMap::default() };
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
        let mut at = 0;
        while let Some(word) = haystack[at..].first_chunk() {
            if self.is_known[hash(word)] && self.matches_at(haystack, at, word) {
                return Some(at);
            }
            at += STRIDE;
        }
        None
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
    (u64::from_le_bytes(*word).wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 48) as usize
}
