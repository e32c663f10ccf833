//! Finds the names in URLs, in the API's paths, in etcd's keys and in the paths of files.

use super::keys::Rule;
use super::{Finder, What, is_token_byte};
use crate::klog::api::split_address;
use crate::redact::kind::Certainty::{Likely, Sure};
use crate::redact::kind::{Kind, REMOVED, Removal};
use crate::redact::vocabulary::{is_id, is_version};

/// The parameters of the API whose values name nothing.
#[rustfmt::skip]
const PLAIN_PARAMETERS: &[&str] = &[
    "allowWatchBookmarks", "dryRun", "exclude", "fieldValidation", "follow", "force", "gracePeriodSeconds",
    "includeObject", "includeUninitialized", "input", "insecureSkipTLSVerifyBackend", "limit", "limitBytes",
    "orphanDependents", "output", "error", "port", "ports", "pretty", "previous", "propagationPolicy",
    "resourceVersion", "resourceVersionMatch", "sendInitialEvents", "sinceSeconds", "sinceTime", "stderr", "stdin",
    "stdout", "stream", "tailLines", "timeout", "timeoutSeconds", "timestamps", "tty", "verbose", "watch", "hash",
];

impl<'a> Finder<'a> {
    /// Handles the path that starts at this slash, if one does.
    pub(super) fn slash(&mut self, at: usize) -> Option<usize> {
        let follows_word = self.text.as_bytes()[..at].last().is_some_and(|&last| is_token_byte(last) || last == b'/');
        let is_known = || ["/api/", "/apis/", "/registry/"].iter().any(|start| self.text[at..].starts_with(start));
        if !follows_word || is_known() {
            self.path(at);
        }
        None
    }

    /// The part of a URL after `://`. Returns where to go on, which is after any user and password.
    pub(super) fn url(&mut self, rest: &'a str) -> Option<usize> {
        let word = self.until(&rest[..rest.floor_char_boundary(512)], b" \t\n\"\\");
        let after_login = self.until(word, b"/?,").rsplit('@').next()?;
        let authority = self.until(after_login, b"#;)}<>'|");
        let host = split_address(authority.trim_end_matches([':', '.', ']'])).0;
        if is_id(host) {
            // `containerd://ID`.
            self.note(host, What::Name(Kind::Id, Sure));
        } else if !authority.starts_with('[') && host.bytes().all(is_token_byte) {
            self.name(host, Kind::Host, Likely);
        }
        if self.after(authority).starts_with('/') {
            self.path(self.range(authority).end);
        }
        Some(self.range(authority).start)
    }

    pub(super) fn path(&mut self, at: usize) {
        if at < self.path_end {
            return;
        }
        let path = self.until(&self.text[at..], b" \t\n\"'\\?#,;()[]{}<>|\0").trim_end_matches([':', '.']);
        self.path_end = at + path.len();
        let segments: Vec<_> = path.split('/').filter(|segment| !segment.is_empty()).collect();
        let api = segments.windows(2).position(|pair| pair[0] == "apis" || pair == ["api", "v1"]);
        let is_source = path.contains(".go:") || path.ends_with(".go") || self.after(path).starts_with('(');
        match (api, &segments[..]) {
            _ if is_source => {}
            (_, ["registry", ..]) => self.storage_key(path, false),
            (Some(start), _) => {
                self.segments(&segments[..start]);
                self.api_path(&segments[start..]);
            }
            (None, ["containerLogs" | "exec" | "attach" | "portForward", namespace, rest @ ..]) => {
                self.name(namespace, Kind::Namespace, Likely);
                rest.iter().for_each(|name| self.name(name, Kind::Object, Likely));
            }
            _ => self.segments(&segments),
        }
    }

    /// `apis/GROUP/VERSION/namespaces/NAMESPACE/RESOURCE/NAME/SUBRESOURCE`.
    fn api_path(&mut self, segments: &[&'a str]) {
        let rest = match segments {
            ["apis", group, rest @ ..] => {
                self.name(group, Kind::ApiGroup, Likely);
                rest
            }
            _ => &segments[1..],
        };
        let rest = match rest {
            [version, "watch", rest @ ..] | [version, rest @ ..] if is_version(version) => rest,
            _ => return self.segments(rest),
        };
        let rest = match rest {
            ["namespaces", namespace, rest @ ..] => {
                self.name(namespace, Kind::Namespace, Sure);
                rest
            }
            _ => rest,
        };
        let [resource, rest @ ..] = rest else { return };
        self.name(resource, Kind::Resource, Likely);
        if let [name, rest @ ..] = rest {
            self.name(name, kind_in(resource), Sure);
            self.segments(rest);
        }
    }

    /// `/registry/GROUP/RESOURCE/NAMESPACE/NAME`, of which any part but the resource may be missing.
    pub(super) fn storage_key(&mut self, key: &'a str, is_range_end: bool) {
        self.path_end = self.path_end.max(self.range(key).end);
        let key = key.split(['\0', '\\', ' ']).next().unwrap_or(key);
        let prefix = key.strip_suffix(if is_range_end { '0' } else { '/' });
        if let Some(prefix) = prefix {
            self.note(&key[prefix.len()..], What::Kept);
        }
        let segments: Vec<_> = prefix.unwrap_or(key).split('/').filter(|segment| !segment.is_empty()).collect();
        let mut rest = match &segments[..] {
            ["registry" | "kubernetes.io" | "openshift.io", rest @ ..] => rest,
            all => all,
        };
        if let [group, more @ ..] = rest
            && group.contains('.')
        {
            self.name(group, Kind::ApiGroup, Likely);
            rest = more;
        }
        let (resource, names) = match rest {
            [resource @ "services", "specs" | "endpoints", names @ ..] | [resource, names @ ..] => (*resource, names),
            [] => return,
        };
        self.name(resource, Kind::Resource, Likely);
        match names {
            [] => {}
            [namespace] if prefix.is_some() => self.name(namespace, Kind::Namespace, Likely),
            [name] => self.name(name, kind_in(resource), Likely),
            [earlier @ .., namespace, name] => {
                self.segments(earlier);
                self.name(namespace, Kind::Namespace, if prefix.is_some() { Likely } else { Sure });
                self.name(name, kind_in(resource), if prefix.is_some() { Likely } else { Sure });
            }
        }
    }

    /// The segments of a path whose form is not known.
    pub(super) fn segments(&mut self, segments: &[&'a str]) {
        let mut parent = "";
        for &segment in segments {
            let parts: Vec<_> = segment.splitn(3, '_').collect();
            match (parent, &parts[..]) {
                ("pods", [namespace, pod, _]) | ("containers", [pod, namespace, _]) => {
                    self.name(namespace, Kind::Namespace, Sure);
                    self.name(pod, Kind::Object, Sure);
                }
                ("pods", _) if is_id(segment) => self.note(segment, What::Name(Kind::Id, Sure)),
                ("namespaces", _) => self.name(segment, Kind::Namespace, Likely),
                ("home" | "Users", _) => self.name(segment, Kind::User, Likely),
                _ if is_cloud_scope(parent) => self.name(segment, Kind::Cloud, Likely),
                _ => {}
            }
            parent = segment;
        }
    }

    /// The whole text is the path of a log.
    pub(super) fn file_path(&mut self) {
        self.segments(&self.text.split('/').collect::<Vec<_>>());
        self.addresses(self.text);
        self.unknown_parts(self.text);
    }

    /// Handles the query that starts at this question mark, and returns its end.
    pub(super) fn query(&mut self, at: usize) -> Option<usize> {
        let name = super::leading(&self.text[at + 1..], 64, is_token_byte);
        if name.is_empty() || !self.after(name).starts_with(['=', '&']) {
            return None;
        }
        let query = self.until(&self.text[at + 1..], b" \t\n\"\\").trim_end_matches([':', ',']);
        let mut rest = query;
        while !rest.is_empty() {
            let parameter = self.until(rest, b"&");
            self.parameter(parameter);
            rest = rest.get(parameter.len() + 1..).unwrap_or_default();
        }
        Some(self.range(query).end)
    }

    fn parameter(&mut self, parameter: &'a str) {
        let (name, value) = parameter.split_once('=').unwrap_or((parameter, &parameter[..0]));
        match Rule::of_key(name) {
            _ if value.is_empty() || name == "command" => {}
            Rule::Id if is_id(value) => self.note(value, What::Kept),
            _ if PLAIN_PARAMETERS.contains(&name) => {}
            Rule::Name(kind, certainty) => self.name(value, kind, certainty),
            Rule::Selector => self.selector(value),
            _ => self.note(value, What::Removed(Removal::Unknown, REMOVED)),
        }
        // An address may stand in any value that is kept.
        if value.contains('.') && !value.contains('?') {
            self.scan(value);
        }
    }

    /// `text` up to the first of `ends`. One that is percent-encoded is data, unless the separator
    /// that leads to `text` is encoded too.
    fn until(&self, text: &'a str, ends: &[u8]) -> &'a str {
        let start = self.range(text).start;
        let opener = if text.starts_with('/') { start } else { start.saturating_sub(1) };
        let is_end = |(at, byte): (usize, u8)| {
            !byte.is_ascii_alphanumeric()
                && ends.contains(&byte)
                && self.decoded.is_percent_encoded(start + at) <= self.decoded.is_percent_encoded(opener)
        };
        &text[..text.bytes().enumerate().position(is_end).unwrap_or(text.len())]
    }
}

fn kind_in(resource: &str) -> Kind {
    match resource {
        "namespaces" => Kind::Namespace,
        "nodes" | "minions" | "csinodes" => Kind::Node,
        "services" => Kind::Service,
        "serviceaccounts" => Kind::ServiceAccount,
        "users" => Kind::User,
        "groups" => Kind::Group,
        _ => Kind::Object,
    }
}

/// Whether the next segment of a cloud's path names an account or something in one.
fn is_cloud_scope(segment: &str) -> bool {
    const SCOPES: [&str; 6] = ["subscriptions", "resourceGroups", "managedClusters", "projects", "clusters", "tenants"];
    SCOPES.iter().any(|scope| scope.eq_ignore_ascii_case(segment))
}
