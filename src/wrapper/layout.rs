//! How a file is laid out, judged from its start, and where it may be cut into blocks.

use std::collections::BTreeMap;

use super::section::Banner;
use super::stack::{Peeled, Stack};
use crate::klog::frame::Head;
use crate::klog::seam;
use crate::klog::text::contains;

const SAMPLE_LINES_MAX: usize = 2000;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Layout {
    /// The wrappers that most lines have.
    pub stack: Stack,
    pub is_flattened: bool,
    /// Whether the file may hold several streams or change its wrappers, so that it must be
    /// unwrapped in order. Otherwise each block stands alone, and they are unwrapped in parallel.
    pub is_mixed: bool,
    /// Whether it holds a whole cluster, and so is a run of its own.
    pub is_dump: bool,
    /// Whether anything in the sample says that it is a log.
    pub is_log: bool,
    /// Whether its klog records are behind something that is no known wrapper.
    pub has_unknown_prefix: bool,
    /// Whether a runtime marked its records as from standard error.
    is_stderr: bool,
}

impl Layout {
    pub fn sniff(sample: &[u8]) -> Self {
        let mut votes = Votes::default();
        for line in lines(sample).take(SAMPLE_LINES_MAX) {
            votes.add(line);
        }
        let stack = votes.winner();
        let has_records = !votes.revealed.is_empty();
        let is_flattened = stack.is_empty() && !seam::is_seamless(sample) && seam::is_flattened(sample);
        let is_uniform = votes.revealed.keys().all(|other| *other == stack || other.is_loose() && stack.is_empty());
        let stands_alone = stack.is_runtime() && votes.pipes != [true; 2] || stack.is_empty() && has_records;
        let lists_nodes =
            sample.trim_ascii_start().starts_with(b"{") && contains(&sample[..sample.len().min(100)], b"\"NodeList\"");
        Self {
            stack,
            is_flattened,
            is_mixed: !(stands_alone && is_uniform && votes.banners == 0),
            is_stderr: votes.pipes[1],
            is_dump: votes.banners > 1 || votes.has_minikube_banner || lists_nodes && !has_records,
            is_log: has_records
                || is_flattened
                || votes.has_other_head
                || votes.banners > 0
                || votes.sure * 2 > votes.lines,
            has_unknown_prefix: !is_flattened
                && votes.hidden > votes.revealed.values().sum()
                && votes.hidden * 4 > votes.lines,
        }
    }

    /// The last offset in `text` at which a block may end. The first line of `text` may be only
    /// the end of one, and the last only the start.
    pub fn last_cut(&self, text: &[u8]) -> Option<usize> {
        let mut newlines = memchr::memrchr_iter(b'\n', text).peekable();
        let mid_line = || self.is_flattened.then(|| seam::last_flattened_start(text)).flatten();
        if self.is_mixed {
            return newlines.next().map(|newline| newline + 1).max(mid_line());
        }
        // A line of the other pipe may stand inside a record, unless the log has gone over to it.
        let own_pipe = if self.is_stderr { "stderr" } else { "stdout" };
        let any_pipe = self.stack.is_empty() || !contains(text, own_pipe.as_bytes());
        let mut end = newlines.next();
        while let (Some(line_end), Some(newline)) = (end, newlines.next()) {
            let before = newlines.peek().map(|&earlier| &text[earlier + 1..newline]);
            if self.starts_record(&text[newline + 1..line_end], before, any_pipe) {
                return Some(newline + 1).max(mid_line());
            }
            end = Some(newline);
        }
        mid_line()
    }

    fn starts_record(&self, line: &[u8], before: Option<&[u8]>, any_pipe: bool) -> bool {
        let unwrap = |line| {
            let mut peeled = Peeled::new(line);
            peeled.peel_all(self.stack);
            peeled
        };
        let line = unwrap(line);
        let is_head = Head::of(&line.text).is_some_and(Head::is_logger) || Stack::reveal(&line.text, false).is_some();
        // The line must not be the rest of one that the runtime cut, which the one before tells.
        let follows_whole = || {
            before.is_some_and(|before| {
                unwrap(before).piece.is_none_or(|piece| Some(piece) == line.piece && piece.is_last)
            })
        };
        let is_own = any_pipe || line.piece.is_none_or(|piece| piece.is_stderr == self.is_stderr);
        is_head && is_own && (self.stack.is_empty() || follows_whole())
    }
}

/// The lines of `text` that are not blank, without what is never part of one.
fn lines(text: &[u8]) -> impl Iterator<Item = &[u8]> {
    let mut start = 0;
    let ends = memchr::memchr3_iter(b'\n', b'\r', 0, text).chain([text.len()]);
    let lines = ends.map(move |end| &text[std::mem::replace(&mut start, end + 1)..end]);
    lines.map(without_bom).filter(|line| !line.trim_ascii().is_empty())
}

pub(super) fn without_bom(line: &[u8]) -> &[u8] {
    line.strip_prefix("\u{feff}".as_bytes()).unwrap_or(line)
}

#[derive(Default)]
struct Votes {
    lines: usize,
    /// For each stack, the lines in which it hides a record.
    revealed: BTreeMap<Stack, usize>,
    /// For each outermost wrapper, the other lines that fit it.
    fitted: BTreeMap<Stack, usize>,
    sure: usize,
    /// The lines in which no wrapper explains what stands before a klog header.
    hidden: usize,
    /// Whether a runtime marked lines as standard output, and as standard error.
    pipes: [bool; 2],
    banners: usize,
    has_minikube_banner: bool,
    has_other_head: bool,
}

impl Votes {
    fn add(&mut self, line: &[u8]) {
        self.lines += 1;
        if line.starts_with(b"Trace[") && Head::of(line).is_none() {
            return;
        }
        let head = Head::of(line);
        let is_bare = head.is_some_and(Head::is_logger) || Banner::of(line).is_some();
        let Some(stack) = is_bare.then(Stack::default).or_else(|| Stack::reveal(line, true)) else {
            self.has_other_head |= matches!(head, Some(Head::Trace | Head::Crash | Head::Preamble));
            self.hidden += usize::from(seam::has_header(line));
            self.sure += usize::from(Stack::guess(line, true).is_some());
            if let Some(stack) = Stack::guess(line, false) {
                *self.fitted.entry(stack).or_default() += 1;
            }
            return;
        };
        let mut peeled = Peeled::new(line);
        peeled.peel_all(stack);
        if let Some(piece) = peeled.piece {
            self.pipes[usize::from(piece.is_stderr)] = true;
        }
        if let Some(Banner::Start(_)) = Banner::of(&peeled.text) {
            self.banners += 1;
            self.has_minikube_banner |= peeled.text.trim_ascii_end().ends_with(b"<==");
        }
        *self.revealed.entry(stack).or_default() += 1;
    }

    /// With sections, each has wrappers of its own, which are found as it is read.
    fn winner(&self) -> Stack {
        let most = |votes: &BTreeMap<Stack, usize>| {
            votes.iter().rev().max_by_key(|(_, count)| **count).map(|(stack, count)| (*stack, *count))
        };
        let has_bare = self.revealed.contains_key(&Stack::default());
        match (most(&self.revealed), most(&self.fitted)) {
            // Headers indented inside a message can outnumber the real ones.
            (Some((stack, _)), _) if has_bare && (self.banners > 0 || stack.names().all(|name| name == "indent")) => {
                Stack::default()
            }
            (Some((stack, _)), _) => stack,
            (None, Some((stack, count))) if count * 2 > self.lines => stack,
            (None, _) => Stack::default(),
        }
    }
}
