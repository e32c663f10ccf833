//! What the diagnosis tells its users: findings, and a verdict.

use std::fmt;

use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};

use super::terms::Term;

/// A row of the table `findings`.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Finding {
    /// The run that it was found in.
    pub run: String,
    /// From 1 in each run, with the likeliest and most harmful cause first.
    pub rank: i64,
    /// Whether it is a cause, an effect or a note.
    pub role: Role,
    /// The id of the cause or the effect, such as `etcd-no-space`.
    pub cause: String,
    /// The client, webhook, member, object or flag to look at.
    pub culprit: Option<String>,
    /// When it began.
    pub start_ts: Option<DateTime<Utc>>,
    /// When it was last seen.
    pub end_ts: Option<DateTime<Utc>>,
    /// The failed requests that it explains, or `None` where no log counts them.
    pub failed_requests: Option<i64>,
    /// The slow requests that it explains.
    pub slow_requests: Option<i64>,
    /// The clients that sent those requests.
    pub clients: Option<i64>,
    /// For an effect, the rank of its cause. It is `None` if the cause is not in these logs.
    pub explained_by: Option<i64>,
    /// `stated` if a message names it, or `inferred` if it follows from timings and counts.
    pub basis: String,
    /// What happened, with its figures.
    #[serde(default)]
    pub summary: String,
    /// What to do first.
    pub advice: Option<String>,
    /// The `record_id`s of up to ten records that show it.
    #[serde(default)]
    pub evidence: Vec<i64>,
    /// `none`, `degraded` or `failing`.
    pub impact: String,
    /// Those of the failed requests that got a 4xx status.
    pub refused_requests: Option<i64>,
    /// The records in which it was seen.
    pub records: i64,
    /// The `period` of `files` in which it was seen.
    pub period: i64,
    /// From 1 in each run. Findings with one number belong to one stretch of trouble, and a note to none.
    pub incident: Option<i64>,
    /// What the culprit is, such as `client` or `webhook`.
    pub culprit_kind: Option<String>,
    /// The host or member on which it held, where the run has several and it did not hold on all.
    pub instance: Option<String>,
    /// The change that set it off: who did what to which object, and when.
    pub trigger: Option<String>,
    /// The audit event of that change.
    pub trigger_record_id: Option<i64>,
}

impl Finding {
    /// Whether it did harm, and no other finding explains it.
    pub(crate) fn is_root(&self) -> bool {
        self.role != Role::Note && self.explained_by.is_none()
    }
}

/// The part that a finding plays.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Role {
    /// It did harm, and nothing else in the logs explains it.
    Cause,
    /// It follows from a cause.
    Effect,
    /// It harmed no request, or it went on all the time.
    Note,
}

impl Term for Role {
    const NAMES: &[(&str, Self)] = &[("cause", Self::Cause), ("effect", Self::Effect), ("note", Self::Note)];
}

/// How healthy a cluster was. Verdicts are ordered from best to worst.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "UPPERCASE")]
pub enum Verdict {
    /// The logs would have shown harm, and show none.
    Ok,
    /// The logs show no harm, but could not have shown it.
    Unknown,
    /// Requests were slow, or a part of the cluster did not work.
    Degraded,
    /// Requests failed, or a process of the control plane did.
    Failing,
}

impl Term for Verdict {
    const NAMES: &[(&str, Self)] =
        &[("OK", Self::Ok), ("UNKNOWN", Self::Unknown), ("DEGRADED", Self::Degraded), ("FAILING", Self::Failing)];
}

impl fmt::Display for Verdict {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.pad(self.name())
    }
}
