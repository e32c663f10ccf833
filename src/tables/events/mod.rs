//! `events`: one row per sighting of a Kubernetes Event, from the audit log's bodies and from the other records.

mod repeats;

use std::sync::{Arc, LazyLock};

use arrow::array::{ArrayRef, AsArray, RecordBatch, StringViewArray, UInt32Array};
use arrow::compute::take;
use arrow::datatypes::{DataType, Field, Int64Type, Schema, SchemaRef, TimestampMicrosecondType};
use arrow::error::ArrowError;

use self::repeats::{Seen, Source};
use super::by_object::{ObjectSorter, Objects};
use super::changes::succeeded;
use super::column::{self, Column, Get, Shape, column};
use super::lines::Lines;
use super::record_table::{self, COMMON_COUNT};
use super::spelling::Spelling;
use super::table::{Batches, ByObject, Columns, Derivation, Deriver};
use super::{Origin, Table, batch_of};
use crate::klog::duration::Duration;
use crate::klog::event::audit_fields::BODY_MARKERS;
use crate::klog::event::sighting::{self, Sighting};
use crate::klog::format::Format;
use crate::klog::frame::Head;
use crate::klog::json::{self, Members};
use crate::klog::record::Record;
use crate::read::{Sieve, Texts};
use crate::rows::{text_at, value_at};

const COMMON: [&str; COMMON_COUNT] = ["record_id", "file", "run", "stream", "component", "line", "ts"];
/// The sorted rows have this column besides the common ones. It holds a [`Seen`] as JSON.
const SEEN: &str = "seen";

impl Shape for Seen {
    type Row<'a> = &'a Self;
}

#[rustfmt::skip]
fn own_columns() -> Vec<Column<Seen>> {
    type Of = Get<Seen>;
    vec![
        column("type", "Whether it reports trouble", Of::Text(|it| it.sighting.level.as_deref())).one_of(&["normal", "warning"]),
        column("reason", "The reason, such as `FailedScheduling`", Of::Text(|it| it.sighting.reason.as_deref())),
        column("message", "The message", Of::Text(|it| it.sighting.message.as_deref())),
        column("count", "How often it had happened by then. A component's log line does not say", Of::Integer(|it| it.sighting.count)),
        column("first_ts", "When it first happened", Of::Time(|it| it.sighting.first)),
        column("kind", "The kind of the object that it is about, such as `Pod`", Of::Text(|it| it.sighting.kind.as_deref())),
        column("namespace", "The namespace of that object", Of::Text(|it| it.sighting.namespace.as_deref())).spelt(Spelling::Encoded),
        column("name", "The name of that object", Of::Text(|it| it.sighting.name.as_deref())).spelt(Spelling::Encoded),
        column("reporter", "The component that reported it", Of::Text(|it| it.sighting.reporter.as_deref())),
        column("node", "The machine on which that component runs", Of::Text(|it| it.sighting.node.as_deref())),
        column("event_name", "The name of the Event itself, which all its sightings share", Of::Text(|it| it.sighting.id.as_deref())),
        column("source", "Where it was seen: in a body of the audit log, a manifest, a component's log or kubectl's table",
            Of::Text(|it| Some(Source::NAMES[it.source as usize]))).one_of(Source::NAMES),
        column("logged_ts", "When the audit log or the component logged it. An Event's own times are mostly whole seconds",
            Of::Time(|it| it.logged)),
        column("age_ms", "How long before kubectl printed its table it was last seen. Such a row has no `ts`",
            Of::Millis(|it| it.sighting.ages[1].map(Duration::from_micros))),
        column("first_age_ms", "The same for when it first happened",
            Of::Millis(|it| it.sighting.ages[0].map(Duration::from_micros))),
    ]
}

pub(super) fn table() -> Table {
    let mut columns = record_table::infos::<Lines>()[..COMMON_COUNT].to_vec();
    columns.extend(own_columns().iter().map(Column::info));
    let by_object = ByObject { keys: &["namespace", "name"], compares_secrets: false };
    let derivation = Derivation { sieve: Some(sieve), by_object: Some(by_object), ..Derivation::new(inputs, start) };
    let description = "One row per sighting of a Kubernetes Event, with `ts` as the time it was last seen. The same \
        sighting from two sources counts once";
    Table {
        hint_if_empty: Some("add the output of `kubectl get events -A -o json` to the inputs"),
        yields_name: true,
        ..Table::new("events", description, columns, Origin::Derived(derivation))
    }
}

fn inputs(table: &'static Table, projection: &[usize]) -> Vec<Columns> {
    let common =
        || table.names(projection).filter(|name| COMMON.contains(name)).chain(["record_id", "run", "component", "ts"]);
    let of_request =
        ["resource", "namespace", "object_name", "status", "is_dry_run", "request_object", "response_object"];
    vec![
        Table::audit_events().select(common().chain(of_request)),
        Table::lines().select(common().chain(["format", "raw"])),
    ]
}

fn sieve(input: usize, names_object: Sieve) -> Sieve {
    let own = match input {
        0 => [Sieve::containing_any(&["/events"]), Sieve::containing_any(BODY_MARKERS)],
        _ => [Sieve::NoAuditEvent, Sieve::containing_any(sighting::MARKERS)],
    };
    Sieve::all([names_object].into_iter().chain(own))
}

fn start(table: &'static Table, projection: &[usize]) -> Box<dyn Deriver> {
    Box::new(Events { schema: table.projected_schema(projection), sorter: None })
}

struct Events {
    schema: SchemaRef,
    sorter: Option<ObjectSorter>,
}

impl Deriver for Events {
    fn push(&mut self, input: usize, records: &RecordBatch) -> Result<Option<RecordBatch>, ArrowError> {
        let (rows, seen): (Vec<u32>, Vec<_>) =
            if input == 0 { in_bodies(records) } else { in_lines(records) }.into_iter().unzip();
        if seen.is_empty() {
            return Ok(None);
        }
        let (rows, mut fields, mut columns) = (UInt32Array::from(rows), Vec::new(), Vec::new());
        for (name, values) in COMMON.iter().filter_map(|name| Some((name, records.column_by_name(name)?))) {
            fields.push(Field::new(*name, values.data_type().clone(), true));
            columns.push(take(values, &rows, None)?);
        }
        fields.push(Field::new(SEEN, DataType::Utf8View, true));
        columns.push(Arc::new(seen.iter().map(|it| serde_json::to_string(it).ok()).collect::<StringViewArray>()));
        let batch = batch_of(&Arc::new(Schema::new(fields)), columns, seen.len());
        let sorter = match &mut self.sorter {
            Some(sorter) => sorter,
            none => none.insert(ObjectSorter::new(batch.schema())?),
        };
        let runs = batch["run"].as_string_view();
        sorter.push(&batch, |row| [runs.value(row), seen[row].object()]).map(|()| None)
    }

    fn end(&mut self, input: usize) -> Batches {
        let schema = Arc::clone(&self.schema);
        let sorted = self.sorter.take_if(|_| input == 1).into_iter().flat_map(|sorter| sorter.finish(false));
        Box::new(sorted.map(move |objects| rows_of(&objects?, &schema)))
    }
}

/// The Events that were written or read, each with its row. The reply is the whole Event, where a patch is not.
fn in_bodies(events: &RecordBatch) -> Vec<(u32, Seen)> {
    let [resources, namespaces, names, requests, replies] =
        ["resource", "namespace", "object_name", "request_object", "response_object"]
            .map(|name| events[name].as_string_view());
    let times = events["ts"].as_primitive::<TimestampMicrosecondType>();
    let mut found = Vec::new();
    for (row, _) in succeeded(events).enumerate().filter(|&(row, it)| it && text_at(resources, row) == Some("events")) {
        let reply = text_at(replies, row);
        let items = reply.and_then(|reply| json::items(Members::of(reply).get("items")?));
        let listed = items.into_iter().flatten().filter_map(|item| Sighting::of_json(&item.text()));
        let whole = reply.and_then(Sighting::of_json).filter(|it| it.name.is_some());
        let written =
            || Sighting::of_json(text_at(requests, row)?).filter(|it| it.name.is_some() || it.count.is_some());
        let is_written = text_at(requests, row).is_some();
        for mut sighting in listed.filter(|it| it.name.is_some()).chain(whole.or_else(written)) {
            sighting.id = sighting.id.or_else(|| text_at(names, row).map(str::to_owned));
            let logged = value_at(times, row).filter(|_| is_written);
            sighting.last = sighting.last.or(logged);
            let home = text_at(namespaces, row).map(str::to_owned);
            found.push((row as u32, Seen { sighting, source: Source::Audit, logged, home }));
        }
    }
    found
}

fn in_lines(lines: &RecordBatch) -> Vec<(u32, Seen)> {
    static MARKERS: LazyLock<Texts> =
        LazyLock::new(|| Texts::new(sighting::MARKERS.iter().map(|it| (*it).to_owned()).collect()));
    let [formats, raws, components] = ["format", "raw", "component"].map(|name| lines[name].as_string_view());
    let times = lines["ts"].as_primitive::<TimestampMicrosecondType>();
    let seen = |row| {
        let (format, raw) = text_at(formats, row).zip(text_at(raws, row))?;
        if format == Format::Event.name() {
            let sighting = Sighting::of_json(raw)?;
            let source =
                if sighting.last.is_none() && sighting.ages[1].is_some() { Source::Table } else { Source::Manifest };
            return Some(Seen { sighting, source, logged: None, home: None });
        }
        (format != Format::Audit.name() && MARKERS.any_in(raw)).then_some(())?;
        let (logged, reporter) = (value_at(times, row), text_at(components, row).map(str::to_owned));
        let sighting =
            Sighting { last: logged, reporter, ..Sighting::of_line(&Record::new(raw, Head::of(raw.as_bytes())?))? };
        Some(Seen { sighting, source: Source::Log, logged, home: None })
    };
    (0..lines.num_rows()).filter_map(|row| Some((row as u32, seen(row)?))).collect()
}

fn rows_of(objects: &Objects, schema: &SchemaRef) -> Result<RecordBatch, ArrowError> {
    let (texts, ids) = (objects.rows[SEEN].as_string_view(), objects.rows["record_id"].as_primitive::<Int64Type>());
    let parse = |row| Some((row as u32, ids.value(row), serde_json::from_str(texts.value(row)).ok()?));
    let each_once = objects.ranges.iter().flat_map(|rows| repeats::each_once(rows.clone().filter_map(parse).collect()));
    let (rows, seen): (Vec<u32>, Vec<Seen>) = each_once.unzip();
    let (rows, seen, own) = (UInt32Array::from(rows), Vec::from_iter(&seen), own_columns());
    let last = [column("ts", "", Get::<Seen>::Time(|it| it.sighting.last))];
    let column = |name: &str| -> Result<ArrayRef, ArrowError> {
        match own.iter().position(|column| column.name == name) {
            Some(index) => Ok(column::build(&own, &[index], &seen).remove(0)),
            None if name == "ts" => Ok(column::build(&last, &[0], &seen).remove(0)),
            None => take(&objects.rows[name], &rows, None),
        }
    };
    let columns = schema.fields().iter().map(|field| column(field.name()));
    Ok(batch_of(schema, columns.collect::<Result<_, _>>()?, seen.len()))
}
