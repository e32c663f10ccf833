//! Where a trace's time went, with no wait counted twice.
//!
//! Steps and spans overlap: a request's `Object stored in database` times the same wait as the
//! etcd span beside it, and a span's logged duration runs on until the trace is printed. So each
//! row claims its stretch of the trace, the most specific first, and counts only what was free.

use super::steps::Step;
use super::subject::Kind;
use crate::klog::duration::Duration;
use crate::klog::time::{MILLISECOND, Micros};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Cause {
    Storage,
    Webhook,
    Response,
    Other,
}

impl Cause {
    pub fn name(self) -> &'static str {
        ["storage", "webhook", "response", "other"][self as usize]
    }
}

/// The owner of a step is the span or trace around it; a span owns itself.
enum Rule {
    OwnerKind(Kind),
    OwnerNamed(&'static str),
    StepStarts(&'static str),
}

/// The first match wins, and `other` is the rest. A step is named for what was reached when it
/// ended, so the time of `About to write a response` went on fetching the object.
const RULES: [(Rule, Cause); 11] = [
    (Rule::OwnerKind(Kind::Storage), Cause::Storage),
    (Rule::OwnerKind(Kind::Webhook), Cause::Webhook),
    (Rule::OwnerNamed("SerializeObject"), Cause::Response),
    (Rule::StepStarts("About to write a response"), Cause::Storage),
    (Rule::StepStarts("Object stored in database"), Cause::Storage),
    (Rule::StepStarts("Object deleted from database"), Cause::Storage),
    (Rule::StepStarts("Write to database call"), Cause::Storage),
    (Rule::StepStarts("Listing from storage done"), Cause::Storage),
    (Rule::StepStarts("Conversion done"), Cause::Response),
    (Rule::StepStarts("Writing http response done"), Cause::Response),
    (Rule::StepStarts("Transformed response object"), Cause::Response),
];

/// Clocks are printed in whole milliseconds, so neighbours can seem to overlap by this much.
const ROUNDING: Micros = 2 * MILLISECOND;
/// A span is shown only if it took about this long, so a step that starts sooner ran beside it.
const SPAN_MIN: Micros = 450 * MILLISECOND;

/// The time of one trace, shared out.
#[derive(Debug)]
pub struct Split {
    /// For each step its cause and the time that it counts; `None` where other rows count it.
    pub counted: Vec<Option<(Cause, Duration)>>,
    by_cause: [i64; 4],
    pub unaccounted: Duration,
}

impl Split {
    pub fn of(trace_name: &str, total: Duration, steps: &[Step<'_>]) -> Self {
        let mut split =
            Self { counted: vec![None; steps.len()], by_cause: [0; 4], unaccounted: total.max(Duration(0)) };
        if steps.is_empty() {
            // A storage or webhook call that shows no step was that call from start to end.
            match cause_of(trace_name, "") {
                Cause::Other => {}
                cause => _ = split.charge(cause, total),
            }
        }
        let mut claims = claims(trace_name, steps);
        claims.sort_by_key(|claim| {
            let step = &steps[claim.index];
            (claim.cause != Cause::Webhook, std::cmp::Reverse(step.depth + usize::from(step.is_span)))
        });
        for (rank, claim) in claims.iter().enumerate() {
            let taken = claims[..rank].iter().filter(|earlier| split.counted[earlier.index].is_some());
            let overlap: Micros = taken.map(|earlier| claim.overlap(earlier)).sum();
            let free = Duration(claim.duration.0.saturating_sub(Duration::from_micros(overlap).0));
            if overlap == 0 || free.micros() > overlap.min(SPAN_MIN) {
                split.counted[claim.index] = Some((claim.cause, split.charge(claim.cause, free)));
            }
        }
        split
    }

    pub fn time(&self, cause: Cause) -> Duration {
        Duration(self.by_cause[cause as usize])
    }

    /// Moves time from `unaccounted` to `cause`, as far as there is any left.
    fn charge(&mut self, cause: Cause, duration: Duration) -> Duration {
        let nanos = duration.0.clamp(0, self.unaccounted.0);
        self.by_cause[cause as usize] += nanos;
        self.unaccounted.0 -= nanos;
        Duration(nanos)
    }
}

struct Claim {
    index: usize,
    cause: Cause,
    start: Option<Micros>,
    duration: Duration,
}

impl Claim {
    fn overlap(&self, other: &Self) -> Micros {
        let (Some(start), Some(other_start)) = (self.start, other.start) else { return 0 };
        let end = (start + self.duration.micros()).min(other_start + other.duration.micros());
        Some(end - start.max(other_start)).filter(|&overlap| overlap > ROUNDING).unwrap_or(0)
    }
}

/// What each step, and each span that shows none, would count if it were alone.
fn claims(trace_name: &str, steps: &[Step<'_>]) -> Vec<Claim> {
    let has_children = |index: usize| steps.get(index + 1).is_some_and(|next| next.parent == Some(index));
    let leaves = steps.iter().enumerate().filter(|(index, _)| !has_children(*index));
    leaves
        .map(|(index, step)| {
            let (cause, duration) = if step.is_span {
                (cause_of(&step.name, ""), span_duration(step, &steps[index + 1..]))
            } else {
                (cause_of(step.parent.map_or(trace_name, |parent| &steps[parent].name), &step.name), step.duration)
            };
            Claim { index, cause, start: step.start, duration }
        })
        .collect()
}

/// A span's logged duration, cut where the next thing that did not run beside it starts.
fn span_duration(span: &Step<'_>, later: &[Step<'_>]) -> Duration {
    let follows = |next: &Step<'_>| {
        let after = next.start? - span.start?;
        let wraps = !next.is_span && cause_of("", &next.name) == Cause::Storage;
        (after >= if wraps { SPAN_MIN } else { 0 }).then(|| Duration::from_micros(after))
    };
    later.iter().find_map(follows).map_or(span.duration, |until| until.min(span.duration))
}

fn cause_of(owner: &str, step: &str) -> Cause {
    let kind = Kind::of(owner);
    let applies = |rule: &Rule| match rule {
        Rule::OwnerKind(wanted) => kind == *wanted,
        Rule::OwnerNamed(name) => owner == *name,
        Rule::StepStarts(start) => step.starts_with(start),
    };
    RULES.iter().find(|(rule, _)| applies(rule)).map_or(Cause::Other, |(_, cause)| *cause)
}
