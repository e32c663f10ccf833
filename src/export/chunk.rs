//! Encoding the columns of one row group.
//!
//! Parquet's writer looks each value up in its dictionary. A third of a table's columns, such as
//! `file` and `pid`, usually have one value for a whole row group; their pages are written directly.

use std::fs::File;

use arrow::array::{Array, ArrayRef, AsArray, RecordBatch};
use arrow::datatypes::{DataType, Field, Int64Type, SchemaRef};
use bytes::Bytes;
use parquet::arrow::arrow_writer::{ArrowColumnChunk, ArrowColumnWriter, compute_leaves};
use parquet::basic::Encoding;
use parquet::column::page::{CompressedPage, Page, PageWriter};
use parquet::column::writer::ColumnCloseResult;
use parquet::errors::Result;
use parquet::file::metadata::ColumnChunkMetaData;
use parquet::file::writer::{SerializedPageWriter, SerializedRowGroupWriter, TrackedWrite};

const INDEX_BITS: u8 = 1;

/// One leaf column of one row group, ready to be appended.
pub enum Chunk {
    Encoded(ArrowColumnChunk),
    Constant(Bytes, ColumnCloseResult),
}

impl Chunk {
    pub fn append_to(self, group: &mut SerializedRowGroupWriter<'_, File>) -> Result<()> {
        match self {
            Self::Encoded(chunk) => chunk.append_to_row_group(group),
            Self::Constant(pages, close) => group.append_column(&pages, close),
        }
    }
}

/// `writers` has one for each leaf of `schema`, whose fields are all nullable. The file must be
/// compressed with zstd and have no page index.
pub fn encode(schema: &SchemaRef, batches: &[RecordBatch], writers: Vec<ArrowColumnWriter>) -> Result<Vec<Chunk>> {
    let (mut chunks, mut writers) = (Vec::new(), writers.into_iter());
    for (index, field) in schema.fields().iter().enumerate() {
        let arrays: Vec<_> =
            batches.iter().map(|batch| batch.column(index)).filter(|array| !array.is_empty()).collect();
        let leaves = if matches!(field.data_type(), DataType::Map(..)) { 2 } else { 1 };
        let writers = writers.by_ref().take(leaves).collect();
        if let Some(value) = sole_value(&arrays) {
            let rows = arrays.iter().map(|array| array.len()).sum();
            for one_row in write(field, &[&arrays[0].slice(0, 1)], writers)? {
                chunks.push(constant(&one_row.close().metadata, &value, rows)?);
            }
        } else {
            chunks.extend(write(field, &arrays, writers)?.into_iter().map(Chunk::Encoded));
        }
    }
    Ok(chunks)
}

fn write(field: &Field, arrays: &[&ArrayRef], mut writers: Vec<ArrowColumnWriter>) -> Result<Vec<ArrowColumnChunk>> {
    for array in arrays {
        for (leaf, writer) in compute_leaves(field, array)?.iter().zip(&mut writers) {
            writer.write(leaf)?;
        }
    }
    writers.into_iter().map(ArrowColumnWriter::close).collect()
}

/// The value that every row has, in Parquet's plain encoding. Long text is taken to repeat only
/// where its views do.
fn sole_value(arrays: &[&ArrayRef]) -> Option<Vec<u8>> {
    fn same<T: PartialEq>(values: &[T]) -> bool {
        values.iter().all(|value| *value == values[0])
    }
    let of = |array: &&ArrayRef| match array.data_type() {
        _ if array.null_count() > 0 => None,
        DataType::Utf8View => {
            let texts = Some(array.as_string_view()).filter(|texts| same(texts.views()))?;
            Some([&(texts.value(0).len() as u32).to_le_bytes(), texts.value(0).as_bytes()].concat())
        }
        DataType::Int64 => {
            let numbers = array.as_primitive::<Int64Type>().values();
            same(numbers).then(|| numbers[0].to_le_bytes().to_vec())
        }
        _ => None,
    };
    let first = of(arrays.first()?)?;
    arrays[1..].iter().all(|array| of(array).as_ref() == Some(&first)).then_some(first)
}

/// A dictionary of one value, and a page that names it `rows` times. `one_row` is what Parquet's
/// writer made of the first row, and gives the statistics.
fn constant(one_row: &ColumnChunkMetaData, value: &[u8], rows: usize) -> Result<Chunk> {
    let (levels, indexes) = (run(rows, 1), run(rows, 0));
    let data = [&(levels.len() as u32).to_le_bytes()[..], &levels, &[INDEX_BITS], &indexes].concat();
    let compressed = |bytes: &[u8]| zstd::bulk::compress(bytes, 1).map(Bytes::from);
    let dictionary_page =
        Page::DictionaryPage { buf: compressed(value)?, num_values: 1, encoding: Encoding::PLAIN, is_sorted: false };
    let data_page = Page::DataPage {
        buf: compressed(&data)?,
        num_values: rows.try_into()?,
        encoding: Encoding::RLE_DICTIONARY,
        def_level_encoding: Encoding::RLE,
        rep_level_encoding: Encoding::RLE,
        statistics: None,
    };
    let mut sink = TrackedWrite::new(Vec::new());
    let mut pages = SerializedPageWriter::new(&mut sink);
    let dictionary = pages.write_page(CompressedPage::new(dictionary_page, value.len()))?;
    let data = pages.write_page(CompressedPage::new(data_page, data.len()))?;
    let bytes = Bytes::from(sink.into_inner()?);

    let mut metadata = ColumnChunkMetaData::builder(one_row.column_descr_ptr())
        .set_compression(one_row.compression())
        .set_encodings(vec![Encoding::PLAIN, Encoding::RLE, Encoding::RLE_DICTIONARY])
        .set_num_values(rows as i64)
        .set_total_compressed_size(bytes.len() as i64)
        .set_total_uncompressed_size((dictionary.uncompressed_size + data.uncompressed_size) as i64)
        .set_dictionary_page_offset(Some(0))
        .set_data_page_offset(data.offset as i64);
    if let Some(statistics) = one_row.statistics() {
        metadata = metadata.set_statistics(statistics.clone());
    }
    Ok(Chunk::Constant(bytes, closed(metadata.build()?, rows)))
}

/// For a chunk that is appended as it stands.
pub fn closed(metadata: ColumnChunkMetaData, rows: usize) -> ColumnCloseResult {
    ColumnCloseResult {
        bytes_written: metadata.compressed_size() as u64,
        rows_written: rows as u64,
        metadata,
        bloom_filter: None,
        column_index: None,
        offset_index: None,
    }
}

/// `count` times a value of one bit, in Parquet's run-length encoding: twice the count as a varint.
fn run(count: usize, bit: u8) -> Vec<u8> {
    let (mut bytes, mut header) = (Vec::new(), count << 1);
    while header >= 0x80 {
        bytes.push(header as u8 | 0x80);
        header >>= 7;
    }
    bytes.extend([header as u8, bit]);
    bytes
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use arrow::array::{Int64Array, StringViewArray};
    use parquet::arrow::ArrowWriter;
    use parquet::arrow::arrow_reader::ParquetRecordBatchReader;

    use super::*;

    fn batch(rows: usize, text: Option<&str>, number: i64) -> RecordBatch {
        let mut texts = arrow::array::StringViewBuilder::new();
        match text {
            Some(text) => texts.try_append_value_n(text, rows).unwrap(),
            None => texts.extend(StringViewArray::new_null(rows).iter()),
        }
        let numbers: ArrayRef = Arc::new(Int64Array::from_value(number, rows));
        RecordBatch::try_from_iter_with_nullable([("t", Arc::new(texts.finish()) as _, true), ("n", numbers, true)])
            .unwrap()
    }

    #[test]
    fn columns_read_back_the_same_whether_or_not_they_are_constant() {
        let (long, other) = (Some("a text that is not inline"), Some("a text that is NOT inline"));
        for (batches, constants) in [
            (vec![batch(1, Some(""), 0)], 2),
            (vec![batch(64, long, -1), batch(0, None, 5)], 2),
            (vec![batch(9000, long, 7), batch(9000, long, 7)], 2),
            (vec![batch(3, long, 7), batch(3, other, 7)], 1),
            (vec![batch(3, long, 7), batch(3, None, 8)], 0),
        ] {
            let (schema, file) = (batches[0].schema(), tempfile::tempfile().unwrap());
            let properties = crate::export::format::properties().build();
            let writer = ArrowWriter::try_new(file, Arc::clone(&schema), Some(properties)).unwrap();
            let (mut writer, factory) = writer.into_serialized_writer().unwrap();
            let chunks = encode(&schema, &batches, factory.create_column_writers(0).unwrap()).unwrap();
            assert_eq!(chunks.iter().filter(|chunk| matches!(chunk, Chunk::Constant(..))).count(), constants);
            let mut group = writer.next_row_group().unwrap();
            chunks.into_iter().for_each(|chunk| chunk.append_to(&mut group).unwrap());
            group.close().unwrap();
            let mut read = ParquetRecordBatchReader::try_new(writer.into_inner().unwrap(), 20_000).unwrap();
            assert_eq!(read.next().unwrap().unwrap(), arrow::compute::concat_batches(&schema, &batches).unwrap());
        }
    }
}
