//! Replacing the export in a directory, all at once.
//!
//! Tables are written to a hidden directory inside the target. If the target holds nothing but an
//! earlier export, the two are then exchanged in one system call. Otherwise, since the user's own
//! files must stay where they are, the hidden directory is renamed to [`READY_DIRECTORY`] and
//! emptied into the target. From that rename on, klogq reads the new export whole, and the next
//! export finishes a move that was cut short.

use std::fs::{self, File};
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use super::format::{check_replaces_all, file_name};
use crate::error::{Context, Error, Result};
use crate::input::{ExportInfo, FORMAT_VERSION, OpenTable, READY_DIRECTORY, STAGING_DIRECTORY};
use crate::tables::Table;

pub struct Staging {
    name: String,
    target: PathBuf,
    path: PathBuf,
    was_created: bool,
    /// The lock on the target. The kernel releases it however the process ends.
    _lock: File,
}

impl Staging {
    pub fn begin(target: &Path, info: &ExportInfo) -> Result<Self> {
        let name = target.display().to_string();
        let was_created = !target.exists();
        if target.exists() && !target.is_dir() {
            return Err(Error::new(format!(
                "{name}: not a directory; an export is a directory with a file for each table"
            )));
        }
        fs::create_dir_all(target).about(&name)?;
        let target = fs::canonicalize(target).about(&name)?;
        let lock = File::open(&target).about(&name)?;
        // The directory that was opened may since have been exchanged for a newer one.
        let is_current =
            || lock.metadata().and_then(|opened| Ok(opened.ino() == fs::metadata(&target)?.ino())).unwrap_or(false);
        if matches!(lock.try_lock(), Err(fs::TryLockError::WouldBlock)) || !is_current() {
            return Err(Error::new(format!("{name}: another export is being written there")));
        }
        let staging = Self { path: target.join(STAGING_DIRECTORY), name, target, was_created, _lock: lock };
        staging.recover().about(&staging.name)?;
        for table in Table::all() {
            let path = staging.target.join(file_name(table.name));
            let problem = match info_of(&path) {
                Some(other) if other.format_version > FORMAT_VERSION => "is of a newer export format",
                None if path.symlink_metadata().is_ok() && info.tables.iter().any(|name| name == table.name) => {
                    "was not written by klogq export"
                }
                _ => continue,
            };
            return Err(Error::new(format!(
                "{}: {} {problem}, so it is left alone; choose another directory",
                staging.name,
                file_name(table.name)
            )));
        }
        let tables = Table::all().iter().map(|table| table.name);
        check_replaces_all(&staging.name, tables.filter(|name| is_table(&staging.target.join(file_name(name)))), info)?;
        fs::create_dir(&staging.path).about(&staging.name)?;
        Ok(staging)
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    pub fn commit(mut self) -> Result<()> {
        self.was_created = false;
        File::open(&self.path).and_then(|directory| directory.sync_all()).about(&self.name)?;
        if !self.exchange().about(&self.name)? {
            fs::rename(&self.path, self.target.join(READY_DIRECTORY))
                .and_then(|()| self.roll_forward())
                .about(&self.name)?;
        }
        Ok(())
    }

    /// Clears what an export that was killed left behind.
    fn recover(&self) -> io::Result<()> {
        remove_tables(&self.path)?;
        self.sibling().map_or(Ok(()), |sibling| remove_tables(&sibling))?;
        self.roll_forward()
    }

    fn sibling(&self) -> Option<PathBuf> {
        Some(self.target.with_file_name(format!(".klogq-swap-{}", self.target.file_name()?.to_string_lossy())))
    }

    /// Swaps the new export for the target. Returns false, having changed nothing, if the target must
    /// stay in place or cannot be swapped.
    fn exchange(&self) -> io::Result<bool> {
        let is_ours = |path: PathBuf| path == self.path || is_table(&path);
        let has_only_ours = fs::read_dir(&self.target)?.all(|entry| entry.is_ok_and(|entry| is_ours(entry.path())));
        let is_in_use = std::env::current_dir().is_ok_and(|current| current.starts_with(&self.target));
        let Some(sibling) = self.sibling().filter(|_| has_only_ours && !is_in_use) else { return Ok(false) };
        fs::set_permissions(&self.path, fs::metadata(&self.target)?.permissions())?;
        // A lock stays with its directory, so the new one is locked too until the old one is gone.
        let lock = File::open(&self.path)?;
        let _ = lock.try_lock();
        if fs::rename(&self.path, &sibling).is_err() {
            return Ok(false);
        }
        match crate::platform::exchange(&sibling, &self.target) {
            Ok(()) => remove_tables(&sibling).map(|()| true),
            Err(_) => fs::rename(&sibling, &self.path).map(|()| false),
        }
    }

    /// Moves the tables of a finished export from the ready directory into the target.
    fn roll_forward(&self) -> io::Result<()> {
        let ready = self.target.join(READY_DIRECTORY);
        let names = || Table::all().iter().map(|table| file_name(table.name));
        if let Some(new) = names().find_map(|name| info_of(&ready.join(name))) {
            // The old tables go first, so that another reader may miss a table but never mixes two exports.
            for path in names()
                .map(|name| self.target.join(name))
                .filter(|path| info_of(path).is_some_and(|old| old.id != new.id))
            {
                fs::remove_file(path)?;
            }
            for name in names().filter(|name| ready.join(name).exists()) {
                fs::rename(ready.join(&name), self.target.join(name))?;
            }
        }
        remove_tables(&ready)
    }
}

impl Drop for Staging {
    /// Whatever cannot be removed now, the next export removes.
    fn drop(&mut self) {
        let _ = remove_tables(&self.path);
        if self.was_created {
            let _ = fs::remove_dir(&self.target);
        }
    }
}

fn is_table(path: &Path) -> bool {
    Table::all().iter().any(|table| path.ends_with(file_name(table.name))) && info_of(path).is_some()
}

fn info_of(path: &Path) -> Option<ExportInfo> {
    let length = path.symlink_metadata().ok().filter(fs::Metadata::is_file)?.len();
    ExportInfo::read(&OpenTable::local(path).ok()?.0, length).ok().flatten()
}

/// Removes one of our hidden directories. Only files with the names of tables are deleted from it.
fn remove_tables(directory: &Path) -> io::Result<()> {
    if !directory.symlink_metadata().is_ok_and(|metadata| metadata.is_dir()) {
        return Ok(());
    }
    let unless_gone = |error: io::Error| if error.kind() == io::ErrorKind::NotFound { Ok(()) } else { Err(error) };
    Table::all()
        .iter()
        .try_for_each(|table| fs::remove_file(directory.join(file_name(table.name))).or_else(unless_gone))?;
    fs::remove_dir(directory).or_else(unless_gone)
}
