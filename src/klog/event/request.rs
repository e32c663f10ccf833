//! The request log, written at `-v=3` when a request ends.
//!
//! ```text
//! to 1.17  GET /api/v1/pods?limit=5: (3.2ms) 200 [op/v1 (linux/amd64) 192.0.2.7:40112]
//! 1.18     verb="GET" URI="/api/v1/pods" latency=3.2ms resp=200 UserAgent="op/v1" srcIP="192.0.2.7:40112":
//! 1.19     "HTTP" verb="LIST" URI="/api/v1/pods" latency="3.2ms" userAgent="op/v1" srcIP="..." resp=200
//! ```

use std::borrow::Cow;

use crate::klog::api::{self, Target, split_address, split_uri};
use crate::klog::duration::Duration;
use crate::klog::pairs::{Pairs, Value};
use crate::klog::record::Record;
use crate::klog::text::{digits, non_empty, number};
use crate::klog::time::Micros;

/// The source file `httplog.go` cannot serve as a marker, since `panic.go` logs an aborted request.
pub const MARKERS: &[&str] = &["\"HTTP\"", "verb=\"", ": ("];

/// The fields of a request that the request log gives.
#[derive(Debug, Default)]
pub struct Request<'a> {
    pub logged_verb: Option<Cow<'a, str>>,
    pub uri: Option<Cow<'a, str>>,
    pub status: Option<i64>,
    pub start: Option<Micros>,
    pub duration: Option<Duration>,
    pub address: Option<Cow<'a, str>>,
    pub user_agent: Option<Cow<'a, str>>,
    pub audit_id: Option<Cow<'a, str>>,
    pub priority_level: Option<Cow<'a, str>>,
    pub flow_schema: Option<Cow<'a, str>>,
}

impl<'a> Request<'a> {
    /// Parses a record that was logged at the time `logged`. Returns `None` if it is not a request line.
    pub fn of(record: &'a Record<'_>, logged: Option<Micros>) -> Option<Self> {
        let mut request = Self::default();
        each_attr(record, |key, value| {
            let slot = match key {
                "verb" => &mut request.logged_verb,
                "URI" => &mut request.uri,
                "srcIP" => &mut request.address,
                "userAgent" | "UserAgent" => &mut request.user_agent,
                "audit-ID" | "auditID" => &mut request.audit_id,
                "apf_pl" => &mut request.priority_level,
                "apf_fs" => &mut request.flow_schema,
                "latency" => return request.duration = Duration::parse(&value.text()),
                // 0 is what is logged when no status was set.
                "resp" => return request.status = number(value.text().as_bytes()).filter(|&status| status != 0),
                _ => return,
            };
            *slot = non_empty(value.text());
        });
        request.start = logged.zip(request.duration).map(|(end, duration)| end - duration.micros());
        (request.logged_verb.is_some() && request.uri.is_some()).then_some(request)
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
        self.logged_verb.as_deref()
    }

    fn uri(&self) -> Option<&str> {
        self.uri.as_deref()
    }

    fn status(&self) -> Option<i64> {
        self.status
    }

    fn start(&self) -> Option<Micros> {
        self.start
    }

    fn duration(&self) -> Option<Duration> {
        self.duration
    }

    fn client_ip(&self) -> Option<&str> {
        Some(split_address(self.address.as_deref()?).0)
    }

    fn user_agent(&self) -> Option<&str> {
        self.user_agent.as_deref()
    }

    fn audit_id(&self) -> Option<&str> {
        self.audit_id.as_deref()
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
