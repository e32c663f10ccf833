//! Cuts the texts of a column to a width, so that they can still be told apart.

use std::borrow::Cow;
use std::collections::BTreeSet;

use unicode_width::UnicodeWidthStr;

use super::grid::{cut, cut_start};

/// A name is cut at one of these where it can be.
const SEPARATORS: [char; 4] = ['/', '!', '#', ':'];

/// One way to cut all the texts of a column. A `…` stands for whatever is left out.
#[derive(Clone, Debug, Default)]
pub struct Shortening {
    width: usize,
    /// The start and the end that all the texts share.
    shared: [String; 2],
    keeps: Keep,
}

#[derive(Clone, Copy, Debug, Default)]
enum Keep {
    /// The end of a path, and the start of anything else.
    #[default]
    Usual,
    /// The end of a name of several parts, and the start of a single part.
    LastPart,
    Start,
    End,
    BothEnds,
}

impl Shortening {
    /// The way that does not depend on the other texts.
    pub fn usual(width: usize) -> Self {
        Self { width, ..Self::default() }
    }

    /// Chooses the first way that keeps most of `texts` distinct. A sentence always keeps its start.
    pub fn of<'a>(texts: impl Iterator<Item = &'a str>, width: usize) -> Self {
        let texts: BTreeSet<_> = texts.collect();
        if texts.iter().all(|text| text.width() <= width) || texts.iter().any(|text| text.matches(' ').count() > 2) {
            return Self::usual(width);
        }
        let (start, end) = (shared_start(&texts), shared_end(&texts));
        let parts = &start[..start.rfind(SEPARATORS).unwrap_or(0)];
        let end = &end[end.find(SEPARATORS).map_or(end.len(), |at| at + 1)..];
        let way = |start: &str, end: &str, keeps| Self { width, shared: [start, end].map(str::to_owned), keeps };
        let ways = [
            way(parts, "", Keep::LastPart),
            Self::usual(width),
            way(parts, end, Keep::Start),
            way(parts, end, Keep::End),
            way(parts, end, Keep::BothEnds),
            way(start, end, Keep::Start),
        ];
        let distinct = |way: &Self| texts.iter().map(|text| way.apply(text)).collect::<BTreeSet<_>>().len();
        ways.into_iter().rev().max_by_key(distinct).unwrap_or_default()
    }

    /// The width at which `texts` lose nothing but the directories that they share.
    pub fn width_of_differences<'a>(texts: impl Iterator<Item = &'a str>) -> usize {
        let texts: BTreeSet<_> = texts.collect();
        let shared = shared_start(&texts).rfind(SEPARATORS).unwrap_or(0);
        texts.iter().map(|text| text[shared..].width() + 1).max().unwrap_or(0)
    }

    pub fn apply<'a>(&self, text: &'a str) -> Cow<'a, str> {
        let Self { width, shared: [start, end], keeps } = self;
        if text.width() <= *width {
            return text.into();
        }
        let rest = text
            .strip_prefix(start.as_str())
            .filter(|_| !start.is_empty())
            .map_or(text.into(), |rest| format!("…{rest}"));
        let without_end = rest.strip_suffix(end.as_str()).filter(|_| !end.is_empty() && rest.width() > *width);
        let rest = without_end.map(|rest| format!("{rest}…")).unwrap_or(rest);
        match keeps {
            _ if rest.width() <= *width => rest,
            Keep::End => cut_start(&rest, *width),
            Keep::Usual if text.contains('/') && !text.contains(' ') => cut_start(&rest, *width),
            Keep::LastPart if rest.trim_start_matches('…').trim_start_matches(SEPARATORS).contains(SEPARATORS) => {
                cut_start(&rest, *width)
            }
            Keep::Usual | Keep::LastPart | Keep::Start => cut(&rest, *width).into_owned(),
            Keep::BothEnds => {
                let tail = cut_start(&rest, width / 2 + 1);
                cut(&rest, width - width / 2).into_owned() + tail.strip_prefix('…').unwrap_or(&tail)
            }
        }
        .into()
    }
}

fn shared_start<'a>(texts: &BTreeSet<&'a str>) -> &'a str {
    let shared = |left: &'a str, right: &'a str| {
        &left[..left.chars().zip(right.chars()).take_while(|(a, b)| a == b).map(|(same, _)| same.len_utf8()).sum()]
    };
    texts.iter().copied().reduce(shared).unwrap_or_default()
}

fn shared_end<'a>(texts: &BTreeSet<&'a str>) -> &'a str {
    let shared = |left: &'a str, right: &'a str| {
        let pairs = left.chars().rev().zip(right.chars().rev());
        &left[left.len() - pairs.take_while(|(a, b)| a == b).map(|(same, _)| same.len_utf8()).sum::<usize>()..]
    };
    texts.iter().copied().reduce(shared).unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn shortened<const N: usize>(texts: [&str; N], width: usize) -> [String; N] {
        let shortening = Shortening::of(texts.into_iter(), width);
        texts.map(|text| shortening.apply(text).into_owned())
    }

    #[test]
    fn what_differs_is_kept_wherever_it_stands() {
        assert_eq!(
            shortened(["var/log/ci/001_aaaaaaaa.txt", "var/log/ci/002_bbbbbbbb.txt"], 9),
            ["…/001_aa…", "…/002_bb…"]
        );
        assert_eq!(shortened(["runs/17/node/apiserver.log", "runs/18/node/apiserver.log"], 9), ["…/17/…", "…/18/…"]);
        assert_eq!(
            shortened(["a/kube-apiserver-1.log", "a/kube-apiserver-2.log", "b/etcd.log"], 9),
            ["…er-1.log", "…er-2.log", "…etcd.log"]
        );
        let accounts = ["system:serviceaccount:shop:till", "system:serviceaccount:yard:crane"];
        assert_eq!(shortened(accounts, 16), ["…:shop:till", "…:yard:crane"]);
    }

    #[test]
    fn a_sentence_keeps_its_start() {
        assert_eq!(shortened(["could not reach the node a", "could not reach the node b"], 10), ["could not…"; 2]);
    }
}
