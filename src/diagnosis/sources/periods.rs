//! The stretches of time that a run's streams cover together. Each is judged by itself.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::source::{Log, Source, series};
use crate::diagnosis::interval::{Amounts, Interval, stretches};
use crate::diagnosis::terms::{LogKind, Term, Writer};
use crate::diagnosis::thresholds::{MINOR_PERCENT_MAX, SAME_EVENT_MS_MAX, ms};

/// Gives one `period` to the streams that overlap or continue one another. It starts as that of `files`,
/// which knows nothing of clocks that differ or of containers that restart.
pub fn number(logs: &mut [Log]) {
    let span = |series: &Vec<&Log>| {
        let time = series.iter().fold(Interval::UNKNOWN, |time, log| time.union(log.source.time));
        Some((time.known()?, series[0].source.series, series.iter().map(|log| log.source.period).min()?))
    };
    let mut spans: Vec<_> = series(logs).iter().filter_map(span).collect();
    spans.sort_unstable();
    let (mut periods, mut last) = (BTreeMap::new(), None);
    for (_, together) in stretches(&spans, 0, |(time, ..)| *time) {
        last = together.iter().map(|(.., period)| *period).min();
        periods.extend(together.iter().map(|(_, series, _)| (*series, last)));
    }
    // A log with no times, such as that of `dmesg`, is taken to be of the latest period.
    for log in logs {
        log.edit().period = periods.get(&log.source.series).copied().unwrap_or(last).unwrap_or(1);
    }
}

#[derive(Clone, Default)]
pub struct Period {
    pub number: i64,
    /// What the logs of the API servers cover, or else all its logs.
    time: Option<Interval>,
    /// The sources that are not set aside.
    pub sources: Vec<Arc<Source>>,
    /// The kinds of log that its run has. A quiet one may end before the period begins.
    kinds: Vec<LogKind>,
    /// The requests of each API server of its run where there are several: all of them, and those that failed or were slow.
    requests: Arc<BTreeMap<Arc<str>, [Amounts; 2]>>,
}

impl Period {
    /// The periods of one run, in order of time. There is at least one.
    pub fn all(sources: &[Arc<Source>], requests: BTreeMap<Arc<str>, [Amounts; 2]>) -> Vec<Self> {
        let mut by_number = BTreeMap::<_, Vec<_>>::new();
        for source in sources.iter().filter(|source| source.set_aside.is_none()) {
            by_number.entry(source.period).or_default().push(Arc::clone(source));
        }
        let requests = Arc::new(requests);
        let has = |kind: &LogKind| sources.iter().any(|it| it.is(*kind) && (it.set_aside.is_none() || it.records == 0));
        let kinds: Vec<_> = LogKind::NAMES.iter().map(|(_, kind)| *kind).filter(has).collect();
        let period = |(number, sources): (_, Vec<Arc<Source>>)| {
            let covered = |last: Writer| {
                sources.iter().filter(|it| it.writer <= last).filter_map(|it| it.time.known()).reduce(Interval::union)
            };
            Self {
                number,
                time: covered(Writer::ApiServer).or_else(|| covered(Writer::Other)),
                sources,
                kinds: kinds.clone(),
                requests: Arc::clone(&requests),
            }
        };
        let mut periods: Vec<_> = by_number.into_iter().map(period).collect();
        periods.sort_by_key(|period| period.time);
        periods.extend(periods.is_empty().then(|| Self { number: 1, ..Self::default() }));
        periods
    }

    /// The last of `periods` that had begun when `time` ended, or else the first.
    pub fn containing(periods: &[Self], time: Interval) -> &Self {
        let has_begun =
            |period: &Self| period.sources.iter().any(|it| it.time.known().is_some_and(|it| it.start <= time.end));
        &periods[periods.partition_point(has_begun).saturating_sub(1)]
    }

    pub fn time(&self) -> Option<Interval> {
        self.time
    }

    pub fn is_excerpt(&self) -> bool {
        self.sources.first().is_some_and(|source| source.is_excerpt)
    }

    pub fn has(&self, kind: LogKind) -> bool {
        self.kinds.contains(&kind)
    }

    /// Whether the logs of this API server or member go on through `time`, and it served its requests well.
    pub fn shows_well(&self, name: &str, is_member: bool, time: Interval) -> bool {
        let is_its = |source: &&Arc<Source>| {
            source.instance.as_ref().is_some_and(|it| &*it.name == name && it.is_member == is_member)
        };
        let covered =
            self.sources.iter().filter(is_its).filter_map(|source| source.time.known()).reduce(Interval::union);
        let serves_badly =
            |[all, troubled]: &[Amounts; 2]| 100 * troubled.during(time) > MINOR_PERCENT_MAX * all.during(time);
        covered.is_some_and(|covered| covered.widened(ms(SAME_EVENT_MS_MAX), ms(SAME_EVENT_MS_MAX)).contains(time))
            && (is_member || !self.requests.get(name).is_some_and(serves_badly))
    }

    pub fn sum(&self, figure: fn(&Source) -> i64) -> i64 {
        self.sources.iter().map(|source| figure(source)).sum()
    }
}
