//! The inputs at one moment, and its shares, each of which holds whole runs.
//!
//! Files keep their numbers in a share, so a row is the same from it as from the whole.

use std::collections::HashMap;
use std::path::Path;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::clusters::run_of;
use super::exported::Export;
use super::log::{COMPRESSION_RATIO, Log};
use super::part::Part;
use crate::storage::{Location, Stored, identity};

/// The logs and exports are in file order.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Snapshot {
    pub logs: Vec<Arc<Log>>,
    /// Each with the number of its first file.
    pub exports: Vec<(Arc<Export>, i64)>,
    /// How many file numbers the logs and exports take up.
    pub file_count: i64,
    /// Whether there are inputs besides one export, so that the runs of each export need its name in front.
    pub prefixes_exports: bool,
}

impl Snapshot {
    /// The input that writing to `path` would destroy. A file that was only found in a directory
    /// and is not a log does not count, since it may be the result of an earlier run.
    pub fn input_at(&self, path: &Path) -> Option<&str> {
        let target = identity(&std::fs::metadata(path).ok()?);
        let is_target = |file: &Stored| file.identity == Some(target);
        // A member's identity is its archive's, which is an input whatever the member holds.
        let is_read = |log: &Log, part: &Part| {
            log.is_read_anyway()
                || matches!(part.file.location, Location::Member(_) | Location::Spooled(_))
                || part.format().is_ok_and(|format| format.is_log)
        };
        let logs = self
            .logs
            .iter()
            .filter_map(|log| log.parts.iter().find(|part| is_target(&part.file) && is_read(log, part)));
        let tables = self.exports.iter().flat_map(|(export, _)| export.tables.values()).map(|table| &table.file);
        logs.map(|part| &part.file).chain(tables.filter(|file| is_target(file))).next().map(|file| file.name.as_str())
    }

    /// A share for each run, in file order. An export counts as one run, whatever it holds.
    pub fn by_run(&self) -> Vec<Self> {
        let mut places = HashMap::new();
        let mut runs: Vec<Self> = Vec::new();
        for log in &self.logs {
            let place = *places.entry(cheap_run_of(log).unwrap_or_else(|| log.run.clone())).or_insert(runs.len());
            runs.extend((place == runs.len()).then(|| self.without_inputs()));
            runs[place].logs.push(log.clone());
        }
        runs.extend(self.by_export());
        runs
    }

    /// A share for each export.
    pub fn by_export(&self) -> Vec<Self> {
        self.exports.iter().map(|export| Self { exports: vec![export.clone()], ..self.without_inputs() }).collect()
    }

    /// Shares of at most `runs_max` runs. One holds more text than `bytes_max` only if it is a single run.
    pub fn in_batches(&self, runs_max: usize, bytes_max: u64) -> Vec<Self> {
        let mut batches: Vec<Self> = Vec::new();
        let (mut runs, mut bytes) = (0, 0);
        for run in self.by_run() {
            let run_bytes = run.text_bytes();
            (runs, bytes) = (runs + 1, bytes + run_bytes);
            match batches.last_mut().filter(|_| runs <= runs_max && bytes <= bytes_max) {
                Some(batch) => {
                    batch.logs.extend(run.logs);
                    batch.exports.extend(run.exports);
                }
                None => {
                    (runs, bytes) = (1, run_bytes);
                    batches.push(run);
                }
            }
        }
        batches.iter_mut().for_each(|batch| batch.logs.sort_by_key(|log| log.parts[0].number));
        batches
    }

    /// The share that has at least the rows whose `run` is one of `names`.
    #[cfg(feature = "cli")]
    pub fn of_runs(&self, names: &[&str]) -> Self {
        let mut share = self.clone();
        // A dump of a cluster is a run that is named for its stream.
        share.logs.retain(|log| match cheap_run_of(log) {
            Some(run) => names.contains(&run.as_str()) || names.contains(&log.stream.as_str()),
            None => names.iter().any(|name| {
                name.strip_prefix(&log.run).is_some_and(|rest| rest.is_empty() || rest.starts_with(['/', '!']))
            }),
        });
        share.exports.retain(|(export, _)| {
            let prefix = format!("{}!", export.name);
            !self.prefixes_exports || names.iter().any(|name| name.starts_with(&prefix))
        });
        share
    }

    /// An estimate of the size of its text.
    pub fn text_bytes(&self) -> u64 {
        let tables = self.exports.iter().flat_map(|(export, _)| export.tables.values());
        let exported = tables.map(|table| table.file.bytes * COMPRESSION_RATIO);
        self.logs.iter().map(|log| log.text_bytes()).chain(exported).sum()
    }

    fn without_inputs(&self) -> Self {
        Self { logs: Vec::new(), exports: Vec::new(), ..*self }
    }
}

/// The run of a log, unless finding it might fetch or unpack something. It is then `log.run` or is named for a file in that.
fn cheap_run_of(log: &Log) -> Option<String> {
    let is_at_hand =
        matches!(log.parts[0].file.location, Location::File { .. } | Location::Spooled(_) | Location::Nowhere);
    (is_at_hand || !log.is_unclaimed).then(|| run_of(log).ok())?
}
