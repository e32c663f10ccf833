//! `report` and `diff`.

use serde_json::Value;

use crate::support::{LOG, RECORDING, Run, Scratch, ci_log, corpus, klogq, log_of, names_in};

fn findings(arguments: &[&str]) -> Value {
    serde_json::from_str(&klogq(&[&["report", "-f", "json"], arguments].concat()).ok()).unwrap()
}

#[track_caller]
fn assert_has(text: &str, parts: &[&str]) {
    let text = text.split_whitespace().collect::<Vec<_>>().join(" ");
    assert!(parts.iter().all(|part| text.contains(part)), "{parts:?} in {text}");
}

#[test]
#[cfg_attr(not(corpus), ignore = "needs KLOGQ_CORPUS")]
fn the_ci_logs_get_their_verdicts_and_figures() {
    assert_eq!(
        [0, 1, 2, 3, 4].map(|number| findings(&[&ci_log(number)])["verdict"].clone()),
        ["DEGRADED", "FAILING", "OK", "DEGRADED", "OK"]
    );
    let parts = [
        "6 stalls, 6.3s in all (0.8% of the log)",
        "29.5s summed, median 814ms: storage 29.4s",
        "3 00:53:25.491 2674ms 16 14 1828ms",
        "monitoring/kube-prometheus-stack-operator, allocated 170ms earlier",
        "68 records = 32 noise + 36 webhook + 0 unexplained",
        "episode=3",
    ];
    assert_has(&klogq(&["report", &ci_log(3)]).ok(), &parts);
}

#[test]
#[cfg_attr(not(corpus), ignore = "needs KLOGQ_CORPUS")]
fn diff_leads_with_the_timeouts_and_the_stall() {
    let text = klogq(&["diff", &ci_log(4), &ci_log(1)]).ok();
    assert_has(&text.lines().take(14).collect::<Vec<_>>().join("\n"), &["Storage stalled for 6.1s", "Handler timeout"]);
    assert!(!text.contains("Skipping API"));
}

#[test]
#[cfg_attr(not(corpus), ignore = "needs KLOGQ_CORPUS")]
fn every_public_log_gets_a_report() {
    for name in names_in(corpus("public")).iter().filter(|name| !name.ends_with(".tsv")) {
        assert_has(&klogq(&["report", &corpus(&format!("public/{name}"))]).ok(), &["Next: klogq run"]);
    }
}

#[test]
fn a_recordings_report_names_what_was_planted_on_one_screen() {
    for name in names_in("fixtures/recorded").iter().filter(|name| name.starts_with('v')) {
        let text = klogq(&["report", &format!("fixtures/recorded/{name}")]).ok();
        assert!(text.lines().count() <= 50 && text.lines().all(|line| line.chars().count() <= 100), "{text}");
        let stalls = if name.contains("1.31") { "cannot show slow requests" } else { "2 stalls" };
        assert_has(&text, &["FAILING", "4 webhook calls failed closed", "fail-closed.webhook", stalls]);
    }
    assert_has(&klogq(&["report", RECORDING]).ok(), &["AUDIT", "audit log"]);
}

#[test]
fn a_log_that_cannot_hold_traces_is_never_ok() {
    let scratch = Scratch::new();
    let timeout = "\"Post-timeout activity\" timeElapsed=\"1ms\" method=\"GET\" path=\"/\"";
    for (more, verdict, status) in
        [("x", "UNKNOWN", 0), (timeout, "DEGRADED", 4), ("FLAG: --v=\"2\"", "OK", 0), ("x\npanic: boom", "FAILING", 4)]
    {
        let log = scratch.write("a.log", log_of(&["Version: v1.31.0", more]));
        let run = klogq(&["report", &log, "--fail-on", "degraded"]);
        assert!(
            run.says(status, if verdict == "UNKNOWN" { "lets pass" } else { "" }).out.starts_with(verdict),
            "{run:?}"
        );
    }
    klogq(&["report", "fixtures/fleet/apiserver.log", "--fail-on", "failing"]).ok();
}

#[test]
fn slow_requests_that_name_no_client_are_not_called_healthy() {
    let scratch = Scratch::new();
    let trace = |took| {
        format!("Trace[1]: \"Get /api/v1/nodes/a\" (started: 2024-03-09 14:02:04 +0000 UTC) (total time: {took}):")
    };
    for (took, words) in
        [("3s", "DEGRADED Requests were slow together for 3.0s; its traces name no client"), ("1s", "OK")]
    {
        let log = scratch.write("a.log", log_of(&[&trace(took), &trace(took)]));
        assert_has(&klogq(&["report", &log]).ok(), &[words]);
    }
}

#[test]
fn diff_does_not_take_what_was_not_logged_for_an_improvement() {
    let text = klogq(&["diff", LOG, "fixtures/recorded/v1.31-text-v0/apiserver.log"]).ok();
    assert_has(&text, &["stalls 2 unknown", "slow traces 33 unknown", "webhooks failed closed 4 4 0"]);
}

#[test]
fn the_suggested_command_runs_whatever_the_file_is_called() {
    let scratch = Scratch::new();
    let name = "it's $(touch pwned)\n.log";
    scratch.write(name, std::fs::read(LOG).unwrap());
    let report: Value = serde_json::from_str(&scratch.klogq(&["report", name, "-f", "json"]).ok()).unwrap();
    let next = report["diagnoses"][0]["next"].as_str().unwrap().replacen("klogq", crate::support::BINARY, 1);
    assert!(
        Run::of(std::process::Command::new("bash").args(["-c", &next]).current_dir(scratch.root()))
            .ok()
            .ends_with("14 rows\n")
    );
    assert_eq!(names_in(scratch.root()), [name]);
}

#[test]
fn the_page_draws_each_request_and_escapes_its_client() {
    let scratch = Scratch::new();
    let log = scratch.write(
        "a.log",
        std::fs::read_to_string("fixtures/fleet/apiserver.log").unwrap().replace("porter", "<script>x"),
    );
    klogq(&["report", &log, "--html", &scratch.path("a.html")]).ok();
    let page = std::fs::read_to_string(scratch.path("a.html")).unwrap();
    assert!(
        page.contains("&lt;script&gt;x")
            && !page.contains("<script")
            && !page.contains("src=")
            && !page.contains("href=")
    );
    assert_eq!(
        (page.matches("<svg class=\"timeline\"").count(), page.matches("<svg class=\"waterfall\"").count()),
        (2, 3)
    );
}

#[test]
fn diff_shows_what_is_new() {
    let scratch = Scratch::new();
    let calm = scratch.write("calm.log", log_of(&["Version: v1.28.13"]));
    let diff: Value =
        serde_json::from_str(&klogq(&["diff", &calm, "fixtures/fleet/apiserver.log", "-f", "json"]).ok()).unwrap();
    assert_eq!((&diff["base"]["verdict"], &diff["other"]["verdict"]), (&"OK".into(), &"DEGRADED".into()));
    assert_eq!(
        diff["sections"][0]["rows"]
            .as_array()
            .unwrap()
            .iter()
            .map(|row| row["severity"].as_str().unwrap())
            .collect::<Vec<_>>(),
        ["ERROR", "ERROR", "WARNING", "WARNING"]
    );
}
