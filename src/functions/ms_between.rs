//! `ms_between(start_ts, end_ts)`. Subtracting times gives a type that most aggregates refuse.

use std::sync::Arc;

use datafusion::arrow::array::{AsArray, Float64Array};
use datafusion::arrow::compute::binary;
use datafusion::arrow::datatypes::{DataType, TimeUnit, TimestampMicrosecondType};

use super::Function;

pub static FUNCTION: Function = Function {
    name: "ms_between",
    usage: "ms_between(start, end)",
    description: "The milliseconds from one time to another; negative if the second is earlier",
    arguments: || vec![DataType::Timestamp(TimeUnit::Microsecond, Some("UTC".into())); 2],
    optional: 0,
    returns: DataType::Float64,
    call: |arguments| {
        let [start, end] = [0, 1].map(|index| arguments[index].as_primitive::<TimestampMicrosecondType>());
        let millis: Float64Array = binary(start, end, |start, end| end.saturating_sub(start) as f64 / 1e3)?;
        Ok(Arc::new(millis))
    },
};
