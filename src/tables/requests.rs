//! `requests`: the API server's request log, and the columns that it shares with the audit log.

use super::column::{Column, Get, Put, Shape, column};
use super::record_table::RecordTable;
use super::spelling::Spelling;
use crate::klog::api;
use crate::klog::event::request::{self, Call, Request};
use crate::read::Entry;

pub const OBJECT_NAME: &str = "The object's name, also where a list or a watch selects one by name";
pub const API_VERB: &str = "Kubernetes' own verb, as RBAC spells it";
pub const IS_DRY_RUN: &str = "Whether the request was a dry run, which changes nothing";

/// The columns whose text stands in the line, so that a search in them can skip lines unread.
#[rustfmt::skip]
const SEARCHED: &[&str] = &[
    "url", "query", "resource", "subresource", "namespace", "object_name", "client_ip", "user_agent", "agent",
    "audit_id", "api_group", "priority_level", "flow_schema",
];

/// A table in which each row describes an API request.
pub trait OfCalls: Shape {
    const VERBS: &'static [&'static str];

    fn call<'r>(row: &'r Self::Row<'_>) -> &'r dyn Call;
}

/// The columns that say what was asked.
#[rustfmt::skip]
pub fn subject_columns<T: OfCalls>() -> [Column<T>; 6] {
    [
        column("verb", "What the request did, in the words of the server's metrics. The audit log records `APPLY` as `PATCH`",
            Get::<T>::Decoded(|row| T::call(row).verb())).one_of(T::VERBS),
        column("url", "The path, without the query",
            Get::<T>::Text(|row| T::call(row).url())),
        column("query", "What followed the `?`, as it was sent",
            Get::<T>::Text(|row| T::call(row).query())),
        column("resource", "The plural without its group, such as `leases`",
            Get::<T>::Text(|row| T::call(row).target().resource)),
        column("subresource", "Such as `status` or `exec`",
            Get::<T>::Text(|row| T::call(row).target().subresource)),
        column("namespace", "The object's namespace",
            Get::<T>::Decoded(|row| T::call(row).target().namespace.map(api::decode))),
    ]
}

/// The columns that say how the request ended and who sent it.
#[rustfmt::skip]
pub fn outcome_columns<T: OfCalls>() -> [Column<T>; 7] {
    [
        column("status", "The HTTP status; NULL if none was sent",
            Get::<T>::Integer(|row| T::call(row).status())),
        column("start_ts", "When the request arrived",
            Get::<T>::Time(|row| T::call(row).start())),
        column("duration_ms", "The time from `start_ts` to this record. For a watch it is the watch's lifetime",
            Get::<T>::Millis(|row| T::call(row).duration())),
        column("client_ip", "The client's address",
            Get::<T>::Text(|row| T::call(row).client_ip())),
        column("user_agent", "The user agent, as the client sent it",
            Get::<T>::Text(|row| T::call(row).user_agent())),
        column("agent", "The user agent up to its first `/`",
            Get::<T>::Text(|row| api::agent(T::call(row).user_agent()?))),
        column("audit_id", "The request's id, which is the same in every table",
            Get::<T>::Text(|row| T::call(row).audit_id())),
    ]
}

/// The columns that name the API.
#[rustfmt::skip]
pub fn api_columns<T: OfCalls>() -> [Column<T>; 2] {
    [
        column("api_group", "The API group; NULL for the core group",
            Get::<T>::Text(|row| T::call(row).target().api_group)),
        column("api_version", "The API version, such as `v1beta1`",
            Get::<T>::Text(|row| T::call(row).target().api_version)),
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

impl OfCalls for Requests {
    const VERBS: &'static [&'static str] = api::VERBS;

    fn call<'r>(row: &'r RequestRow<'_>) -> &'r dyn Call {
        &row.request
    }
}

impl RecordTable for Requests {
    const NAME: &'static str = "requests";
    const DESCRIPTION: &'static str = "One row per line of the request log, written when a request ends";
    const MARKERS: &'static [&'static str] = request::MARKERS;
    const HINT_IF_EMPTY: Option<&'static str> = Some("the API server logs each request only with -v=3");
    const BYTES_PER_ROW: usize = 500;

    #[rustfmt::skip]
    fn columns() -> Vec<Column<Self>> {
        let mut columns = Vec::from(subject_columns());
        columns.push(column("object_name", OBJECT_NAME, Get::<Self>::Decoded(|row| row.request.object_name())));
        columns.extend(outcome_columns());
        columns.extend([
            column("priority_level", "Its priority level in API Priority and Fairness",
                Get::<Self>::Text(|row| row.request.priority_level())),
            column("flow_schema", "The flow schema that matched",
                Get::<Self>::Text(|row| row.request.flow_schema())),
            column("attrs", "All the keys and values of the line, as logged",
                Get::<Self>::Map(|row, put| (row.each_attr)(put))),
            column("api_verb", API_VERB,
                Get::<Self>::Text(|row| row.request.target().api_verb(&row.request.verb()?))).one_of(api::API_VERBS),
        ]);
        columns.extend(api_columns());
        columns.push(column("is_dry_run", IS_DRY_RUN, Get::<Self>::Flag(|row| row.request.is_dry_run())));
        let spell = |column: Column<Self>| if SEARCHED.contains(&column.name) { column.spelt(Spelling::QuotedUri) } else { column };
        columns.into_iter().map(spell).collect()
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
