//! API requests, added up by their kind and their time.
//!
//! They are first counted by the second. Once the log has moved on, those that went well are merged
//! into minutes, unless harm began near them. So memory follows the harm, and not the length of the log.

use std::collections::BTreeMap;
use std::hash::BuildHasher;
use std::sync::Arc;

use foldhash::{HashMap, quality};
use parking_lot::Mutex;

use crate::diagnosis::columns::{Columns, text_at, value_at};
use crate::diagnosis::interval::{Interval, stretches};
use crate::diagnosis::sheet::sheet;
use crate::diagnosis::thresholds::{
    BUSY_WRITES_MIN, ONSET_REQUESTS_MIN, QUIET_MS_MIN, SLOW_MS_MIN, STREAMED_LIST_MS_MAX, ms,
};
use crate::error::Result;
use crate::klog::time::{MILLISECOND, MINUTE, Micros, SECOND};

#[rustfmt::skip]
pub const COLUMNS: &[&str] = &[
    "record_id", "ts", "stage", "username", "agent", "client_ip", "verb", "api_group", "resource", "subresource",
    "namespace", "object_name", "url", "query", "status", "message", "decision", "start_ts", "duration_ms",
    "storage_ms", "webhook_ms", "response_ms", "auth_ms",
];
const MESSAGE_BYTES_MAX: usize = 600;
/// Slow requests are told apart by the tenth of a second in which they arrived.
pub const ARRIVAL_STEP: Micros = 100 * MILLISECOND;
/// A minute is closed when the log is this many minutes away from it.
const OPEN_MINUTES: i64 = 3;
/// All kubelets count as this user while they are served well.
pub const ANY_NODE: &str = "system:node:*";

sheet! {
    /// What the requests of one count have in common.
    #[derive(Debug)]
    pub struct Kind {
        /// All kubelets are `system:node:*` while they are served well.
        pub username: Option<Arc<str>>,
        pub agent: Option<Arc<str>>,
        /// The user with the agent and the address, as a finding names them.
        pub client: Arc<str>,
        pub verb: Option<Arc<str>>,
        pub api_group: Option<Arc<str>>,
        pub resource: Option<Arc<str>>,
        pub subresource: Option<Arc<str>>,
        /// Kept only for failed requests and for changes.
        pub namespace: Option<Arc<str>>,
        /// Kept only for changes: updates that are no heartbeats, and deletions of roles and bindings.
        pub object_name: Option<Arc<str>>,
        pub status: Option<i64>,
        /// The start of the reply to a failed request.
        pub message: Option<Arc<str>>,
        /// A conflict is no failure, and neither is a 404 for one object.
        pub is_failed: bool,
        pub is_forbidden: bool,
        pub is_slow: bool,
        /// Whether it is a read that needs no storage.
        pub is_cached: bool,
        /// Whether it is a watch that was opened only to get every object, and took long.
        pub is_streamed_list: bool,
    }
}

impl Kind {
    pub fn has_verb(&self, verbs: &[&str]) -> bool {
        self.verb.as_deref().is_some_and(|verb| verbs.contains(&verb))
    }

    pub fn succeeded(&self) -> bool {
        self.status.is_some_and(|status| status < 300)
    }

    /// The user, or else the agent. All kubelets are one sender.
    pub fn sender(&self) -> &str {
        let name = self.username.as_deref().or(self.agent.as_deref()).unwrap_or(&self.client);
        if name.starts_with("system:node:") { ANY_NODE } else { name }
    }

    pub fn is_own(&self) -> bool {
        self.username.as_deref() == Some("system:apiserver")
    }

    /// Whether it is the API server's check of the system priority classes, which it makes at each start.
    pub fn marks_a_start(&self) -> bool {
        self.is_own() && self.has_verb(&["GET"]) && self.resource.as_deref() == Some("priorityclasses")
    }

    /// Whether the server failed it or kept it waiting, as opposed to refusing it.
    pub fn is_harmed(&self) -> bool {
        self.is_slow || self.status.is_some_and(|status| status == 429 || status >= 500)
    }
}

sheet! {
    /// What is known only of requests that failed or were slow.
    #[derive(Clone, Debug, Default)]
    pub struct Trouble {
        /// The path of the first. This and the next five are kept only for failed and slow requests.
        pub url: Option<Arc<str>>,
        /// The sum of their durations, of which the next four are the parts that the audit log gives.
        pub waited_ms: f64,
        pub storage_ms: Option<f64>,
        pub webhook_ms: Option<f64>,
        pub response_ms: Option<f64>,
        pub auth_ms: Option<f64>,
    }
}

sheet! {
    /// Requests of one kind that ended close together.
    #[derive(Debug)]
    pub struct Bin {
        pub kind: Arc<Kind>,
        /// From the first arrival to the last reply.
        pub time: Interval,
        /// How many seconds their replies are spread over. It is 1 around harm, and up to 60 elsewhere.
        pub seconds: i64,
        pub record_id: i64,
        pub requests: i64,
        pub trouble: Option<Arc<Trouble>>,
    }
}

impl Bin {
    /// The seconds since 1970 in which its requests ended.
    pub fn ending_seconds(&self) -> std::ops::RangeInclusive<i64> {
        let last = self.time.end.div_euclid(SECOND);
        last + 1 - self.seconds..=last
    }

    /// Takes the requests of a bin that comes later in the file.
    fn absorb(&mut self, other: &Self) {
        let first_second = *self.ending_seconds().start().min(other.ending_seconds().start());
        self.time = self.time.union(other.time);
        self.seconds = self.time.end.div_euclid(SECOND) + 1 - first_second;
        self.record_id = self.record_id.min(other.record_id);
        self.requests += other.requests;
        if let Some((own, other)) = self.trouble.as_mut().map(Arc::make_mut).zip(other.trouble.as_deref()) {
            own.waited_ms += other.waited_ms;
            own.storage_ms = add(own.storage_ms, other.storage_ms);
            own.webhook_ms = add(own.webhook_ms, other.webhook_ms);
            own.response_ms = add(own.response_ms, other.response_ms);
            own.auth_ms = add(own.auth_ms, other.auth_ms);
        }
    }
}

pub fn add(left: Option<f64>, right: Option<f64>) -> Option<f64> {
    left.zip(right).map(|(left, right)| left + right).or(left).or(right)
}

/// One shared copy of each [`Kind`], for all threads. A kind is known by its hash, whose key is random.
#[derive(Default)]
pub struct Kinds {
    hasher: quality::RandomState,
    known: Mutex<HashMap<u64, Arc<Kind>>>,
}

/// A time in which requests arrived or ended without a pause, with the record of the first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Spell {
    pub time: Interval,
    pub record_id: i64,
}

/// The hash of a kind, the second in which its requests ended, and for slow ones when they arrived.
type Key = (u64, i64, Option<i64>);

#[derive(Default)]
pub struct Requests {
    /// By minute.
    open: BTreeMap<i64, HashMap<Key, Bin>>,
    /// How many requests were harmed in each minute that had any.
    harmed: BTreeMap<i64, i64>,
    closed: Vec<Bin>,
    spells: Vec<Spell>,
}

impl Requests {
    /// Counts the rows of `audit_events` or `requests` that end a request. Health probes are left out:
    /// they fail at every start, and their failure is never harm in itself.
    pub fn of(columns: Columns<'_>, rows: &[usize], kinds: &Kinds) -> Result<Self> {
        let text = |name| columns.text(name);
        let (stages, usernames, agents, ips) = (text("stage")?, text("username")?, text("agent")?, text("client_ip")?);
        let (verbs, groups, resources) = (text("verb")?, text("api_group")?, text("resource")?);
        let (subresources, namespaces, names) = (text("subresource")?, text("namespace")?, text("object_name")?);
        let (urls, queries, messages, decisions) = (text("url")?, text("query")?, text("message")?, text("decision")?);
        let (ids, statuses) = (columns.integer("record_id")?, columns.integer("status")?);
        let (ends, starts, durations) = (columns.time("ts")?, columns.time("start_ts")?, columns.float("duration_ms")?);
        let (storage, webhooks) = (columns.float("storage_ms")?, columns.float("webhook_ms")?);
        let (responses, auth) = (columns.float("response_ms")?, columns.float("auth_ms")?);
        let (mut requests, mut seen) = (Self::default(), HashMap::default());
        for &row in rows {
            let (at, status) = (|array| text_at(array, row), value_at(&statuses, row));
            let (verb, resource, subresource) = (at(&verbs), at(&resources), at(&subresources));
            // A request that fails to authenticate has no later stage than `response_started`.
            let goes_on = at(&stages) == Some("request_received")
                || at(&stages) == Some("response_started") && status != Some(401);
            let is_probe = |url: &str| ["/readyz", "/livez", "/healthz"].iter().any(|probe| url.starts_with(probe));
            let Some(end) = value_at(&ends, row).filter(|_| !goes_on) else { continue };
            if resource.is_none() && at(&urls).is_none_or(is_probe) {
                continue;
            }
            let asks = |parameter| at(&queries).is_some_and(|query| query.contains(parameter));
            let waited_ms = value_at(&durations, row).unwrap_or(0.0);
            let is_long_running = matches!(verb, Some("WATCH" | "CONNECT"));
            let is_failed = status.is_some_and(|status| {
                status >= 400 && status != 409 && (status != 404 || matches!(verb, Some("LIST" | "WATCH")))
            });
            let is_slow = waited_ms >= SLOW_MS_MIN as f64 && !is_long_running;
            let is_streamed_list = (SLOW_MS_MIN as f64..STREAMED_LIST_MS_MAX as f64).contains(&waited_ms)
                && verb == Some("WATCH")
                && asks("sendInitialEvents=true");
            let is_cached = matches!(verb, Some("GET" | "LIST")) && (resource.is_none() || asks("resourceVersion=0"));
            let is_forbidden = is_failed && at(&decisions) == Some("forbid");
            let is_troubled = is_failed || is_slow || is_streamed_list;
            let is_change = is_change(verb, resource, subresource);
            let username = at(&usernames).filter(|name| !name.is_empty());
            let is_any_node = !is_troubled && username.is_some_and(|name| name.starts_with("system:node:"));
            let (username, ip) = if is_any_node { (Some(ANY_NODE), None) } else { (username, at(&ips)) };
            let namespace = at(&namespaces).filter(|_| is_change || is_failed);
            let name = at(&names).filter(|_| is_change);
            let message = at(&messages).filter(|_| is_failed);
            let message = message.map(|message| &message[..message.floor_char_boundary(MESSAGE_BYTES_MAX)]);
            let (agent, group) = (at(&agents), at(&groups));
            let texts = [username, agent, ip, verb, group, resource, subresource, namespace, name, message];
            let hash = kinds.hasher.hash_one((texts, status, [is_forbidden, is_slow, is_cached, is_streamed_list]));
            let new_kind = || Kind {
                username: username.map(Arc::from),
                agent: agent.map(Arc::from),
                client: client(username, agent, ip).into(),
                verb: verb.map(Arc::from),
                api_group: group.map(Arc::from),
                resource: resource.map(Arc::from),
                subresource: subresource.map(Arc::from),
                namespace: namespace.map(Arc::from),
                object_name: name.map(Arc::from),
                status,
                message: message.map(Arc::from),
                is_failed,
                is_forbidden,
                is_slow,
                is_cached,
                is_streamed_list,
            };
            let shared = || Arc::clone(kinds.known.lock().entry(hash).or_insert_with(|| Arc::new(new_kind())));
            let start = value_at(&starts, row).filter(|_| !is_long_running || is_streamed_list).unwrap_or(end).min(end);
            // Whole milliseconds add up to the same sum in any order.
            let part = |parts| value_at(parts, row).map(f64::round);
            let trouble = || Trouble {
                url: at(&urls).map(Arc::from),
                waited_ms: waited_ms.round(),
                storage_ms: part(&storage),
                webhook_ms: part(&webhooks),
                response_ms: part(&responses),
                auth_ms: part(&auth),
            };
            let bin = Bin {
                kind: Arc::clone(seen.entry(hash).or_insert_with(shared)),
                time: Interval { start, end },
                seconds: 1,
                record_id: ids.value(row),
                requests: 1,
                trouble: is_troubled.then(|| Arc::new(trouble())),
            };
            let arrival = (is_slow || is_streamed_list).then(|| start.div_euclid(ARRIVAL_STEP));
            requests.spells.extend([start, end].map(|at| Spell { time: Interval::at(at), record_id: bin.record_id }));
            requests.add((hash, end.div_euclid(SECOND), arrival), bin);
        }
        requests.spells = joined(requests.spells);
        Ok(requests)
    }

    fn add(&mut self, key: Key, bin: Bin) {
        let minute = bin.time.end.div_euclid(MINUTE);
        if bin.kind.is_harmed() {
            *self.harmed.entry(minute).or_default() += bin.requests;
        }
        self.open.entry(minute).or_default().entry(key).and_modify(|earlier| earlier.absorb(&bin)).or_insert(bin);
    }

    pub fn merge(&mut self, later: Self) {
        let Some(&now) = later.open.keys().next_back() else { return };
        later.open.into_values().flatten().for_each(|(key, bin)| self.add(key, bin));
        self.spells.extend(later.spells);
        let past: Vec<_> = self.open.extract_if(.., |minute, _| (minute - now).abs() >= OPEN_MINUTES).collect();
        past.into_iter().for_each(|(minute, bins)| self.close(minute, bins));
    }

    fn close(&mut self, minute: i64, bins: HashMap<Key, Bin>) {
        let harmed = |minute| self.harmed.get(&minute).copied().unwrap_or(0);
        let is_onset = |minute| harmed(minute) >= ONSET_REQUESTS_MIN.max(2 * harmed(minute - 1));
        if (minute - 2..=minute + 1).any(is_onset) {
            return self.closed.extend(bins.into_values());
        }
        let mut bins: Vec<_> = bins.into_iter().collect();
        bins.sort_unstable_by_key(|(key, _)| *key);
        let mut bins = bins.into_iter().peekable();
        while let Some(((hash, ..), first)) = bins.next() {
            let rest = std::iter::from_fn(|| bins.next_if(|(key, _)| key.0 == hash)).map(|(_, bin)| bin);
            let mut same: Vec<_> = std::iter::once(first).chain(rest).collect();
            let (kind, requests) = (&same[0].kind, same.iter().map(|bin| bin.requests).sum::<i64>());
            let may_be_busy = kind.object_name.is_some() && requests >= 4 * BUSY_WRITES_MIN;
            if !(same[0].trouble.is_some() || kind.status == Some(409) || kind.marks_a_start() || may_be_busy) {
                same.split_off(1).iter().for_each(|bin| same[0].absorb(bin));
            }
            self.closed.extend(same);
        }
    }

    /// The bins and the spells, each in order of their starts.
    pub fn finish(mut self) -> (Vec<Bin>, Vec<Spell>) {
        std::mem::take(&mut self.open).into_iter().for_each(|(minute, bins)| self.close(minute, bins));
        self.closed.sort_unstable_by_key(|bin| (bin.time.start, bin.record_id));
        (self.closed, joined(self.spells))
    }
}

/// Joins the spells that have no pause between them.
pub fn joined(mut spells: Vec<Spell>) -> Vec<Spell> {
    spells.sort_unstable();
    let joined = stretches(&spells, ms(QUIET_MS_MIN), |spell| spell.time);
    joined.map(|(time, spells)| Spell { time, record_id: spells[0].record_id }).collect()
}

fn is_change(verb: Option<&str>, resource: Option<&str>, subresource: Option<&str>) -> bool {
    match (verb, resource) {
        (_, None | Some("leases" | "events")) => false,
        (Some("PUT" | "PATCH" | "APPLY"), Some("pods" | "nodes")) => subresource.is_none(),
        (Some("PUT" | "PATCH" | "APPLY"), _) => true,
        (Some("DELETE"), Some("clusterrolebindings" | "rolebindings" | "clusterroles" | "roles")) => true,
        _ => false,
    }
}

/// Such as `system:kube-scheduler (kube-scheduler at 192.0.2.7)`.
pub fn client(username: Option<&str>, agent: Option<&str>, ip: Option<&str>) -> String {
    let program = agent.into_iter().chain(ip).collect::<Vec<_>>().join(" at ");
    match username {
        Some(username) if program.is_empty() => username.to_owned(),
        Some(username) => format!("{username} ({program})"),
        None => program,
    }
}
