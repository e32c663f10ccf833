//! SQL as DuckDB's users type it. `tests/python` asks DuckDB itself for more answers.

use crate::support::{Scratch, csv, klogq, log_of, rows};

/// Its traces: a GET of 2,600 ms by porter, a LIST of 1,000 ms by clerk, and a PUT of 699 ms by porter.
const LOG: &str = "fixtures/fleet/apiserver.log";

#[test]
fn what_duckdb_takes_has_its_meaning() {
    for (sql, expected) in [
        ("FROM traces SELECT count(*)", &["3"][..]),
        ("SELECT 1_000, 1 _1, 1_0e2", &["1000,1,1000.0"]),
        ("SELECT count(line) FROM (FROM traces UNION ALL BY NAME FROM timeouts)", &["4"]),
        ("SELECT count(*) FROM (FROM timeouts EXCEPT FROM timeouts WHERE line = 0)", &["1"]),
        (
            "SELECT agent, round(avg(duration_ms)) FROM traces GROUP BY 1 ORDER BY 2 DESC",
            &["porter,1650.0", "clerk,1000.0"],
        ),
        ("SELECT verb FROM traces UNION SELECT 'A' ORDER BY ALL LIMIT 2", &["A", "GET"]),
        ("SELECT len(list(line)), len(max(verb)), length(['ab']) FROM traces", &["3,3,1"]),
        ("SELECT agent, verb FROM traces ORDER BY ALL DESC", &["porter,PUT", "porter,GET", "clerk,LIST"]),
        ("SELECT agent FROM traces ORDER BY nullif(line, 9) DESC", &["porter", "clerk", "porter"]),
        ("SELECT count(*) FROM lines ANTI JOIN traces USING (record_id)", &["13"]),
        (
            "SELECT arg_max(verb, duration_ms), min_by(verb, duration_ms), count_if(line > 9) FROM traces",
            &["GET,PUT,2"],
        ),
        (
            "SELECT regexp_extract(url, '/(x)?(leases)', 2), if(line = 9, 'a', 'b') FROM traces",
            &["leases,a", ",b", "leases,b"],
        ),
        ("CREATE TEMP TABLE t AS SELECT strftime(ts, '%M:%S.%g') FROM traces LIMIT 1; SELECT count(*) FROM t", &["1"]),
    ] {
        assert_eq!(rows(sql, LOG), expected, "{sql}");
    }
    let file = Scratch::new();
    assert_eq!(csv(&["query", &format!("FROM read_csv('{}')", file.write("a.csv", "n\n7\n"))]), ["7"]);
}

#[test]
fn an_alias_can_be_used_at_once_and_a_column_of_its_name_wins() {
    assert_eq!(rows("SELECT duration_ms / 1000 AS s, s * 2 AS twice FROM traces WHERE twice > 5", LOG), ["2.6,5.2"]);
    assert_eq!(rows("SELECT 0 AS line, line + 1 FROM traces WHERE line = 9", LOG), ["0,10"]);
    for sql in [
        "SELECT x + 1 AS x FROM traces WHERE x > 1",
        "SELECT line AS x FROM traces WHERE line IN (SELECT x FROM lines)",
    ] {
        klogq(&["query", sql, LOG]).says(1, "there is no column `x`");
    }
}

#[test]
fn a_random_value_is_not_drawn_twice_through_its_alias() {
    klogq(&["query", "SELECT random() AS r FROM traces WHERE r < 0.1", LOG]).says(1, "there is no column `r`");
}

#[test]
fn first_and_last_are_in_file_order() {
    let scratch = Scratch::new();
    let log = scratch.write("a.log", log_of(&["x"]).repeat(100_000));
    assert_eq!(csv(&["query", "SELECT first(line), last(line) FROM lines", &log, "--threads", "4"]), ["1,100000"]);
}

#[test]
fn a_span_of_time_keeps_its_fraction() {
    let parts = "extract(epoch FROM end_ts - start_ts), date_part('ms', end_ts - start_ts), epoch(start_ts - end_ts)";
    assert_eq!(rows(&format!("SELECT {parts} FROM traces LIMIT 1"), LOG), ["2.6,2600,-2.6"]);
}

#[test]
fn a_time_needs_no_seconds() {
    for condition in
        ["ts >= '2024-03-09 14:05'", "ts BETWEEN TIMESTAMP '2024-03-09T14:05' AND '2024-03-09 15:06+01:00'"]
    {
        assert_eq!(rows(&format!("SELECT line FROM traces WHERE {condition}"), LOG), ["12", "16"]);
    }
    assert_eq!(rows("SELECT count(*) FROM traces WHERE to_char(ts, '%F %R') = '2024-03-09 14:05'", LOG), ["2"]);
}

#[test]
fn the_table_shows_zones_and_spans_as_people_write_them() {
    let sql = "SELECT start_ts AT TIME ZONE 'Asia/Kolkata', end_ts - start_ts, start_ts - (end_ts + INTERVAL '2 days') FROM traces";
    let table = klogq(&["query", sql, LOG]).ok();
    for cell in ["2024-03-09 19:34:57.000000+05:30", " 00:00:02.600000", "-2 days 00:00:02.600000"] {
        assert!(table.contains(cell), "{cell} in {table}");
    }
}

#[test]
fn what_the_engine_would_ignore_or_misread_is_refused() {
    for sql in [
        "FROM lines PREWHERE line = 1",
        "FROM lines TABLESAMPLE (5 ROWS)",
        "FROM lines WITH ORDINALITY",
        "FROM lines PARTITION (a)",
        "FROM lines CONNECT BY line = 1",
        "SELECT * ILIKE 'line' FROM lines",
        "SELECT severity FROM lines GROUP BY severity WITH ROLLUP",
        "FROM lines WHERE message SIMILAR TO '%Version%'",
        "FROM traces WHERE complete IS DISTINCT FROM false AND line = 9",
        "SELECT 2 ^ 10",
        "SET TimeZone = 'Asia/Kolkata'",
    ] {
        klogq(&["query", sql, LOG]).says(1, "not supported");
    }
}
