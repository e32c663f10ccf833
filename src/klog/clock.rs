//! Turns the time in a record into a moment in UTC, by supplying the year and the zone.
//!
//! A [`Clock`] follows one stream in order. It advances by [`Tick`]s, which are whole minutes, so
//! that the part of a scan that must run in order has little to do.

use chrono::{DateTime, LocalResult, TimeZone};
use serde::{Deserialize, Serialize};

use super::time::{self, DAY, Dated, HOUR, MINUTE, Micros, SECOND, Yearless, is_plausible, round_to};

const ZONE_STEP: Micros = 15 * MINUTE;
/// The largest offset of any zone. A stamp further from its record was added when the log was replayed.
const ZONE_MAX: Micros = 14 * HOUR;
/// Two times this close were written in the same zone, since zones differ by twice as much or more.
pub const SAME_ZONE_MAX: Micros = ZONE_STEP / 2;

/// The time that a record gives for itself.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reading {
    Utc(Micros),
    Local(Micros),
    Yearless(Yearless),
}

impl From<Dated> for Reading {
    fn from(dated: Dated) -> Self {
        dated.utc().map_or(Self::Local(dated.local), Self::Utc)
    }
}

/// The time that a wrapper put on a line.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stamp {
    /// When the line was written, from a container runtime or the journal.
    Logged(Micros),
    /// When CI printed the line, which may be long after.
    Printed(Micros),
    /// A syslog time, with no year or zone.
    Syslog(Yearless),
}

/// A full date in a record.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Evidence {
    pub date: Dated,
    pub source: YearSource,
}

/// Where a stream's year came from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum YearSource {
    Option,
    Runtime,
    Preamble,
    Trace,
    Record,
    Ci,
    /// Another log of the same run.
    Run,
    FileTime,
}

impl YearSource {
    pub const NAMES: &[&str] = &["option", "runtime", "preamble", "trace", "record", "ci", "run", "file_time"];

    pub fn name(self) -> &'static str {
        Self::NAMES[self as usize]
    }
}

/// The zone in which logs were written.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(into = "String", try_from = "String")]
pub enum Zone {
    Fixed(Micros),
    Named(chrono_tz::Tz),
}

impl TryFrom<String> for Zone {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        let offset = match text.len() {
            3 => format!("{text}:00"),
            _ => text.clone(),
        };
        match (time::zone(offset.as_bytes()), text.parse()) {
            (Some((offset_micros, length)), _) if length == offset.len() => Ok(Self::Fixed(offset_micros)),
            (_, Ok(zone)) => Ok(Self::Named(zone)),
            _ if text.eq_ignore_ascii_case("utc") => Ok(Self::Fixed(0)),
            _ => Err(format!("`{text}` is not a zone: give a name such as Asia/Kolkata, or an offset such as +05:30")),
        }
    }
}

impl From<Zone> for String {
    fn from(zone: Zone) -> Self {
        match zone {
            Zone::Named(zone) => zone.name().to_owned(),
            Zone::Fixed(offset) => {
                let (sign, minutes) = (if offset < 0 { '-' } else { '+' }, offset.abs() / MINUTE);
                format!("{sign}{:02}:{:02}", minutes / 60, minutes % 60)
            }
        }
    }
}

impl Zone {
    pub const UTC: Self = Self::Fixed(0);

    /// The wall-clock time at a moment.
    pub fn to_local(self, moment: Micros) -> Micros {
        match self {
            Self::Fixed(offset) => moment + offset,
            Self::Named(zone) => DateTime::from_timestamp_micros(moment)
                .map_or(moment, |moment| moment.with_timezone(&zone).naive_local().and_utc().timestamp_micros()),
        }
    }

    /// The moment of a wall-clock time. When daylight saving ends, an hour occurs twice. The first
    /// is chosen unless that would take the log well back from `previous`.
    pub fn to_utc(self, local: Micros, previous: Option<Micros>) -> Option<Micros> {
        let zone = match self {
            Self::Fixed(offset) => return Some(local - offset),
            Self::Named(zone) => zone,
        };
        match zone.from_local_datetime(&DateTime::from_timestamp_micros(local)?.naive_utc()) {
            LocalResult::Single(moment) => Some(moment.timestamp_micros()),
            LocalResult::Ambiguous(first, second) => {
                let goes_back = previous.is_some_and(|previous| first.timestamp_micros() < previous - 2 * MINUTE);
                Some(if goes_back { second } else { first }.timestamp_micros())
            }
            // In the hour that daylight saving skips, the writer's clock had not changed yet.
            LocalResult::None => Some(self.to_utc(local - HOUR, None)? + HOUR),
        }
    }
}

/// `--year` and `--tz`, which overrule the log.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Overrides {
    pub year: Option<i32>,
    pub zone: Option<Zone>,
}

/// One minute of a stream, with the stamp and the date that its records had.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Tick {
    pub reading: Reading,
    pub logged: Option<Micros>,
    pub evidence: Option<Evidence>,
}

impl Tick {
    /// The minute of a record and the time into that minute; `None` if nothing gives it a time.
    #[inline]
    pub fn of(reading: Option<Reading>, stamp: Option<Stamp>, evidence: Option<Evidence>) -> Option<(Self, Micros)> {
        let evidence = evidence.filter(|evidence| is_plausible(evidence.date.local));
        let reading = reading.or(match stamp {
            Some(Stamp::Logged(moment)) => Some(Reading::Utc(moment)),
            Some(Stamp::Syslog(time)) => Some(Reading::Yearless(time)),
            Some(Stamp::Printed(_)) | None => None,
        })?;
        let floor = |micros: Micros| micros - micros.rem_euclid(MINUTE);
        let (reading, micros) = match reading {
            Reading::Utc(moment) | Reading::Local(moment) if !is_plausible(moment) => return None,
            Reading::Utc(moment) => (Reading::Utc(floor(moment)), moment),
            Reading::Local(moment) => (Reading::Local(floor(moment)), moment),
            // A leap second stays in its day.
            Reading::Yearless(time) => {
                let of_day = time.of_day.min(DAY - SECOND + time.of_day % SECOND);
                (Reading::Yearless(Yearless { of_day: floor(of_day), ..time }), of_day)
            }
        };
        let logged = match stamp {
            Some(Stamp::Logged(moment)) if is_plausible(moment) => Some(floor(moment)),
            _ => None,
        };
        Some((Self { reading, logged, evidence }, micros.rem_euclid(MINUTE)))
    }

    /// The year and the zone that this tick shows by itself.
    pub fn shown(&self) -> Option<Start> {
        let near = |moment: Micros| match self.reading {
            Reading::Yearless(time) => time.nearest(moment),
            Reading::Local(local) | Reading::Utc(local) => Some((Yearless::of(local)?.0, local)),
        };
        let by_runtime = self.logged.and_then(|logged| {
            let (year, local) = near(logged)?;
            let offset = round_to(local - logged, ZONE_STEP);
            (offset.abs() <= ZONE_MAX).then_some(Start { year, offset: Some(offset), source: YearSource::Runtime })
        });
        by_runtime.or_else(|| {
            let Evidence { date, source } = self.evidence?;
            Some(Start { year: near(date.local)?.0, offset: date.offset, source })
        })
    }
}

/// The year and zone of a stream at some point.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Start {
    pub year: i32,
    pub offset: Option<Micros>,
    pub source: YearSource,
}

/// How the year changes between two records that follow one another.
///
/// Only a step from autumn or winter to the start of a year is New Year, so that a log which
/// runs backwards does not change its year. Records are slightly out of order, so December may follow January.
pub fn year_step(from_month: u8, to_month: u8) -> i32 {
    match (from_month, to_month) {
        (10.., 1..=3) => 1,
        (1, 12) => -1,
        _ => 0,
    }
}

/// A point on which the log contradicts what was assumed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Conflict {
    Year {
        assumed: i32,
        shown: i32,
    },
    Zone {
        shown: Micros,
    },
    /// Times with no zone, read as UTC, are this far ahead of neighbouring times that have a zone.
    Unzoned {
        lead: Micros,
    },
}

/// The state of one stream's time.
#[derive(Clone, Debug)]
pub struct Clock {
    overrides: Overrides,
    now: Start,
    month: Option<u8>,
    previous: Option<Micros>,
    /// Whether `previous` was read as UTC only because its zone is unknown.
    was_assumed: bool,
    /// Whether a trace, or a stamp that was added without delay, has shown the zone.
    is_zone_sure: bool,
    /// The date of the last record that stated its own zone.
    last_dated: Option<Dated>,
    conflict: Option<Conflict>,
}

impl Clock {
    /// `start` is the year and zone of the first record.
    pub fn new(start: Start, overrides: Overrides) -> Self {
        let now = overrides.year.map_or(start, |year| Start { year, source: YearSource::Option, ..start });
        Self {
            overrides,
            now,
            month: None,
            previous: None,
            was_assumed: false,
            is_zone_sure: false,
            last_dated: None,
            conflict: None,
        }
    }

    pub fn year(&self) -> i32 {
        self.now.year
    }

    /// The first contradiction since the last call.
    pub fn take_conflict(&mut self) -> Option<Conflict> {
        self.conflict.take()
    }

    /// The moment of the next tick; `None` for a date that its year does not have.
    pub fn advance(&mut self, tick: &Tick) -> Option<Micros> {
        let shown = tick.shown();
        let local = match tick.reading {
            Reading::Utc(moment) => {
                self.last_dated = tick.evidence.map(|evidence| evidence.date).or(self.last_dated);
                return Some(self.reach(moment, false));
            }
            Reading::Local(local) => {
                if let Some(shown) = shown.filter(|_| tick.evidence.is_some() && self.overrides.year.is_none()) {
                    (self.now.year, self.now.source, self.month) =
                        (shown.year, shown.source, Some(Yearless::of(local)?.1.month));
                }
                local
            }
            Reading::Yearless(time) => {
                self.follow(time.month, shown);
                time.in_year(self.now.year)?
            }
        };
        // A stamp that was added late must not change a zone that is already known.
        let is_late = tick.logged.is_some_and(|logged| as_zone(local - logged).is_none());
        let offset = shown.and_then(|shown| shown.offset).filter(|_| !(is_late && self.is_zone_sure));
        self.is_zone_sure |= offset.is_some() && !is_late;
        // One process has one zone, so a dated record at nearly the same wall-clock time gives it.
        let neighbour =
            self.last_dated.take().filter(|date| !self.is_zone_sure && (date.local - local).abs() <= SAME_ZONE_MAX);
        self.now.offset = offset.or(neighbour.and_then(|date| date.offset)).or(self.now.offset);
        let zone = self.overrides.zone.unwrap_or(Zone::Fixed(self.now.offset.unwrap_or(0)));
        let moment = zone.to_utc(local, self.previous)?;
        if let Some(shown) = offset.filter(|&shown| shown != local - moment) {
            self.conflict.get_or_insert(Conflict::Zone { shown });
        }
        Some(self.reach(moment, self.overrides.zone.is_none() && self.now.offset.is_none()))
    }

    /// Moves to `moment`. A step back by whole quarters of an hour, between a time with a zone and
    /// one without, suggests a wrong zone. A step forward proves nothing, since the log may be quiet.
    fn reach(&mut self, moment: Micros, is_assumed: bool) -> Micros {
        let back = self.previous.replace(moment).and_then(|previous| as_zone(previous - moment));
        if std::mem::replace(&mut self.was_assumed, is_assumed) != is_assumed
            && let Some(back) = back.filter(|back| (HOUR..=ZONE_MAX).contains(back))
        {
            self.conflict.get_or_insert(Conflict::Unzoned { lead: if is_assumed { -back } else { back } });
        }
        moment
    }

    fn follow(&mut self, month: u8, shown: Option<Start>) {
        self.now.year += self.month.replace(month).map_or(0, |last| year_step(last, month));
        let Some(shown) = shown else { return };
        if shown.year != self.now.year
            && matches!(self.now.source, YearSource::Option | YearSource::Run | YearSource::FileTime)
        {
            self.conflict.get_or_insert(Conflict::Year { assumed: self.now.year, shown: shown.year });
        }
        if self.overrides.year.is_none() {
            (self.now.year, self.now.source) = (shown.year, shown.source);
        }
    }
}

/// The span between two ticks as a zone offset, if it is within a minute of whole quarters of an hour.
pub fn as_zone(span: Micros) -> Option<Micros> {
    Some(round_to(span, ZONE_STEP)).filter(|zone| (span - zone).abs() <= MINUTE)
}
