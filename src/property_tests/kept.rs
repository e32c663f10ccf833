//! A session that keeps columns must answer as a new one would, whatever was asked and written before.

use std::fs::{self, File};
use std::io::Write;
use std::path::Path;

use datafusion::execution::memory_pool::MemoryConsumer;
use futures::TryStreamExt;
use proptest::prelude::*;
use proptest::sample::{Index, select};

use super::{MESSAGES, config, events, log, on_threads, pack, wrap};
use crate::{Options, Session};

const TABLES: [(&str, &[&str], &[&str]); 4] = [
    (
        "lines",
        &["1", "record_id, line", "ts, file", "message, severity", "raw, line_count, component", "attrs, error, ts"],
        &[
            "true",
            "message LIKE '%webhook%'",
            "message LIKE '%AB%'",
            "raw LIKE '%webhook%' OR raw LIKE '%Trace%'",
            "severity = 'ERROR'",
            "severity <> 'INFO' AND raw LIKE '%webhook%'",
            "ts >= '2024-01-01'",
            "ts >= '2024-01-01' AND ts < '2024-01-01 00:03:00'",
            "record_id = 0",
        ],
    ),
    ("traces", &["record_id, duration_ms, complete", "ts, line, storage_ms"], &["true", "ts < '2024-01-01'"]),
    ("episodes", &["*"], &["true"]),
    ("files", &["*", "file, records, first_ts, year_source, note"], &["true"]),
];

#[derive(Clone, Debug)]
enum Step {
    Ask(String),
    /// Appends this share of the text that has not been written yet.
    Grow(Index),
    /// Changes a letter in place.
    Edit(Index),
    Truncate(Index),
    Rotate,
    AddEarlierFile,
}

fn question() -> impl Strategy<Value = String> {
    let table = prop_oneof![5 => Just(0), 2 => 1..TABLES.len()];
    (table, any::<Index>(), any::<Index>(), 0..6).prop_map(|(table, columns, filter, form)| {
        let (table, columns, filter) = (TABLES[table].0, columns.get(TABLES[table].1), filter.get(TABLES[table].2));
        match form {
            0 => format!("SELECT count(*) FROM {table} WHERE {filter}"),
            1 => format!("SELECT {columns} FROM {table} WHERE {filter} LIMIT 2"),
            _ => format!("SELECT {columns} FROM {table} WHERE {filter}"),
        }
    })
}

fn steps() -> impl Strategy<Value = Vec<Step>> {
    // A few questions come up again and again, as they do in a shell.
    prop::collection::vec(question(), 2..6).prop_flat_map(|questions| {
        let step = prop_oneof![
            16 => select(questions).prop_map(Step::Ask),
            8 => any::<Index>().prop_map(Step::Grow),
            1 => any::<Index>().prop_map(Step::Edit),
            1 => any::<Index>().prop_map(Step::Truncate),
            1 => select(vec![Step::Rotate, Step::AddEarlierFile]),
        ];
        prop::collection::vec(step, 10..24)
    })
}

/// The rows as JSON, and the notices of damage.
async fn ask(session: &Session, sql: &str) -> (Vec<String>, Vec<String>) {
    let batches: Vec<_> = session.sql(sql).await.unwrap().try_collect().await.unwrap();
    let rows = batches.iter().flat_map(|batch| crate::output::json_rows(batch).unwrap());
    let damage = session.catalog().monitor.damage();
    session.take_notices();
    (rows.map(|row| serde_json::Value::from_iter(row.into_values()).to_string()).collect(), damage)
}

fn append(path: &Path, bytes: &[u8]) {
    File::options().create(true).append(true).open(path).unwrap().write_all(bytes).unwrap();
}

/// Takes a step that is not a question. `unwritten` is what is left of the log.
fn change(file: &Path, step: &Step, unwritten: &mut &[u8]) {
    let mut content = fs::read(file).unwrap();
    match step {
        Step::Ask(_) => {}
        Step::Grow(share) => append(file, unwritten.split_off(..share.index(unwritten.len() + 1) / 2).unwrap()),
        Step::Edit(_) | Step::Truncate(_) if content.is_empty() => {}
        Step::Edit(at) => {
            *at.get_mut(&mut content) = b'Z';
            fs::write(file, content).unwrap();
        }
        Step::Truncate(at) => fs::write(file, &content[..at.index(content.len())]).unwrap(),
        Step::Rotate => fs::rename(file, file.with_extension("log.1")).and_then(|()| fs::write(file, "")).unwrap(),
        Step::AddEarlierFile => append(
            &file.with_file_name("etcd.log"),
            b"{\"level\":\"info\",\"ts\":\"2019-12-31T23:58:00Z\",\"msg\":\"up\"}\n",
        ),
    }
}

proptest! {
    #![proptest_config(config(40))]

    #[test]
    fn keeping_changes_no_row_and_no_notice_of_damage(
        events in events(MESSAGES.len()), has_year in any::<bool>(), wrapper in select(vec![0, 3, 4, 10, 10, 10]),
        container in select(vec![0, 6, 6, 6]), block_bytes in 40..2000_usize, steps in steps(),
        memory_limit in select(vec![None, None, Some(200_000)]),
    ) {
        // Only the traces show the year, and the first event is one.
        let text = pack(wrap(&log(&events[usize::from(!has_year)..]), wrapper, 50).into(), container);
        let directory = tempfile::tempdir().unwrap();
        let file = directory.path().join("server.log");
        let (first, mut unwritten) = text.split_at(text.len() / 5);
        append(&file, first);
        let mut options = Options::default();
        options.settings.block_bytes = block_bytes;
        on_threads(3).block_on(async {
            let session = Session::open([directory.path()], Options { memory_limit, ..options.clone() }).await.unwrap();
            for step in &steps {
                let Step::Ask(sql) = step else {
                    change(&file, step, &mut unwritten);
                    continue;
                };
                // The view sorts, which takes more memory than this.
                if memory_limit.is_some() && sql.contains("files") {
                    continue;
                }
                let new = Session::open([directory.path()], Options { is_one_shot: true, ..options.clone() }).await.unwrap();
                let ((rows, damage), (expected_rows, expected_damage)) = (ask(&session, sql).await, ask(&new, sql).await);
                prop_assert_eq!(rows, expected_rows, "{}", sql);
                // How far a scan has read ahead when LIMIT ends it is a matter of timing.
                prop_assert!(damage == expected_damage || sql.contains("LIMIT") || sql.contains("record_id ="), "{sql}: {damage:?}");
            }
            Ok(())
        })?;
    }
}

/// How many stored bytes answering `sql` reads.
async fn bytes_read(session: &Session, sql: &str) -> u64 {
    session.catalog().monitor.reset_progress();
    ask(session, sql).await;
    session.catalog().monitor.progress().0
}

fn numbered_lines(numbers: std::ops::Range<usize>) -> Vec<u8> {
    let line = |number| format!("I0309 14:02:07.000000       1 a{}.go:1] record number {number}\n", number % 7);
    numbers.map(line).collect::<String>().into()
}

#[tokio::test(flavor = "multi_thread")]
async fn only_what_was_not_kept_is_read() {
    let file = tempfile::NamedTempFile::new().unwrap();
    let (old, new) = (numbered_lines(0..6000), numbered_lines(6000..6010));
    append(file.path(), &old);
    let session = Session::open([file.path()], Options::default()).await.unwrap();
    assert_eq!(bytes_read(&session, "SELECT max(message) FROM lines").await, old.len() as u64);
    assert_eq!(bytes_read(&session, "SELECT max(ts) FROM lines").await, old.len() as u64);
    assert_eq!(bytes_read(&session, "SELECT ts FROM lines WHERE message LIKE '%77%'").await, 0);
    append(file.path(), &new);
    assert_eq!(bytes_read(&session, "SELECT max(message) FROM lines").await, new.len() as u64);
    assert_eq!(ask(&session, "SELECT count(ts) FROM lines").await.0, ["[6010]"]);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_second_filter_on_a_compressed_log_keeps_the_rows_for_a_third() {
    let file = tempfile::NamedTempFile::new().unwrap();
    append(file.path(), &pack(numbered_lines(0..100), 1));
    let session = Session::open([file.path()], Options::default()).await.unwrap();
    let mut reads = Vec::new();
    for number in 1..4 {
        reads.push(bytes_read(&session, &format!("FROM lines WHERE source_file = 'a{number}.go'")).await > 0);
    }
    assert_eq!(reads, [true, true, false]);
}

#[tokio::test(flavor = "multi_thread")]
async fn the_least_recently_used_rows_are_dropped_to_stay_within_the_limit() {
    const LIMIT: usize = 1_000_000;
    let directory = tempfile::tempdir().unwrap();
    for (name, first) in [("a", 0), ("b", 10_000), ("c", 20_000)] {
        append(&directory.path().join(name), &numbered_lines(first..first + 5000));
    }
    let session = Session::open([directory.path()], Options::default().memory_limit(LIMIT)).await.unwrap();
    let mut reads = Vec::new();
    // The `raw` of two files fits, and that of three does not.
    for name in ["a", "b", "a", "c", "a", "b"] {
        let path = directory.path().join(name);
        let sql = format!("SELECT max(raw) FROM lines WHERE file = '{}'", path.display());
        reads.push(bytes_read(&session, &sql).await > 0);
        assert!(session.catalog().kept.as_ref().unwrap().bytes() <= LIMIT);
    }
    assert_eq!(reads, [true, true, false, true, false, true]);

    let sort = MemoryConsumer::new("a sort").register(&session.begin().resources.environment.memory_pool);
    sort.try_grow(LIMIT).unwrap();
    assert_eq!(session.catalog().kept.as_ref().unwrap().bytes(), 0);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_limit_that_only_one_column_passes_is_reported_only_with_that_column() {
    let file = tempfile::NamedTempFile::new().unwrap();
    let pairs: String = (0..=crate::limits::PAIRS_MAX).map(|key| format!(" k{key}=1")).collect();
    append(file.path(), format!("I0309 14:02:07.000000       1 a.go:1] \"Wide\"{pairs}\n").as_bytes());
    let session = Session::open([file.path()], Options::default()).await.unwrap();
    for (columns, notices) in [("message, attrs", 1), ("message", 0), ("attrs", 1), ("attrs", 1)] {
        assert_eq!(ask(&session, &format!("SELECT {columns} FROM lines")).await.1.len(), notices, "{columns}");
    }
}
