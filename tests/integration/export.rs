//! Exports: written all or nothing, and read as inputs.

use std::path::Path;
use std::process::{Child, Command, Stdio};

use parquet::file::reader::{FileReader, SerializedFileReader};
use rustix::process::{Pid, Signal, kill_process};

use crate::support::{
    BINARY, LOG, RECORDING, Run, Scratch, command, csv, every_query_script, gzip, klogq, log_of, names_in, rows,
    saved_queries, tar,
};

/// Enough records that exporting them takes far longer than sending a signal.
const LONG_RECORDS: usize = 200_000;
const COUNTS: &str =
    "SELECT (SELECT count(*) FROM lines), (SELECT count(*) FROM traces), (SELECT sum(records) FROM files)";

#[test]
fn every_query_and_the_report_answer_as_on_the_logs() {
    let scratch = Scratch::new();
    let (export, inputs) = (scratch.path("export"), ["fixtures/recorded/v1.25-text-v0", "fixtures/fleet"]);
    klogq(&[&["export", "--to", &export], &inputs[..]].concat()).ok();
    let script = every_query_script();
    let answers = |inputs: &[&str]| Run::fed(&mut command(&[inputs, &["-f", "csv"]].concat()), script.as_bytes()).ok();
    assert_eq!(answers(&[&export]), answers(&inputs));
    let report =
        |inputs: &[&str]| klogq(&[&["report", "-f", "markdown"], inputs].concat()).ok().replace(&inputs.join(" "), "");
    assert_eq!(report(&[&export]), report(&inputs));
}

#[test]
fn format_1_stays_readable() {
    let tables = names_in("fixtures/export-v1");
    assert_eq!(tables.len(), 12);
    for table in tables.iter().map(|name| name.trim_end_matches(".parquet")) {
        assert_eq!(
            rows(&format!("FROM {table}"), "fixtures/export-v1").len(),
            rows(&format!("FROM 'fixtures/export-v1/{table}.parquet'"), "-").len()
        );
    }
    assert_eq!(rows(COUNTS, "fixtures/export-v1"), ["33,3,33"]);
}

#[test]
fn what_an_older_export_lacks_is_computed_or_reads_as_empty_with_one_notice() {
    const OLD: &str = "fixtures/export-v1";
    let sql = "SELECT verb, status, source, api_group, (SELECT count(groups) FROM api_calls) FROM api_calls";
    let run = klogq(&["query", sql, OLD, "-f", "csv"]);
    assert_eq!(run.rows(), ["LIST,200,requests,,0", "PUT,200,requests,,0", "LIST,429,requests,,0"]);
    assert_eq!(run.says(0, "export the logs again").err.lines().count(), 1);
    assert_eq!(klogq(&["query", "SELECT verb FROM api_calls", OLD]).err, "");
}

#[test]
fn the_report_and_every_saved_query_run_on_format_1() {
    let script = every_query_script();
    let printed =
        Run::fed(&mut command(&["fixtures/export-v1", "-f", "markdown"]), format!("{script}.report").as_bytes()).ok();
    assert_eq!(printed.matches("\n|--").count(), saved_queries().len());
    assert!(printed.contains("FAILING"), "{printed}");
}

#[test]
fn a_reader_keeps_the_export_that_it_opened() {
    let scratch = Scratch::new();
    scratch.write("old.log", log_of(&["old"]).repeat(3));
    scratch.write("new.log", log_of(&["new"]));
    let export = |log| scratch.klogq(&["export", log, "--to", "out", "--tables", "lines"]).ok();
    export("old.log");
    let batches: Vec<_> = tokio::runtime::Builder::new_current_thread().build().unwrap().block_on(async {
        let session = klogq::Session::open([scratch.path("out")], klogq::Options::default()).await.unwrap();
        let rows = session.sql("SELECT message FROM lines").await.unwrap();
        export("new.log");
        futures::TryStreamExt::try_collect(rows).await.unwrap()
    });
    assert_eq!(batches[0].num_rows(), 3);
}

#[test]
fn the_metadata_has_the_version_and_the_descriptions() {
    let scratch = Scratch::new();
    klogq(&["export", LOG, "--to", scratch.root(), "--tables", "requests,episode_traces"]).ok();
    assert_eq!(names_in(scratch.root()), ["episode_traces.parquet", "requests.parquet"]);
    let reader =
        SerializedFileReader::new(std::fs::File::open(scratch.path("episode_traces.parquet")).unwrap()).unwrap();
    let value = |key| {
        reader
            .metadata()
            .file_metadata()
            .key_value_metadata()
            .unwrap()
            .iter()
            .find(|pair| pair.key == key)
            .unwrap()
            .value
            .clone()
            .unwrap()
    };
    assert!(value("klogq.format_version") == "1" && value("klogq.columns").contains("The exact duration"));
    assert!(matches!(reader.metadata().row_group(0).column(0).compression(), parquet::basic::Compression::ZSTD(_)));
    assert_eq!(rows("FROM episode_traces", scratch.root()), rows("FROM episode_traces", LOG));
    assert!(
        klogq(&["query", "FROM lines", scratch.root(), "-f", "csv"])
            .says(0, "this export lacks lines")
            .rows()
            .is_empty()
    );
}

#[test]
fn several_exports_keep_ids_and_streams_apart() {
    let scratch = Scratch::new();
    ["a", "b"].iter().for_each(|name| drop(klogq(&["export", LOG, "--to", &scratch.path(name)]).ok()));
    let sql = "SELECT count(DISTINCT record_id), count(DISTINCT stream), (SELECT count(*) FROM episodes) FROM traces";
    assert_eq!(csv(&["query", sql, scratch.root(), LOG]), ["99,3,9"]);
    assert!(
        csv(&["query", "SELECT record_id FROM traces", scratch.root(), LOG])
            .iter()
            .map(|id| id.parse::<i64>().unwrap())
            .is_sorted()
    );
}

#[test]
fn an_export_among_its_logs_is_not_counted_twice() {
    let scratch = Scratch::new();
    scratch.write("a.log", log_of(&["a"]));
    (0..2).for_each(|_| drop(scratch.klogq(&["export", ".", "--to", "out"]).ok()));
    assert_eq!(scratch.rows("SELECT count(*) FROM lines", &["."]), ["1"]);
}

#[test]
fn nothing_that_klogq_did_not_write_is_removed() {
    let scratch = Scratch::new();
    scratch.write("out/notes.txt", "mine");
    scratch.write("out/traces.parquet", "mine too");
    let out = scratch.path("out");
    klogq(&["export", LOG, "--to", &out]).says(1, "traces.parquet was not written by klogq");
    for tables in ["lines", "lines,files"] {
        klogq(&["export", LOG, "--to", &out, "--tables", tables]).ok();
    }
    assert_eq!(names_in(&out), ["files.parquet", "lines.parquet", "notes.txt", "traces.parquet"]);
    klogq(&["export", &out, "--to", &out, "--tables", "lines"]).says(1, "it is the input");
}

#[test]
fn fewer_tables_do_not_replace_an_earlier_export() {
    let scratch = Scratch::new();
    scratch.write("old.log", log_of(&["old"]));
    scratch.write("new.log", log_of(&["new"]));
    scratch.klogq(&["export", "old.log", "--to", "out", "--tables", "lines,traces,files"]).ok();
    let run = scratch.klogq(&["export", "new.log", "--to", "out", "--tables", "files"]);
    run.says(1, "would lose lines, traces").says(1, "Leave out --tables");
    assert_eq!(names_in(scratch.path("out")), ["files.parquet", "lines.parquet", "traces.parquet"]);
    assert_eq!(scratch.rows("SELECT message FROM lines", &["out"]), ["old"]);
}

#[test]
fn a_newer_format_and_a_mix_are_refused() {
    let scratch = Scratch::new();
    let (a, b) = (scratch.path("a"), scratch.path("b"));
    [&a, &b].iter().for_each(|directory| drop(klogq(&["export", LOG, "--to", directory]).ok()));
    let mut bytes = std::fs::read(format!("{b}/traces.parquet")).unwrap();
    std::fs::write(format!("{a}/traces.parquet"), &bytes).unwrap();
    klogq(&["query", "FROM lines", &a]).says(1, "from another export");
    let key = b"klogq.format_version";
    let at = bytes.windows(key.len()).position(|window| window == key).unwrap() + key.len() + 2;
    bytes[at] = b'2';
    std::fs::write(format!("{b}/traces.parquet"), bytes).unwrap();
    klogq(&["query", "FROM lines", &b]).says(1, "newer export format");
}

/// An export that has begun to write its files, and is stopped there.
struct Paused(Child);

impl Paused {
    fn start(scratch: &Scratch, out: &str) -> Self {
        let log = scratch.write("long.log", log_of(&["a record"]).repeat(LONG_RECORDS));
        let arguments = ["export", &log, "--to", out];
        let mut child = command(&arguments).stderr(Stdio::null()).spawn().unwrap();
        let staged = Path::new(out).join(".klogq-staging/lines.parquet");
        while !staged.exists() {
            assert!(child.try_wait().unwrap().is_none(), "the export ended before it was seen to write");
            std::thread::yield_now();
        }
        kill_process(Pid::from_child(&child), Signal::STOP).unwrap();
        assert!(staged.exists(), "the export was stopped too late");
        Self(child)
    }

    fn kill(mut self) {
        self.0.kill().and_then(|()| self.0.wait()).unwrap();
    }
}

#[test]
fn a_kill_or_a_full_disk_leaves_the_earlier_export_whole() {
    let scratch = Scratch::new();
    let out = scratch.path("out");
    Paused::start(&scratch, &out).kill();
    klogq(&["query", COUNTS, &out]).says(1, "the export there is unfinished");

    klogq(&["export", LOG, "--to", &out]).ok();
    let whole = (rows(COUNTS, LOG), names_in(&out));
    let small_disk = "trap '' XFSZ; ulimit -f 20; exec \"$@\"";
    Run::of(Command::new("bash").args(["-c", small_disk, "bash", BINARY, "export", RECORDING, "--to", &out]))
        .says(1, "File too large");
    assert_eq!((rows(COUNTS, &out), names_in(&out)), whole);

    Paused::start(&scratch, &out).kill();
    assert_eq!(rows(COUNTS, &out), whole.0);
    klogq(&["export", LOG, "--to", &out]).ok();
    assert_eq!(names_in(&out), whole.1);
    assert_eq!(names_in(scratch.root()), ["long.log", "out"]);
}

#[test]
fn a_move_that_was_cut_short_reads_as_the_new_export() {
    let scratch = Scratch::new();
    let (out, ready) = (scratch.path("out"), scratch.path("out/.klogq-ready"));
    klogq(&["export", LOG, "--to", &out]).ok();
    klogq(&["export", RECORDING, "--to", &ready]).ok();
    std::fs::rename(format!("{ready}/lines.parquet"), format!("{out}/lines.parquet")).unwrap();
    assert_eq!(rows(COUNTS, &out), rows(COUNTS, RECORDING));
}

#[test]
fn two_exports_to_one_place_do_not_corrupt_it() {
    let scratch = Scratch::new();
    let out = scratch.path("out");
    let mut first = Paused::start(&scratch, &out);
    let second = klogq(&["export", LOG, "--to", &out]);
    kill_process(Pid::from_child(&first.0), Signal::CONT).unwrap();
    assert!(first.0.wait().unwrap().success());
    second.says(1, "another export is being written there");
    assert_eq!(rows(COUNTS, &out), [format!("{LONG_RECORDS},0,{LONG_RECORDS}")]);
}

#[test]
fn damage_is_reported_again_to_whoever_reads_the_export() {
    let (scratch, packed) = (Scratch::new(), gzip(std::fs::read(LOG).unwrap()));
    scratch.write("a.gz", &packed[..packed.len() / 2]);
    for (input, export) in [("a.gz", "first"), ("first", "second")] {
        scratch.klogq(&["export", input, "--to", export]).says(3, "a.gz: damaged");
        scratch.klogq(&["query", "SELECT count(*) FROM traces", export]).says(3, "exported from a.gz: damaged");
    }
}

#[test]
fn an_export_under_two_names_counts_once_and_in_an_archive_is_refused() {
    let scratch = Scratch::new();
    klogq(&["export", LOG, "--to", &scratch.path("e")]).ok();
    assert_eq!(scratch.rows("SELECT count(*) FROM traces", &["e", "./e"]), ["33"]);
    scratch.write("e.tar", tar(&[("e/lines.parquet", &std::fs::read(scratch.path("e/lines.parquet")).unwrap())]));
    scratch.klogq(&["query", "FROM lines", "e.tar"]).says(1, "must be unpacked");
}
