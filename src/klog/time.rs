//! Dates and times as logs spell them, in microseconds.

use chrono::{DateTime, Datelike, NaiveDate};

use super::text::{digits, has_shape, number};

/// A number of microseconds: either a moment, counted from 1970, or a length of time.
pub type Micros = i64;

pub const MILLISECOND: Micros = 1_000;
pub const SECOND: Micros = 1_000_000;
pub const MINUTE: Micros = 60 * SECOND;
pub const HOUR: Micros = 60 * MINUTE;
pub const DAY: Micros = 24 * HOUR;

const MONTHS: [&[u8; 3]; 12] =
    [b"Jan", b"Feb", b"Mar", b"Apr", b"May", b"Jun", b"Jul", b"Aug", b"Sep", b"Oct", b"Nov", b"Dec"];

/// The last whole year that fits SQL's time functions, which count nanoseconds in 64 bits.
pub const YEAR_MAX: u16 = 2261;

/// Whether a log could have been written at `moment`. This rules out Go's zero time, for example.
#[inline]
pub fn is_plausible(moment: Micros) -> bool {
    // The start of the year after `YEAR_MAX`.
    (0..9_214_646_400 * SECOND).contains(&moment)
}

/// A wall-clock time with no year, as in a klog header.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Yearless {
    pub month: u8,
    pub day: u8,
    pub of_day: Micros,
}

impl Yearless {
    /// `None` for a date that no year has.
    pub fn new(month: i64, day: i64, of_day: Micros) -> Option<Self> {
        const DAYS: [u8; 12] = [31, 29, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31];
        let (month, day) = (u8::try_from(month).ok()?, u8::try_from(day).ok()?);
        let days = *DAYS.get(usize::from(month).checked_sub(1)?)?;
        (1..=days).contains(&day).then_some(Self { month, day, of_day })
    }

    /// Parses syslog's `Mar  9 14:02:07.004600`. Also returns its length.
    pub fn parse_syslog(bytes: &[u8]) -> Option<(Self, usize)> {
        let month = month_named(bytes)?;
        if bytes.get(3) != Some(&b' ') || bytes.get(6) != Some(&b' ') {
            return None;
        }
        let day = number(bytes[4..6].trim_ascii_start())?;
        let (of_day, length) = time_of_day(&bytes[7..])?;
        Some((Self::new(month, day, of_day)?, 7 + length))
    }

    /// Splits a moment into its year and its time within that year.
    pub fn of(moment: Micros) -> Option<(i32, Self)> {
        let date = DateTime::from_timestamp_micros(moment)?;
        let rest = Self::new(date.month().into(), date.day().into(), moment.rem_euclid(DAY))?;
        Some((date.year(), rest))
    }

    /// `None` for 29 February outside a leap year.
    pub fn in_year(self, year: i32) -> Option<Micros> {
        Some(midnight(year, self.month.into(), self.day.into())? + self.of_day)
    }

    /// The year that puts this time closest to `moment`, and the time in that year.
    pub fn nearest(self, moment: Micros) -> Option<(i32, Micros)> {
        let (year, other) = Self::of(moment)?;
        let year = match i32::from(self.month) - i32::from(other.month) {
            7.. => year - 1,
            ..=-7 => year + 1,
            _ => year,
        };
        Some((year, self.in_year(year)?))
    }
}

/// A wall-clock time with its date, and its zone if that was written.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Dated {
    pub local: Micros,
    /// How far the wall clock is ahead of UTC.
    pub offset: Option<Micros>,
}

impl Dated {
    /// Parses RFC 3339 and variants such as `2031/03/09 14:02:07`. Also returns the length.
    #[inline]
    pub fn parse(bytes: &[u8]) -> Option<(Self, usize)> {
        if !(has_shape(bytes, b"9999-99-99") || has_shape(bytes, b"9999/99/99"))
            || !matches!(bytes.get(10), Some(b'T' | b' '))
        {
            return None;
        }
        let year = two_digits(bytes, 0) * 100 + two_digits(bytes, 2);
        let date = midnight(year.try_into().ok()?, two_digits(bytes, 5), two_digits(bytes, 8))?;
        let (of_day, length) = time_of_day(&bytes[11..])?;
        let zone = zone(&bytes[11 + length..]);
        let dated = Self { local: date + of_day, offset: zone.map(|(offset, _)| offset) };
        Some((dated, 11 + length + zone.map_or(0, |(_, length)| length)))
    }

    /// What a user might type: a date alone, or with a time that may lack its seconds.
    pub fn parse_loosely(text: &str) -> Option<Self> {
        let (start, zone) = text.split_at_checked(text.len().min(16))?;
        let whole = match start.len() {
            10 => format!("{start} 00:00:00"),
            _ if zone.starts_with(':') => text.to_owned(),
            _ => format!("{start}:00{zone}"),
        };
        Self::parse(whole.as_bytes()).filter(|(_, length)| *length == whole.len()).map(|(dated, _)| dated)
    }

    /// Go's default spelling: `2031-03-09 14:02:10.1 +0530 IST m=+55.1`.
    pub fn parse_go(bytes: &[u8]) -> Option<Self> {
        let (dated, length) = Self::parse(bytes)?;
        let spaced = || Some(zone(bytes[length..].strip_prefix(b" ")?)?.0);
        Some(Self { offset: dated.offset.or_else(spaced), ..dated })
    }

    /// A trace header's `09-Mar-2031 14:02:15.100`.
    pub fn parse_trace(bytes: &[u8]) -> Option<Self> {
        if !has_shape(bytes, b"99-") || !has_shape(bytes.get(6..)?, b"-9999 ") {
            return None;
        }
        let year = number(&bytes[7..11])?.try_into().ok()?;
        let date = midnight(year, month_named(&bytes[3..])?, two_digits(bytes, 0))?;
        Some(Self { local: date + time_of_day(&bytes[12..])?.0, offset: None })
    }

    /// The moment, if the zone was written.
    pub fn utc(self) -> Option<Micros> {
        self.offset.map(|offset| self.local - offset)
    }
}

/// Parses `14:02:07` with any fraction. Returns the time since midnight and the length.
#[inline(always)]
pub fn time_of_day(bytes: &[u8]) -> Option<(Micros, usize)> {
    if !has_shape(bytes, b"99:99:99") {
        return None;
    }
    let (hour, minute, second) = (two_digits(bytes, 0), two_digits(bytes, 3), two_digits(bytes, 6));
    if hour > 23 || minute > 59 || second > 60 {
        return None;
    }
    let whole = hour * HOUR + minute * MINUTE + second * SECOND;
    let places = match bytes.get(8) {
        Some(b'.') => digits(&bytes[9..]),
        _ => 0,
    };
    if places == 0 {
        return Some((whole, 8));
    }
    let micros = match &bytes[9..9 + places] {
        all if places >= 6 => (two_digits(all, 0) * 100 + two_digits(all, 2)) * 100 + two_digits(all, 4),
        few => {
            few.iter().zip([100_000, 10_000, 1000, 100, 10]).map(|(digit, unit)| i64::from(digit & 0xf) * unit).sum()
        }
    };
    Some((whole + micros, 9 + places))
}

/// Parses `Z`, `+05:30` or `+0530`. Returns the offset from UTC and the length.
pub fn zone(bytes: &[u8]) -> Option<(Micros, usize)> {
    let (sign, rest) = match bytes.split_first()? {
        (b'Z', _) => return Some((0, 1)),
        (b'+', rest) => (1, rest),
        (b'-', rest) => (-1, rest),
        _ => return None,
    };
    let minutes_at = if has_shape(rest, b"99:99") { 3 } else { has_shape(rest, b"9999").then_some(2)? };
    let (hours, minutes) = (two_digits(rest, 0), two_digits(rest, minutes_at));
    (hours < 24 && minutes < 60).then_some((sign * (hours * HOUR + minutes * MINUTE), minutes_at + 3))
}

/// Parses seconds, milliseconds, microseconds or nanoseconds since 1970, told apart by their size.
pub fn parse_epoch(text: &str) -> Option<Micros> {
    if text.contains(['e', 'E']) {
        let plain = text.parse::<f64>().ok().filter(|value| value.abs() < 1e19)?;
        return parse_epoch(&plain.to_string());
    }
    let (whole, fraction) = text.split_once('.').unwrap_or((text, ""));
    let whole = number(whole.as_bytes()).filter(|_| digits(fraction.as_bytes()) == fraction.len())?;
    let places = match whole {
        ..100_000_000_000 => 6,
        100_000_000_000..100_000_000_000_000 => 3,
        100_000_000_000_000..100_000_000_000_000_000 => 0,
        _ => return Some(whole / 1000),
    };
    // A float is only close to the microsecond that was meant, so round by the next digit.
    let digit = |place: usize| fraction.as_bytes().get(place).map_or(0, |digit| i64::from(digit & 0xf));
    Some((0..places).fold(whole, |micros, place| micros * 10 + digit(place)) + i64::from(digit(places) >= 5))
}

/// The multiple of `unit` that is closest to `span`.
pub fn round_to(span: Micros, unit: Micros) -> Micros {
    (span + unit / 2).div_euclid(unit) * unit
}

/// The two digits at `at`, which the caller has checked.
#[inline]
pub fn two_digits(bytes: &[u8], at: usize) -> i64 {
    i64::from(bytes[at] & 0xf) * 10 + i64::from(bytes[at + 1] & 0xf)
}

fn month_named(bytes: &[u8]) -> Option<i64> {
    let name = bytes.first_chunk::<3>()?;
    (1..).zip(MONTHS).find_map(|(number, month)| (month == name).then_some(number))
}

#[inline]
fn midnight(year: i32, month: i64, day: i64) -> Option<Micros> {
    const DAYS_BEFORE_1970: i64 = 719_163;
    let date = NaiveDate::from_ymd_opt(year, month.try_into().ok()?, day.try_into().ok()?)?;
    Some((i64::from(date.num_days_from_ce()) - DAYS_BEFORE_1970) * DAY)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_spelling_of_one_moment_agrees() {
        let moment = Some(1_700_000_000_250_000);
        for text in [
            "2023-11-14T22:13:20.25Z",
            "2023-11-15T03:43:20.250+0530",
            "2023-11-14T21:13:20.250000999-01:00",
            "2023-11-15 06:13:20.25 +0800 CST m=+1.5",
        ] {
            assert_eq!(Dated::parse_go(text.as_bytes()).and_then(Dated::utc), moment, "{text}");
        }
        assert_eq!(Dated::parse_trace(b"14-Nov-2023 22:13:20.250").map(|at| at.local), moment);
        let (syslog, _) = Yearless::parse_syslog(b"Nov 14 22:13:20.25").unwrap();
        assert_eq!(syslog.in_year(2023), moment);
    }

    #[test]
    fn impossible_dates_are_none() {
        for text in ["2023-02-29T00:00:00Z", "2023-13-01T00:00:00Z", "2023-01-01T24:00:00Z", "2023"] {
            assert_eq!(Dated::parse(text.as_bytes()), None, "{text}");
        }
        assert_eq!(Yearless::new(2, 30, 0), None);
    }
}
