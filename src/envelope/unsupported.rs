//! Recognises formats that hold Kubernetes' logs but that klogq does not read, to say what to do.

use super::entry::sample_lines;
use crate::klog::text::contains;
use crate::klog::time::Dated;

/// What the file is and how to get a readable one, if its start shows one of these formats.
pub fn unsupported_format(sample: &[u8]) -> Option<&'static str> {
    let lines = || sample_lines(sample, 100).map(|(_, line)| line);
    let first = lines().next()?;
    let is_legacy_audit =
        |line: &[u8]| Dated::parse(line).is_some_and(|(_, length)| line[length..].starts_with(b" AUDIT: id=\""));
    let header_has = |name: &[u8]| first.len() < 4096 && !first.starts_with(b"{") && contains(first, name);
    if lines().take(5).any(is_legacy_audit) {
        Some(
            "it is in the legacy audit format, which klogq does not read; run kube-apiserver with --audit-log-format=json",
        )
    } else if lines().any(|line| line.starts_with(b"insertId: ") || line.starts_with(b"logName: projects/")) {
        Some("it is the YAML of `gcloud logging read`, which klogq does not read; add --format=json to that command")
    } else if header_has(b"@timestamp") || header_has(b"@logStream") {
        Some("this result of Logs Insights has no column @message; query `fields @timestamp, @logStream, @message`")
    } else if header_has(b"TimeGenerated") {
        Some("this result of Log Analytics lacks the columns that hold the records; export it without `project`")
    } else if first.starts_with(b"age-encryption.org/") {
        Some("it is encrypted with age; decrypt it first")
    } else {
        None
    }
}
