//! Cuts one open log into blocks of whole records. It gives them no times, and leaves their repeats in.

use std::borrow::Cow;
use std::sync::Arc;

use parking_lot::Mutex;

use super::align::{Aligner, Bounds, HEADROOM};
use super::block::{Block, Stream};
use super::feed::{self, Feed, RawBlock};
use super::opening::{Opening, warn_of_text};
use super::plain;
use super::sieve::Sieve;
use super::turnstile::Turnstile;
use super::unparsed::UnparsedCounter;
use crate::error::{Error, Result};
use crate::input::{Log, RepeatsByFile, component};
use crate::klog::frame::Frame;
use crate::klog::midline;
use crate::limits::RECORD_BYTES_MAX;
use crate::monitor::{Level, Monitor};
use crate::wrapper::demux::{Demux, Position, record_too_long};
use crate::wrapper::lanes::Records;

/// A block of this size stays in a core's own cache while it is framed and parsed.
pub const BLOCK_BYTES: usize = 512 << 10;

/// A row costs much more memory than a very short line, so such lines are read in smaller blocks.
const BLOCK_LINES_MAX: usize = 32 << 10;

/// A followed log gets no warning about unparsed lines until it has this much, since it may start with any text.
const JUDGED_BYTES_MIN: u64 = 4 << 10;

pub const SENT_TWICE: &str = "it has some records more than once, and each counts once";

/// What one scan needs in its blocks.
#[derive(Clone, Debug, Default)]
pub struct Demand {
    /// Records that fail it may be left out.
    pub sieve: Sieve,
    /// The records whose text may reach a column. Where secrets are masked, these are the ones that need it.
    pub quoted: Sieve,
    pub line_numbers: bool,
    pub times: bool,
    /// Whether the wrappers' stamps are needed even without times, as in the search for the year.
    pub stamps: bool,
}

pub struct Framer {
    pub log: Arc<Log>,
    pub opening: Opening,
    pub repeats: Arc<RepeatsByFile>,
    pub demand: Demand,
    pub monitor: Arc<Monitor>,
    pub feed: Feed,
    pub block_bytes: usize,
    pub unparsed: Option<UnparsedCounter>,
    pub aligning: Turnstile<Aligning>,
    /// The state of `aligning` before the provisional block, for a bookmark.
    pub saved: Mutex<Option<Aligning>>,
}

/// The state of the first step that runs in file order.
#[derive(Clone, Debug)]
pub struct Aligning {
    aligner: Aligner,
    /// It is there while blocks cannot be unwrapped independently.
    demux: Option<Demux>,
    streams: Arc<Vec<Stream>>,
    part: Option<usize>,
}

pub fn recent_bytes(log: &Log) -> Option<u64> {
    log.following?.recent_bytes
}

impl Aligning {
    pub fn held_bytes(&self) -> usize {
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

impl Framer {
    pub fn open(
        log: Arc<Log>,
        repeats: Arc<RepeatsByFile>,
        block_bytes: usize,
        demand: Demand,
        monitor: Arc<Monitor>,
    ) -> Result<Self> {
        let first = feed::open(&log.parts[0], &repeats, &monitor)?;
        let opening = Opening::of(&log, log.parts[0].format()?, &monitor)?;
        let first = first.filter(|_| opening.skipped.is_none());
        let feed = Feed::new(&log, first, Arc::clone(&repeats), Arc::clone(&monitor))?;
        Ok(Self::new(log, opening, feed, repeats, block_bytes, demand, monitor))
    }

    /// Opens a log for a look outside any scan, with the stamps of its wrappers. It gives no notices.
    pub fn aside(log: &Log, repeats: Arc<RepeatsByFile>, sieve: Sieve) -> Result<Self> {
        let log = Log { bundle: None, following: None, ..log.clone() };
        Self::open(
            Arc::new(log),
            repeats,
            BLOCK_BYTES,
            Demand { sieve, stamps: true, ..Demand::default() },
            Arc::default(),
        )
    }

    pub fn new(
        log: Arc<Log>,
        opening: Opening,
        feed: Feed,
        repeats: Arc<RepeatsByFile>,
        block_bytes: usize,
        demand: Demand,
        monitor: Arc<Monitor>,
    ) -> Self {
        let aligning = Aligning {
            aligner: Aligner::default(),
            demux: (opening.framing.is_mixed || recent_bytes(&log).is_some()).then(|| Demux::new(opening.framing)),
            streams: Arc::new(vec![opening.stream.clone()]),
            part: None,
        };
        Self {
            block_bytes: block_bytes.min(opening.line_bytes.max(2) * BLOCK_LINES_MAX),
            unparsed: opening.counts_unparsed.then(UnparsedCounter::default),
            aligning: Turnstile::new(aligning),
            saved: Mutex::default(),
            log,
            opening,
            repeats,
            feed,
            demand,
            monitor,
        }
    }

    /// Calls `visit` with each block in turn, on this thread, until it returns false.
    pub fn visit_while(&self, mut visit: impl FnMut(&Block<'_>) -> Result<bool>) -> Result<()> {
        let mut buffer = Vec::new();
        while let Some(raw) = self.read(&mut buffer).transpose().map_err(|(_, error)| error)?
            && let Some(block) = self.frame(&mut buffer, &raw)
            && visit(&block)?
        {}
        Ok(())
    }

    /// Reads the next block into `buffer`. It must then be given to [`Self::frame`]. An error comes with the block's number.
    pub fn read(&self, buffer: &mut Vec<u8>) -> Option<Result<RawBlock, (u64, Error)>> {
        let length = self.block_bytes;
        if buffer.len() < HEADROOM + length || buffer.len() > 2 * (HEADROOM + length) {
            *buffer = vec![0; HEADROOM + length];
        }
        Some(
            self.feed
                .next(&mut buffer[HEADROOM..HEADROOM + length])?
                .inspect_err(|(ticket, _)| drop(self.aligning.queue(*ticket))),
        )
    }

    /// Returns `None` if another thread has failed, and will report why.
    pub fn frame<'a>(&'a self, buffer: &'a mut Vec<u8>, raw: &RawBlock) -> Option<Block<'a>> {
        let aligning = self.aligning.queue(raw.ticket);
        let count = || memchr::memchr_iter(b'\n', &buffer[HEADROOM..HEADROOM + raw.length]).count() as u64;
        let newlines = (self.demand.line_numbers && raw.entries.is_none()).then(count);
        let aligned = aligning.pass(|aligning| self.align(aligning, buffer, raw, newlines))?;
        Some(self.find_records(buffer, aligned, raw))
    }

    fn align(&self, state: &mut Aligning, buffer: &mut Vec<u8>, raw: &RawBlock, newlines: Option<u64>) -> AlignedBlock {
        if raw.is_provisional {
            *self.saved.lock() = Some(state.clone());
        }
        // A log that holds records back does not end, and its demultiplexer decides which are whole.
        let recent_bytes = recent_bytes(&self.log);
        let pause = recent_bytes.filter(|_| raw.is_provisional);
        let mut framing = self.opening.framing;
        framing.is_mixed |= recent_bytes.is_some();
        let bounds = match raw.entries {
            Some(_) => state.aligner.pass_over(raw.length, raw.ends_part),
            None => state.aligner.align(&framing, buffer, raw.length, newlines, raw.ends_part && pause.is_none()),
        };
        let position = Position { id: self.log.parts[raw.part].record_id(bounds.offset), line: bounds.first_line };
        let mut records = None;
        let mut damage = None;
        // A record may go on in the next of rotated files, so the two blocks that meet there are read together.
        let is_open_ended = raw.entries.is_some() || raw.ends_part && !raw.ends_log;
        if is_open_ended {
            state.demux.get_or_insert_with(|| Demux::new(self.opening.framing));
        }
        let is_independent = !(framing.is_mixed || is_open_ended || bounds.bytes.is_empty() || state.streams.len() > 1);
        if let Some(demux) = &mut state.demux {
            let text = &buffer[bounds.bytes.clone()];
            pause.into_iter().for_each(|recent_bytes| demux.settle(recent_bytes));
            records = Some(match &raw.entries {
                Some((envelope, entries)) => demux.read_entries(entries, position.id, envelope, raw.ends_log),
                None => demux.read(text, position, raw.ends_log && pause.is_none() || is_independent),
            });
            damage = demux.take_damage();
            self.add_streams(&mut state.streams, demux);
        }
        state.demux.take_if(|_| is_independent);
        let starts_part = state.part.replace(raw.part) != Some(raw.part);
        AlignedBlock { bounds, position, records, damage, streams: Arc::clone(&state.streams), starts_part }
    }

    /// Adds to `streams` those that `demux` has found since the last block.
    fn add_streams(&self, streams: &mut Arc<Vec<Stream>>, demux: &Demux) {
        for label in &demux.labels()[streams.len() - 1..] {
            let stream = Stream {
                name: format!("{}#{}", self.log.stream, label.name),
                run: Arc::clone(&streams[0].run),
                component: Some(component::of_label(label, streams[0].component.as_deref())),
                node: streams[0].node.clone(),
                wrapper: Some(label.wrapper.clone()),
                lacks_webhook_warnings: streams[0].lacks_webhook_warnings,
            };
            Arc::make_mut(streams).push(stream);
        }
        // A section is opened before its first line names a host.
        for (number, label) in (1..).zip(demux.labels()) {
            if label.host.is_some() && streams[number].node.is_none() {
                Arc::make_mut(streams)[number].node.clone_from(&label.host);
            }
        }
    }

    fn find_records<'a>(&'a self, buffer: &'a [u8], aligned: AlignedBlock, raw: &RawBlock) -> Block<'a> {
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
            && self.opening.framing.stack.is_empty()
            && !self.opening.framing.is_flattened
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
                let mut demux = Demux::new(self.opening.framing).with_stamps(self.demand.times || self.demand.stamps);
                let records = demux.read(bytes, position, true);
                damage = demux.take_damage();
                records
            }));
        }
        let is_long = |frame: &Frame| (frame.end - frame.start) as usize > RECORD_BYTES_MAX / 2;
        let damage = damage.or_else(|| (bounds.is_forced && block.frames.iter().any(is_long)).then(record_too_long));
        let known_damage = part.file.damage.clone().filter(|_| starts_part);
        for note in [known_damage, raw.damage.clone(), damage].into_iter().flatten() {
            let message = format!("{}: {note}", part.file.name);
            self.monitor.notify(Level::Damage, message.clone());
            block.damage.push(message);
            block.notes.push((part, note));
        }
        if block.notes.is_empty() {
            let repeats = || Some(self.repeats.get(&part.number).filter(|_| starts_part)?.note.clone());
            let resent = || raw.had_repeats.then(|| SENT_TWICE.to_owned());
            block.notes.extend(self.opening.skipped.clone().or_else(repeats).or_else(resent).map(|note| (part, note)));
        }
        let counted = has_all_records.then_some(&block);
        if let Some(warning) = self.unparsed.as_ref().and_then(|unparsed| unparsed.add(raw, counted))
            && !(self.log.following.is_some() && self.log.bytes() < JUDGED_BYTES_MIN)
        {
            warn_of_text(&self.log, &warning, &self.monitor);
        }
        block.starts = starts_part.then_some(part);
        block.is_flattened = self.opening.framing.is_flattened;
        block.is_last = raw.ends_log;
        block.is_provisional = raw.is_provisional;
        block
    }
}
