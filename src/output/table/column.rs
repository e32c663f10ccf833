//! The columns and rows of a table that is being printed.

use arrow::datatypes::DataType;

pub struct Column {
    pub name: String,
    pub kind: Kind,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    Text,
    Integer,
    Float,
    Time,
}

/// The cells of a row, with `None` for NULL.
pub type Row = Vec<Option<String>>;

impl Kind {
    pub(super) fn of(data_type: &DataType) -> Self {
        match data_type {
            _ if data_type.is_floating() => Self::Float,
            _ if data_type.is_numeric() => Self::Integer,
            _ if data_type.is_temporal() => Self::Time,
            _ => Self::Text,
        }
    }

    pub(super) fn is_number(self) -> bool {
        matches!(self, Self::Integer | Self::Float)
    }
}
