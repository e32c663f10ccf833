//! etcd's reports of slow operations, elections and alarms, in the JSON of 3.5 and the text of 3.4.
//!
//! ```text
//! {"msg":"apply request took too long","took":"212.4ms","request":"key:\"/registry/pods/a\" "}
//! W | etcdserver: read-only range request "key:\"/registry/x\" " with result "..." took too long (212.4ms) to execute
//! ```

use std::borrow::Cow;

use crate::klog::duration::Duration;
use crate::klog::format::Format;
use crate::klog::quote::{split_quoted, unescape};
use crate::klog::record::Record;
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
    "request stats",
    "read index response",
    "defragment",
    "alarm ",
    "raising alarm",
];

#[derive(Debug)]
pub struct EtcdEvent {
    pub kind: &'static str,
    pub duration: Option<Duration>,
    /// Only a trace and a slow request log their own start.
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
        let kind = kind_of(record)?;
        let attr = |key| Duration::parse(&record.attr(key)?);
        let in_text = |open, close| Duration::parse(between(message, open, close)?);
        let duration = match kind {
            "slow_apply" => attr("took").or_else(|| in_text("took too long (", ")")),
            "slow_fsync" => attr("took").or_else(|| in_text("sync duration of ", ",")),
            "slow_request" => attr("time spent"),
            "trace" => attr("duration").or_else(|| in_text("(duration: ", ")")),
            "late_heartbeat" => attr("exceeded-duration")
                .or_else(|| in_text("timeout for ", ","))
                .or_else(|| in_text("timeout for ", ")")),
            "read_index_wait" => attr("retry-timeout").or_else(|| attr("timeout")),
            _ => attr("took").or_else(|| in_text("(took ", ")")),
        };
        let start = record.attr("start").or_else(|| record.attr("start time"));
        let start = start.and_then(|start| Dated::parse(start.as_bytes())?.0.utc());
        Some(Self { kind, duration, start, key: key_of(kind, record) })
    }
}

fn kind_of(record: &Record<'_>) -> Option<&'static str> {
    let message = record.body();
    let starts = |texts: &[&str]| texts.iter().any(|text| message.starts_with(text));
    if message == "apply request took too long"
        || message.ends_with(") to execute") && message.contains("took too long (")
    {
        Some("slow_apply")
    } else if starts(&["slow fdatasync", "sync duration of "]) {
        Some("slow_fsync")
    } else if starts(&["trace["]) || message == "trace" && record.attr("trace_id").is_some() {
        Some("trace")
    } else if message.contains("failed to send out heartbeat on time") {
        Some("late_heartbeat")
    } else if starts(&["raft.node: "]) && message.contains(" leader ") {
        Some("leader_change")
    } else if starts(&["finished scheduled compaction"]) {
        Some("compaction")
    } else if starts(&["request stats"]) {
        Some("slow_request")
    } else if starts(&["waiting for ReadIndex response took too long", "timed out waiting for read index response"]) {
        Some("read_index_wait")
    } else if starts(&["finished defragmenting"]) || message == "defragmented" {
        Some("defragmentation")
    } else if starts(&["alarm "]) && (message.contains(" raised") || message.contains(" disarmed"))
        || message.ends_with("raising alarm")
    {
        Some("alarm")
    } else {
        None
    }
}

fn key_of(kind: &str, record: &Record<'_>) -> Option<String> {
    let message = record.body();
    match kind {
        "slow_apply" => {
            let quoted = || Some(unescape(split_quoted(&message[message.find('"')?..])?.0));
            first_key(&record.attr("request").or_else(quoted)?)
        }
        "slow_request" => first_key(&record.attr("request content")?),
        "trace" => {
            let detail = record.attr("detail").unwrap_or(Cow::Borrowed(message));
            let steps = record.attr("steps").unwrap_or_default();
            let key = between(&detail, "range_begin:", ";")
                .or_else(|| between(&detail, "{key:", ";"))
                .or_else(|| between(&steps, "; key:", ";"));
            key.and_then(non_empty).map(str::to_owned)
        }
        _ => None,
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
