//! Sorts any number of items in bounded memory.
//!
//! This is an external merge sort. Items are sorted in batches, full batches go to a temporary
//! file, and reading merges them.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::io::{self, BufRead, BufReader, Read};

use crate::storage::Spool;

const BATCH_BYTES: usize = 16 << 20;

pub trait Item: Ord + Send + Sized + 'static {
    /// Roughly the memory that it takes.
    fn bytes(&self) -> usize;
    fn write(&self, out: &mut Vec<u8>);
    fn read(from: &mut impl Read) -> io::Result<Self>;
}

impl<const COUNT: usize> Item for [i64; COUNT] {
    fn bytes(&self) -> usize {
        size_of::<Self>()
    }

    fn write(&self, out: &mut Vec<u8>) {
        out.extend_from_slice(self.map(i64::to_le_bytes).as_flattened());
    }

    fn read(from: &mut impl Read) -> io::Result<Self> {
        let mut numbers = [[0; 8]; COUNT];
        from.read_exact(numbers.as_flattened_mut()).map(|()| numbers.map(i64::from_le_bytes))
    }
}

/// Sorted items, in memory or in the temporary file.
type Batch<T> = Box<dyn Iterator<Item = io::Result<T>> + Send>;

pub struct Sorter<T> {
    unsorted: Vec<T>,
    unsorted_bytes: usize,
    batch_bytes: usize,
    spool: Option<Spool>,
    batches: Vec<Batch<T>>,
}

impl<T: Item> Sorter<T> {
    pub fn new() -> Self {
        Self { unsorted: Vec::new(), unsorted_bytes: 0, batch_bytes: BATCH_BYTES, spool: None, batches: Vec::new() }
    }

    pub fn push(&mut self, item: T) -> io::Result<()> {
        self.unsorted_bytes += item.bytes();
        self.unsorted.push(item);
        if self.unsorted_bytes > self.batch_bytes { self.spill() } else { Ok(()) }
    }

    pub fn finish(mut self) -> io::Result<impl Iterator<Item = io::Result<T>> + Send> {
        self.unsorted.sort_unstable();
        let mut batches = self.batches;
        batches.push(Box::new(self.unsorted.into_iter().map(Ok)));
        // The next item of each batch, with the number of that batch.
        let mut heads = BinaryHeap::new();
        for (number, batch) in batches.iter_mut().enumerate() {
            heads.extend(batch.next().transpose()?.map(|item| Reverse((item, number))));
        }
        Ok(std::iter::from_fn(move || {
            let Reverse((item, number)) = heads.pop()?;
            let next = batches[number].next().transpose();
            Some(next.map(|next| heads.extend(next.map(|next| Reverse((next, number))))).map(|()| item))
        }))
    }

    fn spill(&mut self) -> io::Result<()> {
        let mut bytes = Vec::with_capacity(std::mem::take(&mut self.unsorted_bytes));
        self.unsorted.sort_unstable();
        self.unsorted.drain(..).for_each(|item| item.write(&mut bytes));
        let spool = match &mut self.spool {
            Some(spool) => spool,
            none => none.insert(Spool::new()?),
        };
        let (region, outcome) = spool.append(&bytes[..]);
        let mut reader = BufReader::with_capacity(32 << 10, region);
        self.batches.push(Box::new(std::iter::from_fn(move || match reader.fill_buf() {
            Ok([]) => None,
            _ => Some(T::read(&mut reader)),
        })));
        outcome
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn batches_in_the_temporary_file_merge_in_order() {
        let mut sorter = Sorter { batch_bytes: 500, ..Sorter::new() };
        (0..1000).try_for_each(|number| sorter.push([number * 7 % 1000, 1])).unwrap();
        assert!(sorter.batches.len() > 10);
        assert!(sorter.finish().unwrap().map(Result::unwrap).eq((0..1000).map(|number| [number, 1])));
    }
}
