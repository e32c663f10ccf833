//! The bytes of a log in numbered chunks.
//!
//! A plain file is read by position, so that threads copy from the page cache side by side.
//! Anything else has one reader, which they take in turn.

use std::io::{self, Cursor, Read};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use parking_lot::Mutex;

use crate::error::{Context, Error, Result, describe};
use crate::input::{Log, Opened, Region, SAMPLE_BYTES, is_fatal};
use crate::monitor::Monitor;

pub struct Feed {
    log: Arc<Log>,
    source: Source,
    monitor: Arc<Monitor>,
}

enum Source {
    Positional { region: Region, next: AtomicU64 },
    Sequential(Mutex<Sequence>),
}

struct Sequence {
    /// `None` between the files of a rotated log.
    reader: Option<Box<dyn Read + Send>>,
    /// What ended the sample, to be reported when the reader gets there.
    held_error: Option<io::Error>,
    part: usize,
    offset: u64,
    ticket: u64,
}

/// What was put into the buffer.
#[derive(Debug)]
pub struct Chunk {
    pub ticket: u64,
    pub length: usize,
    /// Which of the log's files it is from.
    pub part: usize,
    pub ends_part: bool,
    pub ends_log: bool,
    /// Why the file ends early.
    pub damage: Option<String>,
}

impl Feed {
    /// Also returns the sample.
    pub fn open(log: Arc<Log>, monitor: Arc<Monitor>) -> Result<(Self, Vec<u8>)> {
        let first = &log.parts[0];
        let mut sample = Vec::new();
        let sequence = |reader: Box<dyn Read + Send>, held_error| {
            Source::Sequential(Mutex::new(Sequence { reader: Some(reader), held_error, part: 0, offset: 0, ticket: 0 }))
        };
        let source = match first.open(&monitor).about(&first.name)? {
            Opened::Plain(region) if log.parts.len() == 1 => {
                sample.resize(SAMPLE_BYTES.min(region.len() as usize), 0);
                region.read_exact_at(&mut sample, 0).about(&first.name)?;
                Source::Positional { region, next: AtomicU64::new(0) }
            }
            opened => {
                let mut reader = opened.into_reader(&monitor);
                match reader.by_ref().take(SAMPLE_BYTES as u64).read_to_end(&mut sample) {
                    Ok(_) => sequence(Box::new(Cursor::new(sample.clone()).chain(reader)), None),
                    Err(error) if is_fatal(&error) => return Err(Error::io(&first.name, &error)),
                    Err(error) => sequence(Box::new(Cursor::new(sample.clone())), Some(error)),
                }
            }
        };
        Ok((Self { log, source, monitor }, sample))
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

    /// Fills `buffer`, which has the same length on every call, with the next chunk. An error
    /// comes with the ticket that it used up. With `only_first`, the first chunk is the last.
    pub fn next(&self, buffer: &mut [u8], only_first: bool) -> Option<Result<Chunk, (u64, Error)>> {
        match &self.source {
            Source::Positional { region, next } => {
                let ticket = next.fetch_add(1, Relaxed);
                let offset = ticket * buffer.len() as u64;
                let left = region.len().checked_sub(offset).filter(|&left| left > 0 && !only_first || ticket == 0)?;
                let (length, ends) = (left.min(buffer.len() as u64) as usize, left <= buffer.len() as u64);
                self.monitor.did_read(length as u64);
                let read = region.read_exact_at(&mut buffer[..length], offset).about(&self.log.parts[0].name);
                let chunk = Chunk { ticket, length, part: 0, ends_part: ends, ends_log: ends, damage: None };
                Some(read.map(|()| chunk).map_err(|error| (ticket, error)))
            }
            Source::Sequential(sequence) => {
                let mut sequence = sequence.lock();
                self.log.parts.get(sequence.part).filter(|_| !only_first || sequence.ticket == 0)?;
                let ticket = sequence.ticket;
                sequence.ticket += 1;
                let chunk = self.read(&mut sequence, ticket, buffer);
                if chunk.is_err() {
                    sequence.part = self.log.parts.len();
                }
                Some(chunk.map_err(|error| (ticket, error)))
            }
        }
    }

    fn read(&self, sequence: &mut Sequence, ticket: u64, buffer: &mut [u8]) -> Result<Chunk> {
        let (part, name) = (sequence.part, &self.log.parts[sequence.part].name);
        let mut reader = match sequence.reader.take() {
            Some(reader) => reader,
            None => self.log.parts[part].open(&self.monitor).about(name)?.into_reader(&self.monitor),
        };
        let (mut length, mut error) = (0, None);
        while length < buffer.len() && error.is_none() {
            match reader.read(&mut buffer[length..]) {
                Ok(0) => break,
                Ok(count) => length += count,
                Err(other) if other.kind() == io::ErrorKind::Interrupted => {}
                Err(other) if is_fatal(&other) => return Err(Error::io(name, &other)),
                Err(other) => error = Some(other),
            }
        }
        sequence.offset += length as u64;
        let ends_part = length < buffer.len();
        let mut damage = None;
        if ends_part {
            let offset = std::mem::take(&mut sequence.offset);
            let error = error.or_else(|| sequence.held_error.take());
            damage = error.map(|error| {
                format!("damaged after {offset} unpacked bytes ({}); the rest was not read", describe(&error))
            });
            sequence.part += 1;
        } else {
            sequence.reader = Some(reader);
        }
        Ok(Chunk { ticket, length, part, ends_part, ends_log: sequence.part == self.log.parts.len(), damage })
    }
}
