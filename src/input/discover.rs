//! Expands paths, globs, pipes, archives and URLs into files.

use std::collections::{HashMap, HashSet};
use std::fs::{self, File, Metadata};
use std::io;
use std::os::fd::AsFd;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::base::Base;
use super::kubernetes::{self, Cluster};
use super::location::{HEAD_BYTES, Location, Region, fingerprint, identity, is_fatal, open_file};
use super::{
    Found, Lister, Listing, Part, RunBy, Shelf, Snapshot, archive, bundle, exported, neighbours, remote, spool,
};
use crate::error::{Context, Error, Result, describe};
use crate::klog::time::{Micros, SECOND};
use crate::monitor::{Level, Monitor};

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
    archives: HashMap<String, (Arc<Part>, Listing)>,
    shelf: Arc<Shelf>,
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
                for found in remote::list(url, &input, self.instance_credentials)? {
                    self.remote(found, &mut files)?;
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
        Ok(number(exports, bundle::arrange(all, self.run_by)?.into_iter().chain(pods).collect()))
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
        self.push(Found { is_named, ..found }, files).about(&name)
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
        let mut found = Found::new(name.into_owned(), input, Location::Spooled(region.clone()), region.len(), modified);
        found.part.identity = metadata.is_file().then(|| identity(&metadata));
        Ok(self.pipes.entry(path.to_owned()).insert_entry(found).get().clone())
    }

    fn walk(&mut self, directory: &Path, input: &Arc<str>, files: &mut Vec<Found>) -> Result<()> {
        let root = self.base.resolve(directory);
        fs::read_dir(&root).about(directory.display())?;
        let as_given = |path: &Path| directory.join(path.strip_prefix(&root).unwrap_or(path));
        let is_wanted = |entry: &walkdir::DirEntry| {
            let name = entry.file_name().to_string_lossy();
            entry.depth() == 0 || name != ".git" && (!name.starts_with(".klogq-") || name == super::READY_DIRECTORY)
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
                    files.push(match error.io_error() {
                        None => Found::skipped(name, input, "a link to a directory above it"),
                        Some(_) if path.is_symlink() && !path.exists() => {
                            Found::skipped(name, input, "a link that leads nowhere")
                        }
                        Some(error) => Found::damaged(name, input, format!("not read: {}", describe(error))),
                    });
                }
            }
        }
        Ok(())
    }

    /// Adds a file that was found in a directory or by a glob. If it cannot be read, the run goes on.
    fn listed(&mut self, path: &Path, input: &Arc<str>, files: &mut Vec<Found>) -> Result<()> {
        let name = || path.to_string_lossy().into_owned();
        let resolved = self.base.resolve(path);
        if !resolved.is_file() {
            files.push(Found::skipped(name(), input, "not a regular file"));
            return Ok(());
        }
        match local(&resolved, &name(), input).and_then(|found| self.push(found, files)) {
            Err(error) if is_fatal(&error) => return Err(Error::io(name(), &error)),
            Err(error) => files.push(Found::damaged(name(), input, format!("not read: {}", describe(&error)))),
            Ok(()) => {}
        }
        Ok(())
    }

    /// Only an object that was named is fetched to see what it is, so that a filter can skip the rest.
    fn remote(&mut self, found: Found, files: &mut Vec<Found>) -> Result<()> {
        let name = found.part.name.clone();
        let bare = super::rotation::without_compression(&name);
        let is_packed = found.skipped.is_none() && [".tar", ".tgz", ".zip"].iter().any(|ending| bare.ends_with(ending));
        if found.is_named && !is_packed {
            return self.push(found, files).about(&name);
        }
        files.push(Found { is_packed, ..found });
        Ok(())
    }

    /// Adds a file, after reading enough of it to tell whether it is an archive.
    fn push(&mut self, mut found: Found, files: &mut Vec<Found>) -> io::Result<()> {
        let mut head = Vec::with_capacity(HEAD_BYTES);
        io::Read::read_to_end(
            &mut io::Read::take(found.part.location.stream(found.part.bytes)?, HEAD_BYTES as u64),
            &mut head,
        )?;
        found.fingerprint = fingerprint(&head);
        found.is_packed = archive::is_archive(&found, &head)?;
        files.push(found);
        Ok(())
    }

    /// Lists those archives among `files` that are new or have changed.
    fn list_archives<'a>(&mut self, files: impl Iterator<Item = &'a Found>) -> Result<()> {
        let is_listed = |part: &Part| self.archives.get(&part.name).is_some_and(|(known, _)| known.is_same(part));
        let archives: Vec<_> = files.filter(|found| found.is_packed && !is_listed(&found.part)).cloned().collect();
        let has_pipe = archives.iter().any(|archive| matches!(archive.part.location, Location::Spooled(_)));
        let listings = match &self.lister {
            Some(lister) if !archives.is_empty() && !has_pipe => lister.list(&archives)?,
            _ => self.shelf.list(&archives)?,
        };
        for (Found { part, .. }, mut listing) in archives.into_iter().zip(listings) {
            let archive = Arc::new(part);
            listing.iter_mut().for_each(|members| self.shelf.adopt(&archive, members));
            self.archives.insert(archive.name.clone(), (archive, listing));
        }
        Ok(())
    }

    fn members_or_itself(&self, found: Found) -> Vec<Found> {
        let Some((_, Some(members))) = self.archives.get(&found.part.name).filter(|_| found.is_packed) else {
            return vec![found];
        };
        let with_identity = |mut member: Found| {
            member.part.identity = found.part.identity;
            member
        };
        members.iter().cloned().map(with_identity).collect()
    }
}

pub(super) fn local(path: &Path, name: &str, input: &Arc<str>) -> io::Result<Found> {
    let file = open_file(path)?;
    let metadata = file.metadata()?;
    let head = Region::new(Arc::new(file), 0, metadata.len()).head()?;
    let location = Location::File { path: std::path::absolute(path)?, fingerprint: fingerprint(&head) };
    let mut found = Found::new(name.to_owned(), input, location, metadata.len(), modified(&metadata));
    found.part.identity = Some(identity(&metadata));
    found.part.changed = metadata.ctime().saturating_mul(1000 * SECOND).saturating_add(metadata.ctime_nsec());
    Ok(Found { is_link: path.is_symlink(), ..found })
}

pub(super) fn modified(metadata: &Metadata) -> Micros {
    metadata.mtime().saturating_mul(SECOND).saturating_add(metadata.mtime_nsec() / 1000)
}

/// Numbers the files of logs and exports in the order in which they were found.
fn number(exports: Vec<(usize, exported::Export)>, logs: Vec<(usize, super::Log)>) -> Snapshot {
    let mut snapshot = Snapshot::default();
    let mut exports = exports.into_iter().peekable();
    let mut numbered = Vec::new();
    for (position, log) in logs.into_iter().map(|(position, log)| (position, Some(log))).chain([(usize::MAX, None)]) {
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
    neighbours::introduce(&mut numbered);
    snapshot.prefixes_exports = snapshot.exports.len() > 1 || !numbered.is_empty();
    snapshot.logs = numbered.into_iter().map(Arc::new).collect();
    snapshot
}
