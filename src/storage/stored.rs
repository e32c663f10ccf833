//! A file as it was when it was found, wherever it is kept.

use std::fs::{File, Metadata};
use std::io::{self, Read};
use std::os::unix::fs::{MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use rustix::fs::OFlags;
use serde::{Deserialize, Serialize};

use super::archive::{self, Unpacked};
use super::decode::{self, Reader};
use super::failure::fatal;
use super::region::{REWRITTEN, Region, fingerprint};
use super::remote::{self, Object};
use super::shelf::Shelf;
use crate::error::Result;
use crate::klog::time::{Micros, SECOND};
use crate::monitor::Monitor;

/// Two are equal if they are the same file, and it has not changed.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Stored {
    pub name: String,
    /// Its size before any decompression.
    pub bytes: u64,
    pub modified: Micros,
    pub location: Location,
    /// The device and inode of the local file that holds it. They mean nothing on another machine.
    #[serde(skip)]
    pub identity: Option<(u64, u64)>,
    /// When that file last changed in any way, in nanoseconds. Unlike `modified`, no program can set it back.
    pub changed: i64,
    /// What is already known to be missing from it.
    pub damage: Option<String>,
    /// Why it is not read at all.
    pub skipped: Option<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub enum Location {
    /// Opened only while it is read, so that 100,000 files need few descriptors.
    File {
        path: PathBuf,
        fingerprint: u64,
    },
    Remote(Object),
    Member(Member),
    /// A copy, such as that of a pipe, which exists in this process alone.
    #[serde(skip)]
    Spooled(Region),
    #[default]
    Nowhere,
}

/// A member of an archive. Any process can unpack it again, so it holds no copy of its bytes.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Member {
    pub archive: Arc<Stored>,
    /// Its place among the members, in order of name.
    index: usize,
    #[serde(skip)]
    pub shelf: Arc<Archives>,
}

/// The archives that this process has unpacked.
pub type Archives = Shelf<Arc<Stored>>;

/// The members of a file, or `None` if it turned out not to be an archive.
pub type Listing = Option<Vec<Stored>>;

/// A file's text in UTF-8, ready to be read.
pub enum Text {
    /// It is stored as it is, and so can be read by position.
    Plain(Region),
    Decoded(Reader),
}

impl Stored {
    pub fn new(name: String, location: Location, bytes: u64, modified: Micros) -> Self {
        Self { name, bytes, modified, location, ..Self::default() }
    }

    pub fn local(path: &Path, name: &str) -> io::Result<Self> {
        let file = open_file(path)?;
        let metadata = file.metadata()?;
        let head = Region::new(Arc::new(file), 0, metadata.len()).head()?;
        let location = Location::File { path: std::path::absolute(path)?, fingerprint: fingerprint(&head) };
        Ok(Self {
            identity: Some(identity(&metadata)),
            changed: metadata.ctime().saturating_mul(1000 * SECOND).saturating_add(metadata.ctime_nsec()),
            ..Self::new(name.to_owned(), location, metadata.len(), modified(&metadata))
        })
    }

    /// The objects that `url` leads to, and whether it is the name of exactly one.
    pub fn remote(url: &str, instance_credentials: bool) -> Result<(Vec<Self>, bool)> {
        let (objects, is_named) = remote::list(url, instance_credentials)?;
        let stored = |listed: remote::Listed| match (listed.object, listed.bytes) {
            (Ok(object), bytes) => Self::new(listed.name, Location::Remote(object), bytes, listed.modified),
            (Err(_), 0) => Self::skipped(listed.name, "empty"),
            (Err(problem), _) => Self::damaged(listed.name, problem.to_owned()),
        };
        Ok((objects.into_iter().map(stored).collect(), is_named))
    }

    /// An entry of a directory or an archive that has no bytes to read.
    pub fn skipped(name: String, why: &str) -> Self {
        Self { name, skipped: Some(why.to_owned()), ..Self::default() }
    }

    pub fn damaged(name: String, damage: String) -> Self {
        Self { name, skipped: Some(damage.clone()), damage: Some(damage), ..Self::default() }
    }

    pub fn skip(&mut self, why: String) {
        (self.skipped, self.location) = (Some(why), Location::Nowhere);
    }

    /// Its bytes as stored, unless it is a remote object. This may unpack an archive.
    pub fn region(&self) -> io::Result<Option<Region>> {
        match &self.location {
            Location::File { path, fingerprint: expected } => {
                let region = Region::guarded(Arc::new(open_file(path)?), self.bytes)?;
                // A worker sees the same file under another device and inode, so only bytes are compared.
                if fingerprint(&region.head()?) != *expected {
                    return Err(fatal(REWRITTEN));
                }
                Ok(Some(region))
            }
            Location::Member(member) => member.region(self.bytes).map(Some),
            Location::Spooled(region) => Ok(Some(region.clone())),
            Location::Remote(_) | Location::Nowhere => Ok(None),
        }
    }

    /// Its bytes as stored.
    fn stream(&self) -> io::Result<Reader> {
        Ok(match (self.region()?, &self.location) {
            (Some(region), _) => Box::new(region),
            (None, Location::Remote(object)) => Box::new(object.reader(self.bytes)?),
            (None, _) => Box::new(io::empty()),
        })
    }

    /// Opens its text. `monitor` is told of the progress in decoding it.
    pub fn text(&self, monitor: &Arc<Monitor>) -> io::Result<Text> {
        let stored: Reader = match self.region()? {
            Some(region) if !decode::is_encoded(&region.head()?) => return Ok(Text::Plain(region)),
            Some(region) => Box::new(region),
            None => self.stream()?,
        };
        Ok(Text::Decoded(decode::text(Box::new(Counted(stored, Arc::clone(monitor))))))
    }

    /// Reads enough of it to tell whether it is a tar or zip archive.
    pub fn is_archive(&self) -> io::Result<bool> {
        archive::is_archive(self.stream()?)
    }

    /// Unpacks it onto `shelf` if it is an archive, and returns the members in order of name.
    pub fn members(&self, shelf: &Arc<Archives>) -> io::Result<Listing> {
        let Some(members) = self.unpack(true)? else { return Ok(None) };
        let archive = Arc::new(self.clone());
        *shelf.place_of(&archive).lock() = Some(members.iter().map(|member| member.content.clone()).collect());
        let stored = |(index, Unpacked { name, content, modified, damage }): (usize, Unpacked)| match (content, damage)
        {
            (Some(content), damage) => {
                let member = Member { archive: Arc::clone(&archive), index, shelf: Arc::clone(shelf) };
                Self { damage, ..Self::new(name, Location::Member(member), content.len(), modified) }
            }
            (None, Some(damage)) => Self::damaged(name, damage),
            (None, None) => Self::skipped(name, "a link"),
        };
        Ok(Some(members.into_iter().enumerate().map(stored).collect()))
    }

    fn unpack(&self, measures: bool) -> io::Result<Option<Vec<Unpacked>>> {
        let (name, content) = (self.name.clone(), self.region()?);
        archive::unpack(&Unpacked { name, content, modified: self.modified, damage: None }, self.stream()?, measures)
    }
}

impl Location {
    /// Where the bytes are stored, which for a member is where its archive is.
    pub fn outermost(&self) -> &Self {
        if let Self::Member(member) = self { &member.archive.location } else { self }
    }
}

impl Member {
    /// Its bytes, of which there were `bytes` when it was listed.
    fn region(&self, bytes: u64) -> io::Result<Region> {
        let copies = self.shelf.place_of(&self.archive);
        let mut copies = copies.lock();
        if copies.is_none() {
            *copies = Some(self.archive.unpack(false)?.into_iter().flatten().map(|member| member.content).collect());
        }
        match copies.iter().flatten().nth(self.index) {
            Some(Some(region)) if region.len() == bytes => Ok(region.clone()),
            _ => Err(fatal("the archive changed during the query; run it again")),
        }
    }
}

impl PartialEq for Member {
    fn eq(&self, other: &Self) -> bool {
        (self.index, &self.archive) == (other.index, &other.archive)
    }
}

impl Text {
    pub fn into_reader(self, monitor: &Arc<Monitor>) -> Reader {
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

/// Opens a file without blocking, even if a FIFO has taken the file's place.
pub fn open_file(path: &Path) -> io::Result<File> {
    File::options().read(true).custom_flags(OFlags::NONBLOCK.bits() as i32).open(path)
}

pub fn identity(metadata: &Metadata) -> (u64, u64) {
    (metadata.dev(), metadata.ino())
}

pub fn modified(metadata: &Metadata) -> Micros {
    metadata.mtime().saturating_mul(SECOND).saturating_add(metadata.mtime_nsec() / 1000)
}
