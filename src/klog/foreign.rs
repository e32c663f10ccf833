//! The formats other than klog that share its stream: JSON, logrus, capnslog and Go's own log.

use std::borrow::Cow;

use super::clock::Reading;
use super::header::Severity;
use super::json::{self, Object};
use super::pairs::{Pairs, Value};
use super::record::Format;
use super::text::{contains, digits, number};
use super::time::{Dated, Micros};

const TIME_KEYS: [&str; 4] = ["ts", "time", "timestamp", "@timestamp"];
const LEVEL_KEYS: [&str; 2] = ["level", "severity"];
const MESSAGE_KEYS: [&str; 2] = ["msg", "message"];

/// What a line in another format says.
#[derive(Debug, Default)]
pub struct Entry<'a> {
    pub format: Format,
    pub time: Option<Reading>,
    pub severity: Option<Severity>,
    /// `dir/file.go:88`.
    pub caller: Option<Cow<'a, str>>,
    pub message: Cow<'a, str>,
    pub attrs: Attrs<'a>,
}

/// Where an entry's keys and values are.
#[derive(Debug, Default)]
pub enum Attrs<'a> {
    #[default]
    None,
    Pairs(Pairs<'a>),
    Object(Object<'a>),
    /// capnslog's `etcdserver: `.
    Package(&'a str),
}

impl<'a> Entry<'a> {
    /// Calls `visit` with each pair that has no column of its own.
    pub fn each_attr<'s>(&'s self, mut visit: impl FnMut(&'s str, Value<'a>)) {
        let mut own = match self.format {
            Format::Audit => [&[][..]; 4],
            _ => [&TIME_KEYS[..], &LEVEL_KEYS, &MESSAGE_KEYS, &["caller"]],
        };
        // Only the first key of each kind is the logger's. A later one is the caller's pair.
        let mut offer = |key: &'s str, value| match own.iter_mut().find(|keys| keys.contains(&key)) {
            Some(keys) => *keys = &[],
            None => visit(key, value),
        };
        match &self.attrs {
            Attrs::None => {}
            Attrs::Pairs(pairs) => pairs.clone().for_each(|(key, value)| offer(key, value)),
            Attrs::Object(object) => object.members().for_each(|(key, value)| offer(key, value)),
            Attrs::Package(package) => offer("package", Value::Bare(package)),
        }
    }
}

/// Whether a line is a logger's JSON, as opposed to an object that a klog message quotes.
pub fn looks_like_json(line: &[u8]) -> bool {
    let Some(members) = line.strip_prefix(b"{").map(<[u8]>::trim_ascii_start) else {
        return false;
    };
    let has = |keys: &[&[u8]]| keys.iter().any(|key| contains(members, key));
    members.starts_with(b"\"ts\":")
        || members.starts_with(b"\"level\":")
        || members.starts_with(b"\"")
            && (has(&[b"\"auditID\":"])
                || has(&[b"\"msg\":"]) && has(&[b"\"ts\":", b"\"level\":", b"\"time\":"])
                || has(&[b"\"message\":"]) && has(&[b"\"level\":", b"\"severity\":"]))
}

/// `{"ts":1930831328100.25,"caller":"sync/sync.go:51","msg":"Synced","v":2}`, zap, or an audit event.
pub fn json(raw: &str) -> Option<Entry<'_>> {
    let object = Object::parse(raw).filter(|_| !json::is_too_deep(raw))?;
    let first = |keys: &[&str]| object.members().find(|(key, _)| keys.contains(key)).map(|(_, value)| value.text());
    let entry = if object.get("auditID").is_some() && object.get("requestURI").is_some() {
        let time = object.text("stageTimestamp").or_else(|| first(&["requestReceivedTimestamp", "timestamp"]));
        Entry {
            format: Format::Audit,
            time: time.as_deref().and_then(reading),
            severity: Some(Severity::Info),
            message: object.text("requestURI").unwrap_or_default(),
            ..Entry::default()
        }
    } else {
        // Kubernetes writes no level: its errors are the records that have no verbosity.
        let implied = || match object.get("v") {
            Some(_) => Some(Severity::Info),
            None => object.get("ts").map(|_| Severity::Error),
        };
        Entry {
            format: Format::Json,
            time: first(&TIME_KEYS).as_deref().and_then(reading),
            severity: first(&LEVEL_KEYS).map_or_else(implied, |word| Severity::from_word(&word)),
            caller: object.text("caller"),
            message: first(&MESSAGE_KEYS).unwrap_or_default(),
            attrs: Attrs::None,
        }
    };
    Some(Entry { attrs: Attrs::Object(object), ..entry })
}

pub fn looks_like_logrus(line: &[u8]) -> bool {
    line.starts_with(b"time=") && contains(line, b" level=")
        || line.starts_with(b"level=") && contains(line, b" msg=")
        || terminal_level(line).is_some()
}

/// `time="2031-03-09T14:02:07Z" level=info msg="Starting" node=a`, or `INFO[0003] Starting`.
pub fn logrus(raw: &str) -> Option<Entry<'_>> {
    let entry = Entry { format: Format::Logrus, ..Entry::default() };
    if let Some(severity) = terminal_level(raw.as_bytes()) {
        let (time, message) = raw[5..].split_once(']')?;
        let time = Dated::parse(time.as_bytes()).map(|(dated, _)| dated.into());
        return Some(Entry { time, severity: Some(severity), message: message.trim_start().into(), ..entry });
    }
    let first = |keys: &[&str]| Pairs::new(raw).find(|(key, _)| keys.contains(key)).map(|(_, value)| value.text());
    Some(Entry {
        time: first(&TIME_KEYS).as_deref().and_then(reading),
        severity: first(&LEVEL_KEYS).and_then(|word| Severity::from_word(&word)),
        caller: first(&["caller"]),
        message: first(&MESSAGE_KEYS).unwrap_or_default(),
        attrs: Attrs::Pairs(Pairs::new(raw)),
        ..entry
    })
}

fn terminal_level(line: &[u8]) -> Option<Severity> {
    let (level, rest) = line.split_first_chunk::<5>()?;
    let severity = match level {
        b"DEBU[" | b"TRAC[" => Severity::Debug,
        b"INFO[" => Severity::Info,
        b"WARN[" => Severity::Warning,
        b"ERRO[" => Severity::Error,
        b"FATA[" | b"PANI[" => Severity::Fatal,
        _ => return None,
    };
    (digits(rest) >= 4).then_some(severity)
}

/// The time, the level and the offset of the text in `2031-03-09 14:05:00.250000 W | text`.
pub fn capnslog_prefix(line: &[u8]) -> Option<(Dated, Severity, usize)> {
    let (dated, mut at) = Dated::parse(line)?;
    if line[at..].starts_with(b" [") {
        at += line[at..].iter().take(100).position(|&byte| byte == b']')? + 1;
    }
    let severity = match line[at..] {
        [b' ', b'C', b' ', b'|', ..] => Severity::Fatal,
        [b' ', b'E', b' ', b'|', ..] => Severity::Error,
        [b' ', b'W', b' ', b'|', ..] => Severity::Warning,
        [b' ', b'N' | b'I', b' ', b'|', ..] => Severity::Info,
        [b' ', b'D' | b'T', b' ', b'|', ..] => Severity::Debug,
        _ => return None,
    };
    Some((dated, severity, at + 4))
}

/// The text log of etcd 3.3 and 3.4.
pub fn capnslog(raw: &str) -> Option<Entry<'_>> {
    let (dated, severity, at) = capnslog_prefix(raw.as_bytes())?;
    let text = raw[at..].trim_start();
    let (attrs, message) = match text.split_once(": ") {
        Some((package, message)) if !package.contains(' ') => (Attrs::Package(package), message),
        _ => (Attrs::None, text),
    };
    let (time, severity) = (Some(dated.into()), Some(severity));
    Some(Entry { format: Format::Capnslog, time, severity, caller: None, message: message.into(), attrs })
}

/// Where the date starts, the time, and the offset of the text in `[restful] 2031/03/09 14:02:07 text`.
pub fn go_log_prefix(line: &[u8]) -> Option<(usize, Dated, usize)> {
    const PREFIXES: [&[u8]; 7] = [b"", b"raft", b"[restful] ", b"INFO: ", b"WARNING: ", b"ERROR: ", b"FATAL: "];
    PREFIXES.iter().find_map(|prefix| {
        let rest = line.strip_prefix(*prefix).filter(|rest| rest.get(4) == Some(&b'/'))?;
        let (dated, length) = Dated::parse(rest)?;
        Some((prefix.len(), dated, prefix.len() + length))
    })
}

/// `2031/03/09 14:02:07 log.go:33: text`, also as gRPC and raft dress it with a level.
pub fn go_log(raw: &str) -> Option<Entry<'_>> {
    fn split_level(text: &str) -> Option<(Severity, &str)> {
        let (word, rest) = text.split_once(": ")?;
        Some((Severity::from_word(word)?, rest))
    }
    let (date_start, dated, at) = go_log_prefix(raw.as_bytes())?;
    let text = raw[at..].trim_start();
    let (severity, text) = split_level(text)
        .or_else(|| Some((split_level(&raw[..date_start])?.0, text)))
        .unwrap_or((Severity::Info, text));
    let (caller, message) = match text.split_once(": ") {
        Some((caller, message)) if caller.contains(".go:") && !caller.contains(' ') => (Some(caller.into()), message),
        _ => (None, text),
    };
    let (time, severity) = (Some(dated.into()), Some(severity));
    Some(Entry { format: Format::GoLog, time, severity, caller, message: message.into(), attrs: Attrs::None })
}

fn reading(text: &str) -> Option<Reading> {
    match Dated::parse_go(text.as_bytes()) {
        Some(dated) => Some(dated.into()),
        None => epoch(text).map(Reading::Utc),
    }
}

/// Seconds, milliseconds, microseconds or nanoseconds since 1970, told apart by their size.
fn epoch(text: &str) -> Option<Micros> {
    if text.contains(['e', 'E']) {
        let plain = text.parse::<f64>().ok().filter(|value| value.abs() < 1e19)?;
        return epoch(&plain.to_string());
    }
    let (whole, fraction) = text.split_once('.').unwrap_or((text, ""));
    let whole = number(whole.as_bytes())?;
    let places = match whole {
        ..100_000_000_000 => 6,
        100_000_000_000..100_000_000_000_000 => 3,
        100_000_000_000_000..100_000_000_000_000_000 => 0,
        _ => return Some(whole / 1000),
    };
    // The float is only near the microsecond that was meant, so round by the next digit.
    let digit = |place: usize| fraction.as_bytes().get(place).map_or(0, |digit| i64::from(digit & 0xf));
    Some((0..places).fold(whole, |micros, place| micros * 10 + digit(place)) + i64::from(digit(places) >= 5))
}
