//! Records that are one JSON object: Kubernetes' JSON format, zap's, and audit events.

use std::borrow::Cow;
use std::cell::OnceCell;
use std::sync::LazyLock;

use memchr::memmem::Finder;

use super::clock::Reading;
use super::event::audit_fields::MARKERS;
use super::event::audit_fields::{Field, Fields, USUAL_START};
use super::format::Format;
use super::header::Severity;
use super::json::{self, Members};
use super::other_formats::{Attrs, LEVEL_KEYS, MESSAGE_KEYS, Parsed, TIME_KEYS, VERBOSITY_KEY, parse_time};
use super::pairs::Value;
use super::text::contains;
use super::time::Dated;

/// Whether a line is a logger's JSON, as opposed to an object that a klog message quotes.
pub fn looks_like_json(line: &[u8]) -> bool {
    let Some(members) = line.strip_prefix(b"{").map(<[u8]>::trim_ascii_start) else {
        return false;
    };
    let has = |keys: &[&[u8]]| keys.iter().any(|key| contains(members, key));
    members.starts_with(br#""kind":"Event","apiVersion":"audit.k8s.io/"#)
        || members.starts_with(b"\"ts\":")
        || members.starts_with(b"\"level\":")
        || members.starts_with(b"\"")
            && (has(&[b"\"auditID\":"])
                || has(&[b"\"msg\":"]) && has(&[b"\"ts\":", b"\"level\":", b"\"time\":"])
                || has(&[b"\"message\":"]) && has(&[b"\"level\":", b"\"severity\":"]))
}

/// Parses a record, which may have been cut short.
///
/// ```text
/// {"ts":1930831328100.25,"caller":"sync/sync.go:51","msg":"Synced","v":2}
/// ```
pub fn parse(raw: &str) -> Option<Parsed<'_>> {
    let is_too_deep = json::is_too_deep(raw);
    let fields = Fields::of(raw);
    let parsed = if is_audit_event(raw, &fields) {
        Parsed {
            format: Format::Audit,
            time: usual_stage_time(raw).or_else(|| audit_time(&fields)),
            severity: Some(Severity::Info),
            message: fields.get(Field::RequestUri).map(Value::text).unwrap_or_default(),
            ..Parsed::default()
        }
    } else if is_too_deep {
        return Some(Parsed { is_too_deep, ..Parsed::text(raw) });
    } else {
        logged(raw)?
    };
    Some(Parsed { attrs: Attrs::Json(Members::of(raw), OnceCell::new()), is_too_deep, ..parsed })
}

/// The search spares a logger's record from being read to its end for an id that it does not have.
#[inline]
pub fn is_audit_event(raw: &str, fields: &Fields<'_>) -> bool {
    static MARKER: LazyLock<Finder<'_>> = LazyLock::new(|| Finder::new(MARKERS[0]));
    raw.starts_with(USUAL_START) || MARKER.find(raw.as_bytes()).is_some() && fields.is_event()
}

pub fn audit_time(fields: &Fields<'_>) -> Option<Reading> {
    const TIMES: [Field; 3] = [Field::StageTimestamp, Field::RequestReceivedTimestamp, Field::Timestamp];
    parse_time(&TIMES.into_iter().find_map(|field| fields.get(field))?.text())
}

/// The time of an event as the API server writes it. That is nearly always the last text in it that ends in `Z`, and
/// finding that is much quicker than passing over all the fields before it.
#[inline]
pub fn usual_stage_time(event: &str) -> Option<Reading> {
    const TIME_BYTES: usize = "2031-03-09T14:02:07.004512Z".len();
    let end = memchr::memrchr(b'Z', event.as_bytes())? + 1;
    let (before, time) = event.as_bytes()[..end].split_last_chunk::<TIME_BYTES>()?;
    let (before, _) = before.strip_suffix(br#"","stageTimestamp":""#)?.split_last_chunk::<TIME_BYTES>()?;
    let after = event[end..].strip_prefix('"').filter(|_| before.ends_with(br#","requestReceivedTimestamp":""#))?;
    // A body may have these keys too, and in an event that was cut they may be the last.
    let has_no_body = event.strip_prefix(USUAL_START)?.starts_with(r#""level":"Metadata""#);
    let is_own = has_no_body || Members::from_member(after.strip_prefix(',').unwrap_or(after)).end_the_text();
    is_own.then(|| Some(Dated::parse(time)?.0.into()))?
}

/// The first value of each key that a logger writes itself.
#[derive(Default)]
struct OwnKeys<'a> {
    time: Option<Cow<'a, str>>,
    severity: Option<Option<Severity>>,
    caller: Option<Cow<'a, str>>,
    message: Option<Cow<'a, str>>,
    has_ts: bool,
    has_err: bool,
}

impl<'a> OwnKeys<'a> {
    fn add(&mut self, key: &str, value: Value<'a>) {
        self.has_ts |= key == "ts";
        self.has_err |= key == "err";
        let slot = match key {
            "caller" => &mut self.caller,
            _ if TIME_KEYS.contains(&key) => &mut self.time,
            _ if MESSAGE_KEYS.contains(&key) => &mut self.message,
            _ => {
                let level = || LEVEL_KEYS.contains(&key).then(|| Severity::from_word(&value.text()));
                self.severity = self.severity.or_else(level).or((key == VERBOSITY_KEY).then_some(Some(Severity::Info)));
                return;
            }
        };
        slot.get_or_insert_with(|| value.text());
    }

    fn is_complete(&self) -> bool {
        self.time.is_some() && self.severity.is_some() && self.caller.is_some() && self.message.is_some()
    }
}

/// A logger writes its own keys first, so the pairs after them are read only when they are asked for.
fn logged(raw: &str) -> Option<Parsed<'_>> {
    let mut own = OwnKeys::default();
    let mut members = Members::of(raw);
    while !own.is_complete()
        && let Some((key, value)) = members.next()
    {
        own.add(&key, value);
    }
    let after_object = members.rest().trim_ascii_start().strip_prefix('}');
    if !own.is_complete() && after_object.is_some_and(|rest| !rest.trim_matches([',', ' ']).is_empty()) {
        return None;
    }
    let is_truncated = after_object.is_none();
    // Kubernetes writes no level. Its errors are the records that have no verbosity.
    let implied = (own.has_ts && (own.has_err || !is_truncated)).then_some(Severity::Error);
    let truncated_message = || {
        let (_, length) = members.peek_key().filter(|(key, _)| MESSAGE_KEYS.contains(&&**key))?;
        Some(Value::Quoted(members.rest()[length..].trim_ascii_start().strip_prefix('"')?).text())
    };
    let parsed = Parsed {
        format: Format::Json,
        severity: own.severity.unwrap_or(implied),
        caller: own.caller,
        message: own.message.or_else(truncated_message).unwrap_or_default(),
        ..Parsed::at(own.time.as_deref())
    };
    let says_nothing = parsed.time.is_none() && parsed.message.is_empty();
    (!(is_truncated && says_nothing)).then_some(parsed)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_event_that_was_cut_does_not_take_the_time_of_its_body() {
        let times = |year| {
            format!(
                r#""requestReceivedTimestamp":"{year}-03-09T14:02:07.004512Z","stageTimestamp":"{year}-03-09T14:02:08.000000Z""#
            )
        };
        let alone = r#""stageTimestamp":"1999-03-09T14:02:08.000000Z""#;
        let body = format!(r#"{{"first":{{"a":1,{alone}}},"last":{{"a":1,{},"b":{{}}}}}}"#, times(1999));
        let event = format!(r#"{USUAL_START}"level":"Request","requestObject":{body},{}}}"#, times(2031));
        let own = Dated::parse(b"2031-03-09T14:02:08Z").map(|(time, _)| time.into());
        assert_eq!(usual_stage_time(&event), own);
        // Only a cut just after the object that has both times looks like the end of an event.
        let ambiguous = event.find(r#""b":{}}"#).unwrap() + r#""b":{}}"#.len();
        for length in (0..event.len()).filter(|&length| length != ambiguous) {
            assert_eq!(usual_stage_time(&event[..length]), None, "{}", &event[..length]);
        }
    }
}
