//! Keeps the cost of a round flat while a window slides over followed logs.
//!
//! Rows that leave the window are dropped. Each round also leaves a bookmark at the end of each log.
//! The last bookmark that has only older records before it is the log's floor: a scan that no entry
//! covers starts there, and the text before it is freed.

use std::sync::Arc;

use datafusion::arrow::array::{Array, ArrayRef, AsArray, BooleanArray, Int64Array, RecordBatch};
use datafusion::arrow::compute::kernels::zip::zip;
use datafusion::arrow::compute::{filter_record_batch, is_not_null, min, not, nullif, or};
use datafusion::arrow::datatypes::TimestampMicrosecondType;
use datafusion::arrow::error::ArrowError;

use super::{Chunk, Entry, Kept, Use};
use crate::error::{Error, Result};
use crate::input::{Log, Snapshot};
use crate::klog::time::Micros;
use crate::read::{Bookmark, Demand, Reader, Settings, Sieve};
use crate::scan::{Want, Window};

impl Kept {
    /// Moves the kept rows from one window to the next. Returns whether any row has left.
    pub fn slide(&self, from: Window, to: Window) -> Result<bool> {
        let Some(since) = to.since else { return Ok(false) };
        let store = &mut *self.store.lock();
        let mut has_dropped = false;
        for entry in store.entries.values_mut() {
            let mut trim = |chunk: &Chunk| {
                let rows = trim(&chunk.rows, since).map_err(|error| Error::new(error.to_string()))?;
                has_dropped |= records(&rows) < records(&chunk.rows);
                Ok(Chunk { rows, damage: chunk.damage.clone() })
            };
            let chunks = entry.chunks.iter().map(&mut trim).collect::<Result<_>>()?;
            let filter = replace(&entry.want.filter, &from.sieve(), &to.sieve());
            let want = Want::new(entry.want.table, entry.want.projection.clone(), filter);
            let trimmed = Entry::new(want, chunks, trim(&entry.provisional)?, Arc::clone(&entry.bookmark));
            store.bytes = store.bytes - entry.bytes + trimmed.bytes;
            *entry = Arc::new(trimmed);
        }
        Ok(has_dropped)
    }

    /// Drops the entries that the round which began at `began` did not use, and raises the floors.
    /// Returns false if the round left some log's rows unkept. This may read the logs, and so blocks.
    pub fn end_round(
        &self,
        began: Use,
        snapshot: &Snapshot,
        since: Option<Micros>,
        settings: Settings,
    ) -> Result<bool> {
        self.store.lock().shrink_to(0, began);
        let Some(since) = since else { return Ok(true) };
        let mut has_kept_all = true;
        for log in &snapshot.logs {
            let entries = self.entries_of(log);
            let kept = entries.iter().map(|entry| &entry.bookmark).find(|bookmark| bookmark.ends(log));
            has_kept_all &= kept.is_some();
            let mut marks = self.store.lock().marks.remove(&log.stream).unwrap_or_default();
            if !marks.back().is_some_and(|last| last.ends(log)) {
                let end = kept.cloned().map_or_else(|| read_to_end(log, marks.back(), settings).map(Arc::new), Ok)?;
                // The earlier bookmarks are of no use until the log's start is sure to be read the same way.
                marks.retain(|mark| mark.is_lasting());
                marks.push_back(end);
            }
            while marks.get(1).is_some_and(|next| next.is_before(since)) {
                marks.pop_front();
            }
            if let Some(floor) = marks.front().filter(|first| first.is_lasting() && first.is_before(since)) {
                floor.free_earlier_text();
                entries
                    .iter()
                    .filter(|entry| entry.bookmark.offset() < floor.offset())
                    .for_each(|entry| self.forget(entry));
                self.store.lock().floors.insert(log.stream.clone(), Arc::clone(floor));
            }
            self.store.lock().marks.insert(log.stream.clone(), marks);
        }
        Ok(has_kept_all)
    }

    /// Drops everything. It is called when following starts and ends, since it numbers the logs in its own way.
    pub fn clear(&self) {
        let mut store = self.store.lock();
        store.shrink_to(0, Use::MAX);
        store.marks.clear();
        store.floors.clear();
    }
}

/// Gives the bookmark at the end of a log that the round's statements did not read that far.
fn read_to_end(log: &Arc<Log>, from: Option<&Arc<Bookmark>>, settings: Settings) -> Result<Bookmark> {
    let (demand, monitor) = (Demand { times: true, ..Demand::default() }, Arc::default());
    let resumed = from.map(|from| Reader::resume(log, from, settings, demand.clone(), &monitor)).transpose()?.flatten();
    let reader =
        resumed.map_or_else(|| Reader::open(Arc::clone(log), settings, demand, monitor), Ok)?.leaving_bookmark();
    let mut buffer = Vec::new();
    while reader.next(&mut buffer, |_| ())?.is_some() {}
    Ok(reader.bookmark())
}

fn replace(sieve: &Sieve, old: &Sieve, new: &Sieve) -> Sieve {
    let in_each = |sieves: &[Sieve]| sieves.iter().map(|sieve| replace(sieve, old, new)).collect();
    match sieve {
        _ if sieve == old => new.clone(),
        Sieve::All(sieves) => Sieve::All(in_each(sieves)),
        Sieve::Any(sieves) => Sieve::Any(in_each(sieves)),
        _ => sieve.clone(),
    }
}

/// How many of the rows stand for records in the window.
fn records(rows: &RecordBatch) -> usize {
    rows.num_rows() - rows.column_by_name("last_ts").map_or(0, Array::null_count)
}

fn trim(rows: &RecordBatch, since: Micros) -> Result<RecordBatch, ArrowError> {
    let Some(times) = rows.column_by_name("ts") else { return trim_tallies(rows, since) };
    let times = times.as_primitive::<TimestampMicrosecondType>();
    match min(times) {
        Some(earliest) if earliest < since => {
            filter_record_batch(rows, &BooleanArray::from_unary(times, |ts| ts >= since))
        }
        _ => Ok(rows.clone()),
    }
}

/// The counts of a block stay until its last record has left. What it says of its stream stays for good.
fn trim_tallies(rows: &RecordBatch, since: Micros) -> Result<RecordBatch, ArrowError> {
    let last = rows.column(rows.schema_ref().index_of("last_ts")?).as_primitive::<TimestampMicrosecondType>();
    let has_left: BooleanArray = last.iter().map(|last| Some(last.is_some_and(|last| last < since))).collect();
    let mut stays = not(&has_left)?;
    let mut columns: Vec<ArrayRef> = Vec::new();
    for (field, column) in rows.schema_ref().fields().iter().zip(rows.columns()) {
        columns.push(match field.name().as_str() {
            "records" | "unparsed" => zip(&has_left, &Int64Array::new_scalar(0), column)?,
            "first_ts" | "last_ts" => {
                let times = column.as_primitive::<TimestampMicrosecondType>();
                let within = times.unary::<_, TimestampMicrosecondType>(|time| time.max(since));
                nullif(&within.with_data_type(column.data_type().clone()), &has_left)?
            }
            "version" | "verbosity" | "note" => {
                stays = or(&stays, &is_not_null(column)?)?;
                Arc::clone(column)
            }
            _ => Arc::clone(column),
        });
    }
    filter_record_batch(&RecordBatch::try_new(rows.schema(), columns)?, &stays)
}
