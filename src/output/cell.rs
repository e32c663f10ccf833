//! One Arrow value as text or as JSON.

use std::borrow::Cow;
use std::fmt::Write;

use arrow::array::timezone::Tz;
use arrow::array::{Array, AsArray, Int64Array, RecordBatch, StringViewArray};
use arrow::datatypes::{DataType, Float64Type, TimeUnit};
use arrow::error::ArrowError;
use arrow::util::display::{ArrayFormatter, FormatOptions};
use chrono::{DateTime, Utc};
use serde_json::{Map, Value};

use super::human::{human_float, human_span, human_time, places};

/// The cells of one column.
pub struct Cells<'a> {
    array: &'a dyn Array,
    nulls: Option<arrow::buffer::NullBuffer>,
    kind: Kind<'a>,
}

enum Kind<'a> {
    Text(&'a StringViewArray),
    Time(Int64Array, TimeUnit, Option<Tz>),
    /// A duration. The table words it for people, and other formats use Arrow's text.
    Span(Int64Array, TimeUnit, ArrayFormatter<'a>),
    /// Any type for which Arrow's own text is used.
    Plain(ArrayFormatter<'a>),
    List(Box<Cells<'a>>, Vec<std::ops::Range<usize>>),
    Map(Box<[Cells<'a>; 2]>, &'a [i32]),
    Struct(Vec<(&'a str, Cells<'a>)>),
    /// A dictionary, or the union that `json_get` returns. Each row points to a row of an inner column.
    Indirect(Vec<Cells<'a>>, Vec<(usize, usize)>),
}

impl<'a> Cells<'a> {
    pub fn new(array: &'a dyn Array) -> Result<Self, ArrowError> {
        let list =
            |values: &'a dyn Array, ranges| Ok::<_, ArrowError>(Kind::List(Box::new(Self::new(values)?), ranges));
        let counts = || arrow::compute::cast(array, &DataType::Int64).map(|counts| counts.as_primitive().clone());
        let formatter = || ArrayFormatter::try_new(array, &FormatOptions::new());
        let kind = match array.data_type() {
            DataType::Utf8View => Kind::Text(array.as_string_view()),
            DataType::Timestamp(unit, zone) => {
                Kind::Time(counts()?, *unit, zone.as_ref().and_then(|zone| zone.parse().ok()))
            }
            DataType::Duration(unit) => Kind::Span(counts()?, *unit, formatter()?),
            DataType::List(_) => list(
                array.as_list::<i32>().values(),
                array.as_list::<i32>().value_offsets().windows(2).map(|at| at[0] as usize..at[1] as usize).collect(),
            )?,
            DataType::LargeList(_) => list(
                array.as_list::<i64>().values(),
                array.as_list::<i64>().value_offsets().windows(2).map(|at| at[0] as usize..at[1] as usize).collect(),
            )?,
            DataType::Map(..) => {
                let map = array.as_map();
                Kind::Map(Box::new([Self::new(map.keys())?, Self::new(map.values())?]), map.value_offsets())
            }
            DataType::Struct(fields) => {
                let members = fields.iter().zip(array.as_struct().columns());
                Kind::Struct(
                    members.map(|(field, column)| Ok((field.name().as_str(), Self::new(column)?))).collect::<Result<
                        _,
                        ArrowError,
                    >>(
                    )?,
                )
            }
            DataType::Dictionary(..) if !array.as_any_dictionary().values().is_empty() => {
                let dictionary = array.as_any_dictionary();
                Kind::Indirect(
                    vec![Self::new(dictionary.values())?],
                    dictionary.normalized_keys().into_iter().map(|key| (0, key)).collect(),
                )
            }
            DataType::Union(fields, _) => {
                let union = array.as_union();
                let member = |row| {
                    (fields.iter().position(|(id, _)| id == union.type_id(row)).unwrap_or(0), union.value_offset(row))
                };
                Kind::Indirect(
                    fields.iter().map(|(id, _)| Self::new(union.child(id))).collect::<Result<_, _>>()?,
                    (0..array.len()).map(member).collect(),
                )
            }
            _ => Kind::Plain(formatter()?),
        };
        Ok(Self { array, nulls: array.logical_nulls(), kind })
    }

    pub fn of_batch(batch: &'a RecordBatch) -> Result<Vec<Self>, ArrowError> {
        batch.columns().iter().map(|column| Self::new(column)).collect()
    }

    pub fn is_null(&self, row: usize) -> bool {
        self.nulls.as_ref().is_some_and(|nulls| nulls.is_null(row))
    }

    pub fn is_number(&self, row: usize) -> bool {
        match &self.kind {
            Kind::Indirect(inner, rows) => inner[rows[row].0].is_number(rows[row].1),
            _ => self.array.data_type().is_numeric(),
        }
    }

    /// Words a value for the table. It must not be NULL.
    pub fn for_people(&self, row: usize) -> Cow<'a, str> {
        let spoken = match &self.kind {
            Kind::Text(texts) => return texts.value(row).into(),
            Kind::Time(values, unit, zone) => moment(values.value(row), *unit).map(|moment| human_time(moment, *zone)),
            Kind::Span(values, unit, _) => moment(values.value(row), *unit).map(human_span),
            _ => self.float(row).map(human_float),
        };
        spoken.unwrap_or_else(|| self.text(row)).into()
    }

    fn float(&self, row: usize) -> Option<f64> {
        self.array.as_primitive_opt::<Float64Type>().map(|floats| floats.value(row))
    }

    /// Appends a value that is not NULL. Lists, maps and structs are written as JSON.
    pub fn write_text(&self, row: usize, out: &mut String) {
        match &self.kind {
            Kind::Text(texts) => out.push_str(texts.value(row)),
            Kind::Plain(formatter) | Kind::Span(.., formatter) => _ = write!(out, "{}", formatter.value(row)),
            Kind::Time(values, unit, _) => {
                let text = |moment: DateTime<Utc>| moment.to_rfc3339_opts(places(moment), true);
                out.push_str(&moment(values.value(row), *unit).map_or_else(|| values.value(row).to_string(), text));
            }
            Kind::Indirect(inner, rows) => inner[rows[row].0].write_text(rows[row].1, out),
            Kind::List(..) | Kind::Map(..) | Kind::Struct(_) => _ = write!(out, "{}", self.json(row)),
        }
    }

    pub fn text(&self, row: usize) -> String {
        let mut text = String::new();
        self.write_text(row, &mut text);
        text
    }

    pub fn json(&self, row: usize) -> Value {
        if self.is_null(row) {
            return Value::Null;
        }
        match &self.kind {
            Kind::Text(texts) => texts.value(row).into(),
            Kind::List(items, ranges) => ranges[row].clone().map(|item| items.json(item)).collect(),
            Kind::Map(parts, offsets) => (offsets[row] as usize..offsets[row + 1] as usize)
                .map(|pair| (parts[0].text(pair), parts[1].json(pair)))
                .collect(),
            Kind::Struct(members) => members.iter().map(|(name, member)| (*name, member.json(row))).collect(),
            Kind::Indirect(inner, rows) => inner[rows[row].0].json(rows[row].1),
            Kind::Plain(_) | Kind::Time(..) | Kind::Span(..) => {
                let (text, data_type) = (self.text(row), self.array.data_type());
                // A float is not read back from its text, which could change its last digit. JSON
                // has no NaN or infinity, so those stay text.
                let float = self.float(row).filter(|float| float.is_finite()).map(Value::from);
                let bare =
                    || (data_type.is_numeric() || *data_type == DataType::Boolean).then(|| text.parse().ok()).flatten();
                float.or_else(bare).unwrap_or(Value::String(text))
            }
        }
    }
}

/// The rows of a batch as JSON objects.
pub fn json_rows(batch: &RecordBatch) -> Result<Vec<Map<String, Value>>, ArrowError> {
    let (columns, fields) = (Cells::of_batch(batch)?, batch.schema_ref().fields());
    let row = |row| fields.iter().zip(&columns).map(|(field, cells)| (field.name().clone(), cells.json(row))).collect();
    Ok((0..batch.num_rows()).map(row).collect())
}

fn moment(count: i64, unit: TimeUnit) -> Option<DateTime<Utc>> {
    match unit {
        TimeUnit::Second => DateTime::from_timestamp(count, 0),
        TimeUnit::Millisecond => DateTime::from_timestamp_millis(count),
        TimeUnit::Microsecond => DateTime::from_timestamp_micros(count),
        TimeUnit::Nanosecond => Some(DateTime::from_timestamp_nanos(count)),
    }
}
