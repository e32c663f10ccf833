//! The rows of one log for one scan: first those that were kept, and then those that have to be read.

use std::cell::RefCell;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use datafusion::arrow::array::RecordBatch;

use super::kept::{Chunk, Entry, Kept, Place, Recorder, Use};
use super::shared_rows::SharedRows;
use super::{Catalog, Want};
use crate::error::Result;
use crate::input::Log;
use crate::monitor::{Level, Monitor};
use crate::read::{Block, Demand, Reader, Settings, Sieve};
use crate::tables::Origin;

/// Batches, each with the index of the want that it answers.
pub type Batches = Vec<(usize, RecordBatch)>;

/// One reading of some logs, which serves several wants.
pub struct Pass {
    wants: Vec<Want>,
    pub settings: Settings,
    pub monitor: Arc<Monitor>,
    /// The kept rows, and when this pass began to use them.
    kept: Option<(Arc<Kept>, Use)>,
    /// The rows of the wants before this one are not kept.
    first_kept: usize,
}

impl Pass {
    pub fn new(wants: Vec<Want>, settings: Settings, monitor: Arc<Monitor>, kept: Option<&Arc<Kept>>) -> Arc<Self> {
        Arc::new(Self { wants, settings, monitor, kept: kept.map(begin_use), first_kept: 0 })
    }

    pub fn keeping(wants: Vec<Want>, first_kept: usize, catalog: &Catalog) -> Arc<Self> {
        let (settings, monitor) = (catalog.settings, Arc::clone(&catalog.monitor));
        let kept = catalog.kept.as_ref().filter(|_| first_kept < wants.len()).map(begin_use);
        Arc::new(Self { wants, settings, monitor, kept, first_kept })
    }
}

fn begin_use(kept: &Arc<Kept>) -> (Arc<Kept>, Use) {
    (Arc::clone(kept), kept.now())
}

/// One open log, from which any number of threads take batches.
pub struct Reading {
    pass: Arc<Pass>,
    /// Each with the index of the want that it answers.
    chunks: Vec<(usize, Chunk)>,
    next_chunk: AtomicUsize,
    /// The indexes of the wants that the kept rows do not answer in full.
    unanswered: Vec<usize>,
    reader: Option<Reader>,
    recorder: Option<Recorder>,
    /// What is built of each block, and what is built in its place while rows are being kept.
    rows: SharedRows,
    recorded_rows: SharedRows,
}

impl Reading {
    pub fn open(pass: &Arc<Pass>, log: Arc<Log>) -> Result<Self> {
        let mut reading = Self {
            pass: Arc::clone(pass),
            chunks: Vec::new(),
            next_chunk: AtomicUsize::new(0),
            unanswered: Vec::new(),
            reader: None,
            recorder: None,
            rows: SharedRows::default(),
            recorded_rows: SharedRows::default(),
        };
        let mut beginnings = Vec::new();
        for (index, want) in pass.wants.iter().enumerate() {
            match pass.kept.as_ref().and_then(|(kept, _)| kept.find(&log, want)) {
                Some(entry) if entry.bookmark.ends(&log) => reading.replay(index, entry.all_chunks()),
                beginning => {
                    reading.unanswered.push(index);
                    beginnings.extend(beginning);
                }
            }
        }
        if reading.unanswered.is_empty() {
            pass.monitor.will_skip(log.bytes());
        } else if !reading.resume(&log, &beginnings)? {
            reading.start(log)?;
        }
        let unanswered = || reading.unanswered.iter().map(|&index| &pass.wants[index]);
        let recorded = reading.recorder.as_ref().map_or(&[][..], Recorder::wants);
        let plain = unanswered().take(reading.unanswered.len() - recorded.len());
        (reading.rows, reading.recorded_rows) = (SharedRows::of(unanswered()), SharedRows::of(plain.chain(recorded)));
        Ok(reading)
    }

    fn replay<'a>(&mut self, want: usize, chunks: impl IntoIterator<Item = &'a Chunk>) {
        self.chunks.extend(chunks.into_iter().map(|chunk| (want, chunk.clone())));
    }

    /// Reads on from where `entries` end, if there is one for each unanswered want and they all end at the same place.
    fn resume(&mut self, log: &Arc<Log>, entries: &[Arc<Entry>]) -> Result<bool> {
        let pass = Arc::clone(&self.pass);
        let bookmark = entries.iter().map(|entry| &entry.bookmark).max_by_key(|bookmark| bookmark.has_times());
        let (Some((kept, since)), Some(bookmark)) = (&pass.kept, bookmark) else { return Ok(false) };
        if entries.len() < self.unanswered.len() || !entries.iter().all(|entry| entry.bookmark.ends(bookmark.log())) {
            return Ok(false);
        }
        let demand = self.demand(entries.iter().map(|entry| &entry.want));
        let Some(reader) = Reader::resume(log, bookmark, pass.settings, demand, &pass.monitor)? else {
            entries.iter().for_each(|entry| kept.forget(entry));
            return Ok(false);
        };
        pass.monitor.will_skip(bookmark.offset());
        for (want, entry) in self.unanswered.clone().into_iter().zip(entries) {
            self.replay(want, &entry.chunks);
        }
        let wants = entries.iter().map(|entry| (entry.want.clone(), entry.chunks.clone())).collect();
        self.recorder = Some(Recorder::new(Arc::clone(kept), wants, *since));
        self.reader = Some(reader);
        Ok(true)
    }

    /// Reads all of the log that the window may have records of.
    fn start(&mut self, log: Arc<Log>) -> Result<()> {
        let Pass { wants, kept, first_kept, .. } = &*self.pass;
        // Records that were looked up by their ids are not asked for again.
        let Some((kept, since)) = kept.as_ref().filter(|_| !wants.iter().any(Want::is_lookup)) else {
            self.reader = Some(self.open_reader(log, self.demand([]))?);
            return Ok(());
        };
        let to_keep = |&index: &usize| match &wants[..] {
            _ if log.following.is_some() => wants[index].with_time(),
            [only] => kept.widen(&log, only),
            several => several[index].clone(),
        };
        let to_keep: Vec<_> = self.unanswered.iter().filter(|index| *index >= first_kept).map(to_keep).collect();
        self.reader = Some(self.open_reader(log, self.demand(&to_keep))?.leaving_bookmark());
        let to_keep = to_keep.into_iter().map(|want| (want, Vec::new())).collect();
        self.recorder = Some(Recorder::new(Arc::clone(kept), to_keep, *since));
        Ok(())
    }

    fn open_reader(&self, log: Arc<Log>, demand: Demand) -> Result<Reader> {
        let Pass { settings, monitor, kept, .. } = &*self.pass;
        if let Some(floor) = kept.as_ref().and_then(|(kept, _)| kept.floor(&log))
            && let Some(reader) = Reader::resume(&log, &floor, *settings, demand.clone(), monitor)?
        {
            return Ok(reader);
        }
        Reader::open(log, *settings, demand, Arc::clone(monitor))
    }

    /// What the reader must give for the unanswered wants, and for `more`.
    fn demand<'a>(&'a self, more: impl IntoIterator<Item = &'a Want>) -> Demand {
        let wants = self.unanswered.iter().map(|&index| &self.pass.wants[index]).chain(more);
        let wider = |left: Sieve, right: Sieve| if left.implies(&right) { right } else { Sieve::any([left, right]) };
        let either = |left: Demand, right: Demand| Demand {
            sieve: wider(left.sieve, right.sieve),
            quoted: wider(left.quoted, right.quoted),
            line_numbers: left.line_numbers || right.line_numbers,
            times: left.times || right.times,
            stamps: false,
        };
        wants.map(|want| want.demand.clone()).reduce(either).unwrap_or_default()
    }

    /// Whether threads can read it in parallel, as opposed to taking turns at one decoder.
    pub fn is_positional(&self) -> bool {
        self.reader.as_ref().is_none_or(Reader::is_positional)
    }

    /// Returns the next batches with their number in the log, from 0.
    pub fn next(&self) -> Result<Option<(u64, Batches)>> {
        // Each thread reuses its buffer, so that it stays in the CPU's cache.
        thread_local!(static BUFFER: RefCell<Vec<u8>> = const { RefCell::new(Vec::new()) });
        let number = self.next_chunk.fetch_add(1, Relaxed);
        if let Some((want, chunk)) = self.chunks.get(number) {
            chunk.damage.iter().for_each(|damage| self.pass.monitor.notify(Level::Damage, damage.clone()));
            return Ok(Some((number as u64, self.answer(*want, chunk).into_iter().collect())));
        }
        let Some(reader) = &self.reader else { return Ok(None) };
        let Some((number, (batches, to_keep))) =
            BUFFER.with_borrow_mut(|buffer| reader.next(buffer, |block| self.build(block)))?
        else {
            return Ok(None);
        };
        if let Some((recorder, (place, chunks))) = self.recorder.as_ref().zip(to_keep) {
            recorder.add(number, place, chunks, || reader.bookmark());
        }
        // Tallies have a row for each file, whether or not any of its records passed.
        if batches.iter().any(|(want, _)| matches!(self.pass.wants[*want].table.origin, Origin::Records(_))) {
            self.pass.monitor.saw_record();
        }
        Ok(Some((self.chunks.len() as u64 + number, batches)))
    }

    /// Returns the batches of a block, and what is to be kept of it.
    fn build(&self, block: &Block<'_>) -> (Batches, Option<(Place, Vec<Chunk>)>) {
        let recorded = || {
            let recorder = self.recorder.as_ref().filter(|recorder| recorder.is_recording())?;
            let rows = self.recorded_rows.build(block);
            let chunks = recorder.chunks(block, &rows)?;
            let (plain, recorded) = self.unanswered.split_at(self.unanswered.len() - chunks.len());
            let mut batches = self.batches(plain, rows);
            batches.extend(recorded.iter().zip(&chunks).filter_map(|(&want, chunk)| self.answer(want, chunk)));
            Some((batches, Some((Place::of(block), chunks))))
        };
        recorded().unwrap_or_else(|| (self.batches(&self.unanswered, self.rows.build(block)), None))
    }

    fn batches(&self, wants: &[usize], rows: impl Fn(&Want) -> Option<RecordBatch>) -> Batches {
        wants.iter().filter_map(|&want| Some((want, rows(&self.pass.wants[want])?))).collect()
    }

    fn answer(&self, want: usize, chunk: &Chunk) -> Option<(usize, RecordBatch)> {
        (chunk.rows.num_rows() > 0).then(|| (want, self.pass.wants[want].select(&chunk.rows)))
    }
}
