//! Each limit, and hostile inputs below them. The caps on memory, processor time and open files
//! only turn a runaway into a failure; they measure nothing.

use std::process::Command;

use crate::support::{BINARY, HEADER, Run, Scratch, gzip, log_of, tar};

fn capped(scratch: &Scratch, arguments: &[&str]) -> Run {
    let caps = "ulimit -d 3000000 -t 120 -n 64 && exec \"$@\"";
    Run::of(
        Command::new("bash")
            .args(["-c", caps, "bash", BINARY, "--threads", "2", "-f", "csv", "query"])
            .args(arguments)
            .current_dir(scratch.root()),
    )
}

fn on(bytes: impl AsRef<[u8]>, sql: &str) -> Run {
    let scratch = Scratch::new();
    scratch.write("input", bytes);
    capped(&scratch, &[sql, "input"])
}

#[test]
fn record_size() {
    let run = on(
        format!("{HEADER} {}\n{HEADER} next\n", "x".repeat(20 << 20)),
        "SELECT sum(octet_length(raw)), min(message) FROM lines",
    );
    assert_eq!(run.says(3, "limit of 16 MiB").rows(), [format!("{},next", (20 << 20) + 2 * HEADER.len() + 6)]);
}

#[test]
fn a_million_continuation_lines_are_one_record() {
    assert_eq!(
        on(
            format!("{HEADER} \"x\" v=<\n{} >", "\ty\n".repeat(1_000_000)),
            "SELECT line_count, length(attrs['v']) FROM lines"
        )
        .rows(),
        ["1000002,1999999"]
    );
}

#[test]
fn a_million_brackets_cost_no_stack() {
    let brackets = "[".repeat(1_000_000);
    let text = format!(
        "{HEADER} \"x\" v={brackets} n=1\n{{\"ts\":1,\"msg\":{brackets}{}}}\n{HEADER} Trace[1]: {brackets}\n",
        "]".repeat(1_000_000)
    );
    let run = on(text, "SELECT format, attrs['n'], length(template) <= 400, json_get_str(attrs['v'], 0) FROM lines");
    assert_eq!(run.says(3, "limit of 128").rows(), ["klog,1,true,", "text,,true,", "klog,,true,"]);
}

#[test]
fn a_deep_body_does_not_hide_its_audit_event() {
    let body = format!("{}1{}", "{\"a\":".repeat(130), "}".repeat(130));
    let event = format!(
        r#"{{"auditID":"7","requestURI":"/api/v1/pods","verb":"create","requestObject":{body},"userAgent":"ferry"}}"#
    );
    assert_eq!(on(&event, "SELECT user_agent FROM audit_events").rows(), ["ferry"]);
    let with_body = on(&event, "SELECT user_agent, request_object FROM audit_events");
    assert_eq!(with_body.says(3, "limit of 128").rows(), ["ferry,"]);
}

#[test]
fn a_declared_size_past_the_limit_is_refused_at_once() {
    let mut header = tar::Header::new_gnu();
    header.set_path("big.log").unwrap();
    header.set_size(70 << 30);
    header.set_cksum();
    on(header.as_bytes(), "FROM lines").says(3, "limit of 64 GiB");
    // The start of a zstd frame that declares 70 GiB.
    let frame = [&[0x28, 0xb5, 0x2f, 0xfd, 0xc0, 0x58][..], &(70_u64 << 30).to_le_bytes(), &[0; 8]].concat();
    let run = on(tar(&[("a.log", log_of(&["a"]).as_bytes()), ("b.zst", &frame)]), "SELECT message FROM lines");
    assert_eq!(run.says(3, "input!b.zst: not read").says(3, "limit of 64 GiB").rows(), ["a"]);
}

#[test]
fn long_runs_of_blank_and_short_lines_keep_their_line_numbers() {
    let text = format!(
        "{HEADER} a\n{}{{\"ts\":1,\"msg\":\"b\"}}\n{}{HEADER} c\n",
        "\n".repeat(2_000_000),
        "x\n".repeat(400_000)
    );
    let sql = "SELECT format, count(*), max(line) FROM lines GROUP BY 1 ORDER BY 1";
    assert_eq!(on(text, sql).rows(), ["json,1,2000002", "klog,2,2400003", "text,400000,2400002"]);
}

#[test]
fn trace_steps_and_depth() {
    let trace = |item: &str, count| {
        format!(
            "{HEADER} Trace[1]: \"Get\" (09-Mar-2024 14:02:06.000) (total time: 1000ms):\n{}",
            format!("Trace[1]: {item} 0ms (14:02:06.000)\n").repeat(count)
        )
    };
    let sql = "SELECT count(*), max(depth), count(cause) > 0 FROM trace_steps";
    assert_eq!(on(trace("---\"a\"", 5000), sql).says(3, "limit of 4096 trace steps").rows(), ["4096,1,true"]);
    assert_eq!(on(trace("[\"a\"", 100), sql).says(3, "limit of 64 nested spans").rows(), ["64,64,true"]);
}

#[test]
fn pairs_a_record() {
    let pairs: String = (0..100_000).map(|key| format!(" k{key}=1")).collect();
    assert_eq!(
        on(format!("{HEADER} \"x\"{pairs}"), "SELECT cardinality(attrs) FROM lines")
            .says(3, "limit of 4096 distinct keys")
            .rows(),
        ["4096"]
    );
}

#[test]
fn archive_nesting() {
    let log = log_of(&["a"]).into_bytes();
    on((0..6).fold(log.clone(), |inner, _| tar(&[("t", &inner)])), "FROM lines").says(3, "limit of 4 archives");
    on((0..6).fold(log, |inner, _| gzip(inner)), "FROM lines").says(3, "limit of 4 times");
}

#[test]
fn archive_members() {
    let mut link = tar::Header::new_gnu();
    link.set_entry_type(tar::EntryType::Symlink);
    link.set_size(0);
    link.set_path("link").unwrap();
    link.set_cksum();
    on(zstd::encode_all(&link.as_bytes().repeat(200_001)[..], 1).unwrap(), "SELECT count(*) FROM lines")
        .says(3, "limit of 200000 members");
}

#[test]
fn streams_a_file() {
    let text: String = (0..10_050).map(|pod| format!("[pod/p{pod}/c] {HEADER} x\n")).collect();
    assert_eq!(
        on(text, "SELECT count(*), count(DISTINCT stream) FROM lines").says(3, "limit of 10000 streams").rows(),
        ["10050,10001"]
    );
}

#[test]
fn many_files_need_few_descriptors() {
    let scratch = Scratch::new();
    (0..2000).for_each(|number| drop(scratch.write(&format!("in/f{number}"), log_of(&["x"]))));
    assert_eq!(capped(&scratch, &["SELECT count(DISTINCT record_id) FROM lines", "in"]).rows(), ["2000"]);
    assert_eq!(capped(&scratch, &["SELECT message FROM lines", "in"]).rows().len(), 2000);
}

#[test]
fn sql_nesting() {
    on("", &format!("SELECT {}1{}", "(".repeat(5000), ")".repeat(5000))).says(1, "limit of 50 brackets");
    on("", &format!("SELECT 1{}", " + 1".repeat(20_000))).says(1, "limit of 1000 operators");
    assert_eq!(
        on("", &format!("SELECT {}1{}{} AS n", "(".repeat(50), ")".repeat(50), " + 1".repeat(300))).rows(),
        ["301"]
    );
}

#[test]
fn a_sort_spills_and_what_cannot_fails_with_advice() {
    let scratch = Scratch::new();
    scratch.write(
        "input",
        (0..200_000)
            .map(|number| format!("{HEADER} {:06} {}\n", number * 7 % 200_000, "x".repeat(200)))
            .collect::<String>(),
    );
    let sorted =
        capped(&scratch, &["SELECT raw FROM lines ORDER BY raw", "input", "--memory-limit", "32MB"]).says(0, "").rows();
    assert!(sorted.len() == 200_000 && sorted.is_sorted());
    capped(
        &scratch,
        &["SELECT count(*) FROM lines a JOIN lines b ON a.raw = b.raw", "input", "--memory-limit", "16MB"],
    )
    .says(1, "Raise --memory-limit");
}
