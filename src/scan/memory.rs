//! Rows that were already parsed, as a source. They let many statements share one pass over the logs.
//!
//! The first [`RESIDENT_BYTES_MAX`] stay in memory, and the rest overflow to temporary files.

use std::fs::File;
use std::io::{BufReader, BufWriter};
use std::sync::Arc;

use datafusion::arrow::array::RecordBatch;
use datafusion::arrow::compute::BatchCoalescer;
use datafusion::arrow::datatypes::SchemaRef;
use datafusion::arrow::error::ArrowError;
use datafusion::arrow::ipc::reader::FileReader;
use datafusion::arrow::ipc::writer::FileWriter;
use datafusion::catalog::Session;
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::physical_plan::ExecutionPlan;
use datafusion::physical_plan::stream::RecordBatchStreamAdapter;
use datafusion::physical_plan::streaming::{PartitionStream, StreamingTableExec};
use futures::{StreamExt, TryStreamExt, stream};

use super::Want;
use super::source::by_record_id;
use super::source::{Contents, Request, Source};
use crate::error::{Error, Result};
use crate::storage::Region;
use crate::tables::Table;

const RESIDENT_BYTES_MAX: usize = 48 << 20;
/// A scan gives a small batch for each block. They are joined up to these sizes.
const BATCH_ROWS: usize = 8192;
const BATCH_BYTES: usize = 4 << 20;

#[derive(Debug)]
pub struct InMemory {
    tables: Vec<Arc<Rows>>,
}

/// Some columns of one table, in file order.
#[derive(Debug)]
struct Rows {
    want: Want,
    resident: Vec<RecordBatch>,
    /// The batches that follow the resident ones, as an Arrow IPC file.
    overflow: Option<Region>,
}

impl InMemory {
    fn rows(&self, table: &Table) -> Option<&Arc<Rows>> {
        self.tables.iter().find(|rows| rows.want.table == table)
    }
}

impl Source for InMemory {
    fn contents(&self, table: &'static Table) -> Option<Contents> {
        let want = &self.rows(table)?.want;
        Some(Contents { columns: want.projection.clone(), passed: want.filter.clone() })
    }

    fn scan(&self, state: &dyn Session, request: &Request<'_>) -> datafusion::common::Result<Arc<dyn ExecutionPlan>> {
        let rows =
            self.rows(request.table).ok_or_else(|| Error::new(format!("`{:?}` is not in memory", request.table)))?;
        let names = request.table.names(&request.projection);
        let columns = names.map(|name| rows.want.schema.index_of(name)).collect::<Result<Vec<_>, _>>()?;
        let schema = request.table.projected_schema(&request.projection);
        let is_small = rows.overflow.is_none() && rows.resident.len() <= 1;
        let count = if request.in_order || is_small { 1 } else { state.config().target_partitions() };
        let share = |index| -> Arc<dyn PartitionStream> {
            Arc::new(Share {
                rows: Arc::clone(rows),
                columns: columns.clone(),
                schema: Arc::clone(&schema),
                index,
                count,
            })
        };
        let shares = (0..count).map(share).collect();
        Ok(Arc::new(StreamingTableExec::try_new(
            Arc::clone(&schema),
            shares,
            None,
            by_record_id(&schema),
            false,
            None,
        )?))
    }
}

/// One partition of a scan: every `count`th batch, starting from the one at `index`.
#[derive(Debug)]
struct Share {
    rows: Arc<Rows>,
    columns: Vec<usize>,
    schema: SchemaRef,
    index: usize,
    count: usize,
}

impl Share {
    fn batches(&self) -> Result<impl Iterator<Item = Result<RecordBatch, ArrowError>> + use<>, ArrowError> {
        let Self { index, count, .. } = *self;
        let resident = self.rows.resident.iter().skip(index).step_by(count);
        let resident: Vec<_> = resident.map(|batch| batch.project(&self.columns)).collect();
        let open = |region: &Region| FileReader::try_new(BufReader::new(region.clone()), Some(self.columns.clone()));
        let overflow = self.rows.overflow.as_ref().map(open).transpose()?.map(move |mut file| {
            let numbers = (index..file.num_batches()).step_by(count);
            numbers.filter_map(move |number| {
                file.set_index(number).map_or_else(|error| Some(Err(error)), |()| file.next())
            })
        });
        Ok(resident.into_iter().chain(overflow.into_iter().flatten()))
    }
}

impl PartitionStream for Share {
    fn schema(&self) -> &SchemaRef {
        &self.schema
    }

    fn execute(&self, _: Arc<TaskContext>) -> SendableRecordBatchStream {
        let batches = stream::iter([self.batches().map(stream::iter)]).try_flatten();
        Box::pin(RecordBatchStreamAdapter::new(Arc::clone(&self.schema), batches.map_err(failed).err_into().boxed()))
    }
}

/// Builds an [`InMemory`] from the batches of one pass over the logs.
pub struct Collector {
    tables: Vec<Collected>,
    resident_bytes: usize,
}

struct Collected {
    rows: Rows,
    joiner: BatchCoalescer,
    joined_bytes: usize,
    overflow: Option<FileWriter<BufWriter<File>>>,
}

impl Collector {
    pub fn new(wants: &[Want]) -> Self {
        let start = |want: &Want| Collected {
            rows: Rows { want: want.clone(), resident: Vec::new(), overflow: None },
            joiner: BatchCoalescer::new(Arc::clone(&want.schema), BATCH_ROWS),
            joined_bytes: 0,
            overflow: None,
        };
        Self { tables: wants.iter().map(start).collect(), resident_bytes: 0 }
    }

    /// Takes the next batch of the want at `index`.
    pub fn push(&mut self, index: usize, batch: RecordBatch) -> Result<()> {
        let table = &mut self.tables[index];
        table.joined_bytes += batch.get_array_memory_size();
        table.joiner.push_batch(batch).map_err(failed)?;
        if table.joined_bytes >= BATCH_BYTES {
            table.store(&mut self.resident_bytes).map_err(failed)?;
        }
        Ok(())
    }

    pub fn finish(mut self) -> Result<InMemory> {
        let tables = self.tables.into_iter().map(|table| table.finish(&mut self.resident_bytes).map(Arc::new));
        Ok(InMemory { tables: tables.collect::<Result<_, _>>().map_err(failed)? })
    }
}

impl Collected {
    fn store(&mut self, resident_bytes: &mut usize) -> Result<(), ArrowError> {
        self.joined_bytes = 0;
        self.joiner.finish_buffered_batch()?;
        while let Some(batch) = self.joiner.next_completed_batch() {
            if self.overflow.is_none() && *resident_bytes >= RESIDENT_BYTES_MAX {
                self.overflow = Some(FileWriter::try_new_buffered(tempfile::tempfile()?, &self.rows.want.schema)?);
            }
            match &mut self.overflow {
                Some(file) => file.write(&batch)?,
                None => {
                    *resident_bytes += batch.get_array_memory_size();
                    self.rows.resident.push(batch);
                }
            }
        }
        Ok(())
    }

    fn finish(mut self, resident_bytes: &mut usize) -> Result<Rows, ArrowError> {
        self.store(resident_bytes)?;
        if let Some(writer) = self.overflow {
            let file = writer.into_inner()?.into_inner().map_err(|error| error.into_error())?;
            let length = file.metadata()?.len();
            self.rows.overflow = Some(Region::new(Arc::new(file), 0, length));
        }
        Ok(self.rows)
    }
}

fn failed(error: ArrowError) -> Error {
    match error {
        ArrowError::IoError(_, error) => Error::io(std::env::temp_dir().display(), &error),
        other => Error::new(other.to_string()),
    }
}
