//! Reads ahead to find the year and zone of each stream's first record.

use std::collections::HashMap;

use super::block::Block;
use super::run_dates::{self, YearlessSpan};
use crate::input::Log;
use crate::klog::clock::{Evidence, Overrides, Reading, Stamp, Start, Tick, YearSource, year_step};
use crate::klog::time::{DAY, Dated, Micros, Yearless};

#[derive(Clone, Debug, Default)]
pub struct Survey {
    streams: HashMap<u32, StreamDates>,
    /// The latest full date anywhere in the file.
    latest_date: Option<Micros>,
}

#[derive(Clone, Debug, Default)]
struct StreamDates {
    first: Option<Yearless>,
    /// The last time that had no year, and how many times the year changed before it.
    last: Option<(i32, Yearless)>,
    latest: Option<(i32, Yearless)>,
    /// How many times the year changed before a 29 February.
    leap_day: Option<i32>,
    /// From a runtime's stamp, a preamble or a trace.
    sure: Option<Start>,
    /// From another logger's record next to a klog one.
    likely: Option<Start>,
    /// A date that came before any klog record.
    waiting: Option<Evidence>,
    /// The latest time that a wrapper put on a line.
    printed: Option<Micros>,
    /// Whether nothing later can add to `sure`.
    is_settled: bool,
}

impl Survey {
    pub fn is_settled(&self, stream: u32) -> bool {
        self.streams.get(&stream).is_some_and(|dates| dates.is_settled)
    }

    pub fn add(&mut self, block: &Block<'_>) {
        for (index, frame) in block.frames.iter().enumerate() {
            if block.streams.len() == 1 && self.is_settled(0) {
                return;
            }
            let record = block.record(frame);
            let stamp = block.stamps.get(index).copied().flatten();
            let dates = self.streams.entry(frame.stream).or_default();
            if let Some(Stamp::Printed(moment) | Stamp::Logged(moment)) = stamp {
                dates.printed = dates.printed.max(Some(moment));
            }
            let date = match Tick::of(record.time(), stamp, record.evidence()) {
                Some((tick, _)) => dates.add(tick),
                None => record.journal_end().map(|date| date.local),
            };
            self.latest_date = self.latest_date.max(date);
        }
    }

    /// The year and zone of the first record of `stream`.
    pub fn start(&self, stream: u32, log: &Log, overrides: Overrides) -> Start {
        let unseen = StreamDates::default();
        let dates = self.streams.get(&stream).unwrap_or(&unseen);
        let start = |year, source| Start { year, offset: None, source };
        let by_other_streams = || {
            let (new_years, time) = dates.latest.filter(|_| self.streams.len() > 1)?;
            Some(start(time.nearest(self.latest_date?)?.0 - new_years, YearSource::Record))
        };
        let by_ci = || Some(start(dates.latest_year_until(dates.printed?), YearSource::Ci));
        let found = dates.sure.or(dates.likely).or_else(by_ci).or_else(by_other_streams);
        let found = found.unwrap_or_else(|| start(dates.latest_year_until(log.modified()), YearSource::FileTime));
        let own = Start { offset: found.offset.or(dates.likely.and_then(|likely| likely.offset)), ..found };
        let Some((first, (new_years, latest))) = dates.first.zip(dates.latest) else { return own };
        run_dates::refine(own, YearlessSpan { first, latest, new_years }, log, overrides)
    }
}

impl StreamDates {
    /// Returns the full date in the tick, if it has one.
    fn add(&mut self, mut tick: Tick) -> Option<Micros> {
        let date = match tick.reading {
            Reading::Yearless(time) => {
                let new_years = self.last.map_or(0, |(new_years, last)| new_years + year_step(last.month, time.month));
                self.first.get_or_insert(time);
                self.last = Some((new_years, time));
                self.latest = self.latest.max(self.last);
                self.leap_day = self.leap_day.or(((time.month, time.day) == (2, 29)).then_some(new_years));
                let own = tick.evidence.map(|evidence| evidence.date.local);
                tick.evidence = tick.evidence.or(self.waiting.take());
                own
            }
            Reading::Local(local) | Reading::Utc(local) => {
                let own = Evidence { date: Dated { local, offset: None }, source: YearSource::Record };
                let evidence = tick.evidence.unwrap_or(own);
                let Some((_, last)) = self.last else {
                    self.waiting = self.waiting.filter(|first| first.source != YearSource::Record).or(Some(evidence));
                    return Some(local);
                };
                tick = Tick { reading: Reading::Yearless(last), logged: None, evidence: Some(evidence) };
                Some(local)
            }
        };
        self.add_evidence(&tick);
        date
    }

    fn add_evidence(&mut self, tick: &Tick) -> Option<()> {
        let (new_years, time) = self.last?;
        let shown = tick.shown()?;
        let start = Start { year: shown.year - new_years, ..shown };
        if shown.source == YearSource::Record {
            let local = time.in_year(shown.year)?;
            let date = tick.evidence?.date;
            let distance = (local - date.local).abs();
            // The dated record's zone is also klog's if it brings the two closer than UTC does.
            let offset = date.offset.filter(|offset| distance < (local - (date.local - offset)).abs());
            if distance <= 2 * DAY {
                let likely = self.likely.get_or_insert(Start { offset, ..start });
                likely.offset = likely.offset.or(offset);
            }
        } else if !self.is_settled {
            self.sure = Some(self.sure.map_or(start, |first| Start { offset: shown.offset, ..first }));
            // A preamble has no zone, but a later trace from before 1.19 may give one.
            self.is_settled = shown.source != YearSource::Preamble;
        }
        Some(())
    }

    /// The latest year for the first record that puts no record more than a day after `moment`.
    fn latest_year_until(&self, moment: Micros) -> i32 {
        let limit = moment.saturating_add(DAY);
        let (limit_year, limit_time) = Yearless::of(limit).unwrap_or((1970, Yearless { month: 1, day: 1, of_day: 0 }));
        let Some((new_years, time)) = self.latest else { return limit_year };
        let latest = limit_year - new_years - i32::from(time > limit_time);
        let leap_day = Yearless { month: 2, day: 29, of_day: 0 };
        let has_every_day =
            |year: &i32| self.leap_day.is_none_or(|new_years| leap_day.in_year(year + new_years).is_some());
        (latest - 8..=latest).rev().find(has_every_day).unwrap_or(latest)
    }
}
