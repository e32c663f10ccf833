//! DataFusion's settings, its memory pool, and where it spills.

use std::fs::File;
use std::io::{self, BufWriter, Read, Write};
use std::pin::Pin;
use std::sync::Arc;

use bytes::Bytes;
use datafusion::common::Result;
use datafusion::execution::disk_manager::DiskManagerBuilder;
use datafusion::execution::memory_pool::FairSpillPool;
use datafusion::execution::runtime_env::{RuntimeEnv, RuntimeEnvBuilder};
use datafusion::execution::spill_file::{SpillFile, SpillWriter, TempFileFactory};
use datafusion::prelude::SessionConfig;
use futures::Stream;

use crate::platform;
use crate::storage::Region;

const PARTITION_BYTES_MIN: usize = 512 << 20;
const SPILL_READ_BYTES: u64 = 128 << 10;

/// The limit that was given, or half of the machine's or the container's memory.
pub fn memory_limit(given: Option<usize>) -> usize {
    let half_of_all = || usize::try_from(platform::memory_bytes() / 2).ok().filter(|&half| half > 0);
    given.or_else(half_of_all).unwrap_or(usize::MAX)
}

pub fn config(memory_limit: usize) -> SessionConfig {
    let threads = tokio::runtime::Handle::current().metrics().num_workers();
    // Each partition of a sort needs room to merge in, so a small limit allows only a few. With one,
    // the scan still uses every thread.
    let mut config = SessionConfig::new()
        .with_target_partitions(threads.min(memory_limit / PARTITION_BYTES_MIN).max(1))
        .with_information_schema(true);
    let options = config.options_mut();
    options.execution.sort_spill_reservation_bytes = (memory_limit / 8).min(32 << 20);
    options.sql_parser.collect_spans = true;
    // Otherwise `ORDER BY sum(x) DESC LIMIT 1` names a group that has no `x` as the worst.
    options.sql_parser.default_null_ordering = "nulls_last".to_owned();
    options.execution.time_zone = Some("UTC".to_owned());
    // A scan already spreads its work over the partitions, so repartitioning its batches would only cost time.
    options.optimizer.enable_round_robin_repartition = false;
    options.catalog.has_header = true;
    config
}

pub fn environment(memory_limit: usize) -> Result<Arc<RuntimeEnv>> {
    RuntimeEnvBuilder::new()
        .with_memory_pool(Arc::new(FairSpillPool::new(memory_limit)))
        .with_disk_manager_builder(DiskManagerBuilder::default().with_temp_file_factory(Arc::new(AnonymousFiles)))
        .build_arc()
}

/// Makes spill files that have no name, so that no other user can open them and a crash leaves none behind.
struct AnonymousFiles;

impl TempFileFactory for AnonymousFiles {
    fn create_temp_file(&self, _: &str) -> Result<Arc<dyn SpillFile>> {
        Ok(Arc::new(Spill(Arc::new(tempfile::tempfile().map_err(spill_error)?))))
    }
}

struct Spill(Arc<File>);

impl SpillFile for Spill {
    fn size(&self) -> Option<u64> {
        self.0.metadata().ok().map(|metadata| metadata.len())
    }

    /// A reader may start before the writer has finished, so the end is looked up for each read.
    fn read_stream(&self) -> Result<Pin<Box<dyn Stream<Item = Result<Bytes>> + Send>>> {
        let file = Arc::clone(&self.0);
        let mut offset = 0;
        let mut next = move || {
            let length = (file.metadata()?.len() - offset).min(SPILL_READ_BYTES);
            let mut bytes = Vec::with_capacity(length as usize);
            Region::new(Arc::clone(&file), offset, length).read_to_end(&mut bytes)?;
            offset += length;
            Ok((length > 0).then(|| bytes.into()))
        };
        Ok(Box::pin(futures::stream::iter(std::iter::from_fn(move || next().transpose()))))
    }

    fn open_writer(&self) -> Result<Box<dyn SpillWriter>> {
        Ok(Box::new(Writer(BufWriter::new(Arc::clone(&self.0)))))
    }
}

struct Writer(BufWriter<Arc<File>>);

impl Write for Writer {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.write(bytes).map_err(spill_error)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.0.flush().map_err(spill_error)
    }
}

impl SpillWriter for Writer {
    fn finish(&mut self) -> Result<()> {
        Ok(self.flush()?)
    }
}

fn spill_error(error: io::Error) -> io::Error {
    let directory = std::env::temp_dir();
    let cause = crate::error::describe(&error);
    io::Error::other(format!("cannot spill to {}: {cause} (TMPDIR chooses the directory)", directory.display()))
}
