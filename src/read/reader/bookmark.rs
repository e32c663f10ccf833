//! The place at which a reader stopped, from which another can go on once the log has grown.
//!
//! The last record of a file may be unfinished. So a reader that leaves a bookmark reads all the
//! bytes as if more were to come, saves its state, and only then ends the log with a block that has
//! no new bytes. That block is provisional: a reader that resumes gives its records again.
//!
//! If the log holds records back, that block has only those which are sure to be whole. The bookmark
//! is then after it.

use std::sync::Arc;

use parking_lot::Mutex;

use super::{Aligning, Demand, Reader, Settings, recent_bytes};
use crate::error::{Context, Result};
use crate::input::{Log, Opened, Region, SAMPLE_BYTES};
use crate::monitor::Monitor;
use crate::read::feed::Feed;
use crate::read::opening::Opening;
use crate::read::part_text::PartText;
use crate::read::timeline::{Dating, Timeline};
use crate::read::turnstile::Turnstile;
use crate::read::unparsed::UnparsedCounter;

#[derive(Debug)]
pub struct Bookmark {
    /// The log as it was when it was read.
    log: Arc<Log>,
    opening: Opening,
    /// `None` if times were not asked for.
    dating: Option<Dating>,
    /// `None` if the last file is not plain text, and so cannot be read from the middle.
    state: Option<State>,
}

#[derive(Debug)]
struct State {
    digest: u64,
    aligning: Aligning,
    timeline: Timeline,
    unparsed: Option<UnparsedCounter>,
}

/// The states of the steps that run in file order, as they were before the provisional block.
#[derive(Default)]
pub(super) struct Saved {
    pub aligning: Mutex<Option<Aligning>>,
    pub timeline: Mutex<Timeline>,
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

    /// The size of the text that it holds for the records that had not ended.
    pub fn held_bytes(&self) -> usize {
        self.state.as_ref().map_or(0, |state| state.aligning.held_bytes())
    }

    /// Whether reading `log` again would give the records that were read, and no others.
    pub fn ends(&self, log: &Log) -> bool {
        let has_same_times = |dating: &Dating| {
            log.following.is_some() || log.has_same_neighbours(&self.log) || dating.holds_for(log, dating.survey())
        };
        log.is_same(&self.log) && self.dating.as_ref().is_none_or(has_same_times)
    }

    /// Whether a reader might resume here. Only [`Reader::resume`] looks at the bytes.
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
        self.has_times() && self.state.as_ref().is_some_and(|state| state.timeline.is_before(moment))
    }

    pub fn free_earlier_text(&self) {
        if let crate::input::Location::Spooled(text) = &self.log.last_part().location
            && self.is_lasting()
        {
            text.free();
        }
    }
}

impl Reader {
    /// Makes a reader that has not started save what [`Self::bookmark`] needs.
    pub fn leaving_bookmark(mut self) -> Self {
        // A later reader may want line numbers, and cannot count the lines that it skips.
        self.demand.line_numbers = true;
        self.feed.end_with_empty_block();
        self
    }

    /// Opens a log that has grown at the provisional block of `bookmark`. Returns `None` if the
    /// records before that would now be read differently. The new reader leaves a bookmark too.
    pub fn resume(
        log: &Arc<Log>,
        bookmark: &Bookmark,
        settings: Settings,
        demand: Demand,
        monitor: &Arc<Monitor>,
    ) -> Result<Option<Self>> {
        let is_usable = bookmark.may_be_in(log) && (bookmark.has_times() || !demand.times);
        let Some(state) = bookmark.state.as_ref().filter(|_| is_usable) else { return Ok(None) };
        let offset = bookmark.log.last_part().bytes;
        let Some((opening, region)) = reopen(log, bookmark, monitor).about(&log.last_part().name)? else {
            return Ok(None);
        };
        if !opening.reads_like(&bookmark.opening) || region.digest(offset) != Some(state.digest) {
            return Ok(None);
        }
        let feed = Feed::resuming(Arc::clone(log), region, offset, Arc::clone(monitor));
        let mut reader = Self::new(Arc::clone(log), opening, feed, settings, demand, Arc::clone(monitor));
        let mut timeline = state.timeline.clone();
        if let Some(dating) = bookmark.dating.as_ref().filter(|_| reader.demand.times && log.following.is_none())
            && let Some(known) = dating.survey()
        {
            // A later record may show the year that the earlier ones had to guess.
            let survey = if reader.is_surveyed(known) { known.clone() } else { reader.survey(None, false)? };
            if !dating.holds_for(log, Some(&survey)) {
                return Ok(None);
            }
            timeline.set_survey(survey);
        }
        reader.aligning = Turnstile::new(state.aligning.clone());
        reader.timeline = Turnstile::new(timeline);
        reader.unparsed = state.unparsed.as_ref().map(UnparsedCounter::continued);
        reader.is_resumed = true;
        Ok(Some(reader.leaving_bookmark()))
    }

    /// The end of the log. Call it once every block has been visited.
    pub fn bookmark(&self) -> Bookmark {
        let state = || {
            let part = self.log.last_part();
            let mut aligning = self.saved.aligning.lock().take()?;
            let mut timeline = self.saved.timeline.lock().clone();
            if recent_bytes(&self.log).is_some() {
                (aligning, timeline) = (self.aligning.peek(Aligning::clone), self.timeline.peek(Timeline::clone));
            }
            Some(State {
                aligning,
                digest: self.feed.last_region()?.digest(part.bytes)?,
                timeline,
                unparsed: self.unparsed.as_ref().map(UnparsedCounter::continued),
            })
        };
        Bookmark {
            log: Arc::clone(&self.log),
            opening: self.opening.clone(),
            dating: self.demand.times.then(|| self.timeline.peek(Timeline::dating)),
            state: state(),
        }
    }
}

/// The log's opening and its last file, if that is still plain text. Both are judged from a sample,
/// which is read again only if it was incomplete.
fn reopen(log: &Log, bookmark: &Bookmark, monitor: &Arc<Monitor>) -> std::io::Result<Option<(Opening, Region)>> {
    let part = log.last_part();
    if bookmark.log.last_part().bytes >= SAMPLE_BYTES as u64 {
        return Ok(part.location.region(part.bytes)?.map(|region| (bookmark.opening.clone(), region)));
    }
    let text = PartText::open(part, monitor)?;
    let opening = if bookmark.opening.is_final { bookmark.opening.clone() } else { Opening::of(log, &text, monitor) };
    Ok(if let Opened::Plain(region) = text.body { Some((opening, region)) } else { None })
}
