//! What a trace is about, in the same words for every release.
//!
//! From 1.29 a request's header names everything. Before, the rest is taken from the URL, the
//! storage key, the Go type and the trace's name.

use std::borrow::Cow;
use std::cell::OnceCell;

use super::Trace;
use crate::klog::api::{Target, common_verb, split_uri};
use crate::klog::text::{between, find_near, non_empty};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Request,
    Storage,
    Webhook,
    Other,
}

impl Kind {
    pub const NAMES: &[&str] = &["request", "storage", "webhook", "other"];

    /// The kind of a trace or a span with this name.
    pub fn of(name: &str) -> Self {
        let (first, rest) = name.split_at(find_near(b' ', name.as_bytes()).unwrap_or(name.len()));
        let second = rest.trim_ascii_start();
        if matches!(first, "Get" | "List" | "Create" | "Update" | "Patch" | "Delete" | "WatchList")
            && (second.is_empty() || second.starts_with('/'))
        {
            Self::Request
        } else if second.starts_with("etcd3") || first.starts_with("cacher") {
            Self::Storage
        } else if name.ends_with("webhook") && name != "Call Audit Events webhook" {
            Self::Webhook
        } else {
            Self::Other
        }
    }
}

/// The header fields that have columns. An empty one is `None`.
#[derive(Clone, Debug, Default)]
pub struct Subject<'a> {
    name: &'a str,
    verb: Option<&'a str>,
    resource: Option<&'a str>,
    subresource: Option<&'a str>,
    api_group: Option<&'a str>,
    namespace: Option<&'a str>,
    object_name: Option<&'a str>,
    url: Option<&'a str>,
    key: Option<&'a str>,
    go_type: Option<&'a str>,
    target: OnceCell<Target<'a>>,
    pub client_ip: Option<&'a str>,
    pub user_agent: Option<&'a str>,
    pub audit_id: Option<&'a str>,
}

impl<'a> Subject<'a> {
    pub fn of(trace: &Trace<'a>) -> Self {
        let mut subject = Self { name: trace.name, ..Self::default() };
        for (key, value) in trace.fields() {
            let slot = match key {
                "verb" => &mut subject.verb,
                "resource" => &mut subject.resource,
                "subresource" => &mut subject.subresource,
                "api-group" | "group" => &mut subject.api_group,
                "namespace" => &mut subject.namespace,
                "name" => &mut subject.object_name,
                "url" => &mut subject.url,
                "key" => &mut subject.key,
                "type" => &mut subject.go_type,
                "client" => &mut subject.client_ip,
                "user-agent" => &mut subject.user_agent,
                "audit-id" => &mut subject.audit_id,
                _ => continue,
            };
            *slot = non_empty(value);
        }
        subject
    }

    pub fn kind(&self) -> Kind {
        Kind::of(self.name)
    }

    /// Only a request has a verb, so that counting by verb does not count its storage call as well.
    pub fn verb(&self) -> Option<Cow<'a, str>> {
        let named = || self.name.split(' ').next().filter(|_| self.kind() == Kind::Request);
        let logged = self.verb.or_else(named)?;
        Some(if self.url().is_some() { self.target().verb(logged, None) } else { common_verb(logged) })
    }

    pub fn url(&self) -> Option<&'a str> {
        let named = || self.name.split_once(' ').filter(|_| self.kind() == Kind::Request).map(|(_, path)| path);
        self.url.or_else(named).map(|uri| split_uri(uri).0)
    }

    pub fn resource(&self) -> Option<Cow<'a, str>> {
        let logged = self.qualified_resource().map(|(resource, _)| resource);
        logged.or_else(|| self.target().resource).map(Cow::Borrowed).or_else(|| self.resource_of_type())
    }

    pub fn api_group(&self) -> Option<&'a str> {
        self.api_group.or_else(|| self.qualified_resource()?.1).or_else(|| self.target().api_group)
    }

    pub fn subresource(&self) -> Option<&'a str> {
        self.subresource.or_else(|| self.target().subresource)
    }

    pub fn namespace(&self) -> Option<&'a str> {
        self.namespace.or_else(|| self.target().namespace)
    }

    /// A reflector's or an audit backend's `name` is not an object's.
    pub fn object_name(&self) -> Option<&'a str> {
        self.object_name.filter(|_| self.kind() == Kind::Request).or_else(|| self.target().name)
    }

    /// The resource and group of `leases`, `leases.coordination.k8s.io` or `apps/v1, Resource=deployments`.
    fn qualified_resource(&self) -> Option<(&'a str, Option<&'a str>)> {
        let text = self.resource.or(self.go_type.filter(|name| !name.starts_with('*')))?;
        Some(match (memchr::memchr2(b'.', b'=', text.as_bytes()), text) {
            (None, resource) => (resource, None),
            (Some(dot), _) => match text.split_once(", Resource=") {
                Some((version, resource)) => (resource, version.split('/').next().and_then(non_empty)),
                None => (&text[..dot], non_empty(&text[dot + 1..])),
            },
        })
    }

    fn target(&self) -> Target<'a> {
        *self.target.get_or_init(|| match self.url() {
            Some(path) => Target::of_path(path),
            None => self
                .key
                .or_else(|| between(self.name, "key=", ","))
                .map(|key| self.target_of_key(key))
                .unwrap_or_default(),
        })
    }

    /// `/leases/shop/lock`, or `/example.com/widgets/shop/a` for a custom resource.
    fn target_of_key(&self, key: &'a str) -> Target<'a> {
        let mut parts = key.split('/').filter(|part| !part.is_empty()).peekable();
        parts.next_if_eq(&"registry");
        let mut target = Target::default();
        target.api_group = parts.next_if(|part| part.contains('.'));
        target.resource = match parts.next() {
            Some("minions") => Some("nodes"),
            Some("controllers") => Some("replicationcontrollers"),
            Some("ingress") => Some("ingresses"),
            Some("services") if parts.next() == Some("endpoints") => Some("endpoints"),
            resource => resource,
        };
        (target.namespace, target.name) = match (parts.next(), parts.next()) {
            (only, None) if !self.name.starts_with("List") || self.name.contains("=false") => (None, only),
            both => both,
        };
        target
    }

    /// `*coordination.Lease` is `leases`. A custom resource's type does not say which it is.
    fn resource_of_type(&self) -> Option<Cow<'a, str>> {
        let go_type = self.go_type.or_else(|| self.name.find('*').map(|star| &self.name[star..]))?;
        let kind = go_type.split(':').next()?.rsplit_once('.')?.1.to_ascii_lowercase();
        let plural = match kind.strip_suffix('y') {
            _ if self.kind() != Kind::Storage || kind == "unstructured" => return None,
            _ if kind == "endpoints" => kind,
            Some(stem) if !stem.ends_with(['a', 'e', 'o']) => format!("{stem}ies"),
            _ if kind.ends_with('s') => format!("{kind}es"),
            _ => format!("{kind}s"),
        };
        Some(plural.into())
    }
}
