//! `webhook_failures`: calls of admission webhooks that failed.

use super::column::{Column, Get, Shape, column};
use super::record_table::RecordTable;
use crate::klog::event::webhook::{self, WebhookFailure};
use crate::klog::text::non_empty;
use crate::read::Entry;

pub struct WebhookFailures;

impl Shape for WebhookFailures {
    type Row<'a> = WebhookFailure<'a>;
}

impl RecordTable for WebhookFailures {
    const NAME: &'static str = "webhook_failures";
    const DESCRIPTION: &'static str = "One row per failed call of an admission webhook, though most are logged twice";
    const MARKERS: &'static [&'static str] = webhook::MARKERS;

    #[rustfmt::skip]
    fn columns() -> Vec<Column<Self>> {
        vec![
            column("webhook", "The webhook's name",
                Get::<Self>::Text(|row| Some(row.webhook))),
            column("policy", "Whether the request went on without the webhook, or was rejected",
                Get::<Self>::Text(|row| Some(row.policy)))
                .one_of(&["open", "closed"]),
            column("url", "The URL that was called, without its query",
                Get::<Self>::Text(|row| row.url())),
            column("namespace", "The namespace of the Service in that URL",
                Get::<Self>::Text(|row| Some(row.service()?.0))),
            column("service", "The Service in that URL",
                Get::<Self>::Text(|row| Some(row.service()?.1))),
            column("reason", "Why the call failed",
                Get::<Self>::Text(|row| Some(row.reason())))
                .one_of(&["connection_refused", "no_endpoints", "service_not_found", "dns", "timeout", "tls",
                    "unreachable", "canceled", "invalid_response", "other"]),
            column("dial_ip", "The address that could not be reached",
                Get::<Self>::Text(|row| Some(row.dial()?.0))),
            column("dial_port", "Its port",
                Get::<Self>::Integer(|row| row.dial()?.1)),
            column("error", "The error as logged",
                Get::<Self>::Text(|row| non_empty(row.error))),
        ]
    }

    fn rows(entry: &Entry<'_>, mut emit: impl FnMut(&WebhookFailure<'_>)) {
        if let Some(failure) = WebhookFailure::of(&entry.record) {
            emit(&failure);
        } else if entry.stream().lacks_webhook_warnings {
            WebhookFailure::of_error(&webhook::error_text(&entry.record)).iter().for_each(emit);
        }
    }
}
