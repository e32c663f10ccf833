//! Gives each record of a block its time in UTC, using a clock for each stream.

use super::block::Block;
use super::survey::Survey;
use crate::error::Result;
use crate::klog::clock::{Clock, Conflict, Overrides, Reading, Tick, YearSource, Zone};
use crate::klog::time::Micros;
use crate::monitor::{Level, Monitor};

/// The times of a block, reduced to the distinct minutes that a clock must see. Built in parallel.
#[derive(Debug)]
pub struct Ticks {
    ticks: Vec<(u32, Tick)>,
    /// For each frame, the index of its tick and the microseconds since that tick.
    frames: Vec<Option<(u32, u32)>>,
}

impl Ticks {
    pub fn of(block: &Block<'_>) -> Self {
        let mut ticks: Vec<(u32, Tick)> = Vec::new();
        let frames = block.frames.iter().enumerate().map(|(index, frame)| {
            let record = block.record(frame);
            let stamp = block.stamps.get(index).copied().flatten();
            let (tick, since) = Tick::of(record.time(), stamp, record.evidence())?;
            if ticks.last() != Some(&(frame.stream, tick)) {
                ticks.push((frame.stream, tick));
            }
            Some((ticks.len() as u32 - 1, since as u32))
        });
        Self { frames: frames.collect(), ticks }
    }

    /// The time of each frame, given the moment of each tick.
    pub fn spread(&self, moments: &[Option<Micros>]) -> Vec<Option<Micros>> {
        let time = |(tick, since): (u32, u32)| Some(moments[tick as usize]? + Micros::from(since));
        self.frames.iter().map(|frame| frame.and_then(time)).collect()
    }
}

/// The clocks of one log, which blocks advance in order.
#[derive(Debug, Default)]
pub struct Timeline {
    overrides: Overrides,
    clocks: Vec<Option<(Clock, YearSource)>>,
    survey: Option<Survey>,
}

impl Timeline {
    pub fn new(overrides: Overrides) -> Self {
        Self { overrides, ..Self::default() }
    }

    /// The moment of each tick. `survey` is called at most once for a log, and only if a year is needed.
    pub fn advance(
        &mut self,
        block: &mut Block<'_>,
        ticks: &Ticks,
        monitor: &Monitor,
        survey: impl Fn(&Block<'_>) -> Result<Survey>,
    ) -> Result<Vec<Option<Micros>>> {
        self.clocks.resize(block.streams.len(), None);
        let mut moments = Vec::with_capacity(ticks.ticks.len());
        for (stream, tick) in &ticks.ticks {
            if let (Reading::Utc(moment), None) = (tick.reading, &self.clocks[*stream as usize]) {
                moments.push(Some(moment));
                continue;
            }
            let (clock, source) = match &mut self.clocks[*stream as usize] {
                Some(clock) => clock,
                none => {
                    let start =
                        match (tick.shown().filter(|start| start.source == YearSource::Runtime), &mut self.survey) {
                            (Some(start), _) => start,
                            (None, Some(survey)) => survey.start(*stream, block.log, self.overrides),
                            (None, none) => none.insert(survey(block)?).start(*stream, block.log, self.overrides),
                        };
                    let source = self.overrides.year.map_or(start.source, |_| YearSource::Option);
                    none.insert((Clock::new(start, self.overrides), source))
                }
            };
            let name = &block.streams[*stream as usize].name;
            moments.push(clock.advance(tick));
            if let Some(conflict) = clock.take_conflict() {
                monitor.notify(Level::Warning, describe(name, conflict, self.overrides));
            }
            let is_first_use =
                matches!(tick.reading, Reading::Yearless(_)) && block.year_sources.insert(*stream, *source).is_none();
            if is_first_use && *source == YearSource::FileTime {
                monitor.guessed_year(name, clock.year());
            }
        }
        Ok(moments)
    }
}

fn describe(stream: &str, conflict: Conflict, overrides: Overrides) -> String {
    match conflict {
        Conflict::Year { assumed, shown } if overrides.year.is_some() => {
            format!("{stream}: the log says {shown} where --year makes it {assumed}; --year is used")
        }
        Conflict::Year { assumed, shown } => {
            format!("{stream}: a late record says {shown}, but those before it were read as {assumed}; set --year")
        }
        Conflict::Unzoned { lead } => {
            let zone = String::from(Zone::Fixed(lead));
            format!("{stream}: times with no zone are read as UTC, but the records beside them suggest --tz {zone}")
        }
        Conflict::Zone { shown } => {
            format!(
                "{stream}: the log says that its zone is {}, which --tz does not; --tz is used",
                String::from(Zone::Fixed(shown))
            )
        }
    }
}
