//! The streams of the inputs, from the saved query `health`.

use std::collections::BTreeSet;

use serde::Deserialize;

use super::findings::within;
use super::runner::Answer;
use super::section::Cell::{Number, Text};
use super::section::Section;
use super::words::{Period, Time, joined, text, took, unless_zero};
use crate::output::grid::{count, grouped};
use crate::report::Verdict;

/// The programs whose logs are listed by name. A bundle has many others, which are only counted.
const CONTROL_PLANE: [&str; 9] = [
    "kube-apiserver",
    "etcd",
    "kube-controller-manager",
    "kube-scheduler",
    "cloud-controller-manager",
    "openshift-apiserver",
    "kubelite",
    "k3s",
    "k0s",
];

/// One stream.
#[derive(Clone, Debug, Deserialize)]
pub struct Health {
    pub verdict: Option<Verdict>,
    pub run: String,
    pub stream: String,
    pub period: Option<i64>,
    pub component: Option<String>,
    pub version: Option<String>,
    pub format: Option<String>,
    pub is_api_server: Option<bool>,
    pub can_trace: bool,
    pub first_ts: Option<Time>,
    pub last_ts: Option<Time>,
    pub records: usize,
    pub traces: usize,
    pub failed_traces: usize,
    pub stalls: usize,
    pub stalled_ms: f64,
    pub longest_stall_ms: Option<f64>,
    pub timeouts: usize,
    pub failed_open: usize,
    pub failed_closed: usize,
    pub crashes: usize,
}

impl Health {
    pub fn is_audit(&self) -> bool {
        self.format.as_deref() == Some("audit")
    }

    /// Whether it is an API server's own log, as opposed to its audit log.
    pub fn is_server_log(&self) -> bool {
        self.is_api_server == Some(true) && !self.is_audit()
    }

    pub fn is_control_plane(&self) -> bool {
        self.is_audit()
            || self.is_server_log()
            || CONTROL_PLANE.contains(&self.component.as_deref().unwrap_or_default())
    }

    pub fn time_covered(&self) -> Period {
        Period(self.first_ts.zip(self.last_ts))
    }

    /// Such as `kube-apiserver v1.28.13`.
    pub fn program(&self) -> String {
        if self.is_audit() { "audit log".to_owned() } else { joined(" ", [text(&self.component), text(&self.version)]) }
    }

    /// Such as `kube-apiserver v1.28.13, 2026-06-16 00:51:01 to 01:03:48 UTC (12m47s), 316 records`.
    pub fn heading(&self) -> String {
        joined(", ", [self.program(), self.time_covered().in_full(), count(self.records, "record")])
    }
}

/// Every stream of every run.
pub fn all_streams(health: &Answer<Health>) -> Section {
    table(format!("{}, worst first", grouped(health.total)), health, "")
}

/// The streams of one run. Those of the control plane come first, and `named` of them are listed.
pub fn streams_of(run: &str, streams: &[&Health], named: usize, health: &Answer<Health>) -> Section {
    let others = streams.len() - named;
    let summary = match others {
        0 => count(named, "stream"),
        _ => format!("{} of the control plane, and {} of other programs", count(named, "stream"), grouped(others)),
    };
    let rows = streams[..named].iter().map(|stream| (*stream).clone()).collect();
    table(
        summary,
        &Answer { rows, total: named, query: health.query, command: health.command.clone(), json: Vec::new() },
        run,
    )
}

fn table(summary: String, health: &Answer<Health>, run: &str) -> Section {
    // The streams of one run have its verdict, unless they cover separate times.
    let verdicts: BTreeSet<_> = health.rows.iter().filter_map(|row| row.verdict).collect();
    let verdict = |row: &Health| {
        row.verdict.filter(|_| verdicts.len() > 1).map(|verdict| verdict.to_string()).unwrap_or_default()
    };
    Section::new(
        "Streams",
        summary,
        health,
        &[
            Text("verdict", &verdict),
            Number("records", &|row| grouped(row.records)),
            Number("stalls", &|row| unless_zero(row.stalls)),
            Number("longest", &|row| took(row.longest_stall_ms)),
            Text("program", &Health::program),
            Text("stream", &|row| if run.is_empty() { &row.stream } else { within(&row.stream, run) }.to_owned()),
        ],
    )
}
