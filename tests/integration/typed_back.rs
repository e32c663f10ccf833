//! What klogq prints can be typed back: names of files and resources, and times with no date.

use crate::support::{LOG, RECORDING, Run, Scratch, ci_log, command, corpus, csv, klogq, log_of};

fn record(time: &str, message: &str) -> String {
    format!("{}Z stderr F I{}{} {}       1 a.go:1] {message}\n", time, &time[5..7], &time[8..10], &time[11..])
}

/// Two logs: one across the midnight after 9 March 2024, and one from the morning of 1 April.
fn two_nights(scratch: &Scratch) -> [String; 2] {
    let log =
        |times: &[&str]| times.iter().map(|time| record(&format!("2024-{time}"), &time[6..14])).collect::<String>();
    let first =
        log(&["03-09T23:58:00.000000", "03-09T23:59:19.700000", "03-10T00:01:00.000000", "03-10T09:00:30.000000"]);
    let second = log(&["04-01T09:00:00.000000", "04-01T09:30:00.000000"]);
    [scratch.write("a/first.log", first), scratch.write("b/second.log", second)]
}

#[test]
fn a_time_is_on_the_logs_own_day_wherever_it_is_given() {
    let scratch = Scratch::new();
    two_nights(&scratch);
    let messages = |condition: &str, more: &[&str]| {
        let sql = format!("-- @param at timestamp = null\nSELECT message FROM lines WHERE {condition}");
        csv(&[&["query", &sql, scratch.root()], more].concat()).join(" ")
    };
    assert_eq!(messages("true", &["--since", "23:59", "--until", "0:02"]), "23:59:19 00:01:00");
    assert_eq!(messages("true", &["--since", "05:29", "--until", "00:02Z", "--tz", "+05:30"]), "");
    assert_eq!(messages("ts BETWEEN '23:59' AND '00:02'", &[]), "23:59:19 00:01:00");
    assert_eq!(messages("ts > '09:15'", &[]), "09:30:00");
    assert_eq!(messages("ts >= $at", &["-p", "at=04-01 09:00:00"]), "09:00:00 09:30:00");
    assert_eq!(messages("ts > $other", &["-p", "other=09:15"]), "09:30:00");
    assert_eq!(messages("ts AT TIME ZONE 'Asia/Kolkata' > '14:45'", &[]), "09:30:00");
    assert_eq!(messages("message = '00:01:00' OR CAST(ts AS TIME) = '09:30'", &[]), "00:01:00 09:30:00");
    let pivot = "PIVOT (SELECT message FROM lines WHERE ts > '09:15') ON message";
    assert_eq!(klogq(&["query", pivot, scratch.root(), "-f", "csv"]).ok(), "09:30:00\n1\n");
}

#[test]
fn a_printed_time_includes_its_whole_second() {
    let scratch = Scratch::new();
    let [log, _] = two_nights(&scratch);
    let last = |condition: &str, more: &[&str]| {
        csv(&[&["query", &format!("SELECT last(message) FROM lines WHERE {condition}"), &log], more].concat())
    };
    for condition in ["ts <= '23:59:19'", "ts = '23:59:19'", "ts BETWEEN '23:00' AND '23:59:19'", "'23:59:19' >= ts"] {
        assert_eq!(last(condition, &[]), ["23:59:19"], "{condition}");
    }
    for condition in ["ts IN ('23:59:19', '23:00', NULL)", "ts IS NOT DISTINCT FROM '23:59:19'"] {
        assert_eq!(last(condition, &[]), ["23:59:19"], "{condition}");
    }
    assert_eq!(last("ts NOT IN ('23:59:19', '00:01:00', '09:00:30')", &[]), ["23:58:00"]);
    assert_eq!(last("true", &["--until", "23:59:19"]), ["23:59:19"]);
    assert_eq!([last("ts < '23:59:19'", &[]), last("true", &["--until", "23:59"])], [["23:58:00"]; 2]);
    // The webhook's configuration is created at 08:55:19.625.
    for at in ["at=08:55:19", "at=2026-12-26 08:55:19"] {
        let changes = csv(&["run", "changes-before", "-p", at, "fixtures/incidents/leader-election-lost-1.29"]);
        assert!(changes.iter().any(|row| row.contains("create,validatingwebhookconfigurations")), "{at}");
    }
}

#[test]
fn a_time_on_several_days_is_refused_unless_the_logs_reach_today() {
    let scratch = Scratch::new();
    two_nights(&scratch);
    let days = "several days: 2024-03-10, 2024-04-01";
    klogq(&["report", scratch.root(), "--since", "09:00"]).says(2, days);
    klogq(&["query", "FROM lines WHERE ts > '09:00'", scratch.root()]).says(1, days);
    klogq(&["query", "FROM lines WHERE ts > '09:15'", scratch.root()])
        .says(0, "09:15 is taken as 2024-04-01 09:15:00 UTC");
    klogq(&["query", "FROM lines WHERE ts > '00:01' AND ts < '23:59'", scratch.root()])
        .says(1, "hold 00:01 only after 23:59");
    let today = chrono::Utc::now().format("%FT00:00:00.000000").to_string();
    scratch.write("c/third.log", record(&today, "today"));
    let run = klogq(&["query", "SELECT message FROM lines", scratch.root(), "--since", "00:00", "-f", "csv"]);
    // The day may have ended since the log was written.
    assert!(run.rows() == ["today"] || !today.starts_with(&chrono::Utc::now().format("%F").to_string()), "{run:?}");
}

#[test]
fn a_parameter_takes_any_name_of_a_file_that_fits_only_one() {
    let scratch = Scratch::new();
    scratch.write("ci/1/etcd.log", log_of(&["a"]));
    scratch.write("ci/2/etcd.log", log_of(&["b", "b2"]));
    scratch.write("ci/2/old-etcd.log", log_of(&["c", "c2", "c3"]));
    let count = |column: &str, name: &str| {
        let sql = format!("SELECT count(*) FROM lines WHERE {column} = $name");
        scratch.klogq(&["query", &sql, "ci", "-p", &format!("name={name}"), "-f", "csv"])
    };
    for (column, name, rows) in [
        ("file", "ci/1/etcd.log", "1"),
        ("stream", "2/etcd.log", "2"),
        ("stream", "d-etcd.log", "3"),
        ("file", "…/2/old…", "3"),
        ("run", "2", "5"),
        ("run", "./ci/1/", "1"),
        ("stream", "ci/1", "1"),
    ] {
        assert_eq!(count(column, name).says(0, "").rows(), [rows], "{column} {name}");
    }
    count("stream", "etcd.log").says(1, "fits several streams: ci/1/etcd.log, ci/2/etcd.log");
    count("stream", "old-etdc.log")
        .says(0, "no stream of the inputs is 'old-etdc.log'. The nearest is 'ci/2/old-etcd.log'");
    let gate = ["query", "FROM lines WHERE stream = $name", "ci", "-p", "name=typo", "--fail-if-rows"];
    scratch.klogq(&gate).says(1, "--fail-if-rows cannot pass");
    // A name in the SQL itself is taken as it is.
    for table in ["lines", "files", "findings"] {
        let run = scratch.klogq(&["query", &format!("FROM {table} WHERE run IN ('ci/1', '2')"), "ci"]);
        assert_eq!(run.says(0, "no run of the inputs is '2'. The nearest is 'ci/2'").err.matches("no run").count(), 1);
    }
}

#[test]
fn every_built_in_query_takes_a_short_name() {
    let script = |short: bool| -> String {
        let line = |query: klogq::Query| {
            let (parameter, name) = match [("stream", "/apiserver.log"), ("run", "")]
                .into_iter()
                .find(|(name, _)| query.sql().contains(&format!("@param {name} ")))?
            {
                ("run", _) if short => ("run", "text-v3".to_owned()),
                (parameter, file) if short => (parameter, file[1..].to_owned()),
                (parameter, file) => (parameter, format!("{RECORDING}{file}")),
            };
            Some(format!(
                ".run {} {parameter}={name} {}\n",
                query.name(),
                if query.name() == "episode" { "episode=1" } else { "" }
            ))
        };
        klogq::Query::all_saved().filter_map(line).collect()
    };
    let run = |short| {
        Run::fed(
            &mut command(&[RECORDING, LOG, "-f", "csv", "--threads", "1"]),
            script(short).replace("=apiserver", "=v3/apiserver").as_bytes(),
        )
    };
    let (short, full) = (run(true), run(false));
    assert!(full.out.lines().count() > 200 && !short.err.contains("of the inputs is"), "{short:?}");
    assert_eq!(short.ok(), full.ok());
}

#[test]
fn a_resource_is_named_as_for_kubectl() {
    let incident = "fixtures/incidents/apf-flood-1.32";
    let changes =
        |resource: &str| klogq(&["run", "who-changed", "-p", &format!("resource={resource}"), incident, "-f", "csv"]);
    let expected = changes("deployments").ok();
    assert!(expected.contains("create,deployments,shop,web"));
    assert_eq!(
        ["deploy", "Deployment", "deployments.apps"].map(|name| changes(name).ok()),
        [(); 3].map(|()| expected.clone())
    );
    changes("configmapz").says(0, "The nearest is 'configmaps'");
    klogq(&["query", "FROM api_calls WHERE resource = 'pod'", incident]).says(0, "Write 'pods'");
}

#[test]
#[cfg_attr(not(corpus), ignore = "needs KLOGQ_CORPUS")]
fn the_reports_name_for_a_stream_finds_its_stalls() {
    let run = klogq(&[
        "run",
        "stalls",
        "-p",
        "stream=001_92c1114f13b05a56.txt",
        &corpus("ci-1.28"),
        "--fail-if-rows",
        "-f",
        "csv",
    ]);
    assert_eq!((run.status, run.rows().len()), (4, 6));
    assert_eq!(csv(&["run", "stalls", &ci_log(1)]).len(), 6);
}
