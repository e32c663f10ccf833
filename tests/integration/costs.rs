//! The plans that keep a cost near-linear give the rows of the plain, slow way to the same answer.

use klogq::{Options, Session};

use crate::support::rows_of;

/// Times and spans that repeat, touch and are sometimes NULL, in a few groups.
const TABLES: &str = "
    CREATE TABLE events AS SELECT value AS id, nullif(value % 4, 3) AS k, nullif(value * 37 % 101, 5) AS n,
        to_timestamp(nullif(value * 37 % 101, 5)) AS ts FROM range(300);
    CREATE TABLE spans AS SELECT id, k, n AS low, n + nullif(id % 9, 4) - 1 AS high, ts AS start_ts, ts + INTERVAL '3 seconds' AS end_ts
        FROM events WHERE id % 5 = 0";

const CONDITIONS: [&str; 8] = [
    "e.ts BETWEEN s.start_ts AND s.end_ts",
    "e.n > s.low AND e.n < s.high",
    "e.k = s.k AND e.n >= s.low AND s.high >= e.n",
    "e.ts >= s.start_ts - INTERVAL '2 seconds' AND e.ts < s.start_ts AND e.id <> s.id",
    "abs(ms_between(e.ts, s.start_ts)) <= 1000",
    "e.n - s.low BETWEEN -1 AND 1.5",
    "e.n <= s.high AND e.n + 3 >= s.low",
    "e.n BETWEEN s.low + 1000 AND s.high",
];

async fn session() -> Session {
    let session = Session::open([""; 0], Options::default()).await.unwrap();
    rows(&session, TABLES).await;
    session
}

async fn rows(session: &Session, sql: &str) -> Vec<String> {
    rows_of(session.sql(sql).await.unwrap_or_else(|error| panic!("{sql}: {error}"))).await
}

#[tokio::test(flavor = "multi_thread")]
async fn a_range_join_of_any_kind_gives_the_rows_of_trying_every_pair() {
    let session = session().await;
    let joins =
        ["", "LEFT", "RIGHT", "FULL"].map(|kind| format!("SELECT e.id, s.id FROM events e {kind} JOIN spans s ON ?"));
    let subqueries =
        ["", "NOT"].map(|not| format!("SELECT id FROM spans s WHERE {not} EXISTS (FROM events e WHERE ?)"));
    for (form, condition) in joins.iter().chain(&subqueries).flat_map(|form| CONDITIONS.map(|each| (form, each))) {
        let [indexed, plain] = [condition.to_owned(), format!("CAST({condition} AS INT) + 1 = 2")]
            .map(|condition| form.replace('?', &condition) + " ORDER BY ALL");
        for (sql, is_indexed) in [(&indexed, true), (&plain, false)] {
            assert_eq!(
                rows(&session, &format!("EXPLAIN {sql}")).await.concat().contains("RangeJoin"),
                is_indexed,
                "{sql}"
            );
        }
        assert_eq!(rows(&session, &indexed).await, rows(&session, &plain).await, "{indexed}");
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_running_quantile_is_that_of_the_rows_in_its_frame() {
    let session = session().await;
    for call in ["median(n)", "quantile_cont(n, 0.25)", "quantile_cont(n, 1)"] {
        for (frame, rows_in_frame) in [
            ("", "b.id <= a.id"),
            ("ROWS BETWEEN 7 PRECEDING AND 2 FOLLOWING", "b.id BETWEEN a.id - 7 AND a.id + 2"),
            ("ROWS BETWEEN CURRENT ROW AND CURRENT ROW", "b.id = a.id"),
        ] {
            let running = format!("SELECT id, {call} OVER (ORDER BY id {frame}) FROM events ORDER BY id");
            let call = call.replace("(n", "(b.n");
            let grouped =
                format!("SELECT a.id, {call} FROM events a JOIN events b ON {rows_in_frame} GROUP BY 1 ORDER BY 1");
            assert_eq!(rows(&session, &running).await, rows(&session, &grouped).await, "{running}");
        }
    }
}
