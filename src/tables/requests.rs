//! `requests` and `audit_events`: two accounts of the same thing, with the same columns.

use super::column::{Column, Get, Put, Shape, column};
use super::common::RecordTable;
use crate::klog::api;
use crate::klog::event::audit::{self, AuditEvent};
use crate::klog::event::request::{self, Request};
use crate::read::Entry;

/// A table whose rows hold a request.
trait OfRequests: Shape {
    fn request<'r>(row: &'r Self::Row<'_>) -> &'r Request<'r>;
}

#[rustfmt::skip]
fn subject_columns<T: OfRequests>() -> [Column<T>; 6] {
    [
        column("verb", "`GET`, `LIST`, `WATCH`, `POST`, `PUT`, `PATCH`, `APPLY`, `DELETE`, `CONNECT` or another HTTP method; the audit log has `APPLY` as `PATCH`",
            Get::<T>::Decoded(|row| T::request(row).verb())),
        column("url", "The path",
            Get::<T>::Text(|row| T::request(row).url())),
        column("query", "What followed the `?`",
            Get::<T>::Text(|row| T::request(row).query())),
        column("resource", "The bare plural, such as `leases`",
            Get::<T>::Text(|row| T::request(row).target().resource)),
        column("subresource", "Such as `status`",
            Get::<T>::Text(|row| T::request(row).target().subresource)),
        column("namespace", "The object's namespace",
            Get::<T>::Text(|row| T::request(row).target().namespace)),
    ]
}

#[rustfmt::skip]
fn client_columns<T: OfRequests>() -> [Column<T>; 6] {
    [
        column("start_ts", "When the request arrived",
            Get::<T>::Time(|row| T::request(row).start)),
        column("duration_ms", "From then until this record; a watch's is its lifetime",
            Get::<T>::Millis(|row| T::request(row).duration)),
        column("client_ip", "The client's address",
            Get::<T>::Text(|row| T::request(row).client_ip())),
        column("user_agent", "As the client gave it",
            Get::<T>::Text(|row| T::request(row).user_agent.as_deref())),
        column("agent", "The user agent up to its first `/`",
            Get::<T>::Text(|row| api::agent(T::request(row).user_agent.as_deref()?))),
        column("audit_id", "The same in `traces`, `requests` and `audit_events`",
            Get::<T>::Text(|row| T::request(row).audit_id.as_deref())),
    ]
}

pub struct Requests;

pub struct RequestRow<'a> {
    request: Request<'a>,
    each_attr: &'a dyn Fn(Put<'_>),
}

impl Shape for Requests {
    type Row<'a> = RequestRow<'a>;
}

impl OfRequests for Requests {
    fn request<'r>(row: &'r RequestRow<'_>) -> &'r Request<'r> {
        &row.request
    }
}

impl RecordTable for Requests {
    const NAME: &'static str = "requests";
    const DESCRIPTION: &'static str = "One row per line of the request log, written when a request ends";
    const MARKERS: &'static [&'static str] = request::MARKERS;
    const HINT_IF_EMPTY: Option<&'static str> = Some("the API server logs each request only with -v=3");

    #[rustfmt::skip]
    fn columns() -> Vec<Column<Self>> {
        let outcome = [
            column("object_name", "The object's name",
                Get::<Self>::Text(|row| row.request.target().name)),
            column("status", "The HTTP status; NULL if none was sent",
                Get::<Self>::Integer(|row| row.request.status)),
        ];
        let rest = [
            column("priority_level", "Its priority level in API Priority and Fairness",
                Get::<Self>::Text(|row| row.request.priority_level.as_deref())),
            column("flow_schema", "The flow schema that matched",
                Get::<Self>::Text(|row| row.request.flow_schema.as_deref())),
            column("attrs", "All the line's pairs, as logged",
                Get::<Self>::Map(|row, put| (row.each_attr)(put))),
        ];
        subject_columns().into_iter().chain(outcome).chain(client_columns()).chain(rest).collect()
    }

    fn rows(entry: &Entry<'_>, mut emit: impl FnMut(&RequestRow<'_>)) {
        if let Some(request) = Request::of(&entry.record, entry.ts) {
            emit(&RequestRow {
                request,
                each_attr: &|put| request::each_attr(&entry.record, |key, value| put(key, &value.text())),
            });
        }
    }
}

pub struct AuditEvents;

impl Shape for AuditEvents {
    type Row<'a> = AuditEvent<'a>;
}

impl OfRequests for AuditEvents {
    fn request<'r>(row: &'r AuditEvent<'_>) -> &'r Request<'r> {
        &row.request
    }
}

impl RecordTable for AuditEvents {
    const NAME: &'static str = "audit_events";
    const DESCRIPTION: &'static str = "One row per audit event. A request has up to three, one for each stage";
    const MARKERS: &'static [&'static str] = audit::MARKERS;
    const IS_FOREIGN: bool = true;
    const HINT_IF_EMPTY: Option<&'static str> =
        Some("the audit log is a file of its own (--audit-log-path); add it to the inputs");

    #[rustfmt::skip]
    fn columns() -> Vec<Column<Self>> {
        let who = [
            column("stage", "`request_received`, `response_started`, `response_complete` or `panic`",
                Get::<Self>::Decoded(|event| event.stage())),
            column("username", "The authenticated user",
                Get::<Self>::Decoded(|event| event.username())),
        ];
        let outcome = [
            column("object_name", "The object's name",
                Get::<Self>::Decoded(|event| event.object_name())),
            column("status", "The HTTP status",
                Get::<Self>::Integer(|event| event.status())),
        ];
        let attrs = column("attrs", "The annotations",
            Get::<Self>::Map(|event, put| event.annotations().members().for_each(|(key, value)| put(key, &value.text()))));
        who.into_iter().chain(subject_columns()).chain(outcome).chain(client_columns()).chain([attrs]).collect()
    }

    fn rows(entry: &Entry<'_>, emit: impl FnMut(&AuditEvent<'_>)) {
        AuditEvent::of(&entry.record).iter().for_each(emit);
    }
}
