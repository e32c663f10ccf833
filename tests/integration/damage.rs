//! Inputs from a machine that was itself failing.

use std::fs::Permissions;
use std::os::unix::fs::PermissionsExt;

use futures::TryStreamExt;

use crate::support::{BINARY, HEADER, RECORDING, Run, Scratch, gzip, log_of, tar, zip};

#[test]
fn a_cut_container_gives_what_came_before_and_exits_3() {
    let (scratch, log) = (Scratch::new(), std::fs::read(format!("{RECORDING}/apiserver.log")).unwrap());
    scratch.write("whole.log", log_of(&["whole"]));
    let members = [("a.log", &log[..]), ("b.log", &log[..])];
    for (name, bytes) in [
        ("gz", gzip(&log)),
        ("zst", zstd::encode_all(&log[..], 1).unwrap()),
        ("tar", tar(&members)),
        ("tgz", gzip(tar(&members))),
        ("zip", zip(&members)),
    ] {
        scratch.write(name, &bytes[..bytes.len() - bytes.len() / 200 - 4 - if name == "zip" { 200 } else { 0 }]);
        let sql = "SELECT count(*) > 1000, max(message) FILTER (WHERE file = 'whole.log'), (SELECT count(note) > 0 FROM files) FROM lines";
        assert_eq!(
            scratch
                .klogq(&["query", sql, name, "whole.log", "-f", "csv", "--quiet"])
                .says(3, &format!("warning: {name}"))
                .rows(),
            ["true,whole,true"],
            "{name}"
        );
    }
}

#[test]
fn a_wrong_checksum_and_a_tar_cut_between_members_are_noticed() {
    let (scratch, log) = (Scratch::new(), log_of(&["a"]));
    let mut corrupt = gzip(&log);
    let at = corrupt.len() - 6;
    corrupt[at] ^= 1;
    for bytes in [corrupt, tar(&[("a", log.as_bytes()), ("b", log.as_bytes())])[..1024].to_vec()] {
        scratch.write("input", bytes);
        assert_eq!(
            scratch.klogq(&["query", "SELECT message FROM lines", "input", "-f", "csv"]).says(3, "input").rows(),
            ["a"]
        );
    }
}

#[test]
fn a_bad_record_costs_no_neighbour() {
    let scratch = Scratch::new();
    let trace = "Trace[5]: \"Get\" verb:GET (09-Mar-2024 14:02:06.000) (total time: 99999999999999999999ms):";
    let text = format!(
        "Trace[4]: [1s] [1s] END\n{HEADER} hole\0\0\0{HEADER} after\n{HEADER} torn{HEADER} glued\nI0230 25:00:00.000000 99999999999999999999 a.go:1] date\n{HEADER} {trace}\n{HEADER} "
    );
    scratch.write(
        "a.log",
        [
            text.as_bytes(),
            b"bad \xff\n",
            HEADER.as_bytes(),
            b" Trace[6]: \"Get\" (09-Mar-2024 14:02:06.000) (total time: 1000ms):",
        ]
        .concat(),
    );
    let found = scratch.rows("SELECT line, left(message, 8), ts IS NULL FROM lines", &["a.log"]);
    assert_eq!(
        found,
        [
            "1,Trace[4],true",
            "2,hole,false",
            "2,after,false",
            "3,torn,false",
            "3,glued,false",
            "4,date,true",
            "5,Trace[5],false",
            "6,bad \u{fffd},false",
            "7,Trace[6],false"
        ]
    );
    assert_eq!(scratch.rows("SELECT complete, duration_ms FROM traces", &["a.log"]), ["false,", "false,1000.0"]);
}

#[test]
fn odd_entries_in_a_directory_neither_hang_nor_end_the_run() {
    let scratch = Scratch::new();
    scratch.write("in/a.log", log_of(&["a"]));
    for (target, link) in [(".", "in/loop"), ("gone", "in/dangling"), ("/dev/zero", "in/zero"), ("a.log", "in/0.link")]
    {
        std::os::unix::fs::symlink(target, scratch.path(link)).unwrap();
    }
    assert!(std::process::Command::new("mkfifo").arg(scratch.path("in/fifo")).status().unwrap().success());
    assert_eq!(
        scratch.rows("SELECT file, records FROM files WHERE note IS NULL; SELECT count(note) AS n FROM files", &["in"]),
        ["in/a.log,1", "n", "5"]
    );
}

#[test]
fn an_unreadable_file_in_a_directory_is_named_and_the_rest_are_read() {
    let scratch = Scratch::new();
    scratch.write("a.log", log_of(&["a"]));
    std::fs::set_permissions(scratch.write("b.log", log_of(&["b"])), Permissions::from_mode(0o000)).unwrap();
    // Root reads anything, unless it gives that power up.
    let powerless: &[&str] = if rustix::process::geteuid().is_root() {
        &["setpriv", "--bounding-set=-dac_override,-dac_read_search"]
    } else {
        &[]
    };
    let mut command = std::process::Command::new("env");
    command.args(powerless).args([BINARY, "query", "SELECT message FROM lines", scratch.root(), "-f", "csv"]);
    assert_eq!(Run::of(&mut command).says(3, "b.log: not read: Permission denied").rows(), ["a"]);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_file_that_changes_gives_the_same_view_or_a_clear_error() {
    let (scratch, before) = (Scratch::new(), log_of(&["a", "b"]));
    let changes = [
        (Some(log_of(&["a", "b", "c"])), "2"),
        (Some(log_of(&["a"])), "shrank"),
        (Some(log_of(&["x", "y", "z"])), "rotated"),
        (None, "No such file"),
    ];
    for (after, expected) in changes {
        let (path, context) = (scratch.write("a.log", &before), klogq::datafusion::prelude::SessionContext::new());
        klogq::Session::open([&path], klogq::Options::default()).await.unwrap().register(&context).await.unwrap();
        let plan = context
            .sql("SELECT a.message FROM lines a JOIN lines b USING (record_id)")
            .await
            .unwrap()
            .create_physical_plan()
            .await
            .unwrap();
        after.map_or_else(|| std::fs::remove_file(&path), |text| std::fs::write(&path, text)).unwrap();
        let outcome = klogq::datafusion::physical_plan::execute_stream(plan, context.task_ctx())
            .unwrap()
            .try_collect::<Vec<_>>()
            .await;
        let outcome = outcome.map_or_else(
            |error| error.to_string().replace(scratch.root(), ""),
            |batches| batches.iter().map(|batch| batch.num_rows()).sum::<usize>().to_string(),
        );
        assert!(outcome.contains(expected), "{outcome}");
    }
}
