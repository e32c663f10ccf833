//! The diagnosis: each check against the cases beside it, the recorded incidents, and a user's own checks.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use serde_json::Value;

use crate::support::{Scratch, ci_log, corpus, csv, klogq, log_of, names_in, saved};

/// The findings of `inputs`, by the last part of their run's name.
pub fn findings_by_run(inputs: &[&str]) -> BTreeMap<String, Vec<Value>> {
    let query = ["query", "SELECT * FROM findings ORDER BY run, rank", "--format", "json", "--year", "2026"];
    let rows: Vec<Value> = serde_json::from_str(&klogq(&[&query, inputs].concat()).ok()).unwrap();
    let mut by_run = BTreeMap::<_, Vec<_>>::new();
    for row in rows {
        by_run
            .entry(text(&row["run"]).trim_end_matches("/input.log").rsplit('/').next().unwrap().to_owned())
            .or_default()
            .push(row);
    }
    by_run
}

pub fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

pub fn describe(findings: &[Value]) -> Vec<String> {
    findings
        .iter()
        .map(|row| format!("{} {} ({})", text(&row["role"]), text(&row["cause"]), text(&row["culprit"])))
        .collect()
}

/// One case of a `.test` file, whose format is described in docs/diagnosis.md.
struct Case {
    check: String,
    title: String,
    culprit: String,
    logs: Vec<(String, String)>,
}

impl Case {
    fn all_in(path: &Path) -> Vec<Self> {
        let source = std::fs::read_to_string(path).unwrap_or_else(|error| panic!("{}: {error}", path.display()));
        let parse = |case: &str| {
            let mut sections = case.split("\n--- ");
            let head = sections.next().unwrap();
            let (title, culprit) = head.split_once("\nculprit: ").unwrap_or((head, ""));
            Self {
                check: path.file_stem().unwrap().to_str().unwrap().to_owned(),
                title: title.to_owned(),
                culprit: culprit.to_owned(),
                logs: sections.map(expand).collect(),
            }
        };
        format!("\n{source}").split("\n== ").skip(1).map(parse).collect()
    }

    fn is_met_by(&self, findings: &[Value]) -> bool {
        let is_it = |row: &Value, role| row["cause"] == *self.check && row["role"] == role;
        match self.title.split_once(':').unwrap().0 {
            "absent" => !findings.iter().any(|row| is_it(row, "cause")),
            role => {
                findings.first().is_some_and(|row| is_it(row, role) && text(&row["culprit"]).contains(&self.culprit))
                    && findings[1..].iter().all(|row| row["role"] != "cause")
            }
        }
    }
}

/// The name and the text of a log, from a section that starts with `NAME [repeat COUNT every STEP ms]`.
fn expand(section: &str) -> (String, String) {
    let (head, lines) = section.split_once('\n').unwrap();
    let words: Vec<_> = head.split(' ').collect();
    let number = |index: usize| words.get(index).map_or(1, |word| word.parse::<i64>().unwrap());
    let round = |n: i64| {
        let time = chrono::NaiveTime::from_hms_opt(10, 0, 0).unwrap() + chrono::TimeDelta::milliseconds(n * number(4));
        format!("{}\n", lines.trim_end())
            .replace("{time}", &time.format("%T%.6f").to_string())
            .replace("{n}", &n.to_string())
    };
    (words[0].to_owned(), (0..number(2)).map(round).collect())
}

fn check_files() -> Vec<PathBuf> {
    ["checks", "effects"]
        .iter()
        .flat_map(|directory| glob::glob(&format!("queries/{directory}/*.sql")).unwrap())
        .map(Result::unwrap)
        .collect()
}

/// Every case, and a directory that has the logs of each under its number.
fn written_cases() -> (Vec<Case>, Scratch) {
    let cases: Vec<_> = check_files().iter().flat_map(|check| Case::all_in(&check.with_extension("test"))).collect();
    let scratch = Scratch::new();
    for (number, case) in cases.iter().enumerate() {
        case.logs.iter().for_each(|(name, log)| drop(scratch.write(&format!("{number}/{name}"), log)));
    }
    (cases, scratch)
}

#[test]
fn the_case_of_each_check_gives_the_same_causes_when_redacted() {
    let ((cases, logs), out) = (written_cases(), Scratch::new());
    klogq(&["redact", logs.root(), "--to", &out.path("all")]).ok();
    let causes = |input: &str| -> BTreeMap<_, Vec<_>> {
        let ids =
            |rows: Vec<Value>| rows.iter().map(|row| [&row["role"], &row["cause"]].map(Value::to_string)).collect();
        findings_by_run(&[input]).into_iter().map(|(run, rows)| (run, ids(rows))).collect()
    };
    let (original, redacted) = (causes(logs.root()), causes(&out.path("all")));
    let changed = original.iter().filter(|(run, causes)| redacted.get(*run) != Some(causes));
    let changed: Vec<_> =
        changed.map(|(run, _)| &cases[run.parse::<usize>().unwrap()]).map(|case| [&case.check, &case.title]).collect();
    assert!(changed.is_empty() && original.len() == redacted.len(), "{changed:?}");
}

#[test]
fn each_check_passes_the_cases_beside_it() {
    let (cases, scratch) = written_cases();
    let mut by_run = findings_by_run(&[scratch.root()]);
    let failure = |(number, case): (usize, &Case)| {
        let findings = by_run.remove(&number.to_string()).unwrap_or_default();
        (!case.is_met_by(&findings)).then(|| format!("{}, {}: {:?}", case.check, case.title, describe(&findings)))
    };
    let failures: Vec<_> = cases.iter().enumerate().filter_map(failure).collect();
    assert!(failures.is_empty(), "{}", failures.join("\n"));
}

const LATE_VAN: &str =
    "-- The van {culprit} is late.\n-- @advice Ring the driver.\n-- @impact degraded\n-- @text van is late\n";

#[test]
fn a_users_check_is_ranked_with_the_others() {
    let scratch = Scratch::new();
    scratch.write(
        "checks/late-van.sql",
        format!("{LATE_VAN}SELECT *, regexp_extract(text, 'id=(.*)', 1) AS culprit FROM matches"),
    );
    scratch.write("apiserver.log", log_of(&["van is late id=v7", "van is on time id=v8"]));
    let sql = "SELECT rank, role, cause, summary, advice FROM findings";
    assert_eq!(
        scratch.rows(sql, &["apiserver.log", "--checks", "checks"]),
        ["1,cause,late-van,The van v7 is late.,Ring the driver."]
    );
}

#[test]
fn a_broken_check_is_an_error_that_names_its_file() {
    let whole_row = "SELECT *, 'v7' AS culprit FROM matches";
    for (check, problem) in [
        (format!("{LATE_VAN}SELECT nothing FROM matches"), "nothing"),
        (format!("{LATE_VAN}SELECT run FROM matches"), "no column `start_ts`"),
        (format!("{LATE_VAN}DROP TABLE lines"), "exactly one query"),
        (format!("{LATE_VAN}-- @impact grave\n{whole_row}"), "@impact must be"),
        (format!("{LATE_VAN}-- @explains etcd-sloww\n{whole_row}"), "`etcd-sloww`"),
        (whole_row.to_owned(), "first line must be a comment"),
    ] {
        let scratch = Scratch::new();
        scratch.write("checks/late-van.sql", check);
        scratch.write("apiserver.log", log_of(&["all is well"]));
        let run = scratch.klogq(&["query", "FROM findings", "apiserver.log", "--checks", "checks"]);
        run.says(1, "checks/late-van.sql").says(1, problem);
    }
}

#[test]
fn a_verdict_is_ok_only_where_harm_would_have_shown() {
    let scratch = Scratch::new();
    let failure = r#""HTTP" verb="POST" URI="/api/v1/pods" latency="2ms" userAgent="van/v1" audit-ID="a" srcIP="192.0.2.7:1" resp=500"#;
    scratch.write("failing/apiserver.log", log_of(&[&["Version: v1.29.4"], &[failure; 1200][..]].concat()));
    scratch.write("no-traces/apiserver.log", log_of(&["Version: v1.32.3"]));
    scratch.write("quiet/apiserver.log", log_of(&["Version: v1.29.4"]));
    scratch.write("unread/apiserver.log", format!("a\nb\nc\n{}", log_of(&["Version: v1.29.4"])));
    let rows = scratch.klogq(&["run", "verdicts", "failing", "no-traces", "quiet", "unread", "-f", "json"]).ok();
    let rows: Vec<Value> = serde_json::from_str(&rows).unwrap();
    let verdicts: Vec<_> = rows.iter().map(|row| format!("{} {}", text(&row["run"]), text(&row["verdict"]))).collect();
    assert_eq!(verdicts, ["failing FAILING", "no-traces UNKNOWN", "unread UNKNOWN", "quiet OK"]);
    assert_eq!(rows[0]["summary"], "1,200 requests failed, from 1 client");
}

#[test]
fn a_fault_of_the_whole_cluster_does_not_blame_what_it_hurt() {
    let scratch = Scratch::new();
    let lines = "E0309 {time} 1 status.go:71] etcdserver: request timed out\n\
                 E0309 {time} 1 reflector.go:138] Failed to watch *v1.Pod: Timeout: Too large resource version: 9120";
    scratch.write("paste/input.log", expand(&format!("input.log repeat 6 every 3000 ms\n{lines}")).1);
    let findings = findings_by_run(&[&scratch.path("paste/input.log")]).remove("paste").unwrap();
    assert_eq!(describe(&findings), ["cause etcd-slow ()", "effect watch-cache-behind (*v1.Pod)"]);
}

#[test]
fn an_export_gives_the_findings_of_its_logs() {
    let (scratch, logs) = (Scratch::new(), "fixtures/incidents/etcd-leader-lost-1.29");
    klogq(&["export", logs, "--to", &scratch.path("tables"), "--year", "2026"]).ok();
    // With a time window, the stored findings are not used.
    let recomputed = findings_by_run(&[&scratch.path("tables"), "--since", "2001-01-01"]);
    assert_eq!(recomputed, findings_by_run(&[logs]));
}

#[test]
fn errors_are_grouped_by_their_innermost_error() {
    let scratch = Scratch::new();
    let line = |error| {
        format!(
            "E0309 14:02:07.000000 1 a.go:1] \"Failed to update lease\" err=\"rpc error: {}: {error}\"\n",
            "x ".repeat(150)
        )
    };
    scratch.write(
        "a.log",
        ["context canceled", "mvcc: database space exceeded", "mvcc: database space exceeded"].map(line).concat(),
    );
    let sql = "SELECT records, innermost_error, starts_with(example, innermost_error) FROM answer";
    assert_eq!(
        saved(&["errors-by-template", &scratch.path("a.log")], sql),
        ["2,database space exceeded,true", "1,context canceled,true"]
    );
}

#[test]
#[cfg_attr(not(corpus), ignore)]
fn each_published_excerpt_gets_its_cause() {
    let by_run = findings_by_run(&[&corpus("excerpts/*/input.log")]);
    for name in names_in(corpus("excerpts")) {
        let truth: Value =
            serde_json::from_slice(&std::fs::read(corpus(&format!("excerpts/{name}/truth.json"))).unwrap()).unwrap();
        let first = &by_run[&name][0];
        assert!(
            first["role"] == "cause" && truth["causes"].as_array().unwrap().contains(&first["cause"]),
            "{name}: {first}"
        );
    }
}

#[test]
#[cfg_attr(not(corpus), ignore)]
fn the_stalls_of_the_ci_logs_are_put_down_to_etcd() {
    let causes = [0, 1, 2, 3, 4].map(|number| {
        csv(&[
            "query",
            "SELECT cause, impact FROM findings WHERE role <> 'note' AND explained_by IS NULL",
            &ci_log(number),
        ])
        .join(" ")
    });
    assert_eq!(causes, ["etcd-slow,degraded", "etcd-slow,failing", "", "etcd-slow,degraded", ""]);
}
