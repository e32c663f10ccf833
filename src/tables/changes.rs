//! `changes`: one row per write that succeeded, from the audit log or else from the request log.

use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray, BooleanArray, RecordBatch, StringViewArray, new_null_array};
use arrow::compute::{and, filter_record_batch};
use arrow::datatypes::{DataType, Int64Type, SchemaRef};
use arrow::error::ArrowError;

use super::audit_events::AuditEvents;
use super::audited::Audited;
use super::record_table::{self, COMMON_COUNT};
use super::spelling::Spelling;
use super::table::{Batches, Columns, Derivation, Deriver};
use super::{ColumnInfo, Origin, Table, batch_of};
use crate::klog::api;
use crate::klog::json::Members;
use crate::read::Sieve;

/// These are as in `api_calls`. The first come before `name`, and the others after `is_routine`.
const SUBJECT: [&str; 7] = ["username", "agent", "api_verb", "api_group", "resource", "subresource", "namespace"];
const DETAILS: [&str; 5] = ["verb", "impersonated_user", "client_ip", "status", "start_ts"];
/// The columns that say whether a request is a change.
const DECIDING: [&str; 6] = ["record_id", "run", "verb", "resource", "status", "is_dry_run"];

/// Every audit event of a write has one of these. The last two are letters that JSON has escaped.
const WRITE_MARKERS: [&str; 8] =
    ["\"create\"", "\"update\"", "\"patch\"", "\"delete", "\"post\"", "\"put\"", "\\u006", "\\u007"];

pub(super) fn table() -> Table {
    let of_calls = record_table::infos::<AuditEvents>();
    let like = |name: &str| of_calls.iter().find(|column| column.name == name).cloned();
    let mut columns = of_calls[..COMMON_COUNT].to_vec();
    columns.extend(SUBJECT.into_iter().filter_map(like));
    columns.extend([
        ColumnInfo::new(
            "name",
            "The object's name. For a `generateName` it is the one in the reply, if the log has that",
            DataType::Utf8View,
        )
        .spelt(Spelling::Encoded),
        ColumnInfo::new(
            "is_routine",
            "Whether it is to a lease, a status, an Event, a token or a review: what a cluster writes by itself all day",
            DataType::Boolean,
        ),
    ]);
    let with_all_verbs = |column: ColumnInfo| if column.name == "verb" { column.one_of(api::VERBS) } else { column };
    columns.extend(DETAILS.into_iter().filter_map(like).map(with_all_verbs));
    let description = "One row per write that succeeded and was no dry run, from the audit log or, in a run with \
        none, from the request log";
    Table {
        hint_if_empty: Some("it needs an audit log (--audit-log-path), or the API server's log at -v=3"),
        yields_name: true,
        ..Table::new(
            "changes",
            description,
            columns,
            Origin::Derived(Derivation { sieve: Some(sieve), ..Derivation::new(inputs, start) }),
        )
    }
}

/// The columns of a request from which the column `name` is computed.
pub(super) fn sources(name: &str) -> Vec<&str> {
    match name {
        "name" => vec!["object_name", "response_object"],
        "is_routine" => vec!["resource", "subresource"],
        name => vec![name],
    }
}

fn inputs(table: &'static Table, projection: &[usize]) -> Vec<Columns> {
    let wanted = || table.names(projection).flat_map(sources).chain(DECIDING);
    vec![Table::audit_events().select(wanted()), Table::requests().select(wanted())]
}

fn sieve(input: usize, has_texts: Sieve) -> Sieve {
    let is_wanted = Sieve::all([has_texts, Sieve::containing_any(&WRITE_MARKERS)]);
    if input == 0 { Sieve::any([is_wanted, Sieve::FirstAuditEvent]) } else { Sieve::Everything }
}

fn start(table: &'static Table, projection: &[usize]) -> Box<dyn Deriver> {
    let schema = table.projected_schema(projection);
    Box::new(Changes { schema, audited: Audited::default() })
}

struct Changes {
    schema: SchemaRef,
    audited: Audited,
}

impl Deriver for Changes {
    fn push(&mut self, input: usize, calls: &RecordBatch) -> Result<Option<RecordBatch>, ArrowError> {
        let [verbs, resources] = ["verb", "resource"].map(|name| calls[name].as_string_view());
        if input == 0 {
            self.audited.add(calls);
        }
        let are_writes = verbs
            .iter()
            .zip(resources)
            .map(|(verb, resource)| resource.and(verb).is_some_and(|it| api::WRITE_VERBS.contains(&it)));
        let mut is_kept =
            succeeded(calls).zip(are_writes).map(|(succeeded, is_write)| Some(succeeded && is_write)).collect();
        if input != 0 {
            is_kept = and(&is_kept, &self.audited.lacks(calls))?;
        }
        let writes = filter_record_batch(calls, &is_kept)?;
        let columns = self.schema.fields().iter().map(|field| column(&writes, field.name(), field.data_type()));
        Ok(Some(batch_of(&self.schema, columns.collect(), writes.num_rows())))
    }

    fn end(&mut self, _: usize) -> Batches {
        Box::new(std::iter::empty())
    }

    fn can_skip(&self, file_number: i64) -> bool {
        self.audited.has_file(file_number)
    }
}

/// Whether each request succeeded and was no dry run. An event of an earlier stage has no status yet.
pub(super) fn succeeded(calls: &RecordBatch) -> impl Iterator<Item = bool> {
    let (statuses, dry_runs) = (calls["status"].as_primitive::<Int64Type>(), calls["is_dry_run"].as_boolean());
    let pairs = statuses.iter().zip(dry_runs);
    pairs.map(|(status, is_dry_run)| status.is_some_and(|it| it < 300) && is_dry_run != Some(true))
}

pub(super) fn column(writes: &RecordBatch, name: &str, data_type: &DataType) -> ArrayRef {
    let texts = |name| writes[name].as_string_view().iter();
    match (name, writes.column_by_name("response_object")) {
        ("name", Some(replies)) => {
            let names = texts("object_name").zip(replies.as_string_view()).map(|(name, reply)| {
                let in_reply = || Some(Members::within(Members::of(reply?).get("metadata")).get("name")?.text());
                name.map(Into::into).or_else(in_reply)
            });
            Arc::new(names.collect::<StringViewArray>())
        }
        ("name", None) => Arc::clone(&writes["object_name"]),
        ("is_routine", _) => {
            let pairs = texts("resource").zip(texts("subresource"));
            Arc::new(
                pairs.map(|(resource, part)| Some(api::is_routine_write(resource?, part))).collect::<BooleanArray>(),
            )
        }
        _ => writes.column_by_name(name).map_or_else(|| new_null_array(data_type, writes.num_rows()), Arc::clone),
    }
}
