//! What a request to the Kubernetes API is about, in the same words for every source.

use std::borrow::Cow;

use super::text::non_empty;

/// The object or collection that a path names.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Target<'a> {
    pub api_group: Option<&'a str>,
    pub namespace: Option<&'a str>,
    pub resource: Option<&'a str>,
    pub name: Option<&'a str>,
    pub subresource: Option<&'a str>,
    /// The old `/api/v1/watch/pods` spelling.
    watch: bool,
}

impl<'a> Target<'a> {
    /// Reads `/apis/GROUP/VERSION/namespaces/NAMESPACE/RESOURCE/NAME/SUBRESOURCE` as the API
    /// server does. Any other path names nothing.
    pub fn of_path(path: &'a str) -> Self {
        let mut parts = path.split('/').filter(|part| !part.is_empty()).peekable();
        let api_group = match parts.next() {
            Some("api") => None,
            Some("apis") => parts.next(),
            _ => return Self::default(),
        };
        let _version = parts.next();
        let watch = parts.next_if_eq(&"watch").is_some();
        let mut target = Self { api_group, watch, resource: parts.next(), name: parts.next(), ..Self::default() };
        if target.resource == Some("namespaces") {
            target.namespace = target.name;
            if let Some(resource) = parts.next_if(|part| !matches!(*part, "status" | "finalize")) {
                (target.resource, target.name) = (Some(resource), parts.next());
            }
        }
        Self { subresource: parts.next(), ..target }
    }

    /// The one word for a logged verb or method, given the query string.
    pub fn verb<'v>(&self, logged: &'v str, query: Option<&str>) -> Cow<'v, str> {
        let watches = |pair: &str| pair.strip_prefix("watch=").is_some_and(|value| !matches!(value, "false" | "0"));
        let connects = matches!(self.subresource, Some("exec" | "attach" | "portforward" | "proxy" | "log"));
        match &*common_verb(logged) {
            "GET" | "POST" if connects => "CONNECT".into(),
            "GET" if self.resource.is_none() => "GET".into(),
            "GET" if self.watch || query.is_some_and(|query| query.split('&').any(watches)) => "WATCH".into(),
            "GET" if self.name.is_none() => "LIST".into(),
            _ => common_verb(logged),
        }
    }
}

/// The verbs of the audit log and the names of traces, as the request log spells them.
pub fn common_verb(logged: &str) -> Cow<'_, str> {
    match logged {
        "get" | "Get" => "GET".into(),
        "list" | "List" => "LIST".into(),
        "watch" | "WatchList" => "WATCH".into(),
        "create" | "Create" => "POST".into(),
        "update" | "Update" => "PUT".into(),
        "patch" | "Patch" => "PATCH".into(),
        "delete" | "Delete" | "deletecollection" | "DELETECOLLECTION" => "DELETE".into(),
        _ if logged.bytes().any(|byte| byte.is_ascii_lowercase()) => logged.to_ascii_uppercase().into(),
        _ => logged.into(),
    }
}

/// The path and the query of a request URI.
pub fn split_uri(uri: &str) -> (&str, Option<&str>) {
    uri.split_once('?').map_or((uri, None), |(path, query)| (path, non_empty(query)))
}

/// A user agent up to its first `/`.
pub fn agent(user_agent: &str) -> Option<&str> {
    user_agent.split('/').next().and_then(non_empty)
}

/// The host and the port of `192.0.2.7:443` or `[::1]:443`.
pub fn split_address(address: &str) -> (&str, Option<&str>) {
    match address.rsplit_once(':') {
        Some((host, port)) if host.ends_with(']') || !host.contains(':') => (host.trim_matches(['[', ']']), Some(port)),
        _ => (address, None),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn paths_are_read_as_the_server_reads_them() {
        for (path, expected) in [
            ("/api/v1/pods", [None, Some("pods"), None, None]),
            ("/api/v1/namespaces/shop", [Some("shop"), Some("namespaces"), Some("shop"), None]),
            ("/api/v1/namespaces/shop/finalize", [Some("shop"), Some("namespaces"), Some("shop"), Some("finalize")]),
            (
                "/apis/apps/v1/namespaces/shop/deployments/web/scale",
                [Some("shop"), Some("deployments"), Some("web"), Some("scale")],
            ),
            ("/apis/apps/v1", [None; 4]),
            ("/readyz", [None; 4]),
        ] {
            let target = Target::of_path(path);
            assert_eq!([target.namespace, target.resource, target.name, target.subresource], expected, "{path}");
        }
    }

    #[test]
    fn a_get_is_told_from_a_list_and_a_watch() {
        let verb = |path, query| Target::of_path(path).verb("GET", query);
        assert_eq!(verb("/api/v1/nodes/a", None), "GET");
        assert_eq!(verb("/api/v1/nodes", Some("limit=5")), "LIST");
        assert_eq!(verb("/api/v1/nodes", Some("limit=5&watch=true")), "WATCH");
        assert_eq!(verb("/healthz", None), "GET");
    }
}
