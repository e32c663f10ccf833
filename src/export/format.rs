//! How klogq's Parquet files are encoded, and what their metadata says.

use std::collections::HashMap;
use std::io::{self, Write};
use std::sync::Arc;

use arrow::datatypes::{DataType, Field, Schema, SchemaRef};
use parquet::arrow::arrow_writer::ArrowWriterOptions;
use parquet::arrow::{ArrowWriter, add_encoded_arrow_schema_to_metadata};
use parquet::basic::{Compression, Encoding, ZstdLevel};
use parquet::errors::ParquetError;
use parquet::file::metadata::KeyValue;
use parquet::file::properties::{EnabledStatistics, WriterProperties, WriterPropertiesBuilder};

use crate::input::ExportInfo;
use crate::tables::Table;

/// A result is buffered a row group at a time.
const RESULT_ROW_GROUP_BYTES: usize = 16 << 20;

pub fn file_name(table: &str) -> String {
    format!("{table}.parquet")
}

pub fn properties() -> WriterPropertiesBuilder {
    WriterProperties::builder()
        .set_compression(Compression::ZSTD(ZstdLevel::default()))
        .set_created_by(concat!("klogq ", env!("CARGO_PKG_VERSION")).to_owned())
        .set_statistics_enabled(EnabledStatistics::Chunk)
        .set_offset_index_disabled(true)
}

pub fn schema(table: &Table) -> SchemaRef {
    Arc::new(Schema::new(
        table
            .visible_columns()
            .map(|column| Field::new(column.name, column.data_type.clone(), true))
            .collect::<Vec<_>>(),
    ))
}

/// A writer for one table of an export.
pub fn table_writer<W: Write + Send>(out: W, table: &Table, info: &ExportInfo) -> Result<ArrowWriter<W>, ParquetError> {
    let descriptions: serde_json::Map<_, _> =
        table.visible_columns().map(|column| (column.name.to_owned(), column.description.into())).collect();
    let own = [
        ("klogq.description", table.description.to_owned()),
        ("klogq.columns", serde_json::Value::from(descriptions).to_string()),
    ];
    let metadata = info.to_metadata().into_iter().chain(own.map(|(key, value)| KeyValue::new(key.to_owned(), value)));
    let mut properties = properties()
        .set_key_value_metadata(Some(metadata.collect()))
        .set_statistics_enabled(EnabledStatistics::None)
        .set_write_batch_size(8192)
        .set_data_page_row_count_limit(usize::MAX);
    for column in table.visible_columns() {
        let path = || column.name.into();
        if matches!(column.data_type, DataType::Timestamp(..)) || matches!(column.name, "record_id" | "line") {
            properties = properties
                .set_column_dictionary_enabled(path(), false)
                .set_column_encoding(path(), Encoding::DELTA_BINARY_PACKED);
        } else if matches!(column.name, "raw" | "audit_id" | "trace_id") {
            properties = properties.set_column_dictionary_enabled(path(), false);
        }
        // Only what follows file order is worth a least and a greatest, which for text are dear.
        if column.data_type.is_numeric() || column.data_type.is_temporal() || column.name == "file" {
            properties = properties.set_column_statistics_enabled(path(), EnabledStatistics::Chunk);
        }
    }
    // Readers are told of plain strings, since not all of them know Arrow's views.
    let described = table.visible_columns().map(|column| {
        let data_type = if column.data_type == DataType::Utf8View { DataType::Utf8 } else { column.data_type.clone() };
        Field::new(column.name, data_type, true)
            .with_metadata(HashMap::from([("description".to_owned(), column.description.to_owned())]))
    });
    let mut properties = properties.build();
    add_encoded_arrow_schema_to_metadata(&Schema::new(described.collect::<Vec<_>>()), &mut properties);
    ArrowWriter::try_new_with_options(
        out,
        schema(table),
        ArrowWriterOptions::new().with_properties(properties).with_skip_arrow_metadata(true),
    )
}

/// A writer for the result of a query, with its columns under `names`.
pub fn result_writer(schema: &SchemaRef, names: &[String]) -> io::Result<ArrowWriter<Vec<u8>>> {
    fn is_storable(data_type: &DataType) -> bool {
        match data_type {
            DataType::Union(..) | DataType::Interval(_) => false,
            DataType::List(item)
            | DataType::LargeList(item)
            | DataType::FixedSizeList(item, _)
            | DataType::Map(item, _) => is_storable(item.data_type()),
            DataType::Struct(fields) => fields.iter().all(|field| is_storable(field.data_type())),
            DataType::Dictionary(_, values) => is_storable(values),
            _ => true,
        }
    }
    if let Some(field) = schema.fields().iter().find(|field| !is_storable(field.data_type())) {
        return Err(io::Error::other(format!(
            "Parquet cannot hold the type of the column `{}`; cast it to text or a number",
            field.name()
        )));
    }
    let fields = schema
        .fields()
        .iter()
        .zip(names)
        .map(|(field, name)| field.as_ref().clone().with_name(name).with_nullable(true));
    let schema = Schema::new(fields.collect::<Vec<_>>());
    let properties = properties().set_max_row_group_bytes(Some(RESULT_ROW_GROUP_BYTES)).build();
    let options = ArrowWriterOptions::new().with_properties(properties).with_skip_arrow_metadata(true);
    Ok(ArrowWriter::try_new_with_options(Vec::new(), Arc::new(schema), options)?)
}
