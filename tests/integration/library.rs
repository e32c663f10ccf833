//! The public Rust API.

use std::io::Write;

use klogq::{ErrorKind, Options, Query, Role, Session, Verdict};

use crate::support::{Scratch, log_of, rows_of};

const FLEET: &str = "fixtures/fleet";

#[tokio::test]
async fn two_statements_at_once_each_see_a_growing_file_as_it_was_when_they_began() {
    let scratch = Scratch::new();
    let path = scratch.write("a.log", log_of(&["a"]));
    let session = Session::open([&path], Options::default()).await.unwrap();
    let mut log = std::fs::File::options().append(true).open(&path).unwrap();
    // The table is made, and the join planned, at different moments. They must still agree.
    let sql = "CREATE OR REPLACE TABLE t AS FROM lines; SELECT (SELECT count(*) FROM t) || '=' || count(*) FROM lines a JOIN lines b USING (line)";

    // On this runtime nothing runs until it is awaited, so the first is still unread when the file grows.
    let first = session.sql(sql).await.unwrap();
    log.write_all(log_of(&["b"]).as_bytes()).unwrap();
    let second = session.sql(sql).await.unwrap();
    log.write_all(log_of(&["c"]).as_bytes()).unwrap();
    assert_eq!([rows_of(second).await, rows_of(first).await], [["2=2"], ["1=1"]]);
}

#[tokio::test(flavor = "multi_thread")]
async fn statements_that_race_with_a_writer_and_each_other_are_each_consistent() {
    let scratch = Scratch::new();
    let path = scratch.write("a.log", log_of(&["a"]));
    let session = std::sync::Arc::new(Session::open([&path], Options::default()).await.unwrap());
    let grow_and_count = |_| {
        let (session, path) = (session.clone(), path.clone());
        tokio::spawn(async move {
            std::fs::File::options().append(true).open(path).unwrap().write_all(log_of(&["b"]).as_bytes()).unwrap();
            let sql =
                "SELECT count(DISTINCT n) FROM (SELECT count(*) AS n FROM lines UNION ALL SELECT max(line) FROM lines)";
            rows_of(session.sql(sql).await.unwrap()).await
        })
    };
    assert_eq!(futures::future::try_join_all((0..16).map(grow_and_count)).await.unwrap(), [["1"]; 16]);
}

#[tokio::test]
async fn parameters_are_typed_and_a_window_limits_every_table() {
    let since = "2024-03-09T14:04:59.9Z".parse().unwrap();
    let session = Session::open([FLEET], Options::default().since(since)).await.unwrap();
    let slowest = Query::saved("slowest-traces").unwrap().bind("limit", "1").unwrap();
    let rows = rows_of(session.run(&slowest).await.unwrap()).await;
    assert!(matches!(&rows[..], [row] if row.starts_with("1000.0,LIST,pods")), "{rows:?}");
    let own =
        Query::new("SELECT line FROM api_calls WHERE status = $status AND ts > $after AND $nothing IS NULL").unwrap();
    let own = own.bind("status", 429).and_then(|own| own.bind("after", since)?.bind("nothing", None::<i64>)).unwrap();
    assert_eq!(rows_of(session.run(&own).await.unwrap()).await, ["21"]);
}

#[tokio::test]
async fn errors_have_kinds() {
    let session = Session::open([FLEET], Options::default()).await.unwrap();
    let kinds = [
        session.sql("SELECT nope FROM lines").await.err(),
        session.sql("SELEC").await.err(),
        Query::saved("slowest-traces").unwrap().bind("limit", 1.5).err(),
        Session::open(["missing.log"], Options::default()).await.err(),
        Options::default().time_zone("Mars").err(),
    ];
    let expected = [ErrorKind::Query, ErrorKind::Query, ErrorKind::Query, ErrorKind::Io, ErrorKind::Usage];
    assert_eq!(kinds.map(|error| error.unwrap().kind()), expected);
}

#[tokio::test(flavor = "multi_thread")]
async fn the_report_is_typed_data() {
    let session = Session::open([crate::support::RECORDING], Options::default()).await.unwrap();
    let report = session.report().await.unwrap();
    assert_eq!((report.verdict, report.runs.len()), (Verdict::Failing, 1));
    let causes = report.runs[0].findings.iter().filter(|finding| finding.role == Role::Cause);
    let webhook = causes.clone().find(|finding| finding.cause == "webhook-down").unwrap();
    assert!(
        webhook.culprit.as_ref().unwrap().contains("fail-closed.webhook.example.com") && !webhook.evidence.is_empty()
    );
    assert!(causes.map(|finding| finding.rank).is_sorted());
}
