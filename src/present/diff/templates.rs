//! The kinds of message that one run logged more often than the other.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use serde::Serialize;

use super::{Side, compared};
use crate::output::grid::{count, grouped};
use crate::present::section::Cell::{Number, Text};
use crate::present::section::Section;
use crate::present::words::{first_line, text};

#[derive(Default, Serialize)]
struct Change {
    severity: String,
    template: String,
    example: String,
    base: usize,
    other: usize,
}

impl Change {
    /// 0 for anything below a warning.
    fn gravity(&self) -> usize {
        ["WARNING", "ERROR", "FATAL"].iter().position(|severity| *severity == self.severity).map_or(0, |rank| rank + 1)
    }

    /// A trace's template names the operation, while its example starts with a random id.
    fn shown(&self) -> String {
        first_line(if self.example.starts_with("Trace[") { &self.template } else { &self.example })
    }
}

/// One section for warnings and errors, and one for all other records.
pub fn sections(base: &Side, other: &Side) -> [Section; 2] {
    let (errors, messages) = changes(base, other).into_iter().partition(|change| change.gravity() > 0);
    [("Errors", "warnings and errors", errors), ("Messages", "other records", messages)].map(
        |(title, noun, changes)| {
            let answer = compared::<Change, _>(changes, &other.templates);
            Section::new(
                title,
                format!("{} of {noun} changed; the new ones come first", count(answer.total, "template")),
                &answer,
                &[
                    Number("base", &|change| grouped(change.base)),
                    Number("other", &|change| grouped(change.other)),
                    Text("level", &|change| change.severity.clone()),
                    Text("example", &Change::shown),
                ],
            )
        },
    )
}

/// The templates whose counts differ. Those that only the other run has come first, gravest first.
fn changes(base: &Side, other: &Side) -> Vec<Change> {
    let mut changes = BTreeMap::<_, Change>::new();
    for (is_base, side) in [(true, base), (false, other)] {
        for row in &side.templates.rows {
            let change = changes.entry((&row.severity, &row.template)).or_default();
            change.severity = text(&row.severity);
            change.template.clone_from(&row.template);
            change.example = text(&row.example);
            *if is_base { &mut change.base } else { &mut change.other } = row.records;
        }
    }
    let mut changes: Vec<_> = changes.into_values().filter(|change| change.base != change.other).collect();
    changes.sort_by_key(|change| {
        let gravity_if_new = (change.base == 0).then(|| change.gravity());
        Reverse((gravity_if_new, change.base.abs_diff(change.other)))
    });
    changes
}
