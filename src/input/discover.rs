//! Expands paths, globs, pipes, archives and URLs into files.

use std::collections::{HashMap, HashSet};
use std::fs::{self, File};
use std::io;
use std::os::fd::AsFd;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::arrange::{RunBy, arrange};
use super::exported::{self, Export, READY_DIRECTORY};
use super::found::Found;
use super::kubernetes::{self, Cluster};
use super::log::{Bundle, Log};
use super::part::Part;
use super::rotation::without_compression;
use super::snapshot::Snapshot;
use crate::error::{Context, Error, Result, describe};
use crate::klog::time::Micros;
use crate::monitor::{Level, Monitor};
use crate::storage::{
    Archives, Base, Lister, Listing, Location, Region, Stored, identity, is_fatal, list_archives, modified, open_file,
    remote, spool,
};

/// The inputs that the user named. Pipes are copied once and archives listed once, for all later snapshots.
#[derive(Debug, Default)]
pub struct Inputs {
    names: Vec<PathBuf>,
    base: Base,
    known_names: HashSet<PathBuf>,
    pub run_by: Option<RunBy>,
    pub instance_credentials: bool,
    /// A cluster is not asked for what it logged before this time.
    since: Option<Micros>,
    pipes: HashMap<PathBuf, Found>,
    clusters: HashMap<PathBuf, Cluster>,
    /// Each archive as it was when it was listed.
    archives: HashMap<String, (Arc<Stored>, Listing)>,
    shelf: Arc<Archives>,
    /// The files and bundles of the last snapshot, so that what was learned of them is not worked out again.
    parts: HashMap<String, Part>,
    bundles: HashMap<String, Arc<Bundle>>,
    /// Who lists the archives, if this process does not.
    pub lister: Option<Arc<dyn Lister>>,
}

impl Inputs {
    pub fn new(run_by: Option<RunBy>, instance_credentials: bool, since: Option<Micros>) -> Self {
        Self { run_by, instance_credentials, since, base: Base::current(), ..Self::default() }
    }

    /// The same settings, and the copies of the pipes.
    #[cfg(feature = "cli")]
    pub(super) fn without_names(&self) -> Self {
        Self { pipes: self.pipes.clone(), ..Self::new(self.run_by, self.instance_credentials, self.since) }
    }

    #[cfg(feature = "cli")]
    pub(super) fn has_read_pipe(&self, name: &Path) -> bool {
        self.pipes.contains_key(name)
    }

    /// Like [`Self::snapshot`], but it passes over the names that match nothing, and gives no notices.
    #[cfg(feature = "cli")]
    pub(super) fn snapshot_of_existing(&mut self) -> Result<Snapshot> {
        let existing = self.names.iter().filter(|name| self.expand(name).is_ok()).cloned().collect();
        self.snapshot_of(existing, &Monitor::default())
    }

    pub fn names(&self) -> &[PathBuf] {
        &self.names
    }

    /// Fails at once for a path that does not exist, but reads nothing.
    pub fn add(&mut self, name: &Path) -> Result<()> {
        if remote::is_url(name) {
            remote::check_login(name)?;
        } else if name != "-" && !kubernetes::is_cluster(name) {
            self.expand(name)?;
        }
        if self.known_names.insert(name.to_owned()) {
            self.names.push(name.to_owned());
        }
        Ok(())
    }

    /// The path itself if it exists, or else the paths that match it.
    pub(super) fn expand(&self, name: &Path) -> Result<Vec<PathBuf>> {
        if self.base.resolve(name).exists() { Ok(vec![name.to_owned()]) } else { self.base.expand_glob(name) }
    }

    /// Finds every file as it is now.
    pub fn snapshot(&mut self, monitor: &Monitor) -> Result<Snapshot> {
        self.snapshot_of(self.names.clone(), monitor)
    }

    fn snapshot_of(&mut self, names: Vec<PathBuf>, monitor: &Monitor) -> Result<Snapshot> {
        let mut inputs = Vec::new();
        let mut pods = Vec::new();
        for name in names {
            if kubernetes::is_cluster(&name) {
                let cluster = self.clusters.entry(name).or_insert_with_key(|name| Cluster::new(name, self.run_by));
                // `k8s://` and the name of the current context are the same cluster.
                if !pods.iter().any(|(known, _)| *known == cluster.name) {
                    pods.push((cluster.name.clone(), cluster.fetch(self.since, monitor)?));
                }
                continue;
            }
            let mut files = Vec::new();
            let input: Arc<str> = remote::display(&name).into();
            if let Some(url) = name.to_str().filter(|_| remote::is_url(&name)) {
                let (objects, is_named) = Stored::remote(url, self.instance_credentials)?;
                for object in objects {
                    files.push(remote_object(Found { is_named, ..Found::new(object, &input) })?);
                }
            } else if name.as_os_str() == "-" || self.base.resolve(&name).exists() {
                self.named(&name, &input, true, monitor, &mut files)?;
            } else {
                for path in self.base.expand_glob(&name)? {
                    self.named(&path, &input, false, monitor, &mut files)?;
                }
            }
            inputs.push((name, files));
        }
        self.list_archives(inputs.iter().flat_map(|(_, files)| files))?;

        let mut all = Vec::new();
        let mut exports = Vec::new();
        for (name, files) in inputs {
            let mut files: Vec<_> = files.into_iter().flat_map(|found| self.members_or_itself(found)).collect();
            for Found { part, .. } in &mut files {
                if let Some(known) = self.parts.get(&part.file.name).filter(|known| known.file == part.file) {
                    part.clone_from(known);
                }
            }
            if files.is_empty() {
                exported::check_finished(&self.base.resolve(&name))?;
                monitor.notify(Level::Warning, format!("{}: there is no file in it", remote::display(&name)));
            }
            for export in exported::extract(&mut files, monitor)? {
                if !exports.iter().any(|(_, known)| export.is_same(known)) {
                    exports.push((all.len(), export));
                }
            }
            all.append(&mut files);
        }
        // The pods come last, so that one which appears does not change the ids of the files' records.
        let pods = pods.into_iter().flat_map(|(_, logs)| logs).map(|log| (usize::MAX, log));
        self.parts = all.iter().map(|file| (file.name().to_owned(), file.part.clone())).collect();
        let (mut snapshot, mut logs) = number(exports, arrange(all, self.run_by).into_iter().chain(pods));
        self.bundles = Bundle::introduce(&mut logs, &self.bundles);
        snapshot.logs = logs.into_iter().map(Arc::new).collect();
        Ok(snapshot)
    }

    fn named(
        &mut self,
        path: &Path,
        input: &Arc<str>,
        is_named: bool,
        monitor: &Monitor,
        files: &mut Vec<Found>,
    ) -> Result<()> {
        let name = path.to_string_lossy();
        let resolved = self.base.resolve(path);
        let found = match (self.pipes.get(path), fs::metadata(&resolved)) {
            (Some(pipe), _) => pipe.clone(),
            _ if path == "-" => {
                self.pipe(path, input, io::stdin().as_fd().try_clone_to_owned().about(&name)?.into(), monitor)?
            }
            (_, Ok(metadata)) if metadata.is_dir() => return self.walk(path, input, files),
            _ if !is_named => return self.listed(path, input, files),
            (_, Ok(metadata)) if metadata.is_file() && !path.starts_with("/dev") => {
                local(&resolved, &name, input).about(&name)?
            }
            _ => self.pipe(path, input, open_file(&resolved).about(&name)?, monitor)?,
        };
        files.push(checked_for_archive(Found { is_named, ..found }).about(&name)?);
        Ok(())
    }

    fn pipe(&mut self, path: &Path, input: &Arc<str>, pipe: File, monitor: &Monitor) -> Result<Found> {
        let name = path.to_string_lossy();
        let metadata = pipe.metadata().about(&name)?;
        let (region, modified) = if metadata.is_file() {
            let start = io::Seek::stream_position(&mut &pipe).about(&name)?;
            (Region::new(Arc::new(pipe), start, metadata.len().saturating_sub(start)), modified(&metadata))
        } else {
            (spool::pipe(pipe, monitor).about(&name)?, chrono::Utc::now().timestamp_micros())
        };
        let file = Stored::new(name.into_owned(), Location::Spooled(region.clone()), region.len(), modified);
        let found = Found::new(Stored { identity: metadata.is_file().then(|| identity(&metadata)), ..file }, input);
        Ok(self.pipes.entry(path.to_owned()).insert_entry(found).get().clone())
    }

    fn walk(&mut self, directory: &Path, input: &Arc<str>, files: &mut Vec<Found>) -> Result<()> {
        let root = self.base.resolve(directory);
        fs::read_dir(&root).about(directory.display())?;
        let as_given = |path: &Path| directory.join(path.strip_prefix(&root).unwrap_or(path));
        let is_wanted = |entry: &walkdir::DirEntry| {
            let name = entry.file_name().to_string_lossy();
            entry.depth() == 0 || name != ".git" && (!name.starts_with(".klogq-") || name == READY_DIRECTORY)
        };
        for entry in
            walkdir::WalkDir::new(&root).follow_links(true).sort_by_file_name().into_iter().filter_entry(is_wanted)
        {
            match entry {
                Ok(entry) if entry.file_type().is_dir() => {}
                Ok(entry) => self.listed(&as_given(entry.path()), input, files)?,
                Err(error) => {
                    let path = error.path().unwrap_or(&root);
                    let name = as_given(path).to_string_lossy().into_owned();
                    let file = match error.io_error() {
                        None => Stored::skipped(name, "a link to a directory above it"),
                        Some(_) if path.is_symlink() && !path.exists() => {
                            Stored::skipped(name, "a link that leads nowhere")
                        }
                        Some(error) => Stored::damaged(name, format!("not read: {}", describe(error))),
                    };
                    files.push(Found::new(file, input));
                }
            }
        }
        Ok(())
    }

    /// Adds a file that was found in a directory or by a glob. If it cannot be read, the run goes on.
    fn listed(&mut self, path: &Path, input: &Arc<str>, files: &mut Vec<Found>) -> Result<()> {
        let name = || path.to_string_lossy().into_owned();
        let resolved = self.base.resolve(path);
        let found = resolved.is_file().then(|| local(&resolved, &name(), input).and_then(checked_for_archive));
        files.push(match found {
            None => Found::new(Stored::skipped(name(), "not a regular file"), input),
            Some(Ok(found)) => found,
            Some(Err(error)) if is_fatal(&error) => return Err(Error::io(name(), &error)),
            Some(Err(error)) => Found::new(Stored::damaged(name(), format!("not read: {}", describe(&error))), input),
        });
        Ok(())
    }

    /// Lists those archives among `files` that are new or have changed.
    fn list_archives<'a>(&mut self, files: impl Iterator<Item = &'a Found>) -> Result<()> {
        let is_listed = |file: &Stored| self.archives.get(&file.name).is_some_and(|(known, _)| **known == *file);
        let archives = files.filter(|found| found.is_packed).map(|found| &found.part.file);
        let archives: Vec<_> = archives.filter(|file| !is_listed(file)).cloned().collect();
        let has_pipe = archives.iter().any(|archive| matches!(archive.location, Location::Spooled(_)));
        let listings = match &self.lister {
            Some(lister) if !archives.is_empty() && !has_pipe => lister.list(&archives)?,
            _ => list_archives(&archives, &self.shelf)?,
        };
        for (archive, mut members) in archives.into_iter().map(Arc::new).zip(listings) {
            // Wherever the members were listed, they are read by way of this process's shelf.
            for file in members.iter_mut().flatten() {
                file.identity = archive.identity;
                if let Location::Member(member) = &mut file.location {
                    (member.archive, member.shelf) = (Arc::clone(&archive), Arc::clone(&self.shelf));
                }
            }
            self.archives.insert(archive.name.clone(), (archive, members));
        }
        Ok(())
    }

    fn members_or_itself(&self, found: Found) -> Vec<Found> {
        let Some((_, Some(members))) = self.archives.get(found.name()).filter(|_| found.is_packed) else {
            return vec![found];
        };
        let archive = Some(found.name().into());
        members
            .iter()
            .map(|member| Found { archive: archive.clone(), ..Found::new(member.clone(), &found.input) })
            .collect()
    }
}

fn local(path: &Path, name: &str, input: &Arc<str>) -> io::Result<Found> {
    Ok(Found { is_link: path.is_symlink(), ..Found::new(Stored::local(path, name)?, input) })
}

fn checked_for_archive(found: Found) -> io::Result<Found> {
    Ok(Found { is_packed: found.part.file.is_archive()?, ..found })
}

/// Only an object that was named is fetched to see whether it is an archive, so that a filter can skip the rest.
fn remote_object(found: Found) -> Result<Found> {
    let name = found.name().to_owned();
    let is_packed = [".tar", ".tgz", ".zip"].iter().any(|ending| without_compression(&name).ends_with(ending));
    if found.is_named && !is_packed {
        return checked_for_archive(found).about(name);
    }
    Ok(Found { is_packed: is_packed && !found.is_skipped(), ..found })
}

/// Numbers the files of logs and exports in the order in which they were found. Returns a snapshot of the exports.
fn number(exports: Vec<(usize, Export)>, logs: impl Iterator<Item = (usize, Log)>) -> (Snapshot, Vec<Log>) {
    let mut snapshot = Snapshot::default();
    let mut exports = exports.into_iter().peekable();
    let mut numbered = Vec::new();
    for (position, log) in logs.map(|(position, log)| (position, Some(log))).chain([(usize::MAX, None)]) {
        while let Some((_, export)) = exports.next_if(|(found_at, _)| *found_at <= position) {
            let first = snapshot.file_count;
            snapshot.file_count += export.file_count;
            snapshot.exports.push((Arc::new(export), first));
        }
        let Some(mut log) = log else { break };
        for part in &mut log.parts {
            part.number = snapshot.file_count;
            snapshot.file_count += 1;
        }
        numbered.push(log);
    }
    snapshot.prefixes_exports = snapshot.exports.len() > 1 || !numbered.is_empty();
    (snapshot, numbered)
}
