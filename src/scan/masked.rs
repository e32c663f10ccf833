//! Masks the secrets in the rows of an export, which may have been written with them.
//!
//! Logs are masked record by record as they are read. An export has only columns, so here each cell
//! is masked by itself, with what the whole record, or else the row's resource, says of the request.

use std::borrow::Cow;
use std::hash::{Hash, Hasher};
use std::sync::Arc;

use datafusion::arrow::array::{Array, ArrayRef, AsArray, MapArray, StringArray, StringViewArray, StructArray};
use datafusion::arrow::datatypes::{DataType, Int64Type};
use datafusion::common::{Result, ScalarValue};
use datafusion::logical_expr::{
    Case, ColumnarValue, Expr, Operator, ScalarFunctionArgs, ScalarUDF, ScalarUDFImpl, Signature, Volatility,
    binary_expr, col, lit,
};

use crate::monitor::Monitor;
use crate::secrets::{self, Context};
use crate::tables::{ColumnInfo, Table};

/// `value`, which gives `column` of `table`, with its secrets masked.
pub fn masked(value: Expr, column: &ColumnInfo, table: &Table, monitor: &Arc<Monitor>) -> Expr {
    if !column.quotes_record() || matches!(column.data_type, DataType::List(_)) {
        return value;
    }
    // A field's value may be a secret by what stands around it, which its row does not have.
    let value = match column.name {
        "old_value" | "new_value" => hidden_if_near_a_secret(value),
        _ => value,
    };
    let or = |name, missing| table.index_of(name).map_or(lit(missing), |_| col(name));
    let mask = Mask { monitor: Arc::clone(monitor), signature: Signature::any(3, Volatility::Immutable) };
    let about = if table.index_of("raw").is_some() { "raw" } else { "resource" };
    ScalarUDF::new_from_impl(mask).call(vec![
        value,
        or("record_id", ScalarValue::Int64(None)),
        or(about, ScalarValue::Utf8View(None)),
    ])
}

fn hidden_if_near_a_secret(value: Expr) -> Expr {
    let text = |text: &str| lit(ScalarValue::Utf8View(Some(text.to_owned())));
    let is_near = binary_expr(
        col("path"),
        Operator::RegexIMatch,
        text(r"\.(string)?data[.\[]|pass|pwd|token|secret|cred|key|cookie|sig|\.env\["),
    );
    let is_hidden = value.clone().is_not_null().and(col("resource").eq(text("secrets")).or(is_near));
    Expr::Case(Case::new(None, vec![(is_hidden.into(), text(secrets::MASK).into())], Some(value.into())))
}

#[derive(Debug)]
struct Mask {
    monitor: Arc<Monitor>,
    signature: Signature,
}

impl PartialEq for Mask {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.monitor, &other.monitor)
    }
}

impl Eq for Mask {}

impl Hash for Mask {
    fn hash<H: Hasher>(&self, state: &mut H) {
        Arc::as_ptr(&self.monitor).hash(state);
    }
}

impl ScalarUDFImpl for Mask {
    fn name(&self) -> &str {
        "mask_secrets"
    }

    fn signature(&self) -> &Signature {
        &self.signature
    }

    fn return_type(&self, arguments: &[DataType]) -> Result<DataType> {
        Ok(arguments[0].clone())
    }

    fn invoke_with_args(&self, call: ScalarFunctionArgs) -> Result<ColumnarValue> {
        let arrays = call.args.iter().map(|value| value.to_array(call.number_rows)).collect::<Result<Vec<_>>>()?;
        let (cells, ids, about) = (&arrays[0], arrays[1].as_primitive::<Int64Type>(), arrays[2].as_string_view());
        let mask = |row: usize, text: &str| {
            secrets::clues(text).next()?;
            let context = match if about.is_valid(row) { about.value(row) } else { "" } {
                "secrets" => Context::OfSecret,
                record => Context::of_record(record),
            };
            let (masked, count) = secrets::mask(text, context)?;
            ids.is_valid(row).then(|| self.monitor.masked(ids.value(row), count));
            Some(masked)
        };
        Ok(ColumnarValue::Array(match cells.as_map_opt() {
            Some(maps) => mask_values(maps, mask)?,
            None => {
                let cell = |(row, text): (usize, Option<_>)| {
                    text.map(|text| mask(row, text).map_or(Cow::Borrowed(text), Cow::Owned))
                };
                Arc::new(cells.as_string_view().iter().enumerate().map(cell).collect::<StringViewArray>())
            }
        }))
    }
}

/// Each value is masked as a member of JSON, since its key may show that it is a secret.
fn mask_values(maps: &MapArray, mask: impl Fn(usize, &str) -> Option<String>) -> Result<ArrayRef> {
    let (field, offsets, entries, nulls, is_sorted) = maps.clone().into_parts();
    let (keys, values) = (maps.keys().as_string::<i32>(), maps.values().as_string::<i32>());
    let masked = |(entry, value): (usize, Option<&str>)| {
        let row =
            offsets.partition_point(|&offset| offset as usize <= entry).checked_sub(1).filter(|&row| row < maps.len());
        let pair = row.and_then(|row| mask(row, &serde_json::json!({ keys.value(entry): value? }).to_string()));
        let Some(pair) = pair else { return value.map(str::to_owned) };
        let pair = serde_json::from_str::<serde_json::Map<_, _>>(&pair).unwrap_or_default();
        Some(pair.values().next().and_then(serde_json::Value::as_str).unwrap_or(secrets::MASK).to_owned())
    };
    let values: StringArray = values.iter().enumerate().map(masked).collect();
    let entries =
        StructArray::try_new(entries.fields().clone(), vec![Arc::clone(maps.keys()), Arc::new(values)], None)?;
    Ok(Arc::new(MapArray::try_new(field, offsets, entries, nulls, is_sorted)?))
}
