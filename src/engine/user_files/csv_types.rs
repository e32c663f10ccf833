//! The type of a CSV column, which is the narrowest that holds every one of its values without loss.

use std::sync::{Arc, LazyLock};

use datafusion::arrow::array::{ArrayRef, StringViewArray};
use datafusion::arrow::compute::kernels::cast_utils::Parser;
use datafusion::arrow::compute::{CastOptions, cast_with_options};
use datafusion::arrow::datatypes::{DataType, Date32Type, TimeUnit, TimestampMicrosecondType};
use datafusion::arrow::error::ArrowError;
use regex::Regex;

use crate::klog::text::has_shape;

/// A column with more cells of text than this is plainly one of text, and is not looked at further.
const ODD_CELLS_MAX: usize = 1000;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Kind {
    #[default]
    Empty,
    Flag,
    Integer,
    /// Such as `1.250` in a file with semicolons. It is a float only if another value shows that the point is one.
    PointOrThousands,
    Float,
    /// Such as `1,250` in a file with semicolons. It is a float only if another value shows that the comma is a point.
    FloatOrThousands,
    FloatWithComma,
    Date,
    Time,
    Text,
}

impl Kind {
    /// A comma may be the decimal point only where it is not the delimiter.
    pub fn of(cell: &str, delimiter: u8) -> Self {
        let value = cell.trim_ascii();
        let is_digits = |text: &str| !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit());
        let unsigned = value.strip_prefix('-').unwrap_or(value);
        let (whole, rest) = unsigned.split_at(unsigned.find(['.', ',', 'e', 'E']).unwrap_or(unsigned.len()));
        // `007` is a name, which would lose its zeros as a number.
        let is_number = is_digits(whole) && (whole == "0" || !whole.starts_with('0'));
        match rest.strip_prefix(',') {
            _ if value.is_empty() => {
                if cell.is_empty() {
                    Self::Empty
                } else {
                    Self::Text
                }
            }
            _ if value.eq_ignore_ascii_case("true") || value.eq_ignore_ascii_case("false") => Self::Flag,
            // An id of more digits would be rounded as a float.
            None if is_number && rest.is_empty() => value.parse::<i64>().map_or(Self::Text, |_| Self::Integer),
            None if is_number && delimiter == b';' && rest.len() == 4 && is_grouped(value) => Self::PointOrThousands,
            None if (is_number || whole.is_empty() && rest.starts_with('.'))
                && value.parse::<f64>().is_ok_and(f64::is_finite) =>
            {
                Self::Float
            }
            None if matches!(unsigned, "NaN" | "nan" | "inf") => Self::Float,
            Some(fraction) if is_number && delimiter == b';' && is_digits(fraction) => {
                if is_grouped(value) {
                    Self::FloatOrThousands
                } else {
                    Self::FloatWithComma
                }
            }
            _ if !has_shape(value.as_bytes(), b"9999-99-99") => Self::Text,
            _ if value.len() == 10 => Date32Type::parse(value).map_or(Self::Text, |_| Self::Date),
            _ => TimestampMicrosecondType::parse(value).map_or(Self::Text, |_| Self::Time),
        }
    }

    /// The kind of a column that has values of both.
    pub fn and(self, other: Self) -> Self {
        use Kind::{Date, Empty, Float, FloatOrThousands, FloatWithComma, Integer, PointOrThousands, Text, Time};
        match (self.min(other), self.max(other)) {
            (narrow, wide) if narrow == wide || narrow == Empty => wide,
            (Integer, wide @ (PointOrThousands | Float | FloatOrThousands | FloatWithComma))
            | (PointOrThousands, wide @ Float)
            | (FloatOrThousands, wide @ FloatWithComma)
            | (Date, wide @ Time) => wide,
            _ => Text,
        }
    }

    pub fn data_type(self) -> DataType {
        match self {
            Self::Flag => DataType::Boolean,
            Self::Integer => DataType::Int64,
            Self::Float | Self::FloatWithComma => DataType::Float64,
            Self::Date => DataType::Date32,
            Self::Time => DataType::Timestamp(TimeUnit::Microsecond, None),
            Self::Empty | Self::PointOrThousands | Self::FloatOrThousands | Self::Text => DataType::Utf8View,
        }
    }

    pub fn convert(self, cells: StringViewArray) -> Result<ArrayRef, ArrowError> {
        if self.data_type() == DataType::Utf8View {
            return Ok(Arc::new(cells));
        }
        let plain: StringViewArray = cells.iter().map(|cell| Some(cell?.trim_ascii().replace(',', "."))).collect();
        cast_with_options(&plain, &self.data_type(), &CastOptions { safe: false, ..CastOptions::default() })
    }
}

/// Whether `value` may be a number with a mark between its thousands. With several points it is rather an address.
fn is_grouped(value: &str) -> bool {
    static GROUPED: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"^-?[1-9]\d{0,2}(?:(?:[,'\s]\d{3})+(?:[.,]\d+)?|\.\d{3}|(?:\.\d{3})+,\d+)$").expect("it is valid")
    });
    GROUPED.is_match(value)
}

/// What the cells of one column have shown so far.
#[derive(Clone, Debug, Default)]
pub struct Survey {
    pub kind: Kind,
    typed: usize,
    odd: usize,
    /// The first cell that is text, and its line.
    first_odd: Option<(String, u64)>,
}

impl Survey {
    pub fn add(&mut self, cell: &str, line: u64, delimiter: u8) {
        if self.kind == Kind::Text && self.odd > ODD_CELLS_MAX {
            return;
        }
        let kind = Kind::of(cell, delimiter);
        self.kind = self.kind.and(kind);
        if kind.data_type() != DataType::Utf8View {
            self.typed += 1;
        } else if kind != Kind::Empty {
            self.odd += 1;
            self.first_odd.get_or_insert_with(|| (cell.to_owned(), line));
        }
    }

    /// If the column seems meant for numbers or times but is text, the cell that made it so, and its line.
    pub fn spoiler(&self) -> Option<&(String, u64)> {
        let is_code = |cell: &str| cell.bytes().all(|byte| byte.is_ascii_digit());
        let is_stray = self.odd <= self.typed.min(ODD_CELLS_MAX);
        let first_odd = self.first_odd.as_ref().filter(|_| self.kind.data_type() == DataType::Utf8View);
        first_odd.filter(|(cell, _)| is_grouped(cell) || is_stray && !is_code(cell))
    }
}
