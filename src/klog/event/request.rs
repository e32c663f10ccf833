//! The request log, written at `-v=3` when a request ends.
//!
//! ```text
//! to 1.17  GET /api/v1/pods?limit=5: (3.2ms) 200 [op/v1 (linux/amd64) 192.0.2.7:40112]
//! 1.18     verb="GET" URI="/api/v1/pods" latency=3.2ms resp=200 UserAgent="op/v1" srcIP="192.0.2.7:40112":
//! 1.19     "HTTP" verb="LIST" URI="/api/v1/pods" latency="3.2ms" userAgent="op/v1" srcIP="..." resp=200
//! ```

use std::borrow::Cow;
use std::cell::{OnceCell, RefCell};

use crate::klog::api::{self, Target, split_address, split_uri};
use crate::klog::duration::Duration;
use crate::klog::format::Format;
use crate::klog::pairs::{Pairs, Value};
use crate::klog::record::Record;
use crate::klog::text::{digits, non_empty, number};
use crate::klog::time::Micros;

/// The source file `httplog.go` cannot serve as a marker, since `panic.go` logs an aborted request.
pub const MARKERS: &[&str] = &["\"HTTP\"", "verb=\"", ": ("];

/// The keys that have columns of their own.
#[derive(Clone, Copy)]
enum Key {
    Verb,
    Uri,
    Latency,
    UserAgent,
    AuditId,
    Address,
    PriorityLevel,
    FlowSchema,
    Status,
}

impl Key {
    const COUNT: usize = Self::Status as usize + 1;

    #[inline]
    fn named(name: &str) -> Option<Self> {
        Some(match name {
            "verb" => Self::Verb,
            "URI" => Self::Uri,
            "latency" => Self::Latency,
            "userAgent" | "UserAgent" => Self::UserAgent,
            "audit-ID" | "auditID" => Self::AuditId,
            "srcIP" => Self::Address,
            "apf_pl" => Self::PriorityLevel,
            "apf_fs" => Self::FlowSchema,
            "resp" => Self::Status,
            _ => return None,
        })
    }
}

/// A line of the request log. Its pairs are read only as far as the last one that is asked for.
#[derive(Debug, Default)]
pub struct Request<'a> {
    logged: Option<Micros>,
    /// The first value of each key among the pairs that have been read.
    values: [OnceCell<Value<'a>>; Key::COUNT],
    texts: [OnceCell<Option<Cow<'a, str>>>; Key::COUNT],
    unread: RefCell<Pairs<'a>>,
}

impl<'a> Request<'a> {
    /// Starts on a record that was logged at the time `logged`. Returns `None` if it is not a request line.
    #[inline]
    pub fn of(record: &'a Record<'_>, logged: Option<Micros>) -> Option<Self> {
        let request = Self { logged, ..Self::default() };
        match record.body().strip_prefix("\"HTTP\" ").filter(|_| record.format() == Format::Klog) {
            Some(pairs) => *request.unread.borrow_mut() = Pairs::new(pairs),
            None => each_attr(record, |name, value| request.keep(name, value)),
        }
        let has = |key| request.value(key).is_some_and(|value| !value.is_empty());
        (has(Key::Verb) && has(Key::Uri)).then_some(request)
    }

    pub fn priority_level(&self) -> Option<&str> {
        self.text(Key::PriorityLevel)
    }

    pub fn flow_schema(&self) -> Option<&str> {
        self.text(Key::FlowSchema)
    }

    #[inline]
    fn keep(&self, name: &str, value: Value<'a>) {
        if let Some(key) = Key::named(name) {
            self.values[key as usize].get_or_init(|| value);
        }
    }

    fn value(&self, key: Key) -> Option<Value<'a>> {
        let mut unread = self.unread.borrow_mut();
        while self.values[key as usize].get().is_none() {
            let (name, value) = unread.next()?;
            self.keep(name, value);
        }
        self.values[key as usize].get().copied()
    }

    fn text(&self, key: Key) -> Option<&str> {
        self.texts[key as usize].get_or_init(|| non_empty(self.value(key)?.text())).as_deref()
    }
}

/// What the request log and the audit log both say of a request, and what follows from it.
/// Both use this one implementation, so that a request reads the same in every table.
pub trait Call {
    fn logged_verb(&self) -> Option<&str>;
    fn uri(&self) -> Option<&str>;
    fn status(&self) -> Option<i64>;
    fn start(&self) -> Option<Micros>;
    fn duration(&self) -> Option<Duration>;
    fn client_ip(&self) -> Option<&str>;
    fn user_agent(&self) -> Option<&str>;
    fn audit_id(&self) -> Option<&str>;

    fn url(&self) -> Option<&str> {
        Some(split_uri(self.uri()?).0)
    }

    fn query(&self) -> Option<&str> {
        split_uri(self.uri()?).1
    }

    fn target(&self) -> Target<'_> {
        self.url().map(Target::of_path).unwrap_or_default()
    }

    fn verb(&self) -> Option<Cow<'_, str>> {
        Some(self.target().verb(self.logged_verb()?, self.query()))
    }

    /// The name in the path, or else the one that a list or a watch selects.
    fn object_name(&self) -> Option<Cow<'_, str>> {
        let is_read = || matches!(self.verb().as_deref(), Some("LIST" | "WATCH"));
        let selected = || api::selected_name(self.query()).filter(|_| is_read()).map(Cow::Owned);
        self.target().name.map(api::decode).or_else(selected)
    }

    fn is_dry_run(&self) -> bool {
        api::parameters(self.query(), "dryRun").any(|value| !value.is_empty())
    }
}

impl Call for Request<'_> {
    fn logged_verb(&self) -> Option<&str> {
        self.text(Key::Verb)
    }

    fn uri(&self) -> Option<&str> {
        self.text(Key::Uri)
    }

    /// 0 is what is logged when no status was set.
    fn status(&self) -> Option<i64> {
        number(self.text(Key::Status)?.as_bytes()).filter(|&status| status != 0)
    }

    fn start(&self) -> Option<Micros> {
        Some(self.logged? - self.duration()?.micros())
    }

    fn duration(&self) -> Option<Duration> {
        Duration::parse(self.text(Key::Latency)?)
    }

    fn client_ip(&self) -> Option<&str> {
        Some(split_address(self.text(Key::Address)?).0)
    }

    fn user_agent(&self) -> Option<&str> {
        self.text(Key::UserAgent)
    }

    fn audit_id(&self) -> Option<&str> {
        self.text(Key::AuditId)
    }
}

/// Calls `visit` with the keys and values of a request line. The oldest form has no keys, so it
/// is given those of the newest.
pub fn each_attr<'a>(record: &'a Record<'_>, mut visit: impl FnMut(&'a str, Value<'a>)) {
    let body = record.body();
    if body == "HTTP" || body.starts_with("\"HTTP\" ") {
        record.each_attr(visit);
    } else if body.starts_with("verb=\"") {
        Pairs::new(body).for_each(|(key, value)| visit(key, value));
    } else if let Some(pairs) = oldest_form(body) {
        pairs.into_iter().for_each(|(key, value)| visit(key, Value::Bare(value)));
    }
}

fn oldest_form(body: &str) -> Option<[(&'static str, &str); 6]> {
    let (verb, rest) = body.split_once(' ')?;
    if !rest.starts_with('/') || !verb.bytes().all(|byte| byte.is_ascii_uppercase()) {
        return None;
    }
    let (uri, rest) = rest.split_once(": (")?;
    let (latency, rest) = rest.split_once(") ").filter(|(latency, _)| Duration::parse(latency).is_some())?;
    let (status, rest) = rest.split_at(digits(rest.as_bytes()));
    // A failed request has a stack between its status and its client.
    let client = rest.lines().next_back()?.split_once('[').and_then(|(_, client)| client.strip_suffix(']'));
    let (agent, address) = client.and_then(|client| client.rsplit_once(' ')).unwrap_or_default();
    // Until 1.9 the agent has brackets of its own.
    let agent = agent.strip_prefix('[').and_then(|agent| agent.strip_suffix(']')).unwrap_or(agent);
    Some([
        ("verb", verb),
        ("URI", uri),
        ("latency", latency),
        ("resp", status),
        ("userAgent", agent),
        ("srcIP", address),
    ])
}
