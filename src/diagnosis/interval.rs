//! Intervals of time, and searches among them.

use crate::klog::time::Micros;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Interval {
    pub start: Micros,
    pub end: Micros,
}

impl Default for Interval {
    fn default() -> Self {
        Self::UNKNOWN
    }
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

    pub fn at(moment: Micros) -> Self {
        Self { start: moment, end: moment }
    }

    pub fn overlaps(self, other: Self) -> bool {
        self.start <= other.end && other.start <= self.end
    }

    pub fn contains(self, other: Self) -> bool {
        self.start <= other.start && other.end <= self.end
    }

    /// It starts `before` earlier, and ends `after` later.
    pub fn widened(self, before: Micros, after: Micros) -> Self {
        Self { start: self.start.saturating_sub(before), end: self.end.saturating_add(after) }
    }

    pub fn moved(self, by: Micros) -> Self {
        self.known().map_or(self, |time| time.widened(-by, by))
    }

    /// How far apart the two are, or 0 if they overlap.
    pub fn distance(self, other: Self) -> Micros {
        other.start.saturating_sub(self.end).max(self.start.saturating_sub(other.end)).max(0)
    }
}

/// Splits `items`, which are in order of their starts, wherever nothing happens for longer than `gap_max`.
/// Each stretch comes with the time that it covers.
pub fn stretches<T>(
    mut items: &[T],
    gap_max: Micros,
    time_of: impl Fn(&T) -> Interval,
) -> impl Iterator<Item = (Interval, &[T])> {
    std::iter::from_fn(move || {
        let mut time = time_of(items.first()?);
        let extends = |item: &&T| {
            let is_near = time_of(item).start <= time.end.saturating_add(gap_max);
            time = if is_near { time.union(time_of(item)) } else { time };
            is_near
        };
        let stretch;
        (stretch, items) = items.split_at(items.iter().take_while(extends).count());
        Some((time, stretch))
    })
}

/// Intervals that each have an amount, which can be added up for any time in logarithmic time.
pub struct Amounts {
    /// The starts in order, each with the total so far. The second list is the same for the ends.
    totals: [Vec<(Micros, i64)>; 2],
}

impl Amounts {
    pub fn new(amounts: impl Iterator<Item = (Interval, i64)>) -> Self {
        let (starts, ends) = amounts.map(|(time, amount)| ((time.start, amount), (time.end, amount))).unzip();
        let add_up = |mut amounts: Vec<(Micros, i64)>| {
            amounts.sort_unstable();
            (1..amounts.len()).for_each(|index| amounts[index].1 += amounts[index - 1].1);
            amounts
        };
        Self { totals: [add_up(starts), add_up(ends)] }
    }

    /// The total of the intervals that overlap `time`.
    pub fn during(&self, time: Interval) -> i64 {
        let total = |totals: &[(Micros, i64)], count: usize| totals[..count].last().map_or(0, |(_, total)| *total);
        let [starts, ends] = &self.totals;
        total(starts, starts.partition_point(|(start, _)| *start <= time.end))
            - total(ends, ends.partition_point(|(end, _)| *end < time.start))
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

    /// The number of the first interval that starts after `moment`, unless an earlier one outlasts it.
    pub fn first_after(&self, moment: Micros) -> Option<usize> {
        self.entries.get(self.entries.partition_point(|(start, _)| *start <= moment)).map(|(_, (_, number))| *number)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn span(start: Micros, end: Micros) -> Interval {
        Interval { start, end }
    }

    #[test]
    fn a_long_item_bridges_the_pause_between_shorter_ones() {
        let items = [span(0, 50), span(1, 2), span(52, 53), span(56, 57)];
        let found: Vec<_> = stretches(&items, 2, |time| *time).map(|(time, items)| (time, items.len())).collect();
        assert_eq!(found, [(span(0, 53), 3), (span(56, 57), 1)]);
    }

    #[test]
    fn an_amount_counts_for_every_time_that_it_touches() {
        let amounts = Amounts::new([(span(0, 10), 1), (span(5, 6), 10), (span(20, 30), 100)].into_iter());
        assert_eq!(
            [span(6, 7), span(7, 20), span(11, 19), span(0, 99)].map(|it| amounts.during(it)),
            [11, 101, 0, 111]
        );
    }
}
