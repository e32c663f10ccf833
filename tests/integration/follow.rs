//! `--follow`, on files and pipes that are written while it runs.

use std::fs;
use std::io::{BufRead, BufReader, Read, Write};
use std::process::{Child, Stdio};
use std::sync::mpsc::{self, Receiver};
use std::time::Duration;

use chrono::{DateTime, TimeDelta, Utc};
use rustix::process::{Pid, Signal, kill_process};
use serde_json::Value as Json;

use crate::support::{HEADER, RECORDING, Run, Scratch, append, command, klogq, log_of};

const PATIENCE: Duration = Duration::from_secs(120);

/// A klogq that is following, and the lines that it has printed.
struct Following {
    child: Child,
    lines: Receiver<String>,
}

impl Following {
    fn start(arguments: &[&str]) -> Self {
        let mut command = command(&[arguments, &["--follow"]].concat());
        let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
        let (sender, lines) = mpsc::channel();
        let out = BufReader::new(child.stdout.take().unwrap());
        std::thread::spawn(move || out.lines().map_while(Result::ok).try_for_each(|line| sender.send(line)));
        Self { child, lines }
    }

    #[track_caller]
    fn take(&self, count: usize) -> Vec<String> {
        (0..count)
            .map(|taken| self.lines.recv_timeout(PATIENCE).unwrap_or_else(|_| panic!("only {taken} lines came")))
            .collect()
    }

    /// Passes over lines until one holds `text`.
    #[track_caller]
    fn find(&self, text: &str) -> String {
        let started = std::time::Instant::now();
        let mut lines = std::iter::from_fn(|| self.lines.recv_timeout(PATIENCE.checked_sub(started.elapsed())?).ok());
        lines.find(|line| line.contains(text)).unwrap_or_else(|| panic!("no line has `{text}`"))
    }

    fn pipe(&mut self, text: &str) {
        self.child.stdin.as_mut().unwrap().write_all(text.as_bytes()).unwrap();
    }

    /// Presses Ctrl-C, after long enough for any record that is held to come out.
    fn interrupt(self) -> Run {
        std::thread::sleep(Duration::from_millis(1500));
        kill_process(Pid::from_child(&self.child), Signal::INT).unwrap();
        self.end()
    }

    /// Closes its input, and returns what it printed after the lines that were taken.
    fn end(mut self) -> Run {
        drop(self.child.stdin.take());
        let out = std::iter::from_fn(|| self.lines.recv_timeout(PATIENCE).ok()).map(|line| line + "\n").collect();
        let status = self.child.wait().unwrap().code().unwrap();
        let mut err = String::new();
        self.child.stderr.take().unwrap().read_to_string(&mut err).unwrap();
        Run { status, out, err }
    }
}

impl Drop for Following {
    fn drop(&mut self) {
        let _ = self.child.kill();
    }
}

/// Writes `text` to `path` in pieces that end anywhere, and rotates the file at some line ends.
fn replay(text: &[u8], path: &str, seed: u64) {
    let mut draws = 0_u64;
    let mut below = |bound: usize| {
        draws += 1;
        twox_hash::XxHash64::oneshot(seed, &draws.to_le_bytes()) as usize % bound
    };
    let mut rest = text;
    for round in 1.. {
        let mut length = below(text.len() / 12).min(rest.len());
        let rotates = below(3) == 0;
        length +=
            if rotates { rest[length..].iter().position(|&byte| byte == b'\n').map_or(0, |end| end + 1) } else { 0 };
        append(path, rest.split_off(..length).unwrap());
        if rest.is_empty() {
            return;
        }
        std::thread::sleep(Duration::from_millis(below(80) as u64));
        let rotated = format!("{path}.20310309-{round:06}");
        match (rotates, below(2) == 0) {
            (true, true) => fs::rename(path, rotated).unwrap(),
            (true, false) => fs::copy(path, rotated).and_then(|_| fs::write(path, "")).unwrap(),
            (false, _) => {}
        }
    }
}

#[test]
fn a_recording_that_grows_and_rotates_gives_the_rows_of_its_finished_files() {
    let questions = [
        "SELECT component, ts, severity, raw FROM lines",
        "SELECT ts, duration_ms, storage_ms, complete FROM traces",
        "SELECT audit_id, status, duration_ms FROM api_calls WHERE duration_ms IS NOT NULL",
    ];
    let scratch = Scratch::new();
    let names = ["apiserver.log", "audit.log"];
    let texts = names.map(|name| fs::read(format!("{RECORDING}/{name}")).unwrap());
    // The first lines show which year it is, and that the run has an audit log.
    let starts =
        texts.each_ref().map(|text| text.split_inclusive(|&byte| byte == b'\n').take(3).map(<[u8]>::len).sum());
    (0..2).for_each(|index| drop(scratch.write(names[index], &texts[index][..starts[index]])));
    let options = [scratch.root(), "--format", "jsonl", "--year", "2026"];
    let followers = questions.map(|sql| Following::start(&[&["query", sql], &options[..]].concat()));
    let totals = "SELECT count(*) AS records, sum(length(raw)) AS bytes, max(ts) AS last FROM lines";
    let counter = Following::start(&[&["query", totals, "--every", "200ms"], &options[..]].concat());
    counter.take(1);
    std::thread::scope(|scope| {
        for index in 0..2 {
            let (text, path) = (&texts[index][starts[index]..], scratch.path(names[index]));
            scope.spawn(move || replay(text, &path, index as u64));
        }
    });
    for (sql, follower) in questions.into_iter().zip(followers) {
        let finished = klogq(&[&["query", sql], &options[..]].concat()).ok();
        let mut expected: Vec<_> = finished.lines().collect();
        let mut rows = follower.take(expected.len());
        expected.sort_unstable();
        rows.sort_unstable();
        assert!(expected.len() > 10 && rows == expected, "{sql}");
        let rest = follower.interrupt();
        assert_eq!((rest.status, &*rest.out, &*rest.err), (130, "", ""));
    }
    counter.find(klogq(&[&["query", totals], &options[..]].concat()).ok().trim());
}

#[test]
fn a_pipe_gives_whole_records_before_it_ends() {
    let mut follower = Following::start(&["query", "SELECT line, line_count, message FROM lines", "-f", "csv"]);
    follower.pipe(&format!("{HEADER} first\n{HEADER} half a "));
    assert_eq!(follower.take(2), ["line,line_count,message", "1,1,first"]);
    follower.pipe("line\n");
    assert_eq!(follower.take(1), ["2,1,half a line"]);
    // This comes after the time for which a record is held, and so is a row of its own.
    follower.pipe(&format!("\tlate\n{HEADER} no newline"));
    assert_eq!(follower.end().ok(), "3,1,\tlate\n4,1,no newline\n".replace('\t', "'\t"));
}

#[test]
fn a_quiet_pod_does_not_hold_back_a_busy_one() {
    let mut follower = Following::start(&["query", "SELECT message FROM lines WHERE message = 'quiet'", "-f", "jsonl"]);
    follower.pipe(&format!("[pod/a/a] {HEADER} quiet\n"));
    let is_out = (0..PATIENCE.as_millis() / 50).any(|_| {
        follower.pipe(&format!("[pod/b/b] {HEADER} busy\n"));
        follower.lines.recv_timeout(Duration::from_millis(50)).is_ok()
    });
    assert!(is_out);
}

#[test]
fn new_files_are_read_and_a_truncation_with_no_copy_is_reported() {
    let scratch = Scratch::new();
    let log = scratch.write("a.log", log_of(&["one"]));
    let follower = Following::start(&["query", "SELECT message FROM lines", scratch.root(), "-f", "csv"]);
    assert_eq!(follower.take(2), ["message", "one"]);
    scratch.write("pod/b.log", log_of(&["two"]));
    assert_eq!(follower.take(1), ["two"]);
    scratch.write("a.log", log_of(&["three"]));
    assert_eq!(follower.take(1), ["three"]);
    // This is no name that rotation is known to give.
    fs::rename(&log, scratch.path("a.log.old")).unwrap();
    scratch.write("a.log", log_of(&["four"]));
    assert_eq!(follower.take(1), ["four"]);
    assert_eq!(follower.interrupt().says(130, "a.log: truncated at").out, "");
}

/// A record in JSON format from `age` seconds ago.
fn record(age: i64) -> String {
    format!("{{\"ts\":{},\"msg\":\"m\",\"v\":0}}\n", (Utc::now() - TimeDelta::seconds(age)).timestamp_millis())
}

#[test]
fn a_scan_that_kept_rows_do_not_cover_starts_at_the_window_and_misses_nothing() {
    let scratch = Scratch::new();
    let log = scratch.write("a.log", record(7200).repeat(10_000));
    // Each round has a later `now()`, and so a wider filter than the rows of the last one passed.
    let sql = "SELECT count(*) AS n, max(line) AS last FROM lines WHERE ts < now()";
    let follower = Following::start(&["query", sql, &log, "--since", "1h", "--every", "100ms", "-f", "jsonl"]);
    follower.take(3);
    for count in 1..=3 {
        append(&log, record(1));
        follower.find(&format!(r#"{{"n":{count},"last":{}}}"#, 10_000 + count));
    }
}

#[test]
fn a_relative_since_slides() {
    let scratch = Scratch::new();
    let log = scratch.write("a.log", [record(90), record(0)].concat());
    let sql = "SELECT (SELECT count(*) FROM lines) AS n, (SELECT coalesce(sum(records), 0) FROM files) AS counted";
    let follower = Following::start(&["query", sql, &log, "--since", "6s", "--every", "200ms", "-f", "jsonl"]);
    follower.find(r#"{"n":1,"counted":1}"#);
    follower.find(r#"{"n":0,"counted":0}"#);
    append(&log, [record(30), record(0), record(0)].concat());
    follower.find(r#"{"n":2,"counted":2}"#);
}

#[test]
fn fail_if_rows_ends_it_at_the_first_row() {
    let scratch = Scratch::new();
    let log = scratch.write("a.log", log_of(&["fine"]));
    let follower = Following::start(&[
        "query",
        "SELECT message FROM lines WHERE message = 'bad'",
        &log,
        "-f",
        "csv",
        "--fail-if-rows",
    ]);
    follower.take(1);
    append(&log, log_of(&["bad"]));
    let run = follower.end();
    assert_eq!((run.status, &*run.out), (4, "bad\n"));
}

#[test]
fn what_cannot_be_followed_is_refused() {
    for (arguments, words) in [
        (&["query", "FROM lines", RECORDING, "-f", "json"][..], "follow with jsonl"),
        (&["query", "FROM lines; FROM traces", RECORDING], "only one query"),
        (&["query", "FROM lines", "fixtures/export-v1"], "does not grow"),
        (&["query", "FROM lines", RECORDING, "--every", "1ms"], "at least 100ms"),
        (&["report", RECORDING, "-f", "json"], "table, markdown or jsonl"),
    ] {
        klogq(&[arguments, &["--follow"]].concat()).says(2, words);
    }
}

#[test]
fn the_output_neither_replaces_an_input_nor_becomes_one() {
    let scratch = Scratch::new();
    let log = scratch.write("a.log", log_of(&["one"]));
    let follow =
        |output: &str| Following::start(&["query", "SELECT raw FROM lines", scratch.root(), "-f", "tsv", "-o", output]);
    follow(&log).end().says(1, "since it is the input");
    assert_eq!(fs::read_to_string(&log).unwrap(), log_of(&["one"]));

    let output = scratch.write("out.log", "");
    let follower = follow(&output);
    let has_rows = (0..PATIENCE.as_millis() / 50).any(|_| {
        std::thread::sleep(Duration::from_millis(50));
        fs::read_to_string(&output).unwrap().contains("one")
    });
    follower.interrupt();
    assert!(has_rows);
    assert_eq!(fs::read_to_string(&output).unwrap(), format!("raw\n{}", log_of(&["one"])));
}

const INCIDENT: &str = "fixtures/incidents/etcd-nospace-1.34";

/// Appends to `scratch` the records of the incident from one time to another.
fn write_incident(scratch: &Scratch, from: DateTime<Utc>, until: DateTime<Utc>) {
    let window = ["--since", &from.to_rfc3339(), "--until", &until.to_rfc3339()];
    let records =
        klogq(&[&["query", "SELECT file, raw FROM lines", INCIDENT, "-f", "jsonl"], &window[..]].concat()).ok();
    let records: Vec<Json> = records.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    for of_file in records.chunk_by(|left, right| left["file"] == right["file"]) {
        let name = of_file[0]["file"].as_str().unwrap().rsplit('/').next().unwrap().trim_end_matches(".zst");
        append(
            &scratch.path(name),
            of_file.iter().flat_map(|record| [record["raw"].as_str().unwrap(), "\n"]).collect::<String>(),
        );
    }
}

#[test]
fn the_cause_appears_while_the_fault_is_still_on() {
    let truth: Json = serde_json::from_slice(&fs::read(format!("{INCIDENT}/truth.json")).unwrap()).unwrap();
    let [start, full, end] =
        ["start", "full_at", "end"].map(|key| truth[key].as_str().unwrap().parse::<DateTime<Utc>>().unwrap());
    let midway = full + (end - full) / 2;
    let scratch = Scratch::new();
    write_incident(&scratch, DateTime::UNIX_EPOCH, start);
    let events = Following::start(&["report", scratch.root(), "-f", "jsonl", "--every", "1s"]);
    let gate = Following::start(&["report", scratch.root(), "--fail-on", "failing", "--every", "1s"]);
    gate.find("OK");

    write_incident(&scratch, start, midway);
    let event = |line: String| {
        serde_json::from_str::<Json>(&line).map(|line| [&line["event"], &line["role"]].map(Json::clone)).unwrap()
    };
    assert_eq!(event(events.find("etcd-no-space")), ["start", "cause"]);
    let gate = gate.end();
    assert!(gate.status == 4 && gate.out.contains("etcd-no-space"), "{gate:?}");

    write_incident(&scratch, midway, end + TimeDelta::minutes(1));
    // The recording stops less than half a minute after the fault does.
    let later = (end + TimeDelta::minutes(1)).format("I%m%d %T%.6f");
    append(&scratch.path("apiserver.log"), format!("{later}       1 a.go:1] all is well\n"));
    assert_eq!(event(events.find("etcd-no-space")), ["end", "cause"]);
}

#[test]
fn a_log_that_is_rotated_into_a_subdirectory_or_copied_gives_each_record_once() {
    let scratch = Scratch::new();
    let record = |number: usize| format!("I0309 14:02:{number:02}.123456       1 a.go:1] record {number}\n");
    let log = scratch.write("in/a.log", record(1) + &record(2));
    let following = Following::start(&["query", "SELECT message FROM lines", &scratch.path("in"), "-f", "csv"]);
    assert_eq!(following.take(3), ["message", "record 1", "record 2"]);
    fs::create_dir(scratch.path("in/old")).and_then(|()| fs::rename(&log, scratch.path("in/old/a.log.1"))).unwrap();
    append(&log, record(3) + &record(4));
    assert_eq!(following.take(2), ["record 3", "record 4"]);
    scratch.write("in/saved.txt", record(3) + &record(4) + &record(5));
    assert_eq!(following.take(1), ["record 5"]);
    assert_eq!(following.interrupt().out, "");
}
