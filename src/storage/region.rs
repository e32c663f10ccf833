//! A range of an open file, which any number of threads can read by position.

use std::fmt::Debug;
use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::os::unix::fs::FileExt;
use std::sync::Arc;

use super::failure::fatal;

/// Enough for a tar header, and to notice that a file was rewritten.
pub const HEAD_BYTES: usize = 512;
pub const REWRITTEN: &str = "the file was rotated or rewritten during the query; run it again";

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

    /// A hash of evenly spread samples of the first `length` bytes, which covers all of them up to 64 KiB.
    /// It shows whether a file that is longer than before was added to or rewritten.
    pub fn digest(&self, length: u64) -> Option<u64> {
        const PIECES: u64 = 16;
        const PIECE_BYTES_MAX: u64 = 4 << 10;
        if self.file.only_grows() {
            return Some(Arc::as_ptr(&self.file).addr() as u64);
        }
        let piece_bytes = PIECE_BYTES_MAX.min(length.div_ceil(PIECES));
        let mut samples = vec![0; (PIECES * piece_bytes) as usize];
        for (index, piece) in (0..).zip(samples.chunks_mut(piece_bytes.max(1) as usize)) {
            self.read_exact_at(piece, (length - piece_bytes) * index / (PIECES - 1)).ok()?;
        }
        Some(fingerprint(&samples))
    }

    /// Says that none of it will be needed again.
    #[cfg(feature = "cli")]
    pub fn free(&self) {
        self.file.free_before(self.start + self.length);
    }

    pub fn len(&self) -> u64 {
        self.length
    }

    pub fn head(&self) -> io::Result<Vec<u8>> {
        self.bytes_at(0, HEAD_BYTES)
    }

    /// The `count` bytes from `offset` on, or as many of them as there are.
    pub fn bytes_at(&self, offset: u64, count: usize) -> io::Result<Vec<u8>> {
        let mut bytes = vec![0; self.length.saturating_sub(offset).min(count as u64) as usize];
        self.read_exact_at(&mut bytes, offset).map(|()| bytes)
    }

    pub fn tail(&self, count: usize) -> io::Result<Vec<u8>> {
        self.bytes_at(self.length.saturating_sub(count as u64), count)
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

impl PartialEq for Region {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.file, &other.file) && (self.start, self.length) == (other.start, other.length)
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
