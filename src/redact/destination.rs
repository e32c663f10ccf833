//! The directory and the map that a redaction writes, which are checked before any log is read.

use std::fs;
use std::io;
use std::path::{Path, PathBuf};

use tempfile::TempDir;

use crate::error::{Context, Error, Result};
use crate::input::Snapshot;

#[derive(Debug)]
pub struct Destination {
    /// Both are absolute, and have no symbolic links.
    pub directory: PathBuf,
    pub map: Option<PathBuf>,
}

impl Destination {
    pub fn check(directory: &Path, map: Option<&Path>, inputs: &Snapshot) -> Result<Self> {
        let name = directory.display();
        if crate::storage::remote::is_url(directory) {
            return Err(Error::usage(format!("{name}: redacted logs are written only to a local directory")));
        }
        let real = resolve(directory).about(&name)?;
        if real.exists() && fs::read_dir(&real).about(&name)?.next().is_some() {
            return Err(Error::new(format!("{name}: not written, since it is not empty")));
        }
        let map = map.map(|map| check_map(map, &real, inputs)).transpose()?;
        Ok(Self { directory: real, map })
    }

    /// A hidden directory beside the real one, which is deleted unless it is published.
    pub fn stage(&self) -> io::Result<TempDir> {
        let parent = self.directory.parent().unwrap_or(&self.directory);
        fs::create_dir_all(parent)?;
        tempfile::Builder::new().prefix(".klogq-redact-").tempdir_in(parent)
    }

    pub fn publish(&self, mut staged: TempDir) -> io::Result<()> {
        fs::rename(staged.path(), &self.directory)?;
        staged.disable_cleanup(true);
        Ok(())
    }
}

fn check_map(map: &Path, directory: &Path, inputs: &Snapshot) -> Result<PathBuf> {
    let name = map.display();
    let real = resolve(map).about(&name)?;
    if real.starts_with(directory) {
        return Err(Error::usage(format!("{name}: the map holds the real names, so it must not be inside --to")));
    }
    if let Some(input) = inputs.input_at(&real) {
        return Err(Error::new(format!("{name}: not written, since it is the input {input}")));
    }
    real.parent().map(fs::metadata).transpose().about(&name)?;
    Ok(real)
}

/// Like [`fs::canonicalize`], for a path whose last parts need not exist.
fn resolve(path: &Path) -> io::Result<PathBuf> {
    let mut real = PathBuf::new();
    for part in std::path::absolute(path)?.components() {
        if part == std::path::Component::ParentDir {
            real.pop();
            continue;
        }
        real.push(part);
        real = match real.canonicalize() {
            Err(error) if error.kind() == io::ErrorKind::NotFound => real,
            other => other?,
        };
    }
    Ok(real)
}
