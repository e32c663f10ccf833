//! Traces: the block that a slow operation logs when it ends.
//!
//! From 1.19:
//!
//! ```text
//! Trace[9001]: "Update" resource:leases,verb:PUT (09-Mar-2031 14:02:15.100) (total time: 849ms):
//! Trace[9001]: ["GuaranteedUpdate etcd3" key:/leases/shop/lock 848ms (14:02:15.101)
//! Trace[9001]:  ---"Txn call completed" 700ms (14:02:15.803)]
//! Trace[9001]: [849.61ms] [849.61ms] END
//! ```
//!
//! From 1.8 to 1.18, where END is left out when little time followed the last step:
//!
//! ```text
//! Trace[77]: "List" url:/api/v1/pods (started: 2031-03-09 14:02:12 +0000 UTC m=+57.0) (total time: 700ms):
//! Trace[77]: [699.9ms] [690ms] Writing http response done count:412
//! ```
//!
//! A trace is cut at its `Trace[ID]: ` markers and not at newlines: a flattened log has none, and
//! a field may hold some.

pub mod cause;
pub mod fields;
pub mod steps;
pub mod subject;

use std::borrow::Cow;
use std::cell::OnceCell;

use self::fields::Fields;
use super::duration::Duration;
use super::frame::split_trace_id;
use super::quote::{split_quoted, unescape};
use super::text::find_near;
use super::time::{Dated, HOUR, MINUTE, Micros, SECOND, round_to};

/// A trace with its header read. The body is read on demand.
#[derive(Clone, Debug)]
pub struct Trace<'a> {
    pub id: i64,
    /// `Trace[9001]: `.
    marker: &'a str,
    name: &'a str,
    fields: &'a str,
    /// The start as written, and the total; `None` if the header itself was cut off.
    timing: Option<(&'a str, Duration)>,
    body: &'a str,
    logged_end: OnceCell<Option<Duration>>,
    start: OnceCell<Option<Dated>>,
}

impl<'a> Trace<'a> {
    #[inline]
    pub fn parse(text: &'a str) -> Option<Self> {
        let (id, rest) = split_trace_id(text.as_bytes())?;
        let (marker, rest) = text.split_at(text.len() - rest.len());
        let (header, body) = split_at_marker(rest, marker);
        let (name, rest) = split_quoted(header)?;
        let (fields, timing) = match split_timing(rest) {
            Some((fields, start, total)) => (fields, Some((start, total))),
            None => (rest, None),
        };
        let fields = fields.strip_prefix(' ').unwrap_or(fields);
        Some(Self { id, marker, name, fields, timing, body, logged_end: OnceCell::new(), start: OnceCell::new() })
    }

    pub fn name(&self) -> Cow<'a, str> {
        unescape(self.name)
    }

    pub fn fields(&self) -> Fields<'a> {
        Fields::new(self.fields)
    }

    /// The exact duration from END, else the header's.
    pub fn duration(&self) -> Option<Duration> {
        self.logged_end().or(self.timing.map(|(_, total)| total))
    }

    pub fn is_complete(&self) -> bool {
        self.is_old() || self.timing.is_some() && self.logged_end().is_some()
    }

    /// When it started, on the writer's wall clock.
    pub fn start(&self) -> Option<Dated> {
        let (start, _) = self.timing?;
        *self.start.get_or_init(|| match start.strip_prefix("started: ") {
            Some(start) => Dated::parse_go(start.as_bytes()),
            None => Dated::parse_trace(start.as_bytes()),
        })
    }

    /// When it ended, on the writer's wall clock.
    pub fn end(&self) -> Option<Dated> {
        let start = self.start()?;
        Some(Dated { local: start.local + self.timing?.1.micros(), ..start })
    }

    /// When it started, given the moment at which its record was logged.
    ///
    /// A trace is logged as it ends. So a difference of whole quarter hours between its own end and
    /// that moment comes from the time zone, from daylight saving or from `--year`. Applying that
    /// difference keeps a trace's times consistent with the time of its record.
    pub fn start_utc(&self, logged: Option<Micros>) -> Option<Micros> {
        let (start, end) = (self.start()?, self.end()?);
        let Some(logged) = logged else { return start.utc() };
        let gap = logged - end.local;
        let shift = round_to(gap, 15 * MINUTE);
        // Any other difference means that the writer was delayed, so only its whole half hours are applied.
        let is_zone = (gap - shift).abs() <= 90 * SECOND;
        Some(start.local + if is_zone { shift } else { gap.div_euclid(HOUR / 2) * (HOUR / 2) })
    }

    fn is_old(&self) -> bool {
        self.timing.is_some_and(|(start, _)| start.starts_with("started: "))
    }

    /// The first duration of `[849.61ms] [849.61ms] END`.
    fn logged_end(&self) -> Option<Duration> {
        *self.logged_end.get_or_init(|| {
            let rest = self.body.trim_ascii_end().strip_suffix("] END")?;
            let (rest, _) = rsplit_once(rest, b'[')?;
            Duration::parse(rsplit_once(rest.strip_suffix("] ")?, b'[')?.1)
        })
    }

    /// The text after each marker of the body.
    fn items(&self) -> impl Iterator<Item = &'a str> + use<'a> {
        let (marker, mut rest) = (self.marker, self.body);
        std::iter::from_fn(move || {
            let (item, after) = split_at_marker(rest.strip_prefix(marker)?, marker);
            rest = after;
            Some(item.trim_ascii())
        })
    }
}

/// `text` up to the next `marker`, and from there on. Brackets are rare in a trace, so the search is for the marker's.
#[inline]
fn split_at_marker<'a>(text: &'a str, marker: &str) -> (&'a str, &'a str) {
    const BRACKET: usize = "Trace".len();
    let (bytes, mut at) = (text.as_bytes(), 0);
    while let Some(found) = bytes.get(at + 1 + BRACKET..).and_then(|rest| find_near(b'[', rest)) {
        at += 1 + found;
        if bytes[at - 1].is_ascii_whitespace() && bytes[at..].starts_with(marker.as_bytes()) {
            return text.split_at(at);
        }
    }
    (text, "")
}

/// Splits `FIELDS (START) (total time: TOTAL):`, from the right, since fields can hold anything.
#[inline]
fn split_timing(text: &str) -> Option<(&str, &str, Duration)> {
    let mut brackets = memchr::memrchr_iter(b'(', text.as_bytes());
    let (at, total) = brackets.find_map(|at| Some((at, text[at..].strip_prefix("(total time: ")?)))?;
    let total = Duration::parse(&total[..find_near(b')', total.as_bytes())?])?;
    let (fields, start) = rsplit_once(text[..at].strip_suffix(") ")?, b'(')?;
    Some((fields.strip_suffix(' ').unwrap_or(fields), start, total))
}

/// Like `str::rsplit_once`, for an ASCII separator that is near the end.
#[inline]
fn rsplit_once(text: &str, separator: u8) -> Option<(&str, &str)> {
    let at = text.bytes().rposition(|byte| byte == separator)?;
    Some((&text[..at], &text[at + 1..]))
}
