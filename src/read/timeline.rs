//! Gives each record of a block its time in UTC, using a clock for each stream.

use super::block::Block;
use super::survey::Survey;
use crate::error::Result;
use crate::input::Log;
use crate::klog::clock::{Clock, Conflict, Overrides, Reading, Start, Tick, YearSource, Zone};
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
            let (time, evidence) = block.record(frame).time_and_evidence();
            let stamp = block.stamps.get(index).copied().flatten();
            let (tick, since) = Tick::of(time, stamp, evidence)?;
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
#[derive(Clone, Debug, Default)]
pub struct Timeline {
    clocks: Vec<Option<(Clock, YearSource)>>,
    dating: Dating,
    /// The start of the latest minute that any record is in.
    latest: Option<Micros>,
}

/// The years and zones that were taken from beyond a stream's first record, and so may change as the logs do.
#[derive(Clone, Debug, Default)]
pub struct Dating {
    overrides: Overrides,
    survey: Option<Survey>,
    starts: Vec<(u32, Start)>,
}

impl Dating {
    pub fn survey(&self) -> Option<&Survey> {
        self.survey.as_ref()
    }

    /// Whether `survey` gives each stream of `log` the start that it had.
    pub fn holds_for(&self, log: &Log, survey: Option<&Survey>) -> bool {
        let holds = |(stream, start): &(u32, Start)| {
            survey.is_some_and(|survey| survey.start(*stream, log, self.overrides) == *start)
        };
        self.starts.iter().all(holds)
    }

    fn start(
        &mut self,
        stream: u32,
        block: &Block<'_>,
        survey: impl Fn(&Block<'_>) -> Result<Survey>,
    ) -> Result<Start> {
        let survey = match &mut self.survey {
            Some(survey) => survey,
            none => none.insert(survey(block)?),
        };
        let start = survey.start(stream, block.log, self.overrides);
        self.starts.push((stream, start));
        Ok(start)
    }
}

impl Timeline {
    pub fn new(overrides: Overrides) -> Self {
        Self { dating: Dating { overrides, ..Dating::default() }, ..Self::default() }
    }

    pub fn dating(&self) -> Dating {
        self.dating.clone()
    }

    /// Whether every record so far is older than `moment`.
    #[cfg(feature = "cli")]
    pub fn is_before(&self, moment: Micros) -> bool {
        self.latest.is_none_or(|latest| latest + crate::klog::time::MINUTE <= moment)
    }

    /// Replaces the survey by one of the log as it is now.
    pub fn set_survey(&mut self, survey: Survey) {
        self.dating.survey = Some(survey);
    }

    /// The moment of each tick. `survey` is called at most once for a log, and only if a year is needed.
    pub fn advance(
        &mut self,
        block: &mut Block<'_>,
        ticks: &Ticks,
        monitor: &Monitor,
        survey: impl Fn(&Block<'_>) -> Result<Survey>,
    ) -> Result<Vec<Option<Micros>>> {
        let overrides = self.dating.overrides;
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
                    let shown = tick.shown().filter(|start| start.source == YearSource::Runtime);
                    let start = shown.map_or_else(|| self.dating.start(*stream, block, &survey), Ok)?;
                    let source = overrides.year.map_or(start.source, |_| YearSource::Option);
                    none.insert((Clock::new(start, overrides), source))
                }
            };
            let name = &block.streams[*stream as usize].name;
            moments.push(clock.advance(tick));
            if let Some(conflict) = clock.take_conflict() {
                monitor.notify(Level::Warning, describe(name, conflict, overrides));
            }
            let is_first_use =
                matches!(tick.reading, Reading::Yearless(_)) && block.year_sources.insert(*stream, *source).is_none();
            if is_first_use && *source == YearSource::FileTime {
                monitor.guessed_year(name, clock.year());
            }
        }
        self.latest = moments.iter().copied().fold(self.latest, Option::max);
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
