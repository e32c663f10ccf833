//! `url_parameter(query, 'command')`, for the parameters of a request.

use std::sync::Arc;

use datafusion::arrow::array::{AsArray, StringViewArray};
use datafusion::arrow::datatypes::DataType;

use super::Function;
use crate::klog::api::parameters;

pub static FUNCTION: Function = Function {
    name: "url_parameter",
    usage: "url_parameter(query, name)",
    description: "The decoded value of a parameter in a query string, or NULL if it is not there. Several values are joined by spaces",
    arguments: || vec![DataType::Utf8View; 2],
    optional: 0,
    returns: DataType::Utf8View,
    call: |arguments| {
        let value = |(query, name): (Option<&str>, Option<&str>)| {
            let values: Vec<_> = parameters(query, name?).collect();
            (!values.is_empty()).then(|| values.join(" "))
        };
        let pairs = arguments[0].as_string_view().iter().zip(arguments[1].as_string_view());
        Ok(Arc::new(pairs.map(value).collect::<StringViewArray>()))
    },
};
