//! The very requests that a finding counts, where a log has every request.

use std::collections::BTreeMap;
use std::sync::Arc;

use foldhash::{HashMap, HashSet};

use crate::diagnosis::checks::Observed;
use crate::diagnosis::counts::Count;
use crate::diagnosis::finding::Finding;
use crate::diagnosis::interval::Interval;
use crate::diagnosis::reading::kind::Kind;
use crate::diagnosis::sheet::sheet;
use crate::diagnosis::sources::Origin;
use crate::klog::time::{MILLISECOND, Micros};

/// A trace starts a little after its request arrives, and may end a little before the reply.
const TRACE_LAG: Micros = 50 * MILLISECOND;

sheet! {
    /// The rows of `counts` that each finding counts as failed or slow. A cause has those of its effects too.
    pub struct Victim {
        pub origin: Origin,
        /// This and the next are those of the finding.
        pub rank: i64,
        pub cause: Arc<str>,
        pub time: Interval,
        pub record_id: i64,
        pub requests: i64,
        pub kind: Arc<Kind>,
    }
}

impl Victim {
    pub fn of(finding: &Finding, counts: &[&Count]) -> impl Iterator<Item = Self> {
        let cause = Arc::<str>::from(&*finding.cause);
        counts.iter().map(move |count| Self {
            origin: count.origin.clone(),
            rank: finding.rank,
            cause: Arc::clone(&cause),
            time: count.time,
            record_id: count.record_id,
            requests: count.requests,
            kind: Arc::clone(&count.kind),
        })
    }
}

/// The failed and the slow requests of one run.
pub struct Troubled<'a> {
    failed: HashMap<i64, &'a Count>,
    /// In order of their starts. One that failed is not among them.
    slow: Vec<&'a Count>,
}

impl<'a> Troubled<'a> {
    pub fn new(counts: &'a [Count]) -> Self {
        let failed = counts.iter().filter(|count| count.kind.status >= Some(400));
        let failed = failed.map(|count| (count.record_id, count)).collect();
        let mut slow: Vec<_> = counts.iter().filter(|count| count.kind.is_slow && !count.kind.is_failed).collect();
        slow.sort_by_key(|count| count.time.start);
        Self { failed, slow }
    }

    /// A row of failed requests stands for one count. A row of slow ones stands for those of its time and its server.
    pub fn counted_by<'o>(&self, rows: impl Iterator<Item = &'o Observed>) -> Vec<&'a Count> {
        let mut found = BTreeMap::new();
        for row in rows {
            let failed = row.record_id.and_then(|id| self.failed.get(&id));
            found.extend(failed.filter(|it| Some(it.requests) == row.failed_requests).map(|it| (it.record_id, *it)));
            if row.slow_requests > Some(0) {
                let time = row.time.widened(TRACE_LAG, TRACE_LAG);
                let later = &self.slow[self.slow.partition_point(|count| count.time.start < time.start)..];
                let during = later.iter().take_while(|count| count.time.start <= time.end);
                let is_own = |count: &&&Count| {
                    time.contains(count.time)
                        && row.instance.as_ref().is_none_or(|it| Some(it) == count.origin.instance.as_ref())
                        && row.client.as_deref().is_none_or(|it| it == &*count.kind.client || it == count.kind.sender())
                };
                found.extend(during.filter(is_own).map(|count| (count.record_id, *count)));
            }
        }
        found.into_values().collect()
    }
}

pub fn clients(counts: &[&Count]) -> i64 {
    counts.iter().map(|count| &count.kind.client).collect::<HashSet<_>>().len() as i64
}
