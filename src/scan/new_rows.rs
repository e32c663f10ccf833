//! The rows that followed logs have gained, as a source. It gives each row to only one scan.

use std::collections::HashMap;
use std::sync::Arc;

use datafusion::arrow::array::RecordBatch;
use datafusion::arrow::datatypes::SchemaRef;
use datafusion::catalog::Session;
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::physical_plan::ExecutionPlan;
use datafusion::physical_plan::stream::RecordBatchReceiverStream;
use datafusion::physical_plan::streaming::{PartitionStream, StreamingTableExec};
use parking_lot::Mutex;

use super::source::{Contents, Request, Source};
use super::{Catalog, Want};
use crate::error::{Error, Result};
use crate::input::{Log, Snapshot};
use crate::monitor::Level;
use crate::read::{Block, Bookmark, Reader, Sieve};
use crate::tables::table::Deriver;
use crate::tables::{Origin, Table};

/// How far one statement has got in each log. It lasts from one round to the next.
#[derive(Default)]
pub struct Progress {
    /// By the index of the want, and the number of the log's first file.
    cursors: HashMap<(usize, i64), Cursor>,
    deriver: Option<Box<dyn Deriver>>,
}

#[derive(Default)]
struct Cursor {
    bookmark: Option<Bookmark>,
    /// The id of the last record that was read.
    last_id: Option<i64>,
}

#[derive(Clone)]
pub struct NewRows {
    pub snapshot: Arc<Snapshot>,
    pub catalog: Arc<Catalog>,
    pub progress: Arc<Mutex<Progress>>,
    /// Whether the logs have ended, so that no row need be held back.
    pub is_last: bool,
}

/// Whether a row of `table` is final as soon as it is known, whatever the logs gain later.
pub fn has_final_rows(table: &Table) -> bool {
    // A request that is still running is held back by the deriver.
    matches!(table.origin, Origin::Records(_)) || matches!(table.name, "api_calls" | "changes")
}

impl Source for NewRows {
    fn contents(&self, table: &'static Table) -> Option<Contents> {
        has_final_rows(table).then(|| Contents { columns: table.every_column(), passed: Sieve::Everything })
    }

    fn scan(&self, _: &dyn Session, request: &Request<'_>) -> datafusion::common::Result<Arc<dyn ExecutionPlan>> {
        let Request { table, projection, sieve, window, .. } = request.clone();
        let of_input = |(index, (table, projection))| {
            Want::new(table, projection, Sieve::all([window.sieve(), request.input_sieve(index)]))
        };
        let wants = match table.derivation() {
            Some(derivation) => (derivation.inputs)(table, &projection).into_iter().enumerate().map(of_input).collect(),
            None => vec![Want::new(table, projection.clone(), sieve)],
        };
        let schema = table.projected_schema(&projection);
        let scan = Scan { rows: self.clone(), table, projection, wants, schema: Arc::clone(&schema) };
        Ok(Arc::new(StreamingTableExec::try_new(schema, vec![Arc::new(scan)], None, None, false, None)?))
    }
}

#[derive(Clone, Debug)]
struct Scan {
    rows: NewRows,
    table: &'static Table,
    projection: Vec<usize>,
    /// The table itself, or those that it is derived from.
    wants: Vec<Want>,
    schema: SchemaRef,
}

impl PartitionStream for Scan {
    fn schema(&self) -> &SchemaRef {
        &self.schema
    }

    fn execute(&self, _: Arc<TaskContext>) -> SendableRecordBatchStream {
        let mut stream = RecordBatchReceiverStream::builder(Arc::clone(&self.schema), 2);
        let (scan, sender) = (self.clone(), stream.tx());
        stream.spawn_blocking(move || {
            scan.run(&|batch| {
                let is_wanted = batch.map_or(!sender.is_closed(), |batch| sender.blocking_send(Ok(batch)).is_ok());
                if is_wanted { Ok(()) } else { Err(Error::new("the statement has ended")) }
            })
        });
        stream.build()
    }
}

/// Takes the rows of a block, if it has any. It fails once nobody waits for them.
type Emit<'a> = &'a dyn Fn(Option<RecordBatch>) -> Result<()>;

impl Scan {
    fn run(&self, emit: Emit<'_>) -> datafusion::common::Result<()> {
        let Progress { cursors, deriver } = &mut *self.rows.progress.lock();
        if let Origin::Derived(derivation) = self.table.origin {
            deriver.get_or_insert_with(|| (derivation.start)(self.table, &self.projection));
        }
        for (index, want) in self.wants.iter().enumerate() {
            for log in &self.rows.snapshot.logs {
                let cursor = cursors.entry((index, log.parts[0].number)).or_default();
                let Some(reader) = self.open(log, want, cursor)? else { continue };
                let mut buffer = Vec::new();
                while let Some((_, batch)) = reader.next(&mut buffer, |block| cursor.advance(want, block))? {
                    emit(match (&mut *deriver, batch) {
                        (Some(deriver), Some(batch)) => deriver.push(index, &batch)?,
                        (_, batch) => batch,
                    })?;
                }
                cursor.bookmark = Some(reader.bookmark());
            }
            for batch in
                deriver.as_mut().filter(|_| self.rows.is_last).into_iter().flat_map(|deriver| deriver.end(index))
            {
                emit(Some(batch?))?;
            }
        }
        cursors.values().flat_map(|cursor| &cursor.bookmark).for_each(Bookmark::free_earlier_text);
        Ok(())
    }

    /// Returns `None` if the log has nothing new.
    fn open(&self, log: &Arc<Log>, want: &Want, cursor: &Cursor) -> Result<Option<Reader>> {
        let Catalog { settings, monitor, .. } = &*self.rows.catalog;
        match &cursor.bookmark {
            Some(bookmark) if bookmark.ends(log) => return Ok(None),
            Some(bookmark) if bookmark.is_in_plain_text() => {
                if let Some(reader) = Reader::resume(log, bookmark, *settings, want.demand.clone(), monitor)? {
                    return Ok(Some(reader));
                }
            }
            Some(bookmark) if bookmark.is_in_envelope() && log.bytes() > bookmark.offset() => {
                let problem = "its entries have to be sorted, so it is read whole whenever it grows. \
                    An entry that arrives after a later one may be missed, and another repeated";
                monitor.notify(Level::Warning, format!("{}: {problem}", log.stream));
            }
            _ => {}
        }
        Ok(Some(Reader::open(Arc::clone(log), *settings, want.demand.clone(), Arc::clone(monitor))?.leaving_bookmark()))
    }
}

impl Cursor {
    /// The rows of the records in `block` that were not read before. A log is read again from its
    /// start when the text that it has gained changes what its start seems to be.
    fn advance(&mut self, want: &Want, block: &Block<'_>) -> Option<RecordBatch> {
        let ids = || block.frames.iter().map(|frame| frame.id);
        let known = self.last_id;
        self.last_id = known.max(ids().max());
        if ids().all(|id| Some(id) > known) {
            return want.batch(block);
        }
        let new = Sieve::Ids(ids().filter(|&id| Some(id) > known).collect());
        Want::new(want.table, want.projection.clone(), Sieve::all([new, want.filter.clone()])).batch(block)
    }
}

impl std::fmt::Debug for NewRows {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.debug_struct("NewRows").finish_non_exhaustive()
    }
}
