//! Picks, for each run, the logs from which its other logs can take their year and zone.

use std::collections::HashMap;
use std::ops::RangeInclusive;
use std::sync::{Arc, OnceLock};

use serde::{Deserialize, Serialize};

use super::Log;
use super::names::split_name;
use crate::klog::time::Micros;

/// Words in the paths of the logs that are most likely to have dates. The last matches any path.
const KINDS: [&str; 4] = ["audit", "etcd", "apiserver", ""];
const LOGS_OF_A_KIND_MAX: usize = 2;
/// Only the oldest files of a rotated log are consulted.
const PARTS_MAX: usize = 4;

/// A few logs of a run, shared by all its logs.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Neighbours {
    /// These copies have no neighbours of their own.
    pub logs: Vec<Log>,
    pub has_audit_log: bool,
    /// Read when a log first needs them.
    #[serde(skip)]
    pub dates: OnceLock<RunDates>,
}

#[derive(Clone, Debug)]
pub struct RunDates {
    /// For each neighbour that has dates, the time that its first block covers.
    pub spans: Vec<RangeInclusive<Micros>>,
    /// How far the run's klog headers are ahead of UTC, if that is known.
    pub offset: Option<Micros>,
}

/// Gives each log the neighbours of its run, if the run has more than one log.
pub fn introduce(logs: &mut [Log]) {
    let mut runs: HashMap<String, Vec<usize>> = HashMap::new();
    for (index, log) in logs.iter().enumerate().filter(|(_, log)| log.skipped.is_none() && log.bytes() > 0) {
        runs.entry(log.run.clone()).or_default().push(index);
    }
    for members in runs.into_values().filter(|members| members.len() > 1) {
        let neighbours = Arc::new(choose(members.iter().map(|&index| &logs[index])));
        for index in members {
            logs[index].neighbours = Some(Arc::clone(&neighbours));
        }
    }
}

fn choose<'a>(logs: impl Iterator<Item = &'a Log>) -> Neighbours {
    let mut chosen: [Vec<Log>; KINDS.len()] = Default::default();
    for log in logs {
        let (directory, file) = split_name(&log.stream);
        let names = [file, split_name(directory).1, log.container.as_deref().unwrap_or_default()];
        let kind = KINDS.iter().position(|kind| names.iter().any(|name| name.contains(kind)));
        if let Some(chosen) = kind.map(|kind| &mut chosen[kind]).filter(|chosen| chosen.len() < LOGS_OF_A_KIND_MAX) {
            let mut copy = log.clone();
            copy.parts.truncate(PARTS_MAX);
            chosen.push(copy);
        }
    }
    Neighbours { has_audit_log: !chosen[0].is_empty(), logs: chosen.concat(), dates: OnceLock::new() }
}
