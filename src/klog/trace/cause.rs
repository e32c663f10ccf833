//! Where a trace's time went, with no wait counted twice.
//!
//! Steps and spans overlap: a request's `Object stored in database` times the same wait as the
//! etcd span beside it, and a span's logged duration runs on until the trace is printed. So each
//! step claims an interval of the trace, the most specific step first, and counts only the part
//! that no other step has claimed.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BinaryHeap};
use std::ops::Range;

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
    pub const NAMES: &[&str] = &["storage", "webhook", "response", "other"];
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
            (claim.cause != Cause::Webhook, Reverse(step.depth + usize::from(is_empty_span)))
        });
        let mut taken = Taken::default();
        for claim in &claims {
            let interval = claim.start.map_or(0..0, |start| start..start + claim.duration.micros());
            let overlap = taken.overlap(&interval);
            let free = Duration(claim.duration.0.saturating_sub(Duration::from_micros(overlap).0));
            if overlap == 0 || free.micros() > overlap.min(SPAN_MIN) {
                split.counted[claim.index] = Some((claim.cause, split.charge(claim.cause, free)));
                taken.add(interval);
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

/// The parts of a trace that steps have counted. They do not overlap, and each is stored as its end and its start.
#[derive(Default)]
struct Taken(BTreeMap<Micros, Micros>);

impl Taken {
    fn touching(&self, interval: &Range<Micros>) -> impl Iterator<Item = Range<Micros>> {
        let later = self.0.range(interval.start.saturating_add(1)..).map(|(&end, &start)| start..end);
        later.take_while(|part| part.start < interval.end)
    }

    fn overlap(&self, interval: &Range<Micros>) -> Micros {
        let overlaps = self.touching(interval).map(|part| part.end.min(interval.end) - part.start.max(interval.start));
        overlaps.filter(|&overlap| overlap > ROUNDING).sum()
    }

    /// Adds the parts of `interval` that are not taken yet. One that is too short to overlap anything is left out.
    fn add(&mut self, interval: Range<Micros>) {
        let parts: Vec<_> = self.touching(&interval).collect();
        let starts = [interval.start].into_iter().chain(parts.iter().map(|part| part.end));
        let ends = parts.iter().map(|part| part.start).chain([interval.end]);
        self.0.extend(ends.zip(starts).filter(|(end, start)| end - start > ROUNDING));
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
    let claim = |(index, step): (usize, &Step<'_>)| {
        let cause = match step.is_span {
            true => cause_of(&step.name, ""),
            false => cause_of(step.parent.map_or(trace_name, |parent| &steps[parent].name), &step.name),
        };
        Claim { index, cause, start: step.start, duration: step.duration }
    };
    let mut claims: Vec<_> = steps.iter().enumerate().filter(claims_time).map(claim).collect();
    cut_spans_short(&mut claims, steps);
    claims
}

/// Ends each span at the start of the first later step that did not run at the same time.
fn cut_spans_short(claims: &mut [Claim], steps: &[Step<'_>]) {
    // The start and the claim of each span that is still running, earliest first.
    let mut running = BinaryHeap::new();
    // The spans whose own steps are still to come, outermost first.
    let mut open: Vec<usize> = Vec::new();
    let mut next_claim = 0;
    for (index, step) in steps.iter().enumerate() {
        while let Some(span) = open.pop_if(|span| steps[claims[*span].index].depth >= step.depth) {
            running.extend(claims[span].start.map(|start| Reverse((start, span))));
        }
        if let Some(start) = step.start.filter(|_| !running.is_empty()) {
            let wraps = !step.is_span && cause_of("", &step.name) == Cause::Storage;
            while let Some(&Reverse((span_start, span))) = running.peek()
                && start - span_start >= if wraps { SPAN_MIN } else { 0 }
            {
                claims[span].duration = claims[span].duration.min(Duration::from_micros(start - span_start));
                running.pop();
            }
        }
        if claims.get(next_claim).is_some_and(|claim| claim.index == index) {
            open.extend(step.is_span.then_some(next_claim));
            next_claim += 1;
        }
    }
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
