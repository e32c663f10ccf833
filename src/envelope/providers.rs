//! For each provider, the fields that hold the record, its time and its stream.
//!
//! To read another provider's JSON or CSV, add a description to [`ALL`].

use std::borrow::Cow;

use super::dates::Dates;
use super::entry::is_log_line;
use super::fields::{first, get, has, joined, within};
use super::{aks, gke};
use crate::klog::json::Object;

#[derive(Debug)]
pub struct Provider {
    /// The name in `files.wrapper`.
    pub name: &'static str,
    /// An entry is this provider's if it has all the keys of one of these sets.
    keys: &'static [&'static [&'static str]],
    /// The text as the process logged it.
    pub text: fn(&Object<'_>, &mut Dates) -> Option<String>,
    pub time: &'static [&'static str],
    /// The service's own id of an entry, which shows that one was delivered twice.
    pub id: &'static [&'static str],
    /// The name of the stream. Its last part names the program: after a slash if that is exactly
    /// a container's name, and otherwise after a colon.
    pub stream: fn(&Object<'_>) -> String,
}

/// Tried in this order.
static ALL: [Provider; 8] = [
    // `filter-log-events`, `get-log-events`, the console's download, and batches sent to Firehose.
    Provider {
        name: "cloudwatch",
        keys: &[&["message", "logStreamName"], &["message", "ingestionTime"], &["message", "messageType", "logStream"]],
        text: |fields, _| match get(fields, "messageType").as_deref() {
            Some("CONTROL_MESSAGE") => Some(String::new()),
            _ => Some(get(fields, "message").unwrap_or_default()),
        },
        time: &["timestamp"],
        id: &["eventId", "id"],
        stream: |fields| first(fields, &["logStreamName", "logStream"]).unwrap_or_default(),
    },
    // Logs Insights.
    Provider {
        name: "cloudwatch",
        keys: &[&["@message"]],
        text: |fields, _| Some(get(fields, "@message").unwrap_or_default()),
        time: &["@timestamp"],
        id: &["@ptr"],
        stream: |fields| get(fields, "@logStream").unwrap_or_default(),
    },
    // Cloud Logging.
    Provider {
        name: "gke",
        keys: &[&["protoPayload"], &["protoPayload.methodName"], &["logName"], &["insertId"], &["textPayload"]],
        text: gke::text,
        time: &["timestamp"],
        id: &["insertId"],
        stream: gke::stream,
    },
    // Diagnostic settings, sent to a storage account or an event hub.
    Provider {
        name: "aks",
        keys: &[&["category", "properties"]],
        text: |fields, _| get(fields, "properties.log"),
        time: &["time"],
        id: &[],
        stream: |fields| joined(fields, &["properties.pod", "category"]),
    },
    // The tables AKSAudit and AKSAuditAdmin of Log Analytics.
    Provider {
        name: "aks",
        keys: &[&["AuditId", "RequestUri", "StageReceivedTime"], &["AuditId", "RequestUri", "TimeGenerated"]],
        text: aks::audit_event,
        time: &["StageReceivedTime", "TimeGenerated"],
        id: &[],
        stream: |fields| get(fields, "PodName").unwrap_or_default(),
    },
    // The tables AKSControlPlane and AzureDiagnostics.
    Provider {
        name: "aks",
        keys: &[&["TimeGenerated", "Message"], &["log_s"]],
        text: |fields, _| Some(first(fields, &["log_s", "Message"]).unwrap_or_default()),
        time: &["TimeGenerated"],
        id: &[],
        stream: |fields| joined(fields, &["PodName", "pod_s", "Category"]),
    },
    // `logcli --output jsonl`, and Grafana's downloads.
    Provider {
        name: "loki",
        keys: &[&["line", "timestamp"], &["line", "tsNs"]],
        // A log record of its own may have the number of a source line under this key.
        text: |fields, _| Some(get(fields, "line").unwrap_or_default()).filter(|line| line.parse::<u32>().is_err()),
        time: &["tsNs", "timestamp"],
        id: &[],
        stream: |fields| {
            let labels = within(fields, if has(fields, "fields") { "fields" } else { "labels" });
            stream_of_labels(labels.members().map(|(key, value)| (key, value.text())))
        },
    },
    // Fluent Bit and Fluentd, with their Kubernetes filter. The `cri` parser calls the line `message`.
    Provider {
        name: "fluent",
        keys: &[&["log", "kubernetes"], &["message", "kubernetes"]],
        text: |fields, _| Some(first(fields, &["log", "message"]).unwrap_or_default()),
        time: &["time", "@timestamp", "date"],
        id: &[],
        stream: |fields| {
            let pod = within(fields, "kubernetes");
            ["namespace_name", "pod_name", "container_name"].map(|key| get(&pod, key).unwrap_or_default()).join("/")
        },
    },
];

const TEXT_KEYS: [&str; 8] = ["message", "log", "line", "_raw", "body", "content", "event", "_source"];

/// Any other table or JSON that has a log's lines under one of the usual names.
pub static GENERIC: Provider = Provider {
    name: "field",
    keys: &[&["message"], &["log"], &["line"], &["_raw"], &["body"], &["content"], &["event"], &["_source"]],
    text: |fields, _| first(fields, &TEXT_KEYS),
    time: &["timestamp", "@timestamp", "time", "_time", "date"],
    id: &[],
    stream: |fields| joined(fields, &["host", "pod", "container"]),
};

impl Provider {
    pub fn matches(&self, fields: &Object<'_>) -> bool {
        self.keys.iter().any(|keys| keys.iter().all(|key| has(fields, key)))
    }
}

/// The provider that has these keys. Values are not looked at, so this also works on a CSV header.
pub fn named_by_keys(fields: &Object<'_>) -> Option<&'static Provider> {
    ALL.iter().find(|provider| provider.matches(fields))
}

/// The provider of an entry. The generic one needs a record in its field, since its keys are common.
pub fn find(fields: &Object<'_>) -> Option<&'static Provider> {
    // A Kubernetes object, such as an Event, may quote a log in its message.
    let holds_record = || !has(fields, "kind") && first(fields, &TEXT_KEYS).is_some_and(|text| is_log_line(&text));
    named_by_keys(fields).or_else(|| holds_record().then_some(&GENERIC))
}

/// The name of the stream that has these Loki labels.
pub fn stream_of_labels<'a>(labels: impl Iterator<Item = (&'a str, Cow<'a, str>)>) -> String {
    /// These differ between the lines of one process.
    const PER_LINE: [&str; 5] = ["stream", "level", "detected_level", "severity", "flags"];
    let mut container = None;
    let mut values = Vec::new();
    for (key, value) in labels.filter(|(key, _)| !PER_LINE.contains(key)) {
        if matches!(key, "container" | "container_name" | "k8s_container_name") {
            container = Some(value);
        } else {
            values.push(value.replace('/', "_"));
        }
    }
    let values = values.join(":");
    container.map_or_else(|| values.clone(), |container| format!("{values}/{container}"))
}
