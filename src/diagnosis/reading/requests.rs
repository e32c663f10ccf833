//! API requests, added up by their kind and their time.
//!
//! They are first counted by the second. Once the log has moved on, those that went well are merged
//! into minutes, unless harm began near them. So memory follows the harm, and not the length of the log.

use std::collections::BTreeMap;
use std::hash::BuildHasher;
use std::sync::Arc;

use foldhash::{HashMap, quality};
use parking_lot::Mutex;

use super::kind::{ANY_NODE, Kind, client};
use super::objects::{Objects, Remembered, Visit};
use crate::diagnosis::columns::{Columns, is_true_at, text_at, value_at};
use crate::diagnosis::interner::Interner;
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
    "storage_ms", "webhook_ms", "response_ms", "auth_ms", "is_dry_run", "decision_reason", "mutating_webhook",
];
const MESSAGE_BYTES_MAX: usize = 600;
/// Slow requests are told apart by the tenth of a second in which they arrived.
pub const ARRIVAL_STEP: Micros = 100 * MILLISECOND;
/// A minute is closed when the log is this many minutes away from it.
const OPEN_MINUTES: i64 = 3;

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

    /// How many of its requests ended in the seconds of `time`, if they are spread evenly over its own.
    pub fn requests_in(&self, time: Interval) -> f64 {
        let own = self.ending_seconds();
        let seconds = time.end.div_euclid(SECOND).min(*own.end()) + 1 - time.start.div_euclid(SECOND).max(*own.start());
        (self.requests * seconds.max(0)) as f64 / self.seconds as f64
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
    /// How many requests were harmed, and how many were refused, in each minute that had any.
    harmed: BTreeMap<i64, [i64; 2]>,
    closed: Vec<Bin>,
    spells: Vec<Spell>,
    objects: Objects,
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
        let (dry_runs, grants) = (columns.flag("is_dry_run")?, text("decision_reason")?);
        let mutators = text("mutating_webhook")?;
        let (mut requests, mut seen, mut paths) = (Self::default(), HashMap::default(), Interner::default());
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
            let (is_dry_run, grant) = (is_true_at(&dry_runs, row), at(&grants).filter(|_| !is_forbidden));
            let mutator = at(&mutators).filter(|_| matches!(status, Some(400 | 422 | 500)));
            let texts =
                [username, agent, ip, verb, group, resource, subresource, namespace, name, message, grant, mutator];
            let flags = [is_forbidden, is_slow, is_cached, is_streamed_list, is_dry_run];
            let hash = kinds.hasher.hash_one((texts, status, flags));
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
                is_dry_run,
                allowed_by: grant.map(Arc::from),
                mutated_by: mutator.map(Arc::from),
            };
            let shared = || Arc::clone(kinds.known.lock().entry(hash).or_insert_with(|| Arc::new(new_kind())));
            let start = value_at(&starts, row).filter(|_| !is_long_running || is_streamed_list).unwrap_or(end).min(end);
            // Whole milliseconds add up to the same sum in any order.
            let part = |parts| value_at(parts, row).map(f64::round);
            let mut trouble = || Trouble {
                url: at(&urls).map(|url| paths.get(url)),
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
            [start, end].into_iter().for_each(|moment| requests.add_moment(moment, bin.record_id));
            let (namespace, name) = (at(&namespaces), at(&names));
            let user = at(&usernames);
            requests.objects.add(Visit {
                kind: &bin.kind,
                user,
                namespace,
                name,
                moment: end,
                record_id: bin.record_id,
            });
            requests.add((hash, end.div_euclid(SECOND), arrival), bin);
        }
        requests.spells = joined(requests.spells);
        Ok(requests)
    }

    /// Most moments continue the latest spell, and then leave nothing to sort.
    fn add_moment(&mut self, moment: Micros, record_id: i64) {
        let continues = |spell: &&mut Spell| spell.time.start < moment && moment - spell.time.end <= ms(QUIET_MS_MIN);
        match self.spells.last_mut().filter(continues) {
            Some(spell) => spell.time.end = spell.time.end.max(moment),
            None => self.spells.push(Spell { time: Interval::at(moment), record_id }),
        }
    }

    fn add(&mut self, key: Key, bin: Bin) {
        let minute = bin.time.end.div_euclid(MINUTE);
        if bin.kind.is_harmed() || bin.kind.is_refused() {
            self.harmed.entry(minute).or_default()[usize::from(bin.kind.is_refused())] += bin.requests;
        }
        self.open.entry(minute).or_default().entry(key).and_modify(|earlier| earlier.absorb(&bin)).or_insert(bin);
    }

    pub fn merge(&mut self, later: Self) {
        self.closed.extend(later.closed);
        let Some(&now) = later.open.keys().next_back() else { return };
        later.open.into_values().flatten().for_each(|(key, bin)| self.add(key, bin));
        self.spells.extend(later.spells);
        self.objects.merge(later.objects, now * MINUTE);
        let past: Vec<_> = self.open.extract_if(.., |minute, _| (minute - now).abs() >= OPEN_MINUTES).collect();
        past.into_iter().for_each(|(minute, bins)| self.close(minute, bins));
    }

    fn close(&mut self, minute: i64, bins: HashMap<Key, Bin>) {
        let harmed = |minute| self.harmed.get(&minute).copied().unwrap_or_default().into_iter();
        let has_risen = |(now, before): (i64, i64)| now >= ONSET_REQUESTS_MIN.max(2 * before);
        let is_onset = |minute| harmed(minute).zip(harmed(minute - 1)).any(has_risen);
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
            let is_timed = kind.status == Some(409)
                || kind.marks_a_start()
                || kind.sets_to_work()
                || kind.removes_pod() && kind.sender() != ANY_NODE;
            if !(same[0].trouble.is_some() || is_timed || may_be_busy) {
                same.split_off(1).iter().for_each(|bin| same[0].absorb(bin));
            }
            self.closed.extend(same);
        }
    }

    /// The bins and the spells are in order of their starts.
    pub fn finish(mut self) -> (Vec<Bin>, Vec<Spell>, Remembered) {
        std::mem::take(&mut self.open).into_iter().for_each(|(minute, bins)| self.close(minute, bins));
        self.closed.sort_unstable_by_key(|bin| (bin.time.start, bin.record_id));
        (self.closed, joined(self.spells), self.objects.finish())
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
        _ => false,
    }
}
