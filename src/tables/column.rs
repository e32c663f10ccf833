//! How a column is declared, and how its Arrow array is built from rows.

use std::borrow::Cow;
use std::collections::HashMap;
use std::ops::Range;
use std::sync::Arc;

use arrow::array::{
    ArrayRef, BooleanBuilder, Float64Builder, Int64Builder, ListBuilder, MapBuilder, MapFieldNames, StringBuilder,
    StringViewArray, StringViewBuilder, TimestampMicrosecondBuilder, UInt8Builder,
};
use arrow::compute::take;
use arrow::datatypes::{DataType, Field, TimeUnit};

use super::spelling::Spelling;
use crate::klog::duration::Duration;
use crate::klog::time::{Micros, is_plausible};
use crate::limits::PAIRS_MAX;
use crate::suggest::either;

/// Names the type from which a table's rows are built. The type may borrow from a block.
pub trait Shape: 'static {
    type Row<'a>;
}

/// All that is known of a column apart from how its values are computed.
#[derive(Clone, Debug)]
pub struct ColumnInfo {
    pub name: &'static str,
    pub description: &'static str,
    pub data_type: DataType,
    /// Every value that the column can hold, or nothing if it can hold any value.
    pub words: &'static [&'static str],
    /// Whether the words run from the least to the greatest, and `<` and `max` follow that order.
    pub is_ordered: bool,
    /// How its text stands in the record, if a search in it can be pushed down to the record's bytes.
    pub spelling: Option<Spelling>,
}

impl ColumnInfo {
    pub const fn new(name: &'static str, description: &'static str, data_type: DataType) -> Self {
        Self { name, description, data_type, words: &[], is_ordered: false, spelling: None }
    }

    /// Declares that the column holds one of these words, or NULL.
    pub fn one_of(self, words: &'static [&'static str]) -> Self {
        Self { words, ..self }
    }

    /// Like [`Self::one_of`], for words that run from the least to the greatest.
    pub fn ranging_over(self, words: &'static [&'static str]) -> Self {
        Self { words, is_ordered: true, ..self }
    }

    /// Declares how the column's text stands in its record.
    pub fn spelt(self, spelling: Spelling) -> Self {
        Self { spelling: Some(spelling), ..self }
    }

    /// Whether it can hold any text of a record, and so a secret.
    pub fn quotes_record(&self) -> bool {
        let is_text = matches!(self.data_type, DataType::Utf8View | DataType::Map(..) | DataType::List(_));
        is_text && self.words.is_empty() && !matches!(self.name, "file" | "run" | "stream" | "component")
    }

    /// The description, followed by the words that the column can hold.
    pub fn help(&self) -> String {
        match self.words {
            [] => self.description.to_owned(),
            words if self.is_ordered => format!("{}. In rising order, one of {}", self.description, either(words)),
            words => format!("{}. One of {}", self.description, either(words)),
        }
    }
}

/// The name of a type in the reference and in `.schema`.
pub fn type_name(data_type: &DataType) -> &'static str {
    match data_type {
        DataType::Boolean => "boolean",
        DataType::Timestamp(..) => "timestamp",
        DataType::Map(..) => "map",
        DataType::List(_) | DataType::LargeList(_) | DataType::FixedSizeList(..) => "list",
        DataType::Struct(_) => "struct",
        DataType::Date32 | DataType::Date64 => "date",
        DataType::Time32(_) | DataType::Time64(_) => "time",
        DataType::Duration(_) | DataType::Interval(_) => "interval",
        DataType::Decimal128(..) | DataType::Decimal256(..) => "decimal",
        DataType::Dictionary(_, values) => type_name(values),
        _ if data_type.is_integer() => "integer",
        _ if data_type.is_numeric() => "float",
        _ if data_type.is_string() => "text",
        _ => "other",
    }
}

pub struct Column<S: Shape> {
    pub name: &'static str,
    pub description: &'static str,
    pub get: Get<S>,
    words: &'static [&'static str],
    is_ordered: bool,
    spelling: Option<Spelling>,
}

/// Receives the keys and values of one row of a map column.
pub type Put<'p> = &'p mut dyn FnMut(&str, &str);

/// A column's type, with the function that gives its value in a row.
pub enum Get<S: Shape> {
    Text(for<'r> fn(&'r S::Row<'_>) -> Option<&'r str>),
    /// One of the column's words, by its place among them.
    Word(fn(&S::Row<'_>) -> Option<usize>),
    /// Text that may have to be decoded or composed.
    Decoded(for<'r> fn(&'r S::Row<'_>) -> Option<Cow<'r, str>>),
    /// Text that is written into a buffer which all rows share.
    Written(fn(&S::Row<'_>, &mut String)),
    Integer(fn(&S::Row<'_>) -> Option<i64>),
    Millis(fn(&S::Row<'_>) -> Option<Duration>),
    Time(fn(&S::Row<'_>) -> Option<Micros>),
    Flag(fn(&S::Row<'_>) -> bool),
    Map(fn(&S::Row<'_>, Put<'_>)),
    List(for<'r> fn(&'r S::Row<'_>) -> Option<Vec<Cow<'r, str>>>),
}

pub fn column<S: Shape>(name: &'static str, description: &'static str, get: Get<S>) -> Column<S> {
    Column { name, description, get, words: &[], is_ordered: false, spelling: None }
}

pub fn time_type() -> DataType {
    DataType::Timestamp(TimeUnit::Microsecond, Some("UTC".into()))
}

/// Parquet's names for the parts of a map, so that an export reads back as the same type.
fn map_names() -> MapFieldNames {
    MapFieldNames { entry: "key_value".into(), key: "key".into(), value: "value".into() }
}

/// The items of a list, under Parquet's name for them.
pub fn list_item() -> Field {
    Field::new("element", DataType::Utf8, true)
}

impl<S: Shape> Column<S> {
    /// Declares that the column holds one of these words, or NULL. The reference lists them, the
    /// shell completes them, and a comparison with any other text gets a warning.
    pub fn one_of(self, words: &'static [&'static str]) -> Self {
        Self { words, ..self }
    }

    /// Like [`Self::one_of`], for words that run from the least to the greatest.
    pub fn ranging_over(self, words: &'static [&'static str]) -> Self {
        Self { words, is_ordered: true, ..self }
    }

    /// Declares how the column's text stands in its record.
    pub fn spelt(self, spelling: Spelling) -> Self {
        Self { spelling: Some(spelling), ..self }
    }

    pub fn info(&self) -> ColumnInfo {
        let data_type = match self.get {
            Get::Text(_) | Get::Word(_) | Get::Decoded(_) | Get::Written(_) => DataType::Utf8View,
            Get::Integer(_) => DataType::Int64,
            Get::Millis(_) => DataType::Float64,
            Get::Time(_) => time_type(),
            Get::Flag(_) => DataType::Boolean,
            Get::List(_) => DataType::List(Arc::new(list_item())),
            // `attrs['key']` fails in DataFusion if the keys are views.
            Get::Map(_) => {
                let MapFieldNames { entry, key, value } = map_names();
                let pair = vec![Field::new(key, DataType::Utf8, false), Field::new(value, DataType::Utf8, true)];
                DataType::Map(Arc::new(Field::new_struct(entry, pair, false)), false)
            }
        };
        ColumnInfo {
            name: self.name,
            description: self.description,
            data_type,
            words: self.words,
            is_ordered: self.is_ordered,
            spelling: self.spelling,
        }
    }

    pub fn builder(&self, rows: usize) -> Builder<S> {
        // Text is copied, since a view into the block would keep it alive and Arrow would validate it again.
        let text = || StringViewBuilder::with_capacity(rows);
        match self.get {
            Get::Text(get) => Builder::Text(get, text()),
            Get::Word(get) => Builder::Word(get, UInt8Builder::with_capacity(rows), self.words),
            Get::Decoded(get) => Builder::Decoded(get, text()),
            Get::Written(get) => Builder::Written(get, text(), String::new()),
            Get::Integer(get) => Builder::Integer(get, Int64Builder::with_capacity(rows)),
            Get::Millis(get) => Builder::Millis(get, Float64Builder::with_capacity(rows)),
            Get::Time(get) => {
                Builder::Time(get, TimestampMicrosecondBuilder::with_capacity(rows).with_data_type(time_type()))
            }
            Get::Flag(get) => Builder::Flag(get, BooleanBuilder::with_capacity(rows)),
            Get::List(get) => {
                Builder::List(get, Box::new(ListBuilder::new(StringBuilder::new()).with_field(list_item())))
            }
            Get::Map(get) => {
                let map =
                    MapBuilder::with_capacity(Some(map_names()), StringBuilder::new(), StringBuilder::new(), rows);
                Builder::Map(get, Box::new((map, Pairs::default())))
            }
        }
    }
}

pub enum Builder<S: Shape> {
    Text(for<'r> fn(&'r S::Row<'_>) -> Option<&'r str>, StringViewBuilder),
    Word(fn(&S::Row<'_>) -> Option<usize>, UInt8Builder, &'static [&'static str]),
    Decoded(for<'r> fn(&'r S::Row<'_>) -> Option<Cow<'r, str>>, StringViewBuilder),
    Written(fn(&S::Row<'_>, &mut String), StringViewBuilder, String),
    Integer(fn(&S::Row<'_>) -> Option<i64>, Int64Builder),
    Millis(fn(&S::Row<'_>) -> Option<Duration>, Float64Builder),
    Time(fn(&S::Row<'_>) -> Option<Micros>, TimestampMicrosecondBuilder),
    Flag(fn(&S::Row<'_>) -> bool, BooleanBuilder),
    Map(fn(&S::Row<'_>, Put<'_>), Box<(MapBuilder<StringBuilder, StringBuilder>, Pairs)>),
    List(for<'r> fn(&'r S::Row<'_>) -> Option<Vec<Cow<'r, str>>>, Box<ListBuilder<StringBuilder>>),
}

impl<S: Shape> Builder<S> {
    /// Appends the value of `row`. Returns false if the row has more pairs than a map may hold.
    #[inline(always)]
    pub fn push(&mut self, row: &S::Row<'_>) -> bool {
        match self {
            Self::Text(get, builder) => builder.append_option(get(row)),
            Self::Word(get, places, _) => places.append_option(get(row).map(|place| place as u8)),
            Self::Decoded(get, builder) => builder.append_option(get(row)),
            Self::Written(write, builder, buffer) => {
                buffer.clear();
                write(row, buffer);
                builder.append_value(buffer);
            }
            Self::Integer(get, builder) => builder.append_option(get(row)),
            Self::Millis(get, builder) => builder.append_option(get(row).map(Duration::millis)),
            Self::Time(get, builder) => builder.append_option(get(row).filter(|&moment| is_plausible(moment))),
            Self::Flag(get, builder) => builder.append_value(get(row)),
            Self::List(get, builder) => builder.append_option(get(row).map(|items| items.into_iter().map(Some))),
            Self::Map(get, state) => {
                let (map, pairs) = &mut **state;
                let mut fits = true;
                get(row, &mut |key, value| fits &= pairs.put(key, value));
                pairs.drain_into(map);
                return fits;
            }
        }
        true
    }

    pub fn finish(&mut self) -> ArrayRef {
        match self {
            Self::Text(_, builder) | Self::Decoded(_, builder) | Self::Written(_, builder, _) => {
                Arc::new(builder.finish())
            }
            Self::Word(_, places, words) => {
                take(&StringViewArray::from_iter_values(*words), &places.finish(), None).expect("each place has a word")
            }
            Self::Integer(_, builder) => Arc::new(builder.finish()),
            Self::Millis(_, builder) => Arc::new(builder.finish()),
            Self::Time(_, builder) => Arc::new(builder.finish()),
            Self::Flag(_, builder) => Arc::new(builder.finish()),
            Self::List(_, builder) => Arc::new(builder.finish()),
            Self::Map(_, state) => Arc::new(state.0.finish()),
        }
    }
}

/// Builds an array over `rows` for each column in `projection`.
pub fn build<S: Shape>(columns: &[Column<S>], projection: &[usize], rows: &[S::Row<'_>]) -> Vec<ArrayRef> {
    let array = |&index: &usize| {
        let mut builder = columns[index].builder(rows.len());
        for row in rows {
            builder.push(row);
        }
        builder.finish()
    };
    projection.iter().map(array).collect()
}

/// The pairs of one row. If a key repeats, its last value is kept, because Parquet readers
/// disagree about a map with a repeated key and DuckDB refuses it.
#[derive(Default)]
pub struct Pairs {
    text: String,
    entries: Vec<(Range<usize>, Range<usize>)>,
    /// The position of each key. It is built only for a row with too many keys for a linear search.
    index: HashMap<String, usize>,
}

impl Pairs {
    const FEW: usize = 32;

    fn put(&mut self, key: &str, value: &str) -> bool {
        let text = &self.text;
        let known = if self.entries.len() < Self::FEW {
            self.entries.iter().position(|(other, _)| other.len() == key.len() && text[other.clone()] == *key)
        } else {
            let unindexed = self.entries.iter().enumerate().skip(self.index.len());
            self.index.extend(unindexed.map(|(position, (key, _))| (text[key.clone()].to_owned(), position)));
            self.index.get(key).copied()
        };
        match known {
            Some(position) => self.entries[position].1 = self.store(value),
            None if self.entries.len() == PAIRS_MAX => return false,
            None => {
                let entry = (self.store(key), self.store(value));
                self.entries.push(entry);
            }
        }
        true
    }

    fn store(&mut self, text: &str) -> Range<usize> {
        self.text.push_str(text);
        self.text.len() - text.len()..self.text.len()
    }

    fn drain_into(&mut self, map: &mut MapBuilder<StringBuilder, StringBuilder>) {
        for (key, value) in self.entries.drain(..) {
            map.keys().append_value(&self.text[key]);
            map.values().append_value(&self.text[value]);
        }
        map.append(true).expect("there is a value for each key");
        self.text.clear();
        self.index.clear();
    }
}
