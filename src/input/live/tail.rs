//! Copies what is added to a log file, through rotation by renaming and by truncation.
//!
//! The file stays open, so renaming or deleting it loses nothing. When it has been emptied, or a
//! newer file has appeared, the rest of the text is looked for among the log's rotated files. Those
//! are recognised by their content.

use std::collections::HashSet;
use std::fs::{self, File, Metadata};
use std::io::{self, Read};
use std::os::unix::fs::{FileExt, MetadataExt};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use super::generation::{self, Generation, HEAD_BYTES};
use crate::storage::{Growing, Region, fingerprint, identity, modified};

const READ_BYTES: usize = 256 << 10;
/// The text of a longer file is read from where it is, and only what is added later is copied.
const COPIED_START_BYTES_MAX: u64 = 16 << 20;
/// Two changes within this time may leave a file with the same time.
const CLOCK_STEP: Duration = Duration::from_millis(50);

pub struct Tail {
    pub growing: Arc<Growing>,
    /// The newest of the log's files.
    path: PathBuf,
    /// Whether its rotated files are none of its business, because the user named an old one.
    is_alone: bool,
    /// The file that is being copied, unless none has been started since the last one ended.
    file: Option<Arc<File>>,
    place: Place,
    /// The hashes of the heads of the files that are done with.
    finished: HashSet<u64>,
    /// The identities of those that were open.
    finished_files: HashSet<(u64, u64)>,
    /// The directory, the newest file and the open file at the last look.
    seen: [Option<Version>; 3],
}

/// How far one file's text has been copied.
#[derive(Default)]
struct Place {
    offset: u64,
    /// The start of the text, and its last bytes before `offset`.
    head: Vec<u8>,
    recent: Vec<u8>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
struct Version {
    identity: (u64, u64),
    length: u64,
    /// When it last changed in any way, which includes its name.
    changed: SystemTime,
}

impl Tail {
    /// Starts on `file`, which was opened at `path`, an absolute path without links. Returns `None` if the
    /// log has been rotated since the search that found it began, as some text could then be in neither.
    pub fn new(file: Arc<File>, path: PathBuf, is_alone: bool, found: SystemTime) -> io::Result<Option<Self>> {
        let metadata = file.metadata()?;
        let place = if metadata.len() > COPIED_START_BYTES_MAX { Place::near_end(&file)? } else { Place::default() };
        let start = (place.offset > 0).then(|| Region::guarded(Arc::clone(&file), place.offset)).transpose()?;
        let growing = Growing::starting_with(start, modified(&metadata));
        let (finished, finished_files) = Default::default();
        let mut tail =
            Self { growing, finished, finished_files, path, is_alone, file: Some(file), place, seen: [None; 3] };
        tail.copy_open_file(false)?;
        let Some(generations) = generation::open_all(&tail.path, is_alone)? else { return Ok(None) };
        for older in generations.into_iter().take_while(|generation| generation.path != tail.path) {
            if Version::of(Ok(older.metadata)).is_some_and(|version| version.has_changed_since(found)) {
                return Ok(None);
            }
            tail.finished.insert(fingerprint(&older.head));
        }
        Ok(Some(tail))
    }

    /// Whether a file at `path` that starts with `head` is this log's, under a name that is not known for rotation.
    pub fn has_copied(&self, path: &Path, metadata: &Metadata, head: &[u8]) -> bool {
        let is_open = self.open_identity() == Some(identity(metadata));
        // logrotate's `olddir` moves a file to another directory. A file that has the very name there is another log.
        let [name, own_name] = [path, &self.path].map(|path| path.file_name().unwrap_or_default().as_encoded_bytes());
        let is_below = self.path.parent().is_some_and(|directory| path.starts_with(directory));
        let is_its_own = self.finished_files.contains(&identity(metadata))
            || name.starts_with(own_name) && (is_below || name != own_name);
        is_open || is_its_own && (self.finished.contains(&fingerprint(head)) || self.place.starts_like(head))
    }

    /// Whether the open file is the newest, and has not been written to, renamed or deleted since the
    /// last poll. It costs a third of a poll, but would miss a newer file under a name of its own.
    pub fn seems_idle(&self) -> bool {
        let open = self.file.as_ref().and_then(|file| Version::of(file.metadata()));
        open.is_some() && self.seen[1..] == [open; 2]
    }

    /// Copies what is new. Returns false if some text may have been removed before it could be copied.
    pub fn poll(&mut self) -> io::Result<bool> {
        let directory = self.path.parent().and_then(|directory| Version::of(fs::metadata(directory)));
        let open = self.file.as_ref().and_then(|file| Version::of(file.metadata()));
        let now = [directory, Version::of(fs::metadata(&self.path)), open];
        let before = std::mem::replace(&mut self.seen, now.map(|version| version.filter(Version::is_settled)));
        if now == before {
            return Ok(true);
        }
        let is_newest = now[1].zip(open).is_some_and(|(newest, open)| newest.identity == open.identity);
        // With nothing read from it yet, an open file cannot show that it was filled, copied and emptied meanwhile.
        let has_started = !self.place.head.is_empty();
        let is_intact = !has_started || self.copy_open_file(false)?;
        if is_intact && is_newest && has_started && directory == before[0] {
            return Ok(true);
        }
        match generation::open_all(&self.path, self.is_alone)? {
            Some(generations) => self.catch_up(&generations, is_intact),
            None => {
                self.seen = [None; 3];
                Ok(true)
            }
        }
    }

    /// Copies all that the log's files have after the place. `is_intact` says whether the open file still has that place.
    fn catch_up(&mut self, generations: &[Generation], mut is_intact: bool) -> io::Result<bool> {
        let is_open = |generation: &Generation| Some(identity(&generation.metadata)) == self.open_identity();
        if self.place.head.is_empty() && !generations.iter().any(is_open) {
            // It was deleted, or given a name that is not known for rotation.
            self.copy_open_file(false)?;
        }
        let mut is_whole = true;
        for (index, generation) in generations.iter().enumerate() {
            let Generation { head, is_live, .. } = generation;
            let has_line = head.contains(&b'\n') || head.len() == HEAD_BYTES || index + 1 < generations.len();
            if head.is_empty() || !has_line || !is_live && self.finished.contains(&fingerprint(head)) {
                continue;
            }
            if self.place.starts_like(head) {
                if self.go_on_in(generation, is_intact)? {
                    is_intact = true;
                    continue;
                } else if !is_live {
                    continue;
                }
            }
            // The open file may have been emptied since it was last copied. The next look will tell.
            if is_intact && !self.place.head.is_empty() && !self.copy_open_file(true)? {
                self.seen = [None; 3];
                return Ok(is_whole);
            }
            is_whole &= is_intact;
            self.finish_file()?;
            self.place.head.clone_from(head);
            is_intact = true;
            self.go_on_in(generation, false)?;
        }
        if !is_intact {
            self.finish_file()?;
        }
        if let Some(newest) = generations.last() {
            self.path.clone_from(&newest.path);
            if self.place.head.is_empty() {
                self.file = newest.is_live.then(|| Arc::clone(&newest.file));
            }
        }
        Ok(is_whole && is_intact)
    }

    /// Copies what `generation` has after the place. Returns false if it does not have the text before it.
    fn go_on_in(&mut self, generation: &Generation, is_intact: bool) -> io::Result<bool> {
        if generation.is_plain {
            if !self.place.is_in(&generation.file) {
                return Ok(false);
            }
            if !is_intact && self.place.offset > 0 && self.is_in_first_file() {
                self.growing.move_start(&generation.file)?;
            }
            if !is_intact || generation.is_live || self.file.is_none() {
                self.file = Some(Arc::clone(&generation.file));
            }
            self.copy_open_file(false)?;
            return Ok(true);
        }
        if is_intact && self.file.is_some() {
            return Ok(true);
        }
        let mut text = generation.text();
        let mut recent = vec![0; self.place.recent.len()];
        let skipped = io::copy(&mut text.by_ref().take(self.place.offset - recent.len() as u64), &mut io::sink());
        if skipped.and_then(|_| text.read_exact(&mut recent)).is_err() || recent != self.place.recent {
            return Ok(false);
        }
        self.file = None;
        let mut buffer = vec![0; READ_BYTES];
        // A file that is still being compressed ends in an error, and is gone on with at a later look.
        while let Ok(count @ 1..) = text.read(&mut buffer) {
            self.append(&buffer[..count], &generation.metadata)?;
        }
        Ok(true)
    }

    fn open_identity(&self) -> Option<(u64, u64)> {
        self.file.as_ref()?.metadata().ok().as_ref().map(identity)
    }

    fn is_in_first_file(&self) -> bool {
        self.growing.extent().0 <= self.place.offset
    }

    /// Copies the whole lines that the open file has gained, and with `to_end` the rest too. Returns
    /// false if it no longer has the text that was copied.
    fn copy_open_file(&mut self, to_end: bool) -> io::Result<bool> {
        let Some(file) = self.file.clone() else { return Ok(true) };
        let metadata = file.metadata()?;
        loop {
            let mut buffer = vec![0; metadata.len().saturating_sub(self.place.offset).min(READ_BYTES as u64) as usize];
            let count = file.read_at(&mut buffer, self.place.offset)?;
            // This comes after the read, so that it covers a truncation during the read.
            if !self.place.is_in(&file) {
                return Ok(false);
            }
            let line_end = memchr::memrchr(b'\n', &buffer[..count]).map_or(0, |newline| newline + 1);
            match if to_end || count == READ_BYTES { count } else { line_end } {
                0 => return Ok(true),
                end => self.append(&buffer[..end], &metadata)?,
            }
        }
    }

    fn append(&mut self, bytes: &[u8], metadata: &Metadata) -> io::Result<()> {
        self.place.advance(bytes);
        self.growing.append(bytes, modified(metadata))
    }

    fn finish_file(&mut self) -> io::Result<()> {
        self.finished.insert(fingerprint(&std::mem::take(&mut self.place).head));
        self.finished_files.extend(self.open_identity());
        self.file = None;
        self.growing.end_line()
    }
}

impl Place {
    /// The end of the last whole line of a long file, or its start if it has no line near its end.
    fn near_end(file: &File) -> io::Result<Self> {
        let (mut head, mut end) = (vec![0; HEAD_BYTES], vec![0; READ_BYTES]);
        let start = file.metadata()?.len().saturating_sub(READ_BYTES as u64);
        file.read_exact_at(&mut head, 0)?;
        file.read_exact_at(&mut end, start)?;
        let Some(newline) = memchr::memrchr(b'\n', &end) else { return Ok(Self::default()) };
        let mut place = Self { offset: start, head, recent: Vec::new() };
        place.advance(&end[..=newline]);
        Ok(place)
    }

    fn advance(&mut self, bytes: &[u8]) {
        let known = (self.head.len() as u64).saturating_sub(self.offset) as usize;
        let room = HEAD_BYTES - self.head.len();
        self.head.extend(bytes.iter().skip(known).take(room));
        self.recent.extend_from_slice(&bytes[bytes.len().saturating_sub(HEAD_BYTES)..]);
        self.recent.drain(..self.recent.len().saturating_sub(HEAD_BYTES));
        self.offset += bytes.len() as u64;
    }

    /// Whether `head` may be that of the same text, seen earlier or later.
    fn starts_like(&self, head: &[u8]) -> bool {
        !self.head.is_empty() && (head.starts_with(&self.head) || self.head.starts_with(head))
    }

    fn is_in(&self, file: &File) -> bool {
        let has = |text: &[u8], offset| {
            let mut found = vec![0; text.len()];
            file.read_exact_at(&mut found, offset).is_ok() && found == text
        };
        has(&self.head, 0) && has(&self.recent, self.offset - self.recent.len() as u64)
    }
}

impl Version {
    fn of(metadata: io::Result<Metadata>) -> Option<Self> {
        let metadata = metadata.ok()?;
        let changed =
            UNIX_EPOCH + Duration::new(metadata.ctime().try_into().ok()?, metadata.ctime_nsec().try_into().ok()?);
        Some(Self { identity: identity(&metadata), length: metadata.len(), changed })
    }

    /// A time in the future is from another machine's clock, and tells nothing.
    fn has_changed_since(&self, moment: SystemTime) -> bool {
        (moment - CLOCK_STEP..=SystemTime::now()).contains(&self.changed)
    }

    /// Whether any later change will give another version.
    fn is_settled(&self) -> bool {
        !self.has_changed_since(SystemTime::now())
    }
}
