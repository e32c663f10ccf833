//! One or more CSV files as a table. They are read whole for their types, and again for each scan.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use async_trait::async_trait;
use datafusion::arrow::array::{RecordBatch, RecordBatchOptions, StringViewBuilder};
use datafusion::arrow::datatypes::{Field, Schema, SchemaRef};
use datafusion::catalog::{Session, TableProvider};
use datafusion::datasource::memory::MemorySourceConfig;
use datafusion::error::DataFusionError;
use datafusion::logical_expr::{Expr, TableType};
use datafusion::physical_plan::ExecutionPlan;

use super::csv_layout::Rows;
use super::csv_types::{Kind, Survey};
use crate::error::{Error, Result, task_failed};
use crate::monitor::{Level, Monitor};

const SHOWN_BYTES_MAX: usize = 40;

#[derive(Clone, Debug)]
pub struct CsvTable {
    files: Vec<PathBuf>,
    /// Files are matched by the names of their columns, and a column that a file lacks is NULL.
    columns: Vec<(String, Kind)>,
}

impl CsvTable {
    /// Takes a file, a glob, or a directory of `.csv` files. Returns `None` if that names no file.
    pub async fn open(path: &str, monitor: &Arc<Monitor>) -> Result<Option<Self>> {
        let pattern = match Path::new(path) {
            directory if directory.is_dir() => format!("{}/**/*.csv", glob::Pattern::escape(path)),
            file if file.exists() => glob::Pattern::escape(path),
            _ => path.to_owned(),
        };
        let files: Vec<_> =
            glob::glob(&pattern).into_iter().flatten().flatten().filter(|file| file.is_file()).collect();
        let monitor = Arc::clone(monitor);
        let survey = move || (!files.is_empty()).then(|| Self::survey(files, &monitor)).transpose();
        tokio::task::spawn_blocking(survey).await.map_err(task_failed)?
    }

    fn survey(files: Vec<PathBuf>, monitor: &Monitor) -> Result<Self> {
        let mut columns = Vec::<(String, Kind)>::new();
        for file in &files {
            let rows = Rows::open(file)?;
            if let Some(line) = rows.line_below_title {
                let message = format!(
                    "{}: line {line} is taken for the header, and the text above it is left out",
                    file.display()
                );
                monitor.advise(Level::Warning, message);
            }
            let (header, delimiter) = (rows.header.clone(), rows.delimiter);
            let mut surveys = vec![Survey::default(); header.len()];
            rows.each(|row| {
                let line = row.position().map_or(0, csv::Position::line);
                surveys.iter_mut().zip(row).for_each(|(survey, cell)| survey.add(cell, line, delimiter));
                Ok(())
            })?;
            for ((name, survey), given) in names(&header).into_iter().zip(surveys).zip(&header) {
                if let Some((cell, line)) = survey.spoiler() {
                    let cell = &cell[..cell.floor_char_boundary(SHOWN_BYTES_MAX)];
                    let message = format!(
                        "{}:{line}: `{name}` is read as text, since `{cell}` is not plainly a number or a time",
                        file.display()
                    );
                    monitor.advise(Level::Warning, message);
                }
                let kind = survey.kind;
                match columns.iter_mut().find(|(known, _)| *known == name) {
                    Some((_, known)) => *known = known.and(kind),
                    // A delimiter at the end of each line makes no column.
                    None if given.is_empty() && kind == Kind::Empty => {}
                    None => columns.push((name, kind)),
                }
            }
        }
        Ok(Self { files, columns })
    }

    fn read(&self, batch_rows: usize) -> Result<Vec<RecordBatch>> {
        let mut batches = Vec::new();
        for file in &self.files {
            let rows = Rows::open(file)?;
            let names = names(&rows.header);
            let places: Vec<_> =
                self.columns.iter().map(|(name, _)| names.iter().position(|own| own == name)).collect();
            let mut builders: Vec<_> = places.iter().map(|_| StringViewBuilder::new()).collect();
            let mut finish = |builders: &mut [StringViewBuilder], count| {
                let columns =
                    builders.iter_mut().zip(&self.columns).map(|(cells, (_, kind))| kind.convert(cells.finish()));
                let options = RecordBatchOptions::new().with_row_count(Some(count));
                let batch = columns
                    .collect::<Result<_, _>>()
                    .and_then(|columns| RecordBatch::try_new_with_options(self.schema(), columns, &options));
                batch
                    .map(|batch| batches.push(batch))
                    .map_err(|error| Error::new(format!("{}: {error}", file.display())))
            };
            let mut count = 0;
            rows.each(|row| {
                for (builder, place) in builders.iter_mut().zip(&places) {
                    builder.append_option(place.map(|place| &row[place]).filter(|cell| !cell.is_empty()));
                }
                count += 1;
                if count == batch_rows { finish(&mut builders, std::mem::take(&mut count)) } else { Ok(()) }
            })?;
            finish(&mut builders, count)?;
        }
        Ok(batches)
    }
}

/// A column with no name is named for its position, and a repeated name gets a number, as in DuckDB.
fn names(header: &[String]) -> Vec<String> {
    let mut uses = foldhash::HashMap::<&str, usize>::default();
    let mut names = Vec::with_capacity(header.len());
    for (position, given) in header.iter().enumerate() {
        names.push(match *uses.entry(given).and_modify(|earlier| *earlier += 1).or_insert(0) {
            _ if given.is_empty() => format!("column{position}"),
            0 => given.clone(),
            earlier => format!("{given}_{earlier}"),
        });
    }
    names
}

#[async_trait]
impl TableProvider for CsvTable {
    fn schema(&self) -> SchemaRef {
        let fields = self.columns.iter().map(|(name, kind)| Field::new(name, kind.data_type(), true));
        Arc::new(Schema::new(fields.collect::<Vec<_>>()))
    }

    fn table_type(&self) -> TableType {
        TableType::Base
    }

    /// The rows are held in the plan, so workers get them without reading the file.
    async fn scan(
        &self,
        state: &dyn Session,
        projection: Option<&Vec<usize>>,
        _: &[Expr],
        _: Option<usize>,
    ) -> Result<Arc<dyn ExecutionPlan>, DataFusionError> {
        let mut wanted = self.clone();
        if let Some(projection) = projection {
            wanted.columns = projection.iter().map(|&index| self.columns[index].clone()).collect();
        }
        let (schema, batch_rows) = (wanted.schema(), state.config().batch_size());
        let batches = tokio::task::spawn_blocking(move || wanted.read(batch_rows)).await.map_err(task_failed)??;
        Ok(MemorySourceConfig::try_new_exec(&[batches], schema, None)?)
    }
}
