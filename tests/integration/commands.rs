//! Arguments, query files, errors and `show`.

use crate::support::{LOG, Run, Scratch, command, csv, klogq};

#[test]
fn parameters_are_values_and_never_sql() {
    let scratch = Scratch::new();
    let file = scratch.write("q.sql", "\u{feff}-- Mine.\n-- @param n int = 2\n-- @param s text = 'a b'\nCREATE VIEW v AS SELECT $t AS t; -- ; $none\nSELECT t, $n + 1 AS n, $s AS s, '$n' FROM v LIMIT $n");
    assert_eq!(csv(&["run", &file, "-p", "t='; DROP VIEW v; --"]), ["'; DROP VIEW v; --,3,a b,$n"]);
    klogq(&["run", &file]).says(1, "the parameter `t` has no value");
    klogq(&["run", &file, "-p", "t=", "-p", "n=1 OR 1"]).says(1, "must be of type int");
    klogq(&["run", "slowest-traces", LOG, "-p", "limt=3"]).says(1, "Did you mean `limit`?");
}

#[test]
fn a_parameter_can_count_rows_without_being_declared() {
    assert_eq!(csv(&["query", "FROM range(9) LIMIT $n OFFSET $skip", "-p", "n=2", "-p", "skip=3"]), ["3", "4"]);
}

#[test]
fn a_query_file_runs_with_any_line_ends_and_from_standard_input() {
    let scratch = Scratch::new();
    for end in ["\n", "\r\n", "\r"] {
        let sql =
            "-- Mine.\n-- @param at timestamp = 2024-03-09 14:00:15\nSELECT second($at) AS s;\n".replace('\n', end);
        assert_eq!(csv(&["run", &scratch.write("q.sql", &sql)]), ["15"], "{end:?}");
        assert_eq!(Run::fed(&mut command(&[LOG, "--format", "csv"]), sql.as_bytes()).ok(), "s\n15\n", "{end:?}");
    }
}

#[test]
fn a_script_that_fails_midway_leaves_the_output_file_as_it_was() {
    let scratch = Scratch::new();
    let file = scratch.write("o.csv", "earlier\n");
    let run = |script: &str| Run::fed(&mut command(&[LOG, "--output", &file]), script.as_bytes());
    run("SELECT 1 AS a;\nSELECT nope;").says(1, "nope");
    assert_eq!(std::fs::read_to_string(&file).unwrap(), "earlier\n");
    assert_eq!(crate::support::names_in(scratch.root()), ["o.csv"]);
    run("SELECT 1 AS a;\nSELECT 2 AS b;").ok();
    assert_eq!(std::fs::read_to_string(&file).unwrap(), "a\n1\nb\n2\n");
}

#[test]
fn a_query_may_start_with_from() {
    let sql = "WITH t AS (FROM (SELECT trim(' a') AS a, substring(upper('xyz') FROM 2) AS b)) FROM t WHERE a = 'a' UNION ALL FROM t";
    assert_eq!(csv(&["query", sql]), ["a,YZ", "a,YZ"]);
    assert_eq!(csv(&["query", "SELECT 1, 1, (SELECT 2), (SELECT 3)"]), ["1,1,2,3"]);
}

#[test]
fn options_may_stand_anywhere() {
    assert_eq!(
        klogq(&["--format", "csv", "query", "-- first\nSELECT count(*) FROM traces", LOG, "--threads", "3"]).rows(),
        ["33"]
    );
}

#[test]
fn errors_say_where_and_what_was_meant() {
    for (arguments, status, words) in [
        (
            &["query", "SELECT verb,\n  durtion_ms FROM traces", LOG][..],
            1,
            "Did you mean `duration_ms`?\n  2 |   durtion_ms FROM traces\n    |   ^^^^^^^^^^",
        ),
        (&["query", "FROM trace", LOG], 1, "there is no table `trace`. Did you mean `traces`?"),
        (&["query", "SELECT in_cidir('a', 'b')"], 1, "Did you mean `in_cidr`?"),
        (&["query", "SELECT * FROM lines WHERE", LOG], 1, "but the SQL ends"),
        (&["query", "FROM lines WHERE severity = \"ERROR\"", LOG], 1, "single quotes"),
        (&["query", "SELECT sum(message) FROM lines", LOG], 1, "sum"),
        (&["query", "SELECT ts + attrs FROM lines", LOG], 1, "timestamp"),
        (&["query", "SELECT time_bucket(1, ts) FROM lines", LOG], 1, "write time_bucket(INTERVAL"),
        (&["query", "SELECT mode(ts) FROM lines", LOG], 1, "there is no function `mode`.\n"),
        (&["query", "SELECT date_trunc(ts) FROM lines", LOG], 1, "date_trunc does not take the arguments (timestamp)"),
        (&["query", "SELECT verb, count(*) FROM traces", LOG], 1, "`verb` must be in GROUP BY"),
        (&["query", "SELECT 'a' COLLATE nocase"], 1, "this kind of expression: Collate\n"),
        (&["query", "SELECT (SELECT min(a.ts) FROM lines a WHERE a.ts > b.ts) FROM traces b", LOG], 1, "as a join"),
        (&["query", "COPY lines TO 'a.parquet' (FORMAT parquet)", LOG], 1, "the file's name gives the format"),
        (&["query", "FROM lines", "missing.log"], 1, "missing.log: No such file"),
        (&["query", "FROM lines", "*.none"], 1, "no file matches"),
        (&["run", "slowest", LOG], 1, "Did you mean `slowest-traces`?"),
        (&["query", LOG, "SELECT 1 FROM lines"], 2, "swapped"),
        (&["reprot", LOG], 2, "Did you mean `report`?"),
        (&["show", "0", LOG, "-f", "json"], 2, "show writes text"),
        (&["report", LOG, "-o", "/dev/null", "--html", "/dev/null"], 2, "twice"),
        (&["query", "SELECT 1", "--format", "xml"], 2, "possible values"),
        (&["query", "SELECT 1", "--tz", "Mars"], 2, "is not a zone"),
    ] {
        let run = klogq(arguments);
        run.says(status, words);
        assert!(
            run.out.is_empty()
                && ["Utf8", "Int64", "DataFusion", "datafusion", "Error(", "Span(", "::"]
                    .iter()
                    .all(|inside| !run.err.contains(inside)),
            "{run:?}"
        );
    }
}

#[test]
fn any_query_can_gate_a_job() {
    let gate = |status| {
        klogq(&["query", "FROM api_calls WHERE status = $s", "-p", status, "fixtures/audit", "--fail-if-rows"])
    };
    assert!(gate("s=429").says(4, "").out.contains("4 rows"));
    assert!(gate("s=418").ok().contains("0 rows"));
}

#[test]
fn a_copy_with_options_keeps_formulas_as_text_unless_it_is_exact() {
    let scratch = Scratch::new();
    scratch.write("a.log", crate::support::log_of(&["=1+1", "a=1"]));
    let sql = "COPY (SELECT message, -line AS n FROM lines) TO 'o.csv' OPTIONS ('format.delimiter' ';')";
    for (flag, expected) in [("--quiet", "message;n\n'=1+1;-1\na=1;-2\n"), ("--exact", "message;n\n=1+1;-1\na=1;-2\n")]
    {
        scratch.klogq(&["query", sql, "a.log", flag]).ok();
        assert_eq!(std::fs::read_to_string(scratch.path("o.csv")).unwrap(), expected);
    }
}

#[test]
fn sql_on_standard_input_is_run() {
    let script = b".format csv\nSELECT count(*) AS n\nFROM traces;\nSELECT ';' AS s";
    assert_eq!(Run::fed(&mut command(&[LOG]), script).ok(), "n\n33\ns\n;\n");
    assert_eq!(Run::fed(&mut command(&[LOG]), b"SELECT nope;\nSELECT 1;").says(1, "nope").out, "");
}

#[test]
fn a_file_of_ones_own_can_be_joined() {
    let scratch = Scratch::new();
    let owners = scratch.write("owners.csv", "agent,team\nporter,gates\n");
    assert_eq!(
        csv(&[
            "query",
            &format!("SELECT team, count(*) FROM traces JOIN '{owners}' USING (agent) GROUP BY 1"),
            "fixtures/fleet"
        ]),
        ["gates,2"]
    );
}

#[test]
fn show_finds_a_record_by_its_id_and_names_one_that_is_not_there() {
    assert!(klogq(&["show", "0", "fixtures/fleet"]).ok().contains(">      1 │ I0309 14:04:00"));
    klogq(&["show", "fixtures/fleet/apiserver.log:999"]).says(1, "no such record");
}

#[test]
fn completions_and_the_man_page_come_from_the_arguments() {
    assert!(klogq(&["completions", "bash"]).ok().contains("--fail-on"));
    assert!(klogq(&["man"]).ok().contains("memory\\-limit"));
}
