//! What makes a record the same record in another file, whatever wrapper or envelope it has there.

use std::hash::{BuildHasher, Hash};
use std::sync::LazyLock;

use foldhash::quality::RandomState;

use super::clock::{Reading, Stamp};
use super::event::audit_fields::{Field, Fields, USUAL_START};
use super::json_record;
use super::pairs::Value;
use super::record::Record;
use super::time::{DAY, MILLISECOND, Micros, SECOND, Yearless};

/// The length of the year in which [`Identity::time_of_year`] lies.
pub const YEAR: Micros = 366 * DAY;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Identity {
    /// It is equal for two copies of a record, within one process.
    pub key: u64,
    /// For ordering the records of one log. It is as written, in no known zone, and may have no real year.
    pub time: Micros,
    pub basis: Basis,
}

/// What an identity rests on, from the weakest to the surest.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Basis {
    /// The text, and the second at which a wrapper saw it.
    Stamp,
    /// The text, whose time is so round that another process could have written the same.
    RoundTime,
    /// The text, which has a time in microseconds.
    ExactTime,
    /// The id, the stage and the time of an audit event. No other event has all three.
    AuditId,
}

impl Identity {
    /// `None` for a record that has no time of its own and none from a wrapper.
    pub fn of(record: &Record<'_>, stamp: Option<Stamp>) -> Option<Self> {
        let by_text = || {
            let time = match record.time()? {
                Reading::Utc(moment) | Reading::Local(moment) => moment,
                Reading::Yearless(time) => in_leap_year(time),
            };
            let basis = if time % MILLISECOND == 0 { Basis::RoundTime } else { Basis::ExactTime };
            Some(Self { key: key_of(first_line(record)), time, basis })
        };
        let by_stamp = || {
            let time = time_of_stamp(stamp?)?;
            Some(Self { key: key_of((first_line(record), time / SECOND)), time, basis: Basis::Stamp })
        };
        Self::of_audit_event(record).or_else(by_text).or_else(by_stamp)
    }

    /// The backends of the audit log, and the clouds, each spell an event in their own way.
    #[inline]
    pub fn of_audit_event(record: &Record<'_>) -> Option<Self> {
        let raw = record.json()?;
        // A client may choose its id, and an aggregated API server logs the id of the request that it was passed.
        let identity = |id: &[u8], stage: &[u8], reading| match reading {
            Reading::Utc(time) | Reading::Local(time) if !id.is_empty() => {
                Some(Self { key: key_of((id, stage, time)), time, basis: Basis::AuditId })
            }
            _ => None,
        };
        if let Some((id, stage)) = usual_id_and_stage(raw.as_bytes())
            && let Some(time) = json_record::usual_stage_time(raw)
        {
            return identity(id, stage, time);
        }
        let fields = Fields::of(raw);
        if !json_record::is_audit_event(raw, &fields) {
            return None;
        }
        let stage = fields.get(Field::Stage).map(Value::text).unwrap_or_default();
        identity(fields.get(Field::AuditId)?.text().as_bytes(), stage.as_bytes(), json_record::audit_time(&fields)?)
    }

    /// Its time with the year left out, so that it can be compared with that of a klog header.
    pub fn time_of_year(self) -> Micros {
        Yearless::of(self.time).map_or(0, |(_, time)| in_leap_year(time))
    }
}

/// The seed differs in each process, so that no request can be made to pass for an earlier one.
#[inline]
pub fn key_of(value: impl Hash) -> u64 {
    static HASHER: LazyLock<RandomState> = LazyLock::new(RandomState::default);
    HASHER.hash_one(value)
}

/// The time at which a line was logged, with the year left out.
pub fn time_of_stamp(stamp: Stamp) -> Option<Micros> {
    match stamp {
        Stamp::Logged(moment) => Some(in_leap_year(Yearless::of(moment)?.1)),
        Stamp::Syslog(time) => Some(in_leap_year(time)),
        Stamp::Printed(_) => None,
    }
}

/// A copy may end inside a record, or have other indentation in its further lines.
pub fn first_line<'a>(record: &Record<'a>) -> &'a [u8] {
    let raw = record.raw.as_bytes();
    raw[..memchr::memchr(b'\n', raw).unwrap_or(raw.len())].trim_ascii_end()
}

/// Every scan of an audit log needs each event's identity, so the API server's own spelling is read without a parser.
#[inline]
fn usual_id_and_stage(event: &[u8]) -> Option<(&[u8], &[u8])> {
    const LEVELS: [&[u8]; 3] = [b"Metadata", b"RequestResponse", b"Request"];
    const STAGES: [&[u8]; 3] = [b"ResponseComplete", b"RequestReceived", b"ResponseStarted"];
    const UUID_BYTES: usize = 36;
    let rest = event.strip_prefix(USUAL_START.as_bytes())?.strip_prefix(b"\"level\":\"")?;
    let rest = LEVELS.iter().find_map(|level| rest.strip_prefix(*level))?.strip_prefix(b"\",\"auditID\":\"")?;
    let (id, rest) = rest.split_first_chunk::<UUID_BYTES>()?;
    let rest = rest.strip_prefix(b"\",\"stage\":\"")?;
    let stage = STAGES.into_iter().find(|stage| rest.strip_prefix(*stage).is_some_and(|end| end.starts_with(b"\"")))?;
    let is_plain = id.iter().fold(true, |is_plain, &byte| is_plain & (byte != b'"') & (byte != b'\\'));
    is_plain.then_some((id, stage))
}

fn in_leap_year(time: Yearless) -> Micros {
    time.in_year(2000).unwrap_or(0)
}
