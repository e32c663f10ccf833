//! The files that one log has been rotated through, as they are on disk at one moment.

use std::fs::{self, File, Metadata};
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use crate::input::rotation::{self, Age};
use crate::storage::{Region, decode, identity, is_fatal, open_file};

/// A file is recognised by this much of the start of its text, since its name and its inode change.
pub const HEAD_BYTES: usize = 4 << 10;

pub struct Generation {
    pub path: PathBuf,
    pub file: Arc<File>,
    pub metadata: Metadata,
    /// Whether it has the name that the writer uses.
    pub is_live: bool,
    pub is_plain: bool,
    /// The start of its text. It is empty for a file that is still being compressed.
    pub head: Vec<u8>,
}

impl Generation {
    fn open(path: PathBuf, age: &Age) -> io::Result<Self> {
        let file = Arc::new(open_file(&path)?);
        let metadata = file.metadata()?;
        let region = Region::new(Arc::clone(&file), 0, metadata.len());
        let is_plain = !decode::is_encoded(&region.head()?);
        let mut generation =
            Self { path, file, metadata, is_live: *age == Age::Live && is_plain, is_plain, head: Vec::new() };
        let mut head = Vec::new();
        if generation.text().take(HEAD_BYTES as u64).read_to_end(&mut head).is_ok() {
            generation.head = head;
        }
        Ok(generation)
    }

    pub fn text(&self) -> Box<dyn Read + Send> {
        let stored = Box::new(Region::new(Arc::clone(&self.file), 0, self.metadata.len()));
        if self.is_plain { stored } else { decode::text(stored) }
    }
}

/// Opens the files of the log that `member` belongs to, oldest first. With `is_alone`, that is only
/// `member` itself. Returns `None` if they were rotated meanwhile.
pub fn open_all(member: &Path, is_alone: bool) -> io::Result<Option<Vec<Generation>>> {
    let listed = list(member, is_alone)?;
    // An old file that the user may not read must not stop the newest from being followed.
    let open = |(age, path, _, length): &Listed| match Generation::open(path.clone(), age) {
        Err(error) if error.kind() == io::ErrorKind::PermissionDenied && length.is_some() => None,
        opened => Some(opened),
    };
    let opened: io::Result<Vec<_>> = listed.iter().filter_map(open).collect();
    match opened {
        _ if list(member, is_alone)? != listed => Ok(None),
        Err(error) if is_fatal(&error) => Ok(None),
        opened => opened.map(Some),
    }
}

/// A file's age, its path, its identity and, unless it is being written, its length.
type Listed = (Age, PathBuf, (u64, u64), Option<u64>);

fn list(member: &Path, is_alone: bool) -> io::Result<Vec<Listed>> {
    let (base, _) = rotation::split(&member.to_string_lossy());
    let entries = match fs::read_dir(member.parent().unwrap_or(member)) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(Vec::new()),
        entries => entries?,
    };
    let mut files = Vec::new();
    for path in entries.flatten().map(|entry| entry.path()) {
        let (own_base, age) = rotation::split(&path.to_string_lossy());
        if own_base == base
            && (!is_alone || path == member)
            && let Some(metadata) = fs::metadata(&path).ok().filter(Metadata::is_file)
        {
            files.push((if is_alone { Age::Live } else { age }, path, identity(&metadata), Some(metadata.len())));
        }
    }
    // Of a file and its compressed copy, the plain one comes last.
    files.sort_by(|left, right| (&left.0, &right.1).cmp(&(&right.0, &left.1)));
    if let Some((.., length)) = files.last_mut() {
        *length = None;
    }
    Ok(files)
}
