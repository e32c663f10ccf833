//! The annotations of an audit event that have columns of their own. One pass over them finds all.

use crate::klog::duration::Duration;
use crate::klog::json::Members;
use crate::klog::pairs::Value;

#[derive(Debug, Default)]
pub struct Annotations<'a> {
    pub decision: Option<Value<'a>>,
    pub decision_reason: Option<Value<'a>>,
    pub deprecated: Option<Value<'a>>,
    pub removed_release: Option<Value<'a>>,
    pub storage: Option<Duration>,
    pub webhooks: Option<Duration>,
    pub queue: Option<Duration>,
    pub auth: Option<Duration>,
    transforming: Option<Duration>,
    serialising: Option<Duration>,
    writing: Option<Duration>,
    /// What is noted of each call of a mutating webhook, which is JSON in a string.
    mutations: Vec<Value<'a>>,
}

impl<'a> Annotations<'a> {
    pub fn of(members: Members<'a>) -> Self {
        let mut all = Self::default();
        for (key, value) in members {
            let slot = match &*key {
                "authorization.k8s.io/decision" => &mut all.decision,
                "authorization.k8s.io/reason" => &mut all.decision_reason,
                "k8s.io/deprecated" => &mut all.deprecated,
                "k8s.io/removed-release" => &mut all.removed_release,
                other => {
                    all.add_other(other, value);
                    continue;
                }
            };
            slot.get_or_insert(value);
        }
        all
    }

    fn add_other(&mut self, key: &str, value: Value<'a>) {
        let sum = match key.strip_prefix("apiserver.latency.k8s.io/") {
            Some("etcd") => &mut self.storage,
            Some("mutating-webhook" | "validating-webhook") => &mut self.webhooks,
            Some("apf-queue-wait") => &mut self.queue,
            Some("authentication" | "authorization") => &mut self.auth,
            Some("transform-response-object") => &mut self.transforming,
            Some("serialize-response-object") => &mut self.serialising,
            Some("response-write") => &mut self.writing,
            _ => return self.mutations.extend(key.starts_with("mutation.webhook.admission.k8s.io/").then_some(value)),
        };
        *sum = add(*sum, Duration::parse(&value.text()));
    }

    /// The time spent on converting, serialising and writing the response. The server writes while
    /// it serialises, so its figure for serialising already includes the one for writing.
    pub fn response(&self) -> Option<Duration> {
        add(self.serialising.max(self.writing), self.transforming)
    }

    /// The last mutating webhook that changed the object, or else the last that was called.
    pub fn mutating_webhook(&self) -> Option<String> {
        let call = |call: &Value<'_>| {
            let call = call.text();
            let member = |name| Members::of(&call).get(name).map(|value| value.text().into_owned());
            Some((member("mutated").is_some_and(|it| it == "true"), member("webhook")?))
        };
        self.mutations.iter().filter_map(call).max_by_key(|(has_mutated, _)| *has_mutated).map(|(_, name)| name)
    }
}

fn add(left: Option<Duration>, right: Option<Duration>) -> Option<Duration> {
    left.into_iter().chain(right).reduce(|left, right| Duration(left.0.saturating_add(right.0)))
}
