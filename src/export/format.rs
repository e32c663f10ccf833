//! How the tables of an export are encoded, and what their metadata says.

use std::collections::HashMap;
use std::io::Write;
use std::sync::Arc;

use arrow::datatypes::{DataType, Field, Schema, SchemaRef};
use parquet::arrow::arrow_writer::ArrowWriterOptions;
use parquet::arrow::{ArrowWriter, add_encoded_arrow_schema_to_metadata};
use parquet::basic::Encoding;
use parquet::errors::ParquetError;
use parquet::file::metadata::KeyValue;
use parquet::file::properties::EnabledStatistics;

use crate::error::Error;
use crate::input::ExportInfo;
use crate::parquet_format;
use crate::tables::Table;

pub fn file_name(table: &str) -> String {
    format!("{table}.parquet")
}

/// Fails if the export that is at `place` has tables that `new` lacks. They could not stay beside the
/// new ones, which may be of other logs, and they may be the only copy of their rows.
pub fn check_replaces_all<'a>(
    place: &str,
    earlier: impl Iterator<Item = &'a str>,
    new: &ExportInfo,
) -> Result<(), Error> {
    let lost: Vec<_> = earlier.filter(|table| !new.tables.iter().any(|name| name == table)).collect();
    if lost.is_empty() {
        return Ok(());
    }
    Err(Error::new(format!(
        "{place}: not written, since the export there would lose {}. Leave out --tables to replace all of it, \
         choose another place, or delete that export first",
        lost.join(", ")
    )))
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
        table.visible_columns().map(|column| (column.name.to_owned(), column.help().into())).collect();
    let own = [
        ("klogq.description", table.description.to_owned()),
        ("klogq.columns", serde_json::Value::from(descriptions).to_string()),
    ];
    let metadata = info.to_metadata().into_iter().chain(own.map(|(key, value)| KeyValue::new(key.to_owned(), value)));
    let mut properties = parquet_format::properties()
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
        // Statistics on text are slow to compute, and of the text columns only `file` follows file order.
        if column.data_type.is_numeric() || column.data_type.is_temporal() || column.name == "file" {
            properties = properties.set_column_statistics_enabled(path(), EnabledStatistics::Chunk);
        }
    }
    // The stored Arrow schema says plain strings, since not every reader supports string views.
    let described = table.visible_columns().map(|column| {
        let data_type = if column.data_type == DataType::Utf8View { DataType::Utf8 } else { column.data_type.clone() };
        Field::new(column.name, data_type, true)
            .with_metadata(HashMap::from([("description".to_owned(), column.help())]))
    });
    let mut properties = properties.build();
    add_encoded_arrow_schema_to_metadata(&Schema::new(described.collect::<Vec<_>>()), &mut properties);
    ArrowWriter::try_new_with_options(
        out,
        schema(table),
        ArrowWriterOptions::new().with_properties(properties).with_skip_arrow_metadata(true),
    )
}
