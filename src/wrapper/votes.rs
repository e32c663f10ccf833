//! Counts which wrappers the lines of a sample have.

use std::collections::BTreeMap;

use super::is_unwrapped;
use super::section::Banner;
use super::stack::{Peeled, Stack};
use crate::klog::frame::Head;
use crate::klog::midline;

#[derive(Default)]
pub struct Votes {
    pub lines: usize,
    /// For each stack of wrappers, the lines that have a record or a banner inside it.
    pub revealed: BTreeMap<Stack, usize>,
    /// For each outermost wrapper, the other lines that match it.
    matched: BTreeMap<Stack, usize>,
    /// The other lines that match a wrapper which nothing else looks like.
    sure: usize,
    /// The lines that have a logger's header after text that no wrapper explains.
    pub hidden: usize,
    /// Whether a runtime marked lines as standard output, and as standard error.
    pub pipes: [bool; 2],
    pub banners: usize,
    pub has_minikube_banner: bool,
    /// Whether a line starts a trace, a crash or klog's preamble.
    has_other_head: bool,
}

impl Votes {
    pub fn of<'a>(lines: impl Iterator<Item = &'a [u8]>, is_manifest: bool) -> Self {
        let mut votes = Self::default();
        for line in lines {
            // A manifest indents the logs that it quotes. A dump's sections come after its manifests.
            votes.add(line, !is_manifest || votes.banners > 0);
        }
        votes
    }

    fn add(&mut self, line: &[u8], allow_loose: bool) {
        self.lines += 1;
        let is_bare = is_unwrapped(line) || Banner::of(line).is_some();
        if !is_bare && line.starts_with(b"Trace[") && Head::of(line).is_none() {
            return;
        }
        let Some(stack) = is_bare.then(Stack::default).or_else(|| Stack::reveal(line, allow_loose)) else {
            self.has_other_head |= matches!(Head::of(line), Some(Head::Trace | Head::Crash | Head::Preamble));
            // A tab starts a line of a multi-line value, which may quote another log.
            self.hidden += usize::from(!line.starts_with(b"\t") && midline::find_record(line).is_some());
            self.sure += usize::from(Stack::guess(line, true).is_some());
            if let Some(stack) = Stack::guess(line, false) {
                *self.matched.entry(stack).or_default() += 1;
            }
            return;
        };
        let peeled = Peeled::fully(line, stack);
        if let Some(piece) = peeled.piece {
            self.pipes[usize::from(piece.is_stderr)] = true;
        }
        if let Some(Banner::Start(_)) = Banner::of(&peeled.text) {
            self.banners += 1;
            self.has_minikube_banner |= peeled.text.trim_ascii_end().ends_with(b"<==");
        }
        *self.revealed.entry(stack).or_default() += 1;
    }

    pub fn has_other_signs_of_a_log(&self) -> bool {
        self.has_other_head || self.banners > 0 || self.sure * 2 > self.lines
    }

    /// The wrappers to expect. The sections of a dump each have their own, which are found later.
    pub fn winner(&self) -> Stack {
        let has_bare = self.revealed.contains_key(&Stack::default());
        match most_common(&self.revealed) {
            // Headers indented inside a message can outnumber the real ones.
            Some((stack, _)) if has_bare && (self.banners > 0 || stack.names().all(|name| name == "indent")) => {
                Stack::default()
            }
            Some((stack, _)) => stack,
            None => self.outermost(),
        }
    }

    /// The wrapper that most lines match without a record directly inside it, if there is one.
    pub fn outermost(&self) -> Stack {
        most_common(&self.matched)
            .filter(|(_, count)| count * 2 > self.lines)
            .map(|(stack, _)| stack)
            .unwrap_or_default()
    }
}

fn most_common(votes: &BTreeMap<Stack, usize>) -> Option<(Stack, usize)> {
    votes.iter().rev().max_by_key(|(_, count)| **count).map(|(stack, count)| (*stack, *count))
}
