//! The starts of API servers, with how the process before each ended.
//!
//! The text log names its version at each start. In the audit log a start shows as the server's own
//! check of the system priority classes, and the outage as the longest silence just before it.

use crate::diagnosis::interval::Interval;
use crate::diagnosis::reading::marks::Mark;
use crate::diagnosis::reading::requests::{Spell, joined};
use crate::diagnosis::sheet::sheet;
use crate::diagnosis::sources::{Log, Origin, series};
use crate::diagnosis::terms::{Ending, Evidence, Writer};
use crate::diagnosis::thresholds::{BASELINE_MS, START_MS_MAX, ms};
use crate::klog::time::{MINUTE, Micros};

/// A log that has more text than this before its first start has more than a preamble.
const PREAMBLE_BYTES_MAX: i64 = 1000;

sheet! {
    /// One row per restart of an API server, for each log that shows it.
    pub struct Restart {
        pub origin: Origin,
        /// `messages` for the server's own log, or `calls` for the audit log.
        pub source: Evidence,
        pub record_id: i64,
        /// From the last sign of the old process until the new one served.
        pub time: Interval,
        /// Whether the log shows when the old process ended.
        pub is_timed: bool,
        /// `shutdown`, `crash`, or `unknown` where the log would not show a shutdown.
        pub ending: Ending,
        /// Whether no other API server could take its requests.
        pub is_only_server: bool,
    }
}

pub struct Start {
    pub origin: Origin,
    pub source: Evidence,
    pub record_id: i64,
    pub start: Micros,
    /// `None` if it never came to serve.
    pub serving: Option<Micros>,
    /// The last sign of the process before it.
    previous: Option<Micros>,
    /// When the process before it was told to stop.
    shutdown: Option<Micros>,
    pub is_restart: bool,
}

pub fn of_run(logs: &[Log]) -> Vec<Start> {
    series(logs).iter().flat_map(|series| logged(series).into_iter().chain(audited(series))).collect()
}

/// What is known of the process that is writing a log.
#[derive(Default)]
struct Process {
    has_started: bool,
    first: Option<Micros>,
    last: Option<Micros>,
    shutdown: Option<Micros>,
}

fn logged(series: &[&Log]) -> Vec<Start> {
    let first = &series[0].source;
    if !matches!(first.writer, Writer::ApiServer | Writer::Combined | Writer::Unknown) {
        return Vec::new();
    }
    let (mut starts, mut process) = (Vec::<Start>::new(), Process::default());
    for log in series {
        for (message, time) in log.messages.iter().filter_map(|message| Some((message, message.time.known()?))) {
            if message.mark == Some(Mark::Start) {
                // A log with more than a preamble before its first start began while an earlier process was serving.
                let is_late = process.first.is_some_and(|first| time.start - first > ms(START_MS_MAX))
                    || time.start - first.time.start > MINUTE
                        && (message.record_id - first.first_record_id).abs() > PREAMBLE_BYTES_MAX;
                starts.push(Start {
                    origin: log.origin(),
                    source: Evidence::Messages,
                    record_id: message.record_id,
                    start: time.start,
                    serving: None,
                    previous: process.last.or(Some(first.time.start)),
                    shutdown: process.shutdown,
                    is_restart: starts.last().map_or(is_late, |earlier| earlier.serving.is_some()),
                });
                process = Process { has_started: true, ..Process::default() };
            } else if message.mark == Some(Mark::Shutdown) {
                process.shutdown.get_or_insert(time.start);
            } else if let Some(start) =
                starts.last_mut().filter(|_| process.has_started && message.mark == Some(Mark::Serving))
            {
                start.serving.get_or_insert(time.start);
            }
            process.first.get_or_insert(time.start);
            process.last = process.last.max(Some(time.end));
        }
        process.last = process.last.max(log.source.time.known().map(|time| time.end));
    }
    starts
}

/// The spells of activity of a whole series.
pub fn spells(series: &[&Log]) -> Vec<Spell> {
    joined(series.iter().flat_map(|log| &log.spells).copied().collect())
}

fn audited(series: &[&Log]) -> Vec<Start> {
    let spells = spells(series);
    let marks =
        series.iter().flat_map(|log| log.bins.iter().filter(|bin| bin.kind.marks_a_start()).map(move |bin| (log, bin)));
    let (mut starts, mut last_mark) = (Vec::new(), None);
    for (log, mark) in marks {
        let serving = mark.time.start;
        if last_mark.replace(serving).is_some_and(|last| serving - last <= ms(START_MS_MAX)) {
            continue;
        }
        let begun = &spells[..spells.partition_point(|spell| spell.time.start <= serving)];
        let silences = begun.windows(2).rev().map(|pair| Interval { start: pair[0].time.end, end: pair[1].time.start });
        let outage = silences.take_while(|it| serving - it.end <= ms(START_MS_MAX)).max_by_key(|it| it.length());
        starts.push(Start {
            origin: log.origin(),
            source: Evidence::Calls,
            record_id: mark.record_id,
            start: outage.map_or(serving, |outage| outage.end),
            serving: Some(serving),
            previous: outage.map(|outage| outage.start),
            shutdown: None,
            is_restart: spells.first().is_some_and(|first| serving - first.time.start > ms(START_MS_MAX)),
        });
    }
    starts
}

pub fn restarts(starts: &[Start]) -> Vec<Restart> {
    let mut audited: Vec<_> = starts.iter().filter(|start| start.source == Evidence::Calls).collect();
    audited.sort_by_key(|start| start.start);
    let name = |start: &Start| start.origin.instance.as_ref().map(|instance| instance.name.clone());
    // The text log may be silent for minutes before a death, so the audit log dates it better.
    let last_request = |start: &Start| {
        let near = Interval::at(start.start).widened(2 * ms(START_MS_MAX), 2 * ms(START_MS_MAX));
        let later = &audited[audited.partition_point(|other| other.start < near.start)..];
        later.iter().take_while(|other| other.start <= near.end).find(|other| name(other) == name(start))?.previous
    };
    let restart = |start: &Start| {
        let last_line = start.previous.map(|previous| previous.max(start.start - ms(BASELINE_MS)));
        let ended = match start.source {
            Evidence::Messages => start.shutdown.or_else(|| last_request(start)).or(last_line),
            _ => start.previous,
        };
        // k3s logs nothing when it is told to stop.
        let logs_its_stop = start.source == Evidence::Messages && start.origin.component.as_deref() != Some("k3s");
        let end = start.serving.unwrap_or(start.start);
        Restart {
            origin: start.origin.clone(),
            source: start.source,
            record_id: start.record_id,
            time: Interval { start: ended.unwrap_or(start.start).min(end), end },
            is_timed: ended.is_some(),
            ending: match start.shutdown {
                Some(_) => Ending::Shutdown,
                None if logs_its_stop => Ending::Crash,
                None => Ending::Unknown,
            },
            is_only_server: start.origin.instance.is_none(),
        }
    };
    starts.iter().filter(|start| start.is_restart || start.shutdown.is_some()).map(restart).collect()
}
