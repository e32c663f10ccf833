//! Finds text that the inputs hold twice, so that it counts once.

use std::collections::{HashMap, HashSet};
use std::io::{BufRead, BufReader};
use std::ops::Range;

use serde::{Deserialize, Serialize};

use super::location::{fingerprint, is_fatal};
use super::names::{ancestors, container, split_name};
use super::{Found, Location, Part, rotation};
use crate::error::{Context, Result};
use crate::klog::frame::Head;
use crate::klog::text::contains;

/// klog writes a record to the file of its severity and to the files of all lower severities.
const SEVERITIES: [&str; 4] = [".INFO", ".WARNING", ".ERROR", ".FATAL"];

/// The ranges of a file's text that another file has too.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Repeats {
    /// In order.
    offsets: Vec<Range<u64>>,
    pub note: String,
}

impl Repeats {
    pub fn contains(&self, offset: u64) -> bool {
        let next = self.offsets.partition_point(|range| range.end <= offset);
        self.offsets.get(next).is_some_and(|range| range.contains(&offset))
    }
}

/// Marks the files, and the parts of files, that repeat others. It fails if one that it must compare cannot be read.
pub fn skip(files: &mut Vec<Found>) -> Result<()> {
    skip_among(files, |file| file.archive.is_none())
}

/// Does the same for the members of one archive while it is unpacked, so that [`skip`] need not read them.
pub fn skip_among_members(members: &mut Vec<Found>) -> Result<()> {
    skip_among(members, |_| true)
}

fn skip_among(files: &mut Vec<Found>, may_read: fn(&Found) -> bool) -> Result<()> {
    skip_same_files(files);
    skip_container_copies(files);
    skip_excerpts(files, may_read)?;
    skip_compressed_copies(files, may_read)
}

/// A file and its compressed copy have the same place in their stream. If the text of one is the start of the
/// other's, the longer is read in the place of the first.
fn skip_compressed_copies(files: &mut [Found], may_read: fn(&Found) -> bool) -> Result<()> {
    let mut places = HashMap::new();
    for index in 0..files.len() {
        if files[index].skipped.is_some() || !may_read(&files[index]) {
            continue;
        }
        let first = *places.entry(rotation::split(&files[index].part.name)).or_insert(index);
        if first != index
            && let Some(is_longer) = extends(&files[index].part, &files[first].part)?
        {
            files.swap(index, if is_longer { first } else { index });
            files[index].skipped = Some(format!("skipped: a copy of {}", files[first].part.name));
        }
    }
    Ok(())
}

/// Whether `other` has more text than `kept`, or `None` unless the text of one is the start of the other's.
fn extends(other: &Part, kept: &Part) -> Result<Option<bool>> {
    let (mut kept, mut other) = (lines(kept), lines(other));
    loop {
        return Ok(match (kept.next().transpose()?, other.next().transpose()?) {
            (Some(left), Some(right)) if left == right => continue,
            (Some(left), Some(right)) if left.starts_with(&right) => {
                other.next().transpose()?.is_none().then_some(false)
            }
            (Some(left), Some(right)) if right.starts_with(&left) => kept.next().transpose()?.is_none().then_some(true),
            (Some(_), Some(_)) => None,
            (_, right) => Some(right.is_some()),
        });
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

/// `containers/` repeats `pods/`. Of two files with the same start, the longer is read.
fn skip_container_copies(files: &mut [Found]) {
    let mut kept: HashMap<(String, String, u64), usize> = HashMap::new();
    for directory in ["pods", "containers"] {
        for index in 0..files.len() {
            let Found { part, skipped: None, fingerprint, .. } = &files[index] else { continue };
            let Some(container) = container(&part.name) else { continue };
            let Some((node, _)) = ancestors(&part.name).find(|(_, entry)| *entry == directory) else { continue };
            // An object in a bucket has not been read, so its size stands in for its start.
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
/// `journal.log`. The names alone do not prove that, so the lines are compared: with `-one_output` klog repeats nothing, either file may
/// have been rotated away, and one may have been saved a moment after the other.
fn skip_excerpts(files: &mut [Found], may_read: fn(&Found) -> bool) -> Result<()> {
    let mut wholes: HashMap<String, Vec<usize>> = HashMap::new();
    for (index, file) in files.iter().enumerate().filter(|(_, file)| file.skipped.is_none()) {
        wholes.entry(rotation::split(&file.part.name).0).or_default().push(index);
    }
    for index in 0..files.len() {
        let Some(Found { part, skipped: None, .. }) = Some(&files[index]).filter(|file| may_read(file)) else {
            continue;
        };
        let (directory, file) = split_name(&part.name);
        let names = match SEVERITIES.iter().rposition(|severity| file.contains(severity)) {
            Some(rank) => {
                let base = rotation::split(&part.name).0;
                SEVERITIES[..rank].iter().map(|lower| base.replace(SEVERITIES[rank], lower)).collect()
            }
            None if matches!(file, "kubelet.log" | "containerd.log") => {
                vec![format!("{}journal.log", &part.name[..part.name.len() - file.len()])]
            }
            None if file.ends_with(".tmp") && container(&part.name).is_some() => {
                files[index].skipped = Some(format!("skipped: being compressed by the kubelet in {directory}"));
                continue;
            }
            None => continue,
        };
        let names: Vec<_> = names.into_iter().filter(|name| wholes.contains_key(name)).collect();
        if names.is_empty() {
            continue;
        }
        let holders = names.iter().flat_map(|name| &wholes[name]).map(|&holder| &files[holder].part);
        let offsets = shared_ranges(part, holders)?;
        let whole = names.join(" or ");
        match &offsets[..] {
            [] => {}
            [Range { start: 0, end: u64::MAX }] => {
                files[index].skipped = Some(format!("skipped: its records are in {whole}"));
            }
            _ => {
                let note = format!("some of its records are in {whole}, and count only there");
                files[index].part.repeats = Some(Repeats { offsets, note });
            }
        }
    }
    Ok(())
}

/// The ranges of `excerpt` whose records are also in one of `holders`.
fn shared_ranges<'a>(excerpt: &Part, holders: impl Iterator<Item = &'a Part>) -> Result<Vec<Range<u64>>> {
    // Each file has a preamble of its own, and `]: ` ends the journal's prefix.
    let is_start = |line: &[u8]| Head::of(line).map_or_else(|| contains(line, b"]: "), |head| head != Head::Preamble);
    let mut starts = Vec::new();
    let mut offset = 0;
    for line in lines(excerpt) {
        let line = line?;
        starts.extend(is_start(&line).then(|| (offset, fingerprint(&line))));
        offset += line.len() as u64 + 1;
    }
    let mut own: HashSet<_> = starts.iter().map(|(_, hash)| *hash).collect();
    let mut others = holders.flat_map(lines);
    while !own.is_empty()
        && let Some(line) = others.next()
    {
        own.remove(&fingerprint(&line?));
    }
    let mut ranges = Vec::new();
    let mut start = None;
    for (index, (offset, hash)) in starts.iter().enumerate() {
        if own.contains(hash) {
            ranges.extend(start.take().map(|start| start..*offset));
        } else {
            // A preamble is skipped together with the first record.
            start.get_or_insert(if index == 0 { 0 } else { *offset });
        }
    }
    ranges.extend(start.map(|start| start..u64::MAX));
    Ok(ranges)
}

/// The lines of a file up to any damage, which its scan will report. A failure to fetch them is an error.
fn lines(part: &Part) -> impl Iterator<Item = Result<Vec<u8>>> {
    BufReader::new(part.text()).split(b'\n').map_while(|line| match line {
        Err(error) if !is_fatal(&error) => None,
        line => Some(line.about(&part.name)),
    })
}
