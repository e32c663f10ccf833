//! The diagnosis: each check against the cases beside it, the recorded incidents, and a user's own checks.

use std::collections::BTreeMap;

use serde_json::Value;

use crate::support::{Scratch, ci_log, corpus, csv, klogq, log_of, names_in, rows, saved};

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

#[test]
fn each_check_passes_its_cases_and_gives_the_same_causes_when_they_are_redacted() {
    let scratch = Scratch::new();
    let passed = scratch.klogq(&["checks", "--test", "--to", "cases"]).ok();
    assert!(passed.lines().count() == 1 && passed.ends_with(" cases passed\n"), "{passed}");
    scratch.klogq(&["redact", "cases", "--to", "redacted"]).ok();
    let causes = |input: &str| {
        let mut causes = scratch.rows(
            "SELECT string_agg(role || ' ' || cause, ' ' ORDER BY rank) FROM findings GROUP BY run",
            &[input, "--year", "2026"],
        );
        causes.sort();
        causes
    };
    assert_eq!(causes("redacted"), causes("cases"));
}

#[test]
fn each_check_has_a_whole_log_and_a_look_alike() {
    for path in glob::glob("queries/*/*.sql").unwrap().map(Result::unwrap) {
        let cases = format!("\n{}", std::fs::read_to_string(path.with_extension("test")).unwrap());
        let (absent, present): (Vec<_>, Vec<_>) =
            cases.split("\n== ").skip(1).partition(|case| case.starts_with("absent:"));
        let is_whole = |case: &&str| case.contains("\n--- healthy\n") || case.contains("Version: v1.");
        assert!(!absent.is_empty() && present.iter().any(is_whole), "{}", path.display());
    }
}

#[test]
fn a_users_cases_are_run_and_a_failure_says_what_was_found() {
    let scratch = Scratch::new();
    scratch.write(
        "mine/late-van.sql",
        format!("{LATE_VAN}SELECT *, regexp_extract(text, 'id=(.*)', 1) AS culprit FROM matches"),
    );
    let case = |head| {
        format!("== {head}\r\n--- healthy\r\n--- apiserver.log\r\nE0309 {{time}} 1 a.go:1] van is late id=v7\r\n")
    };
    scratch.write("mine/late-van.test", case("cause: late\r\nculprit: v7"));
    assert_eq!(scratch.klogq(&["checks", "--test", "mine"]).ok(), "1 of 1 case passed\n");
    scratch.write("mine/late-van.test", case("absent: on time"));
    let run = scratch.klogq(&["checks", "--test", "mine"]);
    let wanted = "FAILED mine/late-van.test, absent: on time\n  case-1 gave cause late-van (v7)\n0 of 1 case passed\n";
    assert_eq!((run.status, &*run.out), (1, wanted));
    scratch.write("mine/late-van.test", "== cause: late\n--- ../apiserver.log\nx\n");
    scratch
        .klogq(&["checks", "--test", "mine"])
        .says(1, "mine/late-van.test, cause: late: `--- ../apiserver.log` is not");
}

#[test]
fn a_check_can_be_listed_printed_and_skipped() {
    assert!(klogq(&["checks"]).ok().contains("The Service range has no free address."));
    assert_eq!(klogq(&["checks", "disk-full"]).ok(), std::fs::read_to_string("queries/checks/disk-full.sql").unwrap());
    let first = |skipped: &str| {
        let sql = "SELECT role, cause FROM findings WHERE rank = 1";
        csv(&["query", sql, "fixtures/incidents/etcd-nospace-1.34", "--year", "2026", "--skip-check", skipped])
    };
    assert_eq!(first("disk-full"), ["cause,etcd-no-space"]);
    assert!(first("etcd-no-space") != first("disk-full") && first("all") == ["cause,new-error"]);
    klogq(&["report", "fixtures/incidents/etcd-nospace-1.34", "--skip-check", "etcd"]).says(2, "no check `etcd`");
}

/// An API server's log in which each of `errors` is logged 12 times, from its minute on.
fn log_with(errors: &[(u32, &str)]) -> String {
    let line = |minute, second, text: &str| format!("E0309 10:{minute:02}:{second:02}.000000 1 a.go:1] {text}\n");
    let errors = errors.iter().flat_map(|(minute, text)| (0..12).map(|round| line(*minute, 2 * round, text)));
    let lines = [line(0, 0, "Version: v1.30.4"), line(0, 1, "Serving securely on [::]:6443")].into_iter().chain(errors);
    lines.chain([line(59, 0, "all is well")]).collect()
}

const TIMED_OUT: &str = "apiserver received an error that is not an metav1.Status: etcdserver: request timed out";
const EXPIRED: &str = "Unable to authenticate the request: [invalid bearer token, service account token has expired]";

#[test]
fn separate_troubles_are_separate_incidents_and_a_chain_is_one() {
    let scratch = Scratch::new();
    let errors = [(10, EXPIRED), (30, "watch chan error: etcdserver: no leader"), (30, TIMED_OUT), (50, EXPIRED)];
    scratch.write("apiserver.log", log_with(&errors));
    assert_eq!(
        scratch.rows("SELECT incident, role, cause FROM findings ORDER BY incident, rank", &["apiserver.log"]),
        ["1,cause,token-invalid", "2,cause,etcd-no-leader", "2,effect,etcd-slow", "3,cause,token-invalid"]
    );
    let why = scratch.klogq(&["report", "apiserver.log", "--why", "-f", "markdown"]).ok();
    assert!(
        why.contains("etcd-no-leader held at that time") && why.contains("says more about the same records"),
        "{why}"
    );
}

#[test]
fn the_sick_server_is_named_and_the_others_are_well_only_if_their_logs_show_it() {
    let scratch = Scratch::new();
    scratch.write("logs/apiserver-elm.log", log_with(&[]));
    scratch.write("logs/apiserver-fir.log", log_with(&[(10, EXPIRED)]).replace(" 1 a.go", " 2 a.go"));
    let ends_early = log_with(&[]).replace("10:59", "10:05");
    scratch.write("logs/apiserver-oak.log", ends_early.replace(" 1 a.go", " 3 a.go"));
    let rows =
        scratch.rows("SELECT instance, summary LIKE '%This was on fir, while elm was well.' FROM findings", &["logs"]);
    assert_eq!(rows, ["fir,true"]);
}

#[test]
fn a_server_that_refuses_requests_is_not_well_and_no_other_servers_restart_explains_it() {
    let scratch = Scratch::new();
    let requests = |host: &str, status: u32| {
        format!(
            "--- audit-{host}.log repeat 120 every 1000 ms\n@request {host} get /api/v1/nodes/{host} 200 2\n\
                 --- audit-{host}.log repeat 24 every 1000 ms at 60 s\n@request {host} list /api/v1/pods {status} 2\n"
        )
    };
    let restart = "--- apiserver-fir.log at -600 s\nI0309 {time} 1 server.go:150] Version: v1.30.4\n\
                   I0309 {time} 1 secure_serving.go:213] Serving securely on [::]:6443\n\
                   --- apiserver-elm.log repeat 2 every 720000 ms at -600 s\nI0309 {time} 2 cacher.go:460] initialized\n\
                   --- apiserver-fir.log at 40 s\nI0309 {time} 3 server.go:150] Version: v1.30.4\n\
                   I0309 {time} 3 secure_serving.go:213] Serving securely on [::]:6443\n";
    let case = |logs: &[&str]| format!("== absent: any\n{}", logs.concat());
    let cases = [
        case(&[&requests("elm", 500), &requests("fir", 200), restart]),
        case(&[&requests("elm", 410), &requests("fir", 401), &requests("oak", 200)]),
    ];
    scratch.write("mine/late-van.sql", format!("{LATE_VAN}SELECT *, 'v7' AS culprit FROM matches"));
    scratch.write("mine/late-van.test", cases.concat());
    scratch.klogq(&["checks", "--test", "mine", "--to", "cases"]).ok();
    let sql = "SELECT cause, instance, explained_by FROM findings ORDER BY rank";
    assert_eq!(scratch.rows(sql, &["cases/case-1"]), ["unusual-requests,elm,", "apiserver-crash,fir,"]);
    let sql = "SELECT summary LIKE '%This was on fir, while oak was well.' FROM findings";
    assert_eq!(scratch.rows(sql, &["cases/case-2"]), ["true"]);
}

#[test]
fn advice_asks_only_for_a_log_that_is_missing() {
    let scratch = Scratch::new();
    let asks =
        || scratch.rows("SELECT advice LIKE '%logs would tell%' FROM findings WHERE cause = 'etcd-slow'", &["logs"]);
    scratch.write("logs/apiserver.log", log_with(&[(10, TIMED_OUT)]));
    assert_eq!(asks(), ["true"]);
    let line =
        r#"{"level":"info","ts":"2026-03-09T10:05:00.000Z","caller":"mvcc/index.go:214","msg":"compact tree index"}"#;
    scratch.write("logs/etcd.log", line);
    assert_eq!(asks(), ["false"]);
}

#[test]
fn every_step_is_a_table() {
    let names =
        ["sources", "counts", "templates", "phases", "harm", "traffic", "clues", "observations", "links", "verdicts"];
    let counts: Vec<_> =
        names.iter().map(|name| format!("(SELECT count(*) > 0 FROM diagnosis.{name}) AS {name}")).collect();
    let sql = format!("SELECT {}", counts.join(", "));
    assert_eq!(csv(&["query", &sql, "fixtures/incidents/apf-flood-1.32"]), [["true"; 10].join(",")]);
    // The ground truth has 6,597 replies of 429.
    let refused = "SELECT sum(requests) FROM diagnosis.counts WHERE status = 429 AND phase <> 'startup'";
    assert_eq!(csv(&["query", refused, "fixtures/incidents/apf-flood-1.32"]), ["6597"]);
}

#[test]
fn every_minute_of_a_long_request_log_is_counted() {
    let scratch = Scratch::new();
    let request = |minute| {
        format!(
            "I0309 14:{minute:02}:07.000000 1 httplog.go:1] \"HTTP\" verb=\"GET\" URI=\"/api/v1/nodes/elm\" latency=\"2ms\" \
             userAgent=\"van/v1\" audit-ID=\"a{minute}\" resp=200\n"
        )
    };
    scratch.write("apiserver.log", (0..20).map(request).collect::<String>());
    assert_eq!(scratch.rows("SELECT sum(requests) FROM diagnosis.counts", &["apiserver.log"]), ["20"]);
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
    // What macOS, an editor or a draft leaves beside a check is no check.
    for other in ["checks/._late-van.sql", "checks/.#late-van.sql", "checks/drafts.sql/notes.txt"] {
        scratch.write(other, "\0\x05\x16\x07");
    }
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
    let round = |second: u32| {
        format!(
            "E0309 10:00:{second:02}.000000 1 status.go:71] etcdserver: request timed out\n\
             E0309 10:00:{second:02}.000000 1 reflector.go:138] Failed to watch *v1.Pod: Timeout: Too large resource version: 9120\n"
        )
    };
    scratch.write("paste/input.log", (0..18).step_by(3).map(round).collect::<String>());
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

#[test]
fn a_finding_counts_the_clients_of_all_its_stalls() {
    let request = |user: usize, start: usize, seconds: usize| {
        let [arrived, ended] = [start, start + seconds].map(|second| format!("2024-03-09T10:00:{second:02}.000000Z"));
        let event = serde_json::json!({
            "kind": "Event", "apiVersion": "audit.k8s.io/v1", "auditID": format!("{user}-{start}"), "stage": "ResponseComplete",
            "requestURI": "/api/v1/nodes/yard", "verb": "get", "user": { "username": format!("porter-{user}") },
            "objectRef": { "resource": "nodes", "name": "yard" }, "responseStatus": { "code": 200 },
            "requestReceivedTimestamp": arrived, "stageTimestamp": ended,
        });
        format!("{event}\n")
    };
    // Six clients wait in one stall, and six others in the next.
    let stalled = (0..12).map(|user| request(user, 20 + 10 * (user / 6), 4));
    let log: String = (0..20).map(|second| request(0, second, 0)).chain(stalled).chain([request(0, 59, 0)]).collect();
    let scratch = Scratch::new();
    let log = scratch.write("audit.log", log);
    assert_eq!(rows("SELECT slow_requests, clients FROM findings WHERE rank = 1", &log), ["12,12"]);
    assert_eq!(rows("SELECT count(DISTINCT client) FROM diagnosis.victims WHERE rank = 1", &log), ["12"]);
}
