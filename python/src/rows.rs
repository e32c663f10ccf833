//! The rows of a result, which other libraries take through the Arrow PyCapsule interface.

use klogq::datafusion::arrow::array::{Array, RecordBatch, RecordBatchIterator};
use klogq::datafusion::arrow::datatypes::SchemaRef;
use klogq::datafusion::arrow::error::ArrowError;
use klogq::datafusion::arrow::ffi_stream::FFI_ArrowArrayStream;
use klogq::datafusion::arrow::util::display::array_value_to_string;
use pyo3::prelude::*;
use pyo3::types::PyCapsule;

use crate::runtime::{Error, exception};

#[pyclass(frozen, module = "klogq._native")]
pub struct Rows {
    pub schema: SchemaRef,
    pub batches: Vec<RecordBatch>,
}

#[pymethods]
impl Rows {
    fn __len__(&self) -> usize {
        self.batches.iter().map(RecordBatch::num_rows).sum()
    }

    /// The name of each column, and whether it holds numbers.
    fn columns(&self) -> Vec<(String, bool)> {
        self.schema.fields().iter().map(|field| (field.name().clone(), field.data_type().is_numeric())).collect()
    }

    /// The first `count` rows as text.
    fn head(&self, count: usize) -> PyResult<Vec<Vec<Option<String>>>> {
        let rows = self.batches.iter().flat_map(|batch| (0..batch.num_rows()).map(move |row| (batch, row)));
        let cell = |column: &dyn Array, row| {
            let is_null = column.slice(row, 1).logical_null_count() > 0;
            (!is_null).then(|| array_value_to_string(column, row)).transpose()
        };
        let cells = |(batch, row): (&RecordBatch, _)| batch.columns().iter().map(|column| cell(column, row)).collect();
        let head: Result<_, ArrowError> = rows.take(count).map(cells).collect();
        head.map_err(|error| Error::new_err(error.to_string()))
    }

    /// The rows as the series of a chart, in JSON.
    fn chart(&self) -> PyResult<String> {
        let chart = klogq::Chart::of(&self.schema, &self.batches).map_err(exception)?;
        serde_json::to_string(&chart).map_err(|error| Error::new_err(error.to_string()))
    }

    /// A new stream of all the rows, which shares their buffers.
    fn stream<'py>(&self, python: Python<'py>) -> PyResult<Bound<'py, PyCapsule>> {
        let reader = RecordBatchIterator::new(self.batches.clone().into_iter().map(Ok), self.schema.clone());
        PyCapsule::new_with_value(python, FFI_ArrowArrayStream::new(Box::new(reader)), c"arrow_array_stream")
    }
}
