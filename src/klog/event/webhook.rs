//! A failed call of an admission webhook.
//!
//! ```text
//! Failed calling webhook, failing open HOOK: failed calling webhook "HOOK": failed to call webhook:
//!     Post "https://SERVICE.NAMESPACE.svc:443/path?timeout=10s": dial tcp 10.96.0.7:443: connect: connection refused
//! ```
//!
//! A call that fails open is logged again as an error, without the first words. That twin is read
//! only in a log from which the warnings were filtered out, so each call counts once.

use std::borrow::Cow;
use std::net::IpAddr;

use crate::klog::api::{split_address, split_uri};
use crate::klog::header::Severity;
use crate::klog::midline;
use crate::klog::record::Record;
use crate::klog::text::{between, contains, number};

pub const MARKERS: &[&str] = &[" calling webhook"];

/// The first match in the error names the reason.
const REASONS: [(&str, &str); 16] = [
    ("dial tcp: lookup ", "dns"),
    ("connection refused", "connection_refused"),
    ("no endpoints available", "no_endpoints"),
    ("\" not found", "service_not_found"),
    ("no such host", "dns"),
    ("deadline exceeded", "timeout"),
    ("timeout exceeded", "timeout"),
    ("Timeout exceeded", "timeout"),
    ("i/o timeout", "timeout"),
    ("handshake timeout", "timeout"),
    ("x509:", "tls"),
    ("tls:", "tls"),
    ("no route to host", "unreachable"),
    ("network is unreachable", "unreachable"),
    ("context canceled", "canceled"),
    ("invalid webhook response", "invalid_response"),
];

#[derive(Debug)]
pub struct WebhookFailure<'a> {
    pub webhook: &'a str,
    pub policy: &'static str,
    pub error: &'a str,
}

impl<'a> WebhookFailure<'a> {
    pub fn of(record: &'a Record<'_>) -> Option<Self> {
        let body = record.body();
        // From 1.28 this replaces the warning of a call that would have failed open.
        let canceled = ["Context canceled when calling webhook ", "Context Canceled when calling webhook "];
        if let Some(webhook) = canceled.iter().find_map(|start| body.strip_prefix(start)) {
            return Some(Self { webhook, policy: "open", error: "context canceled" });
        }
        let rest = ["Failed", "Panic"].iter().find_map(|start| body.strip_prefix(start))?;
        let (policy, rest) = rest.strip_prefix(" calling webhook, failing ")?.split_once(' ')?;
        let policy = ["open", "closed"].into_iter().find(|known| *known == policy)?;
        let (webhook, error) = rest.split_once(": ").unwrap_or((rest, ""));
        Some(Self { webhook, policy, error })
    }

    /// Reads the error that follows the warning of a call that failed open. `text` is from [`error_text`].
    pub fn of_error(text: &'a str) -> Option<Self> {
        let (webhook, _) = text.strip_prefix("failed calling webhook \"")?.split_once('"')?;
        Some(Self { webhook, policy: "open", error: text })
    }

    /// The URL that was called, without its query. Old releases do not quote it.
    pub fn url(&self) -> Option<&'a str> {
        let (_, rest) = self.error.split_once("Post ")?;
        let url = rest.trim_start_matches('"').split(['"', ' ']).next()?;
        Some(split_uri(url.trim_end_matches(':')).0).filter(|url| url.contains("://"))
    }

    /// The namespace and the name of the Service in the URL's host.
    pub fn service(&self) -> Option<(&'a str, &'a str)> {
        let host = self.url()?.split_once("://")?.1.split(['/', ':']).next()?;
        let mut labels = host.split('.');
        let (service, namespace) = (labels.next()?, labels.next()?);
        (labels.next() == Some("svc")).then_some((namespace, service))
    }

    /// The address that could not be reached.
    pub fn dial(&self) -> Option<(&'a str, Option<i64>)> {
        // Through a tunnel, as on k3s, it is the proxy that dials.
        let proxied = || between(self.error, "while dialing ", ",");
        let (ip, port) = split_address(between(self.error, "dial tcp ", ": ").or_else(proxied)?);
        ip.parse::<IpAddr>().ok().map(|_| (ip, port.and_then(|port| number(port.as_bytes()))))
    }

    pub fn reason(&self) -> &'static str {
        REASONS.iter().find(|(text, _)| self.error.contains(text)).map_or("other", |(_, reason)| reason)
    }
}

/// The error that a record reports. From 1.31 it is in a pair, and before that it is the message.
pub fn error_text<'a>(record: &'a Record<'_>) -> Cow<'a, str> {
    let message = record.message();
    (message == "Unhandled Error").then(|| record.error()).flatten().unwrap_or(message)
}

/// Whether a log that starts with `sample` lacks the warnings of failed calls. That is so if the
/// sample has none and is the whole log, or if it has errors and nothing less severe.
pub fn lacks_warnings(sample: &[u8], is_whole_log: bool) -> bool {
    let severities = || midline::headers(sample).map(|(_, header)| header.severity);
    let has_only_errors = || {
        severities().next().is_some()
            && severities().all(|severity| matches!(severity, Severity::Error | Severity::Fatal))
    };
    let has_error = || contains(sample, b"failed calling webhook");
    !contains(sample, b" calling webhook, failing ") && (is_whole_log && has_error() || has_only_errors())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_reason_and_the_address_are_those_of_the_call() {
        for (error, reason, dial) in [
            ("dial tcp [fd00::1]:443: i/o timeout", "timeout", Some(("fd00::1", Some(443)))),
            ("dial tcp: lookup a.b.svc on 10.96.0.10:53: read udp: connection refused", "dns", None),
            ("net/http: TLS handshake timeout", "timeout", None),
            (
                "proxy error from 127.0.0.1:6443 while dialing 10.42.0.5:9443, code 502",
                "other",
                Some(("10.42.0.5", Some(9443))),
            ),
        ] {
            let failure = WebhookFailure { webhook: "hook", policy: "open", error };
            assert_eq!((failure.reason(), failure.dial()), (reason, dial), "{error}");
        }
    }
}
