//! The shared table `messages`: the records that contain a text that some check asks for.
//!
//! A sick server repeats one error thousands of times a second. Records of a stream that differ
//! only in their digits are therefore kept as one row for every few seconds.

use std::borrow::Cow;
use std::sync::Arc;

use datafusion::arrow::array::{ArrayRef, Int64Array, RecordBatch, StringViewBuilder, TimestampMicrosecondArray};
use datafusion::error::DataFusionError;
use datafusion::functions::expr_fn::contains;
use datafusion::logical_expr::{Expr, col, lit};
use datafusion::physical_plan::ExecutionPlan;
use datafusion::physical_planner::DefaultPhysicalPlanner;
use foldhash::HashMap;

use super::columns::{Columns, arrow_failed, text_at, value_at};
use super::interner::Interner;
use crate::engine::Engine;
use crate::error::Result;
use crate::klog::time::{Micros, SECOND};
use crate::read::Texts;

const COLUMNS: [&str; 7] = ["record_id", "run", "stream", "ts", "severity", "format", "raw"];
/// How long repeats of a message are added to the same row.
const ROW_SPAN: Micros = 5 * SECOND;
/// A longer text loses its middle, since the innermost error is at its end.
const TEXT_BYTES_MAX: usize = 2000;

/// Plans a scan of `lines` that skips most records with none of `texts`, and keeps all fatal ones.
///
/// This goes to the table directly. In SQL, DataFusion would test each of the hundreds of texts
/// again on every row that passed.
pub async fn plan_scan(engine: &Engine, texts: &[&str]) -> Result<Arc<dyn ExecutionPlan>, DataFusionError> {
    // A quote may be escaped in the record, so the search is for the longest part without one.
    let parts = texts.iter().filter_map(|text| text.split('"').max_by_key(|part| part.len()));
    let mut tests: Vec<_> = parts.map(|part| contains(col("raw"), lit(part))).collect();
    tests.push(col("severity").eq(lit("FATAL")));
    let lines = engine.context.table_provider("lines").await?;
    let projection = COLUMNS.iter().map(|name| lines.schema().index_of(name)).collect::<Result<Vec<_>, _>>()?;
    let mut state = engine.context.state();
    // One partition gives the records in file order, and still reads with every thread.
    state.config_mut().options_mut().execution.target_partitions = 1;
    let scan =
        lines.scan(&state, Some(&projection), &[col("format").not_eq(lit("audit")), any_of(&tests)], None).await?;
    // The optimiser is what merges the rows of several inputs.
    DefaultPhysicalPlanner::default().optimize_physical_plan(scan, &state, |_, _| {})
}

/// Joins `tests` with OR as a balanced tree, whose depth stays small.
fn any_of(tests: &[Expr]) -> Expr {
    match tests {
        [] => lit(false),
        [only] => only.clone(),
        _ => {
            let (left, right) = tests.split_at(tests.len() / 2);
            any_of(left).or(any_of(right))
        }
    }
}

struct Row {
    stream: usize,
    record_id: i64,
    times: Option<(Micros, Micros)>,
    records: i64,
    text: Arc<str>,
}

struct Stream {
    run: String,
    name: String,
    /// The interval of length [`ROW_SPAN`] that the stream's latest record is in.
    interval: Option<Micros>,
    /// The rows of that interval, by their text [`without_numbers`].
    open_rows: HashMap<Vec<u8>, usize>,
}

/// Builds `messages` from the batches of [`plan_scan`].
pub struct Messages {
    wanted: Texts,
    streams: Vec<Stream>,
    stream_numbers: HashMap<String, usize>,
    texts: Interner,
    rows: Vec<Row>,
}

impl Messages {
    pub fn new(texts: &[&str]) -> Self {
        Self {
            wanted: Texts::new(texts.iter().map(|text| (*text).to_owned()).collect()),
            streams: Vec::new(),
            stream_numbers: HashMap::default(),
            texts: Interner::default(),
            rows: Vec::new(),
        }
    }

    pub fn add(&mut self, batch: &RecordBatch) -> Result<()> {
        let columns = Columns(batch);
        let record_ids = columns.integer("record_id")?;
        let runs = columns.text("run")?;
        let streams = columns.text("stream")?;
        let times = columns.time("ts")?;
        let severities = columns.text("severity")?;
        let formats = columns.text("format")?;
        let raws = columns.text("raw")?;
        for row in (0..batch.num_rows()).filter(|&row| formats.value(row) != "audit") {
            let text = text_of(raws.value(row), formats.value(row), text_at(&severities, row));
            if self.wanted.search(text.as_bytes()).next_from(0).is_some() {
                let stream = self.stream_number(runs.value(row), streams.value(row));
                self.add_record(stream, record_ids.value(row), value_at(&times, row), &without_middle(&text));
            }
        }
        Ok(())
    }

    fn stream_number(&mut self, run: &str, name: &str) -> usize {
        if let Some(&number) = self.stream_numbers.get(name) {
            return number;
        }
        self.stream_numbers.insert(name.to_owned(), self.streams.len());
        self.streams.push(Stream {
            run: run.to_owned(),
            name: name.to_owned(),
            interval: None,
            open_rows: HashMap::default(),
        });
        self.streams.len() - 1
    }

    fn add_record(&mut self, number: usize, record_id: i64, time: Option<Micros>, text: &str) {
        let stream = &mut self.streams[number];
        let interval = time.map(|time| time.div_euclid(ROW_SPAN));
        if interval != stream.interval {
            stream.interval = interval;
            stream.open_rows.clear();
        }
        let key = without_numbers(text);
        let index = *stream.open_rows.entry(key).or_insert_with(|| {
            let times = time.map(|time| (time, time));
            self.rows.push(Row { stream: number, record_id, times, records: 0, text: self.texts.get(text) });
            self.rows.len() - 1
        });
        let row = &mut self.rows[index];
        row.records += 1;
        row.times = row.times.zip(time).map(|((start, end), time)| (start.min(time), end.max(time)));
    }

    pub fn finish(mut self) -> Result<RecordBatch> {
        self.date_untimed_rows();
        let rows = &self.rows;
        let times = |pick: fn((Micros, Micros)) -> Micros| -> ArrayRef {
            let times: TimestampMicrosecondArray = rows.iter().map(|row| row.times.map(pick)).collect();
            Arc::new(times.with_timezone("UTC"))
        };
        let columns = [
            ("run", texts(rows.iter().map(|row| &*self.streams[row.stream].run))),
            ("stream", texts(rows.iter().map(|row| &*self.streams[row.stream].name))),
            ("record_id", Arc::new(Int64Array::from_iter_values(rows.iter().map(|row| row.record_id)))),
            ("start_ts", times(|(start, _)| start)),
            ("end_ts", times(|(_, end)| end)),
            ("records", Arc::new(Int64Array::from_iter_values(rows.iter().map(|row| row.records)))),
            ("text", texts(rows.iter().map(|row| &*row.text))),
        ];
        RecordBatch::try_from_iter_with_nullable(columns.map(|(name, column)| (name, column, true)))
            .map_err(arrow_failed)
    }

    /// A usage error or a Go panic has no time of its own. It lies between its timed neighbours.
    fn date_untimed_rows(&mut self) {
        let mut latest = vec![None; self.streams.len()];
        let mut untimed = vec![Vec::new(); self.streams.len()];
        for index in 0..self.rows.len() {
            let Row { stream, times, .. } = self.rows[index];
            let Some((start, end)) = times else {
                self.rows[index].times = latest[stream].map(|time| (time, time));
                untimed[stream].push(index);
                continue;
            };
            for earlier in untimed[stream].drain(..) {
                self.rows[earlier].times = Some((latest[stream].map_or(start, |time: Micros| time.min(start)), start));
            }
            latest[stream] = Some(end);
        }
    }
}

/// `text` with its digits made zeros. The number that ends a name stays, since `webhook-1` and
/// `webhook-2` are different culprits.
fn without_numbers(text: &str) -> Vec<u8> {
    let bytes = text.as_bytes();
    let mut key = Vec::with_capacity(bytes.len());
    for run in bytes.chunk_by(|left, right| left.is_ascii_digit() == right.is_ascii_digit()) {
        // Letters that are not all hexadecimal tell a name from an id.
        let is_word = |end: &[u8; 3]| end.iter().all(u8::is_ascii_lowercase) && !end.iter().all(u8::is_ascii_hexdigit);
        let name = bytes[..key.len()].strip_suffix(b"-").and_then(<[u8]>::last_chunk::<3>);
        let is_kept = !run[0].is_ascii_digit() || name.is_some_and(is_word);
        key.extend(run.iter().map(|&byte| if is_kept { byte } else { b'0' }));
    }
    key
}

fn texts<'a>(values: impl Iterator<Item = &'a str>) -> ArrayRef {
    let mut builder = StringViewBuilder::new().with_deduplicate_strings();
    values.for_each(|value| builder.append_value(value));
    Arc::new(builder.finish())
}

/// The record as checks see it: from the source file on if it has a klog header, with its quotes
/// unescaped, and after the word `FATAL` if that is its severity.
fn text_of<'a>(raw: &'a str, format: &str, severity: Option<&str>) -> Cow<'a, str> {
    let source_file = || Some(raw[..raw.find(']')?].rfind(' ')? + 1);
    let mut text = Cow::Borrowed(if format == "klog" { &raw[source_file().unwrap_or(0)..] } else { raw });
    if text.contains("\\\"") {
        let mut parts: Vec<_> = text.split('"').collect();
        parts.iter_mut().rev().skip(1).for_each(|part| *part = part.trim_end_matches('\\'));
        text = parts.join("\"").into();
    }
    if severity == Some("FATAL") { format!("FATAL {text}").into() } else { text }
}

fn without_middle(text: &str) -> Cow<'_, str> {
    if text.len() <= TEXT_BYTES_MAX {
        return text.into();
    }
    let head = &text[..text.floor_char_boundary(TEXT_BYTES_MAX / 2)];
    let tail = &text[text.floor_char_boundary(text.len() - TEXT_BYTES_MAX / 2)..];
    format!("{head}…{tail}").into()
}
