//! What etcd says of its own slowness, in the JSON of 3.5 and the text of 3.4.
//!
//! ```text
//! {"msg":"apply request took too long","took":"212.4ms","request":"key:\"/registry/pods/a\" "}
//! W | etcdserver: read-only range request "key:\"/registry/x\" " with result "..." took too long (212.4ms) to execute
//! ```

use std::borrow::Cow;

use crate::klog::duration::Duration;
use crate::klog::quote::{split_quoted, unescape};
use crate::klog::record::{Format, Record};
use crate::klog::text::{between, non_empty};
use crate::klog::time::{Dated, Micros};

pub const MARKERS: &[&str] = &[
    "took too long",
    "sync duration of",
    "slow fdatasync",
    "trace[",
    "\"trace\"",
    "heartbeat on time",
    "raft.node: ",
    "scheduled compaction",
];

#[derive(Debug)]
pub struct EtcdEvent {
    pub kind: &'static str,
    pub duration: Option<Duration>,
    /// Only a trace gives it.
    pub start: Option<Micros>,
    pub key: Option<String>,
}

impl EtcdEvent {
    pub fn of(record: &Record<'_>) -> Option<Self> {
        // A klog record that quotes one of these messages is not etcd's.
        if !matches!(record.format(), Format::Json | Format::Capnslog | Format::GoLog) {
            return None;
        }
        let message = record.body();
        let duration = |key, open, close| match record.attr(key) {
            Some(text) => Duration::parse(&text),
            None => Duration::parse(between(message, open, close)?),
        };
        let event = |kind, duration| Self { kind, duration, start: None, key: None };
        Some(
            if message == "apply request took too long"
                || message.ends_with(") to execute") && message.contains("took too long (")
            {
                let request =
                    record.attr("request").or_else(|| Some(unescape(split_quoted(&message[message.find('"')?..])?.0)));
                Self {
                    key: request.as_deref().and_then(first_key),
                    ..event("slow_apply", duration("took", "took too long (", ")"))
                }
            } else if message == "slow fdatasync" || message.starts_with("sync duration of ") {
                event("slow_fsync", duration("took", "sync duration of ", ","))
            } else if message.starts_with("trace[") || message == "trace" && record.attr("trace_id").is_some() {
                let detail = record.attr("detail").unwrap_or(Cow::Borrowed(message));
                let steps = record.attr("steps").unwrap_or_default();
                let key = between(&detail, "range_begin:", ";")
                    .or_else(|| between(&detail, "{key:", ";"))
                    .or_else(|| between(&steps, "; key:", ";"));
                let start = record.attr("start").and_then(|start| Dated::parse(start.as_bytes())?.0.utc());
                Self {
                    start,
                    key: key.and_then(non_empty).map(str::to_owned),
                    ..event("trace", duration("duration", "(duration: ", ")"))
                }
            } else if message.contains("failed to send out heartbeat on time") {
                let text = between(message, "timeout for ", ")").and_then(|text| text.split(',').next());
                event("late_heartbeat", record.attr("exceeded-duration").as_deref().or(text).and_then(Duration::parse))
            } else if message.starts_with("raft.node: ") && message.contains(" leader ") {
                event("leader_change", None)
            } else if message.starts_with("finished scheduled compaction") {
                event("compaction", duration("took", "(took ", ")"))
            } else {
                return None;
            },
        )
    }
}

/// The first key in a request's protobuf text: `txn:<compare:<target:MOD key:"/registry/x" ...`.
fn first_key(request: &str) -> Option<String> {
    let (key, _) = split_quoted(&request[request.find("key:\"")? + "key:".len()..])?;
    Some(unescape(key).into_owned())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::klog::frame::Head;

    #[test]
    fn a_transaction_names_its_key_in_a_step() {
        let raw = r#"{"level":"info","msg":"trace[7] transaction","detail":"{read_only:false; }","steps":["trace[7] 'get key' {req_type:put; key:/registry/leases/depot/gate; req_size:5; } (duration: 9ms)"]}"#;
        let event = EtcdEvent::of(&Record::new(raw, Head::Json)).unwrap();
        assert_eq!(event.key.as_deref(), Some("/registry/leases/depot/gate"));
    }
}
