//! `traces` and `trace_steps`. Each part of a trace is parsed when a column first needs it.

use std::borrow::Cow;
use std::cell::OnceCell;

use super::column::{Column, Get, Shape, column};
use super::record_table::RecordTable;
use crate::klog::api;
use crate::klog::duration::Duration;
use crate::klog::time::Micros;
use crate::klog::trace::Trace;
use crate::klog::trace::cause::{Cause, Split};
use crate::klog::trace::steps::{Step, Steps};
use crate::klog::trace::subject::{Kind, Subject};
use crate::limits::{TRACE_DEPTH_MAX, TRACE_STEPS_MAX};
use crate::read::Entry;

const MARKERS: &[&str] = &["Trace["];
pub const HINT: &str = "only requests of 500 ms or more are traced, and from Kubernetes 1.31 only with -v=2";
const VERB: &str = "What the request did; NULL unless the trace is a request's";
const RESOURCE: &str = "The bare plural, such as `leases`";

pub struct Parsed<'a> {
    trace: Trace<'a>,
    logged: Option<Micros>,
    exceeds: &'a dyn Fn(&str, usize),
    subject: OnceCell<Subject<'a>>,
    start: OnceCell<Option<Micros>>,
    steps: OnceCell<Vec<Step<'a>>>,
    split: OnceCell<Option<Split>>,
}

impl<'a> Parsed<'a> {
    #[inline]
    fn with(entry: &Entry<'_>, visit: impl FnOnce(&Parsed<'_>)) {
        let Some(trace) = entry.record.trace() else { return };
        visit(&Parsed {
            trace,
            logged: entry.ts,
            exceeds: &|what, limit| entry.exceeds(what, limit),
            subject: OnceCell::new(),
            start: OnceCell::new(),
            steps: OnceCell::new(),
            split: OnceCell::new(),
        });
    }

    fn subject(&self) -> &Subject<'a> {
        self.subject.get_or_init(|| Subject::of(&self.trace))
    }

    fn start(&self) -> Option<Micros> {
        *self.start.get_or_init(|| self.trace.start_utc(self.logged))
    }

    fn steps(&self) -> &[Step<'a>] {
        self.steps.get_or_init(|| {
            let Steps { steps, over_limit } = Steps::of(&self.trace);
            match over_limit {
                true if steps.len() == TRACE_STEPS_MAX => (self.exceeds)("trace steps", TRACE_STEPS_MAX),
                true => (self.exceeds)("nested spans", TRACE_DEPTH_MAX),
                false => {}
            }
            steps
        })
    }

    fn split(&self) -> Option<&Split> {
        self.split.get_or_init(|| Some(Split::of(&self.trace.name(), self.trace.duration()?, self.steps()))).as_ref()
    }

    fn time(&self, cause: Cause) -> Option<Duration> {
        Some(self.split()?.time(cause))
    }
}

pub struct Traces;

impl Shape for Traces {
    type Row<'a> = Parsed<'a>;
}

impl RecordTable for Traces {
    const NAME: &'static str = "traces";
    const DESCRIPTION: &'static str = "One row per `Trace[...]` block: an operation that was slow";
    const MARKERS: &'static [&'static str] = MARKERS;
    const HINT_IF_EMPTY: Option<&'static str> = Some(HINT);
    const BYTES_PER_ROW: usize = 2_000;

    #[rustfmt::skip]
    fn columns() -> Vec<Column<Self>> {
        vec![
            column("trace_id", "As logged. It is random and repeats: join on `record_id`",
                Get::<Self>::Integer(|row| Some(row.trace.id))),
            column("name", "As logged",
                Get::<Self>::Decoded(|row| Some(row.trace.name()))),
            column("kind", "What was traced. Before 1.26 one request logs several traces, so sum over one kind",
                Get::<Self>::Word(|row| Some(Kind::of(&row.trace.name()) as usize))).one_of(Kind::NAMES),
            column("start_ts", "When it started",
                Get::<Self>::Time(|row| row.start())),
            column("end_ts", "When it ended",
                Get::<Self>::Time(|row| Some(row.start()? + row.trace.duration()?.micros()))),
            column("duration_ms", "The exact duration from END, else the header's",
                Get::<Self>::Millis(|row| row.trace.duration())),
            column("verb", VERB,
                Get::<Self>::Decoded(|row| row.subject().verb())).one_of(api::VERBS),
            column("resource", RESOURCE,
                Get::<Self>::Decoded(|row| row.subject().resource())),
            column("subresource", "Such as `status`",
                Get::<Self>::Text(|row| row.subject().subresource())),
            column("api_group", "NULL for the core group",
                Get::<Self>::Text(|row| row.subject().api_group())),
            column("namespace", "The object's namespace",
                Get::<Self>::Text(|row| row.subject().namespace())),
            column("object_name", "The object's name",
                Get::<Self>::Text(|row| row.subject().object_name())),
            column("url", "The path of the request",
                Get::<Self>::Text(|row| row.subject().url())),
            column("client_ip", "The client's address, which many clients may share",
                Get::<Self>::Text(|row| row.subject().client_ip)),
            column("user_agent", "As the client gave it",
                Get::<Self>::Text(|row| row.subject().user_agent)),
            column("agent", "The user agent up to its first `/`",
                Get::<Self>::Text(|row| api::agent(row.subject().user_agent?))),
            column("audit_id", "The same as in `requests` and `audit_events`; logged from 1.22",
                Get::<Self>::Text(|row| row.subject().audit_id)),
            column("error", "The first error on a step",
                Get::<Self>::Text(|row| row.steps().iter().find_map(|step| step.fields().error()))),
            column("complete", "False if the block was cut off",
                Get::<Self>::Flag(|row| row.trace.is_complete())),
            column("attrs", "All the header's fields, as logged",
                Get::<Self>::Map(|row, put| row.trace.fields().for_each(|(key, value)| put(key, value)))),
            column("storage_ms", "Time spent waiting for etcd or the watch cache. Before 1.26 a request's can include admission",
                Get::<Self>::Millis(|row| row.time(Cause::Storage))),
            column("webhook_ms", "Time spent waiting for webhooks",
                Get::<Self>::Millis(|row| row.time(Cause::Webhook))),
            column("response_ms", "Time spent converting, serialising and writing",
                Get::<Self>::Millis(|row| row.time(Cause::Response))),
            column("other_ms", "Time in other steps",
                Get::<Self>::Millis(|row| row.time(Cause::Other))),
            column("unaccounted_ms", "Time that no step explains. The five add up to `duration_ms`",
                Get::<Self>::Millis(|row| Some(row.split()?.unaccounted))),
        ]
    }

    #[inline]
    fn rows(entry: &Entry<'_>, emit: impl FnMut(&Parsed<'_>)) {
        Parsed::with(entry, emit);
    }
}

pub struct TraceSteps;

pub struct StepRow<'a> {
    of: &'a dyn StepsOf,
    index: usize,
    step: &'a Step<'a>,
}

/// What a step's row needs of its trace. As a trait object it hides the trace's own lifetime.
trait StepsOf {
    fn trace(&self) -> &Trace<'_>;
    fn verb(&self) -> Option<Cow<'_, str>>;
    fn resource(&self) -> Option<Cow<'_, str>>;
    fn start(&self) -> Option<Micros>;
    fn counted(&self, index: usize) -> Option<(Cause, Duration)>;
}

impl StepsOf for Parsed<'_> {
    fn trace(&self) -> &Trace<'_> {
        &self.trace
    }

    fn verb(&self) -> Option<Cow<'_, str>> {
        self.subject().verb()
    }

    fn resource(&self) -> Option<Cow<'_, str>> {
        self.subject().resource()
    }

    fn start(&self) -> Option<Micros> {
        self.start()
    }

    fn counted(&self, index: usize) -> Option<(Cause, Duration)> {
        self.split()?.counted[index]
    }
}

impl Shape for TraceSteps {
    type Row<'a> = StepRow<'a>;
}

impl RecordTable for TraceSteps {
    const NAME: &'static str = "trace_steps";
    const DESCRIPTION: &'static str = "One row per step of a trace, or nested trace, which is called a span";
    const MARKERS: &'static [&'static str] = MARKERS;
    const HINT_IF_EMPTY: Option<&'static str> = Some(HINT);
    const BYTES_PER_ROW: usize = 2_000;

    #[rustfmt::skip]
    fn columns() -> Vec<Column<Self>> {
        vec![
            column("trace_id", "The trace's id",
                Get::<Self>::Integer(|row| Some(row.of.trace().id))),
            column("trace_name", "The trace's name",
                Get::<Self>::Decoded(|row| Some(row.of.trace().name()))),
            column("verb", "The trace's verb",
                Get::<Self>::Decoded(|row| row.of.verb())).one_of(api::VERBS),
            column("resource", "The trace's resource",
                Get::<Self>::Decoded(|row| row.of.resource())),
            column("step", "Its position in the trace, from 1",
                Get::<Self>::Integer(|row| Some(row.index as i64 + 1))),
            column("parent_step", "The position of the span around it",
                Get::<Self>::Integer(|row| Some(row.step.parent? as i64 + 1))),
            column("depth", "1 directly under the trace",
                Get::<Self>::Integer(|row| Some(row.step.depth as i64))),
            column("kind", "Whether it is a step or a nested trace",
                Get::<Self>::Word(|row| Some(row.step.is_span.into()))).one_of(&["step", "span"]),
            column("name", "As logged. A step is named for what was reached when it ended",
                Get::<Self>::Text(|row| Some(&row.step.name))),
            column("start_ts", "When it started",
                Get::<Self>::Time(|row| Some(row.of.start()? + row.step.start?))),
            column("end_ts", "When it ended",
                Get::<Self>::Time(|row| Some(row.of.start()? + row.step.end()?))),
            column("duration_ms", "As logged. Rows overlap, and a span's runs until the trace was printed: sum `counted_ms`",
                Get::<Self>::Millis(|row| Some(row.step.duration))),
            column("error", "The error among its fields",
                Get::<Self>::Text(|row| row.step.fields().error())),
            column("attrs", "Its fields",
                Get::<Self>::Map(|row, put| row.step.fields().for_each(|(key, value)| put(key, value)))),
            column("cause", "Where its time went; NULL where another row counts this time",
                Get::<Self>::Word(|row| Some(row.of.counted(row.index)?.0 as usize))).one_of(Cause::NAMES),
            column("counted_ms", "The part of its duration that no other row counts",
                Get::<Self>::Millis(|row| Some(row.of.counted(row.index)?.1))),
        ]
    }

    #[inline]
    fn rows(entry: &Entry<'_>, mut emit: impl FnMut(&StepRow<'_>)) {
        Parsed::with(entry, |trace| {
            for (index, step) in trace.steps().iter().enumerate() {
                emit(&StepRow { of: trace, index, step });
            }
        });
    }
}
