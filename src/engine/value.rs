//! The values of a statement's parameters.

use std::collections::BTreeMap;

use chrono::{DateTime, Utc};

use crate::klog::time::{Dated, Micros};

/// The type that a query file declares for a parameter.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Type {
    Text,
    Int,
    Float,
    Bool,
    Timestamp,
}

/// The value of a parameter. Make one with `into()` from text, a number, a `bool` or a time.
///
/// A value is always passed to the engine as data. It never becomes part of the SQL text.
#[derive(Clone, Debug, PartialEq)]
pub struct Value(pub(crate) Literal);

#[derive(Clone, Debug, PartialEq)]
pub enum Literal {
    Null(Type),
    Text(String),
    Int(i64),
    Float(f64),
    Bool(bool),
    Timestamp(Micros),
}

/// The values of a statement's parameters, by name.
pub type Values = BTreeMap<String, Literal>;

impl Type {
    /// The first name of each type is the one that messages use.
    const NAMES: [(&str, Self); 8] = [
        ("text", Self::Text),
        ("int", Self::Int),
        ("float", Self::Float),
        ("bool", Self::Bool),
        ("timestamp", Self::Timestamp),
        ("integer", Self::Int),
        ("double", Self::Float),
        ("boolean", Self::Bool),
    ];

    pub fn named(name: &str) -> Option<Self> {
        Self::NAMES.into_iter().find(|(known, _)| known.eq_ignore_ascii_case(name)).map(|(_, of_type)| of_type)
    }

    pub fn name(self) -> &'static str {
        Self::NAMES[self as usize].0
    }

    /// Converts `value` to this type. Text is parsed, and an integer can stand for a float.
    pub fn convert(self, value: &Literal) -> Option<Literal> {
        Some(match (self, value) {
            (_, Literal::Null(_)) => Literal::Null(self),
            (Self::Int, Literal::Text(text)) => Literal::Int(text.parse().ok()?),
            (Self::Float, Literal::Text(text)) => Literal::Float(text.parse().ok()?),
            (Self::Bool, Literal::Text(text)) => Literal::Bool(text.parse().ok()?),
            (Self::Timestamp, Literal::Text(text)) => {
                Literal::Timestamp(Dated::parse_loosely(text).map(|at| at.utc().unwrap_or(at.local))?)
            }
            (Self::Float, Literal::Int(number)) => Literal::Float(*number as f64),
            (Self::Text, Literal::Text(_))
            | (Self::Int, Literal::Int(_))
            | (Self::Float, Literal::Float(_))
            | (Self::Bool, Literal::Bool(_))
            | (Self::Timestamp, Literal::Timestamp(_)) => value.clone(),
            _ => return None,
        })
    }
}

impl From<&str> for Value {
    fn from(text: &str) -> Self {
        text.to_owned().into()
    }
}

impl From<String> for Value {
    fn from(text: String) -> Self {
        Self(Literal::Text(text))
    }
}

impl From<i64> for Value {
    fn from(number: i64) -> Self {
        Self(Literal::Int(number))
    }
}

impl From<i32> for Value {
    fn from(number: i32) -> Self {
        i64::from(number).into()
    }
}

impl From<f64> for Value {
    fn from(number: f64) -> Self {
        Self(Literal::Float(number))
    }
}

impl From<bool> for Value {
    fn from(flag: bool) -> Self {
        Self(Literal::Bool(flag))
    }
}

impl From<DateTime<Utc>> for Value {
    fn from(time: DateTime<Utc>) -> Self {
        Self(Literal::Timestamp(time.timestamp_micros()))
    }
}

/// `None` is SQL's NULL.
impl<T: Into<Value>> From<Option<T>> for Value {
    fn from(value: Option<T>) -> Self {
        value.map_or(Self(Literal::Null(Type::Text)), Into::into)
    }
}
