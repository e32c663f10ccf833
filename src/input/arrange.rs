//! Groups files into logs, and logs into runs.

use std::collections::{HashMap, HashSet};

use super::component::is_document;
use super::found::Found;
use super::log::Log;
use super::rotation::{self, Age};
use crate::layout::{self, Place, Tree, split_name};

/// `--run-by`: what counts as a run, in place of what the inputs suggest.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RunBy {
    File,
    Directory,
    Input,
}

/// Returns each log with the index of its first file.
pub fn arrange(mut files: Vec<Found>, run_by: Option<RunBy>) -> Vec<(usize, Log)> {
    skip_strays(&mut files);
    let tree: Tree<'_> = files.iter().map(Found::name).collect();
    let places: Vec<_> = files.iter().map(|file| layout::place(file.name(), &tree)).collect();
    let log_of = |indexes: Vec<usize>| {
        let (position, newest) = (*indexes.iter().min().unwrap_or(&0), indexes[indexes.len() - 1]);
        let (file, place) = (&files[newest], &places[newest]);
        let own_run = place.run.as_deref().or(file.archive.as_deref()).unwrap_or(split_name(file.name()).0);
        let run = match run_by {
            Some(RunBy::File) => file.name(),
            Some(RunBy::Directory) => split_name(file.name()).0,
            Some(RunBy::Input) => &file.input,
            None => own_run,
        };
        let log = Log {
            parts: indexes.iter().map(|&index| files[index].part.clone()).collect(),
            stream: file.name().to_owned(),
            run: run.to_owned(),
            is_unclaimed: run_by.is_none() && place.run.is_none(),
            place: place.clone(),
            is_named: indexes.iter().any(|&index| files[index].is_named) && !file.is_skipped(),
            bundle_name: if run_by == Some(RunBy::Input) { run } else { own_run }.to_owned(),
            ..Log::default()
        };
        (position, log)
    };
    rotated_together(&files, &places).into_iter().map(log_of).collect()
}

/// Leaves out what is plainly no log of its own.
fn skip_strays(files: &mut Vec<Found>) {
    let mut names = HashSet::new();
    files.retain(|file| names.insert((file.name().to_owned(), file.part.file.damage.clone())));
    // One file under several names is read under the first that is not a symbolic link.
    let mut first_names = HashMap::new();
    for links in [false, true] {
        for file in files.iter_mut().filter(|file| file.is_link == links && file.archive.is_none()) {
            let file = &mut file.part.file;
            if let Some(first) =
                file.identity.map(|identity| first_names.entry(identity).or_insert_with(|| file.name.clone()))
                && *first != file.name
            {
                file.skip(format!("the same file as {first}"));
            }
        }
    }
    let is_among_others = files.len() > 1;
    for file in files {
        // macOS stores the attributes of `a.log` as `._a.log`, in archives and on other systems' disks.
        if split_name(file.name()).1.starts_with("._") && !file.is_skipped() && is_among_others {
            file.part.file.skip("not a log".to_owned());
        }
        // A shell that expands `logs/*` names the README and the manifests too.
        file.is_named &= !(is_among_others && is_document(file.name()));
    }
}

/// The indexes of the files of each log, oldest first.
fn rotated_together(files: &[Found], places: &[Place]) -> Vec<Vec<usize>> {
    let mut groups: Vec<Vec<(Age, usize)>> = Vec::new();
    let mut groups_by_base = HashMap::new();
    let mut taken_ages = HashSet::new();
    for (index, (file, place)) in files.iter().zip(places).enumerate() {
        let (base, age) = rotation::split_at(file.name(), place);
        let mut group = groups.len();
        if !file.is_skipped() {
            group = *groups_by_base.entry(base).or_insert(group);
            // A file and a compressed one of the same name are separate logs, though one may be a copy of the other.
            if !taken_ages.insert((group, age.clone())) {
                group = groups.len();
            }
        }
        if group == groups.len() {
            groups.push(Vec::new());
        }
        groups[group].push((age, index));
    }
    groups.iter_mut().for_each(|group| group.sort());
    groups.into_iter().map(|group| group.into_iter().map(|(_, index)| index).collect()).collect()
}
