//! The few things that are remembered of single objects: who changed one, when a lease was renewed,
//! who keeps asking for one that is gone, and which node reports on very many pods. None of them grows with the number of requests.

use std::hash::BuildHasher;
use std::sync::Arc;

use foldhash::HashMap;
use foldhash::quality::FixedState;

use super::kind::{CONTROLLERS, Kind, is_built_in};
use crate::diagnosis::interval::Interval;
use crate::diagnosis::sheet::sheet;
use crate::diagnosis::thresholds::{
    BEATS_MIN, CHURN_PODS_MIN, EDITS_MAX, REFUSALS_MIN, SILENCE_MS_MIN, STEADY_MS_MIN, ms,
};
use crate::klog::time::{MINUTE, Micros};

sheet! {
    /// Requests for one object that came close together.
    #[derive(Clone, Debug)]
    pub struct Visits {
        /// The user or the agent that sent the first.
        pub sender: Arc<str>,
        pub verb: Arc<str>,
        pub resource: Arc<str>,
        pub subresource: Option<Arc<str>>,
        pub namespace: Option<Arc<str>>,
        pub name: Option<Arc<str>>,
        pub status: Option<i64>,
        /// From the first reply to the last.
        pub time: Interval,
        pub requests: i64,
        pub record_id: i64,
        pub last_record_id: i64,
        /// The longest time between two of them, in microseconds.
        pub longest_pause: i64,
    }
}

/// One request for an object, as it is read.
#[derive(Clone, Copy)]
pub struct Visit<'a> {
    pub kind: &'a Kind,
    /// Unlike the kind, it tells the kubelets apart.
    pub user: Option<&'a str>,
    pub namespace: Option<&'a str>,
    pub name: Option<&'a str>,
    pub moment: Micros,
    pub record_id: i64,
}

impl Visits {
    fn of(Visit { kind, namespace, name, moment, record_id, .. }: Visit<'_>) -> Self {
        Self {
            sender: kind.sender().into(),
            verb: kind.verb.clone().unwrap_or_default(),
            resource: kind.resource.clone().unwrap_or_default(),
            subresource: kind.subresource.clone(),
            namespace: namespace.map(Arc::from),
            name: name.map(Arc::from),
            status: kind.status,
            time: Interval::at(moment),
            requests: 1,
            record_id,
            last_record_id: record_id,
            longest_pause: 0,
        }
    }

    pub fn object(&self) -> (&str, Option<&str>, Option<&str>) {
        (&self.resource, self.namespace.as_deref(), self.name.as_deref())
    }

    pub fn is_deletion(&self) -> bool {
        &*self.verb == "DELETE"
    }

    /// The scheduler writes the status of a pod only to say that no node fits it.
    pub fn is_rejection(&self) -> bool {
        &*self.resource == "pods" && self.subresource.as_deref() == Some("status")
    }

    /// Whether they came often enough, and for long enough, to be a habit.
    pub fn is_steady(&self) -> bool {
        self.requests >= BEATS_MIN && self.time.length() >= ms(STEADY_MS_MIN)
    }

    pub fn absorb(&mut self, other: &Self) {
        self.longest_pause = self.longest_pause.max(other.longest_pause);
        self.add(other.time, other.requests, [other.record_id, other.last_record_id]);
    }

    fn add(&mut self, time: Interval, requests: i64, [first, last]: [i64; 2]) {
        self.longest_pause = self.longest_pause.max(self.time.distance(time));
        self.record_id = if time.start < self.time.start { first } else { self.record_id };
        self.last_record_id = if time.end >= self.time.end { last } else { self.last_record_id };
        (self.time, self.requests) = (self.time.union(time), self.requests + requests);
    }

    fn is_near(&self, time: Interval) -> bool {
        self.time.distance(time) < ms(SILENCE_MS_MIN)
    }
}

/// Lists of [`Visits`], by a hash of what those of one list have in common.
type Lists = HashMap<u64, Vec<Visits>>;

#[derive(Default)]
pub struct Objects {
    /// For each minute and each sort of change, the first few objects.
    edits: Lists,
    /// For each lease, its stretches of requests.
    beats: Lists,
    /// For each client and missing object, its stretches of requests.
    misses: Lists,
    /// For each node, its stretches of reports on pods. Their `name` is the node's.
    reports: Lists,
}

/// What [`Objects`] has gathered of a whole stream, each in order of time.
#[derive(Default)]
pub struct Remembered {
    pub edits: Vec<Visits>,
    pub beats: Vec<Visits>,
    pub misses: Vec<Visits>,
    pub reports: Vec<Visits>,
}

impl Objects {
    pub fn add(&mut self, visit: Visit<'_>) {
        let (Visit { kind, namespace, name, .. }, hasher) = (visit, FixedState::default());
        let is_for_lease = kind.is_of("leases") && !kind.has_verb(&["DELETE", "LIST", "WATCH"]) && name.is_some();
        let is_for_own_lease = is_for_lease && name.is_some_and(|name| CONTROLLERS.contains(&name));
        if kind.is_edit() || is_for_own_lease && kind.has_written() && !is_built_in(kind.sender()) {
            self.add_edit(visit);
        }
        if is_for_lease {
            // A controller on standby only reads its lease. Anyone else who does that is looking on.
            if kind.is_write() || is_built_in(kind.sender()) {
                add_visit(self.beats.entry(hasher.hash_one((namespace, name))).or_default(), visit);
            }
        } else if kind.status == Some(404) && !kind.has_verb(&["DELETE"]) && name.is_some() {
            let key = hasher.hash_one((kind.sender(), &kind.resource, namespace, name));
            add_visit(self.misses.entry(key).or_default(), visit);
        } else if kind.is_of("pods")
            && kind.has_verb(&["PATCH"])
            && let Some(node) = visit.user.and_then(|user| user.strip_prefix("system:node:"))
        {
            add_visit(self.reports.entry(hasher.hash_one(node)).or_default(), Visit { name: Some(node), ..visit });
        }
    }

    fn add_edit(&mut self, visit: Visit<'_>) {
        let Visit { kind, namespace, name, moment, record_id, .. } = visit;
        let sort = (moment.div_euclid(MINUTE), kind.sender(), &kind.verb, &kind.resource, &kind.subresource);
        let edits = self.edits.entry(FixedState::default().hash_one(sort)).or_default();
        match edits.iter().position(|it| (it.namespace.as_deref(), it.name.as_deref()) == (namespace, name)) {
            Some(same) => edits[same].add(Interval::at(moment), 1, [record_id; 2]),
            None => edits.extend(has_room(edits).then(|| Visits::of(visit))),
        }
    }

    /// `now` is a time of the `later` requests.
    pub fn merge(&mut self, later: Self, now: Micros) {
        for (key, edit) in each(later.edits) {
            // Most sorts have one object, and a list would start with room for four.
            let edits = self.edits.entry(key).or_insert_with(|| Vec::with_capacity(1));
            match edits.iter().position(|it| it.object() == edit.object()) {
                Some(same) => edits[same].absorb(&edit),
                None => edits.extend(has_room(edits).then_some(edit)),
            }
        }
        for (key, visits) in each(later.beats) {
            let beats = self.beats.entry(key).or_default();
            extend(beats, visits);
            // A lease that is seldom renewed would otherwise have a stretch for each request.
            let is_sparse = |it: &Visits| !it.is_steady() || it.longest_pause >= ms(SILENCE_MS_MIN);
            if let [.., earlier, closed, _] = &mut beats[..]
                && is_sparse(earlier)
                && is_sparse(closed)
            {
                earlier.absorb(closed);
                beats.remove(beats.len() - 2);
            }
        }
        merge_many(&mut self.misses, later.misses, REFUSALS_MIN, now);
        merge_many(&mut self.reports, later.reports, CHURN_PODS_MIN, now);
    }

    pub fn finish(self) -> Remembered {
        let in_order = |lists: Lists, requests_min| {
            let mut all: Vec<_> = lists.into_values().flatten().filter(|it| it.requests >= requests_min).collect();
            all.sort_unstable_by_key(|it| (it.time, it.record_id));
            all
        };
        Remembered {
            edits: in_order(self.edits, 1),
            beats: in_order(self.beats, 1),
            misses: in_order(self.misses, REFUSALS_MIN),
            reports: in_order(self.reports, CHURN_PODS_MIN),
        }
    }
}

fn each(lists: Lists) -> impl Iterator<Item = (u64, Visits)> {
    lists.into_iter().flat_map(|(key, list)| list.into_iter().map(move |visits| (key, visits)))
}

fn add_visit(list: &mut Vec<Visits>, visit: Visit<'_>) {
    let now = Interval::at(visit.moment);
    match list.last_mut().filter(|last| last.is_near(now)) {
        Some(last) => last.add(now, 1, [visit.record_id; 2]),
        None => list.push(Visits::of(visit)),
    }
}

/// Forgets the stretches that ended well before `now` with fewer than `requests_min`.
fn merge_many(lists: &mut Lists, later: Lists, requests_min: i64, now: Micros) {
    each(later).for_each(|(key, visits)| extend(lists.entry(key).or_default(), visits));
    lists.retain(|_, list| {
        list.retain(|it| it.requests >= requests_min || it.time.distance(Interval::at(now)) <= 3 * MINUTE);
        !list.is_empty()
    });
}

fn extend(list: &mut Vec<Visits>, visits: Visits) {
    match list.last_mut().filter(|last| last.is_near(visits.time)) {
        Some(last) => last.absorb(&visits),
        None => list.push(visits),
    }
}

/// Nodes and namespaces are followed one by one, and a cluster has few enough of them.
fn has_room(edits: &[Visits]) -> bool {
    let is_followed = edits.first().is_some_and(|it| matches!(&*it.resource, "nodes" | "namespaces"));
    edits.len() < EDITS_MAX as usize * if is_followed { 64 } else { 1 }
}
