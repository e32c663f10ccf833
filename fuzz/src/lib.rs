//! What must hold for any bytes at all.
//!
//! The parser's modules are private and need no DataFusion, so they are compiled in by path.

#![allow(dead_code, unused_imports)]

#[path = "../../src/envelope/mod.rs"]
mod envelope;
#[path = "../../src/klog/mod.rs"]
mod klog;
#[path = "../../src/layout/mod.rs"]
mod layout;
#[path = "../../src/limits.rs"]
mod limits;
#[path = "../../src/wrapper/mod.rs"]
mod wrapper;

use envelope::order::{TraceJoiner, ties_are_reversed};
use klog::clock::{Clock, Overrides, Stamp, Start, Tick, YearSource};
use klog::duration::Duration;
use klog::event::request::Call;
use klog::event::{allocation, audit, etcd, request, timeout, webhook};
use klog::frame::{self, Frame};
use klog::pairs::Pairs;
use klog::record::Record;
use klog::trace::Trace;
use klog::trace::cause::{Cause, Split};
use klog::trace::steps::Steps;
use klog::trace::subject::Subject;
use wrapper::demux::{Demux, Position};
use wrapper::framing::Framing;
use wrapper::lanes::Records;

/// The two framers agree, and no byte that is not blank is lost or repeated.
pub fn framer(data: &[u8]) {
    let Ok(text) = str::from_utf8(data) else { return };
    let mut frames = Vec::new();
    frame::frame_all(data, (0, 1), &mut frames);
    let solid = |text: &str| text.bytes().filter(|byte| !byte.is_ascii_whitespace()).collect::<Vec<u8>>();
    assert_eq!(solid(&frames.iter().map(|frame| raw(text, frame)).collect::<String>()), solid(text));
    frames.iter().for_each(|frame| read(&Record::new(raw(text, frame), frame.head), None));

    let framed = Demux::new(Framing::default()).read(data, Position { id: 0, line: 1 }, true);
    if klog::midline::is_plain(data) && !text.contains('\u{feff}') && !text.lines().any(wrapper_hides_a_record) {
        let rows = |text, frames: &[Frame]| -> Vec<_> {
            frames.iter().map(|frame| (raw(text, frame), frame.id, frame.line, frame.line_count)).collect()
        };
        assert_eq!(rows(text, &frames), rows(&framed.text, &framed.frames));
    }
}

fn wrapper_hides_a_record(line: &str) -> bool {
    wrapper::stack::Stack::reveal(line.as_bytes(), false).is_some()
}

/// Ids rise, and a mixed file gives the same records whether it is read whole or in two.
pub fn wrappers(data: &[u8]) {
    let framing = Framing::sniff(data);
    let whole = Demux::new(framing).read(data, Position::default(), true);
    assert!(whole.frames.is_sorted_by(|left, right| left.id < right.id));
    for (frame, stamp) in whole.frames.iter().zip(&whole.stamps) {
        read(&Record::new(raw(&whole.text, frame), frame.head), *stamp);
    }
    if let Some(cut) =
        framing.last_boundary(&data[..data.len() / 2]).filter(|_| framing.is_mixed && !framing.is_flattened)
    {
        let mut demux = Demux::new(framing);
        let halves = [
            demux.read(&data[..cut], Position::default(), false),
            demux.read(&data[cut..], Position { id: cut as i64, line: 0 }, true),
        ];
        assert_eq!(halves.iter().flat_map(records).collect::<Vec<_>>(), records(&whole).collect::<Vec<_>>());
    }
}

/// An envelope gives its entries in file order, and joining traces loses none of their lines.
pub fn envelopes(data: &[u8]) {
    envelope::unsupported_format(data);
    let Some(envelope) = envelope::detect(data, "000000.gz") else { return };
    let mut entries = Vec::new();
    let (_, outcome) = envelope.read(data, &mut |entry| {
        entries.push(entry);
        Ok(())
    });
    outcome.expect("reading from memory cannot fail");
    assert!(entries.is_sorted_by_key(|entry| entry.line));
    ties_are_reversed(entries.iter());

    let mut joiner = TraceJoiner::default();
    entries.iter().for_each(|entry| joiner.push(entry.clone()));
    let mut joined: Vec<_> = std::iter::from_fn(|| joiner.pop(true)).flatten().collect();
    let records = Demux::new(Framing::default()).read_entries(&joined, 0, envelope.name, true);
    joined.sort();
    entries.sort();
    assert_eq!(joined, entries);
    for (frame, stamp) in records.frames.iter().zip(&records.stamps) {
        read(&Record::new(raw(&records.text, frame), frame.head), *stamp);
    }
}

pub fn pairs(data: &[u8]) {
    let text = String::from_utf8_lossy(data);
    for (key, value) in Pairs::new(&text) {
        assert!(!key.is_empty());
        value.text();
    }
    let raw = format!("I0101 00:00:00.000000       1 a.go:1] {text}");
    read(&Record::new(&raw, frame::Head::of(raw.as_bytes()).expect("it has a header")), None);
}

pub fn traces(data: &[u8]) {
    Trace::parse(&String::from_utf8_lossy(data)).iter().for_each(read_trace);
}

/// A duration that parses gives the same value when it is printed and parsed again.
pub fn durations(data: &[u8]) {
    if let Some(duration) = Duration::parse(&String::from_utf8_lossy(data)) {
        assert_eq!(Duration::parse(&format!("{}ns", duration.0)), Some(duration));
    }
}

fn raw<'a>(text: &'a str, frame: &Frame) -> &'a str {
    &text[frame.start as usize..frame.end as usize]
}

fn records(framed: &Records) -> impl Iterator<Item = (&str, i64, u32)> {
    framed.frames.iter().map(|frame| (raw(&framed.text, frame), frame.id, frame.stream))
}

/// Asks a record for everything that any column would.
fn read(record: &Record<'_>, stamp: Option<Stamp>) {
    let mut clock = Clock::new(Start { year: 2024, offset: None, source: YearSource::Trace }, Overrides::default());
    let ts = Tick::of(record.time(), stamp, record.evidence()).and_then(|(tick, _)| clock.advance(&tick));
    let _ = (record.severity(), record.pid(), record.source_file(), record.source_line(), record.error());
    let _ = (record.version(), record.verbosity(), record.journal_end());
    let _ = klog::identity::Identity::of(record, stamp).map(klog::identity::Identity::time_of_year);
    record.each_attr(|_, value| drop(value.text()));
    klog::template::write(record, &mut String::new());
    record.trace().iter().for_each(read_trace);
    allocation::each(record, |_| {});
    let _ = request::Request::of(record, ts).map(|request| (request.verb().is_some(), request.client_ip().is_some()));
    let _ = audit::AuditEvent::with(record, |event| (event.duration(), event.status(), event.name().is_some()));
    let _ = (etcd::EtcdEvent::of(record), timeout::Timeout::of(record));
    let _ = webhook::WebhookFailure::of(record).map(|failure| (failure.service(), failure.dial(), failure.reason()));
}

/// The causes are never negative, and add up to the duration.
fn read_trace(trace: &Trace<'_>) {
    let subject = Subject::of(trace);
    let _ = (subject.verb(), subject.resource(), subject.api_group(), subject.namespace(), subject.object_name());
    let _ = (trace.start_utc(Some(0)), trace.is_complete());
    let steps = Steps::of(trace).steps;
    steps.iter().for_each(|step| drop((step.end(), step.fields().collect::<Vec<_>>())));
    let Some(total) = trace.duration() else { return };
    let split = Split::of(&trace.name(), total, &steps);
    let parts = [Cause::Storage, Cause::Webhook, Cause::Response, Cause::Other].map(|cause| split.time(cause).0);
    assert!(parts.iter().all(|&part| part >= 0) && split.unaccounted.0 >= 0);
    assert_eq!(parts.iter().sum::<i64>() + split.unaccounted.0, total.0.max(0));
}
