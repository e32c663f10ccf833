//! Writing the files of one export. Row groups are encoded in parallel and appended in order.

use std::collections::{HashMap, VecDeque};
use std::fs::File;
use std::io;
use std::path::Path;

use arrow::array::RecordBatch;
use arrow::datatypes::SchemaRef;
use datafusion::common::runtime::SpawnedTask;
use parquet::arrow::arrow_writer::{ArrowColumnChunk, ArrowColumnWriter, ArrowRowGroupWriterFactory, compute_leaves};
use parquet::errors::ParquetError;
use parquet::file::writer::SerializedFileWriter;

use super::format;
use crate::error::{Context, Error, Result, task_failed};
use crate::input::ExportInfo;
use crate::monitor::Monitor;
use crate::tables::Table;

/// The size of a row group as Arrow data. Each open table buffers up to this much, and so does each thread.
const ROW_GROUP_BYTES: usize = 16 << 20;

type Encoded = Result<Vec<ArrowColumnChunk>, ParquetError>;

pub struct Writers<'a> {
    directory: &'a Path,
    info: &'a ExportInfo,
    /// The export's name in messages.
    label: &'a str,
    monitor: &'a Monitor,
    open: Vec<Open>,
    encoding: VecDeque<(usize, SpawnedTask<Encoded>)>,
    /// The closed files that are being flushed to the disk.
    syncing: Vec<SpawnedTask<io::Result<()>>>,
    rows: HashMap<&'static str, usize>,
}

struct Open {
    table: &'static Table,
    schema: SchemaRef,
    file: SerializedFileWriter<File>,
    factory: ArrowRowGroupWriterFactory,
    batches: Vec<RecordBatch>,
    bytes: usize,
    row_groups: usize,
}

impl<'a> Writers<'a> {
    pub fn new(directory: &'a Path, info: &'a ExportInfo, label: &'a str, monitor: &'a Monitor) -> Self {
        Self {
            directory,
            info,
            label,
            monitor,
            open: Vec::new(),
            encoding: VecDeque::new(),
            syncing: Vec::new(),
            rows: HashMap::new(),
        }
    }

    /// Creates the table's file. Returns the index for [`Self::write`], which is valid until [`Self::close`].
    pub fn open(&mut self, table: &'static Table) -> Result<usize> {
        let file = File::create(self.directory.join(format::file_name(table.name))).about(self.label)?;
        let writer = format::table_writer(file, table, self.info).and_then(|writer| writer.into_serialized_writer());
        let (file, factory) = writer.map_err(|error| self.failed(error))?;
        self.open.push(Open {
            table,
            schema: format::schema(table),
            file,
            factory,
            batches: Vec::new(),
            bytes: 0,
            row_groups: 0,
        });
        Ok(self.open.len() - 1)
    }

    pub async fn write(&mut self, index: usize, batch: RecordBatch) -> Result<()> {
        let open = &mut self.open[index];
        *self.rows.entry(open.table.name).or_default() += batch.num_rows();
        open.bytes += batch.get_array_memory_size();
        open.batches.push(batch);
        if open.bytes >= ROW_GROUP_BYTES {
            self.start_row_group(index);
            self.append_until(tokio::runtime::Handle::current().metrics().num_workers()).await?;
        }
        Ok(())
    }

    /// Finishes every open file.
    pub async fn close(&mut self) -> Result<()> {
        (0..self.open.len()).for_each(|index| self.start_row_group(index));
        self.append_until(0).await?;
        for open in std::mem::take(&mut self.open) {
            self.sync(open.file)?;
        }
        Ok(())
    }

    /// Closes the files, and waits until all are on the disk.
    pub async fn finish(&mut self) -> Result<()> {
        self.close().await?;
        for task in std::mem::take(&mut self.syncing) {
            task.join().await.map_err(task_failed)?.about(self.label)?;
        }
        Ok(())
    }

    pub fn rows(&self, table: &Table) -> usize {
        self.rows.get(table.name).copied().unwrap_or(0)
    }

    fn sync(&mut self, mut file: SerializedFileWriter<File>) -> Result<()> {
        if let Some(damage) = ExportInfo::damage_metadata(&self.monitor.damage()) {
            file.append_key_value_metadata(damage);
        }
        let file = file.into_inner().map_err(|error| self.failed(error))?;
        self.syncing.push(SpawnedTask::spawn_blocking(move || file.sync_all()));
        Ok(())
    }

    fn start_row_group(&mut self, index: usize) {
        let open = &mut self.open[index];
        if open.batches.is_empty() {
            return;
        }
        let batches = std::mem::take(&mut open.batches);
        let schema = open.schema.clone();
        let columns = open.factory.create_column_writers(open.row_groups);
        open.bytes = 0;
        open.row_groups += 1;
        self.encoding.push_back((index, SpawnedTask::spawn(async move { encode(&schema, &batches, columns?) })));
    }

    /// Appends encoded row groups to their files until no more than `left` are being encoded.
    async fn append_until(&mut self, left: usize) -> Result<()> {
        while self.encoding.len() > left
            && let Some((index, task)) = self.encoding.pop_front()
        {
            let chunks = task.join().await.map_err(task_failed)?;
            let appended = self.open[index].file.next_row_group().and_then(|mut group| {
                chunks?.into_iter().try_for_each(|chunk| chunk.append_to_row_group(&mut group))?;
                group.close()
            });
            appended.map_err(|error| self.failed(error))?;
        }
        Ok(())
    }

    fn failed(&self, error: ParquetError) -> Error {
        match error {
            ParquetError::External(inner) => Error::io(self.label, &io::Error::other(inner)),
            other => Error::new(format!("{}: {other}", self.label)),
        }
    }
}

/// Encodes one row group. `writers` has one writer for each leaf column of `schema`.
fn encode(schema: &SchemaRef, batches: &[RecordBatch], mut writers: Vec<ArrowColumnWriter>) -> Encoded {
    let mut first_leaf = 0;
    for (index, field) in schema.fields().iter().enumerate() {
        let mut leaf_count = 0;
        for batch in batches {
            let leaves = compute_leaves(field, batch.column(index))?;
            leaves.iter().zip(&mut writers[first_leaf..]).try_for_each(|(leaf, writer)| writer.write(leaf))?;
            leaf_count = leaves.len();
        }
        first_leaf += leaf_count;
    }
    writers.into_iter().map(ArrowColumnWriter::close).collect()
}
