//! `journalctl` and syslog.
//!
//! ```text
//! Mar  9 14:02:07 HOST IDENT[PID]: CONTENT
//! 2031-03-09T14:02:07+0000 HOST IDENT[PID]: CONTENT
//! Sun 2031-03-09 14:02:07 UTC HOST IDENT[PID]: CONTENT
//! 1930831327.004600 HOST IDENT[PID]: CONTENT
//! [  512.004600] HOST IDENT[PID]: CONTENT
//! <30>1 2031-03-09T14:02:07Z HOST IDENT PID - - CONTENT
//! {"__REALTIME_TIMESTAMP":"1930831327004600","SYSLOG_IDENTIFIER":"IDENT","MESSAGE":"CONTENT"}
//! ```
//!
//! `--no-hostname` leaves out HOST.

use std::borrow::Cow;

use super::layer::{Layer, Trust, Wrapper, after_space, into_bytes, json_with};
use crate::klog::clock::Stamp;
use crate::klog::frame::{Head, OMITTED_MESSAGE};
use crate::klog::pairs::Value;
use crate::klog::text::{contains, digits, number, split_once};
use crate::klog::time::{Dated, Micros, SECOND, Yearless, is_plausible};

pub const TEXT: Wrapper = Wrapper { name: "journal", trust: Trust::Sure, peel: peel_text };
pub const JSON: Wrapper = Wrapper { name: "journal", trust: Trust::Sure, peel: peel_json };
pub const RFC_5424: Wrapper = Wrapper { name: "syslog", trust: Trust::Sure, peel: peel_rfc_5424 };

fn peel_text(line: &[u8]) -> Option<Layer<'_>> {
    let (stamp, rest) = split_time(after_priority(line).unwrap_or(line))?;
    // `kubectl logs --timestamps` writes `Z`, and the journal an offset.
    let may_lack_host = !line[..line.len() - rest.len()].ends_with(b"Z");
    let rest = rest.strip_prefix(b" ")?;
    let (host, tag) = split_once(rest, b' ').filter(|(word, _)| !word.ends_with(b":")).unwrap_or((b"", rest));
    let ident = tag.iter().position(|byte| b"[: ".contains(byte)).filter(|&length| length > 0)?;
    let (has_pid, content) = match tag[ident..].strip_prefix(b"[") {
        Some(pid) => (true, pid[digits(pid)..].strip_prefix(b"]:")?),
        None => (false, tag[ident..].strip_prefix(b":")?),
    };
    let content = after_space(content)?;
    // After the time of `kubectl logs --timestamps`, any `two words: text` looks like a host and a tag.
    let hides_record = || !host.is_empty() && (Head::of(content).is_some() || content.starts_with(b"Trace["));
    let is_sure = has_pid || matches!(stamp, Some(Stamp::Syslog(_))) || hides_record();
    let is_host = host.iter().all(|byte| byte.is_ascii_alphanumeric() || b"-._".contains(byte))
        && (may_lack_host || !host.is_empty())
        && !rest.starts_with(b"Trace[")
        && !Head::of(rest).is_some_and(Head::is_logger);
    let source = &rest[..rest.len() - tag.len() + ident];
    (is_sure && is_host).then(|| Layer { content: unescaped(content), stamp, source: Some(source.into()), piece: None })
}

/// The time at the start of `line`, and the rest. The time since boot gives no stamp.
fn split_time(line: &[u8]) -> Option<(Option<Stamp>, &[u8])> {
    let short = || Yearless::parse_syslog(line).map(|(time, length)| (Some(Stamp::Syslog(time)), &line[length..]));
    let iso =
        || Dated::parse(line).and_then(|(dated, length)| Some((Some(Stamp::Logged(dated.utc()?)), &line[length..])));
    let full = || {
        let rest = line.get(3..)?.strip_prefix(b" ")?;
        let (dated, length) = Dated::parse(rest)?;
        let (zone, _) = split_once(rest[length..].strip_prefix(b" ")?, b' ')?;
        // Other abbreviations are ambiguous, so the time gives only the year.
        let stamp = if zone == b"UTC" { Stamp::Logged(dated.local) } else { Stamp::Printed(dated.local) };
        Some((Some(stamp), &rest[length + 1 + zone.len()..]))
    };
    let unix =
        || split_seconds(line).filter(|_| digits(line) == 10).map(|(micros, rest)| (Some(Stamp::Logged(micros)), rest));
    let monotonic = || Some((None, split_seconds(line.strip_prefix(b"[")?.trim_ascii_start())?.1.strip_prefix(b"]")?));
    short().or_else(iso).or_else(full).or_else(unix).or_else(monotonic)
}

/// Splits off a number of seconds such as `512.004600`.
fn split_seconds(text: &[u8]) -> Option<(Micros, &[u8])> {
    let (seconds, rest) = text.split_at(digits(text));
    let (fraction, rest) = rest.strip_prefix(b".")?.split_at_checked(6)?;
    let micros = number(seconds)?.checked_mul(SECOND)?.checked_add(number(fraction)?)?;
    is_plausible(micros).then_some((micros, rest))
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
    let stamp = dated.utc().map(Stamp::Logged);
    let source = Some(rest[..source_end].into());
    Some(Layer { content: unescaped(content), stamp, source, piece: None })
}

fn peel_json(line: &[u8]) -> Option<Layer<'_>> {
    let object = json_with(line, b"\"__REALTIME_TIMESTAMP\"")?;
    let content = match object.get("MESSAGE")? {
        Value::Bare("null") => Cow::Borrowed(OMITTED_MESSAGE),
        // A message that is not UTF-8 is an array of bytes.
        Value::Bare(bytes) => Cow::Owned(serde_json::from_str(bytes).ok()?),
        text => into_bytes(text.text()),
    };
    let ident = ["SYSLOG_IDENTIFIER", "_SYSTEMD_UNIT", "_COMM"].iter().find_map(|key| object.text(key));
    let source = ident.map(|ident| format!("{} {ident}", object.text("_HOSTNAME").unwrap_or_default()));
    let time = number(object.text("__REALTIME_TIMESTAMP")?.as_bytes()).filter(|&micros| is_plausible(micros));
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
