//! An event of the audit log. Each field is decoded only when a column asks for it.

use std::borrow::Cow;
use std::cell::OnceCell;

use super::annotations::Annotations;
use super::audit_fields::{Field, Fields};
use super::request::Call;
use crate::klog::api::{Target, split_address, split_uri};
use crate::klog::duration::Duration;
use crate::klog::json::{self, DepthCheck, Members};
use crate::klog::pairs::Value;
use crate::klog::record::Record;
use crate::klog::text::{find_either_near, non_empty, number};
use crate::klog::time::{Dated, Micros};

/// The stages of a request, in the order in which they are logged.
pub const STAGES: &[&str] = &["request_received", "response_started", "response_complete", "panic"];
pub const LEVELS: &[&str] = &["metadata", "request", "request_response"];

/// Go refuses to send a status of more digits.
pub const STATUS_MAX: i64 = 999;

type Text<'a> = Option<Cow<'a, str>>;

#[derive(Debug)]
pub struct AuditEvent<'a> {
    depth_check: &'a DepthCheck,
    fields: Fields<'a>,
    verb: OnceCell<Text<'a>>,
    uri: OnceCell<Text<'a>>,
    target: OnceCell<Option<Target<'a>>>,
    user_agent: OnceCell<Text<'a>>,
    audit_id: OnceCell<Text<'a>>,
    address: OnceCell<Text<'a>>,
    start: OnceCell<Option<Micros>>,
    annotations: OnceCell<Annotations<'a>>,
}

impl<'a> AuditEvent<'a> {
    /// Calls `visit` with the event that `record` is, if it is one. The event is too large to return cheaply.
    #[inline]
    pub fn with<T>(record: &'a Record<'_>, visit: impl FnOnce(&Self) -> T) -> Option<T> {
        let event = Self {
            depth_check: record.depth_check(),
            fields: Fields::of(record.json()?),
            verb: OnceCell::new(),
            uri: OnceCell::new(),
            target: OnceCell::new(),
            user_agent: OnceCell::new(),
            audit_id: OnceCell::new(),
            address: OnceCell::new(),
            start: OnceCell::new(),
            annotations: OnceCell::new(),
        };
        event.fields.is_event().then(|| visit(&event))
    }

    pub fn stage(&self) -> Text<'a> {
        self.text(Field::Stage).map(|stage| in_snake_case(&stage, STAGES))
    }

    pub fn level(&self) -> Text<'a> {
        self.text(Field::Level).map(|level| in_snake_case(&level, LEVELS))
    }

    pub fn username(&self) -> Text<'a> {
        text(self.within(Field::User).get("username"))
    }

    pub fn groups(&self) -> Option<Vec<Cow<'a, str>>> {
        list(self.within(Field::User).get("groups")?)
    }

    /// Calls `visit` with each extra of the user. Several values are joined by commas.
    pub fn each_extra(&self, mut visit: impl FnMut(&str, &str)) {
        for (key, value) in Members::within(self.within(Field::User).get("extra")) {
            visit(&key, &list(value).map_or_else(|| value.text(), |values| values.join(",").into()));
        }
    }

    pub fn impersonated_user(&self) -> Text<'a> {
        text(self.within(Field::ImpersonatedUser).get("username"))
    }

    pub fn source_ips(&self) -> Option<Vec<Cow<'a, str>>> {
        list(self.fields.get(Field::SourceIps)?)
    }

    /// The name in the URI, or else the one that a create gave in its body.
    pub fn name(&self) -> Text<'_> {
        self.object_name().or_else(|| text(self.within(Field::ObjectRef).get("name")))
    }

    /// A field of the response's status, such as `reason`.
    #[inline(always)]
    pub fn response_status(&self, key: &str) -> Text<'a> {
        text(self.within(Field::ResponseStatus).get(key))
    }

    /// A delete can ask for a dry run in its body as well as in its query.
    pub fn changed_nothing(&self) -> bool {
        let in_body = || list(self.within(Field::RequestObject).get("dryRun")?);
        let is_delete = self.logged_verb().is_some_and(|verb| verb.starts_with("delete"));
        self.is_dry_run() || is_delete && in_body().is_some_and(|modes| !modes.is_empty())
    }

    /// The JSON text of the request's or the response's body, unless it nests deeper than the limit.
    pub fn body(&self, field: Field) -> Text<'a> {
        text(self.fields.get(field).filter(|body| self.depth_check.passes(*body)))
    }

    pub fn all_annotations(&self) -> Members<'a> {
        self.within(Field::Annotations)
    }

    pub fn annotations(&self) -> &Annotations<'a> {
        self.annotations.get_or_init(|| Annotations::of(self.all_annotations()))
    }

    pub fn mutating_webhook(&self) -> Option<String> {
        self.logged_verb().filter(|verb| !matches!(*verb, "get" | "list" | "watch"))?;
        self.annotations().mutating_webhook()
    }

    #[inline]
    fn text(&self, field: Field) -> Text<'a> {
        text(self.fields.get(field))
    }

    #[inline]
    fn within(&self, field: Field) -> Members<'a> {
        Members::within(self.fields.get(field))
    }

    fn time(&self, field: Field) -> Option<Micros> {
        Dated::parse(self.text(field)?.as_bytes())?.0.utc()
    }

    /// The path, if it has no escape. A query often has some, which then need not be decoded.
    fn unescaped_path(&self) -> Option<&'a str> {
        let Value::JsonString(quoted) = self.fields.get(Field::RequestUri)? else { return None };
        let uri = non_empty(&quoted[1..quoted.len() - 1])?;
        match find_either_near(b'?', b'\\', uri.as_bytes()) {
            Some(end) => (uri.as_bytes()[end] == b'?').then(|| &uri[..end]),
            None => Some(uri),
        }
    }
}

impl Call for AuditEvent<'_> {
    fn logged_verb(&self) -> Option<&str> {
        self.verb.get_or_init(|| self.text(Field::Verb)).as_deref()
    }

    fn uri(&self) -> Option<&str> {
        self.uri.get_or_init(|| self.text(Field::RequestUri)).as_deref()
    }

    fn url(&self) -> Option<&str> {
        self.unescaped_path().or_else(|| Some(split_uri(self.uri()?).0))
    }

    fn target(&self) -> Target<'_> {
        let unescaped = self.target.get_or_init(|| self.unescaped_path().map(Target::of_path));
        unescaped.or_else(|| self.url().map(Target::of_path)).unwrap_or_default()
    }

    fn status(&self) -> Option<i64> {
        number(self.within(Field::ResponseStatus).get("code")?.text().as_bytes()).filter(|&code| code <= STATUS_MAX)
    }

    fn start(&self) -> Option<Micros> {
        *self.start.get_or_init(|| self.time(Field::RequestReceivedTimestamp).or_else(|| self.time(Field::Timestamp)))
    }

    /// A request that was only received has no duration yet, which is not the same as 0.
    fn duration(&self) -> Option<Duration> {
        let end = self.time(Field::StageTimestamp).filter(|_| self.stage().as_deref() != Some(STAGES[0]))?;
        Some(Duration::from_micros(end - self.start()?))
    }

    fn client_ip(&self) -> Option<&str> {
        let first = || text(json::items(self.fields.get(Field::SourceIps)?)?.next());
        Some(split_address(self.address.get_or_init(first).as_deref()?).0)
    }

    fn user_agent(&self) -> Option<&str> {
        self.user_agent.get_or_init(|| self.text(Field::UserAgent)).as_deref()
    }

    fn audit_id(&self) -> Option<&str> {
        self.audit_id.get_or_init(|| self.text(Field::AuditId)).as_deref()
    }
}

/// The text of a value, or `None` if it is missing, empty or `null`.
#[inline]
pub fn text(value: Option<Value<'_>>) -> Text<'_> {
    value.filter(|value| !matches!(value, Value::Bare("null"))).map(Value::text).and_then(non_empty)
}

/// The items of a JSON array of strings.
fn list(value: Value<'_>) -> Option<Vec<Cow<'_, str>>> {
    json::items(value)?.map(|item| matches!(item, Value::JsonString(_)).then(|| item.text())).collect()
}

/// Spells `ResponseComplete` as the matching word of `known`. Any other word is put in lower case.
fn in_snake_case(word: &str, known: &'static [&'static str]) -> Cow<'static, str> {
    match word {
        "RequestReceived" => return STAGES[0].into(),
        "ResponseStarted" => return STAGES[1].into(),
        "ResponseComplete" => return STAGES[2].into(),
        _ => {}
    }
    let letters = || word.bytes().map(|byte| byte.to_ascii_lowercase());
    let is_spelling = |known: &&&str| known.bytes().filter(|&byte| byte != b'_').eq(letters());
    let found = known.iter().find(is_spelling);
    found.map_or_else(|| word.to_ascii_lowercase().into(), |known| Cow::Borrowed(*known))
}
