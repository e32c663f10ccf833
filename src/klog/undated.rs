//! Times as people say them, such as `00:45` or `05-06 00:45:19`, and the day of the logs that they mean.

use std::collections::BTreeSet;
use std::fmt;
use std::ops::RangeInclusive;

use chrono::DateTime;

use super::clock::Zone;
use super::text::{has_shape, number};
use super::time::{self, DAY, MINUTE, Micros, SECOND, Yearless, time_of_day};

/// An error names at most this many days.
const DAYS_NAMED_MAX: usize = 8;

/// The time from the first record of a log to its last.
pub type Span = RangeInclusive<Micros>;

/// A time that lacks its year, and perhaps its whole date.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Undated {
    of_day: Micros,
    /// The same time with its month and day, if those were given.
    in_year: Option<Yearless>,
    /// The worth of its last digit.
    unit: Micros,
    zone: Zone,
}

impl Undated {
    /// Parses `[MM-DD ]H:MM[:SS[.fraction]][Z|+HH:MM]`. With no offset, it is a time in `zone`.
    pub fn parse(text: &str, zone: Zone) -> Option<Self> {
        let offset = |at: usize| time::zone(&text.as_bytes()[at..]).filter(|(_, length)| at + length == text.len());
        let written = text.rfind(['Z', '+', '-']).and_then(|at| Some((&text[..at], Zone::Fixed(offset(at)?.0))));
        let (text, zone) = written.unwrap_or((text, zone));
        let (date, clock) = text.split_at(if has_shape(text.as_bytes(), b"99-99 ") { 6 } else { 0 });
        let padded = if clock.find(':')? == 1 { format!("0{clock}") } else { clock.to_owned() };
        let (whole, unit) = match padded.len() {
            5 => (padded + ":00", MINUTE),
            length => (padded, SECOND / 10_i64.pow(length.saturating_sub(9).min(6) as u32)),
        };
        let (of_day, _) = time_of_day(whole.as_bytes()).filter(|(_, length)| *length == whole.len())?;
        let in_year = match date.as_bytes() {
            [] => None,
            date => Some(Yearless::new(number(&date[..2])?, number(&date[3..5])?, of_day)?),
        };
        Some(Self { of_day, in_year, unit, zone })
    }

    /// How long it lasts as the end of a range. klogq cuts the times that it prints, so `11:50:19`
    /// stands for any moment of that second. A time with no seconds is a boundary that someone chose.
    pub fn length(self) -> Micros {
        if self.unit == MINUTE { 0 } else { self.unit }
    }

    /// The number of the day of `moment`, in its zone.
    fn day_of(self, moment: Micros) -> i64 {
        self.zone.to_local(moment).div_euclid(DAY)
    }

    fn on(self, day: i64) -> Micros {
        let local = day * DAY + self.of_day;
        self.zone.to_utc(local, None).unwrap_or(local)
    }

    /// The days on which `span` holds it.
    fn days_in(self, span: &Span) -> impl Iterator<Item = i64> {
        let is_held = move |day: &i64| self.on(*day) <= *span.end() && self.on(*day) + self.unit > *span.start();
        (self.day_of(*span.start())..=self.day_of(*span.end())).filter(is_held)
    }

    fn days_named(self, days: &BTreeSet<i64>) -> String {
        let date = |day: &i64| DateTime::from_timestamp_micros(day * DAY).unwrap_or_default().format("%F").to_string();
        let mut named = days.iter().take(DAYS_NAMED_MAX).map(date).collect::<Vec<_>>().join(", ");
        if days.len() > DAYS_NAMED_MAX {
            named += &format!(" and {} more", days.len() - DAYS_NAMED_MAX);
        }
        format!("{named}. Give the date too, as in '{} {self}'", days.first().map(date).unwrap_or_default())
    }
}

impl fmt::Display for Undated {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let clock = DateTime::from_timestamp_micros(self.of_day).unwrap_or_default();
        clock.format(if self.unit == MINUTE { "%R" } else { "%T%.f" }).fmt(formatter)
    }
}

/// The times of one statement, or of `--since` and `--until`.
#[derive(Debug, Default)]
pub struct Times {
    all: Vec<Undated>,
    /// The indexes of those that are the start and the end of one range.
    ranges: Vec<[usize; 2]>,
}

/// Each time with its moment.
pub type Placed = Vec<(Undated, Micros)>;

impl Times {
    pub fn is_empty(&self) -> bool {
        self.all.is_empty()
    }

    /// Adds times that may be the start and the end of a range.
    pub fn add(&mut self, ends: [Option<Undated>; 2]) {
        let indexes = ends.map(|time| {
            let time = time?;
            self.all.iter().position(|known| *known == time).or_else(|| {
                self.all.push(time);
                Some(self.all.len() - 1)
            })
        });
        if let [Some(start), Some(end)] = indexes {
            self.ranges.push([start, end]);
        }
    }

    /// Finds their moments on logs that cover `spans`.
    ///
    /// They are today's if the logs reach today, or have no times. Otherwise each is on the one day on
    /// which the logs hold it. A time that they do not hold stays beside the others.
    pub fn place(&self, spans: &[Span], now: Micros) -> Result<Placed, String> {
        let mut placed: Placed = self.all.iter().copied().zip(place_each(&self.all, spans, now)?).collect();
        let is_held = |moment| spans.iter().any(|span| distance(moment, span) < MINUTE);
        for &[start, end] in &self.ranges {
            let [(from, first), (to, last)] = [placed[start], placed[end]];
            if first <= last || from.in_year.is_some() || to.in_year.is_some() {
                continue;
            }
            let days = BTreeSet::from([to.day_of(last), from.day_of(first)]);
            if days.len() > 1 {
                return Err(format!("the logs hold {from} only after {to}, on {}", from.days_named(&days)));
            }
            // An example is 23:50 to 00:10.
            let crosses_midnight = first - last > DAY / 2;
            if crosses_midnight && !is_held(first) {
                placed[start].1 = from.on(from.day_of(first) - 1);
            } else if crosses_midnight && !is_held(last) {
                placed[end].1 = to.on(to.day_of(last) + 1);
            }
        }
        Ok(placed)
    }
}

fn place_each(times: &[Undated], spans: &[Span], now: Micros) -> Result<Vec<Micros>, String> {
    let reaches_today = |time: &Undated| {
        spans.is_empty()
            || spans
                .iter()
                .any(|span| (time.day_of(*span.start())..=time.day_of(*span.end())).contains(&time.day_of(now)))
    };
    let certain = |time: &Undated| match time.in_year {
        Some(in_year) => in_nearest_year(in_year, time.zone, spans, now).map(Some),
        None if reaches_today(time) => Ok(Some(time.on(time.day_of(now)))),
        None => match spans.iter().flat_map(|span| time.days_in(span)).collect::<BTreeSet<_>>() {
            days if days.len() > 1 => Err(format!("the logs hold {time} on several days: {}", time.days_named(&days))),
            days => Ok(days.first().map(|day| time.on(*day))),
        },
    };
    let placed = times.iter().map(certain).collect::<Result<Vec<_>, _>>()?;
    let without_date = || times.iter().zip(&placed).filter(|(time, _)| time.in_year.is_none());
    let anchors = || without_date().filter_map(|(time, moment)| Some(((*moment)?, time)));
    if let Some(((first, early), (last, late))) = anchors().min_by_key(|at| at.0).zip(anchors().max_by_key(|at| at.0))
        && last - first >= DAY
    {
        let days = BTreeSet::from([early.day_of(first), late.day_of(last)]);
        return Err(format!("the logs hold {early} and {late} on different days: {}", early.days_named(&days)));
    }
    let anchor = placed.iter().flatten().next().copied();
    times.iter().zip(&placed).map(|(time, moment)| moment.map_or_else(|| beside(*time, anchor, spans), Ok)).collect()
}

/// Places a time that the logs do not hold: by those that hold `anchor`, or else by all.
fn beside(time: Undated, anchor: Option<Micros>, spans: &[Span]) -> Result<Micros, String> {
    let is_near = |span: &&Span| anchor.is_none_or(|anchor| distance(anchor, span) < MINUTE);
    let first = spans.iter().filter(is_near).map(|span| *span.start()).min().or(anchor).unwrap_or_default();
    let last = spans.iter().filter(is_near).map(|span| *span.end()).max().unwrap_or(first);
    if last - first < DAY {
        let [early, late] = [first, last].map(|moment| time.on(time.day_of(moment)));
        return Ok(std::cmp::min_by_key(early, late, |moment| distance(*moment, &(first..=last))));
    }
    anchor.map(|anchor| time.on(time.day_of(anchor))).ok_or_else(|| {
        let days = spans.iter().flat_map(|span| time.day_of(*span.start())..=time.day_of(*span.end())).collect();
        format!("the logs do not hold {time}, and are from several days: {}", time.days_named(&days))
    })
}

fn in_nearest_year(time: Yearless, zone: Zone, spans: &[Span], now: Micros) -> Result<Micros, String> {
    let present = [now..=now];
    let spans = if spans.is_empty() { &present } else { spans };
    let candidate = |span: &Span| {
        let moment = zone.to_utc(time.nearest(*span.end())?.1, None)?;
        Some((distance(moment, span), moment))
    };
    let nearest = spans.iter().filter_map(candidate).min().map(|(_, moment)| moment);
    nearest.ok_or_else(|| format!("the logs' year has no {:02}-{:02}", time.month, time.day))
}

pub fn distance(moment: Micros, span: &Span) -> Micros {
    (span.start() - moment).max(moment - span.end()).max(0)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::klog::time::{Dated, HOUR};

    fn at(text: &str) -> Micros {
        Dated::parse_loosely(&format!("2031-{text}")).unwrap().local
    }

    fn placed(times: &[&str], spans: &[(&str, &str)]) -> Result<Vec<Micros>, String> {
        let times: Vec<_> = times.iter().map(|text| Undated::parse(text, Zone::UTC).unwrap()).collect();
        let spans: Vec<_> = spans.iter().map(|(first, last)| at(first)..=at(last)).collect();
        place_each(&times, &spans, at("12-24 18:00"))
    }

    fn range(ends: [&str; 2], (first, last): (&str, &str)) -> Result<Vec<Micros>, String> {
        let mut times = Times::default();
        times.add(ends.map(|text| Undated::parse(text, Zone::UTC)));
        Ok(times.place(&[at(first)..=at(last)], at("12-24 18:00"))?.into_iter().map(|(_, moment)| moment).collect())
    }

    #[test]
    fn a_range_may_cross_midnight_but_is_never_turned_round() {
        let expected = Ok(vec![at("12-23 23:59"), at("12-24 00:02")]);
        assert_eq!(range(["23:59", "00:02"], ("12-23 23:58", "12-24 00:01")), expected);
        assert_eq!(range(["23:59", "00:02"], ("12-23 20:00", "12-23 23:59:30")), expected);
        assert!(
            range(["08:00", "21:00"], ("05-06 10:00", "05-07 09:00")).unwrap_err().contains("2031-05-06, 2031-05-07")
        );
    }

    const TWO_RUNS: [(&str, &str); 2] = [("03-09 00:42:44", "03-09 00:45:49"), ("04-01 09:00", "04-01 09:30")];

    #[test]
    fn a_time_is_on_the_day_that_holds_it_and_takes_others_along() {
        assert_eq!(placed(&["0:42", "00:50"], &TWO_RUNS), Ok(vec![at("03-09 00:42"), at("03-09 00:50")]));
        assert_eq!(placed(&["09:10:11.5"], &TWO_RUNS), Ok(vec![at("04-01 09:10:11.5")]));
        assert_eq!(placed(&["04-01 00:43"], &TWO_RUNS), Ok(vec![at("04-01 00:43")]));
        assert_eq!(placed(&["23:00"], &TWO_RUNS[..1]), Ok(vec![at("03-09 23:00")]));
    }

    #[test]
    fn a_log_that_crosses_midnight_has_its_evening_before_its_morning() {
        let night = [("03-09 23:50", "03-10 00:10")];
        let expected = ["03-09 23:00", "03-09 23:55", "03-10 00:05", "03-10 01:00"].map(at);
        assert_eq!(placed(&["23:00", "23:55", "00:05", "01:00"], &night), Ok(expected.to_vec()));
    }

    #[test]
    fn it_is_today_if_the_logs_reach_today_or_have_no_times() {
        assert_eq!(placed(&["20:00"], &[("12-20 00:00", "12-24 01:00")]), Ok(vec![at("12-24 20:00")]));
        assert_eq!(placed(&["20:00"], &[]), Ok(vec![at("12-24 20:00")]));
    }

    #[test]
    fn a_time_that_could_be_on_several_days_is_refused_with_those_days() {
        for (times, spans, days) in [
            (&["10:00"][..], &[("03-09 09:00", "03-10 11:00")][..], "2031-03-09, 2031-03-10"),
            (&["12:00"], &TWO_RUNS, "2031-03-09, 2031-04-01"),
            (&["00:43", "09:10"], &TWO_RUNS, "2031-03-09, 2031-04-01"),
        ] {
            assert!(placed(times, spans).unwrap_err().contains(days), "{times:?}");
        }
    }

    #[test]
    fn the_day_is_that_of_the_zone() {
        let west = Zone::Fixed(-8 * HOUR);
        let times = ["16:43", "01:44+01:00"].map(|text| Undated::parse(text, west).unwrap());
        let spans = [at("03-09 00:42")..=at("03-09 00:46")];
        assert_eq!(place_each(&times, &spans, 0), Ok(vec![at("03-09 00:43"), at("03-09 00:44")]));
    }

    #[test]
    fn today_is_that_of_the_zone() {
        let times = [Undated::parse("01:00", Zone::Fixed(5 * HOUR)).unwrap()];
        assert_eq!(place_each(&times, &[], 100 * DAY + 20 * HOUR), Ok(vec![101 * DAY - 4 * HOUR]));
    }

    #[test]
    fn other_text_is_no_time() {
        for text in ["", ":", "24:00", "1:2", "10:00 pm", "13-01 10:00", "2031-03-09 10:00", "é:00"] {
            assert_eq!(Undated::parse(text, Zone::UTC), None, "{text}");
        }
    }
}
