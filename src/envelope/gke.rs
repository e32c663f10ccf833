//! Rebuilds Kubernetes' own records from the entries of Google Cloud Logging.
//!
//! GKE takes a klog header apart into `severity`, `timestamp` and `sourceLocation`, and translates
//! an audit event into its own `protoPayload`. That has no query string and no latency, and a gRPC
//! status in place of the HTTP one.

use chrono::DateTime;

use super::dates::{Dates, rfc_3339};
use super::entry::is_log_line;
use super::fields::{JsonWriter, first, get, joined, within};
use crate::klog::json::Object;

/// The HTTP status for each gRPC code from 0 to 16.
const HTTP_STATUSES: [u16; 17] = [200, 499, 500, 400, 504, 404, 409, 403, 429, 400, 409, 400, 501, 500, 503, 500, 401];

pub fn text(entry: &Object<'_>, dates: &mut Dates) -> Option<String> {
    let payload = within(entry, "protoPayload");
    if let Some(method) = get(&payload, "methodName") {
        // The method starts with the API group reversed, which for a custom resource can be anything.
        let is_custom = || get(&payload, "serviceName").is_some_and(|service| service == "k8s.io");
        let method = method.strip_prefix("io.k8s.").or_else(|| is_custom().then_some(&method))?;
        return audit_event(entry, &payload, method, dates);
    }
    let message = first(entry, &["textPayload", "jsonPayload.message", "jsonPayload.MESSAGE", "jsonPayload"])?;
    let has_header = is_log_line(&message) && !message.starts_with("Trace[");
    // The further lines of a trace have no header, whatever location the entry gives them.
    let continues_trace = message.starts_with("Trace[") && !message.contains("(total time: ");
    match klog_header(entry, dates).filter(|_| !has_header && !continues_trace) {
        Some(header) => Some(header + &message),
        None => Some(message),
    }
}

pub fn stream(entry: &Object<'_>) -> String {
    let labels = within(&within(entry, "resource"), "labels");
    if let Some(container) = get(&labels, "container_name") {
        return format!("{}/{container}", joined(&labels, &["cluster_name", "namespace_name", "pod_name"]));
    }
    // `projects/PROJECT/logs/container.googleapis.com%2Fapiserver`
    let log = get(entry, "logName").unwrap_or_default();
    let log = if log.contains("cloudaudit") { "audit" } else { log.rsplit(['/', 'F']).next().unwrap_or_default() };
    let place = joined(&labels, &["cluster_name", "component_location", "node_name"]);
    let program = get(&labels, "component_name").unwrap_or_else(|| log.to_owned());
    if place.is_empty() { program } else { format!("{place}:{program}") }
}

fn klog_header(entry: &Object<'_>, dates: &mut Dates) -> Option<String> {
    let file = get(entry, "sourceLocation.file")?;
    let line = get(entry, "sourceLocation.line")?;
    let time = DateTime::from_timestamp_micros(dates.parse(&get(entry, "timestamp")?)?)?;
    let severity = match get(entry, "severity").as_deref() {
        Some("WARNING") => 'W',
        Some("ERROR") => 'E',
        Some("CRITICAL" | "ALERT" | "EMERGENCY") => 'F',
        _ => 'I',
    };
    let pid = get(entry, "jsonPayload.pid").and_then(|pid| pid.parse::<u32>().ok()).unwrap_or(0);
    Some(format!("{severity}{} {pid:>7} {file}:{line}] ", time.format("%m%d %H:%M:%S%.6f")))
}

/// `method` is `core.v1.pods.exec.create`, or only the verb for a path such as `/readyz`.
fn audit_event(entry: &Object<'_>, payload: &Object<'_>, method: &str, dates: &mut Dates) -> Option<String> {
    let name = get(payload, "resourceName").unwrap_or_default();
    let (uri, object) = match method.contains('.') {
        true => request_target(&name),
        false => (format!("/{}", name.trim_start_matches('/')), JsonWriter::default()),
    };
    let request = get(payload, "request");
    let response = get(payload, "response");
    let level = match (&request, &response) {
        (_, Some(_)) => "RequestResponse",
        (Some(_), None) => "Request",
        (None, None) => "Metadata",
    };
    // A watch or an exec has one entry when it starts and another when it ends.
    let is_set = |flag| get(entry, flag).is_some_and(|value| value.eq_ignore_ascii_case("true"));
    let has_ended = is_set("operation.last") || !is_set("operation.first");
    let address = get(payload, "requestMetadata.callerIp").map(|address| serde_json::json!([address]).to_string());
    let labels = within(entry, "labels");
    let annotations = labels
        .members()
        .fold(JsonWriter::default(), |all, (key, value)| all.text(key.trim_matches('"'), Some(value.text())));
    let event = JsonWriter::audit_event()
        .text("level", Some(level))
        .text("auditID", Some(first(entry, &["operation.id", "insertId"]).unwrap_or_default()))
        .text("stage", Some(if has_ended { "ResponseComplete" } else { "ResponseStarted" }))
        .text("requestURI", Some(uri))
        .text("verb", method.rsplit('.').next())
        .object("user", JsonWriter::default().text("username", get(payload, "authenticationInfo.principalEmail")))
        .json("sourceIPs", address)
        .text("userAgent", get(payload, "requestMetadata.callerSuppliedUserAgent"))
        .object("objectRef", object)
        .object("responseStatus", response_status(payload))
        .json("requestObject", request)
        .json("responseObject", response)
        .text("stageTimestamp", get(entry, "timestamp").and_then(|time| rfc_3339(dates.parse(&time)?)))
        .object("annotations", annotations);
    Some(event.finish())
}

/// The path and the `objectRef` for a name such as `core/v1/namespaces/shop/pods/cart/exec`.
fn request_target(name: &str) -> (String, JsonWriter) {
    let parts: Vec<_> = name.split('/').collect();
    let (namespace, rest) = match parts[..] {
        [_, _, "namespaces", namespace, resource, ..] if !matches!(resource, "status" | "finalize") => {
            (Some(namespace), &parts[4..])
        }
        _ => (None, parts.get(2..).unwrap_or_default()),
    };
    let object = JsonWriter::default()
        .text("resource", rest.first())
        .text("namespace", namespace)
        .text("name", rest.get(1))
        .text("apiGroup", parts.first().filter(|group| **group != "core"))
        .text("apiVersion", parts.get(1))
        .text("subresource", rest.get(2));
    (name.strip_prefix("core/").map_or_else(|| format!("/apis/{name}"), |rest| format!("/api/{rest}")), object)
}

/// A logged `Status` object has the exact HTTP status. Otherwise it follows from the gRPC code,
/// which is left out when it is 0, and which does not tell 200 from 201 or 101.
fn response_status(payload: &Object<'_>) -> JsonWriter {
    let response = within(payload, "response");
    let is_status = get(&response, "kind").is_some_and(|kind| kind == "Status");
    let logged = |key| get(&response, key).filter(|_| is_status);
    let code = get(payload, "status.code").map_or(Some(0), |code| code.parse::<usize>().ok());
    let translated = || Some(HTTP_STATUSES.get(code?)?.to_string());
    JsonWriter::default()
        .text("message", get(payload, "status.message").filter(|_| code != Some(0)))
        .text("reason", logged("reason"))
        .json("code", logged("code").or_else(translated))
}
