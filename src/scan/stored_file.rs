//! Reading one Parquet file of an export with DataFusion's reader, which prunes by statistics.

use std::ops::Range;
use std::sync::Arc;

use bytes::Bytes;
use datafusion::common::Result;
use datafusion::datasource::listing::PartitionedFile;
use datafusion::datasource::physical_plan::{FileScanConfigBuilder, ParquetFileReaderFactory, ParquetSource};
use datafusion::datasource::source::DataSourceExec;
use datafusion::execution::object_store::ObjectStoreUrl;
use datafusion::physical_plan::ExecutionPlan;
use datafusion::physical_plan::metrics::ExecutionPlanMetricsSet;
use futures::FutureExt;
use futures::future::BoxFuture;
use parquet::arrow::arrow_reader::ArrowReaderOptions;
use parquet::arrow::async_reader::AsyncFileReader;
use parquet::errors::ParquetError;
use parquet::file::metadata::{ParquetMetaData, ParquetMetaDataReader};

use super::source::by_record_id;
use crate::error::{Context, Error};
use crate::input::{OpenTable, StoredTable};
use crate::tables::Table;

/// Plans a scan of these columns. A column that the file lacks reads as NULL.
pub fn scan(stored: &StoredTable, table: &Table, columns: Vec<usize>) -> Result<Arc<dyn ExecutionPlan>> {
    let part = &stored.file;
    let file = OpenFile { name: part.name.clone(), length: part.bytes, table: stored.open().about(&part.name)? };
    let source = ParquetSource::new(Arc::clone(&table.schema)).with_parquet_file_reader_factory(Arc::new(file));
    let config = FileScanConfigBuilder::new(ObjectStoreUrl::local_filesystem(), Arc::new(source))
        .with_file(PartitionedFile::new(table.name, part.bytes))
        .with_projection_indices(Some(columns))?
        .with_output_ordering(by_record_id(&table.schema).filter(|_| table.has_file_order()).into_iter().collect());
    Ok(DataSourceExec::from_data_source(config.build()))
}

/// A file that was opened when the statement was planned. DataFusion would open it by its path for
/// each read, and so would mix two exports if the directory were replaced during the query.
#[derive(Clone, Debug)]
struct OpenFile {
    name: String,
    length: u64,
    table: OpenTable,
}

impl ParquetFileReaderFactory for OpenFile {
    fn create_reader(
        &self,
        _: usize,
        _: PartitionedFile,
        _: Option<usize>,
        _: &ExecutionPlanMetricsSet,
    ) -> Result<Box<dyn AsyncFileReader + Send>> {
        Ok(Box::new(self.clone()))
    }
}

impl AsyncFileReader for OpenFile {
    fn get_bytes(&mut self, range: Range<u64>) -> BoxFuture<'_, Result<Bytes, ParquetError>> {
        let bytes = self.table.read(range).map_err(|error| Error::io(&self.name, &error));
        std::future::ready(bytes.map(Bytes::from).map_err(|error| ParquetError::External(Box::new(error)))).boxed()
    }

    fn get_metadata<'a>(
        &'a mut self,
        options: Option<&'a ArrowReaderOptions>,
    ) -> BoxFuture<'a, Result<Arc<ParquetMetaData>, ParquetError>> {
        let length = self.length;
        let reader = ParquetMetaDataReader::new().with_arrow_reader_options(options);
        async move { reader.load_and_finish(self, length).await.map(Arc::new) }.boxed()
    }
}
