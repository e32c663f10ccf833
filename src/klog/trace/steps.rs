//! The body of a trace: its steps, and its nested traces, which are called spans.

use std::borrow::Cow;

use super::fields::{Fields, split_key};
use super::{Trace, rsplit_once};
use crate::klog::duration::Duration;
use crate::klog::quote::{split_quoted, unescape};
use crate::klog::time::{DAY, MILLISECOND, MINUTE, Micros, SECOND, round_to, time_of_day};
use crate::limits::{TRACE_DEPTH_MAX, TRACE_STEPS_MAX};

/// A step or a span.
#[derive(Clone, Debug)]
pub struct Step<'a> {
    pub is_span: bool,
    pub name: Cow<'a, str>,
    fields: &'a str,
    /// As logged. A span's runs until the trace was printed.
    pub duration: Duration,
    /// Since the start of the trace; `None` if a clock could not be read.
    pub start: Option<Micros>,
    /// The index of the enclosing span.
    pub parent: Option<usize>,
    pub depth: usize,
}

impl<'a> Step<'a> {
    pub fn fields(&self) -> Fields<'a> {
        Fields::new(self.fields)
    }

    pub fn end(&self) -> Option<Micros> {
        Some(self.start? + self.duration.micros())
    }
}

/// The steps of a trace in the order written.
#[derive(Debug, Default)]
pub struct Steps<'a> {
    pub steps: Vec<Step<'a>>,
    /// Whether some steps were left out because the trace exceeds a limit.
    pub over_limit: bool,
}

impl<'a> Steps<'a> {
    pub fn of(trace: &Trace<'a>) -> Self {
        let mut all = Self { steps: Vec::with_capacity(4), over_limit: false };
        let mut parent = None::<usize>;
        let is_old = trace.is_old();
        let mut clocks = Clocks::of(trace);
        for item in trace.items() {
            let parsed = if is_old { old_step(item).map(|step| (step, 0)) } else { new_step(item) };
            let Some((mut step, closes)) = parsed else { continue };
            step.parent = parent;
            step.depth = parent.map_or(1, |parent| all.steps[parent].depth + 1);
            if all.steps.len() == TRACE_STEPS_MAX || step.depth > TRACE_DEPTH_MAX {
                all.over_limit = true;
                break;
            }
            if !is_old {
                step.start = clocks.as_mut().and_then(|clocks| clocks.start_of(&step));
            }
            if step.is_span {
                parent = Some(all.steps.len());
            }
            all.steps.push(step);
            // Depth comes from brackets: indentation does not survive flattening.
            for _ in 0..closes {
                parent = parent.and_then(|parent| all.steps[parent].parent);
            }
        }
        all
    }
}

/// `---"Txn call failed" err:timeout 700ms (14:02:15.803)]]`, and how many spans it closes.
/// The step's `start` holds the printed clock.
#[inline]
fn new_step(item: &str) -> Option<(Step<'_>, usize)> {
    let (is_span, rest) = match item.strip_prefix("---") {
        Some(rest) => (false, rest),
        None => (true, item.strip_prefix('[')?),
    };
    let (name, rest) = split_quoted(rest)?;
    // A line from another writer may follow this one inside the same record.
    let (fields, duration, clock, closes) = split_suffix(rest).or_else(|| split_suffix(rest.lines().next()?))?;
    let fields = fields.strip_prefix(' ').unwrap_or(fields);
    Some((Step { is_span, name: unescape(name), fields, duration, start: clock, parent: None, depth: 1 }, closes))
}

#[inline]
fn split_suffix(text: &str) -> Option<(&str, Duration, Option<Micros>, usize)> {
    let open = text.trim_end_matches(']');
    let (rest, clock) = rsplit_once(open.strip_suffix(')')?, b'(')?;
    let (fields, duration) = rsplit_once(rest.strip_suffix(' ')?, b' ')?;
    let clock = time_of_day(clock.as_bytes()).map(|(of_day, _)| of_day);
    Some((fields, Duration::parse(duration)?, clock, text.len() - open.len()))
}

/// `[699.9ms] [690ms] Writing http response done count:412`: the step's end, then its duration.
fn old_step(item: &str) -> Option<Step<'_>> {
    let (end, rest) = item.lines().next()?.trim_ascii_end().strip_prefix('[')?.split_once("] [")?;
    let (duration, text) = rest.split_once("] ").filter(|(_, text)| *text != "END")?;
    let duration = Duration::parse(duration)?;
    let start = Duration::parse(end).map(|end| end.micros() - duration.micros());
    let mut spaces = memchr::memchr_iter(b' ', text.as_bytes());
    let is_field = |text: &str| split_key(text).is_some_and(|(_, value)| !value.starts_with(' '));
    let (name, fields) = text.split_at(spaces.find(|&space| is_field(&text[space + 1..])).unwrap_or(text.len()));
    Some(Step {
        is_span: false,
        name: name.into(),
        fields: fields.trim_start(),
        duration,
        start,
        parent: None,
        depth: 1,
    })
}

/// Turns the clocks of one trace, which have no date, into times since its start.
struct Clocks {
    start_of_day: Micros,
    total: Micros,
    /// Where the last step ended.
    previous: Micros,
    /// Whether the trace has no spans and every clock shows `00` seconds, as 1.19 to 1.21 print them.
    may_lose_seconds: bool,
}

impl Clocks {
    fn of(trace: &Trace<'_>) -> Option<Self> {
        let (start_of_day, total) = (trace.start()?.local.rem_euclid(DAY), trace.timing?.1.micros());
        let shows_00 = |(step, _): (Step<'_>, _)| !step.is_span && step.start.is_some_and(|at| at % MINUTE < SECOND);
        // Only where the trace crosses a minute can a wrong clock fall inside it.
        let crosses = start_of_day % MINUTE + total >= MINUTE || start_of_day % MINUTE < SECOND;
        let may_lose_seconds = crosses && trace.items().filter_map(new_step).all(shows_00);
        Some(Self { start_of_day, total, previous: 0, may_lose_seconds })
    }

    fn start_of(&mut self, step: &Step<'_>) -> Option<Micros> {
        let (clock, duration) = (step.start?, step.duration.micros());
        // A step's clock is its end, and no earlier than this; a span's is its start, about here.
        let expected = if step.is_span { self.total - duration } else { self.previous + duration };
        let mut at = clock - self.start_of_day;
        at += round_to(expected - at, DAY);
        if !self.fits(at, step) || self.may_lose_seconds && clock % MINUTE < SECOND {
            at = Self::repair(at, expected, clock);
        }
        self.previous = at;
        Some(if step.is_span { at } else { at - duration })
    }

    /// Whether a step with its clock at `at` lies inside the trace.
    fn fits(&self, at: Micros, step: &Step<'_>) -> bool {
        const SLACK: Micros = 5 * MILLISECOND;
        let earliest = if step.is_span { 0 } else { step.duration.micros().max(0) };
        (earliest - SLACK..=self.total + SLACK).contains(&at)
    }

    fn repair(at: Micros, expected: Micros, clock: Micros) -> Micros {
        if clock % MINUTE >= SECOND {
            // The wall clock was changed for daylight saving while the trace ran.
            return at + round_to(expected - at, 30 * MINUTE);
        }
        // 1.19 to 1.21 print the seconds as 00. The first second of that minute which leaves room
        // for the step is meant, since the steps left out before it are short.
        let seconds = (expected - at - 5 * MILLISECOND + SECOND - 1).div_euclid(SECOND);
        at + seconds.clamp(0, 59) * SECOND
    }
}
