//! Chooses where each log goes in the new directory, so that runs and components read as before.
//!
//! A log keeps its path below the top of its run. An archive becomes a directory, and rotated files
//! become one. Several runs each get a directory.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::path::Path;

use super::find::Syntax;
use super::learnt::Learnt;
use super::rewriter::Rewriter;
use crate::layout::REDACTED_MARKER;
use crate::read::Stream;

const PACKED_ENDINGS: [&str; 7] = [".gz", ".zst", ".xz", ".bz2", ".tgz", ".tar", ".zip"];

/// The path of a log before it is redacted.
#[derive(Debug)]
pub struct Place {
    run: String,
    /// The run's directory, which is empty if there is only one run.
    directory: String,
    below: String,
    /// The word in the last two parts of its path that names its component.
    component: Option<String>,
    /// Whether it is a run by itself, as a dump is.
    is_run: bool,
}

/// The places of logs, given the stream of each whole file.
pub fn places(streams: &[Stream]) -> Vec<Place> {
    let runs: Vec<_> = streams.iter().map(|stream| segments(&stream.run)).collect();
    let shared = runs.iter().map(|run| shared_length(run, &runs[0])).min().unwrap_or(0);
    let place = |(stream, run): (&Stream, &Vec<&str>)| {
        let path = segments(&stream.name);
        let word = stream.component.as_deref().map(|component| component.trim_start_matches("kube-"));
        let below = &path[shared_length(&path, run).min(path.len().saturating_sub(1))..];
        Place {
            run: stream.run.to_string(),
            directory: run[shared..].join("/"),
            below: if matches!(below, [] | ["-"]) { "stdin.log".to_owned() } else { below.join("/") },
            component: word.filter(|word| shows(&path.join("/"), word)).map(str::to_owned),
            is_run: stream.name == *stream.run,
        }
    };
    streams.iter().zip(&runs).map(place).collect()
}

fn segments(path: &str) -> Vec<&str> {
    let unpacked =
        |segment| PACKED_ENDINGS.iter().fold(segment, |name: &str, end| name.strip_suffix(end).unwrap_or(name));
    let path = path.split_once("://").map_or(path, |(_, url)| url.split('?').next().unwrap_or(url));
    path.split(['/', '!']).map(unpacked).filter(|segment| !matches!(*segment, "" | "." | "..")).collect()
}

fn shows(path: &str, word: &str) -> bool {
    path.rsplit('/').take(2).any(|name| name.contains(word))
}

fn shared_length(left: &[&str], right: &[&str]) -> usize {
    left.iter().zip(right).take_while(|(left, right)| left == right).count()
}

impl Place {
    pub fn teach(&self, learnt: &mut Learnt) {
        [&self.directory, &self.below].iter().for_each(|path| learnt.add_text(path, Syntax::FilePath, i64::MAX, 0));
    }

    fn redacted_below(&self, rewriter: &Rewriter<'_>) -> String {
        let below = rewriter.rewritten(&self.below, Syntax::FilePath);
        // The path may be all that shows the component, except for an audit log.
        let is_lost = |word: &&str| {
            !shows(&below, word) && !below.contains("audit") && rewriter.rewritten(word, Syntax::FilePath) == *word
        };
        let Some(word) = self.component.as_deref().filter(is_lost) else { return below };
        let (directory, file) = below.split_at(below.rfind('/').map_or(0, |slash| slash + 1));
        format!("{directory}{word}-{file}")
    }
}

/// The new path of each log, and those of the files that mark the top of a run.
pub fn redact(places: &[Place], rewriter: &Rewriter<'_>) -> (Vec<String>, BTreeSet<String>) {
    let mut taken = HashSet::new();
    let mut directories = HashMap::new();
    let mut paths = Vec::new();
    for place in places {
        let directory = directories
            .entry(&place.run)
            .or_insert_with(|| unused(&rewriter.rewritten(&place.directory, Syntax::FilePath), &mut taken));
        paths.push((directory.clone(), place.redacted_below(rewriter)));
    }
    let join = |directory: &str, below: &str| format!("{directory}/{below}").trim_start_matches('/').to_owned();
    // With no marker, each directory below a run's would be a run of its own, and a run below a
    // marked one would be part of that.
    let nested: HashSet<_> =
        paths.iter().filter(|(_, below)| below.contains('/')).map(|(top, _)| Path::new(top)).collect();
    let needs_marker = |top: &str| Path::new(top).ancestors().any(|directory| nested.contains(directory));
    let tops = places.iter().zip(&paths).filter(|(place, (top, _))| !place.is_run && needs_marker(top));
    let markers: BTreeSet<_> = tops.map(|(_, (top, _))| join(top, REDACTED_MARKER)).collect();
    taken.extend(markers.iter().cloned());
    (paths.iter().map(|(directory, below)| unused(&join(directory, below), &mut taken)).collect(), markers)
}

/// `path`, with a number before its last part if another has taken it.
fn unused(path: &str, taken: &mut HashSet<String>) -> String {
    let (directory, file) = path.split_at(path.rfind('/').map_or(0, |slash| slash + 1));
    let mut candidate = path.to_owned();
    for number in 2.. {
        if taken.insert(candidate.clone()) {
            break;
        }
        candidate = format!("{directory}{number}-{file}");
    }
    candidate
}
