//! `path_value(file, 'job')`, for directories named `key=value`.

use std::sync::Arc;

use datafusion::arrow::array::{AsArray, StringViewArray};
use datafusion::arrow::datatypes::DataType;

use super::Function;

pub static FUNCTION: Function = Function {
    name: "path_value",
    usage: "path_value(path, key)",
    description: "The value of the innermost part of a path that is named `key=value`; a filter that applies it to `file` skips the other files without reading them",
    arguments: || vec![DataType::Utf8View; 2],
    optional: 0,
    returns: DataType::Utf8View,
    call: |arguments| {
        let pairs = arguments[0].as_string_view().iter().zip(arguments[1].as_string_view());
        let values = pairs
            .map(|(path, key)| path?.rsplit(['/', '!']).find_map(|part| part.strip_prefix(key?)?.strip_prefix('=')));
        Ok(Arc::new(values.collect::<StringViewArray>()))
    },
};
