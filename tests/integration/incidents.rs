//! The diagnosis, scored on recorded incidents against the faults that were planted in them.
//!
//! `KLOGQ_INCIDENTS=DIRECTORY` scores other recordings, and `--nocapture` prints the scores.

use chrono::{DateTime, FixedOffset, TimeDelta};
use serde_json::Value;

use crate::diagnosis::{describe, findings_by_run, text};
use crate::support::names_in;

/// Each kind of fault, the causes that are right for it, and the wider ones that are right from a single log.
#[rustfmt::skip]
const CAUSES: &[(&str, &str, &str)] = &[
    ("apf-flood", "request-flood", ""),
    ("apiserver-killed", "apiserver-crash", "apiserver-restart"),
    ("apiserver-starved", "apiserver-starved", "etcd-slow"),
    ("apiservice-down", "apiservice-down", ""),
    ("bad-flag", "apiserver-bad-config", "apiserver-restart"),
    ("client-cert-expired", "certificate-expired", "authentication-failed"),
    ("conversion-webhook-down", "conversion-webhook-down", ""),
    ("etcd-down", "etcd-unreachable etcd-member-down", "etcd-slow"),
    ("etcd-frozen", "etcd-slow", ""),
    ("etcd-leader-lost", "etcd-member-down etcd-leader-changes", "etcd-slow etcd-unreachable"),
    ("etcd-nospace", "etcd-no-space", ""),
    ("etcd-quorum-lost", "etcd-no-leader etcd-member-down", "etcd-slow etcd-unreachable"),
    ("etcd-slow-disk", "etcd-slow-disk", "etcd-slow"),
    ("graceful-restart", "apiserver-restart", ""),
    ("kubelet-unreachable", "kubelet-unreachable", ""),
    ("leader-election-lost", "webhook-slow webhook-down", ""),
    ("list-storm", "list-storm", ""),
    ("node-ports-exhausted", "node-ports-exhausted", ""),
    ("object-too-large", "object-too-large", ""),
    ("pod-security", "policy-denies", ""),
    ("quota-exceeded", "quota-exceeded", ""),
    ("rbac-denied", "rbac-denied", ""),
    ("service-ips-exhausted", "service-ips-exhausted", ""),
    ("token-expired", "token-invalid", "authentication-failed"),
    ("version-removed", "api-not-served", ""),
    ("webhook-denies", "webhook-denies", ""),
    ("webhook-down", "webhook-down", ""),
    ("webhook-slow", "webhook-slow", ""),
    ("webhook-untrusted", "certificate-untrusted", ""),
    ("write-fight", "write-fight", ""),
    ("wrong-encryption-key", "storage-undecodable", ""),
];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Grade {
    Right,
    NoCause,
    NoCulprit,
    Wrong,
}

fn right_causes(fault: &str, has_all_logs: bool) -> Vec<&'static str> {
    let (_, exact, wider) = CAUSES.iter().find(|(known, ..)| *known == fault).unwrap();
    exact.split(' ').chain(wider.split(' ').filter(|_| !has_all_logs)).collect()
}

/// Whether `cause` is right for some fault from fewer logs, where `exact` is right for it from all.
pub fn is_wider(cause: &str, exact: &str) -> bool {
    CAUSES
        .iter()
        .any(|(fault, ..)| right_causes(fault, true).contains(&exact) && right_causes(fault, false).contains(&cause))
}

/// The text that `culprit` must contain. It is empty where the logs know the culprit by other names.
fn culprit_in_logs<'a>(fault: &str, planted: &'a str, truth: &'a Value) -> &'a str {
    let last_part = |name: &'a str| name.rsplit([':', '/']).next().unwrap();
    match fault {
        "client-cert-expired" if planted.starts_with("system:node:") => "kubelet",
        "token-expired" => text(&truth["culprit_user_agent"]).split('/').next().unwrap(),
        "etcd-nospace" => last_part(text(&truth["filled_by"])),
        "apiservice-down" | "conversion-webhook-down" => planted.split_once('.').unwrap().1,
        // Only a trace names a validating webhook that is slow.
        "webhook-slow" if truth["verbosity"] == 0 => "",
        _ if fault.starts_with("etcd-") => "",
        _ => last_part(planted),
    }
}

fn grade(causes: &[Value], truth: &Value, has_all_logs: bool) -> Grade {
    let planted: Vec<_> = match (truth["faults"].as_array(), truth["culprit"].as_array()) {
        (Some(faults), Some(culprits)) => faults.iter().map(text).zip(culprits.iter().map(text)).collect(),
        _ if truth["start"].is_null() => Vec::new(),
        _ => vec![(text(&truth["incident"]), text(&truth["culprit"]))],
    };
    let is_of = |row: &Value, fault| right_causes(fault, has_all_logs).contains(&text(&row["cause"]));
    if !causes.iter().all(|row| planted.iter().any(|(fault, _)| is_of(row, fault))) {
        return Grade::Wrong;
    }
    let time = |value: &Value| DateTime::<FixedOffset>::parse_from_rfc3339(text(value)).unwrap();
    let slack = TimeDelta::seconds(5);
    for (fault, culprit) in &planted {
        let Some(row) = causes.iter().find(|row| is_of(row, fault)) else { return Grade::NoCause };
        if time(&row["start_ts"]) > time(&truth["end"]) + slack || time(&row["end_ts"]) < time(&truth["start"]) - slack
        {
            return Grade::Wrong;
        }
        if has_all_logs && !text(&row["culprit"]).contains(culprit_in_logs(fault, culprit, truth)) {
            return Grade::NoCulprit;
        }
    }
    Grade::Right
}

/// Grades every recording from the logs that match `pattern`, and returns the kinds of fault that
/// got no cause. Any other grade but `Right` fails the test.
fn faults_with_no_cause(pattern: &str) -> Vec<String> {
    let directory = std::env::var("KLOGQ_INCIDENTS").unwrap_or_else(|_| "fixtures/incidents".to_owned());
    let mut by_run = findings_by_run(&[&format!("{directory}/*/{pattern}")]);
    let mut grades = Vec::new();
    for name in names_in(&directory).into_iter().filter(|name| name != "README.md") {
        let truth: Value =
            serde_json::from_slice(&std::fs::read(format!("{directory}/{name}/truth.json")).unwrap()).unwrap();
        let mut causes = by_run.remove(&name).unwrap_or_default();
        causes.retain(|row| row["role"] == "cause");
        let grade = grade(&causes, &truth, pattern.starts_with('*'));
        if grade != Grade::Right {
            println!("{pattern} {name}: {grade:?} {:?}", describe(&causes));
        }
        grades.push((grade, text(&truth["incident"]).to_owned()));
    }
    println!(
        "{pattern}: {} of {} right",
        grades.iter().filter(|(grade, _)| *grade == Grade::Right).count(),
        grades.len()
    );
    grades.retain(|(grade, _)| *grade != Grade::Right);
    assert!(grades.iter().all(|(grade, _)| *grade == Grade::NoCause), "{grades:?}");
    grades.into_iter().map(|(_, fault)| fault).collect()
}

#[test]
fn all_logs_give_every_cause_and_its_culprit() {
    assert_eq!(faults_with_no_cause("*.log.zst"), [""; 0]);
}

#[test]
fn the_audit_log_alone_gives_every_cause() {
    assert_eq!(faults_with_no_cause("audit.log.zst"), [""; 0]);
}

#[test]
fn the_api_servers_log_alone_gives_no_wrong_cause() {
    let refused_without_a_line = [
        "apf-flood",
        "node-ports-exhausted",
        "pod-security",
        "quota-exceeded",
        "rbac-denied",
        "service-ips-exhausted",
        "version-removed",
        "write-fight",
    ];
    let needs_traces = ["apiserver-starved", "etcd-frozen", "list-storm", "webhook-slow"];
    let is_expected = |fault: &String| refused_without_a_line.contains(&&**fault) || needs_traces.contains(&&**fault);
    let missed = faults_with_no_cause("apiserver.log.zst");
    assert!(missed.iter().all(is_expected), "{missed:?}");
}
