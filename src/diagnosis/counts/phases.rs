//! The times at which a process was starting or stopping, when errors are to be expected.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::starts::{self, SERVING, Start};
use crate::diagnosis::interval::{Interval, IntervalIndex};
use crate::diagnosis::sheet::sheet;
use crate::diagnosis::sources::{Log, Source, series};
use crate::diagnosis::terms::{Phase, Writer};
use crate::diagnosis::thresholds::{
    BEFORE_START_MS, OTHER_START_MS, SAME_EVENT_MS_MAX, SHUTDOWN_MS_MAX, STARTUP_MS, STATED_DELAY_MS_MAX, WARMUP_MS, ms,
};

const SIGNALS: [&str; 2] = ["signal; shutting down", "signal, shutting down"];
const STARTS: [&str; 3] = ["starting an etcd server", "etcd Version: ", "Unable to get configmap/"];
const SYNCED: &str = "Caches are synced";
/// The texts that are looked for here.
pub const TEXTS: &[&str] = &[SIGNALS[0], SIGNALS[1], STARTS[0], STARTS[1], STARTS[2], SYNCED];

sheet! {
    /// One row per time in which a process was starting or stopping. At any other time the phase is `steady`.
    pub struct Span {
        pub run: Arc<str>,
        /// NULL for an API server's start or stop, which holds for the whole run, since every client sees it.
        pub stream: Option<Arc<str>>,
        /// `startup` until it is ready, `warmup` while controllers and extensions catch up, or `shutdown`.
        pub phase: Phase,
        pub time: Interval,
    }
}

/// The phases of one run.
pub struct Phases {
    pub spans: Vec<Span>,
    /// By the number of the stream's series, or `None` for the whole run.
    indexes: BTreeMap<(Option<i64>, Phase), IntervalIndex>,
}

impl Phases {
    pub fn of_run(logs: &[Log], starts: &[Start]) -> Self {
        let mut spans: Vec<(&Source, bool, Phase, Interval)> = Vec::new();
        // A start that never came to serve has no span, so its errors count.
        for (start, serving) in starts.iter().filter_map(|start| Some((start, start.serving?))) {
            let time = Interval { start: start.start, end: serving };
            let before = ms(if start.is_restart { SAME_EVENT_MS_MAX } else { BEFORE_START_MS });
            spans.push((&start.origin, true, Phase::Startup, time.widened(before, ms(STARTUP_MS))));
            spans.push((&start.origin, true, Phase::Warmup, time.widened(before, ms(WARMUP_MS))));
        }
        for series in series(logs) {
            let source = &*series[0].source;
            let messages = series.iter().flat_map(|log| &log.messages);
            let (mut open_shutdown, mut last_start) = (None::<usize>, None);
            for (message, time) in messages.filter_map(|message| Some((message, message.time.known()?))) {
                let (text, now) = (&*message.text, Interval::at(time.start));
                let has = |texts: &[&str]| texts.iter().any(|wanted| text.contains(wanted));
                if starts::is_shutdown(message) {
                    open_shutdown.get_or_insert(spans.len());
                    spans.push((source, true, Phase::Shutdown, now.widened(0, ms(SHUTDOWN_MS_MAX))));
                } else if starts::is_start(message) {
                    let first = open_shutdown.take().unwrap_or(spans.len());
                    let shutdowns = spans[first..].iter_mut().filter(|span| span.1);
                    shutdowns.for_each(|(.., span)| span.end = span.end.min(time.start));
                } else if source.writer == Writer::ApiServer {
                    // Its own start and stop are those above.
                } else if has(&SIGNALS) {
                    spans.push((source, false, Phase::Shutdown, now.widened(0, ms(OTHER_START_MS))));
                } else if has(&STARTS) || has(&[SERVING]) && source.writer == Writer::Controller {
                    last_start = Some(time.start);
                    let span = (source, false, Phase::Startup, now.widened(0, ms(OTHER_START_MS)));
                    spans.extend((!source.is_excerpt).then_some(span));
                } else if has(&[SYNCED]) {
                    // From 1.35 the line does not say that these are the caches that a controller's start waits for.
                    let is_after_start = last_start.is_some_and(|start| time.start - start <= ms(BEFORE_START_MS));
                    if has(&["client-ca"]) || is_after_start && text.ends_with("synced\"") {
                        last_start = None;
                        spans.push((
                            source,
                            false,
                            Phase::Startup,
                            now.widened(ms(STATED_DELAY_MS_MAX), ms(STARTUP_MS)),
                        ));
                    }
                }
            }
        }
        let mut times = BTreeMap::<_, Vec<_>>::new();
        for &(source, is_shared, phase, time) in &spans {
            times.entry(((!is_shared).then_some(source.series), phase)).or_default().push((time, 0));
        }
        let span = |(source, is_shared, phase, time): (&Source, bool, _, _)| Span {
            run: Arc::clone(&source.run),
            stream: (!is_shared).then(|| Arc::clone(&source.stream)),
            phase,
            time,
        };
        Self {
            spans: spans.into_iter().map(span).collect(),
            indexes: times.into_iter().map(|(key, times)| (key, IntervalIndex::new(times))).collect(),
        }
    }

    /// The phase of `source` at the end of `time`.
    pub fn at(&self, source: &Source, time: Interval) -> Phase {
        let holds = |phase: &Phase| {
            let mut indexes =
                [None, Some(source.series)].into_iter().filter_map(|key| self.indexes.get(&(key, *phase)));
            time.known().is_some() && indexes.any(|index| index.find(time.end, time.end).is_some())
        };
        [Phase::Startup, Phase::Shutdown, Phase::Warmup].into_iter().find(holds).unwrap_or(Phase::Steady)
    }
}
