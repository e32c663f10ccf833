//! Kubernetes' own words, and the tests that tell them from a cluster's names.
//!
//! `built_in.txt` lists the names that every cluster has, which are never replaced. `words.txt`
//! lists the words of the fixed text of messages. A word that is added there is no longer replaced in
//! free text, so it must not be one that people name things with.

use std::collections::HashSet;
use std::sync::LazyLock;

use foldhash::fast::RandomState;

const BUILT_IN: &str = include_str!("built_in.txt");
const WORDS: &str = include_str!("words.txt");
const WORD_BYTES_MAX: usize = 96;

/// Domains that belong to Kubernetes, to what it is built from, or to a public service.
#[rustfmt::skip]
const PUBLIC_DOMAINS: &[&str] = &[
    "k8s.io", "x-k8s.io", "kubernetes.io", "etcd.io", "golang.org", "go.dev", "uber.org", "opentelemetry.io", "containerd.io",
    "gopkg.in", "github.com", "docker.io", "gcr.io", "ghcr.io", "quay.io", "openshift.io", "k3s.io", "googleapis.com",
];
#[rustfmt::skip]
const TOP_DOMAINS: &[&str] = &[
    "com", "net", "org", "io", "edu", "gov", "dev", "app", "cloud", "internal",
    "local", "localdomain", "lan", "corp", "svc", "example", "test",
];

static NAMES: LazyLock<HashSet<&str, RandomState>> = LazyLock::new(|| BUILT_IN.split_ascii_whitespace().collect());

/// Every word, and every run of words within a term such as `kube-controller-manager`.
static TERMS: LazyLock<HashSet<Box<[u8]>, RandomState>> = LazyLock::new(|| {
    let mut terms = HashSet::default();
    for term in [WORDS, BUILT_IN].into_iter().flat_map(str::split_ascii_whitespace) {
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

/// Whether `word` is in the lists, or is an identifier made of words that are, such as `FailedMount`.
pub fn is_known(word: &str) -> bool {
    let is_identifier =
        || word.bytes().all(|byte| byte.is_ascii_alphanumeric()) && word.bytes().any(|byte| byte.is_ascii_uppercase());
    // A random string falls into many short humps.
    let has_few_short_humps = || humps(word).filter(|hump| hump.len() < 3).count() <= 2.min(humps(word).count() - 1);
    is_term(word) || is_identifier() && humps(word).all(is_term) && has_few_short_humps()
}

/// Whether `word` is a UUID or a number in hexadecimal, as the ids of pods, containers and etcd's members are.
pub fn is_id(word: &str) -> bool {
    let is_hexadecimal = |part: &str| part.bytes().all(|byte| byte.is_ascii_hexdigit());
    let is_uuid = || word.split('-').map(str::len).eq([8, 4, 4, 4, 12]) && word.split('-').all(is_hexadecimal);
    word.len() >= 7 && (is_hexadecimal(word) && word.contains(char::is_numeric) || is_uuid())
}

/// `v1` or `v2beta1`.
pub fn is_version(word: &str) -> bool {
    let Some(rest) = word.strip_prefix('v').filter(|rest| rest.starts_with(char::is_numeric)) else { return false };
    matches!(rest.trim_matches(|digit: char| digit.is_ascii_digit() || digit == '.'), "" | "alpha" | "beta")
}

pub fn is_domain(text: &str) -> bool {
    text.rsplit_once('.').is_some_and(|(_, last)| TOP_DOMAINS.contains(&last))
}

pub fn is_public_domain(name: &str) -> bool {
    PUBLIC_DOMAINS
        .iter()
        .any(|domain| name.strip_suffix(domain).is_some_and(|sub| sub.is_empty() || sub.ends_with('.')))
}

/// Whether `text` is in the lists, in either case.
pub fn is_term(text: &str) -> bool {
    let mut buffer = [0; WORD_BYTES_MAX];
    let Some(lower) = buffer.get_mut(..text.len()) else { return false };
    lower.copy_from_slice(text.as_bytes());
    lower.make_ascii_lowercase();
    TERMS.contains(&*lower)
}

/// Splits a word of ASCII such as `newAPIServer` into `new`, `API` and `Server`.
pub fn humps(word: &str) -> impl Iterator<Item = &str> {
    let bytes = word.as_bytes();
    let starts_hump = move |at: usize| {
        let before_lower = bytes.get(at + 1).is_some_and(u8::is_ascii_lowercase) && &bytes[at + 1..] != b"s";
        bytes[at].is_ascii_uppercase() && (!bytes[at - 1].is_ascii_uppercase() || before_lower)
    };
    let mut start = 0;
    let ends = (1..bytes.len()).filter(move |&at| starts_hump(at)).chain([bytes.len()]);
    ends.map(move |end| &word[std::mem::replace(&mut start, end)..end])
}
