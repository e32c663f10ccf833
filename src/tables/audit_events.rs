//! `audit_events`: the audit log, one event a row.

use super::column::{Column, Get, Shape, column};
use super::record_table::RecordTable;
use super::requests::{API_VERB, IS_DRY_RUN, OBJECT_NAME, OfCalls, api_columns, outcome_columns, subject_columns};
use super::spelling::Spelling;
use crate::klog::api;
use crate::klog::event::audit::{self, AuditEvent};
use crate::klog::event::audit_fields::Field;
use crate::klog::event::audit_fields::MARKERS;
use crate::klog::event::request::Call;
use crate::read::Entry;

/// The columns whose text stands in the event, so that a search in them can skip events unread.
#[rustfmt::skip]
const SEARCHED: &[&str] = &[
    "username", "url", "query", "resource", "subresource", "namespace", "object_name", "client_ip", "user_agent",
    "agent", "audit_id", "api_group", "impersonated_user", "reason", "message", "decision", "decision_reason",
    "request_object", "response_object", "api_verb",
];

pub struct AuditEvents;

impl Shape for AuditEvents {
    type Row<'a> = AuditEvent<'a>;
}

impl OfCalls for AuditEvents {
    const VERBS: &'static [&'static str] = api::AUDIT_VERBS;

    fn call<'r>(row: &'r AuditEvent<'_>) -> &'r dyn Call {
        row
    }
}

impl RecordTable for AuditEvents {
    const NAME: &'static str = "audit_events";
    const DESCRIPTION: &'static str =
        "One row per audit event. A request has up to three, one for each stage, so count requests in `api_calls`";
    const MARKERS: &'static [&'static str] = MARKERS;
    const IS_FOREIGN: bool = true;
    const READS_AUDIT_EVENTS: bool = true;
    const HAS_OWN_TIMES: bool = true;
    const HINT_IF_EMPTY: Option<&'static str> =
        Some("the audit log is a file of its own (--audit-log-path); add it to the inputs");
    const BYTES_PER_ROW: usize = 1000;

    #[rustfmt::skip]
    fn columns() -> Vec<Column<Self>> {
        let mut columns = vec![
            column("stage", "How far the request had come", Of::Decoded(|event| event.stage())).ranging_over(audit::STAGES),
            column("username", "The authenticated user", Of::Decoded(|event| event.username())),
        ];
        columns.extend(subject_columns());
        columns.push(column("object_name", OBJECT_NAME, Of::Decoded(|event| event.name())));
        columns.extend(outcome_columns());
        columns.extend([
            column("attrs", "The annotations",
                Of::Map(|event, put| event.all_annotations().for_each(|(key, value)| put(&key, &value.text())))),
            column("api_verb", API_VERB, Of::Text(|event| event.logged_verb())).one_of(api::API_VERBS),
        ]);
        columns.extend(api_columns());
        columns.extend(detail_columns());
        let spell = |column: Column<Self>| if SEARCHED.contains(&column.name) { column.spelt(Spelling::Encoded) } else { column };
        columns.into_iter().map(spell).collect()
    }

    fn rows(entry: &Entry<'_>, emit: impl FnMut(&AuditEvent<'_>)) {
        AuditEvent::with(&entry.record, emit);
    }
}

type Of = Get<AuditEvents>;

#[rustfmt::skip]
fn detail_columns() -> Vec<Column<AuditEvents>> {
    vec![
        column("level", "How much of the request the audit policy kept",
            Of::Decoded(|event| event.level())).ranging_over(audit::LEVELS),
        column("groups", "The groups of `username`",
            Of::List(|event| event.groups())),
        column("source_ips", "The client's address, followed by those of any proxies",
            Of::List(|event| event.source_ips())),
        column("user_extra", "The extras of `username`. Several values of one key are joined by commas",
            Of::Map(|event, put| event.each_extra(put))),
        column("impersonated_user", "The user whom `username` acted as",
            Of::Decoded(|event| event.impersonated_user())),
        column("reason", "The reason in the response's status, such as `Forbidden`",
            Of::Decoded(|event| event.response_status("reason"))),
        column("message", "The message in the response's status; logged from 1.24",
            Of::Decoded(|event| event.response_status("message"))),
        column("decision", "The authoriser's decision",
            Of::Decoded(|event| audit::text(event.annotations().decision))).one_of(&["allow", "forbid"]),
        column("decision_reason", "The authoriser's reason, such as the binding that allowed the request",
            Of::Decoded(|event| audit::text(event.annotations().decision_reason))),
        column("is_dry_run", IS_DRY_RUN,
            Of::Flag(|event| event.changed_nothing())),
        column("is_deprecated", "Whether the API is deprecated",
            Of::Flag(|event| audit::text(event.annotations().deprecated).as_deref() == Some("true"))),
        column("removed_release", "The release that removes the deprecated API, such as `1.32`",
            Of::Decoded(|event| audit::text(event.annotations().removed_release))),
        column("storage_ms", "Time spent in etcd, which the server counts mostly for reads. This and the next four are logged from 1.24, for requests of over 500 ms",
            Of::Millis(|event| event.annotations().storage)),
        column("webhook_ms", "Time spent in mutating and validating webhooks",
            Of::Millis(|event| event.annotations().webhooks)),
        column("response_ms", "Time spent converting, serialising and writing the response",
            Of::Millis(|event| event.annotations().response())),
        column("queue_ms", "Time spent in a queue of API Priority and Fairness",
            Of::Millis(|event| event.annotations().queue)),
        column("auth_ms", "Time spent on authentication and authorisation",
            Of::Millis(|event| event.annotations().auth)),
        column("mutating_webhook", "The last mutating webhook that changed the object, or else the last that was called",
            Of::Decoded(|event| event.mutating_webhook().map(Into::into))),
        column("request_object", "The body of the request as JSON text, from the level `request`",
            Of::Decoded(|event| event.body(Field::RequestObject))),
        column("response_object", "The body of the response as JSON text, at the level `request_response`",
            Of::Decoded(|event| event.body(Field::ResponseObject))),
    ]
}
