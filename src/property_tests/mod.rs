//! What must hold for any log, on generated ones. The seed is fixed, so a failure repeats.

mod audit;
mod kept;

use std::io::Write;
use std::path::Path;

use futures::TryStreamExt;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use crate::read::Settings;
use crate::tables::Table;
use crate::{Options, Session};

const MESSAGES: [&str; 14] = [
    "plain text with size=4",
    r#""Sync failed" err="no \"blue\" pool \u0041B" pod="depot/van" n=3 n=4"#,
    r#""allocated clusterIPs" service="depot/van" clusterIPs={"IPv4":"10.96.4.2","IPv6":"fd00::4a"}"#,
    r#""Saw \x41B é" text="I0101 00:00:00.000000       1 a.go:1] quoted""#,
    r#""HTTP" verb="GET" URI="/api/v1/pods?limit=5" latency="3.2ms" srcIP="[::1]:5" resp=200"#,
    r#"Failed calling webhook, failing open h: failed calling webhook "h": Post "https://a.b.svc:443/": dial tcp 10.96.4.2:443: connect: connection refused"#,
    r#"post-timeout activity - time-elapsed: 3.7ms, PUT "/api/v1/nodes/a" result: <nil>"#,
    "Version: v1.28.13",
    "",
    // From here on they do not survive flattening.
    "\"Loaded\" body=<\n\tfirst\n\t\n\tI0101 00:00:00.000000       1 a.go:1] inside\n > source=\"disk\"",
    "Observed a panic: boom\ngoroutine 1 [running]:\n\nmain.f()\n\t/a.go:1 +0x1d",
    "saw I0101 00:00:00.000000       1 a.go:1] in passing",
    "before\n{\"level\":\"warn\",\"ts\":\"2023-12-31T23:00:00Z\",\"msg\":\"slow fdatasync\",\"took\":\"1.5s\"}\nstray text",
    "before\ntime=\"2023-12-31T23:00:00Z\" level=info msg=\"A\\x42 too\" n=1",
];
const FLAT_MESSAGES: usize = 9;

#[derive(Clone, Debug)]
enum Event {
    Message(char, usize),
    /// The milliseconds of the steps in its span, and of one after it.
    Trace(Vec<i64>, i64),
}

/// Events, each some seconds after the last, from just before a New Year.
fn events(messages: usize) -> impl Strategy<Value = Vec<(i64, Event)>> {
    let message = (prop::sample::select(vec!['I', 'W', 'E']), 0..messages)
        .prop_map(|(severity, index)| Event::Message(severity, index));
    let trace =
        (prop::collection::vec(1..900_i64, 1..4), 1..900_i64).prop_map(|(inner, last)| Event::Trace(inner, last));
    let first = Just((0, Event::Trace(vec![600], 5)));
    (first, prop::collection::vec((0..40_i64, prop_oneof![3 => message, 1 => trace]), 5..60))
        .prop_map(|(first, rest)| [vec![first], rest].concat())
}

fn log(events: &[(i64, Event)]) -> String {
    let (mut text, mut now) = (String::new(), 1_704_067_000_000_i64);
    let at = |ms, pattern| chrono::DateTime::from_timestamp_millis(ms).unwrap().format(pattern).to_string();
    for (id, (seconds, event)) in events.iter().enumerate() {
        now += seconds * 1000;
        let header = |severity| format!("{severity}{}       1 file{}.go:7]", at(now, "%m%d %T%.6f"), id % 3);
        text += &match event {
            Event::Message(severity, index) => {
                format!("{} {}", header(*severity), MESSAGES[*index]).trim_end().to_owned()
            }
            Event::Trace(inner, last) => {
                let total = inner.iter().sum::<i64>() + last;
                let (mut clock, mut lines) = (now - total, Vec::new());
                let fields =
                    format!("accept:a, */*,client:::1,resource:pods,user-agent:a{}/1 (x,y:z),verb:PUT", id % 2);
                lines.push(format!(
                    "{} Trace[{id}]: \"Update\" {fields} ({}) (total time: {total}ms):",
                    header('I'),
                    at(clock, "%d-%b-%Y %T%.3f")
                ));
                lines.push(format!(
                    "Trace[{id}]: [\"GuaranteedUpdate etcd3\" key:/pods/a/b {total}ms ({})",
                    at(clock, "%T%.3f")
                ));
                for (index, ms) in inner.iter().enumerate() {
                    clock += ms;
                    let close = if index + 1 == inner.len() { "]" } else { "" };
                    lines.push(format!(
                        "Trace[{id}]:  ---\"Txn call completed\" {ms}ms ({}){close}",
                        at(clock, "%T%.3f")
                    ));
                }
                lines.push(format!("Trace[{id}]: ---\"Writing http response done\" {last}ms ({})", at(now, "%T%.3f")));
                lines.push(format!("Trace[{id}]: [{total}.5ms] [{total}.5ms] END"));
                lines.join("\n")
            }
        };
        text.push('\n');
    }
    text
}

/// The rows of each statement, as JSON.
fn answers(input: &Path, block_bytes: usize, threads: usize, statements: &[String]) -> Vec<Vec<String>> {
    answers_with(input, Settings { block_bytes, ..Settings::default() }, threads, statements)
}

fn answers_with(input: &Path, settings: Settings, threads: usize, statements: &[String]) -> Vec<Vec<String>> {
    on_threads(threads).block_on(async {
        let options = Options { is_one_shot: true, settings, ..Options::default() };
        let (session, mut answers) = (Session::open([input], options).await.unwrap(), Vec::new());
        for sql in statements {
            let batches: Vec<_> = session.sql(sql).await.unwrap().try_collect().await.unwrap();
            let rows = batches.iter().flat_map(|batch| crate::output::json_rows(batch).unwrap());
            answers.push(rows.map(|row| serde_json::Value::from_iter(row.into_values()).to_string()).collect());
        }
        answers
    })
}

fn on_threads(threads: usize) -> tokio::runtime::Runtime {
    tokio::runtime::Builder::new_multi_thread().worker_threads(threads).enable_all().build().unwrap()
}

fn of_bytes(bytes: &[u8], block_bytes: usize, statements: &[String]) -> Vec<Vec<String>> {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, bytes).unwrap();
    answers(file.path(), block_bytes, 2, statements)
}

/// Every table whole, with its times and without: a scan that needs no time skips ahead.
fn everything() -> Vec<String> {
    let timeless = |table: &Table| format!("SELECT record_id, line FROM {}", table.name);
    let tables = || Table::all().iter();
    let grouped = "SELECT severity, count(*), min(ts), max(line) FROM lines GROUP BY 1 ORDER BY 1".to_owned();
    let whole = tables().map(|table| format!("SELECT * FROM {}", table.name));
    whole.chain(tables().filter(|table| table.index_of("line").is_some()).map(timeless)).chain([grouped]).collect()
}

/// The tables of records, less where they stood and `more`.
fn contents(more: &str) -> Vec<String> {
    let without =
        |(table, more)| format!("SELECT * EXCLUDE (record_id, file, run, stream, component, line{more}) FROM {table}");
    [("lines", more), ("traces", ""), ("trace_steps", ""), ("allocations", "")].map(without).to_vec()
}

fn wrap(text: &str, wrapper: usize, cut: usize) -> String {
    let mut stamp = "2023-12-31T23:56:40".to_owned();
    let mut wrapped = |(number, line): (usize, &str)| {
        if let Some(at) = line.find("       1 file").filter(|&at| at >= 21) {
            let (month, day, time) = (&line[at - 20..at - 18], &line[at - 18..at - 16], &line[at - 15..at - 7]);
            stamp = format!("{}-{month}-{day}T{time}", if month == "12" { 2023 } else { 2024 });
        }
        let (start, rest) = line.split_at(line.floor_char_boundary(cut));
        match wrapper {
            0 if rest.is_empty() => format!("{stamp}.5Z stderr F {line}\n"),
            0 => format!("{stamp}.5Z stderr P {start}\n{stamp}.5Z stderr F {rest}\n"),
            1 => format!(
                "{}\n",
                serde_json::json!({"log": format!("{line}\n"), "stream": "stderr", "time": format!("{stamp}Z")})
            ),
            2 => format!("{stamp}.123456789Z {line}\n"),
            3 => format!("[pod/kube-apiserver-a/kube-apiserver] {line}\n"),
            4 => format!("{stamp}+0000 yard kube-apiserver[7]: {line}\n"),
            5 => format!("kube-apiserver-1  | {line}\n"),
            6 => format!("2024-02-01T00:00:00.1234567Z {line}\n"),
            7 => format!("{}:{line}\n", number + 1),
            8 => format!("\x1b[32m{line}\x1b[0m\n"),
            9 => format!("    {line}\n"),
            _ => format!("{line}\n"),
        }
    };
    text.lines().enumerate().map(&mut wrapped).collect()
}

fn encode(text: &str, encoding: usize) -> Vec<u8> {
    match encoding {
        0 => text.replace('\n', "\r\n").into(),
        1 => format!("\u{feff}{text}").into(),
        2 => format!("\u{feff}{}", text.replace('\n', "\r\n")).encode_utf16().flat_map(u16::to_le_bytes).collect(),
        3 => format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_be_bytes).collect(),
        _ => text.trim_end_matches('\n').into(),
    }
}

fn pack(bytes: Vec<u8>, container: usize) -> Vec<u8> {
    fn through<W: Write>(mut writer: W, bytes: &[u8], finish: fn(W) -> std::io::Result<Vec<u8>>) -> Vec<u8> {
        writer.write_all(bytes).and_then(|()| finish(writer)).unwrap()
    }
    match container {
        0 => bytes
            .chunks(1500)
            .flat_map(|member| {
                through(flate2::write::GzEncoder::new(Vec::new(), Default::default()), member, |gzip| gzip.finish())
            })
            .collect(),
        1 => zstd::encode_all(&bytes[..], 1).unwrap(),
        2 => through(liblzma::write::XzEncoder::new(Vec::new(), 0), &bytes, |xz| xz.finish()),
        3 => {
            through(bzip2::write::BzEncoder::new(Vec::new(), bzip2::Compression::fast()), &bytes, |bzip| bzip.finish())
        }
        4 => {
            let (mut tar, mut header) = (tar::Builder::new(Vec::new()), tar::Header::new_gnu());
            header.set_size(bytes.len() as u64);
            tar.append_data(&mut header, "member", &bytes[..]).and_then(|()| tar.into_inner()).unwrap()
        }
        5 => {
            let mut zip = zip::ZipWriter::new(std::io::Cursor::new(Vec::new()));
            zip.start_file("member", zip::write::SimpleFileOptions::default()).unwrap();
            through(zip, &bytes, |zip| Ok(zip.finish()?.into_inner()))
        }
        _ => bytes,
    }
}

#[test]
fn a_secret_is_masked_in_any_block_whatever_the_filter() {
    let record = |number: usize| {
        let (severity, verb) = [("I", "opened"), ("E", "lost"), ("I", "closed")][number % 3];
        format!("{severity}0309 14:02:07.004512       1 a.go:1] {verb} https://jo:Heron{number}key@db/{number}\n")
    };
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, String::from_iter((0..90).map(record))).unwrap();
    let (filters, counts): (Vec<_>, Vec<_>) =
        [("true", 90), ("severity = 'ERROR'", 30), ("raw LIKE '%closed%'", 30), ("line > 80", 10)].into_iter().unzip();
    let statements = Vec::from_iter(filters.iter().map(|filter| format!("SELECT message FROM lines WHERE {filter}")));
    let settings = Settings { block_bytes: 500, masks_secrets: true, ..Settings::default() };
    for (rows, count) in answers_with(file.path(), settings, 2, &statements).iter().zip(counts) {
        assert_eq!(rows.iter().filter(|row| row.contains("https://jo:MASKED@db/")).count(), count, "{rows:?}");
    }
}

fn config(cases: u32) -> ProptestConfig {
    ProptestConfig {
        cases,
        rng_seed: RngSeed::Fixed(7),
        failure_persistence: None,
        max_shrink_iters: 60,
        ..ProptestConfig::default()
    }
}

proptest! {
    #![proptest_config(config(12))]

    #[test]
    fn block_size_and_threads_change_no_row(events in events(MESSAGES.len()), wrapper in prop::sample::select(vec![0, 4, 10, 10]), block in 1..3000_usize, threads in 1..5_usize) {
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, wrap(&log(&events), wrapper, 50)).unwrap();
        prop_assert_eq!(answers(file.path(), block, threads, &everything()), answers(file.path(), 1 << 20, 1, &everything()));
    }

    #[test]
    fn an_export_answers_as_its_logs_do(events in events(MESSAGES.len())) {
        let directory = tempfile::tempdir().unwrap();
        let (file, export) = (directory.path().join("a.log"), directory.path().join("export"));
        std::fs::write(&file, log(&events)).unwrap();
        on_threads(2).block_on(async { Session::open([&file], Options::default()).await?.export(&export).await }).unwrap();
        prop_assert_eq!(answers(&export, 1 << 20, 2, &everything()), answers(&file, 1 << 20, 2, &everything()));
    }

    #[test]
    fn pushdown_changes_no_row(events in events(MESSAGES.len()), block in 100..3000_usize) {
        let filters = [
            "message LIKE '%AB%'", "error LIKE '%\"blue\" pool A_'", "error = 'no \"blue\" pool AB'", "raw LIKE '%inside%'", "severity = 'ERROR'",
            "severity <> 'INFO' AND message LIKE '%webhook%'", "severity IN ('WARNING') OR contains(message, 'running')",
            "ts >= '2024-01-01' AND ts < '2024-01-01 00:03:00'", "source_file = 'file1.go'", "message LIKE '%boom\ngoroutine%'", "file LIKE '%tmp%'",
            "record_id > 900", "record_id <= 700 OR record_id BETWEEN 2000 AND 4000", "ts > '2024-01-01 00:01:00' OR record_id < 500",
        ];
        // A CASE hides the filter from the scan.
        let statements = |pattern: &str| filters.map(|filter| format!("SELECT record_id, line, raw FROM lines WHERE {}", pattern.replace('?', filter)));
        let text = log(&events);
        let hidden = statements("CASE WHEN ? THEN line ELSE 0 END > 0");
        prop_assert_eq!(of_bytes(text.as_bytes(), block, &statements("?")), of_bytes(text.as_bytes(), block, &hidden));
    }
}

proptest! {
    #![proptest_config(config(48))]

    #[test]
    fn a_flattened_log_gives_the_same_rows(events in events(FLAT_MESSAGES), block in 50..3000_usize) {
        let text = log(&events).replace("00       1 a.go", "00 1 a.go");
        let flat = text.split_ascii_whitespace().collect::<Vec<_>>().join(" ");
        let mut statements = contents(", raw, line_count, message");
        statements.push("SELECT regexp_replace(message, '\\s+', ' ', 'g') FROM lines".to_owned());
        prop_assert_eq!(of_bytes(flat.as_bytes(), block, &statements), of_bytes(text.as_bytes(), 1 << 20, &statements));
    }

    #[test]
    fn wrapping_encoding_and_packing_change_no_row(
        events in events(MESSAGES.len()), inner in 0..6_usize, outer in 6..12_usize, cut in 1..200_usize,
        encoding in 0..5_usize, containers in prop::collection::vec(0..7_usize, 0..3), block in 200..5000_usize,
    ) {
        let text = log(&events);
        let bytes = containers.into_iter().fold(encode(&wrap(&wrap(&text, inner, cut), outer, cut), encoding), pack);
        // A wrapper's stamp gives a time to text that has none.
        let mut statements = contents(", line_count, ts");
        statements.push("SELECT ts FROM lines WHERE format <> 'text'".to_owned());
        prop_assert_eq!(of_bytes(&bytes, block, &statements), of_bytes(text.as_bytes(), 1 << 20, &statements));
    }

    #[test]
    fn rotating_at_any_lines_changes_no_row(
        events in events(MESSAGES.len()), wrapper in prop::sample::select(vec![0, 2, 10]), block in 50..3000_usize,
        cuts in prop::array::uniform2(any::<prop::sample::Index>()),
    ) {
        let (text, directory) = (wrap(&log(&events), wrapper, 90), tempfile::tempdir().unwrap());
        let lines: Vec<_> = text.split_inclusive('\n').collect();
        // The first file has enough to show its wrapper.
        let mut cuts = cuts.map(|cut| lines.len() - cut.index(lines.len().div_ceil(2)));
        cuts.sort_unstable();
        for (name, part) in [("a.log.2", 0..cuts[0]), ("a.log.1", cuts[0]..cuts[1]), ("a.log", cuts[1]..lines.len())] {
            std::fs::write(directory.path().join(name), lines[part].concat()).unwrap();
        }
        let statements = contents(", line_count, ts");
        prop_assert_eq!(answers(directory.path(), block, 2, &statements), of_bytes(text.as_bytes(), 1 << 20, &statements));
    }

    #[test]
    fn traces_come_back_as_generated(events in events(MESSAGES.len())) {
        let traces = || events.iter().filter_map(|(_, event)| if let Event::Trace(inner, last) = event { Some((inner, last)) } else { None });
        let sums = traces().map(|(inner, last)| format!("[{}.5,{}.0,{last}.0,0.5,true,\"::1\"]", inner.iter().sum::<i64>() + last, inner.iter().sum::<i64>()));
        let steps = traces().flat_map(|(inner, last)| inner.iter().map(|ms| format!("[2,1,{ms}.0]")).chain([format!("[1,null,{last}.0]")]));
        let statements = [
            "SELECT duration_ms, storage_ms, response_ms, unaccounted_ms, complete, client_ip FROM traces",
            "SELECT depth, parent_step, ms_between(start_ts, end_ts) FROM trace_steps WHERE kind = 'step'",
        ];
        prop_assert_eq!(of_bytes(log(&events).as_bytes(), 700, &statements.map(str::to_owned)), [sums.collect::<Vec<_>>(), steps.collect()]);
    }

    #[test]
    fn every_byte_of_a_damaged_log_is_in_exactly_one_record(
        events in events(MESSAGES.len()), block in 50..3000_usize,
        wounds in prop::collection::vec((any::<prop::sample::Index>(), 0..60_usize, prop::sample::select(vec![&b""[..], b"\0\0\0", b"\xff", b"\n", b"\r\n", b"99999999999999999999"])), 1..8),
    ) {
        let mut bytes = log(&events).into_bytes();
        for (at, length, patch) in wounds {
            let at = at.index(bytes.len());
            bytes.splice(at..bytes.len().min(at + length), patch.iter().copied());
        }
        let solid = |text: &str| text.chars().filter(|character| !character.is_ascii_whitespace() && *character != '\0').collect::<String>();
        let statements = ["SELECT raw FROM lines", "SELECT * FROM traces", "SELECT * FROM trace_steps", "SELECT * FROM lines"].map(str::to_owned);
        let raws = of_bytes(&bytes, block, &statements).remove(0).into_iter().map(|row| serde_json::from_str::<[String; 1]>(&row).unwrap().concat());
        prop_assert_eq!(solid(&raws.collect::<String>()), solid(&String::from_utf8_lossy(&bytes)));
    }
}
