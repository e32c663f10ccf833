//! Random names and secrets are planted in the logs of `fixtures/redact`, in every wrapper, and none
//! may be left in the redacted logs or in the names of their files.

use std::collections::{BTreeMap, BTreeSet};

use proptest::prelude::*;
use regex::{Captures, Regex};
use serde_json::json;

use crate::redact::everything_in;
use crate::support::{Scratch, gzip, tar, zip};

const TEMPLATES: [&str; 3] = [
    include_str!("../../fixtures/redact/apiserver.log"),
    include_str!("../../fixtures/redact/etcd.log"),
    include_str!("../../fixtures/redact/audit.log"),
];
/// The holes in the wrappers and in the paths.
const AROUND: &str = "${host} ${wrappod} ${wrapns} ${pathns} ${pathpod} ${archive} ${folder} ${envelope}";
const TIME: &str = "2026-03-09T14:02:07.5Z";

fn holes() -> Regex {
    Regex::new(r"\$\{(\w+)\}").unwrap()
}

fn value_for(hole: &str) -> BoxedStrategy<String> {
    let pattern = match hole.trim_end_matches(char::is_numeric) {
        "secret" => "[G-Z][g-z][0-9][A-Za-z0-9]{9,20}",
        "ip" => "(10|52|172)\\.1[0-9]{2}\\.[1-9][0-9]\\.1[0-9]{2}",
        "ipv" => "2a0[0-9]:[1-9][0-9a-f]{3}::[1-9][0-9a-f]{2}",
        "dashed" => "10-1[0-9]{2}-[1-9][0-9]-1[0-9]{2}",
        "mac" => "5e(:[0-9][0-9a-f]){5}",
        "awsaccount" => "[1-9][0-9]{11}",
        "uuid" => "[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}",
        _ => "[qxz][aeiou][g-z]{4}[a-z0-9]{1,5}[g-z][kqxz]",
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

proptest! {
    #![proptest_config(ProptestConfig { cases: 4, max_shrink_iters: 0, failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn no_planted_name_or_secret_is_left(values in plantings()) {
        check(&values);
    }
}
