//! The result of a query as a Parquet file.

use std::io;
use std::sync::Arc;

use arrow::array::RecordBatch;
use arrow::datatypes::{DataType, Field, FieldRef, Schema, SchemaRef, TimeUnit};
use parquet::arrow::ArrowWriter;
use parquet::arrow::arrow_writer::ArrowWriterOptions;

use crate::parquet_format;

/// The result is held in memory one row group at a time.
const ROW_GROUP_BYTES: usize = 16 << 20;

pub struct ParquetWriter {
    schema: SchemaRef,
    writer: ArrowWriter<Vec<u8>>,
}

impl ParquetWriter {
    /// The columns of `schema` are stored under `names`.
    pub fn new(schema: &Schema, names: &[String]) -> io::Result<Self> {
        let field = |(field, name): (&FieldRef, &String)| match stored_type(field.data_type()) {
            Some(data_type) => Ok(Field::new(name, data_type, true)),
            None => Err(io::Error::other(format!(
                "Parquet cannot hold the type of the column `{}`; cast it to text or a number",
                field.name()
            ))),
        };
        let schema =
            Arc::new(Schema::new(schema.fields().iter().zip(names).map(field).collect::<io::Result<Vec<_>>>()?));
        let properties = parquet_format::properties().set_max_row_group_bytes(Some(ROW_GROUP_BYTES)).build();
        let options = ArrowWriterOptions::new().with_properties(properties).with_skip_arrow_metadata(true);
        Ok(Self { writer: ArrowWriter::try_new_with_options(Vec::new(), Arc::clone(&schema), options)?, schema })
    }

    /// Adds rows, and returns the bytes of the file that are ready.
    pub fn write(&mut self, batch: &RecordBatch) -> io::Result<Vec<u8>> {
        let columns = batch.columns().iter().zip(self.schema.fields());
        let columns = columns.map(|(column, field)| arrow::compute::cast(column, field.data_type()));
        let stored = columns
            .collect::<Result<_, _>>()
            .and_then(|columns| RecordBatch::try_new(Arc::clone(&self.schema), columns));
        self.writer.write(&stored.map_err(io::Error::other)?)?;
        Ok(std::mem::take(self.writer.inner_mut()))
    }

    /// Returns the rest of the file.
    pub fn finish(self) -> io::Result<Vec<u8>> {
        Ok(self.writer.into_inner()?)
    }
}

/// The type in which a column is stored, or `None` if Parquet has none for it. Times are stored in
/// microseconds, as in the tables, because Spark refuses nanoseconds and Parquet has no seconds.
fn stored_type(data_type: &DataType) -> Option<DataType> {
    let inner =
        |field: &FieldRef| Some(Arc::new(field.as_ref().clone().with_data_type(stored_type(field.data_type())?)));
    Some(match data_type {
        DataType::Union(..) | DataType::Interval(_) => return None,
        DataType::Timestamp(_, zone) => DataType::Timestamp(TimeUnit::Microsecond, zone.clone()),
        DataType::Time64(_) => DataType::Time64(TimeUnit::Microsecond),
        DataType::List(item) => DataType::List(inner(item)?),
        DataType::LargeList(item) => DataType::LargeList(inner(item)?),
        DataType::FixedSizeList(item, length) => DataType::FixedSizeList(inner(item)?, *length),
        DataType::Map(entry, is_sorted) => DataType::Map(inner(entry)?, *is_sorted),
        DataType::Struct(fields) => DataType::Struct(fields.iter().map(inner).collect::<Option<_>>()?),
        DataType::Dictionary(_, values) => stored_type(values)?,
        other => other.clone(),
    })
}
