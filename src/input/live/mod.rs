//! The inputs while they are followed.
//!
//! A thread for the files, for each pipe and for each pod copies what arrives into a [`Growing`]
//! text. A snapshot has those texts as they are at that moment. Unlike the files behind them, they
//! keep their names and numbers from one snapshot to the next, so rows that were read stay valid.

mod files;
mod generation;
mod pods;
mod shared;
mod tail;
#[cfg(test)]
mod tail_tests;

use std::fs::{self, File};
use std::io::{self, Read};
use std::os::fd::AsFd;
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::thread::JoinHandle;

use self::files::Files;
pub use self::shared::POLL;
use self::shared::{Shared, checked, identity_at, is_input};
use super::arrange::arrange;
use super::discover::Inputs;
use super::found::Found;
use super::kubernetes::{self, Cluster};
use super::log::{Bundle, Log};
use super::snapshot::Snapshot;
use crate::error::{Context, Result};
use crate::klog::time::Micros;
use crate::monitor::{Level, Monitor};
use crate::storage::spool::InterruptiblePipe;
use crate::storage::{Growing, Stored, identity, open_file, remote};

/// Each further so many files add one [`POLL`] to the time between two looks, which bounds the cost of waiting.
const FILES_A_POLL: usize = 200;
/// New files are looked for at every so many polls, and one poll later for each [`FILES_A_SEARCH`] files.
const POLLS_A_SEARCH: usize = 3;
const FILES_A_SEARCH: usize = 25;

pub struct Live {
    shared: Arc<Shared>,
    threads: Vec<JoinHandle<()>>,
}

/// How much has arrived. It is equal for two moments at which snapshots would give the same records.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Extent {
    pub logs: usize,
    pub bytes: u64,
    /// Whether every input has ended, as only a pipe or a URL does.
    pub has_ended: bool,
    /// The bytes that arrived too recently to end the records before them.
    pub recent_bytes: u64,
}

impl Live {
    /// Takes in what the inputs hold now, which blocks, and starts to follow them. `output` is the file that results go to.
    pub fn start(inputs: &Inputs, since: Option<Micros>, output: &Path, monitor: Arc<Monitor>) -> Result<Self> {
        let shared = Shared { monitor, ..Shared::default() };
        let mut live = Self { shared: Arc::new(shared), threads: Vec::new() };
        let (mut local, mut fixed) = (inputs.without_names(), inputs.without_names());
        for name in inputs.names() {
            let is_file = || {
                fs::metadata(name)
                    .ok()
                    .is_none_or(|metadata| metadata.is_dir() || metadata.is_file() && !name.starts_with("/dev"))
            };
            if kubernetes::is_cluster(name) {
                let feeds = pods::Feeds::start(Cluster::new(name, inputs.run_by), since, &live.shared)?;
                live.spawn(move |shared| feeds.follow(shared))?;
            } else if remote::is_url(name) || inputs.has_read_pipe(name) {
                live.shared
                    .monitor
                    .notify(Level::Hint, format!("{} is read once and not followed", remote::display(name)));
                fixed.add(name)?;
            } else if name == "-" || !is_file() {
                live.follow_pipe(name, inputs, output)?;
            } else {
                local.add(name)?;
            }
        }
        let fixed = checked(fixed.snapshot(&live.shared.monitor)?, output)?;
        fixed.logs.iter().for_each(|log| live.shared.add(Log::clone(log), None));
        if !local.names().is_empty() {
            let files = Files::start(local, output, &live.shared)?;
            live.spawn(move |shared| follow_files(files, shared))?;
        }
        live.shared.has_started.store(true, Relaxed);
        Ok(live)
    }

    fn spawn(&mut self, work: impl FnOnce(&Shared) -> Result<()> + Send + 'static) -> Result<()> {
        let shared = Arc::clone(&self.shared);
        let run = move || {
            if let Err(error) = work(&shared) {
                shared.failure.lock().get_or_insert(error);
            }
        };
        self.threads.push(std::thread::Builder::new().spawn(run).about("a thread")?);
        Ok(())
    }

    fn follow_pipe(&mut self, path: &Path, inputs: &Inputs, output: &Path) -> Result<()> {
        let name = path.to_string_lossy().into_owned();
        let pipe = if path == "-" { io::stdin().as_fd().try_clone_to_owned().map(File::from) } else { open_file(path) };
        let pipe = pipe.about(&name)?;
        let metadata = pipe.metadata().about(&name)?;
        if metadata.is_file() && identity_at(output) == Some(identity(&metadata)) {
            return Err(is_input(output, &name));
        }
        let file = Stored { name: name.clone(), ..Stored::default() };
        let found = Found { is_named: true, ..Found::new(file, &name.as_str().into()) };
        let growing = Growing::starting_with(None, now());
        for (_, log) in arrange(vec![found], inputs.run_by) {
            self.shared.add(log, Some(Arc::clone(&growing)));
        }
        self.spawn(move |shared| copy_pipe(pipe, &growing, shared).about(name))
    }

    /// Fails if an input can no longer be followed.
    pub fn extent(&self) -> Result<Extent> {
        // This is asked first, so that the bytes of an input that has ended are all counted.
        let has_ended = self.threads.iter().all(JoinHandle::is_finished);
        self.shared.failure.lock().take().map_or(Ok(()), Err)?;
        let logs = self.shared.logs.lock();
        let mut extent = Extent { logs: logs.len(), has_ended, ..Extent::default() };
        for (log, growing) in logs.iter().filter_map(|(log, growing)| Some((log, growing.as_ref()?))) {
            let (bytes, recent_bytes) = growing.extent();
            extent.bytes += bytes;
            extent.recent_bytes += recent_bytes;
            if growing.take_lost_start() {
                let damage = "emptied before klogq had read all that it held; those records are missing";
                self.shared.monitor.notify(Level::Damage, format!("{}: {damage}", log.stream));
            }
        }
        Ok(extent)
    }

    /// With `holds_records`, a reader leaves out the records that may yet go on.
    pub fn snapshot(&self, holds_records: bool) -> Snapshot {
        let as_it_is = |(log, growing): &(Log, Option<Arc<Growing>>)| {
            let mut log = log.clone();
            let recent_bytes =
                growing.as_ref().zip(log.parts.last_mut()).map(|(growing, part)| part.grow(|file| growing.fill(file)));
            log.following.get_or_insert_default().recent_bytes = recent_bytes.filter(|_| holds_records);
            log
        };
        let mut logs: Vec<_> = self.shared.logs.lock().iter().map(as_it_is).collect();
        Bundle::introduce(&mut logs, &Default::default());
        let file_count = logs.last().map_or(0, |log| log.last_part().number + 1);
        Snapshot { logs: logs.into_iter().map(Arc::new).collect(), file_count, ..Snapshot::default() }
    }
}

impl Drop for Live {
    /// Waits for the threads, which end the programs that they started.
    fn drop(&mut self) {
        self.shared.is_stopped.store(true, Relaxed);
        self.threads.drain(..).for_each(|thread| drop(thread.join()));
    }
}

fn now() -> Micros {
    chrono::Utc::now().timestamp_micros()
}

fn follow_files(mut files: Files, shared: &Shared) -> Result<()> {
    let mut polls = 0;
    while shared.pause(1 + files.len() / FILES_A_POLL) {
        polls += 1 + files.len() / FILES_A_POLL;
        let searches = polls >= POLLS_A_SEARCH + files.len() / FILES_A_SEARCH;
        files.poll(shared, searches)?;
        if searches {
            polls = 0;
            files.look_for_new(shared)?;
        }
    }
    Ok(())
}

fn copy_pipe(pipe: File, growing: &Growing, shared: &Shared) -> io::Result<()> {
    let mut pipe = InterruptiblePipe { pipe, is_abandoned: || shared.is_stopped() };
    let mut buffer = vec![0; 256 << 10];
    loop {
        match pipe.read(&mut buffer) {
            Ok(0) => return growing.end_line(),
            Ok(count) => growing.append(&buffer[..count], now())?,
            Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
            Err(error) => return Err(error),
        }
    }
}
