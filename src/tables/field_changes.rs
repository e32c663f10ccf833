//! `field_changes`: one row per field that a write changed.

use std::ops::Range;
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, BooleanArray, RecordBatch, StringViewArray, UInt32Array};
use arrow::compute::filter_record_batch;
use arrow::datatypes::{DataType, Int64Type, SchemaRef, TimestampMicrosecondType};
use arrow::error::ArrowError;
use parking_lot::Mutex;

use super::by_object::{ObjectSorter, Objects};
use super::changes::{self, succeeded};
use super::table::{Batches, ByObject, Columns, Derivation, Deriver};
use super::{ColumnInfo, Origin, Table, batch_of};
use crate::klog::event::audit_fields::BODY_MARKERS;
use crate::klog::json::Members;
use crate::klog::resources::is_built_in_group;
use crate::klog::time::{MINUTE, Micros};
use crate::objects::{self, Change, Object, Verb, Write};
use crate::platform::on_threads;
use crate::read::Sieve;
use crate::rows::{text_at, value_at};

/// The columns that say what a request did to which object.
#[rustfmt::skip]
const NEEDED: [&str; 17] = [
    "record_id", "run", "ts", "start_ts", "verb", "api_group", "resource", "subresource", "namespace", "object_name", "query",
    "stream", "mutating_webhook", "status", "is_dry_run", "request_object", "response_object",
];
/// Every audit event of a write has one of these, and so has that of a read which shows its object.
const MARKERS: &[&str] = &["\"create\"", "\"update\"", "\"patch\"", "\"delete\"", "\"responseObject\""];
/// The first input is read only until it shows a body. Many logs have none, and their writes then need no sorting.
const ANY_BODY: usize = 0;
const BODIES: [&str; 2] = ["request_object", "response_object"];

/// How many places a write is moved, at most, to put it in the order of the versions.
const OVERTAKEN_MAX: usize = 32;
/// How far the clocks of two API servers may differ.
const SKEW_MAX: Micros = 5 * MINUTE;

pub(super) fn table() -> Table {
    let text = |name, description| ColumnInfo::new(name, description, DataType::Utf8View);
    let mut columns = changes::table().columns;
    columns.extend([
        text(
            "path",
            "The field, such as `spec.template.spec.containers[name=app].image`. A list that Kubernetes merges by key is \
             addressed by that, and any other is one field. A key with a dot is in quotes: `metadata.labels[\"a.example/b\"]`",
        ),
        text("old_value", "A string without its quotes, or anything else as JSON. NULL if the field was absent, or is not known"),
        text("new_value", "Likewise. NULL if the field was removed"),
        ColumnInfo::new(
            "is_old_known",
            "False if the log does not hold the field's earlier value. The write then set the field, but may not have changed it",
            DataType::Boolean,
        ),
    ]);
    let by_object = ByObject { keys: &["resource", "namespace", "name"], compares_secrets: true };
    let derivation = Derivation { sieve: Some(sieve), by_object: Some(by_object), ..Derivation::new(inputs, start) };
    let description = "One row per field that an update or a patch changed, where the audit log has bodies";
    Table {
        hint_if_empty: Some("it needs an audit log whose policy has the level Request or RequestResponse for writes"),
        yields_name: true,
        ..Table::new("field_changes", description, columns, Origin::Derived(derivation))
    }
}

fn inputs(table: &'static Table, projection: &[usize]) -> Vec<Columns> {
    let events = Table::audit_events();
    let needed = table.names(projection).flat_map(changes::sources).chain(NEEDED);
    vec![events.select(BODIES.into_iter().chain(["record_id"])), events.select(needed)]
}

fn sieve(input: usize, names_object: Sieve) -> Sieve {
    Sieve::all([names_object, Sieve::containing_any(if input == ANY_BODY { BODY_MARKERS } else { MARKERS })])
}

fn start(table: &'static Table, projection: &[usize]) -> Box<dyn Deriver> {
    Box::new(FieldChanges {
        schema: table.projected_schema(projection),
        sorter: None,
        has_bodies: false,
        masks_secrets: false,
    })
}

struct FieldChanges {
    schema: SchemaRef,
    sorter: Option<ObjectSorter>,
    has_bodies: bool,
    masks_secrets: bool,
}

impl Deriver for FieldChanges {
    fn push(&mut self, input: usize, events: &RecordBatch) -> Result<Option<RecordBatch>, ArrowError> {
        if input == ANY_BODY {
            self.has_bodies |= BODIES.into_iter().any(|name| events[name].null_count() < events.num_rows());
            return Ok(None);
        }
        let names = changes::column(events, "name", &DataType::Utf8View);
        let requests = Requests::of(events);
        let is_kept = succeeded(events).zip(names.as_string_view()).enumerate().map(|(row, (succeeded, name))| {
            let is_followed = succeeded && name.is_some() && objects::is_followed(text_at(requests.subresources, row));
            Some(is_followed && requests.verb(row).is_some())
        });
        let is_kept: BooleanArray = is_kept.collect();
        let (events, names) = (filter_record_batch(events, &is_kept)?, arrow::compute::filter(&names, &is_kept)?);
        let requests = Requests::of(&events);
        let (runs, namespaces) = (events["run"].as_string_view(), events["namespace"].as_string_view());
        let object = |row| {
            let part = |column| text_at(column, row).unwrap_or_default();
            // The path of a namespace names it as its own namespace, except when it is created.
            let namespace = if part(requests.resources) == "namespaces" { "" } else { part(namespaces) };
            [part(runs), part(requests.groups), part(requests.resources), namespace, part(names.as_string_view())]
        };
        let sorter = match &mut self.sorter {
            Some(sorter) => sorter,
            none => none.insert(ObjectSorter::new(events.schema())?),
        };
        sorter.push(&events, object).map(|()| None)
    }

    fn end(&mut self, _: usize) -> Batches {
        let (schema, masks_secrets, mut carried) = (Arc::clone(&self.schema), self.masks_secrets, None);
        let sorted = self.sorter.take().into_iter().flat_map(|sorter| sorter.finish(true));
        Box::new(sorted.map(move |objects| rows_of(&objects?, &mut carried, &schema, masks_secrets)))
    }

    fn needs(&self, input: usize) -> bool {
        if input == ANY_BODY { !self.has_bodies } else { self.has_bodies }
    }

    fn mask_secrets(&mut self) {
        self.masks_secrets = true;
    }
}

/// `carried` is the first object as the batch before left it, if that had some of its requests.
fn rows_of(
    objects: &Objects,
    carried: &mut Option<Object>,
    schema: &SchemaRef,
    masks_secrets: bool,
) -> Result<RecordBatch, ArrowError> {
    let (requests, first, last) = (Requests::of(&objects.rows), Mutex::new(carried.take()), Mutex::new(None));
    let follow = |rows: &Range<usize>| {
        let mut object = (rows.start == 0).then(|| first.lock().take()).flatten().unwrap_or_default();
        let has_own_status = rows.clone().any(|row| text_at(requests.subresources, row) == Some("status"));
        let mut changes = Vec::new();
        for row in requests.in_order_of_versions(rows.clone()) {
            let changed = requests.write(row, has_own_status, masks_secrets).map(|write| object.write(write));
            changes.extend(changed.into_iter().flatten().map(|change| (row as u32, change)));
        }
        if objects.is_cut && rows.end == objects.rows.num_rows() {
            *last.lock() = Some(object);
        }
        changes
    };
    let (rows, changes): (Vec<u32>, Vec<Change>) = on_threads(&objects.ranges, 1, follow).into_iter().flatten().unzip();
    *carried = last.into_inner();
    let rows = UInt32Array::from(rows);
    let texts = |text: fn(&Change) -> Option<&str>| Arc::new(changes.iter().map(text).collect::<StringViewArray>());
    let column = |name: &str, data_type| -> Result<ArrayRef, ArrowError> {
        Ok(match name {
            "path" => texts(|change| Some(&change.path)),
            "old_value" => texts(|change| change.old.as_deref()),
            "new_value" => texts(|change| change.new.as_deref()),
            "is_old_known" => {
                Arc::new(changes.iter().map(|change| Some(change.is_old_known)).collect::<BooleanArray>())
            }
            _ => arrow::compute::take(&changes::column(&objects.rows, name, data_type), &rows, None)?,
        })
    };
    let columns = schema.fields().iter().map(|field| column(field.name(), field.data_type()));
    Ok(batch_of(schema, columns.collect::<Result<_, _>>()?, changes.len()))
}

/// Rows of `audit_events`.
struct Requests<'a> {
    all: &'a RecordBatch,
    verbs: &'a StringViewArray,
    groups: &'a StringViewArray,
    resources: &'a StringViewArray,
    subresources: &'a StringViewArray,
    /// Those of the request and of the reply.
    bodies: [&'a StringViewArray; 2],
}

impl<'a> Requests<'a> {
    fn of(all: &'a RecordBatch) -> Self {
        let [verbs, groups, resources, subresources, requests, replies] =
            ["verb", "api_group", "resource", "subresource", "request_object", "response_object"]
                .map(|name| all[name].as_string_view());
        Self { all, verbs, groups, resources, subresources, bodies: [requests, replies] }
    }

    /// An apply and an update may create their object too.
    fn verb(&self, row: usize) -> Option<Verb> {
        let is_new = value_at(self.all["status"].as_primitive::<Int64Type>(), row) == Some(201);
        Some(match (text_at(self.verbs, row)?, text_at(self.subresources, row)) {
            ("DELETE", _) | ("POST", Some("eviction")) => Verb::Delete,
            ("POST", _) => Verb::Create,
            ("PUT" | "PATCH", None) if is_new => Verb::Create,
            ("PUT", _) => Verb::Update,
            ("PATCH", _) => Verb::Patch,
            ("GET", _) => text_at(self.bodies[1], row).map(|_| Verb::Get)?,
            _ => return None,
        })
    }

    fn write(&self, row: usize, has_own_status: bool, masks_secrets: bool) -> Option<Write<'a>> {
        let [request, reply] = self.bodies.map(|bodies| objects::parse(text_at(bodies, row)?));
        let (verb, api_group) = (self.verb(row)?, text_at(self.groups, row));
        // Only a write to it shows that a custom resource has a status of its own.
        let leaves_status =
            verb == Verb::Patch && request.as_ref().is_some_and(|it| it.is_object() && it.get("status").is_none());
        Some(Write {
            verb,
            is_patch: text_at(self.verbs, row) == Some("PATCH"),
            api_group,
            resource: text_at(self.resources, row)?,
            subresource: text_at(self.subresources, row),
            query: text_at(self.all["query"].as_string_view(), row),
            has_own_status: has_own_status || leaves_status || is_built_in_group(api_group.unwrap_or_default()),
            has_webhook: self.all["mutating_webhook"].is_valid(row),
            masks_secrets,
            request,
            reply,
        })
    }

    /// Requests that ran at the same time, or on servers whose clocks differ, may be logged in either order.
    /// Their replies say which was stored first.
    fn in_order_of_versions(&self, rows: Range<usize>) -> Vec<usize> {
        let time = |name, row| value_at(self.all[name].as_primitive::<TimestampMicrosecondType>(), row);
        let version = |row| {
            let metadata = Members::of(text_at(self.bodies[1], row)?).get("metadata");
            let version = Members::within(metadata).get("resourceVersion")?.text().parse::<u64>().ok()?;
            Some((version, self.verb(row) == Some(Verb::Get)))
        };
        let streams = self.all["stream"].as_string_view();
        let mut ordered: Vec<usize> = Vec::with_capacity(rows.len());
        for row in rows {
            let came_later = |&&other: &&usize| {
                let skew = if streams.value(row) == streams.value(other) { 0 } else { SKEW_MAX };
                time("start_ts", row) < time("ts", other).map(|end| end + skew)
                    && version(row).is_some()
                    && version(row) < version(other)
            };
            ordered
                .insert(ordered.len() - ordered.iter().rev().take(OVERTAKEN_MAX).take_while(came_later).count(), row);
        }
        ordered
    }
}
