//! Inputs from a machine that was itself failing.

use std::fs::Permissions;
use std::io::Read;
use std::os::unix::fs::PermissionsExt;
use std::process::Stdio;

use futures::TryStreamExt;

use crate::support::{BINARY, HEADER, RECORDING, Run, Scratch, command, gzip, log_of, tar, zip};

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
fn a_cut_zip_that_was_written_to_a_pipe_gives_its_whole_members() {
    let scratch = Scratch::new();
    let mut writer = zip::ZipWriter::new_stream(Vec::new());
    for name in ["a", "b", "c"] {
        writer.start_file(name, zip::write::SimpleFileOptions::default()).unwrap();
        std::io::Write::write_all(&mut writer, log_of(&[name]).as_bytes()).unwrap();
    }
    let bytes = writer.finish().unwrap().into_inner();
    let third = memchr::memmem::rfind(&bytes, b"PK\x03\x04").unwrap();
    scratch.write("support.zip", &bytes[..third + 33]);
    let run = scratch.klogq(&["query", "SELECT message FROM lines", "support.zip", "-f", "csv"]);
    assert_eq!(run.says(3, "support.zip").rows(), ["a", "b"]);
}

#[test]
fn a_json_record_that_was_cut_keeps_what_precedes_the_cut() {
    let scratch = Scratch::new();
    let lines = [
        r#"{"level":"warn","ts":"2024-03-09T14:02:07Z","msg":"slow fdatasync","took":"2.5s","expe>"#,
        r#"{"ts":1709992928000.5,"caller":"a/b.go:1","msg":"Sync fai"#,
        r#"{"kind":"Event","auditID":"7","requestURI":"/api/v1/pods","verb":"list","user":{"username":"ferry"},"responseStatus":{"code":403},"responseObject":{"a":"xx[Truncated...]"#,
    ];
    scratch.write("a.log", lines.join("\n") + "\n");
    assert_eq!(
        scratch.rows("SELECT format, to_char(ts, '%T'), severity, message FROM lines", &["a.log"]),
        ["json,14:02:07,WARNING,slow fdatasync", "json,14:02:08,,Sync fai", "audit,,INFO,/api/v1/pods"]
    );
    assert_eq!(scratch.rows("SELECT username, verb, status FROM audit_events", &["a.log"]), ["ferry,LIST,403"]);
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

#[test]
fn a_file_that_is_refilled_in_mid_scan_is_an_error() {
    let scratch = Scratch::new();
    let old = log_of(&[&"o".repeat(1000)]).repeat(20_000);
    let mut hole = vec![0; old.len()];
    hole.extend(log_of(&["new"]).bytes());
    for refilled in [old.replace("oo", "nn").into_bytes(), hole] {
        let path = scratch.write("a.log", &old);
        let mut command = command(&["query", "SELECT message FROM lines", &path, "-f", "csv", "--threads", "1"]);
        let mut child = command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
        // Once it has written a byte, the full pipe holds it near the start of the file.
        child.stdout.as_mut().unwrap().read_exact(&mut [0]).unwrap();
        std::fs::write(&path, refilled).unwrap();
        let output = child.wait_with_output().unwrap();
        assert_eq!(output.status.code(), Some(1));
        assert!(String::from_utf8_lossy(&output.stderr).contains("during the query; run it again"));
        assert!(!String::from_utf8_lossy(&output.stdout).contains('n'));
    }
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
