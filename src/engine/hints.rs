//! What to say when a table, a column or a function does not exist.

use std::collections::HashSet;

use crate::suggest::{did_you_mean, either};
use crate::tables::Table;

/// A name of ours, and the names that other tools and Kubernetes' own guides have for it, without
/// their underscores. Where a name fits several of ours, the first that exists is offered.
type Synonyms = &'static [(&'static str, &'static [&'static str])];

const TABLES: Synonyms = &[
    ("api_calls", &["audit", "audits", "auditlog", "auditlogs", "kubeaudit", "aksaudit", "calls", "apirequests"]),
    ("audit_events", &["audit", "auditlog", "auditlogs"]),
    ("lines", &["log", "logs", "records", "messages", "events", "entries", "klog", "errors", "apiserver"]),
    ("etcd_events", &["etcd", "etcdlog", "etcdlogs"]),
    ("webhook_failures", &["webhook", "webhooks", "admission"]),
    ("trace_steps", &["steps", "spans"]),
    ("findings", &["causes", "diagnosis", "problems"]),
];

const COLUMNS: Synonyms = &[
    ("severity", &["level", "loglevel", "lvl"]),
    ("object_name", &["name", "object", "resourcename", "pod"]),
    ("username", &["user", "currentuser", "principal", "principalemail", "actor"]),
    ("user_agent", &["useragent", "ua", "client"]),
    ("url", &["uri", "requesturi", "path", "endpoint"]),
    ("client_ip", &["sourceip", "sourceips", "srcip", "ip", "callerip", "remoteaddr"]),
    ("attrs", &["annotations", "fields", "labels", "attributes", "tags", "kv"]),
    ("ts", &["time", "timestamp", "timegenerated", "stagetimestamp", "date", "datetime"]),
    ("start_ts", &["time", "timestamp", "ts", "requestreceivedtimestamp", "start", "starttime"]),
    ("status", &["code", "statuscode", "responsecode", "responsestatus", "resp"]),
    ("duration_ms", &["latency", "latencyms", "duration", "elapsed", "took"]),
    ("verb", &["method", "httpmethod"]),
    ("message", &["msg", "log", "text", "body"]),
    ("error", &["err"]),
    ("namespace", &["ns"]),
    ("audit_id", &["auditid", "requestid"]),
    ("user_extra", &["extra"]),
    ("request_object", &["requestobject", "request", "requestbody", "body"]),
    ("response_object", &["responseobject", "response", "responsebody"]),
];

/// DuckDB's functions that have no exact counterpart here, and what comes nearest.
const FUNCTIONS: [(&[&str], &str); 8] = [
    (&["json_extract", "json_extract_string", "json_extract_path_text"], "json ->> '$.spec.replicas'"),
    (&["json_array_length"], "json_length(json, '$.items')"),
    (&["date_diff", "datediff", "epoch_ms"], "ms_between(start, end)"),
    (&["quantile", "quantile_disc"], "quantile_cont(x, 0.99)"),
    (&["printf", "format"], "concat(...) or ||"),
    (&["string_split", "str_split"], "string_to_array(text, separator)"),
    (&["strptime"], "to_timestamp(text, format)"),
    (&["typeof"], "DESCRIBE"),
];

fn synonym(name: &str, synonyms: Synonyms, known: &[&str]) -> Option<String> {
    let word = name.to_lowercase().replace(['_', '@'], "");
    let (ours, _) = synonyms.iter().find(|(ours, theirs)| theirs.contains(&word.as_str()) && known.contains(ours))?;
    Some(format!(" Did you mean `{ours}`?"))
}

fn misspelling(name: &str, known: &[&str]) -> Option<String> {
    Some(did_you_mean(name, known.iter().copied())).filter(|hint| !hint.is_empty())
}

pub fn no_table<'a>(name: &str, known: impl Iterator<Item = &'a str>) -> String {
    let known: Vec<_> = known.collect();
    let hint = synonym(name, TABLES, &known).or_else(|| misspelling(name, &known));
    format!("there is no table `{name}`.{}", hint.unwrap_or_else(|| format!(" The tables are {}.", known.join(", "))))
}

pub fn no_column(name: &str, known: &[&str], sql: &str) -> String {
    let hint =
        synonym(name, COLUMNS, known).or_else(|| in_another_table(name, known)).or_else(|| misspelling(name, known));
    let hint = match hint {
        _ if sql.contains(&format!("\"{name}\"")) => {
            format!(" Text takes single quotes: '{name}'.{}", hint.unwrap_or_default())
        }
        Some(hint) => hint,
        None if known.is_empty() => String::new(),
        None => {
            let mut seen = HashSet::new();
            let distinct: Vec<_> = known.iter().copied().filter(|name| seen.insert(*name)).collect();
            format!(" The columns are {}.", distinct.join(", "))
        }
    };
    format!("there is no column `{name}`.{hint}")
}

/// Names the tables that do have the column, when the query reads one of klogq's tables without it.
fn in_another_table(name: &str, known: &[&str]) -> Option<String> {
    let meant = COLUMNS.iter().find(|(_, theirs)| theirs.contains(&name)).map(|(ours, _)| *ours);
    let holders = |column: &str| -> Vec<_> {
        Table::all().iter().filter(|table| table.index_of(column).is_some()).map(|table| table.name).collect()
    };
    let column = meant.into_iter().chain([name]).find(|column| !holders(column).is_empty())?;
    let applies = known.contains(&"record_id") && !known.contains(&column);
    applies.then(|| format!(" You can find `{column}` in {}.", either(&holders(column))))
}

pub fn no_function(name: &str, known: &[String]) -> String {
    if let Some((_, nearest)) = FUNCTIONS.iter().find(|(names, _)| names.contains(&name)) {
        return format!("there is no function `{name}`. Write {nearest}");
    }
    // Among hundreds of names, only one that a slip of the finger explains is worth offering.
    let is_near = |known: &&str| strsim::damerau_levenshtein(name, known) <= name.len() / 4;
    format!("there is no function `{name}`.{}", did_you_mean(name, known.iter().map(String::as_str).filter(is_near)))
}
