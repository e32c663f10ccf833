//! Takes a log's year and zone from the other logs of its run, where those settle them.
//!
//! A log that overlaps a dated one in time has its year. A request that is both in the API server's
//! log and in the audit log, which is in UTC, shows the zone of the run's klog headers.

use std::ops::RangeInclusive;
use std::sync::Arc;

use super::block::Block;
use super::framer::{BLOCK_BYTES, Framer};
use super::sieve::Sieve;
use crate::input::{Bundle, Log, RunDates, run_of};
use crate::klog::clock::{Overrides, Reading, SAME_ZONE_MAX, Stamp, Start, YearSource, as_zone};
use crate::klog::event::audit::AuditEvent;
use crate::klog::event::request::Call;
use crate::klog::format::Format;
use crate::klog::time::{DAY, Micros, Yearless};
use crate::layout::split_name;
use crate::limits::SURVEY_BYTES_MAX;

/// Words in the paths of the logs that are most likely to have dates. The last matches any path.
const KINDS: [&str; 4] = ["audit", "etcd", "apiserver", ""];
const LOGS_OF_A_KIND_MAX: usize = 2;
/// How many requests are looked for in the audit log, whose policy may leave some out.
const REQUESTS_MAX: usize = 8;
const AUDIT_ID_BYTES: usize = 36;
/// An envelope is read in full before it gives a record, so a larger one is not consulted.
const ENVELOPE_BYTES_MAX: u64 = 4 << 20;

/// The first and the latest time of a stream whose records have no year.
#[derive(Clone, Copy, Debug)]
pub struct YearlessSpan {
    pub first: Yearless,
    pub latest: Yearless,
    /// How many times the year changes between the two.
    pub new_years: i32,
}

/// Fills in what a stream's own records left open. The other logs are read only if that can help.
pub fn refine(mut start: Start, span: YearlessSpan, log: &Log, overrides: Overrides) -> Start {
    let (Some(bundle), Ok(run)) = (&log.bundle, run_of(log)) else { return start };
    let dates = || {
        let mut known = bundle.dates_by_run.lock();
        Arc::clone(known.entry(run.clone()).or_insert_with(|| Arc::new(read_dates(&neighbours(bundle, &run)))))
    };
    let has_audit_log = || bundle.logs.iter().any(|other| kind_of(other) == 0);
    if start.source == YearSource::FileTime
        && overrides.year.is_none()
        && let Some(year) = dates().spans.iter().find_map(|dated| overlapping_year(span, dated))
    {
        start = Start { year, source: YearSource::Run, ..start };
    }
    if start.offset.is_none() && overrides.zone.is_none() && has_audit_log() {
        let dates = dates();
        let fits = |offset| dates.spans.iter().any(|dated| overlaps(span, start.year, offset, 0, dated));
        // A log of another host may be in UTC although the API server's is not.
        start.offset = dates.offset.filter(|&offset| fits(offset) || !fits(0));
    }
    start
}

/// The year in which `span` must start to come within a day of `dated`.
fn overlapping_year(span: YearlessSpan, dated: &RangeInclusive<Micros>) -> Option<i32> {
    let (year, _) = Yearless::of(*dated.end())?;
    [year, year - 1, year + 1].into_iter().find(|&year| overlaps(span, year, 0, DAY, dated))
}

/// Whether `span` comes within `slack` of `dated`, if it starts in `year` and its zone is `offset` ahead of UTC.
fn overlaps(span: YearlessSpan, year: i32, offset: Micros, slack: Micros, dated: &RangeInclusive<Micros>) -> bool {
    let times = span.first.in_year(year).zip(span.latest.in_year(year + span.new_years));
    times.is_some_and(|(first, latest)| {
        first - offset - slack <= *dated.end() && *dated.start() <= latest - offset + slack
    })
}

fn kind_of(log: &Log) -> usize {
    let (directory, file) = split_name(&log.stream);
    let names = [file, split_name(directory).1, log.place.component.as_deref().unwrap_or_default()];
    KINDS.iter().take_while(|kind| !names.iter().any(|name| name.contains(*kind))).count()
}

/// The few logs of a run that are consulted.
fn neighbours<'a>(bundle: &'a Bundle, run: &str) -> Vec<&'a Log> {
    let divided = bundle.runs.lock();
    let is_in_run =
        |log: &&Log| divided.as_ref().and_then(|runs| runs.get(&log.parts[0].number)).unwrap_or(&log.run) == run;
    let logs: Vec<_> = bundle.logs.iter().filter(is_in_run).map(|log| (kind_of(log), log)).collect();
    let of_kind = |wanted| logs.iter().filter(move |(kind, _)| *kind == wanted).take(LOGS_OF_A_KIND_MAX);
    (0..KINDS.len()).flat_map(of_kind).map(|(_, log)| *log).filter(|_| logs.len() > 1).collect()
}

/// What the first block of a log shows.
#[derive(Default)]
struct Opening {
    dated: Option<RangeInclusive<Micros>>,
    is_audit: bool,
    first_klog_time: Option<Yearless>,
    /// The audit ids in klog records, with the time of each.
    requests: Vec<(String, Yearless)>,
}

/// A log that cannot be read settles nothing. Its own scan reports the error.
fn read_dates(neighbours: &[&Log]) -> RunDates {
    let is_cheap = |log: &&Log| {
        let first = &log.parts[0];
        first.file.bytes <= ENVELOPE_BYTES_MAX || first.format().is_ok_and(|format| format.envelope.is_none())
    };
    let first_block = |log| Some((log, find_in(log, Sieve::Everything, |block| Some(Opening::of(block)))?));
    let openings: Vec<_> = neighbours.iter().copied().filter(is_cheap).filter_map(first_block).collect();
    let server = openings.iter().map(|(_, opening)| opening).find(|opening| !opening.requests.is_empty());
    let offset = server.and_then(|server| {
        let audit_logs = || openings.iter().filter(|(_, opening)| opening.is_audit);
        // If both logs start at the same wall-clock time, the zone is UTC and there is no need to search.
        let starts_with_server = |(_, audit): &(&Log, Opening)| {
            let start = *audit.dated.as_ref()?.start();
            Some((server.first_klog_time?.nearest(start)?.1 - start).abs() <= SAME_ZONE_MAX)
        };
        if audit_logs().any(|audit| starts_with_server(audit) == Some(true)) {
            return None;
        }
        audit_logs().find_map(|(log, _)| offset_from_audit_log(log, &server.requests))
    });
    RunDates {
        spans: openings.into_iter().filter_map(|(log, opening)| Some(to_its_end(opening.dated?, log))).collect(),
        offset,
    }
}

/// Lengthens the span of a log's first block to the log's last record, if that can be found.
fn to_its_end(span: RangeInclusive<Micros>, log: &Log) -> RangeInclusive<Micros> {
    let last = log.last_part().last_records(true).unwrap_or_default();
    // A record with no year of its own has a time before any real log's.
    *span.start()..=last.iter().map(|record| record.time).fold(*span.end(), Micros::max)
}

/// The first thing that `look` finds in a block of `log`, within the limit on a search.
fn find_in<T>(log: &Log, sieve: Sieve, look: impl Fn(&Block<'_>) -> Option<T>) -> Option<T> {
    let (mut found, mut blocks) = (None, 1..SURVEY_BYTES_MAX / BLOCK_BYTES as u64);
    let visit = |block: &Block<'_>| {
        found = look(block);
        Ok(found.is_none() && blocks.next().is_some())
    };
    Framer::aside(log, Arc::default(), sieve).ok()?.visit_while(visit).ok()?;
    found
}

impl Opening {
    fn of(block: &Block<'_>) -> Self {
        let mut opening = Self::default();
        for (index, frame) in block.frames.iter().enumerate() {
            let record = block.record(frame);
            let date = match (record.time(), block.stamps.get(index)) {
                (Some(Reading::Utc(moment) | Reading::Local(moment)), _) | (_, Some(&Some(Stamp::Logged(moment)))) => {
                    Some(moment)
                }
                _ => record.evidence().map(|evidence| evidence.date.local),
            };
            if let Some(date) = date {
                opening.dated = Some(opening.dated.map_or(date, |span| *span.start())..=date);
            }
            opening.is_audit |= record.format() == Format::Audit;
            if let Some(Reading::Yearless(time)) = record.time() {
                opening.first_klog_time.get_or_insert(time);
                if opening.requests.len() < REQUESTS_MAX {
                    opening.requests.extend(audit_id(record.raw).map(|id| (id.to_owned(), time)));
                }
            }
        }
        opening
    }
}

/// The audit id in a trace or in a line of the request log. Both are logged as the request ends.
fn audit_id(raw: &str) -> Option<&str> {
    let (_, rest) = raw.split_once("audit-id:").or_else(|| raw.split_once("audit-ID=\""))?;
    rest.get(..AUDIT_ID_BYTES).filter(|id| id.bytes().all(|byte| byte.is_ascii_hexdigit() || byte == b'-'))
}

fn offset_from_audit_log(log: &Log, requests: &[(String, Yearless)]) -> Option<Micros> {
    let sieve = Sieve::containing_any(&requests.iter().map(|(id, _)| id.as_str()).collect::<Vec<_>>());
    let offset_in = |block: &Block<'_>| {
        sieve.select(block).into_iter().find_map(|index| {
            let record = block.record(&block.frames[index]);
            let (_, logged) = AuditEvent::with(&record, |event| {
                let has_ended = event.stage().as_deref() == Some("response_complete");
                requests.iter().find(|(id, _)| has_ended && event.audit_id() == Some(id))
            })??;
            let Reading::Utc(ended) = record.time()? else { return None };
            as_zone(logged.nearest(ended)?.1 - ended).filter(|offset| offset.abs() < DAY)
        })
    };
    find_in(log, sieve.clone(), offset_in)
}
