//! Finds the rows of a group whose two values are both at most some limits.
//!
//! The rows are sorted by group and first value, so those that pass the first limit are one stretch. A
//! binary tree over that order holds the least second value below each node, and so skips the rest.

use std::ops::Range;

#[derive(Clone, Copy, Debug)]
pub struct Point {
    pub group: usize,
    pub values: [f64; 2],
    pub row: u64,
}

#[derive(Debug)]
pub struct Index {
    points: Vec<Point>,
    /// The root is at 1, and the children of `n` are at `2n` and `2n + 1`. The second half holds the points' own values.
    least: Vec<f64>,
}

impl Index {
    /// The most that it takes for each point.
    pub const BYTES_PER_POINT: usize = size_of::<Point>() + 4 * size_of::<f64>();

    pub fn new(mut points: Vec<Point>) -> Self {
        points.sort_by(|left, right| left.group.cmp(&right.group).then(left.values[0].total_cmp(&right.values[0])));
        let leaves = points.len().next_power_of_two();
        let mut least = vec![f64::INFINITY; 2 * leaves];
        least[leaves..].iter_mut().zip(&points).for_each(|(leaf, point)| *leaf = point.values[1]);
        for node in (1..leaves).rev() {
            least[node] = least[2 * node].min(least[2 * node + 1]);
        }
        Self { points, least }
    }

    /// Adds the rows that it finds to `rows`.
    pub fn find(&self, group: usize, limits: [f64; 2], rows: &mut Vec<u64>) {
        let start = self.points.partition_point(|point| point.group < group);
        let length = self.points[start..].partition_point(|point| point.group == group && point.values[0] <= limits[0]);
        self.descend(1, 0..self.least.len() / 2, &(start..start + length), limits[1], rows);
    }

    fn descend(&self, node: usize, below: Range<usize>, wanted: &Range<usize>, limit: f64, rows: &mut Vec<u64>) {
        const SCANNED_MAX: usize = 32;
        let shared = below.start.max(wanted.start)..below.end.min(wanted.end);
        if shared.is_empty() || self.least[node] > limit {
            return;
        }
        if shared.len() <= SCANNED_MAX {
            return rows
                .extend(self.points[shared].iter().filter(|point| point.values[1] <= limit).map(|point| point.row));
        }
        let middle = below.start.midpoint(below.end);
        self.descend(2 * node, below.start..middle, wanted, limit, rows);
        self.descend(2 * node + 1, middle..below.end, wanted, limit, rows);
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #[test]
        fn it_finds_what_a_look_at_every_point_finds(
            values in prop::collection::vec((0..2_usize, -20..20_i8, -20..20_i8), 0..400),
            limits in [-21..21_i8, -21..21_i8],
        ) {
            let point = |(row, &(group, first, second)): (u64, &(usize, i8, i8))| Point { group, values: [first.into(), second.into()], row };
            let mut found = Vec::new();
            Index::new((0..).zip(&values).map(point).collect()).find(1, limits.map(f64::from), &mut found);
            found.sort_unstable();
            let passing = (0..).zip(&values).filter(|(_, (group, first, second))| *group == 1 && *first <= limits[0] && *second <= limits[1]);
            prop_assert_eq!(found, passing.map(|(row, _)| row).collect::<Vec<u64>>());
        }
    }
}
