//! `journalctl` and syslog.
//!
//! ```text
//! Mar  9 14:02:07 HOST IDENT[PID]: CONTENT
//! 2031-03-09T14:02:07+0000 HOST IDENT[PID]: CONTENT
//! <30>1 2031-03-09T14:02:07Z HOST IDENT PID - - CONTENT
//! {"__REALTIME_TIMESTAMP":"1930831327004600","SYSLOG_IDENTIFIER":"IDENT","MESSAGE":"CONTENT"}
//! ```

use std::borrow::Cow;

use super::{Layer, Trust, Wrapper, after_space, into_bytes, json_with};
use crate::klog::clock::Stamp;
use crate::klog::frame::Head;
use crate::klog::pairs::Value;
use crate::klog::text::{contains, digits, number, split_once};
use crate::klog::time::{Dated, Yearless};

pub const TEXT: Wrapper = Wrapper { name: "journal", trust: Trust::Sure, peel: peel_text };
pub const JSON: Wrapper = Wrapper { name: "journal", trust: Trust::Sure, peel: peel_json };
pub const RFC_5424: Wrapper = Wrapper { name: "syslog", trust: Trust::Sure, peel: peel_rfc_5424 };

fn peel_text(line: &[u8]) -> Option<Layer<'_>> {
    let line = after_priority(line).unwrap_or(line);
    let (stamp, length) = match Yearless::parse_syslog(line) {
        Some((time, length)) => (Stamp::Syslog(time), length),
        None => Dated::parse(line).and_then(|(dated, length)| Some((Stamp::Logged(dated.utc()?), length)))?,
    };
    let rest = line[length..].strip_prefix(b" ")?;
    let (host, tag) = split_once(rest, b' ')?;
    let ident = tag.iter().position(|byte| b"[: ".contains(byte)).filter(|&length| length > 0)?;
    let (has_pid, content) = match tag[ident..].strip_prefix(b"[") {
        Some(pid) => (true, pid[digits(pid)..].strip_prefix(b"]:")?),
        None => (false, tag[ident..].strip_prefix(b":")?),
    };
    let content = after_space(content)?;
    // Behind `kubectl logs --timestamps`, any `two words: text` would pass for a host and a tag.
    let is_sure =
        has_pid || matches!(stamp, Stamp::Syslog(_)) || Head::of(content).is_some() || content.starts_with(b"Trace[");
    let is_host = host.iter().all(|byte| byte.is_ascii_alphanumeric() || b"-._".contains(byte))
        && !Head::of(rest).is_some_and(Head::is_logger);
    let source = &rest[..host.len() + 1 + ident];
    (is_sure && is_host).then(|| Layer {
        content: unescaped(content),
        stamp: Some(stamp),
        source: Some(source.into()),
        piece: None,
    })
}

fn peel_rfc_5424(line: &[u8]) -> Option<Layer<'_>> {
    let line = after_priority(line)?.strip_prefix(b"1 ")?;
    let (dated, length) = Dated::parse(line)?;
    let rest = line[length..].strip_prefix(b" ")?;
    let mut spaces = memchr::memchr_iter(b' ', rest);
    let (source_end, data_start) = (spaces.nth(1)?, spaces.nth(1)? + 1);
    let content = match rest[data_start..].strip_prefix(b"-") {
        Some(content) => after_space(content)?,
        None => &rest[data_start + memchr::memmem::find(&rest[data_start..], b"] ")? + 2..],
    };
    let (stamp, source) = (dated.utc().map(Stamp::Logged), Some(rest[..source_end].into()));
    Some(Layer { content: unescaped(content), stamp, source, piece: None })
}

fn peel_json(line: &[u8]) -> Option<Layer<'_>> {
    let object = json_with(line, b"\"__REALTIME_TIMESTAMP\"")?;
    let content = match object.get("MESSAGE")? {
        // A message that is not UTF-8 is an array of bytes, and one that is too long is null.
        Value::Bare(bytes) => Cow::Owned(serde_json::from_str(bytes).ok()?),
        text => into_bytes(text.text()),
    };
    let ident = ["SYSLOG_IDENTIFIER", "_SYSTEMD_UNIT", "_COMM"].iter().find_map(|key| object.text(key));
    let source = ident.map(|ident| format!("{} {ident}", object.text("_HOSTNAME").unwrap_or_default()));
    let time = number(object.text("__REALTIME_TIMESTAMP")?.as_bytes()).filter(|&micros| Yearless::of(micros).is_some());
    Some(Layer {
        content,
        stamp: time.map(Stamp::Logged),
        source: source.map(|source| source.into_bytes().into()),
        piece: None,
    })
}

fn after_priority(line: &[u8]) -> Option<&[u8]> {
    let rest = line.strip_prefix(b"<")?;
    rest[digits(rest)..].strip_prefix(b">")
}

/// rsyslog writes a tab as `#011` and a newline as `#012`.
fn unescaped(content: &[u8]) -> Cow<'_, [u8]> {
    if memchr::memchr(b'#', content).is_none() || !contains(content, b"#01") {
        return content.into();
    }
    String::from_utf8_lossy(content).replace("#011", "\t").replace("#012", "\n").into_bytes().into()
}
