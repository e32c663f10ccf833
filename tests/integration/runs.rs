//! Which logs make up one run, and which files make none.

use crate::support::{LOG, Scratch, corpus, gzip, log_of, rows, tar, zip};

const RUNS: &str = "SELECT run, count(*) FROM files WHERE records > 0 GROUP BY run ORDER BY min(first_record_id)";

/// An API server's log of one minute, from `start` as a header has it. With `is_new`, it finds etcd empty.
fn server(start: &str, address: &str, is_new: bool) -> String {
    let created =
        if is_new { "created PriorityClass system-node-critical with value 2000001000" } else { "all is there" };
    let texts = [&format!("external host was not specified, using {address}"), created, "still here"];
    texts
        .iter()
        .zip([0, 5, 59])
        .map(|(text, second)| format!("I{start}:{second:02}.123456       1 a.go:1] {text}\n"))
        .collect()
}

fn etcd(times: &[&str]) -> String {
    let record = |time| {
        format!("{{\"level\":\"info\",\"ts\":\"2024-{time}:30.5Z\",\"caller\":\"mvcc/a.go:1\",\"msg\":\"up\"}}\n")
    };
    times.iter().map(record).collect()
}

fn runs_of(files: &[(&str, String)]) -> Vec<String> {
    let scratch = Scratch::new();
    files.iter().for_each(|(name, text)| drop(scratch.write(&format!("in/{name}"), text)));
    scratch.rows(RUNS, &["in"])
}

#[test]
#[cfg_attr(not(corpus), ignore = "needs KLOGQ_CORPUS")]
fn the_ci_logs_are_five_runs() {
    assert_eq!(rows("SELECT count(DISTINCT run), count(*) FROM files", &corpus("ci-1.28")), ["5,5"]);
}

#[test]
fn logs_of_different_clusters_in_one_directory_are_different_runs() {
    for (start, address, is_new) in
        [("0309 10:20", "10.0.0.1", true), ("0310 10:00", "10.0.0.2", false), ("0609 10:00", "10.0.0.1", false)]
    {
        let files = [("a", server("0309 10:00", "10.0.0.1", true)), ("b", server(start, address, is_new))];
        assert_eq!(runs_of(&files), ["in/a,1", "in/b,1"], "{start}");
    }
    let of_release = |release| log_of(&["external host was not specified", &format!("Version: v1.{release}.3")]);
    assert_eq!(runs_of(&[("a", of_release(24)), ("b", of_release(28))]), ["in/a,1", "in/b,1"]);
    let (march, june) = (server("0309 10:00", "10.0.0.1", true), server("0609 10:00", "10.0.0.2", true));
    let files = [
        ("a", march.clone()),
        ("b", june.clone()),
        ("etcd-1", etcd(&["06-09T09:59"])),
        ("etcd-2", etcd(&["03-09T09:59"])),
    ];
    assert_eq!(runs_of(&files), ["in/a,2", "in/b,2"]);

    let scratch = Scratch::new();
    scratch.write("in.tar", tar(&[("a", march.as_bytes()), ("b", &gzip(&june))]));
    assert_eq!(scratch.rows(RUNS, &["in.tar"]), ["in.tar!a,1", "in.tar!b,1"]);
    assert_eq!(scratch.rows(RUNS, &["in.tar", "--run-by", "directory"]), ["in.tar,2"]);
}

#[test]
fn logs_that_belong_together_stay_one_run() {
    let first = || ("a", server("1231 23:50", "10.0.0.1", true));
    for (why, start, address, is_new) in [
        ("a restart across a New Year", "0101 00:10", "10.0.0.1", false),
        ("a restart after days", "0104 00:10", "10.0.0.1", false),
        ("a restart on an etcd that was wiped", "1231 23:51", "10.0.0.1", true),
        ("another server in another zone", "0101 05:20", "10.0.0.2", false),
    ] {
        assert_eq!(runs_of(&[first(), ("b", server(start, address, is_new))]), ["in,2"], "{why}");
    }
    let apart = [("a", server("0309 10:00", "10.0.0.1", false)), ("b", server("0609 10:00", "10.0.0.2", false))];
    assert_eq!(runs_of(&[apart[0].clone(), ("etcd.log", etcd(&["06-09T10:00"]))]), ["in,2"]);
    assert_eq!(runs_of(&[&apart[..], &[("etcd.log", etcd(&["03-09T10:00", "06-09T10:00"]))]].concat()), ["in,3"]);
}

#[test]
fn a_bundle_is_one_run_and_its_other_files_are_counted_in_one_line() {
    let log = |text| log_of(&[text]).into_bytes();
    let node = zip(&[("cp/logs/kubelet.log", &log("b"))]);
    let bundles: [[(&str, &[u8]); 3]; 4] = [
        [
            ("version.txt", b"4.7"),
            ("sos_commands/logs/journalctl", &log("a")),
            ("var/log/pods/n_p_1/etcd/0.log", &log("b")),
        ],
        [("yamls/nodes.yaml", b"kind: List"), ("logs/n/p/etcd.log", &log("a")), ("nodes/cp.zip", &node)],
        [
            ("version.yaml", b"kind: A"),
            ("cluster-resources/pods/logs/n/p/etcd.log", &log("a")),
            ("host-collectors/run-host/k.txt", &log("b")),
        ],
        [("systeminfo/date", b"Monday"), ("journald/k3s", &log("a")), ("k3s/podlogs/n-p", &log("b"))],
    ];
    for bundle in bundles {
        let scratch = Scratch::new();
        bundle.iter().for_each(|(name, bytes)| drop(scratch.write(&format!("in/{name}"), bytes)));
        (0..3).for_each(|number| drop(scratch.write(&format!("in/etc/{number}/settings"), "on")));
        let run = scratch.klogq(&[
            "query",
            "SELECT run, sum(records) FROM files GROUP BY run",
            "in",
            "-f",
            "csv",
            "--year",
            "2024",
        ]);
        assert_eq!(run.rows(), ["in,2"], "{}", bundle[0].0);
        assert_eq!(run.err, "note: 4 files are not logs, and were skipped; the table `files` lists them\n");
        (0..3).for_each(|number| {
            drop(scratch.write(&format!("in/{number}.log"), "{\"level\":\"info\"}\nother\nwords\n"))
        });
        let run = scratch.klogq(&["query", "FROM traces", "in", "--year", "2024"]);
        assert_eq!(run.says(0, "3 files are mostly not understood").err.matches("warning").count(), 1);
    }
}

#[test]
fn a_readme_or_a_manifest_makes_no_run_and_changes_no_verdict() {
    let scratch = Scratch::new();
    let verdicts = |inputs: &[&str]| {
        let run = scratch.klogq(&[&["run", "verdicts", "-f", "csv"], inputs].concat());
        run.rows().iter().map(|row| row.split(',').take(2).collect::<Vec<_>>().join(",")).collect::<Vec<_>>()
    };
    scratch.write("in/README.md", "# Nights\n");
    assert_eq!(verdicts(&["in"]), ["in,UNKNOWN"]);
    for night in ["monday", "tuesday"] {
        scratch.write(&format!("in/{night}/apiserver.log"), std::fs::read(LOG).unwrap());
    }
    let expected = verdicts(&["in/monday", "in/tuesday"]);
    scratch.write("in/nodes.json", "{\n  \"kind\": \"NodeList\"\n}\n");
    scratch.write("in/monday/pod.yaml", "kind: Pod\n".repeat(5000));
    assert_eq!((expected.len(), verdicts(&["in"])), (2, expected.clone()));
    assert_eq!(verdicts(&["in/README.md", "in/monday/apiserver.log", "in/monday/pod.yaml", "in/tuesday"]), expected);
    // A log that could not be fetched must not vanish from the verdicts.
    scratch.write("in/friday/apiserver.log", "The connection to the server was refused\n");
    assert!(verdicts(&["in"]).contains(&"in/friday,UNKNOWN".to_owned()));
}
