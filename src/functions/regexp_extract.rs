//! `regexp_extract(message, 'took (\d+)', 1)`, as DuckDB has it.

use datafusion::arrow::array::{ArrayBuilder, ArrayRef, AsArray, Int64Array, StringViewBuilder, UInt32Builder};
use datafusion::arrow::compute::take;
use datafusion::arrow::datatypes::DataType;
use datafusion::common::{Result, exec_datafusion_err};
use foldhash::HashMap;
use regex::{CaptureLocations, Regex};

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
    let (mut found, mut places) = (StringViewBuilder::new(), UInt32Builder::with_capacity(arguments[0].len()));
    let mut last = None::<(Regex, CaptureLocations)>;
    // Equal texts often share their view, and are searched once.
    let mut known = HashMap::default();
    for (row, values) in texts.iter().zip(patterns).zip(groups).enumerate() {
        let ((Some(text), Some(pattern)), Some(group)) = values else {
            places.append_null();
            continue;
        };
        last.take_if(|(regex, _)| regex.as_str() != pattern);
        let (regex, locations) = match &mut last {
            Some(last) => last,
            other => {
                let regex =
                    Regex::new(pattern).map_err(|_| exec_datafusion_err!("`{pattern}` is not a regular expression"))?;
                let locations = regex.capture_locations();
                known.clear();
                other.insert((regex, locations))
            }
        };
        let index = usize::try_from(group).ok().filter(|&index| index < regex.captures_len());
        let index = index.ok_or_else(|| exec_datafusion_err!("`{pattern}` has no group {group}"))?;
        places.append_value(*known.entry((texts.views()[row], index)).or_insert_with(|| {
            let part = regex.captures_read(locations, text).and_then(|_| locations.get(index));
            found.append_value(part.map_or("", |(start, end)| &text[start..end]));
            found.len() as u32 - 1
        }));
    }
    Ok(take(&found.finish(), &places.finish(), None)?)
}
