//! Which files form a stream, and which a run.

use std::collections::{HashMap, HashSet};

use super::names::{ancestors, container, split_name};
use super::rotation::{self, Age};
use super::{Found, Location, Log, copies};

/// What makes a run, if not what the inputs themselves suggest.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RunBy {
    File,
    Directory,
    Input,
}

/// Files that stand at the top of `kind export logs`, must-gather and `cluster-info dump`.
const ROOT_MARKERS: [&str; 4] = ["kind-version.txt", "must-gather.logs", "event-filter.html", "nodes.json"];
/// Directories that stand at the top of a must-gather.
const ROOT_DIRECTORIES: [&str; 4] = ["namespaces", "static-pods", "audit_logs", "host_service_logs"];

/// Groups files into logs, each where its first file stood.
pub fn arrange(mut files: Vec<Found>, run_by: Option<RunBy>) -> Vec<(usize, Log)> {
    copies::skip(&mut files);
    let marked = files
        .iter()
        .filter_map(|file| Some(split_name(&file.part.name)).filter(|(_, name)| ROOT_MARKERS.contains(name)));
    let roots: HashSet<String> = marked.map(|(directory, _)| directory.to_owned()).collect();
    let mut groups: Vec<Vec<(Age, usize, Found)>> = Vec::new();
    let mut by_base = HashMap::new();
    for (index, mut file) in files.into_iter().enumerate() {
        let (base, age) = rotation::split(&file.part.name);
        let mut group =
            if file.skipped.is_some() { groups.len() } else { *by_base.entry(base).or_insert(groups.len()) };
        // The kubelet compresses a rotated file before it removes the plain one.
        if let Some((.., twin)) = groups.get(group).and_then(|group| group.iter().find(|(other, ..)| *other == age)) {
            let is_copy = copies::start_alike(&file.part, &twin.part);
            file.skipped = is_copy.then(|| format!("skipped: a copy of {}", twin.part.name));
            group = groups.len();
        }
        if group == groups.len() {
            groups.push(Vec::new());
        }
        groups[group].push((age, index, file));
    }
    groups.into_iter().map(|group| log_of(group, run_by, &roots)).collect()
}

fn log_of(mut group: Vec<(Age, usize, Found)>, run_by: Option<RunBy>, roots: &HashSet<String>) -> (usize, Log) {
    let position = group[0].1;
    group.sort_by(|left, right| left.0.cmp(&right.0));
    let (_, _, newest) = &group[group.len() - 1];
    let name = &newest.part.name;
    let run = match run_by {
        Some(RunBy::File) => name,
        Some(RunBy::Directory) => split_name(name).0,
        Some(RunBy::Input) => &newest.input,
        None => bundle_root(name, roots).or(newest.archive.as_deref()).unwrap_or_else(|| split_name(name).0),
    };
    let mut log = Log {
        parts: Vec::new(),
        stream: name.clone(),
        run: run.to_owned(),
        dump_is_run: run_by.is_none(),
        container: container(name).map(str::to_owned),
        is_named: group.iter().any(|(.., file)| file.is_named) && newest.skipped.is_none(),
        skipped: newest.skipped.clone(),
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
    ancestors(name).find(is_root).or_else(node).map(|(directory, _)| directory)
}
