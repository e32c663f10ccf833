//! Hands out the bytes of a log, or the entries of an envelope, in numbered blocks of a fixed size.
//!
//! A plain file is read by position, so that threads copy from the page cache in parallel.
//! Anything else has one reader, which the threads use in turn.

use std::io::{self, Read};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use parking_lot::Mutex;

use super::entries::Entries;
use super::recent::Recent;
use crate::envelope::Entry;
use crate::error::{Context, Error, Result, describe};
use crate::input::{Format, Log, Part, RepeatsByFile, SAMPLE_BYTES};
use crate::monitor::{Level, Monitor};
use crate::storage::decode::Reader;
use crate::storage::{Region, Text, is_fatal};

pub struct Feed {
    log: Arc<Log>,
    source: Source,
    /// Whether a last file of plain text ends with a block that has no bytes.
    ends_with_empty_block: bool,
    monitor: Arc<Monitor>,
}

enum Source {
    /// The log's last file, from `start` on.
    Positional {
        region: Region,
        start: u64,
        next_ticket: AtomicU64,
    },
    Sequential(Box<Mutex<Sequence>>),
}

struct Sequence {
    /// `None` between the files of a rotated log.
    open: Option<OpenPart>,
    part: usize,
    next_ticket: u64,
    /// The last file, once it is open, if it is plain text.
    last_region: Option<Region>,
    /// The files that another log has all of are not read.
    repeats: Arc<RepeatsByFile>,
    recent_entries: Recent,
}

enum OpenPart {
    Bytes { reader: Reader, plain: Option<Region>, offset: u64 },
    Entries(Entries),
}

/// A block as it was read, which may start and end inside a record.
#[derive(Debug, Default)]
pub struct RawBlock {
    /// Its number in the log, from 0.
    pub ticket: u64,
    pub length: usize,
    /// Which of the log's files it is from.
    pub part: usize,
    pub ends_part: bool,
    pub ends_log: bool,
    /// Whether it is the empty block that ends a log which may grow.
    pub is_provisional: bool,
    /// The name of the envelope and its next entries, in place of any bytes.
    pub entries: Option<(&'static str, Vec<Entry>)>,
    /// Whether the file delivered some entries twice.
    pub had_repeats: bool,
    /// Why records of the file are missing.
    pub damage: Option<String>,
}

impl OpenPart {
    fn new(part: &Part, opened: Option<(&Format, Text)>, recent: &mut Recent, monitor: &Arc<Monitor>) -> Result<Self> {
        let Some((format, text)) = opened else {
            return Ok(Self::Bytes { reader: Box::new(io::empty()), plain: None, offset: 0 });
        };
        let plain = if let Text::Plain(region) = &text { Some(region.clone()) } else { None };
        let reader = text.into_reader(monitor);
        let Some(envelope) = &format.envelope else { return Ok(Self::Bytes { reader, plain, offset: 0 }) };
        let entries = Entries::read(envelope, reader, recent).about(&part.file.name)?;
        if let Some(warning) = &entries.problems.warning {
            monitor.notify(Level::Warning, format!("{}: {warning}", part.file.name));
        }
        Ok(Self::Entries(entries))
    }
}

/// Opens a file, unless all its records count in another.
pub fn open<'a>(part: &'a Part, repeats: &RepeatsByFile, monitor: &Arc<Monitor>) -> Result<Option<(&'a Format, Text)>> {
    let is_copy = repeats.get(&part.number).is_some_and(|repeats| repeats.ids.is_none());
    (!is_copy).then(|| part.open(monitor)).transpose()
}

impl Feed {
    /// `first` is the log's first file, or `None` if that is not to be read.
    pub fn new(
        log: &Arc<Log>,
        first: Option<(&Format, Text)>,
        repeats: Arc<RepeatsByFile>,
        monitor: Arc<Monitor>,
    ) -> Result<Self> {
        let source = match first {
            Some((format, Text::Plain(region))) if log.parts.len() == 1 && format.envelope.is_none() => {
                Source::Positional { region, start: 0, next_ticket: AtomicU64::new(0) }
            }
            first => {
                let mut recent_entries = Recent::for_log(log);
                let open = Some(OpenPart::new(&log.parts[0], first, &mut recent_entries, &monitor)?);
                let sequence = Sequence { open, part: 0, next_ticket: 0, last_region: None, repeats, recent_entries };
                Source::Sequential(Box::new(Mutex::new(sequence)))
            }
        };
        Ok(Self { log: Arc::clone(log), source, ends_with_empty_block: false, monitor })
    }

    /// Starts at `start` in the log's last file, whose bytes are `region`.
    pub fn resuming(log: Arc<Log>, region: Region, start: u64, monitor: Arc<Monitor>) -> Self {
        let source = Source::Positional { region, start, next_ticket: AtomicU64::new(0) };
        Self { log, source, ends_with_empty_block: true, monitor }
    }

    pub fn end_with_empty_block(&mut self) {
        self.ends_with_empty_block = true;
    }

    /// The log's last file, if it is plain text and has been reached.
    pub fn last_region(&self) -> Option<Region> {
        match &self.source {
            Source::Positional { region, .. } => Some(region.clone()),
            Source::Sequential(sequence) => sequence.lock().last_region.clone(),
        }
    }

    pub fn is_positional(&self) -> bool {
        matches!(self.source, Source::Positional { .. })
    }

    /// The last bytes of a log that is one plain file.
    pub fn tail(&self) -> Option<Vec<u8>> {
        let (Source::Positional { region, .. }, [_]) = (&self.source, &self.log.parts[..]) else { return None };
        region.tail(SAMPLE_BYTES).ok()
    }

    /// Fills `buffer`, which has the same length on every call, with the next block. An error
    /// comes with the ticket that it used up.
    pub fn next(&self, buffer: &mut [u8]) -> Option<Result<RawBlock, (u64, Error)>> {
        match &self.source {
            Source::Positional { region, start, next_ticket } => {
                let ticket = next_ticket.fetch_add(1, Relaxed);
                let has_empty_block = self.ends_with_empty_block;
                let full_blocks = (region.len() - start).div_ceil(buffer.len() as u64);
                let last_ticket = if has_empty_block { full_blocks } else { full_blocks.saturating_sub(1) };
                if ticket > last_ticket {
                    return None;
                }
                let offset = region.len().min(start + ticket * buffer.len() as u64);
                let length = (region.len() - offset).min(buffer.len() as u64) as usize;
                let is_last = ticket == last_ticket;
                self.monitor.did_read(length as u64);
                let read = region.read_exact_at(&mut buffer[..length], offset).about(&self.log.last_part().file.name);
                let block = RawBlock {
                    ticket,
                    length,
                    part: self.log.parts.len() - 1,
                    ends_part: is_last,
                    ends_log: is_last,
                    is_provisional: is_last && has_empty_block,
                    ..RawBlock::default()
                };
                Some(read.map(|()| block).map_err(|error| (ticket, error)))
            }
            Source::Sequential(sequence) => {
                let mut sequence = sequence.lock();
                self.log.parts.get(sequence.part)?;
                let ticket = sequence.next_ticket;
                sequence.next_ticket += 1;
                let block = self.read(&mut sequence, ticket, buffer);
                if block.is_err() {
                    sequence.part = self.log.parts.len();
                }
                Some(block.map_err(|error| (ticket, error)))
            }
        }
    }

    fn read(&self, sequence: &mut Sequence, ticket: u64, buffer: &mut [u8]) -> Result<RawBlock> {
        let part = &self.log.parts[sequence.part];
        let mut current = match sequence.open.take() {
            Some(current) => current,
            None => OpenPart::new(
                part,
                open(part, &sequence.repeats, &self.monitor)?,
                &mut sequence.recent_entries,
                &self.monitor,
            )?,
        };
        let mut block = RawBlock { ticket, part: sequence.part, ..RawBlock::default() };
        match &mut current {
            OpenPart::Entries(entries) => {
                let taken = entries.take(buffer.len()).about(&part.file.name)?;
                block.length = taken.iter().map(|entry| entry.text.len() + 1).sum();
                block.ends_part = block.length < buffer.len();
                block.damage = entries.problems.damage.take_if(|_| block.ends_part);
                (block.entries, block.had_repeats) = (Some((entries.name, taken)), entries.had_repeats);
            }
            OpenPart::Bytes { reader, plain, offset } => {
                fill(&mut block, buffer, reader, *offset).about(&part.file.name)?;
                *offset += block.length as u64;
                if self.ends_with_empty_block && sequence.part + 1 == self.log.parts.len() && plain.is_some() {
                    sequence.last_region.clone_from(plain);
                    block.ends_part &= block.length == 0;
                    block.is_provisional = block.ends_part;
                }
            }
        }
        if block.ends_part {
            sequence.part += 1;
            block.ends_log = sequence.part == self.log.parts.len();
        } else {
            sequence.open = Some(current);
        }
        Ok(block)
    }
}

/// Reads until `buffer` is full or the file ends. `offset` is how much of the file came before.
fn fill(block: &mut RawBlock, buffer: &mut [u8], reader: &mut Reader, offset: u64) -> io::Result<()> {
    while block.length < buffer.len() && !block.ends_part {
        match reader.read(&mut buffer[block.length..]) {
            Ok(count) => {
                block.length += count;
                block.ends_part = count == 0;
            }
            Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
            Err(error) if is_fatal(&error) => return Err(error),
            Err(error) => {
                let (offset, cause) = (offset + block.length as u64, describe(&error));
                block.damage = Some(format!("damaged after {offset} unpacked bytes ({cause}); the rest was not read"));
                block.ends_part = true;
            }
        }
    }
    Ok(())
}
