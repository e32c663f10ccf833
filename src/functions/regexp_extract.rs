//! `regexp_extract(message, 'took (\d+)', 1)`, as DuckDB has it.

use std::sync::Arc;

use datafusion::arrow::array::{ArrayRef, AsArray, Int64Array, StringViewBuilder};
use datafusion::arrow::datatypes::DataType;
use datafusion::common::{Result, exec_datafusion_err};
use regex::Regex;

use super::Function;

pub static FUNCTION: Function = Function {
    name: "regexp_extract",
    usage: "regexp_extract(text, pattern[, group])",
    description: "The first match of a regular expression, or one group of it; `''` if there is none",
    arguments: || vec![DataType::Utf8View, DataType::Utf8View, DataType::Int64],
    optional: 1,
    returns: DataType::Utf8View,
    call,
};

fn call(arguments: &[ArrayRef]) -> Result<ArrayRef> {
    let texts = arguments[0].as_string_view();
    let patterns = arguments[1].as_string_view();
    let whole_match = Int64Array::from_value(0, arguments[0].len());
    let groups = arguments.get(2).map_or(&whole_match, |groups| groups.as_primitive());
    let mut found = StringViewBuilder::with_capacity(arguments[0].len());
    let mut last = None::<Regex>;
    for row in texts.iter().zip(patterns).zip(groups) {
        let ((Some(text), Some(pattern)), Some(group)) = row else {
            found.append_null();
            continue;
        };
        let regex = match last.take().filter(|regex| regex.as_str() == pattern) {
            Some(regex) => regex,
            None => Regex::new(pattern).map_err(|_| exec_datafusion_err!("`{pattern}` is not a regular expression"))?,
        };
        let index = usize::try_from(group).ok().filter(|&index| index < regex.captures_len());
        let index = index.ok_or_else(|| exec_datafusion_err!("`{pattern}` has no group {group}"))?;
        found.append_value(regex.captures(text).and_then(|groups| groups.get(index)).map_or("", |part| part.as_str()));
        last = Some(regex);
    }
    Ok(Arc::new(found.finish()))
}
