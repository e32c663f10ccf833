//! One question over many runs, each of which is an archive.

use crate::support::{Scratch, gzip, klogq, log_of, names_in, rows, saved, tar};

pub const CAUSES: &str = "SELECT cause, count(DISTINCT run) FROM findings WHERE role = 'cause' GROUP BY 1 ORDER BY 1";
/// What [`archives`] plants.
pub const PLANTED: [&str; 2] = ["etcd-no-space,10", "etcd-slow,20"];

/// Forty runs, which is more than are diagnosed together or stay unpacked. Of each four, two have a
/// stall, one has a full etcd a month later, and one is quiet.
pub fn archives() -> Vec<(String, Vec<u8>)> {
    let read = |name: String| (format!("logs/{name}"), std::fs::read(format!("fixtures/fleet/{name}")).unwrap());
    let stalled: Vec<_> = names_in("fixtures/fleet").into_iter().map(read).collect();
    let full = "E0409 14:02:07.000000       1 status.go:71] apiserver received an error that is not an metav1.Status: \
        etcdserver: mvcc: database space exceeded\n";
    let archive = |number: usize| {
        let members: Vec<(&str, &[u8])> = match number % 4 {
            0 | 1 => stalled.iter().map(|(name, bytes)| (name.as_str(), &bytes[..])).collect(),
            2 => return gzip(tar(&[("logs/apiserver.log", full.repeat(30).as_bytes())])),
            _ => return gzip(tar(&[("logs/apiserver.log", log_of(&["Version: v1.28.13"]).as_bytes())])),
        };
        gzip(tar(&members))
    };
    (0..40).map(|number| (format!("run-{number:02}.tar.gz"), archive(number))).collect()
}

pub fn on_disk() -> Scratch {
    let scratch = Scratch::new();
    archives().into_iter().for_each(|(name, bytes)| drop(scratch.write(&name, bytes)));
    scratch
}

#[test]
fn the_counts_by_cause_are_the_planted_ones() {
    let runs = on_disk();
    assert_eq!(rows(CAUSES, runs.root()), PLANTED);
    let months = ["causes-over-time", "-p", "unit=month", "--year", "2024", runs.root()];
    assert_eq!(
        saved(&months, "SELECT month(since), cause, runs FROM answer"),
        ["3,etcd-slow,20", "4,etcd-no-space,10"]
    );
}

#[test]
fn a_run_has_the_same_findings_among_many_as_alone() {
    let runs = on_disk();
    let sql = "SELECT * EXCLUDE (evidence), evidence[1] % 1099511627776 FROM findings WHERE run LIKE '%37.tar.gz' ORDER BY rank";
    let alone = rows(sql, &runs.path("run-37.tar.gz"));
    assert!(alone.len() > 3);
    assert_eq!(rows(sql, runs.root()), alone);
}

#[test]
fn a_report_on_many_runs_opens_with_their_causes() {
    let runs = on_disk();
    let report = runs.klogq(&["report", "."]).ok();
    let lines: Vec<_> = report.lines().map(|line| line.split_whitespace().collect::<Vec<_>>().join(" ")).collect();
    assert_eq!(lines[0], "CAUSES 2 causes in 40 runs: 30 FAILING, 10 OK [causes]");
    assert!(lines[2].starts_with("etcd-slow 20 20 ") && lines[3].starts_with("etcd-no-space 10 10 300 "), "{report}");
    assert_eq!(lines.iter().filter(|line| line.starts_with("Evidence: logs/apiserver.log:")).count(), 10, "{report}");

    let json: serde_json::Value = serde_json::from_str(&klogq(&["report", runs.root(), "-f", "json"]).ok()).unwrap();
    assert_eq!((json["causes"][0]["runs"].as_i64(), json["streams"]["total_rows"].as_i64()), (Some(20), Some(80)));
}

#[test]
fn many_archives_need_few_descriptors() {
    let scratch = Scratch::new();
    (0..300)
        .for_each(|number| drop(scratch.write(&format!("{number}.tar"), tar(&[("a.log", log_of(&["a"]).as_bytes())]))));
    let script = "ulimit -n 100; exec \"$0\" query 'SELECT count(*) FROM lines' \"$1\" -f csv --threads 2";
    let mut limited = std::process::Command::new("sh");
    assert_eq!(
        crate::support::Run::of(limited.args(["-c", script, crate::support::BINARY, scratch.root()]))
            .says(0, "")
            .rows(),
        ["300"]
    );
}

#[test]
fn every_export_among_several_inputs_is_diagnosed_as_its_logs_are() {
    let scratch = Scratch::new();
    let start = log_of(&["Version: v1.28.13"]);
    scratch.write("quiet/apiserver.log", &start);
    let crash =
        "F0309 14:02:09.000000       1 hooks.go:203] PostStartHook \"rbac/bootstrap-roles\" failed: timed out\n";
    scratch.write("broken/apiserver.log", start + crash);
    for run in ["quiet", "broken"] {
        scratch.klogq(&["export", run, "--to", &format!("{run}-tables")]).ok();
    }
    let sql = "SELECT regexp_extract(run, '[a-z]+$'), cause FROM findings WHERE role = 'cause'";
    let expected = scratch.rows(sql, &["broken"]);
    assert_eq!(expected.len(), 1);
    for inputs in [["quiet-tables", "broken-tables"], ["quiet-tables", "broken"], ["quiet", "broken-tables"]] {
        assert_eq!(scratch.rows(sql, &inputs), expected, "{inputs:?}");
    }
}
