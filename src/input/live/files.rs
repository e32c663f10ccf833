//! Finds the logs among the files, directories and globs that are followed, as they appear.

use std::collections::{HashMap, HashSet};
use std::fs::{self, Metadata};
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use super::generation::HEAD_BYTES;
use super::shared::{Shared, checked, identity_at};
use super::tail::Tail;
use crate::error::{Context, Error, Result, describe};
use crate::input::rotation::{self, Age};
use crate::input::{Inputs, Log, Part, SAMPLE_BYTES};
use crate::monitor::Level;
use crate::storage::{Location, Region, decode, identity, is_fatal, open_file};

/// A new file that will be read only once must have been left alone for this long, or it may be incomplete.
const REST: Duration = Duration::from_secs(1);

pub struct Files {
    /// Only local paths and patterns.
    inputs: Inputs,
    /// The file that the results go to, which must not be read back.
    output: PathBuf,
    tails: Vec<(String, Tail)>,
    /// The names that the logs which are known have without the marks of rotation.
    known: HashSet<String>,
    /// The files that are not logs, with how much of each that was judged from.
    refused: HashMap<String, u64>,
    /// `None` if the files must be searched even if they have not changed.
    listing: Option<Listing>,
}

/// The identity of each file and, for one that is not followed, how much of its sample it has.
type Listing = HashMap<PathBuf, ((u64, u64), u64)>;

impl Files {
    pub fn start(inputs: Inputs, output: &Path, shared: &Shared) -> Result<Self> {
        let (known, refused) = Default::default();
        let mut files = Self { inputs, output: output.to_owned(), tails: Vec::new(), known, refused, listing: None };
        files.search(shared, true)?;
        Ok(files)
    }

    /// How many files are looked at.
    pub fn len(&self) -> usize {
        self.listing.as_ref().map_or(0, HashMap::len)
    }

    /// Copies what the logs have gained. Unless `is_thorough`, it passes over those that seem idle.
    pub fn poll(&mut self, shared: &Shared, is_thorough: bool) -> Result<()> {
        for (name, tail) in self.tails.iter_mut().filter(|(_, tail)| is_thorough || !tail.seems_idle()) {
            let damage = match tail.poll() {
                Ok(true) => continue,
                Ok(false) => {
                    let time = chrono::Utc::now().format("%T%.3f");
                    format!("truncated at {time} UTC with no rotated copy; its last records before that may be missing")
                }
                Err(error) if is_fatal(&error) => return Err(Error::io(name, &error)),
                Err(error) => format!("not read: {}", describe(&error)),
            };
            shared.monitor.notify(Level::Damage, format!("{name}: {damage}"));
        }
        Ok(())
    }

    /// Starts to follow any new log. A search reads the start of every file, so it is made only if the listing has changed.
    pub fn look_for_new(&mut self, shared: &Shared) -> Result<()> {
        let listing = Some(self.list());
        if self.listing != listing {
            self.listing = listing;
            self.search(shared, false)?;
        }
        Ok(())
    }

    fn list(&self) -> Listing {
        let roots = self.inputs.names().iter().flat_map(|name| self.inputs.expand(name).unwrap_or_default());
        let entries = roots.flat_map(|root| walkdir::WalkDir::new(root).follow_links(true)).flatten();
        let describe = |entry: walkdir::DirEntry| {
            let metadata = entry.metadata().ok().filter(Metadata::is_file)?;
            let is_known = self.known.contains(&*entry.path().to_string_lossy());
            let sampled = if is_known { 0 } else { metadata.len().min(SAMPLE_BYTES as u64) };
            Some((entry.into_path(), (identity(&metadata), sampled)))
        };
        entries.filter_map(describe).collect()
    }

    fn search(&mut self, shared: &Shared, is_first: bool) -> Result<()> {
        let began = SystemTime::now();
        let found = if is_first {
            checked(self.inputs.snapshot(&shared.monitor)?, &self.output)?
        } else {
            // A named file is missing for a moment whenever it is rotated, and any file may vanish during the search.
            self.inputs.snapshot_of_existing().inspect_err(|_| self.listing = None).unwrap_or_default()
        };
        for log in &found.logs {
            let base = rotation::split(&log.stream).0;
            if self.known.contains(&base) || !self.is_wanted(log) {
                continue;
            }
            match self.adopt(Log::clone(log), shared, is_first, began) {
                Ok(true) => drop(self.known.insert(base)),
                // The file was rotated while it was being opened, or is still being written.
                Ok(false) => self.listing = None,
                Err(error) if error.kind() == io::ErrorKind::NotFound => self.listing = None,
                Err(error) if is_fatal(&error) || is_first => return Err(error).about(&log.stream),
                Err(_) => self.listing = None,
            }
        }
        Ok(())
    }

    fn is_wanted(&mut self, log: &Log) -> bool {
        let part = log.last_part();
        let sampled = part.file.bytes.min(SAMPLE_BYTES as u64);
        if log.skipped().is_some() || self.refused.get(&part.file.name) == Some(&sampled) {
            return part.file.damage.is_some();
        }
        let is_log = log.is_read_anyway() || part.format().is_ok_and(|format| format.is_log);
        let is_wanted = is_log
            && identity_at(&self.output).is_none_or(|output| part.file.identity != Some(output))
            && !self.is_rotated(part);
        if !is_wanted {
            self.refused.insert(part.file.name.clone(), sampled);
        }
        is_wanted
    }

    /// Whether it has the text of a log that is followed, as `a.log.old` or `a.log.bak` may.
    fn is_rotated(&self, part: &Part) -> bool {
        let Location::File { path, .. } = &part.file.location else { return false };
        let (Ok(path), Ok(metadata)) = (fs::canonicalize(path), fs::metadata(path)) else { return false };
        let mut head = Vec::new();
        let _ = part.stored_text().take(HEAD_BYTES as u64).read_to_end(&mut head);
        self.tails.iter().any(|(_, tail)| tail.has_copied(&path, &metadata, &head))
    }

    /// Returns false if it has to be tried again later.
    fn adopt(&mut self, mut log: Log, shared: &Shared, is_first: bool, found: SystemTime) -> io::Result<bool> {
        let Location::File { path, .. } = log.last_part().file.location.clone() else {
            shared.add(log, None);
            return Ok(true);
        };
        // Each file is opened now, since it may be renamed or deleted before it is read.
        let mut last = None;
        for part in &mut log.parts {
            let Location::File { path, .. } = &part.file.location else { continue };
            let file = Arc::new(open_file(path)?);
            if Some(identity(&file.metadata()?)) != part.file.identity || file.metadata()?.len() < part.file.bytes {
                return Ok(false);
            }
            part.file.location = Location::Spooled(Region::new(Arc::clone(&file), 0, part.file.bytes));
            last = Some(file);
        }
        let Some(file) = last else { return Ok(false) };
        let part = log.last_part();
        if decode::is_encoded(&Region::new(Arc::clone(&file), 0, part.file.bytes).head()?)
            || part.format().is_ok_and(|format| format.framing.is_flattened)
        {
            if !is_first && file.metadata()?.modified()?.elapsed().is_ok_and(|age| age < REST) {
                return Ok(false);
            }
            if log.is_named {
                let reason = "is read once and not followed, since it is not lines of UTF-8";
                shared.monitor.notify(Level::Hint, format!("{} {reason}", part.file.name));
            }
            shared.add(log, None);
            return Ok(true);
        }
        let is_alone = log.is_named && is_old(&path);
        let Some(tail) = Tail::new(file, fs::canonicalize(&path)?, is_alone, found)? else { return Ok(false) };
        let name = part.file.name.clone();
        shared.add(log, Some(Arc::clone(&tail.growing)));
        self.tails.push((name, tail));
        Ok(true)
    }
}

/// Whether its name says that it has been rotated away. klog's own files all have a date, so those never do.
fn is_old(path: &Path) -> bool {
    let (base, age) = rotation::split(&path.to_string_lossy());
    age != Age::Live && Path::new(&base).is_file()
}
