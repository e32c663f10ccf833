//! `episode_traces` is `traces` with two more columns, which are known only once every trace has
//! been seen. So it is made from the finished `traces` file, whose chunks are copied undecoded.

use std::fs::File;
use std::sync::Arc;

use parquet::arrow::ProjectionMask;
use parquet::arrow::arrow_reader::{ArrowReaderMetadata, ArrowReaderOptions, ParquetRecordBatchReaderBuilder};
use parquet::arrow::arrow_writer::ArrowRowGroupWriterFactory;
use parquet::errors::Result;
use parquet::file::writer::SerializedFileWriter;

use super::chunk::{closed, encode};
use crate::tables::Table;
use crate::tables::episodes::{Episodes, KEY_COLUMNS};

pub fn splice(
    traces: &File,
    episodes: &Episodes,
    table: &Table,
    file: &mut SerializedFileWriter<File>,
    factory: &ArrowRowGroupWriterFactory,
) -> Result<()> {
    let metadata =
        ArrowReaderMetadata::load(traces, ArrowReaderOptions::new().with_schema(Arc::clone(&Table::traces().schema)))?;
    let own: Vec<_> = (0..table.columns.len())
        .filter(|&index| Table::traces().index_of(table.columns[index].name).is_none())
        .collect();
    let (schema, keys) =
        (table.projected_schema(&own), ProjectionMask::columns(metadata.parquet_schema(), KEY_COLUMNS));
    for (number, source) in metadata.metadata().row_groups().iter().enumerate() {
        let reader = ParquetRecordBatchReaderBuilder::new_with_metadata(traces.try_clone()?, metadata.clone());
        let reader = reader.with_row_groups(vec![number]).with_projection(keys.clone()).build()?;
        let batches = reader.map(|batch| Ok(episodes.place(&batch?, &schema))).collect::<Result<Vec<_>>>()?;
        // No nested column comes before the new ones, so they have the same place among the leaves.
        let writers = factory.create_column_writers(number)?.into_iter().skip(own[0]).take(own.len());
        let mut added = Some(encode(&schema, &batches, writers.collect())?);
        let mut group = file.next_row_group()?;
        for (leaf, chunk) in source.columns().iter().enumerate() {
            added
                .take_if(|_| leaf == own[0])
                .into_iter()
                .flatten()
                .try_for_each(|chunk| chunk.append_to(&mut group))?;
            group.append_column(traces, closed(chunk.clone(), source.num_rows().try_into()?))?;
        }
        group.close()?;
    }
    Ok(())
}
