//! Finds the files that overlap, by looking for the first and last records of each in the others.
//!
//! If two logs of one process overlap, one of them starts or ends inside the other. Files that follow each other in
//! time are not opened at all, and a large file is read only near the times in question.

use std::collections::{BTreeSet, HashMap};
use std::io;
use std::ops::RangeInclusive;
use std::sync::Arc;

use super::rivals::File;
use crate::error::{Context, Result};
use crate::input::{Log, identities, threads_for};
use crate::klog::identity::{Identity, YEAR};
use crate::klog::time::{DAY, MINUTE, Micros};
use crate::platform::on_threads;
use crate::read::framer::Framer;
use crate::read::sieve::Sieve;
use crate::storage::{Region, Text};

/// How much of a plain file is read around each time.
const NEAR_BYTES: u64 = 512 << 10;
/// How much is read to learn the time at some offset.
const GLANCE_BYTES: u64 = 32 << 10;
/// A file that is to be searched at more times than this is read whole.
const TIMES_MAX: usize = 64;

/// Records that are looked for, each with the index of the file that it is from.
#[derive(Default)]
struct Probes {
    by_key: HashMap<u64, Vec<usize>>,
    /// Their times in order, by the program that wrote them.
    by_program: HashMap<Option<String>, BTreeSet<(Micros, usize)>>,
}

/// The files that must be compared record by record, in their order.
pub fn suspects<'f, 'a>(files: &'f [File<'a>]) -> Result<Vec<&'f File<'a>>> {
    let threads = threads_for(files.iter().map(|file| file.part));
    let (mixed, single): (Vec<_>, Vec<_>) = (0..files.len()).partition(|&index| files[index].has_many_writers());
    let has_rival_in =
        |index: usize, others: &[usize]| others.iter().any(|&other| files[index].may_repeat(&files[other]));
    // Some files have only part of what was logged in their time, so their ends prove nothing.
    let mut suspects: BTreeSet<_> = mixed.iter().copied().filter(|&index| has_rival_in(index, &mixed)).collect();
    for excerpt in files.iter().filter(|file| file.severity > 0) {
        suspects.extend((0..files.len()).filter(|&index| excerpt.is_kin(&files[index])));
    }

    let mut probes = Probes::default();
    let lasts = on_threads(&single, threads, |&index| files[index].part.last_records(false));
    let mut spans = Vec::new();
    for (&index, last) in single.iter().zip(lasts) {
        let (file, last) = (&files[index], last?);
        file.format.ends.first.iter().chain(&last).for_each(|record| probes.add(*record, file.program(), index));
        spans.push((index, span_of(file, &last)?));
    }
    let mixed: Vec<_> = mixed.into_iter().filter(|&index| has_rival_in(index, &single)).collect();
    let mut hits = Vec::new();
    for (&index, outcome) in
        mixed.iter().zip(on_threads(&mixed, threads, |&index| probes.search_streams(&files[index])))
    {
        let (found, ends) = outcome?;
        ends.into_iter().for_each(|(record, program)| probes.add(record, program.as_deref(), index));
        hits.push((index, found));
    }
    let search = |(index, span): &(usize, RangeInclusive<Micros>)| {
        let times = probes.times_within(span, files[*index].program());
        let times: BTreeSet<_> = times
            .filter(|(_, other)| files[*index].may_repeat(&files[*other]))
            .map(|(time, _)| *time)
            .take(TIMES_MAX + 1)
            .collect();
        Ok((*index, probes.search(&files[*index], &times)?))
    };
    hits.extend(on_threads(&spans, threads, search).into_iter().collect::<Result<Vec<_>>>()?);
    for (index, found) in hits {
        suspects.extend(
            found.into_iter().filter(|&other| files[index].may_repeat(&files[other])).flat_map(|other| [index, other]),
        );
    }
    Ok(suspects.into_iter().map(|index| &files[index]).collect())
}

/// The times that a file may cover. One whose end cannot be seen reaches to the next file of its log.
fn span_of(file: &File<'_>, last: &[Identity]) -> Result<RangeInclusive<Micros>> {
    let times = |records: &[Identity]| records.iter().map(|record| record.time_of_year()).collect::<BTreeSet<_>>();
    let next =
        file.log.parts.get((file.part.number - file.log.parts[0].number) as usize + 1).filter(|_| last.is_empty());
    let next_start = next.map(|next| next.format()).transpose()?.and_then(|next| times(&next.ends.first).pop_first());
    let start = times(&file.format.ends.first).pop_first().unwrap_or(0);
    let end = times(last).pop_last().or(next_start.map(|start| start - 1)).unwrap_or(Micros::MAX);
    // An end before the start is in the next year.
    Ok(if end < start { 0..=Micros::MAX } else { start..=end })
}

impl Probes {
    fn add(&mut self, record: Identity, program: Option<&str>, file: usize) {
        self.by_key.entry(record.key).or_default().push(file);
        self.by_program.entry(program.map(str::to_owned)).or_default().insert((record.time_of_year(), file));
    }

    fn times_within(
        &self,
        span: &RangeInclusive<Micros>,
        program: Option<&str>,
    ) -> impl Iterator<Item = &(Micros, usize)> {
        let range = (*span.start(), 0)..=(*span.end(), usize::MAX);
        let alike = self
            .by_program
            .iter()
            .filter(move |(other, _)| program.is_none() || other.is_none() || other.as_deref() == program);
        alike.flat_map(move |(_, times)| times.range(range.clone()))
    }

    fn owners_of(&self, record: &Identity) -> &[usize] {
        self.by_key.get(&record.key).map_or(&[], Vec::as_slice)
    }

    /// The files whose probes are in `file` at these times.
    fn search(&self, file: &File<'_>, times: &BTreeSet<Micros>) -> Result<BTreeSet<usize>> {
        let mut found = BTreeSet::new();
        let Some(&latest) = times.last() else { return Ok(found) };
        let is_worth_seeking = times.len() <= TIMES_MAX && file.part.file.bytes > 2 * NEAR_BYTES * times.len() as u64;
        if is_worth_seeking
            && !file.part.is_remote()
            && let (_, Text::Plain(region)) = file.part.open(&Arc::default())?
        {
            let near = times.iter().map(|&time| records_near(file, &region, time));
            if let Some(near) = near.collect::<io::Result<Option<Vec<_>>>>().about(file.name())? {
                return Ok(near.iter().flatten().flat_map(|record| self.owners_of(record)).copied().collect());
            }
        }
        // A log that passes a New Year comes back to the early times.
        let has_end = times.len() <= TIMES_MAX
            && file.format.ends.first.iter().all(|first| times.first() >= Some(&(first.time_of_year() - MINUTE)));
        framer_of(file)?.visit_while(|block| {
            let records = block.frames.iter().filter_map(|frame| Identity::of(&block.record(frame), None));
            let last = records.inspect(|record| found.extend(self.owners_of(record))).last();
            Ok(!has_end || last.is_none_or(|last| last.time_of_year() <= latest + MINUTE))
        })?;
        Ok(found)
    }

    /// Reads all of a file that has several streams. Returns the files whose probes are in it, and each stream's
    /// first and last record with its program.
    fn search_streams(&self, file: &File<'_>) -> Result<(BTreeSet<usize>, Vec<StreamEnd>)> {
        let (mut found, mut ends) = (BTreeSet::new(), HashMap::new());
        framer_of(file)?.visit_while(|block| {
            for frame in &block.frames {
                let Some(record) = Identity::of(&block.record(frame), None) else { continue };
                found.extend(self.owners_of(&record));
                let program = || block.streams[frame.stream as usize].component.clone();
                ends.entry(frame.stream).or_insert_with(|| (record, record, program())).1 = record;
            }
            Ok(true)
        })?;
        let ends = ends.into_values().flat_map(|(first, last, program)| [(first, program.clone()), (last, program)]);
        Ok((found, ends.collect()))
    }
}

type StreamEnd = (Identity, Option<String>);

fn framer_of(file: &File<'_>) -> Result<Framer> {
    let Log { stream, place, .. } = file.log;
    let alone = Log { parts: vec![file.part.clone()], stream: stream.clone(), place: place.clone(), ..Log::default() };
    Framer::aside(&alone, Arc::default(), Sieve::Everything)
}

/// The records around `time`, found by halving the file. Returns `None` if it has a stretch with no time to go by.
fn records_near(file: &File<'_>, region: &Region, time: Micros) -> io::Result<Option<Vec<Identity>>> {
    let records_at = |offset: u64, bytes: u64| {
        let text = region.bytes_at(offset, bytes as usize)?;
        Ok::<_, io::Error>(identities(file.format.framing, &text, offset > 0, offset + bytes >= region.len()))
    };
    let Some(first) = file.format.ends.first.first() else { return Ok(None) };
    // Counting from just before the file's start keeps the order across a New Year.
    let since_start = |time: Micros| (time - first.time_of_year() + DAY).rem_euclid(YEAR);
    let (mut low, mut high) = (0, region.len());
    while high - low > GLANCE_BYTES {
        let middle = low.midpoint(high);
        let Some(&record) = records_at(middle, GLANCE_BYTES)?.first() else { return Ok(None) };
        *(if since_start(record.time_of_year()) < since_start(time) { &mut low } else { &mut high }) = middle;
    }
    records_at(low.saturating_sub(NEAR_BYTES / 2), NEAR_BYTES).map(Some)
}
