//! Step 3, harm: when requests failed or waited, and how the traffic then differed from the time before.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};
use std::ops::RangeInclusive;
use std::sync::Arc;

use super::counts::Count;
use super::counts::stalls::Stall;
use super::interval::{Amounts, Interval, stretches};
use super::sheet::sheet;
use super::terms::Impact;
use super::thresholds::{BASELINE_MS, BASELINE_MS_MIN, HARM_GAP_MS_MAX, LEAD_MS, MINOR_PERCENT_MAX, ms};
use crate::klog::time::{MINUTE, SECOND};

/// The traffic is worked out for this many stretches of a run, those with most failures.
const COMPARED_MAX: usize = 50;
/// A sender with more clients than this is named by itself.
const CLIENTS_NAMED_MAX: usize = 2;

sheet! {
    /// One row per stretch in which requests failed with one status, and per stall that did harm.
    pub struct Harm {
        pub run: Arc<str>,
        /// From 1 in each run.
        pub harm_id: i64,
        /// NULL for a stall.
        pub status: Option<i64>,
        pub time: Interval,
        pub requests: i64,
        /// The requests that were harmed in the same way in the five minutes before it.
        pub baseline_requests: i64,
    }
}

sheet! {
    /// The requests a second of each sender, verb and resource, around each stretch of 429s or 5xx replies.
    pub struct Traffic {
        pub run: Arc<str>,
        pub harm_id: i64,
        /// The user, or else the agent.
        pub sender: Arc<str>,
        /// The sender with its agent and address, unless it has many.
        pub client: Arc<str>,
        pub verb: Option<Arc<str>>,
        pub resource: Option<Arc<str>>,
        /// The namespace of its failed requests, if they have only one.
        pub namespace: Option<Arc<str>>,
        /// In the seconds in which requests failed.
        pub rate: f64,
        /// In the half minute before the stretch.
        pub lead_rate: f64,
        /// In the five minutes before the stretch. NULL if the log begins too late to tell.
        pub baseline_rate: Option<f64>,
    }
}

/// In order of time.
pub fn of_run(run: &Arc<str>, counts: &[Count], stalls: &[Stall]) -> Vec<Harm> {
    let failed = counts.iter().filter(|it| it.kind.is_failed).map(|it| ((it.kind.status, None), it.time, it.requests));
    let slow =
        stalls.iter().filter(|it| it.impact > Impact::None).map(|it| ((None, Some(it.source)), it.time, it.records));
    let mut signs: Vec<_> = failed.chain(slow).collect();
    signs.sort_unstable();
    let mut harm = Vec::new();
    for signs in signs.chunk_by(|left, right| left.0 == right.0) {
        let amounts = Amounts::new(signs.iter().map(|(_, time, requests)| (*time, *requests)));
        harm.extend(stretches(signs, ms(HARM_GAP_MS_MAX), |(_, time, _)| *time).map(|(time, signs)| Harm {
            run: Arc::clone(run),
            harm_id: 0,
            status: signs[0].0.0,
            time,
            requests: signs.iter().map(|(.., requests)| requests).sum(),
            baseline_requests: amounts.during(Interval::at(time.start - 1).widened(ms(BASELINE_MS), 0)),
        }));
    }
    harm.sort_by_key(|harm| (harm.time, harm.status));
    harm.iter_mut().zip(1..).for_each(|(harm, number)| harm.harm_id = number);
    harm
}

impl Harm {
    /// Whether the server could not serve its requests, as opposed to refusing them or being slow.
    pub fn is_failure(&self) -> bool {
        self.status.is_some_and(|status| status == 429 || status >= 500)
    }
}

pub fn traffic(harm: &[Harm], counts: &[Count]) -> Vec<Traffic> {
    let mut compared: Vec<_> = harm.iter().filter(|harm| harm.is_failure()).collect();
    if compared.is_empty() {
        return Vec::new();
    }
    compared.sort_by_key(|harm| Reverse(harm.requests));
    let mut counts: Vec<_> = counts.iter().filter(|count| count.phase.is_serving()).collect();
    counts.sort_by_key(|count| count.time.end);
    let around = |harm: &Harm| {
        // A count may hold a whole minute.
        let time = harm.time.widened(ms(BASELINE_MS), MINUTE);
        let later = &counts[counts.partition_point(|count| count.time.end < time.start)..];
        traffic_around(harm, &later[..later.partition_point(|count| count.time.end <= time.end)])
    };
    compared.into_iter().take(COMPARED_MAX).flat_map(around).collect()
}

fn traffic_around(harm: &Harm, counts: &[&Count]) -> Vec<Traffic> {
    let mut failures = BTreeMap::<i64, i64>::new();
    for count in counts.iter().filter(|count| count.kind.status == harm.status && harm.time.contains(count.time)) {
        *failures.entry(*count.ending_seconds().end()).or_default() += count.requests;
    }
    // A trickle of the same status may go on around the trouble, and would water its rates down.
    let peak = failures.values().copied().max().unwrap_or(0);
    failures.retain(|_, requests| 100 * *requests >= MINOR_PERCENT_MAX * peak);
    let Some(&onset) = failures.keys().next() else { return Vec::new() };
    let seconds = |threshold| ms(threshold) / SECOND;
    let baseline_end = onset - seconds(BASELINE_MS_MIN);
    let first_second = |counts: &[&Count]| counts.iter().map(|it| *it.ending_seconds().start()).min().unwrap_or(onset);
    let has_baseline = baseline_end - first_second(counts) >= seconds(BASELINE_MS_MIN);

    let mut by_sender = BTreeMap::<&str, Vec<&Count>>::new();
    counts.iter().for_each(|count| by_sender.entry(count.bin.kind.sender()).or_default().push(count));
    let mut rows = Vec::new();
    for (sender, mut counts) in by_sender {
        // A sender's rate is taken over the time since it was first seen, so that it does not depend on where the log begins.
        let since = |length| first_second(&counts).max(onset - seconds(length));
        let (lead, baseline) = (since(LEAD_MS)..=onset - 1, since(BASELINE_MS)..=baseline_end - 1);
        let clients: BTreeSet<_> = counts.iter().map(|count| &count.bin.kind.client).collect();
        let busiest = counts.iter().max_by_key(|count| count.requests).filter(|_| clients.len() <= CLIENTS_NAMED_MAX);
        let client = busiest.map_or_else(|| sender.into(), |count| Arc::clone(&count.kind.client));
        counts.sort_by_key(|count| (&count.bin.kind.verb, &count.bin.kind.resource));
        for same in counts
            .chunk_by(|left, right| left.kind.verb == right.kind.verb && left.kind.resource == right.kind.resource)
        {
            // Each count is spread evenly over its seconds.
            let rate = |length: i64, seconds_in: &dyn Fn(RangeInclusive<i64>) -> usize| {
                let share =
                    |it: &&Count| it.requests as f64 * seconds_in(it.ending_seconds()) as f64 / it.seconds as f64;
                same.iter().map(share).sum::<f64>() / length.max(1) as f64
            };
            let rate_in = |time: &RangeInclusive<i64>| {
                rate(time.end() + 1 - time.start(), &|own| own.filter(|second| time.contains(second)).count())
            };
            let failed = same.iter().filter(|count| count.kind.is_failed);
            let namespaces: BTreeSet<_> = failed.map(|count| &count.bin.kind.namespace).collect();
            rows.push(Traffic {
                run: Arc::clone(&harm.run),
                harm_id: harm.harm_id,
                sender: sender.into(),
                client: Arc::clone(&client),
                verb: same[0].kind.verb.clone(),
                resource: same[0].kind.resource.clone(),
                namespace: namespaces.first().filter(|_| namespaces.len() == 1).and_then(|&name| name.clone()),
                rate: rate(failures.len() as i64, &|own| failures.range(own).count()),
                lead_rate: rate_in(&lead),
                baseline_rate: has_baseline.then(|| rate_in(&baseline)),
            });
        }
    }
    rows
}
