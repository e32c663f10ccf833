//! Kubernetes' own words, and the tests that tell them from a cluster's names.
//!
//! `built_in.txt` lists the names that every cluster has, which are never replaced. `words.txt`
//! lists the words of the fixed text of messages. A name that is one of those is replaced only where
//! a name must stand, so a word that is added there is no longer replaced in free text.

use std::collections::HashSet;
use std::sync::LazyLock;

use foldhash::fast::RandomState;

use crate::klog::duration::Duration;

const BUILT_IN: &str = include_str!("built_in.txt");
const WORDS: &str = include_str!("words.txt");
const WORD_BYTES_MAX: usize = 96;

/// Words with digits in them, which would otherwise look random.
const WITH_DIGITS: &str = "k8s k3s k0s microk8s x509 x86 s390x ppc64le e2e i18n oauth2 h2c ip6tables l4lb l7lb";
const UNITS: [&str; 14] = ["", "b", "k", "m", "g", "x", "kb", "mb", "gb", "ki", "mi", "gi", "kib", "mib"];

static NAMES: LazyLock<HashSet<&str, RandomState>> = LazyLock::new(|| BUILT_IN.split_ascii_whitespace().collect());

/// Every word, and every run of words within a term such as `kube-controller-manager`.
static TERMS: LazyLock<HashSet<Box<[u8]>, RandomState>> = LazyLock::new(|| {
    let mut terms = HashSet::default();
    for term in [WORDS, BUILT_IN, WITH_DIGITS].into_iter().flat_map(str::split_ascii_whitespace) {
        let term = term.to_ascii_lowercase();
        let breaks = || term.match_indices(['-', '.', ':']).map(|(at, _)| at);
        for start in breaks().map(|at| at + 1).chain([0]) {
            let ends = breaks().chain([term.len()]).filter(|&end| end > start);
            terms.extend(ends.map(|end| term.as_bytes()[start..end].into()));
        }
    }
    terms
});

/// Whether every cluster has this name.
pub fn is_built_in(name: &str) -> bool {
    NAMES.contains(name)
}

/// Whether `name` could be part of any message, so that finding it there proves nothing.
pub fn is_everyday(name: &str) -> bool {
    let is_time_or_number = || name.bytes().all(|byte| byte.is_ascii_digit() || b"-+:.TZ ".contains(&byte));
    let is_long_number = name.len() >= 9 && name.bytes().all(|byte| byte.is_ascii_digit());
    let is_phrase = || name.contains(' ') || name.bytes().all(|byte| byte.is_ascii_alphabetic());
    name.len() < 3
        || is_term(name)
        || !is_long_number && (is_time_or_number() || is_quantity(name) || is_version(name))
        || is_phrase() && !is_foreign(name)
        || !name.contains(char::is_alphanumeric)
}

/// Whether `text` has a word that is not Kubernetes' own. Numbers and hexadecimal ids are not words.
pub fn is_foreign(text: &str) -> bool {
    words(text).any(is_foreign_word)
}

/// The runs of letters and digits in `text`.
pub fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|character: char| !character.is_alphanumeric()).filter(|word| !word.is_empty())
}

pub fn is_foreign_word(word: &str) -> bool {
    let letters = word.trim_end_matches(|last: char| last.is_ascii_digit());
    let is_known = |hump: &str| hump.len() < 3 || is_term(hump);
    let is_made_of_terms = || {
        let is_alphabetic = letters.bytes().all(|byte| byte.is_ascii_alphabetic());
        // A random string falls into many short humps.
        is_alphabetic && humps(letters).all(is_known) && humps(letters).filter(|hump| hump.len() < 3).count() <= 2
    };
    !(is_hexadecimal(word) || is_term(word) || is_made_of_terms() || is_quantity(word) || is_version(word))
}

/// Whether `word` is a number or an id in hexadecimal, as opposed to a word such as `cafe`.
pub fn is_hexadecimal(word: &str) -> bool {
    let digits = word.strip_prefix("0x").unwrap_or(word);
    digits.bytes().all(|byte| byte.is_ascii_hexdigit()) && (word.len() == 4 || word.contains(char::is_numeric))
}

/// `v1` or `v2beta1`.
pub fn is_version(word: &str) -> bool {
    let Some(rest) = word.strip_prefix('v').filter(|rest| rest.starts_with(char::is_numeric)) else { return false };
    matches!(rest.trim_matches(|digit: char| digit.is_ascii_digit() || digit == '.'), "" | "alpha" | "beta")
}

/// `5s`, `12Mi`, `26T09` or `507Z`.
fn is_quantity(word: &str) -> bool {
    let unit = word.trim_matches(|digit: char| digit.is_ascii_digit());
    word.starts_with(|first: char| first.is_ascii_digit())
        && (matches!(unit, "T" | "Z")
            || UNITS.iter().any(|known| known.eq_ignore_ascii_case(unit))
            || Duration::parse(word).is_some())
}

fn is_term(text: &str) -> bool {
    let mut buffer = [0; WORD_BYTES_MAX];
    let Some(lower) = buffer.get_mut(..text.len()) else { return false };
    lower.copy_from_slice(text.as_bytes());
    lower.make_ascii_lowercase();
    TERMS.contains(&*lower)
}

/// Splits ASCII letters such as `newAPIServer` into `new`, `API` and `Server`.
pub fn humps(word: &str) -> impl Iterator<Item = &str> {
    let bytes = word.as_bytes();
    let starts_hump = move |at: usize| {
        let before_lower = bytes.get(at + 1).is_some_and(u8::is_ascii_lowercase) && &bytes[at + 1..] != b"s";
        bytes[at].is_ascii_uppercase() && (bytes[at - 1].is_ascii_lowercase() || before_lower)
    };
    let mut start = 0;
    let ends = (1..bytes.len()).filter(move |&at| starts_hump(at)).chain([bytes.len()]);
    ends.map(move |end| &word[std::mem::replace(&mut start, end)..end])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_is_everyday_if_a_message_could_hold_it_by_chance() {
        for name in ["error", "etcd", "controller-manager", "a", "404", "v1beta1", "10s", "ResponseComplete"] {
            assert!(is_everyday(name), "{name}");
        }
        for name in ["bob", "payments", "node-1", "cert-manager", "Jane Doe", "108234567890123456789", "x7k2"] {
            assert!(!is_everyday(name), "{name}");
        }
    }

    #[test]
    fn ids_and_quantities_are_not_foreign() {
        assert!(!is_foreign("sourceIPs=df11db1 took 1m5.2s at 2031-03-09T14:02:07.004Z on linux/amd64, v1beta1"));
        assert!(["acme", "web-x7k2q", "josé", "qZxKpLmW"].into_iter().all(is_foreign));
    }

    #[test]
    fn the_texts_that_the_checks_look_for_have_no_foreign_word() {
        let texts = crate::diagnosis::texts().unwrap();
        let foreign: Vec<_> = texts.iter().flat_map(|text| words(text)).filter(|word| is_foreign_word(word)).collect();
        // A text may leave out its first letter, to match both cases.
        let is_cut = |word: &&str| ('a'..='z').any(|first| !is_foreign_word(&format!("{first}{word}")));
        assert!(foreign.iter().all(is_cut), "add these to words.txt: {foreign:?}");
    }
}
