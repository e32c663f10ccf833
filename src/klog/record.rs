//! A record of any format. Each field is parsed only when it is asked for.

use std::borrow::Cow;
use std::cell::OnceCell;

use super::clock::{Evidence, Reading, YearSource};
use super::event::audit_fields::{Fields, USUAL_START};
use super::event::sighting;
use super::format::Format;
use super::frame::{Head, find_trace_header};
use super::header::Severity;
use super::json::DepthCheck;
use super::other_formats::{self, Parsed};
use super::pairs::{self, Pairs, Value};
use super::text::{between, number, real_error};
use super::time::{Dated, MINUTE};
use super::trace::Trace;
use super::{json_record, kernel};

/// One log event. The fields of a klog record are found from its header's offsets. A record in
/// another format is parsed once, on first use.
#[derive(Debug)]
pub struct Record<'a> {
    pub raw: &'a str,
    head: Head,
    parsed: OnceCell<Box<Parsed<'a>>>,
    depth_check: DepthCheck,
}

impl<'a> Record<'a> {
    /// `head` must be that of the first line of `raw`.
    #[inline]
    pub fn new(raw: &'a str, head: Head) -> Self {
        Self { raw, head, parsed: OnceCell::new(), depth_check: DepthCheck::default() }
    }

    pub fn format(&self) -> Format {
        match self.head {
            Head::Klog(_) => Format::Klog,
            _ => self.parsed().format,
        }
    }

    #[inline]
    pub fn severity(&self) -> Option<Severity> {
        match self.head {
            Head::Klog(header) => Some(header.severity),
            _ if self.is_usual_audit_event() => Some(Severity::Info),
            _ => self.parsed().severity,
        }
    }

    pub fn pid(&self) -> Option<i64> {
        match self.head {
            Head::Klog(header) => header.pid(self.raw),
            _ => None,
        }
    }

    /// A JSON caller loses its directory, so that text and JSON logs give the same name.
    #[inline]
    pub fn source_file(&self) -> Option<&str> {
        match self.head {
            Head::Klog(header) => Some(header.source_file(self.raw)),
            _ => self.parsed().caller.as_deref()?.rsplit_once(':')?.0.rsplit('/').next(),
        }
    }

    pub fn source_line(&self) -> Option<i64> {
        match self.head {
            Head::Klog(header) => header.source_line(self.raw),
            _ => number(self.parsed().caller.as_deref()?.rsplit_once(':')?.1.as_bytes()),
        }
    }

    /// The text after a klog header, or another format's message, with nothing decoded.
    #[inline]
    pub fn body(&self) -> &str {
        match self.head {
            Head::Klog(header) => self.raw.get(header.body_start()..).unwrap_or_default(),
            _ => &self.parsed().message,
        }
        .trim_ascii_end()
    }

    #[inline]
    pub fn message(&self) -> Cow<'_, str> {
        self.quoted_message().unwrap_or_else(|| without_trailing_spaces(self.body()))
    }

    /// The message of a structured klog record.
    #[inline]
    pub fn quoted_message(&self) -> Option<Cow<'_, str>> {
        self.structured().map(|(message, _)| message.text())
    }

    /// Calls `visit` with each pair in the order written.
    #[inline]
    pub fn each_attr<'s>(&'s self, mut visit: impl FnMut(&'s str, Value<'s>)) {
        match self.head {
            Head::Klog(_) => {
                if let Some((_, pairs)) = self.structured() {
                    pairs.for_each(|(key, value)| visit(key, value));
                }
            }
            // A client chooses the body of its request, and must not be able to hide the event with it.
            _ if self.format() == Format::Audit => self.parsed().each_attr(|key, value| {
                if self.depth_check.passes(value) {
                    visit(key, value);
                }
            }),
            _ => self.parsed().each_attr(visit),
        }
    }

    /// The last value of `key`.
    pub fn attr(&self, key: &str) -> Option<Cow<'_, str>> {
        let mut found = None;
        self.each_attr(|name, value| {
            if name == key {
                found = Some(value);
            }
        });
        found.map(Value::text)
    }

    /// klog's `err`, or the `error` of zap and logrus. An audit event has neither, and is not searched for them.
    pub fn error(&self) -> Option<Cow<'_, str>> {
        if self.is_usual_audit_event() {
            return None;
        }
        let other_key = || (self.format() != Format::Klog).then(|| self.attr("error"))?;
        self.attr("err").or_else(other_key).and_then(real_error)
    }

    /// Whether parsing found JSON that nests deeper than the limit. This call itself parses nothing.
    #[inline]
    pub fn was_too_deep(&self) -> bool {
        self.depth_check.has_failed() || self.parsed.get().is_some_and(|parsed| parsed.is_too_deep)
    }

    /// The check that a member of this record must pass before it is shown.
    pub fn depth_check(&self) -> &DepthCheck {
        &self.depth_check
    }

    /// Whether it is an audit event that starts as the API server writes them, which is quick to tell.
    #[inline]
    pub fn is_usual_audit_event(&self) -> bool {
        self.head == Head::Json && self.raw.starts_with(USUAL_START)
    }

    /// The text of a JSON record or an audit event.
    #[inline]
    pub fn json(&self) -> Option<&'a str> {
        (self.head == Head::Json).then(|| self.raw.trim_ascii_end())
    }

    #[inline]
    pub fn trace(&self) -> Option<Trace<'_>> {
        match self.head {
            Head::Text | Head::Event | Head::Crash | Head::Preamble => None,
            _ => Trace::parse(self.body()),
        }
    }

    /// The time that the record gives for itself.
    #[inline]
    pub fn time(&self) -> Option<Reading> {
        match self.head {
            Head::Klog(header) => header.time(self.raw).map(Reading::Yearless),
            _ => self.parsed().time,
        }
    }

    /// Both [`Self::time`] and [`Self::evidence`], for which an audit event need not be parsed in full.
    #[inline]
    pub fn time_and_evidence(&self) -> (Option<Reading>, Option<Evidence>) {
        if let Some(raw) = self.json() {
            if let Some(time) = json_record::usual_stage_time(raw) {
                return (Some(time), None);
            }
            let fields = Fields::of(raw);
            if json_record::is_audit_event(raw, &fields) {
                return (json_record::audit_time(&fields), None);
            }
        }
        (self.time(), self.evidence())
    }

    /// A full date in the record that gives the year, and perhaps the zone, of the klog
    /// headers around it.
    #[inline]
    pub fn evidence(&self) -> Option<Evidence> {
        let (date, source) = match self.head {
            Head::Klog(_) | Head::Trace => (self.trace()?.end()?, YearSource::Trace),
            Head::Preamble => (preamble_date(self.raw)?, YearSource::Preamble),
            Head::Json | Head::Console | Head::Logrus => {
                let date = self.parsed().date.filter(|date| date.offset.is_some())?;
                // With whole minutes, the records of one minute share a tick.
                (Dated { local: date.local - date.local.rem_euclid(MINUTE), ..date }, YearSource::Record)
            }
            _ => return None,
        };
        Some(Evidence { date, source })
    }

    /// The last date in `-- Logs begin at Wed 2021-05-26 01:54:58 UTC, end at Wed 2021-05-26 05:55:49 UTC. --`.
    pub fn journal_end(&self) -> Option<Dated> {
        let (_, end) = self.raw.strip_prefix("-- ")?.rsplit_once(" at ")?;
        Some(Dated::parse(end.split_once(' ')?.1.as_bytes())?.0)
    }

    /// The release that a component names as it starts.
    pub fn version(&self) -> Option<Cow<'_, str>> {
        const WITH_VERSION_KEY: [&[u8]; 3] = [b"Starting Kubernetes Scheduler", b"Starting\"", b"Version info"];
        let body = self.body();
        let named = ["Version: ", "etcd Version: "].iter().find_map(|start| body.strip_prefix(start));
        let version = match (named, body.trim_start_matches('"').as_bytes()) {
            (Some(rest), _) => rest.split([' ', '\n']).next()?.into(),
            (None, text) if text.starts_with(b"Kubelet version") => self.attr("kubeletVersion")?,
            (None, text) if text.starts_with(b"starting an etcd server") => self.attr("etcd-version")?,
            (None, b"Starting") => self.attr("version")?,
            (None, text) if WITH_VERSION_KEY.iter().any(|start| text.starts_with(start)) => self.attr("version")?,
            (None, _) => return None,
        };
        let number = version.strip_prefix('v').unwrap_or(&version);
        let is_release = number.starts_with(|first: char| first.is_ascii_digit()) && number.contains('.');
        is_release.then(|| format!("v{number}").into())
    }

    /// The `-v` that a component lists among its flags, which it does at `-v=1` and above.
    pub fn verbosity(&self) -> Option<i64> {
        let flag = self.body().strip_prefix("FLAG: --v=")?;
        number(between(flag, "\"", "\"")?.as_bytes())
    }

    #[inline(always)]
    fn structured(&self) -> Option<(Value<'_>, Pairs<'_>)> {
        let Head::Klog(header) = self.head else { return None };
        (self.raw.as_bytes().get(header.body_start()) == Some(&b'"')).then(|| pairs::structured(self.body()))?
    }

    fn parsed(&self) -> &Parsed<'a> {
        self.parsed.get_or_init(|| {
            let text = || Parsed::text(self.raw);
            let raw = self.raw.trim_ascii_end();
            let parsed = match self.head {
                Head::Json => json_record::parse(raw),
                Head::Event => sighting::record(raw),
                Head::Console => other_formats::console(raw),
                Head::Logrus => other_formats::logrus(raw),
                Head::Capnslog => other_formats::capnslog(raw),
                Head::Bare(format) => Some(Parsed { format, ..text() }),
                Head::GoLog => other_formats::go_log(raw),
                Head::Dmesg => kernel::parse(raw),
                Head::Trace => headerless_trace(raw),
                Head::Crash => Some(Parsed { format: Format::GoLog, severity: Some(Severity::Fatal), ..text() }),
                Head::Preamble => Some(Parsed { time: preamble_date(raw).map(Reading::from), ..text() }),
                Head::Klog(_) | Head::Text => None,
            };
            Box::new(parsed.unwrap_or_else(text))
        })
    }
}

/// `[INFO] plugin/kubernetes: Trace[71]: "Reflector ListAndWatch" ...`, logged when it ended.
fn headerless_trace(raw: &str) -> Option<Parsed<'_>> {
    let message = &raw[find_trace_header(raw.as_bytes())?..];
    Some(Parsed {
        format: Format::GoLog,
        time: Trace::parse(message)?.end().map(Reading::from),
        severity: Some(Severity::Info),
        message: message.into(),
        ..Parsed::default()
    })
}

fn preamble_date(raw: &str) -> Option<Dated> {
    Some(Dated::parse(raw.strip_prefix("Log file created at: ")?.as_bytes())?.0)
}

/// Editors and terminals add spaces at the ends of lines, which must not change a message.
#[inline]
fn without_trailing_spaces(text: &str) -> Cow<'_, str> {
    let bytes = text.as_bytes();
    if memchr::memchr_iter(b'\n', bytes).any(|at| at > 0 && bytes[at - 1] == b' ') {
        text.split('\n').map(|line| line.trim_end_matches(' ')).collect::<Vec<_>>().join("\n").into()
    } else {
        text.into()
    }
}
