//! Which files are copies of one another, which form a stream, and which a run.

use std::collections::{HashMap, HashSet};
use std::io::{BufRead, BufReader};

use super::rotation::{self, Age};
use super::{Found, Location, Log, Part};
use crate::klog::text::contains;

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
    skip_same_files(&mut files);
    skip_container_copies(&mut files);
    skip_excerpts(&mut files);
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
            file.skipped = Some(format!("skipped: a copy of {}", twin.part.name));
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

/// The directory and the last part of a path or an archive member's name.
fn split_name(name: &str) -> (&str, &str) {
    match name.rfind(['/', '!']) {
        Some(0) => ("/", &name[1..]),
        Some(at) => (&name[..at], &name[at + 1..]),
        None => (".", name),
    }
}

/// The directories above `name`, nearest first, each with the name of the entry that leads down.
fn ancestors(name: &str) -> impl Iterator<Item = (&str, &str)> {
    let up = |(directory, _): &(&str, &str)| !matches!(*directory, "." | "/" | "");
    std::iter::successors(Some(split_name(name)), move |step| up(step).then(|| split_name(step.0)))
}

fn bundle_root<'a>(name: &'a str, marked: &HashSet<String>) -> Option<&'a str> {
    let is_root = |&(directory, entry): &(&str, &str)| marked.contains(directory) || ROOT_DIRECTORIES.contains(&entry);
    // A copy of a node's /var/log holds `pods` and `containers`.
    let node = || {
        ancestors(name).find(|(_, entry)| matches!(*entry, "pods" | "containers")).filter(|_| container(name).is_some())
    };
    ancestors(name).find(is_root).or_else(node).map(|(directory, _)| directory)
}

/// The container that the kubelet's or must-gather's paths name.
fn container(name: &str) -> Option<&str> {
    let parts: Vec<_> = name.rsplit(['/', '!']).take(5).collect();
    match parts[..] {
        // pods/NAMESPACE_POD_UID/CONTAINER/0.log
        [_, container, pod, "pods", ..] if pod.contains('_') => Some(container),
        // POD/CONTAINER/CONTAINER/logs/current.log
        [_, "logs", container, again, ..] if container == again => Some(container),
        // POD_NAMESPACE_CONTAINER-ID.log
        [file, ..] => {
            let (rest, id) = file.strip_suffix(".log")?.rsplit_once('-')?;
            rest.splitn(3, '_').nth(2).filter(|_| id.len() == 64)
        }
        [] => None,
    }
}

/// One file under several names is read under the first that is not a symbolic link.
fn skip_same_files(files: &mut Vec<Found>) {
    let mut names = HashSet::new();
    let is_repeat = |file: &Found, names: &mut HashSet<_>| {
        !names.insert((file.part.name.clone(), file.part.bytes, file.fingerprint))
    };
    files.retain(|file| !is_repeat(file, &mut names));
    // An archive can hold two different members under one name.
    let mut counts = HashMap::new();
    for file in files.iter_mut() {
        let count = counts.entry(file.part.name.clone()).and_modify(|count| *count += 1).or_insert(1);
        if *count > 1 {
            file.part.name = format!("{} ({count})", file.part.name);
        }
    }
    let mut first_names = HashMap::new();
    for links in [false, true] {
        for file in files.iter_mut().filter(|file| file.is_link == links) {
            if let (Location::File { .. }, Some(identity), None) =
                (&file.part.location, file.part.identity, &file.skipped)
            {
                let first = first_names.entry(identity).or_insert_with(|| file.part.name.clone());
                file.skipped = (*first != file.part.name).then(|| format!("skipped: the same file as {first}"));
            }
        }
    }
}

/// `containers/` repeats `pods/`. Of two that start alike, the longer is read.
fn skip_container_copies(files: &mut [Found]) {
    let mut kept: HashMap<(String, String, u64), usize> = HashMap::new();
    for directory in ["pods", "containers"] {
        for index in 0..files.len() {
            let Found { part, skipped: None, fingerprint, .. } = &files[index] else { continue };
            let Some(container) = container(&part.name) else { continue };
            let Some((node, _)) = ancestors(&part.name).find(|(_, entry)| *entry == directory) else { continue };
            // An object in a bucket has not been read, so its size must do.
            let key =
                (node.to_owned(), container.to_owned(), if *fingerprint == 0 { part.bytes } else { *fingerprint });
            if directory == "pods" {
                kept.insert(key, index);
            } else if let Some(&twin) = kept.get(&key) {
                let (longer, shorter) = if part.bytes > files[twin].part.bytes { (index, twin) } else { (twin, index) };
                files[shorter].skipped = Some(format!("skipped: a copy of {}", files[longer].part.name));
            }
        }
    }
}

/// klog's WARNING file repeats part of its INFO file, and kind's `kubelet.log` part of its
/// `journal.log`. Names suggest it, and a line found in both confirms it: with `-one_output`,
/// klog repeats nothing.
fn skip_excerpts(files: &mut [Found]) {
    let mut wholes: HashMap<String, Vec<usize>> = HashMap::new();
    for (index, file) in files.iter().enumerate().filter(|(_, file)| file.skipped.is_none()) {
        wholes.entry(rotation::split(&file.part.name).0).or_default().push(index);
    }
    for index in 0..files.len() {
        let Found { part, skipped: None, .. } = &files[index] else { continue };
        let (directory, file) = split_name(&part.name);
        let base = || rotation::split(&part.name).0;
        let whole = match [".WARNING", ".ERROR", ".FATAL"].iter().find(|severity| file.contains(*severity)) {
            Some(severity) => base().replace(severity, ".INFO"),
            None if matches!(file, "kubelet.log" | "containerd.log") => {
                format!("{}journal.log", &part.name[..part.name.len() - file.len()])
            }
            None if file.ends_with(".tmp") && container(&part.name).is_some() => {
                files[index].skipped = Some(format!("skipped: being compressed by the kubelet in {directory}"));
                continue;
            }
            None => continue,
        };
        let Some(line) = lines(part)
            .find(|line| contains(line, b"] ") || contains(line, b"]: "))
            .filter(|_| wholes.contains_key(&whole))
        else {
            continue;
        };
        let holder =
            wholes[&whole].iter().map(|&other| &files[other].part).find(|other| lines(other).any(|its| its == line));
        files[index].skipped = holder.map(|holder| format!("skipped: its records are in {}", holder.name));
    }
}

/// The lines of a file that are not klog's preamble, as far as it can be read.
fn lines(part: &Part) -> impl Iterator<Item = Vec<u8>> + use<> {
    BufReader::new(part.text())
        .split(b'\n')
        .map_while(Result::ok)
        .filter(|line| !line.starts_with(b"Log line format: "))
}
