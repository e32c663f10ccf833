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
    monitor: Arc<Monitor>,
}

enum Source {
    Positional { region: Region, next_ticket: AtomicU64 },
    Sequential(Mutex<Sequence>),
}

struct Sequence {
    /// `None` between the files of a rotated log.
    open: Option<OpenPart>,
    part: usize,
    next_ticket: u64,
}

struct OpenPart {
    reader: Box<dyn Read + Send>,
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
    /// The envelope that its lines came out of.
    pub envelope: Option<&'static str>,
    /// Why records of the file are missing.
    pub damage: Option<String>,
}

impl OpenPart {
    fn new(text: PartText, monitor: &Arc<Monitor>) -> Self {
        Self { reader: text.body.into_reader(monitor), envelope: text.envelope, damage: text.damage, offset: 0 }
    }
}

impl Feed {
    /// `first` is the text of the log's first file.
    pub fn new(log: Arc<Log>, first: PartText, monitor: Arc<Monitor>) -> Self {
        let source = match first.body {
            Opened::Plain(region) if log.parts.len() == 1 => {
                Source::Positional { region, next_ticket: AtomicU64::new(0) }
            }
            _ => Source::Sequential(Mutex::new(Sequence {
                open: Some(OpenPart::new(first, &monitor)),
                part: 0,
                next_ticket: 0,
            })),
        };
        Self { log, source, monitor }
    }

    pub fn is_positional(&self) -> bool {
        matches!(self.source, Source::Positional { .. })
    }

    /// The last bytes of a plain file.
    pub fn tail(&self) -> Option<Vec<u8>> {
        let Source::Positional { region, .. } = &self.source else { return None };
        let mut tail = vec![0; SAMPLE_BYTES.min(region.len() as usize)];
        let offset = region.len() - tail.len() as u64;
        region.read_exact_at(&mut tail, offset).ok().map(|()| tail)
    }

    /// Fills `buffer`, which has the same length on every call, with the next block. An error
    /// comes with the ticket that it used up. With `only_first`, there is no second block.
    pub fn next(&self, buffer: &mut [u8], only_first: bool) -> Option<Result<RawBlock, (u64, Error)>> {
        match &self.source {
            Source::Positional { region, next_ticket } => {
                let ticket = next_ticket.fetch_add(1, Relaxed);
                let offset = ticket * buffer.len() as u64;
                let left = region.len().checked_sub(offset).filter(|&left| left > 0 && !only_first || ticket == 0)?;
                let length = left.min(buffer.len() as u64) as usize;
                let is_last = left <= buffer.len() as u64;
                self.monitor.did_read(length as u64);
                let read = region.read_exact_at(&mut buffer[..length], offset).about(&self.log.parts[0].name);
                let block = RawBlock { ticket, length, ends_part: is_last, ends_log: is_last, ..RawBlock::default() };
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
