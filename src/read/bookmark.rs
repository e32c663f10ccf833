//! The place at which a reader stopped, from which another can go on once the log has grown.
//!
//! The last record of a file may be unfinished. So a reader that leaves a bookmark reads all the
//! bytes as if more were to come, saves its state, and only then ends the log with a block that has
//! no new bytes. That block is provisional: a reader that resumes gives its records again.
//!
//! If the log holds records back, that block has only those which are sure to be whole. The bookmark
//! is then after it.

use std::sync::Arc;

use super::framer::Aligning;
use super::opening::Opening;
use super::recent::Recent;
use super::repeats;
use super::timeline::{Dating, Timeline};
use super::unparsed::UnparsedCounter;
use crate::input::{Log, RepeatsByFile, run_of};

#[derive(Debug)]
pub struct Bookmark {
    /// The log as it was when it was read.
    pub(super) log: Arc<Log>,
    pub(super) opening: Opening,
    pub(super) repeats: Arc<RepeatsByFile>,
    /// `None` if times were not asked for.
    pub(super) dating: Option<Dating>,
    /// `None` if the last file is not plain text, and so cannot be read from the middle.
    pub(super) state: Option<State>,
}

#[derive(Debug)]
pub(super) struct State {
    pub digest: u64,
    pub aligning: Aligning,
    /// `None` if the reader had no need of that step.
    pub ordered: Option<Ordered>,
    pub unparsed: Option<UnparsedCounter>,
}

/// The state of the second step that runs in file order.
#[derive(Clone, Debug)]
pub(super) struct Ordered {
    pub timeline: Timeline,
    pub recent: Recent,
}

impl Bookmark {
    pub fn log(&self) -> &Arc<Log> {
        &self.log
    }

    /// How many stored bytes of the log come before it.
    pub fn offset(&self) -> u64 {
        self.log.bytes()
    }

    pub fn has_times(&self) -> bool {
        self.dating.is_some()
    }

    pub fn is_in_plain_text(&self) -> bool {
        self.state.is_some()
    }

    /// The size of what it holds of the last records.
    pub fn held_bytes(&self) -> usize {
        let of_recent = self.ordered().map_or(0, |ordered| ordered.recent.held_bytes());
        of_recent + self.state.as_ref().map_or(0, |state| state.aligning.held_bytes())
    }

    fn ordered(&self) -> Option<&Ordered> {
        self.state.as_ref()?.ordered.as_ref()
    }

    /// Whether reading `log` again would give the records that were read, and no others.
    pub fn ends(&self, log: &Log) -> bool {
        let has_same_times = || self.dating.as_ref().is_none_or(|dating| dating.holds_for(log, dating.survey()));
        log.is_same(&self.log)
            && (log.following.is_some()
                || log.has_same_bundle(&self.log)
                || self.is_placed_like(log) && has_same_times())
    }

    /// Whether `log` is in the same run as when it was read, and the same records of it count in other files.
    pub(super) fn is_placed_like(&self, log: &Log) -> bool {
        let are_same = |now: Arc<RepeatsByFile>| {
            log.parts.iter().all(|part| now.get(&part.number) == self.repeats.get(&part.number))
        };
        log.following.is_some() || repeats::of(log).is_ok_and(are_same) && run_of(log).ok() == run_of(&self.log).ok()
    }

    /// Whether a reader might resume here. Only [`Reader::resume`](super::Reader::resume) looks at the bytes.
    pub fn may_be_in(&self, log: &Log) -> bool {
        // A file that was written to and is no longer than before has been edited.
        let is_unedited = || log.bytes() > self.offset() || log.following.is_some() || log.is_same(&self.log);
        self.state.is_some() && log.may_continue(&self.log) && is_unedited()
    }
}

#[cfg(feature = "cli")]
impl Bookmark {
    pub fn is_in_envelope(&self) -> bool {
        self.opening.has_envelope
    }

    /// Whether a reader can resume here however a followed log grows, and so never needs the text before it.
    pub fn is_lasting(&self) -> bool {
        self.state.is_some() && self.opening.is_final
    }

    /// Whether every record before it is known to be older than `moment`.
    pub fn is_before(&self, moment: crate::klog::time::Micros) -> bool {
        self.has_times() && self.ordered().is_some_and(|ordered| ordered.timeline.is_before(moment))
    }

    pub fn free_earlier_text(&self) {
        if let crate::storage::Location::Spooled(text) = &self.log.last_part().file.location
            && self.is_lasting()
        {
            text.free();
        }
    }
}
