//! Divides a snapshot into smaller ones, each of which holds whole runs.
//!
//! Files keep their numbers, so a row is the same from a share as from the whole.

use std::collections::HashMap;

use super::rotation::without_compression;
use super::{Log, Part, Snapshot};

/// Roughly how much larger a log's text is than its compressed file.
const COMPRESSION_RATIO: u64 = 16;

impl Snapshot {
    /// A share for each run, in file order. An export counts as one run, whatever it holds.
    pub fn by_run(&self) -> Vec<Self> {
        let mut places = HashMap::new();
        let mut runs: Vec<Self> = Vec::new();
        for log in &self.logs {
            let place = *places.entry(&log.run).or_insert(runs.len());
            runs.extend((place == runs.len()).then(|| self.without_inputs()));
            runs[place].logs.push(log.clone());
        }
        runs.extend(self.exports.iter().map(|export| Self { exports: vec![export.clone()], ..self.without_inputs() }));
        runs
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
        share.logs.retain(|log| names.contains(&log.run.as_str()) || names.contains(&log.stream.as_str()));
        share.exports.retain(|(export, _)| {
            let prefix = format!("{}!", export.name);
            !self.prefixes_exports || names.iter().any(|name| name.starts_with(&prefix))
        });
        share
    }

    /// An estimate of the size of its text.
    pub fn text_bytes(&self) -> u64 {
        let tables = self.exports.iter().flat_map(|(export, _)| export.tables.values());
        let exported = tables.map(|table| table.part.bytes * COMPRESSION_RATIO);
        self.logs.iter().map(|log| log.text_bytes()).chain(exported).sum()
    }

    fn without_inputs(&self) -> Self {
        Self { logs: Vec::new(), exports: Vec::new(), ..*self }
    }
}

impl Log {
    /// An estimate of the size of its text.
    pub fn text_bytes(&self) -> u64 {
        let ratio = |part: &Part| if without_compression(&part.name) == part.name { 1 } else { COMPRESSION_RATIO };
        self.parts.iter().map(|part| part.bytes * ratio(part)).sum()
    }
}
