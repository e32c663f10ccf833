//! Counts over time, and the lanes in which the charts draw them. `script/types.d.ts` has the same types.

use std::collections::BTreeMap;

use serde::{Serialize, Serializer};

use crate::present::words::{Time, shown};

/// Milliseconds since 1970.
pub type Millis = i64;
pub type Span = [Millis; 2];

/// The lengths that an interval can have, in seconds. Each is a multiple of the one before, and an hour is among them.
const STEPS: [i64; 11] = [1, 2, 10, 30, 60, 120, 600, 1800, 3600, 21_600, 86_400];
pub const LABEL_WIDTH: usize = 160;

pub fn span(start: Option<Time>, end: Option<Time>) -> Option<Span> {
    Some([start?.timestamp_millis(), end?.timestamp_millis()])
}

/// Equal intervals of time.
#[derive(Clone, Copy, Serialize)]
pub struct Grid {
    pub origin: Millis,
    pub step: Millis,
}

impl Grid {
    /// The finest grid that covers `span` with about `intervals_max` intervals or fewer.
    pub fn over([from, to]: Span, intervals_max: usize) -> Self {
        let step = STEPS.into_iter().find(|step| (to - from) / (1000 * step) <= intervals_max as i64);
        let step = 1000 * step.unwrap_or(STEPS[STEPS.len() - 1]);
        Self { origin: from - from.rem_euclid(step), step }
    }

    pub fn interval_of(self, time: Millis) -> i64 {
        (time - self.origin).div_euclid(self.step)
    }
}

/// A value for each interval that has one.
#[derive(Serialize)]
pub struct Series<T = usize> {
    #[serde(flatten)]
    grid: Grid,
    #[serde(serialize_with = "as_pairs", bound = "T: Serialize")]
    cells: BTreeMap<i64, T>,
}

fn as_pairs<S: Serializer>(cells: &BTreeMap<i64, impl Serialize>, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_seq(cells)
}

impl<T: Default> Series<T> {
    pub fn new(grid: Grid) -> Self {
        Self { grid, cells: BTreeMap::new() }
    }

    pub fn at(&mut self, time: Millis) -> &mut T {
        self.cells.entry(self.grid.interval_of(time)).or_default()
    }
}

#[derive(Clone, Copy, Serialize, PartialEq, Eq, PartialOrd, Ord)]
#[serde(rename_all = "lowercase")]
pub enum Tone {
    Bad,
    Slow,
    Plain,
}

#[derive(Serialize)]
pub struct Layer {
    name: &'static str,
    tone: Tone,
    series: Series,
}

#[derive(Default, Serialize)]
pub struct Lane {
    pub label: String,
    /// The times that its logs cover.
    pub covered: Vec<Span>,
    /// The worst is at the bottom, where it is easiest to read.
    pub layers: Vec<Layer>,
}

impl Lane {
    pub fn new(label: &str) -> Self {
        Self { label: shown(label, LABEL_WIDTH), ..Self::default() }
    }

    /// The layer of this name, which is added if it is new.
    pub fn layer(&mut self, name: &'static str, tone: Tone, grid: Grid) -> &mut Series {
        let place = self.layers.binary_search_by_key(&(tone, name), |it| (it.tone, it.name)).unwrap_or_else(|place| {
            self.layers.insert(place, Layer { name, tone, series: Series::new(grid) });
            place
        });
        &mut self.layers[place].series
    }

    pub fn total(&self) -> usize {
        self.layers.iter().flat_map(|layer| layer.series.cells.values()).sum()
    }
}

#[derive(Serialize)]
pub struct Group {
    pub title: String,
    /// Whether its lanes are alike, so that they are drawn to one scale.
    pub shares_scale: bool,
    pub lanes: Vec<Lane>,
}
