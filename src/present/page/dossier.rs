//! What the page has of one run, beyond what a terminal shows.

use std::collections::BTreeMap;

use futures::FutureExt;
use futures::future::try_join;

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
        let drawn = async {
            let marks = Marks::of(scope, &sources, share(MARKS)).await?;
            Ok((Timeline::of(scope, findings, (&sources, &marks), share(INTERVALS)).await?, marks))
        };
        let told = async {
            let cases = cases::of(scope).await?;
            let set_aside = why::set_aside(why::reasons(scope.runner, scope.run).await?, scope.run);
            Result::<_>::Ok((cases, set_aside, waterfalls(scope, share(WATERFALLS)).await?))
        };
        // Most of these queries end in a step that uses one core, so two run at a time.
        let ((timeline, marks), (cases, set_aside, waterfalls)) =
            try_join(drawn.boxed_local(), told.boxed_local()).await?;
        Ok(Self {
            timeline,
            cases,
            checked: [sources.section(scope.runner.command("health", &[]))].into_iter().chain(set_aside).collect(),
            marks,
            waterfalls,
        })
    }
}

/// The slowest traces of the run's main stream.
async fn waterfalls(scope: &RunScope<'_>, count: usize) -> Result<Vec<Waterfall>> {
    let Some(stream) = scope.main_stream().filter(|stream| stream.traces > 0) else { return Ok(Vec::new()) };
    let mut slowest = scope.stream(stream).slowest_traces().await?.rows;
    slowest.truncate(count);
    Waterfall::of_each(scope.runner.engine, &slowest).await
}
