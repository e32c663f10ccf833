//! What a request to the Kubernetes API is about, in the same words for every source.

use std::borrow::Cow;

use percent_encoding::percent_decode_str;

use super::text::{find_either_near, find_near, non_empty, split_near};

/// The values of `verb`, which are those of the API server's request log and metrics.
pub const VERBS: &[&str] =
    &["GET", "LIST", "WATCH", "POST", "PUT", "PATCH", "DELETE", "CONNECT", "HEAD", "OPTIONS", "APPLY"];

/// The values of `verb` in an audit log, which records a server-side apply as a patch.
pub const AUDIT_VERBS: &[&str] = VERBS.split_at(VERBS.len() - 1).0;

/// The values of `verb` that change an object.
pub const WRITE_VERBS: &[&str] = &["POST", "PUT", "PATCH", "APPLY", "DELETE"];

/// Kubernetes' own verbs. The last four are HTTP methods, used for paths that name no resource.
#[rustfmt::skip]
pub const API_VERBS: &[&str] = &[
    "get", "list", "watch", "create", "update", "patch", "delete", "deletecollection", "post", "put", "head", "options",
];

/// The object or collection that a path names.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Target<'a> {
    pub api_group: Option<&'a str>,
    pub api_version: Option<&'a str>,
    pub namespace: Option<&'a str>,
    pub resource: Option<&'a str>,
    pub name: Option<&'a str>,
    pub subresource: Option<&'a str>,
    /// Whether the path has the old spelling of a watch, `/api/v1/watch/pods`.
    watch: bool,
}

impl<'a> Target<'a> {
    /// Reads `/apis/GROUP/VERSION/namespaces/NAMESPACE/RESOURCE/NAME/SUBRESOURCE` as the API
    /// server does. For any other path, every field is `None`.
    pub fn of_path(path: &'a str) -> Self {
        let mut parts = segments(path, b'/').peekable();
        let api_group = match parts.next() {
            Some("api") => None,
            Some("apis") => parts.next(),
            _ => return Self::default(),
        };
        let api_version = parts.next();
        let watch = parts.next_if_eq(&"watch").is_some();
        let mut target =
            Self { api_group, api_version, watch, resource: parts.next(), name: parts.next(), ..Self::default() };
        if target.resource == Some("namespaces") {
            target.namespace = target.name;
            if let Some(resource) = parts.next_if(|part| !matches!(*part, "status" | "finalize")) {
                (target.resource, target.name) = (Some(resource), parts.next());
            }
        }
        Self { subresource: parts.next(), ..target }
    }

    /// The request's `verb`, from the verb or method that was logged and the query string.
    pub fn verb<'v>(&self, logged: &'v str, query: Option<&str>) -> Cow<'v, str> {
        let is_watch = || {
            let is_true = |value: Cow<'_, str>| value != "0" && !value.eq_ignore_ascii_case("false");
            self.watch || parameters(query, "watch").next().is_some_and(is_true)
        };
        let verb = common_verb(logged);
        match (&*verb, self.subresource) {
            (_, Some("exec" | "attach" | "portforward" | "proxy")) | ("GET", Some("log")) => "CONNECT".into(),
            ("GET", _) if self.resource.is_none() => verb,
            ("GET", _) if is_watch() => "WATCH".into(),
            ("GET", _) if self.name.is_none() => "LIST".into(),
            _ => verb,
        }
    }

    /// Kubernetes' own verb for a request with this `verb`. It is `None` for most `CONNECT`
    /// requests, where it depends on an HTTP method that the request log leaves out.
    pub fn api_verb(&self, verb: &str) -> Option<&'static str> {
        Some(match verb {
            "PATCH" | "APPLY" => "patch",
            _ if self.resource.is_none() => API_VERBS.iter().find(|known| known.eq_ignore_ascii_case(verb))?,
            "GET" | "HEAD" => "get",
            "CONNECT" if self.subresource == Some("log") => "get",
            "LIST" => "list",
            "WATCH" => "watch",
            "POST" => "create",
            "PUT" => "update",
            "DELETE" if self.name.is_none() => "deletecollection",
            "DELETE" => "delete",
            _ => return None,
        })
    }
}

/// The parts of a path or a query that are not empty. They are too short for `str::split` to be as fast.
#[inline]
fn segments(mut text: &str, separator: u8) -> impl Iterator<Item = &str> {
    std::iter::from_fn(
        #[inline(always)]
        move || {
            text = &text[text.bytes().position(|byte| byte != separator)?..];
            let segment;
            (segment, text) = split_near(text, separator).unwrap_or((text, ""));
            Some(segment)
        },
    )
}

/// Undoes the percent-encoding of a part of a URI.
pub fn decode(text: &str) -> Cow<'_, str> {
    if find_near(b'%', text.as_bytes()).is_none() { text.into() } else { percent_decode_str(text).decode_utf8_lossy() }
}

/// The decoded values that a query string gives for `name`, in order.
pub fn parameters<'q>(query: Option<&'q str>, name: &str) -> impl Iterator<Item = Cow<'q, str>> {
    let may_be_wanted = move |pair: &&str| {
        let key = split_near(pair, b'=').map_or(*pair, |(key, _)| key);
        key == name || find_either_near(b'%', b'+', key.as_bytes()).is_some()
    };
    let pairs = segments(query.unwrap_or_default(), b'&').filter(may_be_wanted);
    let decoded = pairs.flat_map(|pair| form_urlencoded::parse(pair.as_bytes()));
    decoded.filter(move |(key, _)| key == name).map(|(_, value)| value)
}

/// The one object that a list or a watch selects with `fieldSelector=metadata.name=NAME`.
pub fn selected_name(query: Option<&str>) -> Option<String> {
    let selector = parameters(query, "fieldSelector").next()?;
    let name = selector.split(',').find_map(|term| term.strip_prefix("metadata.name="))?;
    non_empty(name.trim_start_matches('=')).map(str::to_owned)
}

/// Whether a cluster makes such writes by itself all day: to a lease, a status, an Event, a token or a review.
pub fn is_routine_write(resource: &str, subresource: Option<&str>) -> bool {
    matches!(resource, "leases" | "events" | "tokenreviews" | "selfsubjectreviews" | "selfsubjectrulesreviews")
        || resource.ends_with("accessreviews")
        || matches!(subresource, Some("status" | "token"))
}

/// Translates an audit event's verb, or the name of a trace, to the request log's spelling.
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
    split_near(uri, b'?').map_or((uri, None), |(path, query)| (path, non_empty(query)))
}

/// A user agent up to its first `/`.
pub fn agent(user_agent: &str) -> Option<&str> {
    non_empty(split_near(user_agent, b'/').map_or(user_agent, |(agent, _)| agent))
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

    #[test]
    fn a_selector_names_an_object_only_by_equality() {
        let name = |selector| selected_name(Some(&format!("limit=5&fieldSelector={selector}")));
        assert_eq!(name("metadata.name%3Da%3Ab").as_deref(), Some("a:b"));
        assert_eq!(name("type%3Dx%2Cmetadata.name%3D%3Da").as_deref(), Some("a"));
        assert_eq!(name("metadata.name%21%3Da"), None);
        assert_eq!(name("involvedObject.name%3Da"), None);
    }
}
