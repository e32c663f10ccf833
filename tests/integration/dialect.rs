//! The SQL behaviour that needs files or the command line. The rest is in `tests/sql`.

use crate::support::{Scratch, csv, klogq, log_of};

const LOG: &str = "fixtures/fleet/apiserver.log";

#[test]
fn file_order_holds_across_blocks_and_threads() {
    let scratch = Scratch::new();
    let log = scratch.write("a.log", log_of(&["x"]).repeat(100_000));
    for sql in [
        "SELECT first(line), last(line) FROM lines",
        "CREATE TABLE t AS SELECT line FROM lines; SELECT first(line), last(line) FROM t",
        "SELECT (SELECT first(line) FROM lines), (SELECT last(line) FROM lines)",
        "SELECT min(step), max(line) FROM (SELECT line, line - lag(line) OVER (PARTITION BY pid) AS step FROM lines)",
        "SELECT count(*), max(line) FROM (FROM lines OFFSET 99999)",
    ] {
        assert_eq!(csv(&["query", sql, &log, "--threads", "4"]), ["1,100000"], "{sql}");
    }
}

#[test]
fn a_statement_that_needs_no_order_uses_every_partition() {
    for sql in [
        "SELECT severity, count(*) FROM lines GROUP BY 1 ORDER BY 2 LIMIT 3",
        "SELECT max(n) FROM (SELECT row_number() OVER (PARTITION BY severity ORDER BY ts) AS n FROM lines)",
    ] {
        let plan = klogq(&["query", &format!("EXPLAIN {sql}"), LOG, "--threads=2", "--memory-limit=2GB", "-f", "csv"]);
        assert!(plan.ok().contains("input_partitions=2"), "{sql}");
    }
}

#[test]
fn a_file_is_read_as_its_function_or_its_extension_says() {
    let scratch = Scratch::new();
    for name in ["t.csv", "t.txt", "t", "t.json"] {
        scratch.write(name, "a,b\n1,2\n");
        assert_eq!(scratch.rows(&format!("SELECT b, a FROM read_csv('{name}')"), &[]), ["2,1"], "{name}");
    }
    for name in ["own.csv", "own.tsv", "own.json", "own.jsonl", "own.parquet"] {
        scratch.klogq(&["query", "SELECT 1 AS a, 2 AS b", "-o", name]).ok();
        assert_eq!(scratch.rows(&format!("SELECT b, a FROM '{name}'"), &[]), ["2,1"], "{name}");
    }
}

#[test]
fn an_alias_stays_as_it_was_written_and_other_columns_get_plain_names() {
    let sql = r#"CREATE VIEW v AS SELECT 1 AS "size (lines.txt)";
        SELECT *, (SELECT 2) AS "f(Int64(2))" FROM v, (SELECT max(line + 1), count(*), max(length(raw)) FROM lines)"#;
    let printed = klogq(&["query", sql, LOG, "-f", "csv"]).ok();
    assert_eq!(printed.lines().next(), Some("size (lines.txt),max(line + 1),count(*),max(length(raw)),f(Int64(2))"));
}

#[test]
fn the_table_shows_zones_and_spans_as_people_write_them() {
    let sql = "SELECT start_ts AT TIME ZONE 'Asia/Kolkata', end_ts - start_ts, start_ts - (end_ts + INTERVAL '2 days') FROM traces";
    let table = klogq(&["query", sql, LOG]).ok();
    for cell in ["2024-03-09 19:34:57.000000+05:30", " 00:00:02.600000", "-2 days 00:00:02.600000"] {
        assert!(table.contains(cell), "{cell} in {table}");
    }
}
