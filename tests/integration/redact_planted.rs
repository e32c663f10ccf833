//! Random names and secrets are planted in logs. None may be left after a redaction, and the diagnosis may not change.
//!
//! The logs of `fixtures/redact` have a hole at each kind of place that a user controls. In the
//! recorded incidents, every name that the recorder chose is given a new spelling, and words are
//! planted at random among Kubernetes' own.

use std::collections::{BTreeMap, BTreeSet};

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use regex::{Captures, Regex};
use serde_json::{Value, json};

use crate::redact::everything_in;
use crate::support::{Scratch, gzip, names_in, tar, zip};

const TEMPLATES: [&str; 3] = [
    include_str!("../../fixtures/redact/apiserver.log"),
    include_str!("../../fixtures/redact/etcd.log"),
    include_str!("../../fixtures/redact/audit.log"),
];
/// The holes in the wrappers and in the paths.
const AROUND: &str = "${host} ${wrappod} ${wrapns} ${pathns} ${pathpod} ${archive} ${folder} ${envelope}";
const RECORDED_NAMES: [&str; 6] = ["shop", "payments", "monitoring", "platform", "deployer", "corp"];
const NAME: &str = "[qxz][aeiou][g-z]{4}[a-z0-9]{1,5}[g-z][kqxz]";
/// A password, a passphrase, a key in hexadecimal or a number.
const SECRET: &str =
    "[G-Z][g-z][0-9][A-Za-z0-9]{9,20}|[qxz][g-z]{7}(-[qxz][g-z]{5})?|[a-f][0-9][0-9a-f]{30}|[1-9][0-9]{9}";
const TIME: &str = "2026-03-09T14:02:07.5Z";

fn holes() -> Regex {
    Regex::new(r"\$\{(\w+)\}").unwrap()
}

fn value_for(hole: &str) -> BoxedStrategy<String> {
    let pattern = match hole.trim_end_matches(char::is_numeric) {
        "secret" => SECRET,
        "digest" => "[0-9a-f]{64}",
        "ip" => "(10|52|172)\\.1[0-9]{2}\\.[1-9][0-9]\\.1[0-9]{2}",
        "ipv" => "2a0[0-9]:[1-9][0-9a-f]{3}::[1-9][0-9a-f]{2}",
        "dashed" => "10-1[0-9]{2}-[1-9][0-9]-1[0-9]{2}",
        "mac" => "5e(:[0-9][0-9a-f]){5}",
        "awsaccount" => "[1-9][0-9]{11}",
        "uuid" => "[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}",
        _ => NAME,
    };
    proptest::string::string_regex(pattern).unwrap().boxed()
}

fn plantings() -> impl Strategy<Value = BTreeMap<String, String>> {
    let text = TEMPLATES.concat() + AROUND;
    let names: BTreeSet<_> = holes().captures_iter(&text).map(|hole| hole[1].to_owned()).collect();
    let values: Vec<_> = names.iter().map(|name| value_for(name)).collect();
    values.prop_map(move |values| names.iter().cloned().zip(values).collect())
}

/// The same log as each program or service hands it out.
fn wrapped(log: &str) -> Vec<(&'static str, String)> {
    let each = |wrap: &dyn Fn(&str) -> String| log.lines().map(|line| wrap(line) + "\n").collect::<String>();
    let split = |line: &str| {
        let (first, second) = line.split_at(line.len() / 2);
        format!("{TIME} stderr P {first}\n{TIME} stderr F {second}")
    };
    let journal = |line: &str| {
        json!({"__REALTIME_TIMESTAMP": "1773064927500000", "_HOSTNAME": "${host}", "SYSLOG_IDENTIFIER": "k3s",
               "_CMDLINE": "${envelope}", "MESSAGE": line})
    };
    let event = |line| json!({"logStreamName": "kube-apiserver-${wrappod}", "timestamp": 1_773_064_927_500_u64, "message": line});
    let loki =
        |line: &str| json!({"labels": {"pod": "${wrappod}", "team": "${envelope}"}, "line": line, "timestamp": TIME});
    vec![
        ("plain", log.to_owned()),
        ("windows", log.replace('\n', "\r\n")),
        ("cri", each(&split)),
        ("docker", each(&|line| json!({"log": format!("{line}\n"), "stream": "stderr", "time": TIME}).to_string())),
        ("journal", each(&|line| format!("Mar  9 14:02:07 ${{host}} k3s[7]: {line}"))),
        ("journal-json", each(&|line| journal(line).to_string())),
        ("prefix", each(&|line| format!("[pod/${{wrappod}}/kube-apiserver] {TIME} {line}"))),
        ("dump", format!("==== START logs for container etcd of pod ${{wrapns}}/${{wrappod}} ====\n{log}")),
        ("cloudwatch", json!({"events": log.lines().map(event).collect::<Vec<_>>()}).to_string()),
        ("loki", each(&|line| loki(line).to_string())),
    ]
}

fn check(values: &BTreeMap<String, String>) {
    let holes = holes();
    let fill = |text: &str| holes.replace_all(text, |hole: &Captures<'_>| values[&hole[1]].clone()).into_owned();
    let scratch = Scratch::new();
    for (name, template) in ["apiserver", "etcd", "audit"].into_iter().zip(TEMPLATES) {
        let log = fill(template);
        for (wrapper, text) in wrapped(&log) {
            scratch.write(&format!("in/{wrapper}/{name}.log"), fill(&text));
        }
        let member = fill("${folder}/pods/${pathns}_${pathpod}_0a1b/etcd/0.log");
        scratch.write(&fill(&format!("in/{name}-${{archive}}.tar.gz")), gzip(tar(&[(&member, log.as_bytes())])));
        scratch.write(&format!("in/{name}.zip"), zip(&[(&fill("${node}/a.log"), log.as_bytes())]));
    }
    scratch.klogq(&["redact", "in", "--to", "out", "--map", "map.jsonl"]).says(0, "in 36 files");

    let output = everything_in(&scratch.path("out")).to_lowercase();
    let map = std::fs::read_to_string(scratch.path("map.jsonl")).unwrap();
    let left: Vec<_> = values
        .iter()
        .filter_map(|(hole, value)| Some((hole, output.lines().find(|line| line.contains(&value.to_lowercase()))?)))
        .collect();
    assert!(left.is_empty(), "{left:#?}");
    let mapped: Vec<_> =
        values.iter().filter(|(hole, value)| hole.starts_with("secret") && map.contains(*value)).collect();
    assert!(mapped.is_empty(), "{mapped:?}");

    let sql = "SELECT format, severity, source_file, ts, count(*) FROM lines GROUP BY ALL ORDER BY ALL";
    assert_eq!(scratch.rows(sql, &["out"]), scratch.rows(sql, &["in"]));
}

/// The logs of a recording as text, by their names.
fn recording(name: &str) -> Vec<(String, String)> {
    let directory = format!("fixtures/incidents/{name}");
    let text = |file: &str| zstd::decode_all(std::fs::File::open(format!("{directory}/{file}")).unwrap()).unwrap();
    let logs = names_in(&directory).into_iter().filter(|file| file.ends_with(".log.zst"));
    logs.map(|file| (file.replace(".zst", ""), String::from_utf8(text(&file)).unwrap())).collect()
}

/// Renames what the recorder named, and adds a word to the end of each message and status that fails.
fn planted(log: &str, words: &[String]) -> String {
    let (names, mut others) = (&words[..RECORDED_NAMES.len()], words[RECORDED_NAMES.len()..].iter().cycle());
    let names = RECORDED_NAMES.iter().zip(names);
    let log = names.fold(log.to_owned(), |log, (old, new)| {
        Regex::new(&format!(r"\b{old}\b")).unwrap().replace_all(&log, new).into_owned()
    });
    let ends = Regex::new(r#"(?m)^[EW]\d{4} .*[a-z]$|"status":"Failure","message":"(?:[^"\\]|\\.)*"#).unwrap();
    ends.replace_all(&log, |text: &Captures<'_>| format!("{} {}", &text[0], others.next().unwrap())).into_owned()
}

fn check_recording(name: &str, words: &[String]) {
    let scratch = Scratch::new();
    for (file, log) in recording(name) {
        scratch.write(&format!("in/{file}"), planted(&log, words));
    }
    assert!(words.iter().any(|word| everything_in(&scratch.path("in")).contains(word)), "{name} has no planted word");
    scratch.klogq(&["redact", "in", "--to", "out"]).ok();
    let output = everything_in(&scratch.path("out"));
    assert_eq!(words.iter().find(|word| output.contains(*word)), None, "{name}");
    let diagnosis = |logs| {
        let report: Value = scratch.klogq(&["report", logs, "--format", "json"]).ok().parse().unwrap();
        let findings = report["findings"].as_array().unwrap().iter();
        json!([report["runs"][0]["verdict"], Vec::from_iter(findings.map(|row| [&row["role"], &row["cause"]]))])
    };
    assert_eq!(diagnosis("out"), diagnosis("in"), "{name}");
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 4, rng_seed: RngSeed::Fixed(7), max_shrink_iters: 0, failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn no_planted_name_or_secret_is_left(values in plantings()) {
        check(&values);
    }

    #[test]
    fn the_verdict_and_the_causes_stay_the_same(
        name in prop::sample::select(names_in("fixtures/incidents")),
        names in prop::collection::vec(NAME, RECORDED_NAMES.len()),
        secrets in prop::collection::vec(SECRET, 8),
    ) {
        check_recording(&name, &[names, secrets].concat());
    }
}
