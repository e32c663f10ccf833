//! Expands the inputs that the user names into a list of logs and exports.
//!
//! A [`Snapshot`] fixes the identity and length of every file, so that all the scans of one
//! statement see the same bytes. While files are being found, only enough of each is read to
//! recognise an archive.

mod archive;
mod base;
mod bundle;
mod cloud_paths;
mod copies;
mod decode;
mod discover;
mod exported;
mod growing;
pub mod kubernetes;
#[cfg(feature = "cli")]
mod live;
mod location;
mod members;
mod names;
mod neighbours;
#[cfg_attr(not(feature = "remote"), path = "remote/disabled.rs")]
pub mod remote;
mod rotation;
mod shares;
mod sniff;
mod spool;
mod streamed_zip;
mod version;

use std::io::{self, Read};
use std::path::Path;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

#[cfg(feature = "cli")]
pub use self::bundle::REDACTED_MARKER;
pub use self::bundle::RunBy;
use self::copies::Repeats;
pub use self::decode::{FailedReader, text as decoded_text};
pub use self::discover::Inputs;
pub use self::exported::{
    Export, ExportInfo, FORMAT_VERSION, OpenTable, READY_DIRECTORY, STAGING_DIRECTORY, StoredTable,
};
#[cfg(feature = "cli")]
pub use self::live::{Extent, Live, POLL};
pub use self::location::{Location, Region, is_fatal};
pub use self::members::{Lister, Listing, Shelf};
pub use self::neighbours::{Neighbours, RunDates};
pub use self::sniff::SAMPLE_BYTES;
pub use self::spool::Spool;
use crate::klog::time::Micros;
use crate::monitor::Monitor;

/// The low bits of a `record_id` are the record's offset in its file. The rest is the file's number.
pub const OFFSET_BITS: u32 = 40;

/// The inputs at one moment, in file order.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Snapshot {
    pub logs: Vec<Arc<Log>>,
    /// Each with the number of its first file.
    pub exports: Vec<(Arc<Export>, i64)>,
    /// How many file numbers the logs and exports take up.
    pub file_count: i64,
    /// Whether there are inputs besides one export, so that the runs of each export need its name in front.
    pub prefixes_exports: bool,
}

/// A file, or the rotated files of one stream, oldest first.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Log {
    /// Never empty.
    pub parts: Vec<Part>,
    pub stream: String,
    pub run: String,
    /// Whether, if it turns out to be a dump of a cluster, it is a run of its own.
    pub dump_is_run: bool,
    /// The container that its path names.
    pub container: Option<String>,
    /// Whether the user named it, so that it is read whatever it holds.
    pub is_named: bool,
    /// Why it is not read.
    pub skipped: Option<String>,
    /// Logs of the same run that may show its year and zone.
    pub neighbours: Option<Arc<Neighbours>>,
    #[serde(skip)]
    pub following: Option<Following>,
}

/// Marks a log that is followed. Its year and zone are settled once, from what it holds at first.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Following {
    /// If it is set, a reader holds back any record that may go on and has a line among this many last bytes.
    pub recent_bytes: Option<u64>,
}

/// One file of a log.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Part {
    pub name: String,
    pub number: i64,
    /// Its size as stored, before any decompression.
    pub bytes: u64,
    pub modified: Micros,
    pub location: Location,
    /// The device and inode of the local file that holds it. They mean nothing on another machine.
    #[serde(skip)]
    identity: Option<(u64, u64)>,
    /// When that file last changed in any way, in nanoseconds. Unlike `modified`, no program can set it back.
    changed: i64,
    /// What is already known to be missing from it.
    pub damage: Option<String>,
    pub repeats: Option<Repeats>,
}

/// The text of a file, ready to be read.
pub enum Opened {
    Plain(Region),
    Decoded(Box<dyn Read + Send>),
}

impl Log {
    pub fn bytes(&self) -> u64 {
        self.parts.iter().map(|part| part.bytes).sum()
    }

    /// Whether it is read even if it holds no record.
    pub fn is_read_anyway(&self) -> bool {
        self.is_named || self.parts.len() > 1
    }

    pub fn modified(&self) -> Micros {
        self.parts.last().map_or(0, |part| part.modified)
    }

    #[inline]
    pub fn part_of(&self, record_id: i64) -> &Part {
        let index = (record_id >> OFFSET_BITS) - self.parts[0].number;
        &self.parts[(index as usize).min(self.parts.len() - 1)]
    }
}

impl Part {
    pub fn record_id(&self, offset: u64) -> i64 {
        (self.number << OFFSET_BITS) + offset as i64
    }

    pub fn open(&self, monitor: &Arc<Monitor>) -> io::Result<Opened> {
        let stored: Box<dyn Read + Send> = match self.location.region(self.bytes)? {
            Some(region) if !decode::is_encoded(&region.head()?) => return Ok(Opened::Plain(region)),
            Some(region) => Box::new(region),
            None => self.location.stream(self.bytes)?,
        };
        Ok(Opened::Decoded(decode::text(Box::new(Counted(stored, Arc::clone(monitor))))))
    }
}

impl Snapshot {
    /// The input that writing to `path` would destroy. A file that was only found in a directory
    /// and is not a log does not count, since it may be the result of an earlier run.
    pub fn input_at(&self, path: &Path) -> Option<&str> {
        let target = location::identity(&std::fs::metadata(path).ok()?);
        let is_target = |part: &&Part| part.identity == Some(target);
        // A member's identity is its archive's, which is an input whatever the member holds.
        let is_read = |log: &Log, part: &Part| {
            log.is_read_anyway() || matches!(part.location, Location::Member(_) | Location::Spooled(_)) || part.is_log()
        };
        let logs =
            self.logs.iter().filter_map(|log| log.parts.iter().find(is_target).filter(|part| is_read(log, part)));
        let exports = self
            .exports
            .iter()
            .filter_map(|(export, _)| export.tables.values().map(|table| &table.part).find(is_target));
        logs.chain(exports).next().map(|part| part.name.as_str())
    }
}

impl Opened {
    pub fn into_reader(self, monitor: &Arc<Monitor>) -> Box<dyn Read + Send> {
        match self {
            Self::Plain(region) => Box::new(Counted(region, Arc::clone(monitor))),
            Self::Decoded(reader) => reader,
        }
    }
}

/// Reports progress in stored bytes, since only their total is known in advance.
struct Counted<R>(R, Arc<Monitor>);

impl<R: Read> Read for Counted<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.0.read(buffer).inspect(|&count| self.1.did_read(count as u64))
    }
}

/// A file that was found, before it is known which stream and run it belongs to.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Found {
    pub part: Part,
    /// The input that led to it, and the archive that holds it.
    input: Arc<str>,
    archive: Option<Arc<str>>,
    is_named: bool,
    is_link: bool,
    /// Whether its start or its name is that of an archive, whose members are to take its place.
    is_packed: bool,
    /// A hash of its first bytes; 0 if they were not read.
    fingerprint: u64,
    skipped: Option<String>,
}

impl Found {
    fn new(name: String, input: &Arc<str>, location: Location, bytes: u64, modified: Micros) -> Self {
        let part = Part {
            name,
            number: 0,
            bytes,
            modified,
            location,
            identity: None,
            changed: 0,
            damage: None,
            repeats: None,
        };
        Self::of(part, input)
    }

    fn of(part: Part, input: &Arc<str>) -> Self {
        Self {
            part,
            input: Arc::clone(input),
            archive: None,
            is_named: false,
            is_link: false,
            is_packed: false,
            fingerprint: 0,
            skipped: None,
        }
    }

    /// A directory entry or member that is not read, and is only a row of `files`.
    fn skipped(name: String, input: &Arc<str>, why: &str) -> Self {
        Self { skipped: Some(format!("skipped: {why}")), ..Self::new(name, input, Location::Nowhere, 0, 0) }
    }

    fn damaged(name: String, input: &Arc<str>, damage: String) -> Self {
        let mut found = Self::skipped(name, input, &damage);
        found.part.damage = Some(damage);
        found
    }
}
