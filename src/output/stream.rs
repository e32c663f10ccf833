//! Writing one result, batch by batch, in any format.

use std::io::{self, Write};

use arrow::array::RecordBatch;
use arrow::datatypes::SchemaRef;

use super::cell::Cells;
use super::formulas::is_formula;
use super::parquet::ParquetWriter;
use super::table::{TableOptions, TableWriter};
use super::{Chart, Format, escape};

pub struct Printer<'a> {
    out: &'a mut (dyn Write + Send),
    kind: Kind,
    rows: usize,
    /// Whether CSV and TSV leave formulas as they are.
    is_exact: bool,
    /// Whether a terminal will show it.
    is_shown: bool,
}

enum Kind {
    Table(Box<TableWriter>),
    Delimited(u8),
    /// `keys` has the name of each column as a JSON string.
    Json {
        keys: Vec<String>,
        is_array: bool,
    },
    Markdown,
    Chart(Box<Chart>, TableOptions),
    Parquet(Box<ParquetWriter>),
}

impl<'a> Printer<'a> {
    /// Writes the header.
    pub fn new(
        out: &'a mut (dyn Write + Send),
        schema: &SchemaRef,
        format: Format,
        table: TableOptions,
        is_exact: bool,
    ) -> io::Result<Self> {
        let names = distinct_names(schema);
        let kind = match format {
            Format::Table => Kind::Table(Box::new(TableWriter::new(schema, table))),
            Format::Csv => Kind::Delimited(b','),
            Format::Tsv => Kind::Delimited(b'\t'),
            Format::Json | Format::Jsonl => Kind::Json {
                keys: names.iter().map(|name| serde_json::Value::from(name.as_str()).to_string()).collect(),
                is_array: format == Format::Json,
            },
            Format::Markdown => Kind::Markdown,
            Format::Chart => Kind::Chart(Box::new(Chart::new(schema).map_err(io::Error::other)?), table),
            Format::Parquet => Kind::Parquet(Box::new(ParquetWriter::new(schema, &names)?)),
        };
        let mut printer = Self { out, kind, rows: 0, is_exact, is_shown: table.reaches_terminal };
        let mut header = Vec::new();
        match printer.kind {
            Kind::Delimited(delimiter) => {
                let guarded = |name: &String| {
                    if is_formula(name) && !is_exact { format!("'{name}") } else { name.clone() }
                };
                delimited(delimiter, &mut header)
                    .write_record(schema.fields().iter().map(|field| guarded(field.name())))?;
            }
            Kind::Markdown => {
                let rules =
                    schema.fields().iter().map(|field| if field.data_type().is_numeric() { "--:|" } else { "---|" });
                let names: Vec<_> = schema.fields().iter().map(|field| escape::markdown(field.name())).collect();
                writeln!(header, "| {} |\n|{}", names.join(" | "), rules.collect::<String>())?;
            }
            _ => {}
        }
        printer.emit(&header)?;
        Ok(printer)
    }

    pub fn write(&mut self, batch: &RecordBatch) -> io::Result<()> {
        let columns = Cells::of_batch(batch).map_err(io::Error::other)?;
        let mut bytes = Vec::new();
        let mut text = String::new();
        match &mut self.kind {
            Kind::Table(table) => return table.write(batch, &columns, self.out),
            Kind::Chart(chart, _) => return chart.add(batch).map_err(io::Error::other),
            Kind::Parquet(writer) => return self.out.write_all(&writer.write(batch)?),
            Kind::Delimited(delimiter) => {
                let mut writer = delimited(*delimiter, &mut bytes);
                for row in 0..batch.num_rows() {
                    for cells in &columns {
                        text.clear();
                        if !cells.is_null(row) {
                            cells.write_text(row, &mut text);
                        }
                        if !self.is_exact && is_formula(&text) && !cells.is_number(row) {
                            text.insert(0, '\'');
                        }
                        writer.write_field(&text)?;
                    }
                    writer.write_record(None::<&[u8]>)?;
                }
                writer.flush()?;
            }
            Kind::Json { keys, is_array } => {
                for row in 0..batch.num_rows() {
                    bytes.extend_from_slice(if !*is_array {
                        b"{"
                    } else if self.rows + row == 0 {
                        b"[\n{"
                    } else {
                        b",\n{"
                    });
                    for (index, (key, cells)) in keys.iter().zip(&columns).enumerate() {
                        write!(bytes, "{}{key}:", if index == 0 { "" } else { "," })?;
                        serde_json::to_writer(&mut bytes, &cells.json(row))?;
                    }
                    bytes.extend_from_slice(if *is_array { b"}" } else { b"}\n" });
                }
            }
            Kind::Markdown => {
                for row in 0..batch.num_rows() {
                    let cell = |cells: &Cells<'_>| {
                        if cells.is_null(row) { String::new() } else { escape::markdown(&cells.text(row)) }
                    };
                    writeln!(bytes, "| {} |", columns.iter().map(cell).collect::<Vec<_>>().join(" | "))?;
                }
            }
        }
        self.rows += batch.num_rows();
        self.emit(&bytes)
    }

    /// Writes out every row so far, even of a table that would wait for more to measure its columns.
    pub fn flush(&mut self) -> io::Result<()> {
        if let Kind::Table(table) = &mut self.kind {
            table.write_waiting(self.out)?;
        }
        self.out.flush()
    }

    pub fn finish(self) -> io::Result<()> {
        match self.kind {
            Kind::Table(table) => table.finish(self.out)?,
            Kind::Chart(chart, options) => self.out.write_all(chart.draw(options).as_bytes())?,
            Kind::Json { is_array: true, .. } => self.out.write_all(if self.rows == 0 { b"[]\n" } else { b"\n]\n" })?,
            Kind::Parquet(writer) => self.out.write_all(&writer.finish()?)?,
            Kind::Json { .. } | Kind::Delimited(_) | Kind::Markdown => {}
        }
        self.out.flush()
    }

    fn emit(&mut self, bytes: &[u8]) -> io::Result<()> {
        if self.is_shown {
            self.out.write_all(escape::data(&String::from_utf8_lossy(bytes)).as_bytes())
        } else {
            self.out.write_all(bytes)
        }
    }
}

fn delimited(delimiter: u8, out: &mut Vec<u8>) -> csv::Writer<&mut Vec<u8>> {
    csv::WriterBuilder::new().delimiter(delimiter).from_writer(out)
}

/// A join can give two columns one name, and a reader of JSON or Parquet would keep only one.
fn distinct_names(schema: &SchemaRef) -> Vec<String> {
    let mut names: Vec<String> = Vec::new();
    for name in schema.fields().iter().map(|field| field.name()) {
        let is_taken =
            |candidate: &String| names.contains(candidate) || candidate != name && schema.index_of(candidate).is_ok();
        let mut candidates = std::iter::once(name.clone()).chain((2..).map(|number| format!("{name}_{number}")));
        names.extend(candidates.find(|candidate| !is_taken(candidate)));
    }
    names
}
