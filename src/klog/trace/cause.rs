//! Where a trace's time went, with no wait counted twice.
//!
//! Steps and spans overlap: a request's `Object stored in database` times the same wait as the
//! etcd span beside it, and a span's logged duration runs on until the trace is printed. So each
//! step claims an interval of the trace, the most specific step first, and counts only the part
//! that no other step has claimed.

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

/// A test on a step and its owner, which is the span or trace around it. A span is its own owner.
enum Rule {
    OwnerKind(Kind),
    OwnerNamed(&'static str),
    StepStarts(&'static str),
}

/// The first rule that matches decides, and a step that matches none is `other`. A step is named for
/// what was reached when it ended, so the time of `About to write a response` went on fetching the object.
const RULES: [(Rule, Cause); 15] = [
    // These steps of a storage call run admission, encoding and encryption. They do not wait for etcd.
    (Rule::StepStarts("About to Encode"), Cause::Other),
    (Rule::StepStarts("Encode "), Cause::Other),
    (Rule::StepStarts("TransformToStorage"), Cause::Other),
    (Rule::StepStarts("Transaction prepared"), Cause::Other),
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
/// A span is logged only if it took about this long, so a step that starts sooner ran at the same time.
const SPAN_MIN: Micros = 450 * MILLISECOND;

/// The duration of one trace, divided among the causes.
#[derive(Debug)]
pub struct Split {
    /// The cause of each step and the time that it counts, or `None` if other steps count its time.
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
            let is_empty_span = step.is_span && !has_children(steps, claim.index);
            (claim.cause != Cause::Webhook, std::cmp::Reverse(step.depth + usize::from(is_empty_span)))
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

fn has_children(steps: &[Step<'_>], index: usize) -> bool {
    steps.get(index + 1).is_some_and(|next| next.parent == Some(index))
}

/// What each step, and each span without steps, would count if it were alone.
///
/// The watch cache logs no step after it has passed a request on to etcd, so its span claims time
/// even when it has steps.
fn claims(trace_name: &str, steps: &[Step<'_>]) -> Vec<Claim> {
    let claims_time =
        |&(index, step): &(usize, &Step<'_>)| !has_children(steps, index) || step.name.starts_with("cacher");
    (steps.iter().enumerate().filter(claims_time))
        .map(|(index, step)| {
            let (cause, duration) = if step.is_span {
                let descendants = steps[index + 1..].iter().take_while(|later| later.depth > step.depth).count();
                (cause_of(&step.name, ""), span_duration(step, &steps[index + 1 + descendants..]))
            } else {
                (cause_of(step.parent.map_or(trace_name, |parent| &steps[parent].name), &step.name), step.duration)
            };
            Claim { index, cause, start: step.start, duration }
        })
        .collect()
}

/// A span's logged duration, cut off at the start of the first later step that did not run at the same time.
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
