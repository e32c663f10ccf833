//! Parses the time of an entry, as an API or a portal's download spells it.

use chrono::{DateTime, NaiveDate, SecondsFormat};

use crate::klog::time::{Dated, HOUR, Micros, is_plausible, parse_epoch, time_of_day};

/// Parses the times of one file, and remembers what they have shown about its spelling.
#[derive(Debug, Default)]
pub struct Dates {
    /// Whether the file's header says that its times are not in UTC.
    pub is_local: bool,
    is_day_first: Option<bool>,
    problem: Option<String>,
}

impl Dates {
    /// A time without a zone is in UTC, as every provider writes it by default.
    pub fn parse(&mut self, text: &str) -> Option<Micros> {
        let text = text.trim();
        let parsed = match Dated::parse_go(text.as_bytes()).filter(|_| !text.ends_with(['M', 'm'])) {
            Some(dated) => Ok(dated),
            // A spreadsheet rounds a long number to a few digits and writes it with an exponent.
            None => match parse_epoch(text).filter(|_| text.len() >= 10 && !text.contains("E+")) {
                Some(moment) => Ok(Dated { local: moment, offset: Some(0) }),
                None => self.parse_localised(text).map(|local| Dated { local, offset: None }),
            },
        };
        let moment = parsed.and_then(|dated| match dated.utc() {
            None if self.is_local => Err("is in an unknown local zone"),
            moment => Some(moment.unwrap_or(dated.local)).filter(|&moment| is_plausible(moment)).ok_or(UNKNOWN),
        });
        let report = |cause| {
            let shown = &text[..text.floor_char_boundary(60)];
            let fix = "export times in UTC, as in 2031-03-09T14:02:07Z";
            self.problem.get_or_insert_with(|| format!("the time `{shown}` {cause}, and is not used; {fix}"));
        };
        moment.map_err(report).ok()
    }

    /// Why a time could not be parsed, since the last call.
    pub fn take_problem(&mut self) -> Option<String> {
        self.problem.take()
    }

    /// Parses `3/9/2031, 2:02:07.004 PM`, `09.03.2031 14:02:07,004` and the like.
    fn parse_localised(&mut self, text: &str) -> Result<Micros, &'static str> {
        let mut words = text.split_whitespace();
        let date = words.next().ok_or(UNKNOWN)?.trim_end_matches(',');
        let clock = words.next().ok_or(UNKNOWN)?.replace(',', ".");
        let half_day = words.next().filter(|word| *word != "UTC");
        let padding = if clock.find(':') == Some(1) { "0" } else { "" };
        let clock = format!("{padding}{clock}");
        let (of_day, _) = time_of_day(clock.as_bytes()).filter(|(_, length)| *length == clock.len()).ok_or(UNKNOWN)?;
        let of_day = match half_day {
            None => of_day,
            Some("AM" | "am" | "a.m.") => of_day % (12 * HOUR),
            Some("PM" | "pm" | "p.m.") => of_day % (12 * HOUR) + 12 * HOUR,
            Some(_) => return Err(UNKNOWN),
        };
        let numbers: Result<Vec<u16>, _> = date.split(['/', '.', '-']).map(str::parse).collect();
        let (year, month, day) = match numbers.as_deref() {
            Ok(&[year @ 1000..=9999, month, day]) => (year, month, day),
            Ok(&[first, second, year @ 1000..=9999]) => match self.is_day_first(first, second, date, half_day)? {
                true => (year, second, first),
                false => (year, first, second),
            },
            _ => return Err(UNKNOWN),
        };
        let date = NaiveDate::from_ymd_opt(year.into(), month.into(), day.into()).ok_or(UNKNOWN)?;
        Ok(date.and_time(chrono::NaiveTime::MIN).and_utc().timestamp_micros() + of_day)
    }

    /// Dates with dots have the day first. With slashes, only the American spelling has an upper
    /// case AM or PM and no leading zeros.
    fn is_day_first(
        &mut self,
        first: u16,
        second: u16,
        date: &str,
        half_day: Option<&str>,
    ) -> Result<bool, &'static str> {
        if first > 12 || second > 12 {
            self.is_day_first = Some(first > 12);
        }
        let is_american = matches!(half_day, Some("AM" | "PM")) && !date.starts_with('0') && !date.contains("/0");
        let by_spelling = (date.contains('.') || first == second || is_american).then_some(!is_american);
        self.is_day_first.or(by_spelling).ok_or("could have the day or the month first")
    }
}

const UNKNOWN: &str = "is not in a known form";

/// A moment as an audit event spells it.
pub fn rfc_3339(moment: Micros) -> Option<String> {
    Some(DateTime::from_timestamp_micros(moment)?.to_rfc3339_opts(SecondsFormat::Micros, true))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_spelling_of_one_moment_agrees() {
        for text in [
            "2031-03-09T14:02:07.004Z",
            "2031-03-09 14:02:07.004",
            "2031-03-09T15:02:07.0040000+01:00",
            "1930831327004",
            "1930831327004000000",
            "3/9/2031, 2:02:07.004 PM",
            "3/9/2031, 2:02:07.004\u{202f}PM",
            "9.3.2031, 14:02:07,004",
            "2031/3/9 14:02:07.004",
            "2031-03-09 02:02:07.004 PM",
        ] {
            assert_eq!(Dates::default().parse(text), Some(1_930_831_327_004_000), "{text}");
        }
    }

    #[test]
    fn an_ambiguous_date_needs_an_earlier_one_that_is_not() {
        let mut dates = Dates::default();
        assert_eq!(dates.parse("09/03/2031, 14:02:07"), None);
        assert!(dates.take_problem().unwrap().contains("day or the month first"));
        dates.parse("13/03/2031, 12:00:00 am").unwrap();
        assert_eq!(dates.parse("09/03/2031, 14:02:07"), Some(1_930_831_327_000_000));
    }
}
