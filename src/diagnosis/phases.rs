//! Adding the column `phase` to a table: whether a process was starting or stopping at the time.
//!
//! In SQL this would be a join on ranges, whose cost is the product of the rows and the restarts.

use std::collections::HashMap;
use std::sync::Arc;

use datafusion::arrow::array::{RecordBatch, StringViewArray};
use datafusion::arrow::datatypes::{DataType, Field, Schema};

use super::columns::{Columns, arrow_failed, text_at, value_at};
use super::interval::{Interval, IntervalIndex};
use crate::error::Result;

/// Where spans overlap, the first of these applies. Outside every span the phase is `steady`.
const PHASES: [&str; 3] = ["startup", "shutdown", "warmup"];

type Spans = [IntervalIndex; PHASES.len()];

pub struct Phases {
    by_run: HashMap<String, Spans>,
    by_stream: HashMap<String, Spans>,
}

impl Phases {
    /// Reads the rows of `phases.sql`.
    pub fn new(rows: &RecordBatch) -> Result<Self> {
        let columns = Columns(rows);
        let runs = columns.text("run")?;
        let streams = columns.text("stream")?;
        let phases = columns.text("phase")?;
        let starts = columns.time("start_ts")?;
        let ends = columns.time("end_ts")?;
        let mut by_run = HashMap::<&str, [Vec<_>; PHASES.len()]>::new();
        let mut by_stream = HashMap::new();
        for row in 0..rows.num_rows() {
            let phase = PHASES.iter().position(|name| *name == phases.value(row));
            if let (Some(phase), Some(start), Some(end)) = (phase, value_at(&starts, row), value_at(&ends, row)) {
                let spans = match text_at(&streams, row) {
                    Some(stream) => by_stream.entry(stream).or_default(),
                    None => by_run.entry(runs.value(row)).or_default(),
                };
                spans[phase].push((Interval { start, end }, row));
            }
        }
        let index = |(name, spans): (&str, [Vec<_>; PHASES.len()])| (name.to_owned(), spans.map(IntervalIndex::new));
        Ok(Self {
            by_run: by_run.into_iter().map(index).collect(),
            by_stream: by_stream.into_iter().map(index).collect(),
        })
    }

    /// Appends the phase at `end_ts` to a table that has the columns `run`, `stream` and `end_ts`.
    pub fn append_to(&self, table: &RecordBatch) -> Result<RecordBatch> {
        let runs = Columns(table).text("run")?;
        let streams = Columns(table).text("stream")?;
        let times = Columns(table).time("end_ts")?;
        let phase_of = |row| {
            let time = value_at(&times, row)?;
            let spans = [self.by_run.get(runs.value(row)), self.by_stream.get(streams.value(row))];
            let holds = |&phase: &usize| spans.iter().flatten().any(|spans| spans[phase].find(time, time).is_some());
            (0..PHASES.len()).find(holds).map(|phase| PHASES[phase])
        };
        let phases =
            StringViewArray::from_iter_values((0..table.num_rows()).map(|row| phase_of(row).unwrap_or("steady")));
        let mut fields = table.schema().fields().to_vec();
        fields.push(Arc::new(Field::new("phase", DataType::Utf8View, false)));
        let columns = [table.columns(), &[Arc::new(phases)]].concat();
        RecordBatch::try_new(Arc::new(Schema::new(fields)), columns).map_err(arrow_failed)
    }
}
