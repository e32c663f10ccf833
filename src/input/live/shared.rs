//! What the threads that follow the inputs share.

use std::fs;
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;

use parking_lot::Mutex;

use crate::error::{Error, Result};
use crate::input::log::{Following, Log};
use crate::input::snapshot::Snapshot;
use crate::monitor::Monitor;
use crate::storage::{Growing, identity};

/// How often the files are looked at.
pub const POLL: Duration = Duration::from_millis(100);

#[derive(Default)]
pub struct Shared {
    /// In the order of their numbers. A log without a growing text is read as it was found.
    pub logs: Mutex<Vec<(Log, Option<Arc<Growing>>)>>,
    pub failure: Mutex<Option<Error>>,
    /// Whether the logs that were there at the start have all been added.
    pub has_started: AtomicBool,
    pub is_stopped: AtomicBool,
    pub monitor: Arc<Monitor>,
}

impl Shared {
    pub(super) fn add(&self, mut log: Log, growing: Option<Arc<Growing>>) {
        let mut logs = self.logs.lock();
        let first = logs.last().map_or(0, |(log, _)| log.last_part().number + 1);
        log.parts.iter_mut().zip(first..).for_each(|(part, number)| part.number = number);
        let arrival = if self.has_started.load(Relaxed) { logs.len() } else { 0 };
        (log.bundle, log.following) = (None, Some(Following { recent_bytes: None, arrival }));
        // Its last file will have other bytes, so what was judged from the present ones must not be kept.
        if let Some(part) = log.parts.last_mut().filter(|_| growing.is_some()) {
            part.format = Arc::default();
        }
        logs.push((log, growing));
    }

    pub(super) fn is_stopped(&self) -> bool {
        self.is_stopped.load(Relaxed)
    }

    /// Sleeps for this many polls. Returns false as soon as following has stopped.
    pub(super) fn pause(&self, polls: usize) -> bool {
        (0..polls).all(|_| {
            std::thread::sleep(POLL);
            !self.is_stopped()
        })
    }
}

/// Fails for inputs that cannot be followed, or that writing to `output` would destroy.
pub fn checked(snapshot: Snapshot, output: &Path) -> Result<Snapshot> {
    if let Some((export, _)) = snapshot.exports.first() {
        return Err(Error::usage(format!("{}: an export does not grow, and cannot be followed", export.name)));
    }
    snapshot.input_at(output).map_or(Ok(()), |name| Err(is_input(output, name)))?;
    Ok(snapshot)
}

pub fn is_input(output: &Path, name: &str) -> Error {
    Error::new(format!("{}: not written, since it is the input {name}", output.display()))
}

pub fn identity_at(path: &Path) -> Option<(u64, u64)> {
    fs::metadata(path).ok().as_ref().map(identity)
}
