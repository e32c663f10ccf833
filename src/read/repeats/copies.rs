//! Finds the files whose text is the start of another's, which needs no parsing.

use std::collections::BTreeMap;
use std::io::{self, Read};

use super::rivals::File;
use crate::error::{Context, Result};
use crate::input::{Part, Repeats, RepeatsByFile, without_compression};
use crate::klog::identity::Basis;
use crate::storage::decode::Reader;
use crate::storage::is_fatal;

const PIECE_BYTES: u64 = 256 << 10;

pub fn find(files: &[File<'_>]) -> Result<RepeatsByFile> {
    let mut by_first_record: BTreeMap<_, Vec<_>> = BTreeMap::new();
    // A log that is followed may be a copy now, and get records of its own later.
    for file in files.iter().filter(|file| file.log.following.is_none()) {
        if let Some(first) = file.format.ends.first.first() {
            by_first_record.entry(first.key).or_default().push(file);
        }
    }
    let mut repeats = RepeatsByFile::new();
    for mut alike in by_first_record.into_values() {
        // Of equal files, the one that is read is the one among its rotated files, in plain text, or with the plainest name.
        let is_compressed = |file: &File<'_>| without_compression(file.name()) != file.name();
        alike.sort_by_key(|file| (file.severity, file.log.parts.len() == 1, is_compressed(file), file.name().len()));
        let (mut kept, mut copies) = (alike[0], Vec::new());
        for &file in alike[1..].iter().filter(|file| file.may_repeat(alike[0]) && is_no_coincidence(file, alike[0])) {
            match extends(file.part, kept.part)? {
                Some(true) => copies.push(std::mem::replace(&mut kept, file)),
                Some(false) => copies.push(file),
                None => {}
            }
        }
        for copy in copies {
            let relation = if copy.severity > 0 { "its records are in" } else { "a copy of" };
            repeats
                .insert(copy.part.number, Repeats { ids: None, note: format!("skipped: {relation} {}", kept.name()) });
        }
    }
    Ok(repeats)
}

/// Two processes may log the same few lines in one second, and nothing else.
fn is_no_coincidence(left: &File<'_>, right: &File<'_>) -> bool {
    let is_telling = |file: &File<'_>| {
        let ends = &file.format.ends;
        let mut records = ends.first.iter().chain(ends.last.iter().flatten());
        ends.last.is_none()
            || records.any(|record| record.basis >= Basis::ExactTime || record.time != ends.first[0].time)
    };
    // `a.log.bak` and `a (1).log` are named after `a.log`.
    let is_named_after = |copy: &File<'_>, file: &File<'_>| {
        let stem = file.name().rsplit_once('.').map_or(file.name(), |(stem, _)| stem);
        copy.name().strip_prefix(stem).is_some_and(|rest| rest.starts_with(['.', ' ']))
    };
    left.is_kin(right)
        || is_named_after(left, right)
        || is_named_after(right, left)
        || is_telling(left) && is_telling(right)
}

/// Whether `other` has more text than `kept`, or `None` unless the text of one is the start of the other's.
fn extends(other: &Part, kept: &Part) -> Result<Option<bool>> {
    let [left, right] = [other, kept].map(|part| part.file.region().about(&part.file.name));
    // Two compressed files with the same bytes need not be decoded.
    if let Some((left, right)) = left?.zip(right?).filter(|(left, right)| left.len() == right.len())
        && let Some(is_longer) = compare([(other, Box::new(left)), (kept, Box::new(right))])?
    {
        return Ok(Some(is_longer));
    }
    compare([other, kept].map(|part| (part, part.stored_text())))
}

fn compare([(other, mut other_text), (kept, mut kept_text)]: [(&Part, Reader); 2]) -> Result<Option<bool>> {
    loop {
        let (left, right) =
            (piece(&mut other_text).about(&other.file.name)?, piece(&mut kept_text).about(&kept.file.name)?);
        let shared = left.len().min(right.len());
        if left[..shared] != right[..shared] {
            return Ok(None);
        }
        if (shared as u64) < PIECE_BYTES {
            return Ok(Some(left.len() > right.len()));
        }
    }
}

/// The next piece of a text. Damage ends the text, and the scan will report it if the file is read.
fn piece(text: &mut Reader) -> io::Result<Vec<u8>> {
    let mut piece = Vec::with_capacity(PIECE_BYTES as usize);
    text.take(PIECE_BYTES).read_to_end(&mut piece).err().filter(is_fatal).map_or(Ok(piece), Err)
}
