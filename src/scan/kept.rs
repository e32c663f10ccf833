//! One pass over the logs for many queries: the columns and rows that any of them wants are kept
//! in a file with no name, and their scans read that.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::io::{BufReader, BufWriter};
use std::sync::Arc;

use datafusion::arrow::array::RecordBatch;
use datafusion::arrow::error::ArrowError;
use datafusion::arrow::ipc::reader::StreamReader;
use datafusion::arrow::ipc::writer::StreamWriter;
use futures::TryStreamExt;

use super::{Catalog, ScanSource, Want, batches_in_order};
use crate::error::{Context, Error, Result};
use crate::input::Region;
use crate::read::Sieve;

const BUFFER_BYTES: usize = 256 << 10;

#[derive(Debug)]
pub struct Kept {
    region: Region,
    projection: Vec<usize>,
}

impl Kept {
    /// Keeps the columns that the scans name, of the records that any of them might pass.
    fn want(scans: &[&ScanSource]) -> Option<Want> {
        let projection: BTreeSet<_> =
            scans.iter().flat_map(|scan| scan.spec.projection.iter().copied()).chain([0]).collect();
        let filter = Sieve::any(scans.iter().map(|scan| scan.spec.filter.clone()));
        Some(Want::new(scans.first()?.want.table, projection.into_iter().collect(), &filter))
    }

    pub fn batches(&self, want: &Want) -> Result<impl Iterator<Item = Result<RecordBatch>> + Send + use<>> {
        let position = |column| self.projection.iter().position(|kept| kept == column);
        let projection = want.projection.iter().map(position).collect::<Option<Vec<_>>>();
        let projection =
            projection.ok_or_else(|| Error::new(format!("a column of `{}` was not kept", want.table.name)))?;
        let reader =
            StreamReader::try_new(BufReader::with_capacity(BUFFER_BYTES, self.region.clone()), Some(projection))
                .map_err(failed)?;
        Ok(reader.map(|batch| batch.map_err(failed)))
    }
}

/// Writes the rows of one table as they come.
struct Keeper {
    writer: StreamWriter<BufWriter<std::fs::File>>,
    projection: Vec<usize>,
}

impl Keeper {
    fn new(want: &Want) -> Result<Self> {
        let file = BufWriter::with_capacity(BUFFER_BYTES, tempfile::tempfile().about(std::env::temp_dir().display())?);
        Ok(Self {
            writer: StreamWriter::try_new(file, &want.schema).map_err(failed)?,
            projection: want.projection.clone(),
        })
    }

    fn write(&mut self, batch: &RecordBatch) -> Result<()> {
        self.writer.write(batch).map_err(failed)
    }

    fn finish(self) -> Result<Kept> {
        let file = self
            .writer
            .into_inner()
            .map_err(failed)?
            .into_inner()
            .map_err(|error| failed(error.into_error().into()))?;
        let length = file.metadata().map_err(|error| failed(error.into()))?.len();
        Ok(Kept { region: Region::new(Arc::new(file), 0, length), projection: self.projection })
    }
}

/// Reads the logs once for all of `scans`, which from then on read what was kept.
pub async fn keep(catalog: &Arc<Catalog>, scans: &[ScanSource]) -> Result<()> {
    let mut by_table: BTreeMap<_, Vec<_>> = BTreeMap::new();
    for scan in scans {
        by_table.entry(scan.want.table.name).or_default().push(scan);
    }
    let wants: Vec<_> = by_table.values().filter_map(|scans| Kept::want(scans)).collect();
    let mut keepers = wants.iter().map(Keeper::new).collect::<Result<Vec<_>>>()?;
    let logs = catalog.snapshot().await?.logs.clone();
    let mut batches = batches_in_order(logs, wants, catalog.settings, Arc::clone(&catalog.monitor));
    while let Some((index, batch)) = batches.try_next().await? {
        keepers[index].write(&batch)?;
    }
    let kept = by_table.into_keys().zip(keepers).map(|(table, keeper)| Ok((table, Arc::new(keeper.finish()?))));
    catalog.set_kept(kept.collect::<Result<HashMap<_, _>>>()?);
    Ok(())
}

fn failed(error: ArrowError) -> Error {
    let directory = std::env::temp_dir();
    match error {
        ArrowError::IoError(_, error) => Error::io(directory.display(), &error),
        other => Error::new(format!("{}: {other}", directory.display())),
    }
}
