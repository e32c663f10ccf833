//! Secret values are masked in what klogq writes for others, and are there for a query on the logs.

use klogq::{Options, Session};
use serde_json::{Value, json};

use crate::support::{Run, Scratch, command, log_of, names_in, rows_of};

const SECRETS: [&str; 4] = ["c2VzYW1lNzc=", "eyJhbGciOiJub25lIn0.e30.c2lnbg", "Marmot77pass", "Heron42key"];

fn event(id: u8, resource: &str, more: Value) -> String {
    let mut event = json!({
        "kind": "Event", "apiVersion": "audit.k8s.io/v1", "level": "RequestResponse", "auditID": id.to_string(),
        "stage": "ResponseComplete", "requestURI": format!("/api/v1/namespaces/depot/{resource}"), "verb": "create",
        "user": {"username": "porter"}, "objectRef": {"resource": resource, "namespace": "depot", "name": "keys"},
        "responseStatus": {"code": 201},
        "requestReceivedTimestamp": "2031-03-09T14:02:07.000000Z", "stageTimestamp": "2031-03-09T14:02:07.100000Z",
    });
    event.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
    format!("{event}\n")
}

/// A directory `in` whose logs have each of the secrets. The last one is in the evidence of a finding.
fn logs() -> Scratch {
    let scratch = Scratch::new();
    let refusal = format!("as a Secret: error found in #10 byte of ...|{}|...", SECRETS[2]);
    let events = [
        event(1, "secrets", json!({"requestObject": {"data": {"pin": SECRETS[0]}}})),
        event(
            2,
            "serviceaccounts",
            json!({"responseObject": {"kind": "TokenRequest", "status": {"token": SECRETS[1]}}}),
        ),
        event(3, "secrets", json!({"responseStatus": {"code": 400, "message": refusal}})),
        event(4, "configmaps", json!({"requestObject": {"data": {"mode": "plain"}}})),
    ];
    scratch.write("in/audit.log", events.concat());
    let failure = format!(
        "Failed calling webhook, failing closed gate.example: failed calling webhook \"gate.example\": \
         Post \"https://gate.depot.svc:443/?token={}\": connection refused",
        SECRETS[3]
    );
    scratch.write("in/apiserver.log", log_of(&[failure.as_str(); 5]));
    scratch
}

fn found_in(text: &str) -> Vec<&'static str> {
    SECRETS.into_iter().filter(|secret| text.contains(secret)).collect()
}

/// Every cell of every file of an export, read as plain Parquet.
fn cells(scratch: &Scratch, export: &str) -> String {
    let files = names_in(scratch.path(export));
    let script: String = files.iter().map(|file| format!("FROM '{export}/{file}';\n")).collect();
    Run::fed(command(&["in", "--format", "jsonl"]).current_dir(scratch.root()), script.as_bytes()).ok()
}

#[test]
fn an_export_has_no_secret_in_any_column_and_says_how_many_it_masked() {
    let scratch = logs();
    scratch.klogq(&["export", "in", "--to", "out"]).says(0, "masked 8 secret values").says(0, "--keep-secrets");
    assert_eq!(found_in(&cells(&scratch, "out")), [""; 0]);
    let bodies = "SELECT request_object ->> '$.data.pin', request_object ->> '$.data.mode' FROM api_calls WHERE audit_id IN ('1', '4')";
    assert_eq!(scratch.rows(bodies, &["out"]), ["MASKED,", ",plain"]);
    let same = "SELECT record_id, ts, line, (SELECT max(cause) FROM findings) FROM lines ORDER BY 1";
    assert_eq!(scratch.rows(same, &["out"]), scratch.rows(same, &["in"]));
}

#[test]
fn an_export_with_its_secrets_loses_them_when_it_is_exported_or_reported_on() {
    let scratch = logs();
    let run = scratch.klogq(&["export", "in", "--to", "kept", "--keep-secrets"]);
    assert!(!run.says(0, "").err.contains("masked"));
    assert_eq!(found_in(&cells(&scratch, "kept")), SECRETS);
    scratch.klogq(&["export", "kept", "--to", "out"]).says(0, "masked");
    assert_eq!(found_in(&cells(&scratch, "out")), [""; 0]);
    assert_eq!(found_in(&scratch.klogq(&["report", "kept", "--format", "json"]).ok()), [""; 0]);
}

#[test]
fn a_report_and_its_page_have_no_secret() {
    let scratch = logs();
    for (option, expected) in [("--keep-secrets", &SECRETS[3..]), ("--exact", &[])] {
        for format in ["table", "markdown", "json"] {
            let report = scratch.klogq(&["report", "in", "--format", format, "--html", "page.html", option]).ok();
            assert!(expected.starts_with(&found_in(&report)), "{report}");
        }
        let page = std::fs::read_to_string(scratch.path("page.html")).unwrap();
        assert_eq!(found_in(&page).contains(&SECRETS[3]), !expected.is_empty());
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_session_shows_the_secrets_to_a_query_before_and_after_it_masks_them_in_an_export() {
    let scratch = logs();
    let session = Session::open([scratch.path("in")], Options::default()).await.unwrap();
    let shown = async || found_in(&rows_of(session.sql("SELECT raw FROM lines").await.unwrap()).await.concat());
    assert_eq!(shown().await, SECRETS);
    session.export(scratch.path("out")).await.unwrap();
    assert_eq!((shown().await, found_in(&cells(&scratch, "out"))), (SECRETS.to_vec(), vec![]));
}
