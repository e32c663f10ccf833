//! Compares files record by record, in memory that does not grow with them.
//!
//! Every record is written down as a sighting, and sorting those by key brings the copies of each record together.
//! A text that one file has twice and another once is two records, so a file's second sighting repeats only another's second.

use std::collections::{BTreeMap, HashMap};
use std::ops::Range;
use std::sync::Arc;

use parking_lot::Mutex;

use super::rivals::File;
use crate::error::{Context, Result};
use crate::input::{Log, OFFSET_BITS, Repeats, RepeatsByFile, threads_for};
use crate::klog::frame::Head;
use crate::klog::identity::{Basis, Identity, first_line, key_of};
use crate::platform::on_threads;
use crate::read::framer::Framer;
use crate::read::sieve::Sieve;
use crate::read::sort::Sorter;

/// How many of the preferred files that have a record are tried as the one in which it counts.
const ORIGINALS_MAX: usize = 4;
/// How strongly shared records show that two files overlap. From `SURE` on, nothing else about the files matters.
/// From `LIKELY` on, the records must also lie as those of a copy do. A round time counts once for all its records.
const SURE: i64 = 1 << 32;
const LIKELY: i64 = 2;
const WHAT: &str = "comparing files";

/// A record's key, the index of its file, its ordinal in that file, its id, and its weight as proof.
type Sighting = [i64; 5];
/// The index of a file, a record's ordinal and id in it, and the index of a preferred file that has the record too.
type Candidate = [i64; 4];

/// How many records a file has, and the ordinals of its first and last with a time.
#[derive(Clone, Copy, Default)]
struct Extent {
    records: i64,
    timed: Option<(i64, i64)>,
    /// If it starts inside a record, the ordinal and the id of the last line that is left of that record.
    fragment: Option<(i64, i64)>,
}

/// The records that one file has under one key.
struct Holder {
    file: usize,
    count: i64,
    ordinals: (i64, i64),
}

/// What two files share.
#[derive(Default)]
struct Overlap {
    records: i64,
    weight: i64,
    /// The first and last ordinal of those records, in each file.
    ordinals: [Option<(i64, i64)>; 2],
}

/// `files` are in order of preference, and `copies` are not read.
pub fn compare(files: &[&File<'_>], copies: &Arc<RepeatsByFile>) -> Result<RepeatsByFile> {
    if files.len() < 2 {
        return Ok(RepeatsByFile::new());
    }
    let indexes: HashMap<_, _> = files.iter().enumerate().map(|(index, file)| (file.part.number, index)).collect();
    let logs: BTreeMap<_, _> = files.iter().map(|file| (file.log.parts[0].number, file.log)).collect();
    let (sightings, extents) = (Mutex::new(Sorter::new()), Mutex::new(vec![Extent::default(); files.len()]));
    let threads = threads_for(files.iter().map(|file| file.part));
    let write_down = |log: &&Log| write_down(log, copies, &indexes, &sightings, &extents);
    on_threads(&Vec::from_iter(logs.into_values()), threads, write_down).into_iter().collect::<Result<()>>()?;

    let (candidates, mut overlaps) = pair_up(files, sightings.into_inner()).about(WHAT)?;
    let extents = extents.into_inner();
    overlaps.retain(|&(file, original), overlap| {
        files[file].is_kin(files[original]) || overlap.is_no_coincidence([extents[file], extents[original]])
    });
    let mut found: BTreeMap<usize, Found> = BTreeMap::new();
    // The lines at the start of a file that was cut are part of a whole record in a file that began earlier.
    for (&(file, original), overlap) in &overlaps {
        let starts_with_shared = |file: usize, side: usize| {
            overlap.ordinals[side].zip(extents[file].timed).is_some_and(|(shared, timed)| shared.0 <= timed.0)
        };
        for (side, (cut, whole)) in [(file, original), (original, file)].into_iter().enumerate() {
            if let Some(fragment) = extents[cut].fragment
                && starts_with_shared(cut, side)
                && !starts_with_shared(whole, 1 - side)
            {
                let found = found.entry(cut).or_default();
                (0..=fragment.0).for_each(|ordinal| found.add(ordinal, fragment.1, whole));
            }
        }
    }
    for candidate in candidates.finish().about(WHAT)? {
        let [file, ordinal, id, original] = candidate.about(WHAT)?;
        if overlaps.contains_key(&(file as usize, original as usize)) {
            found.entry(file as usize).or_default().add(ordinal, id, original as usize);
        }
    }
    Ok(found
        .into_iter()
        .map(|(index, found)| (files[index].part.number, found.finish(index, files, extents[index])))
        .collect())
}

fn write_down(
    log: &Log,
    copies: &Arc<RepeatsByFile>,
    indexes: &HashMap<i64, usize>,
    sightings: &Mutex<Sorter<Sighting>>,
    extents: &Mutex<Vec<Extent>>,
) -> Result<()> {
    let mut own = BTreeMap::<usize, Extent>::new();
    let mut last: Option<Identity> = None;
    Framer::aside(log, Arc::clone(copies), Sieve::Everything)?.visit_while(|block| {
        let mut new = Vec::with_capacity(block.frames.len());
        // Each of klog's files has a preamble of its own, which goes with its first record.
        for (index, frame) in block.frames.iter().enumerate().filter(|(_, frame)| frame.head != Head::Preamble) {
            let Some(&file) = indexes.get(&(frame.id >> OFFSET_BITS)) else { continue };
            let (record, extent) = (block.record(frame), own.entry(file).or_default());
            let identity = Identity::of(&record, block.stamps.get(index).copied().flatten());
            let weight = identity.map_or(0, |identity| match identity.basis {
                Basis::AuditId => SURE,
                Basis::ExactTime => SURE / 2,
                Basis::RoundTime | Basis::Stamp => i64::from(last.is_none_or(|last| last.time != identity.time)),
            });
            if identity.is_some() {
                last = identity;
                extent.timed = Some((extent.timed.map_or(extent.records, |(first, _)| first), extent.records));
            }
            let is_in_fragment = extent.fragment.map_or(0, |(ordinal, _)| ordinal + 1) == extent.records;
            if is_in_fragment && extent.timed.is_none() && Head::of(first_line(&record)).is_none() {
                extent.fragment = Some((extent.records, frame.id));
            }
            // A line with no time is known by the record before it.
            let key = identity
                .map_or_else(|| key_of((last.map(|last| last.key), first_line(&record))), |identity| identity.key);
            new.push([key as i64, file as i64, extent.records, frame.id, weight]);
            extent.records += 1;
        }
        let mut sightings = sightings.lock();
        new.into_iter().try_for_each(|sighting| sightings.push(sighting)).about(WHAT).map(|()| true)
    })?;
    own.into_iter().for_each(|(file, extent)| extents.lock()[file] = extent);
    Ok(())
}

type Overlaps = foldhash::HashMap<(usize, usize), Overlap>;

/// Finds each record that a preferred file has too, and what each such pair of files shares.
fn pair_up(files: &[&File<'_>], sightings: Sorter<Sighting>) -> std::io::Result<(Sorter<Candidate>, Overlaps)> {
    let (mut candidates, mut overlaps) = (Sorter::new(), Overlaps::default());
    let mut are_rivals = foldhash::HashMap::default();
    let (mut holders, mut their_key) = (Vec::<Holder>::new(), 0);
    for sighting in sightings.finish()? {
        let [key, file, ordinal, id, weight] = sighting?;
        let file = file as usize;
        if std::mem::replace(&mut their_key, key) != key {
            holders.clear();
        }
        let mut own = holders.pop_if(|holder| holder.file == file).unwrap_or(Holder {
            file,
            count: 0,
            ordinals: (ordinal, ordinal),
        });
        let is_original = |other: &&Holder| {
            // A log drops what it has delivered before, so its own later files are no originals.
            let is_later_in_log = std::ptr::eq(files[other.file].log, files[file].log)
                && files[other.file].part.number > files[file].part.number;
            other.count > own.count
                && !is_later_in_log
                && *are_rivals.entry((file, other.file)).or_insert_with(|| files[file].may_repeat(files[other.file]))
        };
        for original in holders.iter().filter(is_original).take(ORIGINALS_MAX) {
            candidates.push([file as i64, ordinal, id, original.file as i64])?;
            overlaps.entry((file, original.file)).or_default().add(weight, [(ordinal, ordinal), original.ordinals]);
        }
        (own.count, own.ordinals.1) = (own.count + 1, ordinal);
        holders.push(own);
    }
    Ok((candidates, overlaps))
}

impl Overlap {
    fn add(&mut self, weight: i64, ordinals: [(i64, i64); 2]) {
        (self.records, self.weight) = (self.records + 1, SURE.min(self.weight + weight));
        for (known, (first, last)) in self.ordinals.iter_mut().zip(ordinals) {
            *known = Some(known.map_or((first, last), |known| (known.0.min(first), known.1.max(last))));
        }
    }

    /// Two processes may write the same line in the same second, but then each goes its own way. A copy or a download
    /// is unbroken, and shares records for as long as both files last.
    fn is_no_coincidence(&self, extents: [Extent; 2]) -> bool {
        let sides = || self.ordinals.into_iter().zip(extents).filter_map(|(shared, extent)| shared.zip(extent.timed));
        self.weight >= SURE
            || self.weight >= LIKELY
                && sides().any(|(shared, timed)| (shared.0..=shared.1).contains(&timed.0))
                && sides().any(|(shared, timed)| (shared.0..=shared.1).contains(&timed.1))
                && sides().any(|((first, last), _)| last - first + 1 == self.records)
    }
}

/// The repeats of one file so far. They are added in order.
#[derive(Default)]
struct Found {
    ids: Vec<Range<i64>>,
    records: i64,
    last_ordinal: Option<i64>,
    original: usize,
    has_other_originals: bool,
}

impl Found {
    fn add(&mut self, ordinal: i64, id: i64, original: usize) {
        if self.last_ordinal >= Some(ordinal) {
            return;
        }
        match (self.last_ordinal.replace(ordinal), self.ids.last_mut()) {
            (Some(last), Some(ids)) if last + 1 == ordinal => ids.end = id + 1,
            _ => self.ids.push(if ordinal == 0 { id >> OFFSET_BITS << OFFSET_BITS } else { id }..id + 1),
        }
        self.has_other_originals |= self.records > 0 && self.original != original;
        (self.records, self.original) = (self.records + 1, if self.records == 0 { original } else { self.original });
    }

    fn finish(mut self, index: usize, files: &[&File<'_>], extent: Extent) -> Repeats {
        let (file, others) = (files[index], if self.has_other_originals { " and other files" } else { "" });
        let original = format!("{}{others}", files[self.original].name());
        if self.records == extent.records && file.log.parts.len() == 1 && file.log.following.is_none() {
            return Repeats { ids: None, note: format!("skipped: its records are in {original}") };
        }
        // klog goes on writing each such record to both files.
        let goes_on =
            file.log.following.is_some() && file.severity > 0 && self.last_ordinal == Some(extent.records - 1);
        if let Some(ids) = self.ids.last_mut().filter(|_| goes_on) {
            ids.end = i64::MAX;
        }
        let share = if self.records == extent.records { "its records" } else { "some of its records" };
        Repeats { ids: Some(self.ids), note: format!("{share} are in {original}, and count only there") }
    }
}
