//! The section on failed webhook calls, and the Services that they were meant for.

use serde::Deserialize;

use super::StreamScope;
use crate::error::Result;
use crate::output::grid::{count, grouped};
use crate::present::section::Cell::{Number, Text};
use crate::present::section::Section;
use crate::present::words::{joined, millis, text};

/// How many rows of the two queries that explain failures are searched.
const CLUES_MAX: usize = 1000;

#[derive(Deserialize)]
struct Failure {
    calls: usize,
    webhook: String,
    policy: Option<String>,
    reason: String,
    namespace: Option<String>,
    service: Option<String>,
}

/// An address that calls could not reach, and the Service that had it.
#[derive(Deserialize)]
struct Dial {
    webhook: String,
    policy: Option<String>,
    reason: String,
    dial_ip: String,
    dial_port: Option<i64>,
    service: Option<String>,
    first_after_ms: Option<f64>,
}

/// A call that was made before its Service existed.
#[derive(Deserialize)]
struct EarlyCall {
    webhook: String,
    early_s: Option<f64>,
}

impl StreamScope<'_> {
    pub(super) async fn webhooks(&self) -> Result<Option<Section>> {
        let (open, closed) = (self.health.failed_open, self.health.failed_closed);
        let mut answer = self.run_if::<Failure>(open + closed, "webhook-failures").await?;
        if answer.total == 0 {
            return Ok(None);
        }
        let dials = self.run("webhook-dials", &[], CLUES_MAX).await?.rows;
        let early_calls = self.run("webhooks-before-service", &[], CLUES_MAX).await?.rows;
        let behind = |failure: &Failure| failure.behind(&dials, &early_calls);
        for (json, failure) in answer.json.iter_mut().zip(&answer.rows) {
            json["behind"] = behind(failure).into();
        }
        let summary = match closed {
            0 => format!("{} failed, all open: no request was rejected", count(open, "call")),
            _ => {
                format!("{} failed closed, rejecting the request; {} failed open", count(closed, "call"), grouped(open))
            }
        };
        Ok(Some(Section::new(
            "Webhooks",
            summary,
            &answer,
            &[
                Number("calls", &|failure| grouped(failure.calls)),
                Text("failed", &|failure| text(&failure.policy)),
                Text("webhook", &|failure| failure.webhook.clone()),
                Text("reason", &|failure| failure.reason.replace("connection_", "").replace('_', " ")),
                Text("behind it", &behind),
            ],
        )))
    }
}

impl Failure {
    /// The Service that the calls were meant for, and how long before or after them it got its address.
    fn behind(&self, dials: &[Dial], early_calls: &[EarlyCall]) -> String {
        let service = joined("/", [text(&self.namespace), text(&self.service)]);
        let is_same =
            |dial: &&Dial| (&dial.webhook, &dial.policy, &dial.reason) == (&self.webhook, &self.policy, &self.reason);
        let early_s = early_calls.iter().find(|call| call.webhook == self.webhook).and_then(|call| call.early_s);
        match (self.reason.as_str(), early_s, dials.iter().find(is_same)) {
            ("service_not_found", Some(seconds), _) => {
                format!("{service}, whose IP was allocated {} later", millis(seconds * 1000.0))
            }
            ("connection_refused" | "timeout" | "unreachable", _, Some(dial)) => match dial.first_after_ms {
                Some(age) => format!("{} is {}, allocated {} earlier", dial.dial_ip, text(&dial.service), millis(age)),
                None => {
                    let port = dial.dial_port.map(|port| port.to_string()).unwrap_or_default();
                    joined(" at ", [service, joined(":", [dial.dial_ip.clone(), port])])
                }
            },
            _ => service,
        }
    }
}
