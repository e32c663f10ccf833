//! Before 1.26 a request's storage or webhook call is a trace of its own. This finds the request
//! around it, so that the two are one client and one wait.

use std::collections::HashMap;

use crate::klog::duration::Duration;
use crate::klog::time::{MILLISECOND, Micros};

/// Starts are printed in whole milliseconds.
const ROUNDING: Micros = 2 * MILLISECOND;
/// How many of the requests that started before a call are considered, latest first.
const CANDIDATES_MAX: usize = 512;

const STORAGE: usize = 0;
const WEBHOOK: usize = 1;
const OTHER: usize = 3;
const UNACCOUNTED: usize = 4;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    Read,
    Write,
    Storage,
    Webhook,
    Other,
}

impl Role {
    pub fn of(kind: &str, verb: Option<&str>) -> Self {
        match (kind, verb) {
            ("request", Some("GET" | "LIST" | "WATCH")) => Self::Read,
            ("request", _) => Self::Write,
            ("storage", _) => Self::Storage,
            ("webhook", _) => Self::Webhook,
            _ => Self::Other,
        }
    }
}

/// The parts of a trace that the search for episodes needs. Texts are hashed.
#[derive(Clone, Copy, Debug)]
pub struct Summary {
    pub id: i64,
    pub start: Micros,
    pub end: Micros,
    pub duration: Duration,
    pub role: Role,
    pub resource: Option<u64>,
    pub audit_id: Option<u64>,
    pub client: u64,
    /// Whether it is a request whose trace names no client, as before 1.17.
    pub is_unnamed_request: bool,
    pub failed: bool,
    /// Storage, webhook, response, other and unaccounted, in milliseconds.
    pub times: [f32; 5],
}

impl Summary {
    fn could_have_made(&self, call: &Self) -> bool {
        let differ = |own: Option<u64>, other: Option<u64>| own.zip(other).is_some_and(|(own, other)| own != other);
        // A call that outlives its request's timeout is still that request's.
        let is_named = call.audit_id.is_some() && self.audit_id == call.audit_id;
        let encloses = self.end + ROUNDING >= call.end
            && !differ(self.audit_id, call.audit_id)
            && !differ(self.resource, call.resource);
        is_named && call.start <= self.end || encloses && (self.role == Role::Write || call.role == Role::Storage)
    }

    /// Moves the time that this request spent on `call` to the call's cause.
    fn account_for(&mut self, call: &Self) {
        let (cause, sources): (_, &[usize]) = match call.role {
            // The step around a webhook is named for storage.
            Role::Webhook => (WEBHOOK, &[STORAGE, OTHER, UNACCOUNTED]),
            _ => (STORAGE, &[UNACCOUNTED]),
        };
        let mut left = call.duration.millis() as f32
            - if cause == STORAGE { self.times[STORAGE] + self.times[WEBHOOK] } else { 0.0 };
        for &source in sources {
            let moved = left.clamp(0.0, self.times[source].max(0.0));
            self.times[source] -= moved;
            self.times[cause] += moved;
            left -= moved;
        }
        self.failed |= call.failed;
    }
}

/// Merges each call into the request that made it, and removes the call from `traces`. This waits
/// until one of the two `is_past`, since a closer request may still be logged.
pub fn merge_calls(
    traces: &mut Vec<Summary>,
    is_past: impl Fn(&Summary) -> bool,
    parents: &mut HashMap<i64, (i64, i64)>,
) {
    let mut requests: Vec<usize> =
        (0..traces.len()).filter(|&index| matches!(traces[index].role, Role::Read | Role::Write)).collect();
    requests.sort_by_key(|&index| traces[index].start);
    for index in 0..traces.len() {
        let call = traces[index];
        if !matches!(call.role, Role::Storage | Role::Webhook) {
            continue;
        }
        let started = requests.partition_point(|&request| traces[request].start <= call.start + ROUNDING);
        let candidates = requests[..started]
            .iter()
            .rev()
            .take(CANDIDATES_MAX)
            .filter(|&&request| traces[request].could_have_made(&call));
        // Requests that wait together end together, and each is logged just after its own call.
        let slack = |request: &Summary| (call.start - request.start).abs() + (request.end - call.end).abs();
        let tightest =
            candidates.min_by_key(|&&request| (slack(&traces[request]), request < index, request.abs_diff(index)));
        if let Some(&request) = tightest.filter(|&&request| is_past(&call) || is_past(&traces[request])) {
            traces[request].account_for(&call);
            parents.insert(call.id, (traces[request].id, traces[request].start));
        }
    }
    traces.retain(|trace| matches!(trace.role, Role::Read | Role::Write) || !parents.contains_key(&trace.id));
}
