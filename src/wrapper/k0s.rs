//! k0s, which quotes each line of its child processes in a logrus record of its own.
//!
//! ```text
//! time="2031-03-09 14:02:07" level=info msg="CONTENT" component=kube-apiserver stream=stderr
//! ```
//!
//! Older releases leave out `stream`.

use super::layer::{Layer, Trust, Wrapper, into_bytes};
use crate::klog::frame::Head;
use crate::klog::pairs::Pairs;
use crate::klog::text::contains;

pub const QUOTED: Wrapper = Wrapper { name: "k0s", trust: Trust::Sure, peel };

pub(super) fn peel(line: &[u8]) -> Option<Layer<'_>> {
    if !line.starts_with(b"time=\"") || !contains(line, b" component=") {
        return None;
    }
    let mut content = None;
    let mut component = None;
    let mut names_pipe = false;
    for (key, value) in Pairs::new(str::from_utf8(line).ok()?) {
        match key {
            "time" | "level" => {}
            "msg" => content = Some(into_bytes(value.text())),
            "component" => component = Some(into_bytes(value.text())),
            "stream" => names_pipe = matches!(&*value.text(), "stdout" | "stderr"),
            _ => return None,
        }
    }
    let content = content?;
    // k0s names a component in its own records too, but those do not look like lines of a log.
    let is_quoted = names_pipe
        || Head::of(&content).is_some_and(Head::is_logger)
        || [&b"Trace["[..], b"\t", b" >"].iter().any(|start| content.starts_with(start));
    is_quoted.then_some(Layer { content, source: Some(component?), ..Layer::default() })
}
