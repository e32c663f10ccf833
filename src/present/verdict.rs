//! The verdict, which the query `health` decides, and the sentence that says why.

use serde::Serialize;

use super::Row;
use super::words::{Times, joined, millis, percent, took};
use crate::klog::time::SECOND;
use crate::output::grid::count;
use crate::scan::Window;

/// From best to worst.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "UPPERCASE")]
pub enum Verdict {
    Ok,
    Unknown,
    Degraded,
    Failing,
}

impl Verdict {
    /// `None` where the rules do not apply.
    pub(super) fn of(figures: &Row) -> Option<Self> {
        [Self::Ok, Self::Unknown, Self::Degraded, Self::Failing]
            .into_iter()
            .find(|verdict| verdict.name() == figures.text("verdict"))
    }

    pub fn name(self) -> &'static str {
        ["OK", "UNKNOWN", "DEGRADED", "FAILING"][self as usize]
    }
}

/// The reasons first, worst first, and then what the log cannot show.
pub(super) fn why(figures: &Row, longest_stall: Option<&Row>, window: Window) -> String {
    let some = |column, noun, rest: &str| {
        Some(figures.count(column)).filter(|&number| number > 0).map(|number| format!("{} {rest}", count(number, noun)))
    };
    let failures = [
        some("crashes", "fatal record", "or panic").map(|text| text.replace("records or panic", "records or panics")),
        some("failed_traces", "slow request", "failed")
            .map(|text| if figures.flag("is_api_server") { text } else { text.replace("request", "operation") }),
        some("failed_closed", "webhook call", "failed closed"),
        // These may be the slow requests that failed, so they are not worded as further requests.
        some("timeouts", "timeout", "logged"),
    ];
    let failures = Some(joined(", ", failures.into_iter().flatten()))
        .filter(|text| !text.is_empty())
        .map(|text| format!("{text}."));
    let stall = longest_stall.map(|stall| {
        let cause = match stall.text("cause").as_str() {
            "storage" => "Storage stalled",
            "webhook" => "Webhooks held up requests",
            "response" => "Writing responses held up requests",
            _ => "Requests stalled",
        };
        let is_last = stall.time("end_ts").zip(figures.time("last_ts")).is_some_and(|(end, last)| last - end < SECOND);
        let ending =
            if is_last && window.until.is_none() { "; the log ends there, so it shows no recovery" } else { "" };
        format!("{cause} for {} at {}{ending}.", took(stall, "duration_ms"), Times::of(figures).at(stall, "start_ts"))
    });
    let unnamed = figures.float("longest_unnamed_ms").map(|ms| {
        format!("Requests were slow together for {}; its traces name no client, so no stall is listed.", millis(ms))
    });
    let stall = stall.or(unnamed);
    let sentences = match Verdict::of(figures) {
        Some(Verdict::Ok) if figures.count("traces") == 0 => {
            [Some("No request took 500ms or more.".to_owned()), failures, None]
        }
        Some(Verdict::Ok) => [
            Some(format!(
                "No stall lasted 2s and no slow request failed; the slowest took {}.",
                took(figures, "worst_ms")
            )),
            failures,
            None,
        ],
        Some(Verdict::Degraded) => [stall, failures, blindness(figures)],
        _ => [failures, stall, blindness(figures)],
    };
    joined(" ", sentences.into_iter().flatten())
}

/// Why there is nothing to judge.
pub(super) fn no_record(window: Window) -> &'static str {
    if window == Window::default() {
        "No record of a known format is in the inputs."
    } else {
        "No record of a known format is within --since and --until."
    }
}

fn blindness(figures: &Row) -> Option<String> {
    let (version, component) = (figures.text("version"), figures.text("component"));
    match (figures.flag("is_api_server"), figures.flag("can_trace")) {
        (true, true) => None,
        (true, false) if version.is_empty() => {
            Some("It has no traces and does not name its release, so it may be unable to show slow requests: from 1.31 they need -v=2.".to_owned())
        }
        (true, false) => Some(format!("This log cannot show slow requests: {version} logs them only with -v=2 or more.")),
        (false, _) if Verdict::of(figures).is_some() => None,
        (false, _) if figures.text("format") == "audit" => Some("A verdict needs the API server's own log, and this is its audit log.".to_owned()),
        (false, _) => Some(format!("Nothing in it is fatal, but a verdict needs the API server's log, and this is that of {component}.")),
    }
}

/// `6 stalls, 6.3s in all (0.8% of the log)`.
pub(super) fn stalls(figures: &Row) -> String {
    let (stalled, span) = (figures.float("stalled_ms").unwrap_or(0.0), span_ms(figures));
    let share = if span >= stalled { format!(" ({} of the log)", percent(stalled, span)) } else { String::new() };
    format!("{}, {} in all{share}", count(figures.count("stalls"), "stall"), millis(stalled))
}

pub(super) fn span_ms(figures: &Row) -> f64 {
    figures.time("first_ts").zip(figures.time("last_ts")).map_or(0.0, |(first, last)| (last - first) as f64 / 1000.0)
}
