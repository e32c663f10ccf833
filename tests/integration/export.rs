//! Exports: written all or nothing, and read as inputs.

use std::process::{Command, Stdio};

use parquet::file::reader::{FileReader, SerializedFileReader};

use crate::support::{
    BINARY, LOG, RECORDING, Run, Scratch, command, csv, gzip, klogq, log_of, names_in, rows, run_arguments,
    saved_queries, tar,
};

const COUNTS: &str =
    "SELECT (SELECT count(*) FROM lines), (SELECT count(*) FROM traces), (SELECT sum(records) FROM files)";

#[test]
fn every_query_and_the_report_answer_as_on_the_logs() {
    let scratch = Scratch::new();
    let (export, inputs) = (scratch.path("export"), ["fixtures/recorded/v1.25-text-v0", "fixtures/fleet"]);
    klogq(&[&["export", "--to", &export], &inputs[..]].concat()).ok();
    for query in saved_queries() {
        let answer = |inputs: &[&str]| klogq(&[&run_arguments(&query)[..], inputs].concat()).ok();
        assert_eq!(answer(&[&export]), answer(&inputs), "{query}");
    }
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
    klogq(&["query", "FROM lines", scratch.root()]).says(1, "left out of this export");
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
    for tables in ["lines,files", "lines"] {
        klogq(&["export", LOG, "--to", &out, "--tables", tables]).ok();
    }
    assert_eq!(names_in(&out), ["lines.parquet", "notes.txt", "traces.parquet"]);
    klogq(&["export", &out, "--to", &out, "--tables", "lines"]).says(1, "it is the input");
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

#[test]
fn a_kill_or_a_full_disk_leaves_the_earlier_export_whole() {
    let scratch = Scratch::new();
    let (out, old, new) = (scratch.path("out"), rows(COUNTS, LOG), rows(COUNTS, RECORDING));
    klogq(&["export", LOG, "--to", &out]).ok();
    let small_disk = "trap '' XFSZ; ulimit -f 20; exec \"$@\"";
    Run::of(Command::new("bash").args(["-c", small_disk, "bash", BINARY, "export", RECORDING, "--to", &out]))
        .says(1, "File too large");
    assert_eq!((rows(COUNTS, &out), names_in(&out).len()), (old.clone(), 12));
    for millis in (0..8).map(|step| 150 * step) {
        let mut child = command(&["export", RECORDING, "--to", &out])
            .env("TMPDIR", scratch.root())
            .stderr(Stdio::null())
            .spawn()
            .unwrap();
        std::thread::sleep(std::time::Duration::from_millis(millis));
        child.kill().and_then(|()| child.wait()).unwrap();
        assert!([&old, &new].contains(&&rows(COUNTS, &out)));
    }
    klogq(&["export", LOG, "--to", &out]).ok();
    assert_eq!((names_in(scratch.root()), names_in(&out).len()), (vec!["out".to_owned()], 12));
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
    let to = out.as_str();
    let runs = std::thread::scope(|scope| {
        [LOG, RECORDING]
            .map(|input| scope.spawn(move || klogq(&["export", input, "--to", to])))
            .map(|run| run.join().unwrap())
    });
    assert!(runs.iter().all(|run| run.status == 0 || run.err.contains("another export")), "{runs:?}");
    assert!([rows(COUNTS, LOG), rows(COUNTS, RECORDING)].contains(&rows(COUNTS, &out)));
}

#[test]
fn damage_is_told_again_by_whoever_reads_the_export() {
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
