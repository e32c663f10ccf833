//! Collects the rows of one log as a scan's threads build them, and keeps them if the scan gets to the end.

use std::collections::BTreeMap;
use std::sync::Arc;

use datafusion::arrow::array::RecordBatch;
use parking_lot::Mutex;

use super::{Chunk, Entry, Kept, Use};
use crate::read::{Block, Bookmark};
use crate::scan::Want;

/// This many blocks make a chunk. It does not depend on the columns, so that the chunks of two
/// scans with the same filter line up.
const CHUNK_BLOCKS: u64 = 16;
/// When a log grows, its new rows join the last chunk if the two are smaller than this together.
const SMALL_CHUNK_BYTES: usize = 64 << 10;

pub struct Recorder {
    kept: Arc<Kept>,
    wants: Vec<Want>,
    /// For each want, the chunks that come before the first block.
    earlier: Vec<Vec<Chunk>>,
    /// When the scan began.
    since: Use,
    /// `None` once the rows have been kept or given up.
    recording: Mutex<Option<Recording>>,
}

/// Each list of chunks in here has one for each want.
#[derive(Default)]
struct Recording {
    /// By the number of the chunk and then of the block.
    incomplete: BTreeMap<u64, BTreeMap<u64, Vec<Chunk>>>,
    complete: BTreeMap<u64, Vec<Chunk>>,
    provisional: Option<Vec<Chunk>>,
    blocks: u64,
    /// Known once the last block has been seen. Threads finish their blocks in any order.
    blocks_in_all: Option<u64>,
    claimed_bytes: usize,
}

impl Recorder {
    pub fn new(kept: Arc<Kept>, wants: Vec<(Want, Vec<Chunk>)>, since: Use) -> Self {
        let (wants, earlier) = wants.into_iter().unzip();
        Self { kept, wants, earlier, since, recording: Mutex::new(Some(Recording::default())) }
    }

    pub fn wants(&self) -> &[Want] {
        &self.wants
    }

    pub fn is_recording(&self) -> bool {
        self.recording.lock().is_some()
    }

    /// Takes the rows of each want from `rows`, which has built them. Returns `None` if they are not to be kept.
    pub fn chunks(&self, block: &Block<'_>, rows: impl Fn(&Want) -> Option<RecordBatch>) -> Option<Vec<Chunk>> {
        let chunk = |want: &Want| Chunk {
            rows: rows(want).unwrap_or_else(|| RecordBatch::new_empty(Arc::clone(&want.schema))),
            damage: block.damage.clone(),
        };
        let chunks = self.wants.iter().map(chunk).collect();
        // Whether a statement is told that a record passes a limit depends on its columns and its filter.
        // A followed log is only ever asked the same.
        if block.log.following.is_none() && block.excess.take().is_some() {
            self.stop();
            return None;
        }
        Some(chunks)
    }

    /// Takes the rows that were built from the block of this number. `bookmark` is called after the last block.
    pub fn add(&self, number: u64, place: Place, chunks: Vec<Chunk>, bookmark: impl FnOnce() -> Bookmark) {
        if self.try_add(number, place, chunks, bookmark).is_none() {
            self.stop();
        }
    }

    fn try_add(
        &self,
        number: u64,
        place: Place,
        chunks: Vec<Chunk>,
        bookmark: impl FnOnce() -> Bookmark,
    ) -> Option<()> {
        let key = number / CHUNK_BLOCKS;
        let full = self.recording.lock().as_mut()?.add(number, place, chunks);
        // The copying is done outside the lock, so that the other threads go on.
        let joined = if let Some(blocks) = full { Some(self.join(blocks)?) } else { None };
        let mut guard = self.recording.lock();
        let recording = guard.as_mut()?;
        if let Some(chunks) = joined {
            self.store(recording, key, chunks)?;
        }
        recording.blocks += 1;
        if recording.blocks_in_all != Some(recording.blocks) {
            return Some(());
        }
        while let Some((key, blocks)) = recording.incomplete.pop_first() {
            self.store(recording, key, self.join(blocks)?)?;
        }
        let recording = guard.take()?;
        drop(guard);
        self.kept.release(recording.claimed_bytes);
        self.keep(&recording, &Arc::new(bookmark()))
    }

    fn join(&self, blocks: BTreeMap<u64, Vec<Chunk>>) -> Option<Vec<Chunk>> {
        let join = |(index, want): (usize, &Want)| {
            Chunk::join(&want.schema, &blocks.values().map(|chunks| chunks[index].clone()).collect::<Vec<_>>()).ok()
        };
        self.wants.iter().enumerate().map(join).collect()
    }

    fn store(&self, recording: &mut Recording, key: u64, chunks: Vec<Chunk>) -> Option<()> {
        let bytes = chunks.iter().map(Chunk::bytes).sum();
        self.kept.claim(bytes, self.since).then(|| {
            recording.claimed_bytes += bytes;
            recording.complete.insert(key, chunks);
        })
    }

    fn keep(&self, recording: &Recording, bookmark: &Arc<Bookmark>) -> Option<()> {
        for (index, want) in self.wants.iter().enumerate() {
            let mut chunks = self.earlier[index].clone();
            let mut added = recording.complete.values().map(|chunks| chunks[index].clone()).peekable();
            if let Some(last) = chunks.last_mut()
                && let Some(first) = added.next_if(|first| last.bytes() + first.bytes() < SMALL_CHUNK_BYTES)
            {
                *last = Chunk::join(&want.schema, &[last.clone(), first]).ok()?;
            }
            chunks.extend(added);
            let provisional = recording.provisional.as_ref().map_or(&[][..], |chunks| &chunks[index..=index]);
            let provisional = Chunk::join(&want.schema, provisional).ok()?;
            self.kept.add(Entry::new(want.clone(), chunks, provisional, Arc::clone(bookmark)));
        }
        self.kept.make_way();
        Some(())
    }

    fn stop(&self) {
        if let Some(recording) = self.recording.lock().take() {
            self.kept.release(recording.claimed_bytes);
        }
    }
}

impl Drop for Recorder {
    fn drop(&mut self) {
        self.stop();
    }
}

/// Where a block is in its log.
#[derive(Clone, Copy)]
pub struct Place {
    is_last: bool,
    is_provisional: bool,
}

impl Place {
    pub fn of(block: &Block<'_>) -> Self {
        Self { is_last: block.is_last, is_provisional: block.is_provisional }
    }
}

impl Recording {
    /// Returns the blocks of a chunk, if this one completes it.
    fn add(&mut self, number: u64, place: Place, chunks: Vec<Chunk>) -> Option<BTreeMap<u64, Vec<Chunk>>> {
        self.blocks_in_all = self.blocks_in_all.or(place.is_last.then_some(number + 1));
        if place.is_provisional {
            self.provisional = Some(chunks);
            return None;
        }
        let key = number / CHUNK_BLOCKS;
        let blocks = self.incomplete.entry(key).or_default();
        blocks.insert(number, chunks);
        if blocks.len() as u64 == CHUNK_BLOCKS { self.incomplete.remove(&key) } else { None }
    }
}
