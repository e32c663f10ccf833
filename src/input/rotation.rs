//! The names that log rotation gives to the earlier files of a stream.

use std::cmp::Reverse;
use std::sync::LazyLock;

use regex::Regex;

use crate::layout::Place;

/// A file's place among the files of its stream. The oldest sorts first.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Age {
    /// `a.log.2` is older than `a.log.1`.
    Numbered(Reverse<u32>),
    Dated(String),
    Live,
}

/// Splits a name into the base that all files of its stream share, and its age.
#[cfg(feature = "cli")]
pub fn split(name: &str) -> (String, Age) {
    split_at(name, &crate::layout::place(name, &Default::default()))
}

/// The same, for a name whose place is known.
pub fn split_at(name: &str, place: &Place) -> (String, Age) {
    static DATED: LazyLock<[Regex; 3]> = LazyLock::new(|| {
        [
            // The kubelet and logrotate: 0.log.20310309-140500, a.log-20310309.
            r"^(.*\.(?:log|json))[.-]([0-9]{8}(?:-[0-9]+)?)()$",
            // lumberjack, for audit logs, with any extension or none: audit-2031-03-09T14-05-00.000.log.
            r"^(.*)-([0-9]{4}-[0-9]{2}-[0-9]{2}T[0-9-]{8}\.[0-9]{3})((?:\.[a-z]+)?)$",
            // klog, where the last number is the process: a.host.user.log.INFO.20310309-140500.77.
            r"^(.*\.log\.[A-Z]+)\.([0-9]{8}-[0-9]{6})(\.[0-9]+)$",
        ]
        .map(|pattern| Regex::new(pattern).expect("the pattern is valid"))
    });
    if let Some((base, order)) = place.batch_start.map(|start| name.split_at(start)) {
        return (base.to_owned(), Age::Dated(order.to_owned()));
    }
    let bare = without_compression(name);
    if let Some((base, number)) = bare
        .rsplit_once('.')
        .filter(|(base, number)| ["log", ".json"].iter().any(|ending| base.ends_with(ending)) && number.len() <= 4)
        && let Ok(number) = number.parse()
    {
        return (base.to_owned(), Age::Numbered(Reverse(number)));
    }
    // Most names have no date, and then no pattern is compiled.
    let has_date = bare.rsplit('/').next().is_some_and(|file| file.bytes().filter(u8::is_ascii_digit).count() >= 8);
    match has_date.then(|| DATED.iter().find_map(|pattern| pattern.captures(bare))).flatten() {
        Some(parts) => (format!("{}{}", &parts[1], &parts[3]), Age::Dated(parts[2].to_owned())),
        None => (bare.to_owned(), Age::Live),
    }
}

pub fn without_compression(name: &str) -> &str {
    [".gz", ".zst", ".xz", ".bz2"].iter().find_map(|ending| name.strip_suffix(ending)).unwrap_or(name)
}

#[cfg(all(test, feature = "cli"))]
mod tests {
    use super::*;

    #[test]
    fn rotated_files_share_a_base_and_sort_oldest_first() {
        for names in [
            ["a.log.10.gz", "a.log.2", "a.log"],
            ["d/0.log.20310309-140500.gz", "d/0.log.20310310-090000", "d/0.log"],
            ["audit-2031-03-09T14-05-00.000.log.gz", "audit-2031-03-09T15-05-00.000.log", "audit.log"],
            ["audit-2031-03-09T14-05-00.000.json.gz", "audit-2031-03-09T15-05-00.000.json", "audit.json"],
        ] {
            let parts = names.map(split);
            assert!(parts.is_sorted(), "{parts:?}");
            assert!(parts.iter().all(|(base, _)| base == names[2]), "{parts:?}");
        }
        assert_eq!(split("audit.log.gz"), split("audit.log"));
        assert_eq!(split("v1.28").1, Age::Live);
    }
}
