//! A request that timed out or was aborted. One such request logs up to five errors; only the one
//! from `timeout.go` comes exactly once.
//!
//! ```text
//! to 1.30  post-timeout activity - time-elapsed: 3.7ms, PUT "/apis/..." result: <nil>
//! 1.31     "Post-timeout activity" timeElapsed="3.7ms" method="PUT" path="/apis/..." result=null
//! ```

use std::borrow::Cow;

use crate::klog::api::Target;
use crate::klog::duration::Duration;
use crate::klog::quote::{split_quoted, unescape};
use crate::klog::record::Record;

pub const MARKERS: &[&str] = &["ost-timeout activity"];

#[derive(Debug)]
pub struct Timeout {
    method: Option<String>,
    pub url: Option<String>,
    /// How long the handler ran on after the timeout.
    pub overrun: Option<Duration>,
}

impl Timeout {
    pub fn of(record: &Record<'_>) -> Option<Self> {
        let message = record.message();
        if message == "Post-timeout activity" {
            return Some(Self {
                method: record.attr("method").map(Cow::into_owned),
                url: record.attr("path").map(Cow::into_owned),
                overrun: record.attr("timeElapsed").as_deref().and_then(Duration::parse),
            });
        }
        let text = if message == "Unhandled Error" { record.error()? } else { message };
        let (overrun, rest) = text.strip_prefix("post-timeout activity - time-elapsed: ")?.split_once(", ")?;
        let (method, rest) = rest.split_once(' ')?;
        let url = split_quoted(rest).map(|(url, _)| unescape(url).into_owned());
        Some(Self { method: Some(method.to_owned()), url, overrun: Duration::parse(overrun) })
    }

    pub fn target(&self) -> Target<'_> {
        self.url.as_deref().map(Target::of_path).unwrap_or_default()
    }

    /// The query is not logged, so a watch reads as `LIST`.
    pub fn verb(&self) -> Option<Cow<'_, str>> {
        Some(self.target().verb(self.method.as_deref()?, None))
    }
}
