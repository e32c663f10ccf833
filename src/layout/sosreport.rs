//! `sos report`, which is of one host, and `sos collect`, which holds the reports of a cluster's hosts.
//!
//! ```text
//! sosreport-HOST-2031-03-09-ID/sos_commands/logs/journalctl_--no-pager
//! sosreport-HOST-2031-03-09-ID/var/log/pods/...
//! ```

use super::path::{Path, has_digits, split_name};
use super::place::Place;

const MARKS: &[&[&str]] = &[&["sos_commands"], &["sos_logs"], &["sos_strings"]];

pub(super) fn place(path: &Path<'_>) -> Option<Place> {
    let (own, outermost) = (path.tops(MARKS).next()?, path.tops(MARKS).last()?);
    Some(Place { node: host_in(split_name(own.directory).1), ..Place::in_run(outermost.directory) })
}

fn host_in(report: &str) -> Option<String> {
    let words: Vec<_> = report.strip_prefix("sosreport-")?.split('-').collect();
    let date = words
        .windows(3)
        .rposition(|date| has_digits(date[0], 4) && has_digits(date[1], 2) && has_digits(date[2], 2))?;
    Some(words[..date].join("-"))
}
