//! One open log, from which any number of threads take blocks.

mod bookmark;

use std::borrow::Cow;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

pub use self::bookmark::Bookmark;
use self::bookmark::Saved;
use super::align::{Aligner, Bounds, HEADROOM};
use super::block::{Block, Stream};
use super::feed::{Feed, RawBlock};
use super::opening::Opening;
use super::part_text::PartText;
use super::survey::Survey;
use super::timeline::{Ticks, Timeline};
use super::turnstile::Turnstile;
use super::unparsed::UnparsedCounter;
use super::{Sieve, component, plain};
use crate::error::{Context, Result};
use crate::input::Log;
use crate::klog::clock::Overrides;
use crate::klog::frame::Frame;
use crate::klog::midline;
use crate::limits::{RECORD_BYTES_MAX, SURVEY_BYTES_MAX};
use crate::monitor::{Level, Monitor};
use crate::wrapper::demux::{Demux, Position, record_too_long};
use crate::wrapper::lanes::Records;

/// A row costs much more memory than a very short line, so such lines are read in smaller blocks.
const BLOCK_LINES_MAX: usize = 32 << 10;

/// A followed log gets no warning about unparsed lines until it has this much, since it may start with any text.
const JUDGED_BYTES_MIN: u64 = 4 << 10;

/// The settings that all scans of a session share.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Settings {
    pub overrides: Overrides,
    pub block_bytes: usize,
    /// Whether the rows are for others to read, and so must have no secret values.
    pub masks_secrets: bool,
}

impl Default for Settings {
    /// A block of this size stays in a core's own cache while it is framed and parsed.
    fn default() -> Self {
        Self { overrides: Overrides::default(), block_bytes: 512 << 10, masks_secrets: false }
    }
}

/// What one scan needs in its blocks.
#[derive(Clone, Debug, Default)]
pub struct Demand {
    /// Records that fail it may be left out.
    pub sieve: Sieve,
    pub line_numbers: bool,
    pub times: bool,
    /// Whether the wrappers' stamps are needed even without times, as in the search for the year.
    pub stamps: bool,
}

pub struct Reader {
    log: Arc<Log>,
    block_bytes: usize,
    masks_secrets: bool,
    demand: Demand,
    monitor: Arc<Monitor>,
    opening: Opening,
    feed: Feed,
    unparsed: Option<UnparsedCounter>,
    aligning: Turnstile<Aligning>,
    timeline: Turnstile<Timeline>,
    /// Whether it started at a bookmark, so that its first block is not the log's.
    is_resumed: bool,
    saved: Saved,
}

/// The state of the first step that runs in file order.
#[derive(Clone, Debug)]
struct Aligning {
    aligner: Aligner,
    /// For a log whose blocks cannot be unwrapped independently.
    demux: Option<Demux>,
    streams: Arc<Vec<Stream>>,
    part: Option<usize>,
}

fn recent_bytes(log: &Log) -> Option<u64> {
    log.following?.recent_bytes
}

impl Aligning {
    fn held_bytes(&self) -> usize {
        self.aligner.held_bytes() + self.demux.as_ref().map_or(0, Demux::held_bytes)
    }
}

/// A block after that step.
struct AlignedBlock {
    bounds: Bounds,
    position: Position,
    /// Its records, if they had to be found in file order.
    records: Option<Records>,
    damage: Option<String>,
    streams: Arc<Vec<Stream>>,
    starts_part: bool,
}

impl Reader {
    pub fn open(log: Arc<Log>, settings: Settings, demand: Demand, monitor: Arc<Monitor>) -> Result<Self> {
        let first = &log.parts[0];
        let text = PartText::open(first, &monitor).about(&first.name)?;
        let opening = Opening::of(&log, &text, &monitor);
        let feed = Feed::new(Arc::clone(&log), text, Arc::clone(&monitor));
        Ok(Self::new(log, opening, feed, settings, demand, monitor))
    }

    fn new(
        log: Arc<Log>,
        opening: Opening,
        feed: Feed,
        settings: Settings,
        demand: Demand,
        monitor: Arc<Monitor>,
    ) -> Self {
        let aligning = Aligning {
            aligner: Aligner::default(),
            demux: (opening.layout.is_mixed || log.parts.len() > 1 || recent_bytes(&log).is_some())
                .then(|| Demux::new(opening.layout)),
            streams: Arc::new(vec![opening.stream.clone()]),
            part: None,
        };
        Self {
            block_bytes: settings.block_bytes.min(opening.line_bytes.max(2) * BLOCK_LINES_MAX),
            masks_secrets: settings.masks_secrets,
            unparsed: opening.counts_unparsed.then(UnparsedCounter::default),
            aligning: Turnstile::new(aligning),
            timeline: Turnstile::new(Timeline::new(settings.overrides)),
            is_resumed: false,
            saved: Saved::default(),
            log,
            opening,
            feed,
            demand,
            monitor,
        }
    }

    /// Whether threads can read it in parallel, as opposed to taking turns at one decoder.
    pub fn is_positional(&self) -> bool {
        self.feed.is_positional()
    }

    /// Calls `visit` with the next block, and returns the block's number from 0 and the result.
    /// Returns `None` when no block is left, or when another thread has failed and will report why.
    pub fn next<T>(&self, buffer: &mut Vec<u8>, visit: impl FnOnce(&Block<'_>) -> T) -> Result<Option<(u64, T)>> {
        let length = self.block_bytes;
        if buffer.len() < HEADROOM + length || buffer.len() > 2 * (HEADROOM + length) {
            *buffer = vec![0; HEADROOM + length];
        }
        let raw = match self.feed.next(&mut buffer[HEADROOM..HEADROOM + length], self.opening.skipped.is_some()) {
            None => return Ok(None),
            Some(Ok(raw)) => raw,
            Some(Err((ticket, error))) => {
                drop((self.aligning.queue(ticket), self.timeline.queue(ticket)));
                return Err(error);
            }
        };
        let aligning = self.aligning.queue(raw.ticket);
        let timeline = self.demand.times.then(|| self.timeline.queue(raw.ticket));
        let count = || memchr::memchr_iter(b'\n', &buffer[HEADROOM..HEADROOM + raw.length]).count() as u64;
        let newlines = self.demand.line_numbers.then(count);
        let Some(aligned) = aligning.pass(|aligning| self.align(aligning, buffer, &raw, newlines)) else {
            return Ok(None);
        };
        let mut block = self.frame(buffer, aligned, &raw);
        if let Some(timeline) = timeline {
            let ticks = Ticks::of(&block);
            let is_first = raw.ticket == 0 && !self.is_resumed;
            let survey = |block: &Block<'_>| self.survey(is_first.then_some(block), raw.ends_log);
            let advance = |timeline: &mut Timeline| {
                if raw.is_provisional {
                    *self.saved.timeline.lock() = timeline.clone();
                }
                timeline.advance(&mut block, &ticks, &self.monitor, survey)
            };
            let Some(moments) = timeline.pass(advance) else { return Ok(None) };
            block.times = ticks.spread(&moments?);
        }
        if self.masks_secrets {
            block.mask_secrets(|record_id, secrets| self.monitor.masked(record_id, secrets));
        }
        let result = visit(&block);
        if let Some((id, excess)) = block.excess.take() {
            self.monitor.notify(Level::Damage, format!("{}: {excess}", self.log.part_of(id).name));
        }
        Ok(Some((raw.ticket, result)))
    }

    fn align(&self, state: &mut Aligning, buffer: &mut Vec<u8>, raw: &RawBlock, newlines: Option<u64>) -> AlignedBlock {
        if raw.is_provisional {
            *self.saved.aligning.lock() = Some(state.clone());
        }
        // A log that holds records back does not end, and its demultiplexer decides which are whole.
        let recent_bytes = recent_bytes(&self.log);
        let pause = recent_bytes.filter(|_| raw.is_provisional);
        let length = if self.opening.skipped.is_some() { 0 } else { raw.length };
        // Only some of a rotated log's files may have an envelope.
        let mut layout = if raw.envelope.is_some() { self.opening.layout.enveloped() } else { self.opening.layout };
        layout.is_mixed |= recent_bytes.is_some();
        let bounds = state.aligner.align(&layout, buffer, length, newlines, raw.ends_part && pause.is_none());
        let position = Position { id: self.log.parts[raw.part].record_id(bounds.offset), line: bounds.first_line };
        let mut records = None;
        let mut damage = None;
        if let Some(demux) = &mut state.demux {
            let text = &buffer[bounds.bytes.clone()];
            pause.into_iter().for_each(|recent_bytes| demux.settle(recent_bytes));
            records = Some(match raw.envelope {
                Some(envelope) => demux.read_enveloped(text, position.id, envelope, raw.ends_log),
                None => demux.read(text, position, raw.ends_log && pause.is_none()),
            });
            damage = demux.take_damage();
            for label in &demux.labels()[state.streams.len() - 1..] {
                let stream = Stream {
                    name: format!("{}#{}", self.log.stream, label.name),
                    run: Arc::clone(&state.streams[0].run),
                    component: Some(component::of_label(label, state.streams[0].component.as_deref())),
                    wrapper: Some(label.wrapper.clone()),
                    lacks_webhook_warnings: state.streams[0].lacks_webhook_warnings,
                };
                Arc::make_mut(&mut state.streams).push(stream);
            }
        }
        let starts_part = state.part.replace(raw.part) != Some(raw.part);
        AlignedBlock { bounds, position, records, damage, streams: Arc::clone(&state.streams), starts_part }
    }

    fn frame<'a>(&'a self, buffer: &'a [u8], aligned: AlignedBlock, raw: &RawBlock) -> Block<'a> {
        let AlignedBlock { bounds, position, records, mut damage, streams, starts_part } = aligned;
        let bytes = &buffer[bounds.bytes];
        let part = &self.log.parts[raw.part];
        let mut block = Block::empty(&self.log, streams);
        // A clock must see every record, and the first block is the sample of unparsed lines.
        let may_skip = !self.demand.times && !bounds.is_forced && raw.ticket > 0;
        let ids = position.id..position.id + bytes.len() as i64;
        let is_passed_over = may_skip && records.is_none() && !self.demand.sieve.may_pass(&ids);
        let is_plain = records.is_none()
            && !is_passed_over
            && self.opening.layout.stack.is_empty()
            && !self.opening.layout.is_flattened
            && !bytes.starts_with("\u{feff}".as_bytes())
            && midline::is_plain(bytes);
        let mut has_all_records = !is_passed_over;
        if let Some(text) = is_plain.then(|| simdutf8::basic::from_utf8(bytes).ok()).flatten() {
            let texts = may_skip.then(|| plain::rarest_texts(&self.demand.sieve, bytes)).flatten();
            has_all_records = texts.is_none();
            block.frames = match texts {
                Some(texts) => plain::frame_matching(bytes, position, &texts, self.demand.line_numbers),
                None => plain::frame_all(bytes, position),
            };
            block.text = Cow::Borrowed(text);
        } else if !is_passed_over {
            block.set_records(records.unwrap_or_else(|| {
                let mut demux = Demux::new(self.opening.layout).with_stamps(self.demand.times || self.demand.stamps);
                let records = demux.read(bytes, position, true);
                damage = demux.take_damage();
                records
            }));
        }
        let is_long = |frame: &Frame| (frame.end - frame.start) as usize > RECORD_BYTES_MAX / 2;
        let damage = damage.or_else(|| (bounds.is_forced && block.frames.iter().any(is_long)).then(record_too_long));
        let known_damage = part.damage.clone().filter(|_| starts_part);
        for note in [known_damage, raw.damage.clone(), damage].into_iter().flatten() {
            let message = format!("{}: {note}", part.name);
            self.monitor.notify(Level::Damage, message.clone());
            block.damage.push(message);
            block.notes.push((part, note));
        }
        if block.notes.is_empty() {
            let repeats = || Some(part.repeats.as_ref().filter(|_| starts_part)?.note.clone());
            block.notes.extend(self.opening.skipped.clone().or_else(repeats).map(|note| (part, note)));
        }
        let counted = has_all_records.then_some(&block);
        if let Some(warning) = self.unparsed.as_ref().and_then(|unparsed| unparsed.add(raw, counted))
            && !(self.log.following.is_some() && self.log.bytes() < JUDGED_BYTES_MIN)
        {
            self.monitor.notify(Level::Warning, format!("{}: {warning}", self.log.stream));
        }
        block.drop_repeats();
        block.starts = starts_part.then_some(part);
        block.is_flattened = self.opening.layout.is_flattened;
        block.is_last = raw.ends_log || self.opening.skipped.is_some();
        block.is_provisional = raw.is_provisional;
        block
    }

    /// Whether no later record can change what `survey` has found.
    fn is_surveyed(&self, survey: &Survey) -> bool {
        !self.opening.layout.is_mixed && survey.is_settled(0)
    }

    /// Reads ahead until the year is known. `first` is the log's first block, if the caller has it.
    fn survey(&self, first: Option<&Block<'_>>, is_all: bool) -> Result<Survey> {
        let mut survey = Survey::default();
        if let Some(block) = first {
            survey.add(block);
            if is_all || self.is_surveyed(&survey) {
                return Ok(survey);
            }
        }
        let reader = Self::open(
            Arc::clone(&self.log),
            Settings::default(),
            Demand { stamps: true, ..Demand::default() },
            Arc::default(),
        )?;
        let mut survey = Survey::default();
        let mut buffer = Vec::new();
        for _ in 0..SURVEY_BYTES_MAX / reader.block_bytes as u64 {
            if reader.next(&mut buffer, |block| survey.add(block))?.is_none() || self.is_surveyed(&survey) {
                return Ok(survey);
            }
        }
        // The file's modification time is that of its last record, so the guess needs that record.
        if let Some(tail) = self.feed.tail().filter(|_| !self.opening.layout.is_mixed) {
            let mut block = Block::empty(&self.log, Arc::default());
            block.set_records(Demux::new(self.opening.layout).read(&tail, Position::default(), true));
            survey.add(&block);
        }
        Ok(survey)
    }
}
