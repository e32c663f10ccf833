//! The year and the zone.

use std::time::{Duration, SystemTime};

use crate::support::{LOG, Scratch, csv, klogq};

/// A log with a record at each `MMDD HH:MM`, last written on 2025-01-10.
fn times(stamps: &[&str], prefix: &str, options: &[&str]) -> (Vec<String>, String) {
    let scratch = Scratch::new();
    let path = scratch.write(
        "a.log",
        stamps.iter().map(|stamp| format!("{prefix}I{stamp}:00.000000       1 a.go:1] x\n")).collect::<String>(),
    );
    std::fs::File::options()
        .write(true)
        .open(&path)
        .unwrap()
        .set_modified(SystemTime::UNIX_EPOCH + Duration::from_secs(1_736_500_000))
        .unwrap();
    let run = klogq(&[&["query", "SELECT to_char(ts, '%F %H:%M') FROM lines", &path, "-f", "csv"], options].concat());
    (run.rows(), run.err)
}

#[test]
fn the_guess_puts_no_record_after_the_files_time() {
    let (found, said) = times(&["1231 23:59", "0101 00:00", "1231 23:59", "0101 00:01"], "", &[]);
    assert_eq!(found, ["2024-12-31 23:59", "2025-01-01 00:00", "2024-12-31 23:59", "2025-01-01 00:01"]);
    assert_eq!(said.matches("guessed 2024").count(), 1);
    assert_eq!(times(&["0105 00:00", "0120 00:00"], "", &[]).0, ["2024-01-05 00:00", "2024-01-20 00:00"]);
}

#[test]
fn a_log_that_runs_backwards_is_no_new_year() {
    assert_eq!(
        times(&["0628 00:00", "0407 00:00"], "", &["--year", "2020"]).0,
        ["2020-06-28 00:00", "2020-04-07 00:00"]
    );
}

#[test]
fn a_runtime_gives_the_zone_and_ci_does_not() {
    assert_eq!(times(&["0101 05:00"], "2021-12-31T23:30:01Z stderr F ", &[]).0, ["2021-12-31 23:30"]);
    assert_eq!(times(&["0101 05:00"], "2022-01-01T08:00:00.1234567Z ", &[]).0, ["2022-01-01 05:00"]);
}

#[test]
fn daylight_saving_is_followed() {
    let found = times(
        &["1027 02:30", "1027 02:59", "1027 02:05", "1027 03:00"],
        "",
        &["--year", "2024", "--tz", "Europe/Berlin"],
    )
    .0;
    assert_eq!(found, ["2024-10-27 00:30", "2024-10-27 00:59", "2024-10-27 01:05", "2024-10-27 02:00"]);
    assert_eq!(times(&["0101 00:00"], "", &["--year", "2024", "--tz", "-05:00"]).0, ["2024-01-01 05:00"]);
}

#[test]
fn the_options_overrule_the_log_with_a_warning() {
    let sql = "SELECT DISTINCT date_part('year', ts), date_part('year', start_ts) FROM traces";
    assert_eq!(
        klogq(&["query", sql, LOG, "--year", "2020", "-f", "csv"]).says(0, "the log says 2026").rows(),
        ["2020,2020"]
    );
    assert!(
        times(&["0101 05:00"], "2022-01-01T05:00:00Z stderr F ", &["--tz", "+02:00"]).1.contains("its zone is +00:00")
    );
}

#[test]
fn since_and_until_apply_to_every_table() {
    let sql = "SELECT (SELECT count(*) FROM lines), (SELECT count(*) FROM traces), (SELECT sum(traces) FROM episodes)";
    assert_eq!(
        csv(&[
            "query",
            sql,
            "fixtures/fleet/apiserver.log",
            "--since",
            "2024-03-09 14:05",
            "--until",
            "2024-03-09T14:05:01Z"
        ]),
        ["3,2,2"]
    );
    assert_eq!(csv(&["query", "SELECT count(*) FROM lines", "fixtures/fleet", "--since", "2h"]), ["0"]);
}
