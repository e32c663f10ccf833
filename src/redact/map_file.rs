//! The file of `--map`, which has one line of JSON for each name.

use std::fs::File;
use std::io::{self, BufRead, BufReader, BufWriter, Write};
use std::path::Path;

use tempfile::NamedTempFile;

use super::entry::Entry;
use super::kind::Kind;
use crate::error::{Context, Error, Result};

/// A map that does not exist yet is empty.
pub fn read(path: &Path) -> Result<Vec<Entry>> {
    let file = match File::open(path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(Vec::new()),
        opened => opened.about(path.display())?,
    };
    let mut entries = Vec::new();
    for (number, line) in (1..).zip(BufReader::new(file).split(b'\n')) {
        let line = line.about(path.display())?;
        let line = line.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&line).trim_ascii();
        if !line.is_empty() {
            let wrong = || Error::new(format!("{}:{number}: not a line of a map from klogq redact", path.display()));
            entries.push(serde_json::from_slice(line).ok().filter(is_valid).ok_or_else(wrong)?);
        }
    }
    Ok(entries)
}

/// A stand-in is written into JSON and into the names of files as it is, so it must need no escape.
fn is_valid(entry: &Entry) -> bool {
    entry.stand_in.starts_with(char::is_alphanumeric)
        && entry.stand_in.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-.:@".contains(&byte))
        && !entry.name.is_empty()
}

/// Replaces the file in one step. A temporary file is readable only by its owner, and stays so.
pub fn write(path: &Path, entries: &[Entry]) -> io::Result<()> {
    let mut file = BufWriter::new(NamedTempFile::new_in(path.parent().unwrap_or(path))?);
    for entry in entries.iter().filter(|entry| entry.kind != Kind::Id) {
        serde_json::to_writer(&mut file, entry)?;
        file.write_all(b"\n")?;
    }
    let file = file.into_inner()?;
    file.as_file().sync_all()?;
    file.persist(path).map(drop).map_err(|failure| failure.error)
}
