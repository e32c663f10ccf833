//! Leaves a bookmark at the end of a log, and reads on from one.

use std::sync::Arc;

use super::bookmark::{Bookmark, State};
use super::feed::Feed;
use super::framer::{Demand, Framer, recent_bytes};
use super::opening::Opening;
use super::reader::{Reader, Settings};
use super::turnstile::Turnstile;
use super::unparsed::UnparsedCounter;
use crate::error::{Context, Result};
use crate::input::{Format, Log, SAMPLE_BYTES};
use crate::monitor::Monitor;
use crate::storage::{Region, Text};

impl Reader {
    /// Makes a reader that has not started save what [`Self::bookmark`] needs.
    pub fn leaving_bookmark(mut self) -> Self {
        // A later reader may want line numbers, and cannot count the lines that it skips.
        self.framer.demand.line_numbers = true;
        self.framer.feed.end_with_empty_block();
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
        let is_usable =
            bookmark.may_be_in(log) && (bookmark.has_times() || !demand.times) && bookmark.is_placed_like(log);
        let Some(state) = bookmark.state.as_ref().filter(|_| is_usable) else { return Ok(None) };
        let offset = bookmark.log.last_part().file.bytes;
        let Some((opening, region)) = reopen(log, bookmark, monitor)? else { return Ok(None) };
        if !opening.reads_like(&bookmark.opening) || region.digest(offset) != Some(state.digest) {
            return Ok(None);
        }
        let feed = Feed::resuming(Arc::clone(log), region, offset, Arc::clone(monitor));
        let repeats = Arc::clone(&bookmark.repeats);
        let mut framer =
            Framer::new(Arc::clone(log), opening, feed, repeats, settings.block_bytes, demand, Arc::clone(monitor));
        framer.aligning = Turnstile::new(state.aligning.clone());
        framer.unparsed = state.unparsed.as_ref().map(UnparsedCounter::continued);
        let mut reader = Self::new(framer, settings);
        let mut ordered = state.ordered.clone().unwrap_or_else(|| reader.ordered.peek(Clone::clone));
        if let Some(dating) = bookmark.dating.as_ref().filter(|_| reader.framer.demand.times && log.following.is_none())
            && let Some(known) = dating.survey()
        {
            // A later record may show the year that the earlier ones had to guess.
            let survey = if reader.is_surveyed(known) { known.clone() } else { reader.survey(None, false)? };
            if !dating.holds_for(log, Some(&survey)) {
                return Ok(None);
            }
            ordered.timeline.set_survey(survey);
        }
        reader.ordered = Turnstile::new(ordered);
        reader.is_resumed = true;
        Ok(Some(reader.leaving_bookmark()))
    }

    /// The end of the log. Call it once every block has been visited.
    pub fn bookmark(&self) -> Bookmark {
        let Framer { log, opening, repeats, demand, feed, unparsed, .. } = &self.framer;
        let state = || {
            let (mut aligning, mut ordered) = (self.framer.saved.lock().take()?, self.saved.lock().take());
            if recent_bytes(log).is_some() {
                (aligning, ordered) = (self.framer.aligning.peek(Clone::clone), Some(self.ordered.peek(Clone::clone)));
            }
            let digest = feed.last_region()?.digest(log.last_part().file.bytes)?;
            Some(State { digest, aligning, ordered, unparsed: unparsed.as_ref().map(UnparsedCounter::continued) })
        };
        Bookmark {
            // Each round of following has a bundle of its own, which must not stay alive with its bookmarks.
            log: if log.following.is_some() {
                Arc::new(Log { bundle: None, ..Log::clone(log) })
            } else {
                Arc::clone(log)
            },
            opening: opening.clone(),
            repeats: Arc::clone(repeats),
            dating: demand.times.then(|| self.ordered.peek(|ordered| ordered.timeline.dating())),
            state: state(),
        }
    }
}

/// The log's opening and its last file, if that is still plain text. Both were judged from a sample,
/// and are judged again only if that was incomplete.
fn reopen(log: &Log, bookmark: &Bookmark, monitor: &Arc<Monitor>) -> Result<Option<(Opening, Region)>> {
    let part = log.last_part();
    if bookmark.log.last_part().file.bytes >= SAMPLE_BYTES as u64 {
        return Ok(part.file.region().about(&part.file.name)?.map(|region| (bookmark.opening.clone(), region)));
    }
    let (format @ Format { envelope: None, .. }, Text::Plain(region)) = part.open(monitor)? else { return Ok(None) };
    let opening = if bookmark.opening.is_final { bookmark.opening.clone() } else { Opening::of(log, format, monitor)? };
    Ok(Some((opening, region)))
}
