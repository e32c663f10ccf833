//! Finds the records that two files of a bundle both have, so that each counts once.
//!
//! A record is known by its [`Identity`](crate::klog::identity::Identity). Comparing all the records of all the files
//! would cost more than the scan, so there are three steps, each for fewer files than the one before:
//!
//! 1. [`rivals`] says which files could share records at all, and [`copies`] sets aside those that are the start of another.
//! 2. [`probes`] looks for the first and last records of each file in the others.
//! 3. [`comparison`] sorts the identities of the files that were hit, in a temporary file, and finds the ranges that repeat.
//!
//! A record that one log delivers twice is found by `recent` while the log is read.

mod comparison;
mod copies;
mod probes;
mod rivals;

use std::sync::Arc;

use super::block::Block;
use crate::error::Result;
use crate::input::{Bundle, Log, RepeatsByFile};

/// The repeats in the files of the bundle that `log` is in. It fails if a file that must be compared cannot be read.
pub fn of(log: &Log) -> Result<Arc<RepeatsByFile>> {
    let has_other_file = |bundle: &&Arc<Bundle>| bundle.logs.len() > 1 || log.parts.len() > 1;
    let Some(bundle) =
        log.bundle.as_ref().filter(has_other_file).filter(|_| log.skipped().is_none() && log.bytes() > 0)
    else {
        return Ok(Arc::default());
    };
    let mut known = bundle.repeats.lock();
    match &*known {
        Some(repeats) => Ok(Arc::clone(repeats)),
        None => Ok(Arc::clone(known.insert(find(bundle)?))),
    }
}

fn find(bundle: &Bundle) -> Result<Arc<RepeatsByFile>> {
    let mut files = rivals::files_of(bundle)?;
    let mut repeats = Arc::new(copies::find(&files)?);
    files.retain(|file| !repeats.contains_key(&file.part.number));
    // A dump that is a run of its own must keep all its records, unless it is a mere copy.
    files.retain(|file| !(file.format.framing.is_dump && file.log.is_unclaimed));
    let partial = comparison::compare(&probes::suspects(&files)?, &repeats)?;
    Arc::make_mut(&mut repeats).extend(partial);
    Ok(repeats)
}

/// Removes from `block` the records that count in another file.
pub fn drop_from(block: &mut Block<'_>, repeats: &RepeatsByFile) {
    let log = block.log;
    let ranges_of = |id| repeats.get(&log.part_of(id).number)?.ids.as_ref();
    if [block.frames.first(), block.frames.last()].iter().flatten().any(|frame| ranges_of(frame.id).is_some()) {
        let is_repeat = |id| {
            let ranges = ranges_of(id).map_or(&[][..], Vec::as_slice);
            ranges.get(ranges.partition_point(|range| range.end <= id)).is_some_and(|range| range.contains(&id))
        };
        block.drop_records(is_repeat);
    }
}
