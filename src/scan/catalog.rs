//! What all the statements of a session share: the names of the inputs, and how to read them.

use std::path::PathBuf;
use std::sync::Arc;

use parking_lot::Mutex;

use super::Kept;
use super::window::Window;
use crate::error::{Error, ErrorKind, Result};
use crate::input::{Inputs, Snapshot};
use crate::klog::clock::Overrides;
use crate::monitor::{Level, Monitor};
use crate::read::Settings;
use crate::storage::Location;

#[derive(Clone, Debug)]
pub struct Catalog {
    pub inputs: Arc<Mutex<Inputs>>,
    pub settings: Settings,
    pub window: Window,
    /// How many workers the scans are divided among, or 0 if they run here.
    pub workers: usize,
    pub monitor: Arc<Monitor>,
    /// `None` if nothing is kept from one statement to the next.
    pub kept: Option<Arc<Kept>>,
    pub checks: CheckChoice,
}

/// How the checks of the diagnosis differ from the built-in ones.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct CheckChoice {
    /// The directories that hold the user's own checks.
    pub directories: Vec<PathBuf>,
    /// The ids of the checks that are left out.
    pub skipped: Vec<String>,
}

impl Catalog {
    pub fn uses_workers(&self) -> bool {
        self.workers > 0
    }

    pub fn input_names(&self) -> Vec<PathBuf> {
        self.inputs.lock().names().to_vec()
    }

    pub fn check_has_inputs(&self) -> Result<()> {
        if self.inputs.lock().names().is_empty() {
            return Err(Error::usage(
                "there is no input: name a file, a directory or a URL (in the shell: .open PATH), or pipe a log in",
            ));
        }
        Ok(())
    }

    /// Finds the files as they are now. This blocks while it lists directories and copies pipes.
    pub(super) fn snapshot(&self) -> Result<Snapshot> {
        self.check_has_inputs()?;
        let mut inputs = self.inputs.lock();
        let snapshot = inputs.snapshot(&self.monitor).map_err(|error| error.or_kind(ErrorKind::Io))?;
        let has_options = self.settings.overrides != Overrides::default() || inputs.run_by.is_some();
        if let Some((export, _)) = snapshot.exports.first().filter(|_| has_options) {
            let problem = "--year, --tz and --run-by do not change an export; give them when exporting";
            self.monitor.notify(Level::Warning, format!("{}: {problem}", export.name));
        }
        let mut parts = snapshot.logs.iter().flat_map(|log| &log.parts);
        match parts.find(|part| self.uses_workers() && matches!(part.file.location.outermost(), Location::Spooled(_))) {
            Some(copy) => Err(Error::new(format!(
                "{}: workers cannot read a pipe or a cluster; leave out --workers, or save it to a file",
                copy.file.name
            ))),
            None => Ok(snapshot),
        }
    }
}
