//! Sorts the entries of an envelope by time, in bounded memory, and gives them back as lines.
//!
//! This is an external merge sort. Entries are sorted in batches, full batches go to a temporary
//! file, and reading merges them.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::io::{self, BufRead, BufReader, Cursor, Read};

use crate::envelope::Entry;
use crate::envelope::order::{TraceJoiner, ties_are_reversed};
use crate::input::Spool;
use crate::klog::time::Micros;

const BATCH_BYTES: usize = 16 << 20;
/// How many bytes of lines are prepared at once.
const OUTPUT_BYTES: usize = 64 << 10;

/// The time, and the place in the file, which is negated if ties are reversed.
type Key = (Micros, i64);

pub struct Sorter {
    batch: Vec<(Key, Entry)>,
    batch_bytes: usize,
    batch_bytes_max: usize,
    last_key: Key,
    ties_are_reversed: Option<bool>,
    spool: Option<Spool>,
    sorted: Vec<Batch>,
}

/// Sorted entries, in memory or in the temporary file.
type Batch = Box<dyn Iterator<Item = io::Result<(Key, Entry)>> + Send>;

impl Sorter {
    /// With `is_reversed`, the entries are known to be newest first. Otherwise they will show it.
    pub fn new(is_reversed: bool) -> Self {
        Self {
            batch: Vec::new(),
            batch_bytes: 0,
            batch_bytes_max: BATCH_BYTES,
            last_key: (Micros::MIN, 0),
            ties_are_reversed: is_reversed.then_some(true),
            spool: None,
            sorted: Vec::new(),
        }
    }

    /// An entry with no time stays next to the one before it.
    pub fn push(&mut self, entry: Entry) -> io::Result<()> {
        self.last_key = (entry.time.unwrap_or(self.last_key.0), self.last_key.1 + 1);
        self.batch_bytes += entry.bytes();
        self.batch.push((self.last_key, entry));
        if self.batch_bytes > self.batch_bytes_max { self.spill() } else { Ok(()) }
    }

    pub fn finish(mut self) -> io::Result<SortedLines> {
        let last = self.sort_batch();
        self.sorted.push(Box::new(last.into_iter().map(Ok)));
        let mut lines = SortedLines {
            heads: vec![Entry::default(); self.sorted.len()],
            batches: self.sorted,
            order: BinaryHeap::new(),
            joiner: TraceJoiner::default(),
            output: Cursor::default(),
        };
        (0..lines.batches.len()).try_for_each(|batch| lines.advance(batch))?;
        Ok(lines)
    }

    fn sort_batch(&mut self) -> Vec<(Key, Entry)> {
        let mut batch = std::mem::take(&mut self.batch);
        self.batch_bytes = 0;
        if *self.ties_are_reversed.get_or_insert_with(|| ties_are_reversed(batch.iter().map(|(_, entry)| entry))) {
            batch.iter_mut().for_each(|((_, place), _)| *place = -*place);
        }
        batch.sort_by_key(|(key, _)| *key);
        batch
    }

    fn spill(&mut self) -> io::Result<()> {
        let mut bytes = Vec::with_capacity(self.batch_bytes);
        for (key, entry) in self.sort_batch() {
            write_entry(&mut bytes, key, &entry);
        }
        let spool = match &mut self.spool {
            Some(spool) => spool,
            none => none.insert(Spool::new()?),
        };
        let (region, outcome) = spool.append(&bytes[..]);
        let mut reader = BufReader::with_capacity(32 << 10, region);
        self.sorted.push(Box::new(std::iter::from_fn(move || read_entry(&mut reader).transpose())));
        outcome
    }
}

fn write_entry(out: &mut Vec<u8>, (time, place): Key, entry: &Entry) {
    let numbers =
        [time, place, entry.time.is_some().into(), entry.line, entry.stream.len() as i64, entry.text.len() as i64];
    out.extend(numbers.iter().flat_map(|number| number.to_le_bytes()));
    out.extend_from_slice(entry.stream.as_bytes());
    out.extend_from_slice(entry.text.as_bytes());
}

fn read_entry(reader: &mut impl BufRead) -> io::Result<Option<(Key, Entry)>> {
    if reader.fill_buf()?.is_empty() {
        return Ok(None);
    }
    let mut numbers = [[0; 8]; 6];
    reader.read_exact(numbers.as_flattened_mut())?;
    let [time, place, has_time, line, stream_bytes, text_bytes] = numbers.map(i64::from_le_bytes);
    let mut read_text = |length: i64| {
        let mut bytes = vec![0; length as usize];
        reader.read_exact(&mut bytes)?;
        String::from_utf8(bytes).map_err(io::Error::other)
    };
    let stream = read_text(stream_bytes)?;
    let text = read_text(text_bytes)?;
    Ok(Some(((time, place), Entry { line, time: (has_time != 0).then_some(time), stream, text })))
}

/// The entries in order, as the lines that [`crate::envelope::Line`] parses.
pub struct SortedLines {
    batches: Vec<Batch>,
    /// The next entry of each batch.
    heads: Vec<Entry>,
    /// The key of each of those, with the number of its batch.
    order: BinaryHeap<Reverse<(Key, usize)>>,
    joiner: TraceJoiner,
    output: Cursor<Vec<u8>>,
}

impl SortedLines {
    fn advance(&mut self, batch: usize) -> io::Result<()> {
        if let Some((key, entry)) = self.batches[batch].next().transpose()? {
            self.heads[batch] = entry;
            self.order.push(Reverse((key, batch)));
        }
        Ok(())
    }

    fn refill(&mut self) -> io::Result<()> {
        let mut output = std::mem::take(&mut self.output).into_inner();
        output.clear();
        while output.len() < OUTPUT_BYTES {
            if let Some(entries) = self.joiner.pop(self.order.is_empty()) {
                entries.for_each(|entry| entry.write_lines(&mut output));
            } else if let Some(Reverse((_, batch))) = self.order.pop() {
                self.joiner.push(std::mem::take(&mut self.heads[batch]));
                self.advance(batch)?;
            } else {
                break;
            }
        }
        self.output = Cursor::new(output);
        Ok(())
    }
}

impl Read for SortedLines {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.output.fill_buf()?.is_empty() {
            self.refill()?;
        }
        self.output.read(buffer)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn batches_in_the_temporary_file_merge_in_order() {
        let entry =
            |number: i64| Entry { line: number, time: Some(number / 3), stream: "s".into(), text: number.to_string() };
        let mut sorter = Sorter { batch_bytes_max: 5000, ..Sorter::new(false) };
        (0..1000).rev().try_for_each(|number| sorter.push(entry(number))).unwrap();
        assert!(sorter.sorted.len() > 10);
        let expected: String = (0..1000).map(|number| format!("{number} {} s\t{number}\n", number / 3)).collect();
        assert_eq!(io::read_to_string(sorter.finish().unwrap()).unwrap(), expected);
    }
}
