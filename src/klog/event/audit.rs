//! An event of the audit log. Each field is decoded only when a column asks for it.

use std::borrow::Cow;
use std::cell::OnceCell;

use serde::Deserialize;

use super::request::Call;
use crate::klog::api::split_address;
use crate::klog::duration::Duration;
use crate::klog::json::Object;
use crate::klog::pairs::Value;
use crate::klog::record::{Format, Record};
use crate::klog::text::{non_empty, number};
use crate::klog::time::{Dated, Micros};

pub const MARKERS: &[&str] = &["\"auditID\""];

/// The stages of a request, in the order in which they are logged.
pub const STAGES: &[&str] = &["request_received", "response_started", "response_complete", "panic"];
pub const LEVELS: &[&str] = &["metadata", "request", "request_response"];

const LATENCY_PREFIX: &str = "apiserver.latency.k8s.io/";

type Text<'a> = Option<Cow<'a, str>>;

#[derive(Debug)]
pub struct AuditEvent<'a> {
    event: &'a Object<'a>,
    verb: OnceCell<Text<'a>>,
    uri: OnceCell<Text<'a>>,
    user_agent: OnceCell<Text<'a>>,
    audit_id: OnceCell<Text<'a>>,
    source_ips: OnceCell<Option<Vec<Cow<'a, str>>>>,
    user: OnceCell<Object<'a>>,
    response_status: OnceCell<Object<'a>>,
    annotations: OnceCell<Object<'a>>,
}

impl<'a> AuditEvent<'a> {
    pub fn of(record: &'a Record<'_>) -> Option<Self> {
        Some(Self {
            event: record.object().filter(|_| record.format() == Format::Audit)?,
            verb: OnceCell::new(),
            uri: OnceCell::new(),
            user_agent: OnceCell::new(),
            audit_id: OnceCell::new(),
            source_ips: OnceCell::new(),
            user: OnceCell::new(),
            response_status: OnceCell::new(),
            annotations: OnceCell::new(),
        })
    }

    pub fn stage(&self) -> Text<'a> {
        text(self.event, "stage").map(|stage| in_snake_case(&stage, STAGES))
    }

    pub fn level(&self) -> Text<'a> {
        text(self.event, "level").map(|level| in_snake_case(&level, LEVELS))
    }

    pub fn username(&self) -> Text<'a> {
        text(self.user(), "username")
    }

    pub fn groups(&self) -> Option<Vec<Cow<'a, str>>> {
        list(self.user().get("groups")?)
    }

    /// Calls `visit` with each extra of the user. Several values are joined by commas.
    pub fn each_extra(&self, mut visit: impl FnMut(&str, &str)) {
        for (key, value) in self.user().object("extra").unwrap_or_default().members() {
            visit(key, &list(value).map_or_else(|| value.text(), |values| values.join(",").into()));
        }
    }

    pub fn impersonated_user(&self) -> Text<'a> {
        text(&self.event.object("impersonatedUser")?, "username")
    }

    pub fn source_ips(&self) -> Option<&[Cow<'a, str>]> {
        self.source_ips.get_or_init(|| list(self.event.get("sourceIPs")?)).as_deref()
    }

    /// The name in the URI, or else the one that a create gave in its body.
    pub fn name(&self) -> Text<'_> {
        self.object_name().or_else(|| text(&self.event.object("objectRef")?, "name"))
    }

    /// A field of the response's status, such as `reason`.
    pub fn response_status(&self, key: &str) -> Text<'a> {
        text(self.response_status.get_or_init(|| self.member("responseStatus")), key)
    }

    /// A delete can ask for a dry run in its body as well as in its query.
    pub fn changed_nothing(&self) -> bool {
        let in_body = || list(self.event.object("requestObject")?.get("dryRun")?);
        let is_delete = self.logged_verb().is_some_and(|verb| verb.starts_with("delete"));
        self.is_dry_run() || is_delete && in_body().is_some_and(|modes| !modes.is_empty())
    }

    /// The JSON text of `requestObject` or `responseObject`.
    pub fn body(&self, key: &str) -> Text<'a> {
        text(self.event, key)
    }

    pub fn annotations(&self) -> &Object<'a> {
        self.annotations.get_or_init(|| self.member("annotations"))
    }

    pub fn annotation(&self, key: &str) -> Text<'a> {
        text(self.annotations(), key)
    }

    /// The sum of these latency annotations, or `None` if the event has none of them.
    pub fn latency(&self, parts: &[&str]) -> Option<Duration> {
        let is_wanted = |key: &str| key.strip_prefix(LATENCY_PREFIX).is_some_and(|part| parts.contains(&part));
        let wanted = self.annotations().members().filter(|(key, _)| is_wanted(key));
        wanted.filter_map(|(_, value)| Duration::parse(&value.text())).reduce(add)
    }

    /// The time spent on converting, serialising and writing the response. The server writes while
    /// it serialises, so its figure for serialising already includes the one for writing.
    pub fn response_latency(&self) -> Option<Duration> {
        let sending = self.latency(&["serialize-response-object"]).max(self.latency(&["response-write"]));
        sending.into_iter().chain(self.latency(&["transform-response-object"])).reduce(add)
    }

    fn user(&self) -> &Object<'a> {
        self.user.get_or_init(|| self.member("user"))
    }

    fn member(&self, key: &str) -> Object<'a> {
        self.event.object(key).unwrap_or_default()
    }

    fn time(&self, key: &str) -> Option<Micros> {
        Dated::parse(self.event.text(key)?.as_bytes())?.0.utc()
    }
}

impl Call for AuditEvent<'_> {
    fn logged_verb(&self) -> Option<&str> {
        self.verb.get_or_init(|| text(self.event, "verb")).as_deref()
    }

    fn uri(&self) -> Option<&str> {
        self.uri.get_or_init(|| text(self.event, "requestURI")).as_deref()
    }

    fn status(&self) -> Option<i64> {
        number(self.response_status("code")?.as_bytes())
    }

    fn start(&self) -> Option<Micros> {
        self.time("requestReceivedTimestamp").or_else(|| self.time("timestamp"))
    }

    /// A request that was only received has no duration yet, which is not the same as 0.
    fn duration(&self) -> Option<Duration> {
        let end = self.time("stageTimestamp").filter(|_| self.stage().as_deref() != Some(STAGES[0]))?;
        Some(Duration::from_micros(end - self.start()?))
    }

    fn client_ip(&self) -> Option<&str> {
        Some(split_address(self.source_ips()?.first()?).0)
    }

    fn user_agent(&self) -> Option<&str> {
        self.user_agent.get_or_init(|| text(self.event, "userAgent")).as_deref()
    }

    fn audit_id(&self) -> Option<&str> {
        self.audit_id.get_or_init(|| text(self.event, "auditID")).as_deref()
    }
}

/// The text of a member, or `None` if it is missing, empty or `null`.
fn text<'a>(object: &Object<'a>, key: &str) -> Text<'a> {
    object.get(key).filter(|value| !matches!(value, Value::Bare("null"))).map(Value::text).and_then(non_empty)
}

/// The items of a JSON array of strings.
fn list(value: Value<'_>) -> Option<Vec<Cow<'_, str>>> {
    /// A string that is borrowed unless it holds an escape.
    #[derive(Deserialize)]
    struct Item<'a>(#[serde(borrow)] Cow<'a, str>);

    let Value::Bare(array) = value else { return None };
    Some(serde_json::from_str::<Vec<Item<'_>>>(array).ok()?.into_iter().map(|Item(text)| text).collect())
}

/// Spells `ResponseComplete` as the matching word of `known`. Any other word is put in lower case.
fn in_snake_case(word: &str, known: &'static [&'static str]) -> Cow<'static, str> {
    let letters = || word.bytes().map(|byte| byte.to_ascii_lowercase());
    let found = known.iter().find(|known| known.bytes().filter(|&byte| byte != b'_').eq(letters()));
    found.map_or_else(|| word.to_ascii_lowercase().into(), |known| Cow::Borrowed(*known))
}

fn add(left: Duration, right: Duration) -> Duration {
    Duration(left.0.saturating_add(right.0))
}
