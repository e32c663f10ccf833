//! Intervals of time, and a search among them.

use crate::klog::time::Micros;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Interval {
    pub start: Micros,
    pub end: Micros,
}

impl Interval {
    /// The time of a record that has none, such as a line of `dmesg`. It overlaps every interval.
    pub const UNKNOWN: Self = Self { start: Micros::MIN, end: Micros::MAX };

    pub fn known(self) -> Option<Self> {
        (self != Self::UNKNOWN).then_some(self)
    }

    /// The shortest interval that holds both. A known time is preferred to an unknown one.
    pub fn union(self, other: Self) -> Self {
        match (self.known(), other.known()) {
            (Some(_), Some(_)) => Self { start: self.start.min(other.start), end: self.end.max(other.end) },
            (Some(_), None) => self,
            (None, _) => other,
        }
    }

    pub fn length(self) -> Micros {
        self.end.saturating_sub(self.start)
    }
}

/// Numbered intervals, searched in logarithmic time.
#[derive(Default)]
pub struct IntervalIndex {
    /// In order of start. Each entry has the latest end up to there, and that interval's number.
    entries: Vec<(Micros, (Micros, usize))>,
}

impl IntervalIndex {
    pub fn new(mut intervals: Vec<(Interval, usize)>) -> Self {
        intervals.sort_unstable();
        let mut latest = (Micros::MIN, 0);
        let entry = |(interval, number): (Interval, usize)| {
            latest = latest.max((interval.end, number));
            (interval.start, latest)
        };
        Self { entries: intervals.into_iter().map(entry).collect() }
    }

    /// The number of an interval that starts by `start_by` and lasts at least until `last_until`.
    /// Of several, it is the one that ends last.
    pub fn find(&self, start_by: Micros, last_until: Micros) -> Option<usize> {
        let started = self.entries.partition_point(|(start, _)| *start <= start_by);
        let (_, (end, number)) = *self.entries[..started].last()?;
        (end >= last_until).then_some(number)
    }
}
