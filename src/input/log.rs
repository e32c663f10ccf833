//! A log, and the bundle of logs that it came with.

use std::collections::{HashMap, HashSet};
use std::ops::{Range, RangeInclusive};
use std::sync::Arc;

use parking_lot::Mutex;
use serde::{Deserialize, Serialize};

use super::part::{OFFSET_BITS, Part};
use super::rotation::without_compression;
use crate::klog::time::Micros;
use crate::layout::Place;
use crate::storage::Location;

/// Roughly how much larger a log's text is than its compressed file.
pub const COMPRESSION_RATIO: u64 = 16;

/// A file, or the rotated files of one stream, oldest first.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Log {
    /// Never empty.
    pub parts: Vec<Part>,
    pub stream: String,
    /// Its run as far as its path tells.
    pub run: String,
    /// Whether no layout and no option has fixed its run. It may then turn out to be a dump, which is a run
    /// of its own, or to lie among the logs of other clusters.
    pub is_unclaimed: bool,
    pub place: Place,
    /// Whether the user named it, so that it is read whatever it holds.
    pub is_named: bool,
    /// The name of its bundle, which `--run-by` may divide into several runs.
    pub bundle_name: String,
    /// `None` if it is the only file there.
    pub bundle: Option<Arc<Bundle>>,
    #[serde(skip)]
    pub following: Option<Following>,
}

/// Marks a log that is followed. Its year, its zone and its repeats are settled once, from what it holds at first.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Following {
    /// If it is set, a reader holds back any record that may go on and has a line among this many last bytes.
    pub recent_bytes: Option<u64>,
    /// It is 0 for the logs that were there at the start, and higher for each that appeared later.
    pub arrival: usize,
}

/// The logs that came together. They may repeat each other's records, and show each other's year and zone.
///
/// All that is worked out by the first scan that needs it, and is kept for as long as no file changes.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Bundle {
    /// These copies have no bundle of their own.
    pub logs: Vec<Log>,
    /// If they are from several clusters, the run of each log by the number of its first file.
    #[serde(skip)]
    pub runs: Mutex<Option<HashMap<i64, String>>>,
    #[serde(skip)]
    pub repeats: Mutex<Option<Arc<RepeatsByFile>>>,
    #[serde(skip)]
    pub dates_by_run: Mutex<HashMap<String, Arc<RunDates>>>,
}

/// The key is the number of a [`Part`].
pub type RepeatsByFile = HashMap<i64, Repeats>;

/// The records of one file that count in another.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Repeats {
    /// Ranges of record ids, in order. `None` if the file has no other record, and need not be read.
    pub ids: Option<Vec<Range<i64>>>,
    pub note: String,
}

/// What the logs of a run show of its dates.
#[derive(Debug)]
pub struct RunDates {
    /// The time that each of a few logs with full dates covers.
    pub spans: Vec<RangeInclusive<Micros>>,
    /// How far the run's klog headers are ahead of UTC, if that is known.
    pub offset: Option<Micros>,
}

impl Log {
    /// Why it is not read, if that was clear without opening it.
    pub fn skipped(&self) -> Option<&str> {
        self.parts[0].file.skipped.as_deref()
    }

    pub fn bytes(&self) -> u64 {
        self.parts.iter().map(|part| part.file.bytes).sum()
    }

    /// An estimate of the size of its text.
    pub fn text_bytes(&self) -> u64 {
        let ratio = |name: &str| if without_compression(name) == name { 1 } else { COMPRESSION_RATIO };
        self.parts.iter().map(|part| part.file.bytes * ratio(&part.file.name)).sum()
    }

    pub fn is_remote(&self) -> bool {
        self.parts[0].is_remote()
    }

    /// Whether it is read even if it holds no record.
    pub fn is_read_anyway(&self) -> bool {
        self.is_named || self.parts.len() > 1
    }

    pub fn modified(&self) -> Micros {
        self.last_part().file.modified
    }

    pub fn last_part(&self) -> &Part {
        &self.parts[self.parts.len() - 1]
    }

    #[inline]
    pub fn part_of(&self, record_id: i64) -> &Part {
        let index = (record_id >> OFFSET_BITS) - self.parts[0].number;
        &self.parts[(index as usize).min(self.parts.len() - 1)]
    }

    /// Whether nothing about it has changed since `earlier`, apart from the other logs of its bundle.
    pub fn is_same(&self, earlier: &Self) -> bool {
        self.may_continue(earlier) && self.following == earlier.following && self.last_part() == earlier.last_part()
    }

    pub fn has_same_bundle(&self, earlier: &Self) -> bool {
        self.bundle.as_ref().map(Arc::as_ptr) == earlier.bundle.as_ref().map(Arc::as_ptr)
    }

    /// Whether it differs from `earlier` at most in the content of its last file, which is no shorter.
    /// Only the bytes can then tell whether that file was added to or rewritten.
    pub fn may_continue(&self, earlier: &Self) -> bool {
        let Self { parts, stream, run, is_unclaimed, place, is_named, bundle_name: _, bundle: _, following } = earlier;
        let (now, then) = (self.last_part(), earlier.last_part());
        (&self.stream, &self.run, &self.place, self.is_unclaimed, self.is_named)
            == (stream, run, place, *is_unclaimed, *is_named)
            && self.following.is_some() == following.is_some()
            && self.parts[..self.parts.len() - 1] == parts[..parts.len() - 1]
            && (now.number, &now.file.name, now.file.identity) == (then.number, &then.file.name, then.file.identity)
            && (&now.file.damage, &now.file.skipped) == (&then.file.damage, &then.file.skipped)
            && now.file.bytes >= then.file.bytes
    }
}

impl Bundle {
    /// Takes out of the bundles of `logs` the remote objects that are not among `logs`, so that those are not
    /// fetched to be compared. One whose path names the same writer stays, since it is likely to be a copy.
    pub fn narrow(logs: &mut [Arc<Log>]) {
        let numbers: HashSet<_> = logs.iter().map(|log| log.parts[0].number).collect();
        let writers: HashSet<_> = logs.iter().filter_map(|log| log.place.writer.clone()).collect();
        let stays = |other: &&Log| {
            !matches!(other.parts[0].file.location, Location::Remote(_))
                || numbers.contains(&other.parts[0].number)
                || other.place.writer.as_ref().is_some_and(|writer| writers.contains(writer))
        };
        let mut narrowed = HashMap::new();
        for log in logs.iter_mut().filter(|log| log.is_remote()) {
            let Some(bundle) = &log.bundle else { continue };
            let bundle = narrowed.entry(log.bundle_name.clone()).or_insert_with(|| {
                let logs: Vec<_> = bundle.logs.iter().filter(stays).cloned().collect();
                if logs.len() == bundle.logs.len() {
                    Arc::clone(bundle)
                } else {
                    Arc::new(Self { logs, ..Self::default() })
                }
            });
            Arc::make_mut(log).bundle = Some(Arc::clone(bundle));
        }
    }

    /// Gives each log its bundle. One of `earlier` is used again if its logs are unchanged.
    pub(super) fn introduce(logs: &mut [Log], earlier: &HashMap<String, Arc<Self>>) -> HashMap<String, Arc<Self>> {
        let mut members: HashMap<String, Vec<Log>> = HashMap::new();
        for log in logs.iter().filter(|log| log.skipped().is_none() && log.bytes() > 0) {
            members.entry(log.bundle_name.clone()).or_default().push(log.clone());
        }
        members.retain(|_, logs| logs.len() > 1 || logs[0].parts.len() > 1);
        let bundle = |(name, logs): (String, Vec<Log>)| {
            let is_unchanged = |known: &&Arc<Self>| {
                known.logs.len() == logs.len() && logs.iter().zip(&known.logs).all(|(now, then)| now.is_same(then))
            };
            let known = earlier.get(&name).filter(is_unchanged).cloned();
            (name, known.unwrap_or_else(|| Arc::new(Self { logs, ..Self::default() })))
        };
        let bundles: HashMap<_, _> = members.into_iter().map(bundle).collect();
        logs.iter_mut().for_each(|log| log.bundle = bundles.get(&log.bundle_name).cloned());
        bundles
    }
}
