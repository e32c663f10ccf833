//! A result as the series of a chart, which the terminal and a notebook both draw.

mod bars;
mod over_time;
mod series;

use std::collections::HashMap;

use arrow::array::{Array, AsArray, RecordBatch};
use arrow::compute::cast;
use arrow::datatypes::{DataType, Float64Type, Schema, TimeUnit, TimestampMicrosecondType};
use serde::Serialize;

use self::series::{Series, range};
use super::TableOptions;
use super::cell::Cells;
use super::grid::wrap;
use super::style::DIM;
use crate::error::{Error, Result};

/// More series than this could not be told apart.
const SERIES_MAX: usize = 12;
/// The width of a chart that goes to a file or a pipe.
const WIDTH: usize = 80;

const NEEDS: &str = "a chart needs a column of numbers, and a time or a label to draw them by. \
    Write, for example, SELECT date_trunc('minute', ts), verb, count(*) ... GROUP BY ALL";

/// The rows of a result, arranged for drawing. It is public only for the Python package.
///
/// If the first column is a time, each column of numbers is a series over time, once for each value of
/// the columns of text. Otherwise each row is a bar, which the other columns label.
#[derive(Debug, Serialize)]
pub struct Chart {
    /// The name of what the numbers are drawn by.
    axis: String,
    /// The zone of the times. It is `None` for bars.
    zone: Option<String>,
    /// The label of each bar.
    labels: Vec<String>,
    series: Vec<Series>,
    /// Says what is not drawn.
    note: Option<String>,
    #[serde(skip)]
    columns: Columns,
}

/// The indexes of the columns by what they are drawn as.
#[derive(Debug, Default)]
struct Columns {
    numbers: Vec<(usize, String)>,
    texts: Vec<usize>,
    /// Where the series of each group start.
    groups: HashMap<Option<String>, usize>,
}

impl Chart {
    /// Arranges all the rows of a result.
    ///
    /// # Errors
    ///
    /// If its columns cannot be drawn.
    pub fn of(schema: &Schema, batches: &[RecordBatch]) -> Result<Self> {
        let mut chart = Self::new(schema)?;
        batches.iter().try_for_each(|batch| chart.add(batch)).map_err(|error| Error::new(error.to_string()))?;
        chart.finish();
        Ok(chart)
    }

    pub(crate) fn new(schema: &Schema) -> Result<Self> {
        let fields = schema.fields();
        let zone = match fields.first().map(|field| field.data_type()) {
            Some(DataType::Timestamp(_, Some(zone))) => Some(zone.to_string()),
            Some(DataType::Timestamp(_, None) | DataType::Date32 | DataType::Date64) => Some("UTC".to_owned()),
            _ => None,
        };
        // These number records, and measure nothing.
        let is_id = |index: usize| fields[index].name() == "line" || fields[index].name().ends_with("_id");
        let is_number = |index: usize| fields[index].data_type().is_numeric();
        let has_later_number = (1..fields.len()).any(|index| is_number(index) && !is_id(index));
        let (numbers, texts): (Vec<_>, Vec<_>) = (usize::from(zone.is_some())..fields.len())
            .filter(|&index| {
                index == 0 || !is_id(index) && (zone.is_none() || !fields[index].data_type().is_temporal())
            })
            .partition(|&index| is_number(index) && (index > 0 || !has_later_number));
        if numbers.is_empty() || zone.is_none() && texts.is_empty() {
            return Err(Error::query(NEEDS));
        }
        let name = |index: &usize| fields[*index].name().clone();
        let axis = if zone.is_some() { name(&0) } else { texts.iter().map(name).collect::<Vec<_>>().join(", ") };
        let numbers = numbers.into_iter().map(|index| (index, name(&index))).collect();
        let columns = Columns { numbers, texts, groups: HashMap::new() };
        Ok(Self { axis, zone, labels: Vec::new(), series: Vec::new(), note: None, columns })
    }

    pub(crate) fn add(&mut self, batch: &RecordBatch) -> Result<(), arrow::error::ArrowError> {
        let Columns { numbers, texts, groups } = &mut self.columns;
        let texts = texts.iter().map(|&index| Cells::new(batch.column(index))).collect::<Result<Vec<_>, _>>()?;
        let values = numbers.iter().map(|(index, _)| cast(batch.column(*index), &DataType::Float64));
        let values = values.collect::<Result<Vec<_>, _>>()?;
        let times = self
            .zone
            .as_ref()
            .map(|_| cast(batch.column(0), &DataType::Timestamp(TimeUnit::Microsecond, Some("+00:00".into()))));
        let times = times.transpose()?;
        for row in 0..batch.num_rows() {
            let word =
                |cells: &Cells<'_>| if cells.is_null(row) { "NULL".to_owned() } else { cells.for_people(row).into() };
            let words = texts.iter().map(word).reduce(|left, right| format!("{left} {right}"));
            let (place, group) = match &times {
                Some(times) if times.is_null(row) => continue,
                Some(times) => (times.as_primitive::<TimestampMicrosecondType>().value(row), words),
                None => {
                    self.labels.push(words.unwrap_or_default());
                    (self.labels.len() as i64 - 1, None)
                }
            };
            let first = *groups.entry(group).or_insert_with_key(|group| {
                let new = |(_, measure): &(_, String)| Series {
                    measure: measure.clone(),
                    group: group.clone(),
                    points: Vec::new(),
                };
                self.series.extend(numbers.iter().map(new));
                self.series.len() - numbers.len()
            });
            for (series, values) in self.series[first..].iter_mut().zip(&values) {
                let value = values.is_valid(row).then(|| values.as_primitive::<Float64Type>().value(row));
                series.points.extend(value.filter(|value| value.is_finite()).map(|value| (place, value)));
            }
        }
        Ok(())
    }

    /// Puts the points in order of time, and keeps the groups with the highest values.
    fn finish(&mut self) {
        let measures = self.columns.numbers.len();
        let mut series = std::mem::take(&mut self.series).into_iter();
        let groups = self.columns.groups.iter().map(|_| series.by_ref().take(measures).collect::<Vec<_>>());
        let mut groups: Vec<_> = groups.map(|group| (range(&group[..1]).1, group)).collect();
        groups.sort_by(|(left_peak, left), (right_peak, right)| {
            right_peak.total_cmp(left_peak).then_with(|| left[0].group.cmp(&right[0].group))
        });
        let kept = (SERIES_MAX / measures).max(1);
        if groups.len() > kept {
            let highest = &self.columns.numbers[0].1;
            self.note =
                Some(format!("Only the {kept} of {} groups with the highest {highest} are drawn.", groups.len()));
            groups.truncate(kept);
        }
        let mut series: Vec<_> = groups.into_iter().flat_map(|(_, group)| group.into_iter().enumerate()).collect();
        series.sort_by_key(|(measure, _)| *measure);
        self.series = series.into_iter().map(|(_, series)| series).filter(|series| !series.points.is_empty()).collect();
        self.series.iter_mut().for_each(|series| series.points.sort_by_key(|(place, _)| *place));
    }

    /// Draws it as text, in which colour tells nothing that the letters do not.
    pub(crate) fn draw(mut self, options: TableOptions) -> String {
        self.finish();
        let width = options.width.unwrap_or(WIDTH);
        let (mut lines, note) = match &self.zone {
            _ if self.series.is_empty() => {
                (Vec::new(), Some("There is nothing to draw: no row has a number.".to_owned()))
            }
            Some(zone) => over_time::draw(&self.series, zone, width, options.paint),
            None => bars::draw(&self.series, &self.axis, &self.labels, width, options),
        };
        let notes = note.into_iter().chain(self.note).collect::<Vec<_>>().join(" ");
        lines.extend(
            wrap(&notes, width).iter().filter(|line| !line.is_empty()).map(|line| options.paint.with(DIM, line)),
        );
        lines.iter().map(|line| format!("{}\n", line.trim_end())).collect()
    }
}
