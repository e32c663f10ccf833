//! The year and the zone.

use std::time::{Duration, SystemTime};

use crate::support::{HEADER, LOG, Scratch, csv, gzip, klogq, log_of, saved};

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
fn a_late_stamp_is_no_change_of_zone_and_daylight_saving_is() {
    let scratch = Scratch::new();
    let line = |(stamp, clock)| format!("2024-03-31T{stamp}:05Z stderr F I0331 {clock}:05.000000       1 a.go:1] x\n");
    scratch.write("a.log", [("00:30", "01:30"), ("00:51", "01:31"), ("01:00", "03:00")].map(line).concat());
    assert_eq!(scratch.rows("SELECT to_char(ts, '%H:%M') FROM lines", &["a.log"]), ["00:30", "00:31", "01:00"]);
    scratch.write("a.log", [("14:12", "14:02"), ("14:12", "14:09")].map(line).concat());
    assert_eq!(scratch.rows("SELECT to_char(ts, '%H:%M') FROM lines WHERE line = 2", &["a.log"]), ["14:09"]);
}

#[test]
fn the_dated_records_of_a_process_give_its_zone() {
    let scratch = Scratch::new();
    let dated = |time| format!("time=\"2024-03-09T{time}\" level=info msg=x\n");
    let sql = "SELECT to_char(ts, '%F %R') FROM lines WHERE format = 'klog'";
    for (zone, expected) in [("+05:30", "2024-03-09 08:32"), ("-07:00", "2024-03-09 21:02")] {
        scratch.write("a.log", log_of(&["x"]) + &dated(format!("14:02:08{zone}")) + &log_of(&["x"]));
        assert_eq!(scratch.rows(sql, &["a.log"]), [expected; 2]);
    }
    // A record in UTC only suggests a zone, since the log may just have been quiet.
    scratch.write("a.log", log_of(&["x"]) + &dated("08:32:07Z".to_owned()) + &log_of(&["x"]));
    scratch.klogq(&["query", sql, "a.log"]).says(0, "suggest --tz +05:30");
    assert_eq!(scratch.klogq(&["query", sql, "a.log", "--tz", "+05:30"]).err, "");
}

#[test]
fn an_audit_id_in_two_logs_gives_the_zone() {
    let run = "fixtures/recorded/v1.32-text-v3-kolkata";
    let sql = "SELECT count(*) > 100, max(abs(ms_between(r.ts, a.ts))) < 1000 FROM requests r JOIN audit_events a USING (audit_id) WHERE a.stage = 'response_complete'";
    assert_eq!(csv(&["query", sql, run]), ["true,true"]);
}

#[test]
fn a_log_takes_the_year_of_another_that_it_overlaps() {
    let scratch = Scratch::new();
    scratch.write("scheduler.log", log_of(&["x"]));
    let sql = "SELECT year_source, date_part('year', first_ts) = 2019 FROM files WHERE format = 'klog'";
    for (day, expected) in [("03-09", "run,true"), ("06-20", "file_time,false")] {
        scratch.write("etcd.log", format!("{{\"level\":\"info\",\"ts\":\"2019-{day}T14:00:00Z\",\"msg\":\"x\"}}\n"));
        let run = scratch.klogq(&["query", sql, ".", "-f", "csv"]);
        assert_eq!((run.rows(), run.err.contains("guessed")), (vec![expected.to_owned()], day == "06-20"));
    }
}

#[test]
fn a_time_that_no_log_has_is_null_and_moves_no_other() {
    let scratch = Scratch::new();
    let trace = |year| format!("{HEADER} Trace[1]: \"Get\" (09-Mar-{year} 14:02:06.000) (total time: 1000ms):\n");
    let json = |year| format!("{{\"ts\":\"{year}-01-01T00:00:00Z\",\"msg\":\"x\"}}\n");
    scratch.write("a.log", [trace("2024"), json("0001"), trace("9024"), json("2262"), json("2261")].concat());
    assert_eq!(
        scratch.rows("SELECT line, date_part('year', date_bin(INTERVAL '1 minute', ts)) FROM lines", &["a.log"]),
        ["1,2024", "2,", "3,2024", "4,", "5,2261"]
    );
    assert_eq!(saved(&["silences", &scratch.path("a.log")], "SELECT count(*) > 0 FROM answer"), ["true"]);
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

#[test]
fn within_a_window_a_stream_keeps_its_release_on_a_log_and_on_its_export() {
    let (scratch, log) = (Scratch::new(), "fixtures/fleet/apiserver.log");
    let export = scratch.path("export");
    klogq(&["export", log, "--to", &export]).ok();
    for input in [log, &export] {
        let sql = "SELECT version, records, to_char(first_ts, '%T') FROM files";
        assert_eq!(
            csv(&["query", sql, input, "--since", "2024-03-09 14:05", "--until", "2024-03-09 14:05:00.5"]),
            ["v1.28.13,3,14:05:00"]
        );
        let report = klogq(&["report", input, "--until", "2024-03-09 14:05:00.5"]).ok();
        assert!(report.contains("etcd-slow"), "{report}");
        assert!(klogq(&["report", input, "--since", "2030-01-01"]).ok().contains("within --since and --until"));
    }
    klogq(&["query", "FROM lines", &export, "--year", "2020"]).says(0, "do not change an export");
}

#[test]
fn a_window_with_no_record_is_unknown_and_says_what_the_logs_cover() {
    const COVER: &str = "no record is within --since and --until; the logs cover 2024-03-09 14:04:00 to";
    for window in [["--since", "2030-01-01"], ["--until", "2020-01-01"]] {
        let run = |more: &[&str]| klogq(&[more, &["fixtures/fleet/apiserver.log"], &window].concat());
        let report = run(&["report", "--fail-on", "unknown"]);
        assert!(
            report.status == 4 && report.out.contains("UNKNOWN") && report.out.contains("2024-03-09 14:04:00"),
            "{report:?}"
        );
        run(&["query", "SELECT count(*) FROM traces"]).says(0, COVER);
    }
    let none_match = klogq(&["query", "FROM lines WHERE message = 'none'", "fixtures/fleet", "--since", "2020-01-01"]);
    assert!(!none_match.says(0, "").err.contains("no record"));
}

#[test]
fn a_neighbour_that_began_days_earlier_gives_the_year() {
    let record = |minute: usize| {
        let time = format!("2021-03-{:02}T{:02}:{:02}:00Z", 1 + minute / 1440, minute / 60 % 24, minute % 60);
        format!("{{\"level\":\"info\",\"ts\":\"{time}\",\"msg\":\"compact tree index\"}}\n")
    };
    let etcd: String = (0..14 * 1440).map(record).collect();
    for bytes in [etcd.clone().into_bytes(), gzip(&etcd)] {
        let scratch = Scratch::new();
        scratch.write("etcd.log", bytes);
        scratch.write("apiserver.log", log_of(&["up"]));
        assert_eq!(
            scratch.rows("SELECT year(first_ts), year_source FROM files WHERE format = 'klog'", &["."]),
            ["2021,run"]
        );
    }
}
