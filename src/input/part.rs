//! One file of a log, and its format.

use std::io::{self, Read};
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};

use serde::{Deserialize, Serialize};

use super::ends::Ends;
use super::format::{Format, SAMPLE_BYTES, replace_cr};
use crate::error::{Context, Result, describe};
use crate::klog::identity::Identity;
use crate::limits::SURVEY_BYTES_MAX;
use crate::monitor::Monitor;
use crate::storage::decode::Reader;
use crate::storage::{FailedReader, Location, Stored, Text, fatal, is_fatal};

/// The low bits of a `record_id` are the record's offset in its file. The rest is the file's number.
pub const OFFSET_BITS: u32 = 40;

/// At least this many remote objects are fetched at once, since fetching a small one is mostly waiting.
pub const FETCHES_AT_ONCE: usize = 8;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Part {
    pub file: Stored,
    pub number: i64,
    /// It is judged when it is first needed, and is shared by all the snapshots that have the file unchanged.
    #[serde(skip)]
    pub(super) format: Arc<OnceLock<(Format, Option<SmallText>)>>,
}

/// All the text of a small remote object, which was fetched for its format and so need not be fetched for its scan.
#[derive(Debug)]
pub(super) struct SmallText(Arc<[u8]>);

/// How many bytes the process may still keep in that way.
static ROOM_BYTES: AtomicUsize = AtomicUsize::new(32 << 20);

impl SmallText {
    fn of(text: &[u8]) -> Option<Self> {
        ROOM_BYTES.try_update(Relaxed, Relaxed, |room| room.checked_sub(text.len())).ok().map(|_| Self(text.into()))
    }
}

impl Drop for SmallText {
    fn drop(&mut self) {
        ROOM_BYTES.fetch_add(self.0.len(), Relaxed);
    }
}

impl From<Stored> for Part {
    fn from(file: Stored) -> Self {
        Self { file, number: 0, format: Arc::default() }
    }
}

impl PartialEq for Part {
    fn eq(&self, other: &Self) -> bool {
        (self.number, &self.file) == (other.number, &other.file)
    }
}

impl Part {
    pub fn record_id(&self, offset: u64) -> i64 {
        (self.number << OFFSET_BITS) + offset as i64
    }

    pub fn is_remote(&self) -> bool {
        matches!(self.file.location.outermost(), Location::Remote(_))
    }

    /// Reads the start of the file, unless that has been done.
    pub fn format(&self) -> Result<&Format> {
        self.format.get().map_or_else(|| Ok(self.open_to_judge(&Arc::default(), true)?.0), |(format, _)| Ok(format))
    }

    /// Its format and its text. One download serves for both.
    pub fn open(&self, monitor: &Arc<Monitor>) -> Result<(&Format, Text)> {
        let (format, mut text) = match self.format.get() {
            Some((format, _)) => (format, self.text(monitor).about(&self.file.name)?),
            None => self.open_to_judge(monitor, false)?,
        };
        if format.ends_lines_with_cr {
            text = Text::Decoded(Box::new(CrReplacer(text.into_reader(monitor))));
        }
        Ok((format, text))
    }

    fn open_to_judge(&self, monitor: &Arc<Monitor>, will_open_again: bool) -> Result<(&Format, Text)> {
        let (sample, is_whole, text) = self.file.text(monitor).and_then(with_sample).about(&self.file.name)?;
        let is_kept = is_whole && will_open_again && matches!(self.file.location, Location::Remote(_));
        let judge = || {
            (
                Format::of(&self.file.name, &sample, || self.stored_text()),
                is_kept.then(|| SmallText::of(&sample)).flatten(),
            )
        };
        Ok((&self.format.get_or_init(judge).0, text))
    }

    fn text(&self, monitor: &Arc<Monitor>) -> io::Result<Text> {
        match self.format.get() {
            Some((_, Some(SmallText(text)))) => Ok(Text::Decoded(Box::new(io::Cursor::new(Arc::clone(text))))),
            _ => self.file.text(monitor),
        }
    }

    /// Its text as it is stored, outside any scan. If the file cannot be opened, reading gives that error.
    pub fn stored_text(&self) -> Reader {
        match self.text(&Arc::default()) {
            Ok(text) => text.into_reader(&Arc::default()),
            Err(error) => Box::new(FailedReader::new(fatal(describe(&error)))),
        }
    }

    /// Its last records that have a time of their own. A file that cannot be read from the middle is read
    /// through only if `reads_through` and it is not too long, and otherwise gives none.
    pub fn last_records(&self, reads_through: bool) -> Result<Vec<Identity>> {
        let format = self.format()?;
        if format.ends.last.is_some() || format.envelope.is_some() || self.is_remote() && !reads_through {
            return Ok(format.ends.last.clone().unwrap_or_default());
        }
        let tail = match self.open(&Arc::default())?.1 {
            Text::Plain(region) => region.tail(SAMPLE_BYTES).about(&self.file.name)?,
            Text::Decoded(reader) if reads_through => tail_of(reader).about(&self.file.name)?,
            Text::Decoded(_) => Vec::new(),
        };
        Ok(Ends::last_in(format.framing, &tail, false))
    }

    /// Makes it a longer version of the same text. A format that was judged from a short start is judged again.
    pub(super) fn grow<R>(&mut self, change: impl FnOnce(&mut Stored) -> R) -> R {
        let result = change(&mut self.file);
        if self.file.bytes < SAMPLE_BYTES as u64 {
            self.format = Arc::default();
        }
        result
    }
}

/// The least number of threads on which to read these files.
pub fn threads_for<'a>(mut parts: impl Iterator<Item = &'a Part>) -> usize {
    if parts.any(Part::is_remote) { FETCHES_AT_ONCE } else { 1 }
}

/// Returns the sample, whether that is all of a text that was decoded without damage, and the text from its
/// beginning. Damage in the sample is left for the scan to report.
fn with_sample(text: Text) -> io::Result<(Vec<u8>, bool, Text)> {
    let mut reader = match text {
        Text::Plain(region) => return Ok((region.bytes_at(0, SAMPLE_BYTES)?, false, Text::Plain(region))),
        Text::Decoded(reader) => reader,
    };
    let mut sample = Vec::new();
    let (is_whole, rest): (_, Reader) = match reader.by_ref().take(SAMPLE_BYTES as u64).read_to_end(&mut sample) {
        Ok(count) => (count < SAMPLE_BYTES, reader),
        Err(error) if is_fatal(&error) => return Err(error),
        Err(error) => (false, Box::new(FailedReader::new(error))),
    };
    Ok((sample.clone(), is_whole, Text::Decoded(Box::new(io::Cursor::new(sample).chain(rest)))))
}

/// The end of the text before any damage, or nothing if the text is longer than the limit on a search.
fn tail_of(mut reader: Reader) -> io::Result<Vec<u8>> {
    let mut tail = Vec::new();
    for _ in 0..SURVEY_BYTES_MAX / SAMPLE_BYTES as u64 {
        tail.drain(..tail.len().saturating_sub(SAMPLE_BYTES));
        match reader.by_ref().take(SAMPLE_BYTES as u64).read_to_end(&mut tail) {
            Ok(SAMPLE_BYTES) => {}
            Err(error) if is_fatal(&error) => return Err(error),
            _ => return Ok(tail),
        }
    }
    Ok(Vec::new())
}

struct CrReplacer(Reader);

impl Read for CrReplacer {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.0.read(buffer)?;
        replace_cr(&mut buffer[..count]);
        Ok(count)
    }
}
