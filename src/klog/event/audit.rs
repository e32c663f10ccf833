//! An event of the audit log, whose nested objects are read only when asked for.

use std::borrow::Cow;

use super::request::Request;
use crate::klog::duration::Duration;
use crate::klog::json::Object;
use crate::klog::pairs::Value;
use crate::klog::quote::{split_quoted, unescape};
use crate::klog::record::{Format, Record};
use crate::klog::text::{non_empty, number};
use crate::klog::time::Dated;

pub const MARKERS: &[&str] = &["\"auditID\""];

#[derive(Debug)]
pub struct AuditEvent<'a> {
    object: &'a Object<'a>,
    pub request: Request<'a>,
}

impl<'a> AuditEvent<'a> {
    pub fn of(record: &'a Record<'_>) -> Option<Self> {
        let object = record.object().filter(|_| record.format() == Format::Audit)?;
        let text = |key| object.text(key).and_then(non_empty);
        let time = |key| Dated::parse(object.text(key)?.as_bytes())?.0.utc();
        let start = time("requestReceivedTimestamp").or_else(|| time("timestamp"));
        // A request that was only received has taken no time yet, which is not a latency of 0.
        let end = time("stageTimestamp").filter(|_| text("stage").as_deref() != Some("RequestReceived"));
        let first_address = || match object.get("sourceIPs")? {
            Value::Bare(list) => Some(unescape(split_quoted(list.strip_prefix('[')?.trim_start())?.0)),
            _ => None,
        };
        let request = Request {
            logged_verb: text("verb"),
            uri: text("requestURI"),
            start,
            duration: start.zip(end).map(|(start, end)| Duration::from_micros(end - start)),
            address: first_address(),
            user_agent: text("userAgent"),
            audit_id: text("auditID"),
            ..Request::default()
        };
        Some(Self { object, request })
    }

    /// `ResponseComplete` as `response_complete`.
    pub fn stage(&self) -> Option<Cow<'a, str>> {
        let stage = self.object.text("stage")?;
        Some(match &*stage {
            "RequestReceived" => "request_received".into(),
            "ResponseStarted" => "response_started".into(),
            "ResponseComplete" => "response_complete".into(),
            other => non_empty(other)?.to_ascii_lowercase().into(),
        })
    }

    pub fn username(&self) -> Option<Cow<'a, str>> {
        self.object.object("user")?.text("username").and_then(non_empty)
    }

    pub fn status(&self) -> Option<i64> {
        number(self.object.object("responseStatus")?.text("code")?.as_bytes())
    }

    /// The name in the path, else the one that a create gave in its body.
    pub fn object_name(&self) -> Option<Cow<'_, str>> {
        let created = || self.object.object("objectRef")?.text("name").and_then(non_empty);
        self.request.target().name.map(Cow::Borrowed).or_else(created)
    }

    pub fn annotations(&self) -> Object<'a> {
        self.object.object("annotations").unwrap_or_default()
    }
}
