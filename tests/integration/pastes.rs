//! Logs as people paste them give the rows of the log itself.

use crate::support::{HEADER, LOG, Scratch, log_of, rows};

const SQL: &str = "SELECT ts, severity, source_file FROM lines WHERE format = 'klog'; \
    SELECT ts, name, duration_ms, storage_ms, agent, complete FROM traces; SELECT webhook, reason FROM webhook_failures";

fn wrapped(text: &str, break_line: impl Fn(&str) -> Vec<String>) -> String {
    text.lines().flat_map(break_line).map(|line| line + "\n").collect()
}

#[test]
fn a_paste_reads_like_its_log() {
    let (scratch, clean) = (Scratch::new(), std::fs::read_to_string(LOG).unwrap());
    let cut = |line: &str, width| Vec::from_iter(line.chars()).chunks(width).map(String::from_iter).collect::<Vec<_>>();
    let at_words = |line: &str| {
        let options = textwrap::Options::new(120).word_splitter(textwrap::WordSplitter::NoHyphenation);
        textwrap::wrap(line, options).into_iter().map(Into::into).collect()
    };
    let expected = rows(SQL, &scratch.write("clean/log", &clean));
    for (name, text) in [
        ("flattened", clean.replace('\n', " ")),
        ("trimmed", wrapped(&clean, |line| vec![line.trim_start().to_owned()])),
        ("cut at 80", wrapped(&clean, |line| cut(line, 80))),
        ("cut at 211", wrapped(&clean, |line| cut(line, 211).iter().map(|line| line.trim_end().to_owned()).collect())),
        ("wrapped at words", wrapped(&clean, at_words)),
    ] {
        assert_eq!(rows(SQL, &scratch.write(name, text)), expected, "{name}");
    }
}

#[test]
fn a_wrapped_record_keeps_its_text_and_its_line_numbers() {
    let scratch = Scratch::new();
    let event = format!("{{\"auditID\":\"a\",\"requestURI\":\"/{}\",\"verb\":\"get\"}}\n", "abcdefg".repeat(20));
    let text = wrapped(&(log_of(&["short"]) + &event), |line| {
        line.as_bytes().chunks(80).map(|part| String::from_utf8_lossy(part).into()).collect()
    });
    assert_eq!(
        rows("SELECT line, line_count, format FROM lines", &scratch.write("a", text)),
        ["1,1,klog", "2,3,audit"]
    );
}

#[test]
fn a_message_of_several_lines_is_not_taken_for_a_wrapped_one() {
    let scratch = Scratch::new();
    let log = scratch.write("a", log_of(&["the longest line of all is this one, which goes on\nbelow"; 5]));
    assert_eq!(rows("SELECT count(*) FROM lines WHERE message LIKE '%on' || chr(10) || 'below'", &log), ["5"]);
    let log = scratch.write("b", log_of(&["a", &format!("saw {HEADER} b and {HEADER} c"), "d"]));
    assert_eq!(rows("SELECT count(*) FROM lines", &log), ["3"]);
}

#[test]
fn a_trimmed_value_of_several_lines_keeps_the_pairs_after_it() {
    let scratch = Scratch::new();
    let log = scratch.write("a", log_of(&["\"x\" err=<\none: two\nthree\n> n=1", "next"]));
    assert_eq!(rows("SELECT replace(error, chr(10), '|'), attrs['n'] FROM lines", &log), ["one: two|three,1", ","]);
}

#[test]
fn the_kernel_log_of_talos_has_times_and_levels() {
    let scratch = Scratch::new();
    let lines = [
        "kern:    info: [2024-05-06T10:00:01.104220417Z]: link down",
        "user:     err: [2024-05-06T10:00:02.3Z]: [talos] failed",
    ];
    for node in ["", "192.0.2.4: "] {
        let log = scratch.write("dmesg.log", lines.map(|line| format!("{node}{line}\n")).concat());
        assert_eq!(
            rows("SELECT strftime(ts, '%Y %S'), format, component, severity, message FROM lines", &log),
            ["2024 01,dmesg,kernel,INFO,link down", "2024 02,dmesg,kernel,ERROR,[talos] failed"]
        );
    }
}
