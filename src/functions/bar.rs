//! `bar(x, min, max, width)`, as in DuckDB.

use std::sync::Arc;

use datafusion::arrow::array::{Array, AsArray, StringViewArray};
use datafusion::arrow::datatypes::{DataType, Float64Type};
use datafusion::common::{Result, exec_err};

use super::Function;

const WIDTH: f64 = 80.0;
const WIDTH_MAX: f64 = 1000.0;

pub static FUNCTION: Function = Function {
    name: "bar",
    usage: "bar(x, min, max [, width])",
    description: "A bar of `width` characters, by default 80, that is empty at `min` and full at `max`",
    arguments: || vec![DataType::Float64; 4],
    optional: 1,
    returns: DataType::Utf8View,
    call: |arguments| {
        let number =
            |index: usize, row| arguments.get(index).map_or(WIDTH, |all| all.as_primitive::<Float64Type>().value(row));
        let draw = |row| match arguments.iter().any(|argument| argument.is_null(row)) {
            true => Ok(None),
            false => padded([0, 1, 2, 3].map(|index| number(index, row))).map(Some),
        };
        Ok(Arc::new((0..arguments[0].len()).map(draw).collect::<Result<StringViewArray>>()?))
    },
};

fn padded([value, min, max, width]: [f64; 4]) -> Result<String> {
    if !(1.0..=WIDTH_MAX).contains(&width) {
        return exec_err!("bar: the width must be from 1 to {WIDTH_MAX}");
    }
    let length = match value {
        _ if value <= min => 0.0,
        _ if value >= max => width,
        _ => width * (value - min) / (max - min),
    };
    Ok(format!("{:1$}", blocks(length), width as usize))
}

/// A bar of this many characters, to an eighth of one.
pub fn blocks(length: f64) -> String {
    const PARTS: [&str; 8] = ["", "▏", "▎", "▍", "▌", "▋", "▊", "▉"];
    let eighths = (length * 8.0) as usize;
    "█".repeat(eighths / 8) + PARTS[eighths % 8]
}
