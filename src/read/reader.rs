//! One open log, from which any number of threads take blocks of records, each with its time and each once.

use std::sync::Arc;

use parking_lot::Mutex;
use serde::{Deserialize, Serialize};

use super::block::Block;
use super::bookmark::Ordered;
use super::framer::{BLOCK_BYTES, Demand, Framer, SENT_TWICE};
use super::recent::Recent;
use super::repeats;
use super::sieve::Sieve;
use super::survey::Survey;
use super::timeline::{Ticks, Timeline};
use super::turnstile::Turnstile;
use crate::error::Result;
use crate::input::Log;
use crate::klog::clock::Overrides;
use crate::klog::frame::Head;
use crate::klog::identity::{Basis, Identity, time_of_stamp};
use crate::limits::SURVEY_BYTES_MAX;
use crate::monitor::{Level, Monitor};
use crate::wrapper::demux::{Demux, Position};

/// The settings that all scans of a session share.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Settings {
    pub overrides: Overrides,
    pub block_bytes: usize,
    /// Whether the rows are for others to read, and so must have no secret values.
    pub masks_secrets: bool,
}

impl Default for Settings {
    fn default() -> Self {
        Self { overrides: Overrides::default(), block_bytes: BLOCK_BYTES, masks_secrets: false }
    }
}

pub struct Reader {
    pub(super) framer: Framer,
    masks_secrets: bool,
    pub(super) ordered: Turnstile<Ordered>,
    /// The state of `ordered` before the provisional block, for a bookmark.
    pub(super) saved: Mutex<Option<Ordered>>,
    /// Whether it started at a bookmark, so that its first block is not the log's.
    pub(super) is_resumed: bool,
}

impl Reader {
    pub fn open(log: Arc<Log>, settings: Settings, demand: Demand, monitor: Arc<Monitor>) -> Result<Self> {
        let repeats = repeats::of(&log)?;
        Ok(Self::new(Framer::open(log, repeats, settings.block_bytes, demand, monitor)?, settings))
    }

    pub(super) fn new(framer: Framer, settings: Settings) -> Self {
        let ordered = Turnstile::new(Ordered {
            timeline: Timeline::new(settings.overrides),
            recent: Recent::for_log(&framer.log),
        });
        Self { framer, masks_secrets: settings.masks_secrets, ordered, saved: Mutex::default(), is_resumed: false }
    }

    /// Whether threads can read it in parallel, as opposed to taking turns at one decoder.
    pub fn is_positional(&self) -> bool {
        self.framer.feed.is_positional()
    }

    /// Calls `visit` with the next block, and returns the block's number from 0 and the result.
    /// Returns `None` when no block is left, or when another thread has failed and will report why.
    pub fn next<T>(&self, buffer: &mut Vec<u8>, visit: impl FnOnce(&Block<'_>) -> T) -> Result<Option<(u64, T)>> {
        let Framer { log, opening, demand, monitor, .. } = &self.framer;
        let raw = match self.framer.read(buffer) {
            None => return Ok(None),
            Some(Ok(raw)) => raw,
            Some(Err((ticket, error))) => {
                drop(self.ordered.queue(ticket));
                return Err(error);
            }
        };
        let turn = (demand.times || opening.may_deliver_twice()).then(|| self.ordered.queue(raw.ticket));
        let Some(mut block) = self.framer.frame(buffer, &raw) else { return Ok(None) };
        if let Some(turn) = turn {
            let (ticks, identities) = (demand.times.then(|| Ticks::of(&block)), self.identities(&block));
            let is_first = raw.ticket == 0 && !self.is_resumed;
            let survey = |block: &Block<'_>| self.survey(is_first.then_some(block), raw.ends_log);
            let advance = |ordered: &mut Ordered| {
                if raw.is_provisional {
                    *self.saved.lock() = Some(ordered.clone());
                }
                let moments = ticks.as_ref().map(|ticks| ordered.timeline.advance(&mut block, ticks, monitor, survey));
                (moments, sent_again(&block, &identities, &mut ordered.recent))
            };
            let Some((moments, repeated)) = turn.pass(advance) else { return Ok(None) };
            if let Some((ticks, moments)) = ticks.zip(moments) {
                block.times = ticks.spread(&moments?);
            }
            if let Some(&id) = repeated.first() {
                block.notes.push((log.part_of(id), SENT_TWICE.to_owned()));
                block.drop_records(|id| repeated.binary_search(&id).is_ok());
            }
        }
        repeats::drop_from(&mut block, &self.framer.repeats);
        if self.masks_secrets {
            // A scan may take the first block of a file as a sample, whatever its filter.
            let quoted = if block.starts.is_some() { &Sieve::Everything } else { &demand.quoted };
            block.mask_secrets(&quoted.select(&block), |record_id, secrets| monitor.masked(record_id, secrets));
        }
        let result = visit(&block);
        if let Some((id, excess)) = block.excess.take() {
            monitor.notify(Level::Damage, format!("{}: {excess}", log.part_of(id).file.name));
        }
        Ok(Some((raw.ticket, result)))
    }

    /// The index and the identity of each record that the log may deliver twice.
    fn identities(&self, block: &Block<'_>) -> Vec<(usize, Identity)> {
        let opening = &self.framer.opening;
        if !opening.may_deliver_twice() {
            return Vec::new();
        }
        let mut identities = Vec::with_capacity(block.frames.len());
        for (index, frame) in block.frames.iter().enumerate() {
            if opening.is_shipped {
                let stamp = block.stamps.get(index).copied().flatten();
                let with_stamp = |identity: Identity| match identity.basis {
                    Basis::AuditId => Some(identity),
                    // The records of one unit may be in several zones, but its stamps are in one.
                    _ => Some(Identity { time: time_of_stamp(stamp?)?, ..identity }),
                };
                identities.extend(
                    Identity::of(&block.record(frame), stamp).and_then(with_stamp).map(|identity| (index, identity)),
                );
            } else if frame.head == Head::Json {
                identities.extend(Identity::of_audit_event(&block.record(frame)).map(|identity| (index, identity)));
            }
        }
        identities
    }

    /// Whether no later record can change what `survey` has found.
    pub(super) fn is_surveyed(&self, survey: &Survey) -> bool {
        !self.framer.opening.framing.is_mixed && survey.is_settled(0)
    }

    /// Reads ahead until the year is known. `first` is the log's first block, if the caller has it.
    pub(super) fn survey(&self, first: Option<&Block<'_>>, is_all: bool) -> Result<Survey> {
        let Framer { log, opening, feed, repeats, .. } = &self.framer;
        let mut survey = Survey::default();
        if let Some(block) = first {
            survey.add(block);
            if is_all || self.is_surveyed(&survey) {
                return Ok(survey);
            }
        }
        let framer = Framer::aside(log, Arc::clone(repeats), Sieve::Everything)?;
        let (mut survey, mut bytes_left) = (Survey::default(), SURVEY_BYTES_MAX);
        framer.visit_while(|block| {
            survey.add(block);
            bytes_left = bytes_left.saturating_sub(framer.block_bytes as u64);
            Ok(bytes_left > 0 && !self.is_surveyed(&survey))
        })?;
        // The file's modification time is that of its last record, so the guess needs that record.
        if let Some(tail) = (bytes_left == 0 && !opening.framing.is_mixed).then(|| feed.tail()).flatten() {
            let mut block = Block::empty(log, Arc::default());
            block.set_records(Demux::new(opening.framing).read(&tail, Position::default(), true));
            survey.add(&block);
        }
        Ok(survey)
    }
}

/// The ids of those records of a block that its log has delivered before, in order.
fn sent_again(block: &Block<'_>, identities: &[(usize, Identity)], recent: &mut Recent) -> Vec<i64> {
    let is_repeat = |(index, Identity { key, time, basis }): &&(usize, Identity)| match basis {
        Basis::AuditId => recent.has_seen(*key, *time),
        _ => recent.is_sent_again(block.frames[*index].stream.into(), *key, *time),
    };
    identities.iter().filter(is_repeat).map(|(index, _)| block.frames[*index].id).collect()
}
