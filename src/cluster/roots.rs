//! What a worker may read.

use std::path::PathBuf;
use std::sync::Arc;

use crate::error::{Context, Error, Result};
use crate::input::{Bundle, Log};
use crate::storage::{Archives, Location, Stored, remote};

#[derive(Debug, Default)]
pub struct Roots {
    /// Canonical paths, with every symbolic link resolved.
    directories: Vec<PathBuf>,
    /// URL prefixes, each ending in a slash.
    prefixes: Vec<String>,
    instance_credentials: bool,
    /// The archives that this worker has unpacked.
    pub shelf: Arc<Archives>,
}

impl Roots {
    pub fn new(roots: &[PathBuf], instance_credentials: bool) -> Result<Self> {
        let mut all = Self { instance_credentials, ..Self::default() };
        for root in roots {
            if remote::is_url(root) {
                all.prefixes.push(format!("{}/", remote::display(root).trim_end_matches('/')));
            } else {
                all.directories.push(std::fs::canonicalize(root).about(root.display())?);
            }
        }
        Ok(all)
    }

    pub fn confine_log(&self, log: &mut Log) -> Result<()> {
        log.parts.iter_mut().try_for_each(|part| self.confine(&mut part.file))?;
        if let Some(bundle) = &mut log.bundle {
            let mut logs = bundle.logs.clone();
            logs.iter_mut().try_for_each(|other| self.confine_log(other))?;
            *bundle = Arc::new(Bundle { logs, ..Bundle::default() });
        }
        if log.parts.is_empty() { Err(Error::new("a log with no file")) } else { Ok(()) }
    }

    /// Fails unless the file is under a root, and replaces its path by the canonical form.
    /// A file that is not there gets the same error as one outside, so a caller cannot learn what exists.
    pub fn confine(&self, file: &mut Stored) -> Result<()> {
        let is_allowed = match &mut file.location {
            Location::File { path, .. } => std::fs::canonicalize(&*path).is_ok_and(|real| {
                *path = real;
                self.directories.iter().any(|directory| path.starts_with(directory))
            }),
            Location::Remote(object) => {
                object.bucket.instance_credentials = self.instance_credentials;
                let url = format!("{}/{}/", remote::display(object.bucket.url.as_ref()), object.key);
                object.bucket.is_plain()
                    && object.path().is_ok()
                    && self.prefixes.iter().any(|prefix| url.starts_with(prefix))
            }
            Location::Member(member) => {
                member.shelf = Arc::clone(&self.shelf);
                self.confine(Arc::make_mut(&mut member.archive))?;
                // An archive that was a member itself would wait for its own unpacking.
                !matches!(member.archive.location, Location::Member(_))
            }
            Location::Spooled(_) => false,
            Location::Nowhere => true,
        };
        if is_allowed { Ok(()) } else { Err(Error::new(format!("{}: not under a --root of this worker", file.name))) }
    }
}
