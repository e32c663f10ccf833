//! Where a file's bytes are. Reading gives exactly the bytes that were there when the file was
//! found, or an error.

use std::fmt::Debug;
use std::fs::{File, Metadata};
use std::io::{self, Read, Seek, SeekFrom};
use std::os::unix::fs::{FileExt, MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use rustix::fs::OFlags;
use serde::{Deserialize, Serialize};

use super::members::Member;
use super::remote::Object;

/// Enough for a tar header, and to notice that a file was rewritten.
pub const HEAD_BYTES: usize = 512;
const REWRITTEN: &str = "the file was rotated or rewritten during the query; run it again";

#[derive(Clone, Debug, Serialize, Deserialize)]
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
    Nowhere,
}

impl Location {
    /// Where the bytes are stored, which for a member is where its archive is.
    pub fn outermost(&self) -> &Self {
        if let Self::Member(member) = self { &member.archive.location } else { self }
    }

    /// `None` for a remote object.
    pub fn region(&self, bytes: u64) -> io::Result<Option<Region>> {
        match self {
            Self::File { path, fingerprint: expected } => {
                let region = Region::guarded(Arc::new(open_file(path)?), bytes)?;
                // A worker sees the same file under another device and inode, so only bytes are compared.
                if fingerprint(&region.head()?) != *expected {
                    return Err(fatal(REWRITTEN));
                }
                Ok(Some(region))
            }
            Self::Member(member) => member.region(bytes).map(Some),
            Self::Spooled(region) => Ok(Some(region.clone())),
            Self::Remote(_) | Self::Nowhere => Ok(None),
        }
    }

    /// The bytes as stored.
    pub fn stream(&self, bytes: u64) -> io::Result<Box<dyn Read + Send>> {
        Ok(match (self.region(bytes)?, self) {
            (Some(region), _) => Box::new(region),
            (None, Self::Remote(object)) => Box::new(object.reader(bytes)?),
            (None, _) => Box::new(io::empty()),
        })
    }
}

/// Opens a file without blocking, even if a FIFO has taken the file's place.
pub fn open_file(path: &Path) -> io::Result<File> {
    File::options().read(true).custom_flags(OFlags::NONBLOCK.bits() as i32).open(path)
}

pub fn identity(metadata: &Metadata) -> (u64, u64) {
    (metadata.dev(), metadata.ino())
}

/// A hash that is the same in every build and on every machine, since it is sent to workers.
pub fn fingerprint(bytes: &[u8]) -> u64 {
    twox_hash::XxHash64::oneshot(0, bytes)
}

/// Bytes that can be read by position.
pub trait Storage: Debug + Send + Sync {
    fn fill_at(&self, buffer: &mut [u8], offset: u64) -> io::Result<()>;

    /// Whether a byte is sure never to change once it is there.
    fn only_grows(&self) -> bool {
        false
    }

    /// Says that nothing before `offset` will be needed again.
    #[cfg(feature = "cli")]
    fn free_before(&self, _offset: u64) {}
}

impl Storage for File {
    fn fill_at(&self, buffer: &mut [u8], offset: u64) -> io::Result<()> {
        self.read_exact_at(buffer, offset)
    }
}

/// A range of an open file, with a read position of its own.
#[derive(Clone, Debug)]
pub struct Region {
    file: Arc<dyn Storage>,
    start: u64,
    length: u64,
    position: u64,
    /// Hashes of its first and last bytes, if another process may write to the file.
    edges: Option<[u64; 2]>,
}

impl Region {
    pub fn new(file: Arc<File>, start: u64, length: u64) -> Self {
        Self { file, start, length, position: 0, edges: None }
    }

    pub fn of(file: Arc<dyn Storage>, length: u64) -> Self {
        Self { file, start: 0, length, position: 0, edges: None }
    }

    /// The start of a file that another process may write to.
    pub fn guarded(file: Arc<File>, length: u64) -> io::Result<Self> {
        let region = Self::of(file, length);
        Ok(Self { edges: Some(region.read_edges()?), ..region })
    }

    pub(super) fn address_if_it_only_grows(&self) -> Option<u64> {
        self.file.only_grows().then(|| Arc::as_ptr(&self.file).addr() as u64)
    }

    /// Says that none of it will be needed again.
    #[cfg(feature = "cli")]
    pub fn free(&self) {
        self.file.free_before(self.start + self.length);
    }

    pub fn len(&self) -> u64 {
        self.length
    }

    pub fn is_same(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.file, &other.file) && (self.start, self.length) == (other.start, other.length)
    }

    pub fn head(&self) -> io::Result<Vec<u8>> {
        let mut head = vec![0; self.length.min(HEAD_BYTES as u64) as usize];
        self.read_exact_at(&mut head, 0).map(|()| head)
    }

    /// logrotate's `copytruncate` empties a file while it is open, and the writer then refills it.
    /// That changes its edges, so comparing them after each read shows whether the read was good.
    pub fn read_exact_at(&self, buffer: &mut [u8], offset: u64) -> io::Result<()> {
        self.read_unchecked(buffer, offset)?;
        match self.edges {
            Some(edges) if edges != self.read_edges()? => Err(fatal(REWRITTEN)),
            _ => Ok(()),
        }
    }

    fn read_edges(&self) -> io::Result<[u64; 2]> {
        let edge = &mut [0; HEAD_BYTES][..self.length.min(HEAD_BYTES as u64) as usize];
        let last_offset = self.length - edge.len() as u64;
        let mut hash_at = |offset| self.read_unchecked(edge, offset).map(|()| fingerprint(edge));
        Ok([hash_at(0)?, hash_at(last_offset)?])
    }

    fn read_unchecked(&self, buffer: &mut [u8], offset: u64) -> io::Result<()> {
        self.file.fill_at(buffer, self.start + offset).map_err(|error| match error.kind() {
            io::ErrorKind::UnexpectedEof => fatal("the file shrank during the query; run it again"),
            _ => fatal(crate::error::describe(&error)),
        })
    }
}

impl Read for Region {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.length.saturating_sub(self.position).min(buffer.len() as u64) as usize;
        self.read_exact_at(&mut buffer[..count], self.position)?;
        self.position += count as u64;
        Ok(count)
    }
}

impl Seek for Region {
    fn seek(&mut self, to: SeekFrom) -> io::Result<u64> {
        let position = match to {
            SeekFrom::Start(position) => Some(position),
            SeekFrom::End(delta) => self.length.checked_add_signed(delta),
            SeekFrom::Current(delta) => self.position.checked_add_signed(delta),
        };
        self.position = position.ok_or(io::ErrorKind::InvalidInput)?;
        Ok(self.position)
    }
}

/// A failure to read the stored bytes, which fails the query. Damage in the bytes themselves only
/// ends the reading of that file.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
struct Fatal(String);

pub fn fatal(message: impl Into<String>) -> io::Error {
    io::Error::other(Fatal(message.into()))
}

pub fn is_fatal(error: &io::Error) -> bool {
    error.get_ref().is_some_and(|inner| inner.is::<Fatal>())
}
