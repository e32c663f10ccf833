//! Telling a node's trouble that lasts from trouble that has passed.
//!
//! A healthy node logs most kinds of error while it starts, and many now and then. What counts is whether they stop.

use std::sync::Arc;

use crate::diagnosis::checks::{Observed, Part};
use crate::diagnosis::interval::{Interval, stretches};
use crate::diagnosis::sources::Host;
use crate::diagnosis::terms::{Impact, Scope};
use crate::diagnosis::thresholds::{
    BACK_OFF_MS_MAX, MISSED_BEATS_MIN, NEXT_FILE_MS_MAX, NODE_START_MS, NODE_TROUBLE_MS_MIN, SILENCE_MS_MIN,
    STUCK_MS_MIN, ms,
};

const OF_START: &str = "The node was starting or stopping, and it did not last.";

enum Course {
    Harmful,
    /// It is over, or it is too early to tell.
    Passing,
    OfStart,
}

/// Takes the impact from the rows of trouble that has passed, and sets aside those of a start.
pub fn mark(rows: &mut [Observed], is_paste: bool) {
    let subject = |row: &Observed| {
        let host = row.host.as_ref().filter(|_| row.set_aside.is_none())?;
        Some((Arc::as_ptr(host), row.cause.number, row.culprit.clone()))
    };
    if rows.iter().all(|row| row.host.is_none()) {
        return;
    }
    rows.sort_by_cached_key(|row| (subject(row), row.time));
    for mut rows in rows.chunk_by_mut(|left, right| subject(left) == subject(right)) {
        let Some(host) = rows[0].host.clone().filter(|_| rows[0].set_aside.is_none()) else { continue };
        let spells = stretches(rows, ms(BACK_OFF_MS_MAX), |row| row.time);
        let courses: Vec<_> = spells.map(|(time, rows)| (rows.len(), course(&host, time, rows, is_paste))).collect();
        for (count, course) in courses {
            let spell;
            (spell, rows) = rows.split_at_mut(count);
            for row in spell {
                match course {
                    Course::Harmful => {}
                    Course::Passing => (row.impact, row.has_passed) = (Impact::None, true),
                    Course::OfStart => row.set_aside = Some(OF_START.into()),
                }
            }
        }
    }
}

fn course(host: &Host, time: Interval, rows: &[Observed], is_paste: bool) -> Course {
    let check = &rows[0].cause;
    if rows.iter().any(|row| row.is_decisive || row.has_failures()) {
        return Course::Harmful;
    }
    let Some(time) = time.known() else { return if is_paste { Course::Harmful } else { Course::Passing } };
    let (is_over, is_of_start) = (is_over(host, time, rows, is_paste), host.was_starting(time.start));
    // k3s and its like also hold the control plane, whose trouble counts even when it is over.
    if !rows[0].is_of_node() {
        let is_slight = !check.is_effect && rows.iter().all(|it| it.impact < Impact::Failing && it.scope == Scope::Own);
        let is_brief = is_of_start && host.was_starting(time.end) || is_paste && time.length() < ms(STUCK_MS_MIN);
        let has_passed = is_slight && is_over && is_brief;
        return if has_passed { Course::OfStart } else { Course::Harmful };
    }
    if host.was_stopping(time.start) && time.length() < ms(NODE_TROUBLE_MS_MIN) && (is_over || !check.is_effect) {
        return Course::OfStart;
    }
    let stops_each_start = check.min_seconds == 0 && host.starts.last() > Some(&time.start);
    let was_up = !is_of_start || host.ups.first().is_some_and(|&up| up < time.start - ms(NODE_START_MS));
    match is_over {
        false if is_paste || check.is_effect || !is_of_start => Course::Harmful,
        false if time.length() >= ms(NODE_TROUBLE_MS_MIN) || stops_each_start => Course::Harmful,
        true if time.length() < ms(STUCK_MS_MIN) && is_of_start => Course::OfStart,
        true if time.length() >= ms(STUCK_MS_MIN) && was_up && check.part != Some(Part::named("pods")) => {
            Course::Harmful
        }
        _ => Course::Passing,
    }
}

/// Whether the node came up afterwards, or its logs go on for several times as long as the trouble ever paused.
fn is_over(host: &Host, time: Interval, rows: &[Observed], is_paste: bool) -> bool {
    let between = rows.windows(2).map(|pair| pair[1].time.end - pair[0].time.end);
    // The row of a sign holds all its records.
    let within = rows.iter().filter(|row| row.cause.is_effect).map(|row| row.time.length() / (row.records - 1).max(1));
    let quiet_min = ms(SILENCE_MS_MIN).max(MISSED_BEATS_MIN.saturating_mul(between.chain(within).max().unwrap_or(0)));
    // A paste may have its cause once, and then only what follows from it.
    let (last, quiet_min) = match is_paste {
        true => (time.end.max(host.last_error.unwrap_or(time.end)), quiet_min.max(ms(NODE_TROUBLE_MS_MIN))),
        false => (time.end, quiet_min),
    };
    // A workload does not recover with its node, and a program in a crash loop may come up each time.
    let says_nothing = rows[0].cause.part == Some(Part::named("pods"))
        || rows[0].cause.id == "process-exited" && host.ups.iter().any(|&up| time.contains(Interval::at(up)));
    let has_come_up = !says_nothing && host.came_up_after(time);
    // A node that is well may log nothing for hours. A process that has ended logs nothing either.
    let is_long_ago = host.run_time.end.saturating_sub(time.end) > ms(NEXT_FILE_MS_MAX)
        && time.length() < ms(STUCK_MS_MIN)
        && !rows[0].cause.is_effect;
    has_come_up || is_long_ago && !is_paste || host.time.end.saturating_sub(last) > quiet_min
}
