//! A file's path as a layout sees it. An archive counts as a directory, and `!` as a slash.

use foldhash::{HashMap, HashSet};

use crate::klog::text::offset_in;

const SEPARATORS: [char; 2] = ['/', '!'];

/// The directory and the last part of a path.
pub fn split_name(name: &str) -> (&str, &str) {
    match name.rfind(SEPARATORS) {
        Some(0) => ("/", &name[1..]),
        Some(at) => (&name[..at], &name[at + 1..]),
        None => (".", name),
    }
}

/// The directories above `name`, nearest first, each with the name of the entry that leads down.
fn ancestors(name: &str) -> impl Iterator<Item = (&str, &str)> {
    let has_parent = |(directory, _): &(&str, &str)| !matches!(*directory, "." | "/" | "");
    std::iter::successors(Some(split_name(name)), move |step| has_parent(step).then(|| split_name(step.0)))
}

/// The entries of each directory, as far as the inputs show them.
#[derive(Debug, Default)]
pub struct Tree<'a>(HashMap<&'a str, HashSet<&'a str>>);

impl<'a> FromIterator<&'a str> for Tree<'a> {
    fn from_iter<Names: IntoIterator<Item = &'a str>>(names: Names) -> Self {
        let mut tree = Self::default();
        for (directory, entry) in names.into_iter().flat_map(ancestors) {
            tree.0.entry(directory).or_default().insert(entry);
        }
        tree
    }
}

pub struct Path<'a> {
    name: &'a str,
    /// From the outermost directory to the file.
    pub parts: Vec<&'a str>,
    /// The directories above it, nearest first, each with its entries.
    directories: Vec<(&'a str, Option<&'a HashSet<&'a str>>)>,
}

/// A directory above a file, with the parts of the path from there down.
#[derive(Clone, Copy)]
pub struct Top<'a> {
    pub directory: &'a str,
    pub below: &'a [&'a str],
}

impl<'a> Path<'a> {
    pub fn new(name: &'a str, tree: &'a Tree<'a>) -> Self {
        let directories = ancestors(name).map(|(directory, _)| (directory, tree.0.get(directory))).collect();
        Self { name, parts: name.split(SEPARATORS).collect(), directories }
    }

    /// The directories above it that have every entry of one of the sets of `marks`, nearest first.
    pub fn tops(&self, marks: &[&[&str]]) -> impl Iterator<Item = Top<'_>> {
        let is_marked = |entries: &HashSet<&str>| marks.iter().any(|set| set.iter().all(|mark| entries.contains(mark)));
        let marked = (1..).zip(&self.directories).filter(move |(_, (_, entries))| entries.is_some_and(is_marked));
        marked.map(|(depth, (directory, _))| Top { directory, below: &self.parts[self.parts.len() - depth..] })
    }

    /// The directory that holds `part`, which is one of [`Self::parts`].
    pub fn above(&self, part: &str) -> &'a str {
        split_name(&self.name[..self.offset_of(part) + part.len()]).0
    }

    /// Where `part`, which is one of [`Self::parts`], starts in the path.
    pub fn offset_of(&self, part: &str) -> usize {
        offset_in(self.name, part)
    }
}

/// Whether `part` is a number of exactly `count` digits.
pub fn has_digits(part: &str, count: usize) -> bool {
    part.len() == count && part.bytes().all(|byte| byte.is_ascii_digit())
}

/// `etcd` for `etcd.log` and for its rotated or compressed files, such as `etcd.log.1`.
pub fn log_stem(file: &str) -> Option<&str> {
    file.rsplit_once(".log").filter(|(_, rest)| rest.is_empty() || rest.starts_with('.')).map(|(stem, _)| stem)
}
