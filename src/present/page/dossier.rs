//! What the page has of one run, beyond what a terminal shows.

use std::collections::BTreeMap;

use super::cases;
use super::marks::Marks;
use super::sources::Sources;
use super::timeline::Timeline;
use crate::error::Result;
use crate::present::findings::Worded;
use crate::present::section::Section;
use crate::present::sections::RunScope;
use crate::present::{Waterfall, why};

/// The runs of a page share this many intervals and marks, but none gets fewer than the second number.
const INTERVALS: (usize, usize) = (3000, 200);
const MARKS: (usize, usize) = (200, 20);
const WATERFALLS: (usize, usize) = (5, 2);

pub struct Dossier {
    pub timeline: Option<Timeline>,
    pub marks: Marks,
    /// The sections of each cause, by its rank.
    pub cases: BTreeMap<i64, Vec<Section>>,
    /// What was read, and what was seen and set aside.
    pub checked: Vec<Section>,
    pub waterfalls: Vec<Waterfall>,
}

impl Dossier {
    /// `runs` is how many runs share the page.
    pub async fn of(scope: &RunScope<'_>, findings: &[Worded], runs: usize) -> Result<Self> {
        let share = |(all, least): (usize, usize)| (all / runs).max(least);
        let sources = Sources::of(scope).await?;
        let marks = Marks::of(scope, &sources, share(MARKS)).await?;
        let mut slowest = match scope.main_stream().filter(|stream| stream.traces > 0) {
            Some(stream) => scope.stream(stream).slowest_traces().await?.rows,
            None => Vec::new(),
        };
        slowest.truncate(share(WATERFALLS));
        let waterfalls = Waterfall::of_each(scope.runner.engine, &slowest).await?;
        let set_aside = why::set_aside(why::reasons(scope.runner, scope.run).await?, scope.run);
        Ok(Self {
            timeline: Timeline::of(scope, findings, (&sources, &marks), share(INTERVALS)).await?,
            cases: cases::of(scope).await?,
            checked: [sources.section(scope.runner.command("health", &[]))].into_iter().chain(set_aside).collect(),
            marks,
            waterfalls,
        })
    }
}
