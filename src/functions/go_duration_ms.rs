//! `go_duration_ms('1m5.2s')`.

use std::sync::Arc;

use datafusion::arrow::array::{AsArray, Float64Array};
use datafusion::arrow::datatypes::DataType;

use super::Function;
use crate::klog::duration::Duration;

pub static FUNCTION: Function = Function {
    name: "go_duration_ms",
    usage: "go_duration_ms(text)",
    description: "A Go duration such as `1m5.2s` in milliseconds; NULL if the text is not a duration",
    arguments: || vec![DataType::Utf8View],
    optional: 0,
    returns: DataType::Float64,
    call: |arguments| {
        let millis = arguments[0].as_string_view().iter().map(|text| Some(Duration::parse(text?.trim())?.millis()));
        Ok(Arc::new(millis.collect::<Float64Array>()))
    },
};
