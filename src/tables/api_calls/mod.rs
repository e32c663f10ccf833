//! `api_calls`: one row per API request, from the audit log or else from the request log.
//!
//! The audit events of all runs are read first. The request log then adds the runs that had none.

mod in_flight;

use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray, BooleanArray, RecordBatch, StringViewBuilder, new_null_array};
use arrow::compute::filter_record_batch;
use arrow::datatypes::{DataType, SchemaRef};
use arrow::error::ArrowError;

use self::in_flight::InFlight;
use super::audit_events::AuditEvents;
use super::audited::Audited;
use super::table::{Batches, Columns, Derivation, Deriver};
use super::{ColumnInfo, Origin, Table, batch_of, record_table};
use crate::klog::api;

const AUDIT: &str = "audit";
const REQUEST_LOG: &str = "requests";

pub(super) fn table() -> Table {
    let mut columns = record_table::infos::<AuditEvents>();
    columns.retain(|column| column.name != "stage");
    for column in &mut columns {
        match column.name {
            "verb" => column.words = api::VERBS,
            "duration_ms" => {
                column.description = "How long the request took; NULL if it had not ended when the log did"
            }
            _ => {}
        }
    }
    columns.extend([
        ColumnInfo::new("source", "The log that the row comes from", DataType::Utf8View).one_of(&[AUDIT, REQUEST_LOG]),
        ColumnInfo::new(
            "is_long_running",
            "Whether it is a watch, exec, attach, port-forward, log or proxy request, whose duration is no latency",
            DataType::Boolean,
        ),
    ]);
    let description = "One row per API request: its last audit event, or in a run with no audit log its line in the \
        request log. Requests that had not ended come after the others";
    let derivation = Derivation::new(inputs, start);
    Table {
        hint_if_empty: Some("it needs an audit log (--audit-log-path), or the API server's log at -v=3"),
        ..Table::new("api_calls", description, columns, Origin::Derived(derivation))
    }
}

fn inputs(table: &'static Table, projection: &[usize]) -> Vec<Columns> {
    let wanted = || table.names(projection).map(|name| if name == "is_long_running" { "verb" } else { name });
    vec![
        Table::audit_events().select(wanted().chain(in_flight::KEY_COLUMNS).chain(["record_id"])),
        // The request log's `attrs` are not annotations.
        Table::requests().select(wanted().filter(|name| *name != "attrs").chain(["record_id", "run"])),
    ]
}

fn start(table: &'static Table, projection: &[usize]) -> Box<dyn Deriver> {
    let schema = table.projected_schema(projection);
    Box::new(Calls { schema, in_flight: InFlight::default(), audited: Audited::default() })
}

struct Calls {
    schema: SchemaRef,
    in_flight: InFlight,
    audited: Audited,
}

impl Deriver for Calls {
    fn push(&mut self, input: usize, batch: &RecordBatch) -> Result<Option<RecordBatch>, ArrowError> {
        let (is_kept, source) = if input == 0 {
            self.audited.add(batch);
            (self.in_flight.add(batch)?, AUDIT)
        } else {
            (self.audited.lacks(batch), REQUEST_LOG)
        };
        Ok(Some(filter_record_batch(&as_calls(batch, &self.schema, source, true)?, &is_kept)?))
    }

    fn end(&mut self, _: usize) -> Batches {
        let schema = Arc::clone(&self.schema);
        Box::new(self.in_flight.drain().map(move |events| as_calls(&events?, &schema, AUDIT, false)))
    }

    fn can_skip(&self, file_number: i64) -> bool {
        self.audited.has_file(file_number)
    }
}

/// Gives rows of `audit_events` or `requests` the columns of `schema`.
fn as_calls(rows: &RecordBatch, schema: &SchemaRef, source: &str, has_ended: bool) -> Result<RecordBatch, ArrowError> {
    let count = rows.num_rows();
    let column = |name: &str, data_type| -> Result<ArrayRef, ArrowError> {
        Ok(match (name, rows.column_by_name(name)) {
            ("source", _) => {
                let mut sources = StringViewBuilder::with_capacity(count);
                sources.try_append_value_n(source, count)?;
                Arc::new(sources.finish())
            }
            ("is_long_running", _) => {
                let verbs = rows["verb"].as_string_view().iter();
                Arc::new(verbs.map(|verb| Some(matches!(verb, Some("WATCH" | "CONNECT")))).collect::<BooleanArray>())
            }
            (_, Some(values)) if has_ended || name != "duration_ms" => Arc::clone(values),
            _ => new_null_array(data_type, count),
        })
    };
    let columns = schema.fields().iter().map(|field| column(field.name(), field.data_type()));
    Ok(batch_of(schema, columns.collect::<Result<_, _>>()?, count))
}
