//! `klogq redact`: that the redacted logs tell the same story, and what the command does with its files.

use std::collections::HashMap;
use std::fs;
use std::os::unix::fs::PermissionsExt;

use regex::{Captures, Regex};
use serde_json::Value;

use crate::diagnosis::text;
use crate::support::{HEADER, LOG, Scratch, corpus, csv, klogq, log_of, names_in};

/// For each table and run: the rows, and sums that change if any time, duration or join does.
const FIGURES: &str = "
    SELECT 'lines' AS name, run, count(*) AS rows, sum(CAST(ts AS BIGINT) % 1000000007) AS times,
           concat_ws(' ', count(DISTINCT source_file), count(DISTINCT stream), count(DISTINCT component), count(severity)) AS more
    FROM lines GROUP BY run
    UNION ALL
    SELECT 'api_calls', run, count(*), sum(CAST(start_ts AS BIGINT) % 1000000007),
           concat_ws(' ', sum(CAST(duration_ms * 1000 AS BIGINT)), sum(status), count(DISTINCT username), count(DISTINCT url),
                     count(DISTINCT namespace), count(DISTINCT agent), count(DISTINCT client_ip), count(DISTINCT resource))
    FROM api_calls GROUP BY run
    UNION ALL
    SELECT 'traces', run, count(*), sum(CAST(start_ts AS BIGINT) % 1000000007),
           concat_ws(' ', sum(CAST(duration_ms * 1000 AS BIGINT)), sum(CAST(storage_ms * 1000 AS BIGINT)), count(DISTINCT agent))
    FROM traces GROUP BY run
    UNION ALL
    SELECT 'etcd_events', run, count(*), sum(CAST(duration_ms * 1000 AS BIGINT)), concat(count(DISTINCT key)) FROM etcd_events GROUP BY run
    UNION ALL
    SELECT 'webhook_failures', run, count(*), count(dial_ip), concat_ws(' ', count(DISTINCT webhook), count(service), count(DISTINCT reason))
    FROM webhook_failures GROUP BY run
    UNION ALL
    SELECT 'allocations', run, count(*), count(DISTINCT ip), concat(count(DISTINCT service)) FROM allocations GROUP BY run
    UNION ALL
    SELECT 'timeouts', run, count(*), sum(CAST(overrun_ms * 1000 AS BIGINT)), '' FROM timeouts GROUP BY run";

/// The names and the text of all files below `directory`.
pub fn everything_in(directory: &str) -> String {
    let files = glob::glob(&format!("{directory}/**/*")).unwrap().map(Result::unwrap).filter(|path| path.is_file());
    files
        .map(|path| {
            format!("{}\n{}", path.strip_prefix(directory).unwrap().display(), fs::read_to_string(&path).unwrap())
        })
        .collect()
}

/// Puts the real names back into `redacted`, as a user would with the map.
fn with_real_names(redacted: &str, map: &str) -> String {
    let entries: Vec<Value> = fs::read_to_string(map).unwrap().lines().map(|line| line.parse().unwrap()).collect();
    let names: HashMap<_, _> = entries.iter().map(|entry| (text(&entry["stand_in"]), text(&entry["name"]))).collect();
    let kinds = "api-group|webhook|namespace|node|user|group|service-account|service|agent|resource|host|cloud|object|label|word";
    let stand_in = Regex::new(&format!(
        r"(?:{kinds})-x*\d+(?:\.example|-kms)?|email-\d+@redacted\.example|Kind\d+|240(?:\.\d+){{3}}"
    ));
    let real = |found: &Captures<'_>| names.get(&found[0]).map_or(found[0].to_owned(), |name| (*name).to_owned());
    stand_in.unwrap().replace_all(redacted, real).into_owned()
}

/// The figures of `FIGURES`, without the names of the runs.
fn figures(inputs: &[&str]) -> Vec<String> {
    csv(&[&["query", &format!("SELECT name, rows, times, more FROM ({FIGURES}) ORDER BY ALL")], inputs].concat())
}

/// Each run's verdict and findings, with the run's name cut to its last part.
fn story(inputs: &[&str]) -> String {
    let report: Value = klogq(&[&["report", "--format", "json"], inputs].concat()).ok().parse().unwrap();
    let mut lines = Vec::new();
    for row in ["runs", "findings"].iter().flat_map(|key| report[key].as_array().unwrap()) {
        let run = text(&row["run"]).rsplit('/').next().unwrap();
        // This directory has only a README, which is not copied.
        if run == "recorded" {
            continue;
        }
        let columns =
            "verdict rank role cause start_ts end_ts failed_requests slow_requests clients explained_by basis";
        let cells: Vec<_> = columns.split(' ').map(|column| row[column].to_string()).collect();
        // A log is the culprit of some causes, and the redacted one is not compressed.
        lines.push(format!("{run} {} {}\n", cells.join(" "), text(&row["culprit"]).trim_end_matches(".zst")));
    }
    lines.concat()
}

fn sorted(text: &str) -> Vec<&str> {
    let mut lines: Vec<_> = text.lines().collect();
    lines.sort_unstable();
    lines
}

#[test]
fn every_recording_tells_the_same_story_when_redacted() {
    let scratch = Scratch::new();
    let (out, map) = (scratch.path("out"), scratch.path("map.jsonl"));
    let inputs = ["fixtures/incidents", "fixtures/recorded"];
    klogq(&[&["redact", "--to", &out, "--map", &map], &inputs[..]].concat()).ok();

    assert_eq!(figures(&[&out]), figures(&inputs));
    let (original, redacted) = (story(&inputs), story(&[&out]));
    for name in ["system:serviceaccount:ingress-nginx:", "127.0.1.13"] {
        assert!(original.contains(name) && !redacted.contains(name), "{name}");
    }
    let restored = with_real_names(&redacted, &map);
    let (original, restored) = (sorted(&original), sorted(&restored));
    let differences: Vec<_> = original.iter().zip(&restored).filter(|(left, right)| left != right).collect();
    assert!(differences.is_empty() && original.len() == restored.len(), "{differences:#?}");
}

/// Redacts `inputs`, and checks that each stream keeps its component, records and times.
fn assert_same_streams(inputs: &[&str]) {
    let scratch = Scratch::new();
    let out = scratch.path("out");
    klogq(&[&["redact", "--to", &out], inputs].concat()).ok();
    let sql = "SELECT CASE WHEN component ~ '^(kube-(apiserver|controller-manager|scheduler)|etcd|kubelet)$' THEN component END,
                      count(*), count(DISTINCT run), count(DISTINCT stream), min(ts), max(ts), sum(CAST(ts AS BIGINT) % 1000000007)
               FROM lines WHERE format <> 'text' GROUP BY ALL ORDER BY ALL";
    assert_eq!(csv(&["query", sql, &out]), csv(&[&["query", sql], inputs].concat()));
}

#[test]
fn wrapped_logs_keep_their_streams_and_times() {
    assert_same_streams(&["fixtures/wrappers"]);
}

#[test]
#[cfg_attr(not(corpus), ignore = "needs KLOGQ_CORPUS")]
fn published_logs_and_exports_keep_their_streams_and_times() {
    assert_same_streams(&[&corpus("public"), &corpus("ci-1.28"), &corpus("exports")]);
}

/// The messages of a log after it was redacted.
fn redacted(messages: &[&str], options: &[&str]) -> Vec<String> {
    let scratch = Scratch::new();
    scratch.write("a.log", log_of(messages));
    scratch.klogq(&[&["redact", "a.log", "--to", "out"], options].concat()).ok();
    let log = fs::read_to_string(scratch.path("out/a.log")).unwrap();
    log.lines().map(|line| line.trim_start_matches(HEADER).trim_start().to_owned()).collect()
}

#[test]
fn fixed_text_stays_where_a_namespace_has_its_name() {
    let messages = [
        r#""HTTP" verb="GET" URI="/api/v1/namespaces/error/pods/etcd-globex" resp=200"#,
        r#""HTTP" verb="GET" URI="/api/v1/namespaces/etcd/configmaps/kube-root-ca.crt" resp=200"#,
        r#""Check failed" name="etcd" err="error getting data from etcd" pod="error/web" user="system:kube-scheduler""#,
        "Post https://hook.error.svc:443/: no pods in namespace etcd, or in namespace kube-system",
    ];
    let expected = [
        r#""HTTP" verb="GET" URI="/api/v1/namespaces/namespace-1/pods/etcd-object-1" resp=200"#,
        r#""HTTP" verb="GET" URI="/api/v1/namespaces/namespace-2/configmaps/kube-root-ca.crt" resp=200"#,
        r#""Check failed" name="etcd" err="error getting data from etcd" pod="namespace-1/object-2" user="system:kube-scheduler""#,
        "Post https://service-1.namespace-1.svc:443/: no pods in namespace namespace-2, or in namespace kube-system",
    ];
    assert_eq!(redacted(&messages, &[]), expected);
}

#[test]
fn a_word_that_is_not_kubernetes_own_gets_a_stand_in_that_is_not_in_the_map() {
    let scratch = Scratch::new();
    let log = log_of(&["We sent it to Initech, then to Initech and to 4815162342 after 1.5s"]);
    scratch.write("a.log", &log);
    scratch.klogq(&["redact", "a.log", "--to", "first", "--map", "map"]).says(0, "replaced: 2 other words");
    let written = |name| fs::read_to_string(scratch.path(name)).unwrap();
    assert_eq!(written("first/a.log"), log_of(&["We sent it to text-1, then to text-1 and to text-2 after 1.5s"]));
    assert!(!written("map").contains("Initech") && !written("map").contains("4815162342"));
    // The map cannot say which words these were, so their numbers are not used again.
    scratch.klogq(&["redact", "a.log", "--to", "second", "--map", "map"]).ok();
    assert_eq!(written("second/a.log"), log_of(&["We sent it to text-3, then to text-3 and to text-4 after 1.5s"]));
}

#[test]
fn a_name_that_is_one_of_kubernetes_own_words_needs_also() {
    let messages = ["We sent it to Leader and to leaderelection"];
    assert_eq!(redacted(&messages, &[]), messages);
    assert_eq!(redacted(&messages, &["--also", "leader"]), ["We sent it to word-1 and to word-1election"]);
}

#[test]
fn two_webhooks_that_fail_together_are_both_named() {
    let scratch = Scratch::new();
    let failure = |name: &str| {
        format!("Failed calling webhook, failing closed {name}: failed calling webhook \"{name}\": connection refused")
    };
    let (first, second) = (failure("a.globex.com"), failure("b.initech.com"));
    scratch.write("a.log", log_of(&[&*first, &*second].repeat(5)));
    scratch.klogq(&["redact", "a.log", "--to", "out"]).ok();
    let culprits = scratch.rows("SELECT culprit FROM findings WHERE cause = 'webhook-down' ORDER BY 1", &["out"]);
    assert_eq!(culprits, ["webhook-1.example and webhook-2.example"]);
}

#[test]
fn the_summary_counts_by_kind_and_says_what_is_left() {
    let scratch = Scratch::new();
    scratch.write("in/a.log", format!("what is this\n{}", log_of(&[r#""Seen" pod="globex/web" token="abc123xyz""#])));
    scratch.write("in/notes.md", "# Notes\n");
    let run = scratch.klogq(&["redact", "in", "--to", "out"]);
    run.says(0, "wrote 2 records in 1 file to out").says(0, "replaced: 1 namespace, 1 object\n");
    run.says(0, "removed: 1 secret,").says(0, "left out: 1 line or field not understood, and 1 file");
    run.says(0, "Only Kubernetes' own words are left").says(0, "klogq run templates out");
    assert_eq!(names_in(scratch.path("out")), ["a.log"]);
}

#[test]
fn the_map_is_private_and_gives_later_logs_the_same_stand_ins() {
    let scratch = Scratch::new();
    scratch.write("a.log", log_of(&[r#""Seen" namespace="globex""#]));
    scratch.write("b.log", log_of(&[r#""Seen" namespace="initech""#, "globex is gone"]));
    scratch.klogq(&["redact", "a.log", "--to", "first", "--map", "map"]).says(0, "do not share it");
    scratch.klogq(&["redact", "b.log", "--to", "second", "--map", "map"]).ok();
    let expected = log_of(&[r#""Seen" namespace="namespace-2""#, "namespace-1 is gone"]);
    assert_eq!(fs::read_to_string(scratch.path("second/b.log")).unwrap(), expected);
    assert_eq!(fs::metadata(scratch.path("map")).unwrap().permissions().mode() & 0o777, 0o600);
    assert_eq!(with_real_names("namespace-1 namespace-2", &scratch.path("map")), "globex initech");
}

#[test]
fn a_refusal_writes_nothing_and_changes_no_input() {
    let scratch = Scratch::new();
    let log = log_of(&["hello"]);
    scratch.write("in/a.log", &log);
    scratch.write("notes.txt", "not a map\n");
    std::os::unix::fs::symlink(".", scratch.path("here")).unwrap();
    let redact = |options: &[&str]| scratch.klogq(&[&["redact", "in/a.log"], options].concat());
    redact(&["--to", "in"]).says(1, "in: not written, since it is not empty");
    redact(&["--to", "out", "--map", "here/out/map"]).says(2, "must not be inside --to");
    redact(&["--to", "out", "--map", "in/a.log"]).says(1, "since it is the input");
    redact(&["--to", "out", "--map", "notes.txt"]).says(1, "notes.txt:1: not a line of a map");
    redact(&["--to", "out", "--also", "a"]).says(2, "at least 3 letters");
    redact(&["--to", "out", "--since", "2200-01-01"]).says(1, "no record to redact");
    klogq(&["redact", "fixtures/export-v1", LOG, "--to", &scratch.path("out")]).says(2, "an export cannot be redacted");
    assert_eq!(names_in(scratch.root()), ["here", "in", "notes.txt"]);
    assert_eq!(fs::read_to_string(scratch.path("in/a.log")).unwrap(), log);
}

#[test]
fn a_name_that_is_still_in_the_output_fails_the_redaction() {
    let scratch = Scratch::new();
    // The word is in the wrapper that klogq itself writes, where nothing replaces it.
    scratch.write("a.log", format!("2026-03-09T14:02:07Z stderr F {HEADER} hello\n"));
    scratch.klogq(&["redact", "a.log", "--to", "out", "--also", "stderr"]).says(1, "is still in the redacted log");
    assert_eq!(names_in(scratch.root()), ["a.log"]);
}
