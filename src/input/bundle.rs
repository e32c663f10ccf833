//! Groups files into logs, and logs into runs.

use std::collections::{HashMap, HashSet};

use super::cloud_paths::CloudPath;
use super::names::{ancestors, container, split_name};
use super::rotation::{self, Age};
use super::{Found, Location, Log, copies};
use crate::error::Result;

/// `--run-by`: what counts as a run, in place of what the inputs suggest.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RunBy {
    File,
    Directory,
    Input,
}

/// The file that `klogq redact` puts in the top directory of a run that has directories below it.
pub const REDACTED_MARKER: &str = "klogq-redacted.txt";
/// Files in the top directory of `kind export logs`, must-gather, `cluster-info dump` and `klogq redact`.
const ROOT_MARKERS: [&str; 5] =
    ["kind-version.txt", "must-gather.logs", "event-filter.html", "nodes.json", REDACTED_MARKER];
/// Directories in the top directory of a must-gather.
const ROOT_DIRECTORIES: [&str; 4] = ["namespaces", "static-pods", "audit_logs", "host_service_logs"];
/// Directories that `talosctl support` writes below the directory of each node.
const TALOS_DIRECTORIES: [&str; 2] = ["kubernetes-logs", "service-logs"];

/// Groups files into logs. Returns each log with the index of its first file.
pub fn arrange(mut files: Vec<Found>, run_by: Option<RunBy>) -> Result<Vec<(usize, Log)>> {
    copies::skip(&mut files)?;
    let marked = files
        .iter()
        .filter_map(|file| Some(split_name(&file.part.name)).filter(|(_, name)| ROOT_MARKERS.contains(name)));
    let talos_roots = files.iter().filter_map(|file| file.part.name.strip_suffix("/kubernetesResources/nodes.yaml"));
    let roots: HashSet<String> = marked.map(|(directory, _)| directory).chain(talos_roots).map(str::to_owned).collect();
    let mut groups: Vec<Vec<(Age, usize, Found)>> = Vec::new();
    let mut groups_by_base = HashMap::new();
    let mut taken_ages = HashSet::new();
    for (index, file) in files.into_iter().enumerate() {
        let (base, age) = rotation::split(&file.part.name);
        let mut group = groups.len();
        if file.skipped.is_none() {
            group = *groups_by_base.entry(base).or_insert(group);
            // A file and a compressed one of the same name that is not its copy are separate logs.
            if !taken_ages.insert((group, age.clone())) {
                group = groups.len();
            }
        }
        if group == groups.len() {
            groups.push(Vec::new());
        }
        groups[group].push((age, index, file));
    }
    Ok(groups.into_iter().map(|group| log_of(group, run_by, &roots)).collect())
}

fn log_of(mut group: Vec<(Age, usize, Found)>, run_by: Option<RunBy>, roots: &HashSet<String>) -> (usize, Log) {
    let position = group[0].1;
    group.sort_by(|left, right| left.0.cmp(&right.0));
    let (_, _, newest) = &group[group.len() - 1];
    let name = &newest.part.name;
    let cloud_path = CloudPath::of(name);
    let run = match run_by {
        Some(RunBy::File) => name,
        Some(RunBy::Directory) => split_name(name).0,
        Some(RunBy::Input) => &newest.input,
        None => {
            let root = cloud_path.as_ref().map(|path| path.run.as_str()).or_else(|| bundle_root(name, roots));
            root.or(newest.archive.as_deref()).unwrap_or_else(|| split_name(name).0)
        }
    };
    let mut log = Log {
        parts: Vec::new(),
        stream: name.clone(),
        run: run.to_owned(),
        dump_is_run: run_by.is_none(),
        container: container(name).map(str::to_owned),
        is_named: group.iter().any(|(.., file)| file.is_named) && newest.skipped.is_none(),
        skipped: newest.skipped.clone(),
        neighbours: None,
        following: None,
    };
    log.parts = group.into_iter().map(|(.., file)| file.part).collect();
    if log.skipped.is_some() {
        log.parts[0].location = Location::Nowhere;
    }
    (position, log)
}

fn bundle_root<'a>(name: &'a str, marked: &HashSet<String>) -> Option<&'a str> {
    let is_root = |&(directory, entry): &(&str, &str)| marked.contains(directory) || ROOT_DIRECTORIES.contains(&entry);
    // A copy of a node's /var/log holds `pods` and `containers`.
    let node = || {
        ancestors(name).find(|(_, entry)| matches!(*entry, "pods" | "containers")).filter(|_| container(name).is_some())
    };
    let talos = || {
        let (node, _) = ancestors(name).find(|(_, entry)| TALOS_DIRECTORIES.contains(entry))?;
        Some(split_name(node))
    };
    ancestors(name).find(is_root).or_else(node).or_else(talos).map(|(directory, _)| directory)
}
