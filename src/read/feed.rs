//! Hands out the bytes of a log in numbered blocks of a fixed size.
//!
//! A plain file is read by position, so that threads copy from the page cache in parallel.
//! Anything else has one reader, which the threads use in turn.

use std::io::{self, Read};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use parking_lot::Mutex;

use super::part_text::PartText;
use crate::error::{Context, Error, Result, describe};
use crate::input::{Log, Opened, Region, SAMPLE_BYTES, is_fatal};
use crate::monitor::Monitor;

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
    Sequential(Mutex<Sequence>),
}

struct Sequence {
    /// `None` between the files of a rotated log.
    open: Option<OpenPart>,
    part: usize,
    next_ticket: u64,
    /// The last file, once it is open, if it is plain text.
    last_region: Option<Region>,
}

struct OpenPart {
    reader: Box<dyn Read + Send>,
    plain: Option<Region>,
    envelope: Option<&'static str>,
    damage: Option<String>,
    offset: u64,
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
    /// The envelope that its lines came out of.
    pub envelope: Option<&'static str>,
    /// Why records of the file are missing.
    pub damage: Option<String>,
}

impl OpenPart {
    fn new(text: PartText, monitor: &Arc<Monitor>) -> Self {
        let plain = if let Opened::Plain(region) = &text.body { Some(region.clone()) } else { None };
        Self { reader: text.body.into_reader(monitor), plain, envelope: text.envelope, damage: text.damage, offset: 0 }
    }
}

impl Feed {
    /// `first` is the text of the log's first file.
    pub fn new(log: Arc<Log>, first: PartText, monitor: Arc<Monitor>) -> Self {
        let source = match first.body {
            Opened::Plain(region) if log.parts.len() == 1 => {
                Source::Positional { region, start: 0, next_ticket: AtomicU64::new(0) }
            }
            _ => Source::Sequential(Mutex::new(Sequence {
                open: Some(OpenPart::new(first, &monitor)),
                part: 0,
                next_ticket: 0,
                last_region: None,
            })),
        };
        Self { log, source, ends_with_empty_block: false, monitor }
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
        let mut tail = vec![0; SAMPLE_BYTES.min(region.len() as usize)];
        let offset = region.len() - tail.len() as u64;
        region.read_exact_at(&mut tail, offset).ok().map(|()| tail)
    }

    /// Fills `buffer`, which has the same length on every call, with the next block. An error
    /// comes with the ticket that it used up. With `only_first`, there is no second block.
    pub fn next(&self, buffer: &mut [u8], only_first: bool) -> Option<Result<RawBlock, (u64, Error)>> {
        match &self.source {
            Source::Positional { region, start, next_ticket } => {
                let ticket = next_ticket.fetch_add(1, Relaxed);
                let has_empty_block = self.ends_with_empty_block && !only_first;
                let full_blocks = (region.len() - start).div_ceil(buffer.len() as u64);
                let last_ticket = if has_empty_block { full_blocks } else { full_blocks.saturating_sub(1) };
                if ticket > last_ticket || only_first && ticket > 0 {
                    return None;
                }
                let offset = region.len().min(start + ticket * buffer.len() as u64);
                let length = (region.len() - offset).min(buffer.len() as u64) as usize;
                let is_last = ticket == last_ticket;
                self.monitor.did_read(length as u64);
                let read = region.read_exact_at(&mut buffer[..length], offset).about(&self.log.last_part().name);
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
                self.log.parts.get(sequence.part).filter(|_| !only_first || sequence.next_ticket == 0)?;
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
        let mut open = match sequence.open.take() {
            Some(open) => open,
            None => OpenPart::new(PartText::open(part, &self.monitor).about(&part.name)?, &self.monitor),
        };
        let mut block = RawBlock { ticket, part: sequence.part, envelope: open.envelope, ..RawBlock::default() };
        while block.length < buffer.len() && !block.ends_part {
            match open.reader.read(&mut buffer[block.length..]) {
                Ok(count) => {
                    block.length += count;
                    block.ends_part = count == 0;
                }
                Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
                Err(error) if is_fatal(&error) => return Err(Error::io(&part.name, &error)),
                Err(error) => {
                    let offset = open.offset + block.length as u64;
                    let cause = describe(&error);
                    open.damage =
                        Some(format!("damaged after {offset} unpacked bytes ({cause}); the rest was not read"));
                    block.ends_part = true;
                }
            }
        }
        if self.ends_with_empty_block && sequence.part + 1 == self.log.parts.len() && open.plain.is_some() {
            sequence.last_region.clone_from(&open.plain);
            block.ends_part &= block.length == 0;
            block.is_provisional = block.ends_part;
        }
        if block.ends_part {
            block.damage = open.damage;
            sequence.part += 1;
            block.ends_log = sequence.part == self.log.parts.len();
        } else {
            open.offset += block.length as u64;
            sequence.open = Some(open);
        }
        Ok(block)
    }
}
