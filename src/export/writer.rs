//! The files of one export. Row groups are encoded side by side and appended in order.

use std::collections::{HashMap, VecDeque};
use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};

use arrow::array::RecordBatch;
use arrow::datatypes::SchemaRef;
use datafusion::common::runtime::SpawnedTask;
use parquet::arrow::arrow_writer::ArrowRowGroupWriterFactory;
use parquet::errors::ParquetError;
use parquet::file::writer::SerializedFileWriter;

use super::chunk::{Chunk, encode};
use super::{episode_traces, format};
use crate::error::{Context, Error, Result, lost};
use crate::input::ExportInfo;
use crate::monitor::Monitor;
use crate::tables::Table;
use crate::tables::episodes::Episodes;

/// The Arrow data of one row group. Each table holds up to this much, and each thread too.
const ROW_GROUP_BYTES: usize = 16 << 20;

type Encoded = Result<Vec<Chunk>, ParquetError>;

pub struct Writers<'a> {
    directory: &'a Path,
    info: &'a ExportInfo,
    /// The export's name in messages.
    label: &'a str,
    monitor: &'a Monitor,
    open: Vec<Open>,
    encoding: VecDeque<(usize, SpawnedTask<Encoded>)>,
    /// Files on their way to the disk.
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

    /// Returns the index by which to write to it, which holds until [`Self::close`].
    pub fn open(&mut self, table: &'static Table) -> Result<usize> {
        let (file, factory) = self.create(table)?;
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
            task.join().await.map_err(lost)?.about(self.label)?;
        }
        Ok(())
    }

    /// `traces` must be closed.
    pub fn add_episode_traces(&mut self, table: &'static Table, episodes: &Episodes) -> Result<()> {
        let (traces, (mut file, factory)) =
            (File::open(self.path(Table::traces())).about(self.label)?, self.create(table)?);
        episode_traces::splice(&traces, episodes, table, &mut file, &factory).map_err(|error| self.failed(error))?;
        self.rows.insert(table.name, self.rows(Table::traces()));
        self.sync(file)
    }

    pub fn discard(&self, table: &Table) -> Result<()> {
        std::fs::remove_file(self.path(table)).about(self.label)
    }

    pub fn rows(&self, table: &Table) -> usize {
        self.rows.get(table.name).copied().unwrap_or(0)
    }

    fn path(&self, table: &Table) -> PathBuf {
        self.directory.join(format::file_name(table.name))
    }

    fn create(&self, table: &Table) -> Result<(SerializedFileWriter<File>, ArrowRowGroupWriterFactory)> {
        let file = File::create(self.path(table)).about(self.label)?;
        format::table_writer(file, table, self.info)
            .and_then(|writer| writer.into_serialized_writer())
            .map_err(|error| self.failed(error))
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
        let (batches, schema, columns) = (
            std::mem::take(&mut open.batches),
            open.schema.clone(),
            open.factory.create_column_writers(open.row_groups),
        );
        (open.bytes, open.row_groups) = (0, open.row_groups + 1);
        self.encoding.push_back((index, SpawnedTask::spawn(async move { encode(&schema, &batches, columns?) })));
    }

    async fn append_until(&mut self, left: usize) -> Result<()> {
        while self.encoding.len() > left
            && let Some((index, task)) = self.encoding.pop_front()
        {
            let chunks = task.join().await.map_err(lost)?;
            let appended = self.open[index].file.next_row_group().and_then(|mut group| {
                chunks?.into_iter().try_for_each(|chunk| chunk.append_to(&mut group))?;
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
