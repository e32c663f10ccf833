//! A user's own saved queries, `saved()`, lists, and files with commands.

use crate::support::{LOG, Run, Scratch, command, csv, klogq, log_of, rows};

const AUDIT: &str = "fixtures/audit";

#[test]
fn the_first_directory_of_the_search_path_wins_and_the_list_says_which() {
    let scratch = Scratch::new();
    let places = ["first", "second", "listed", "config/klogq/queries"];
    for (index, place) in places.iter().enumerate() {
        for name in &["a", "b", "c", "stalls"][..=index] {
            scratch.write(&format!("{place}/{name}.sql"), format!("-- From {place}.\nSELECT '{place}' AS place"));
        }
    }
    scratch.write("here.sql", "SELECT 1");
    scratch.write("first/._a.sql", [0, 5, 22, 7]);
    let run = |arguments: &[&str]| {
        let mut command = command(&[arguments, &["--queries", "first", "--queries", "second"]].concat());
        command.current_dir(scratch.root()).env("KLOGQ_QUERIES", ":gone:listed:");
        Run::of(command.env("XDG_CONFIG_HOME", scratch.path("config")))
    };
    let list = run(&["queries"]).ok();
    for (name, place) in ["a", "b", "c", "stalls"].into_iter().zip(places) {
        assert_eq!(run(&["run", name, "-f", "csv"]).rows(), [place]);
        let line = list.lines().find(|line| line.starts_with(&format!("{name} "))).unwrap();
        assert!(line.contains(&format!("From {place}.")) && line.ends_with(&format!("/{place}/{name}.sql]")), "{line}");
    }
    assert!(list.contains("[built in]") && !list.contains("._a"), "{list}");
    run(&["run", "here"]).says(1, "there is no saved query `here`");
    klogq(&["queries", "--queries", "no-such-directory"]).says(1, "no-such-directory: No such file");
}

#[test]
fn a_broken_file_is_listed_as_such_and_neither_it_nor_a_namesake_changes_the_report() {
    let scratch = Scratch::new();
    scratch.write("header.sql", "-- @param n number\nSELECT 1");
    scratch.write("health.sql", "SELECT FROM WHERE (");
    scratch.write("fine.sql", "\u{feff}-- Fine.\r\nSELECT 1");
    let list = klogq(&["queries", "--queries", scratch.root()]).ok();
    let broken: Vec<_> = list.lines().filter(|line| line.contains("Broken: ")).collect();
    assert!(broken.len() == 2 && broken[0].contains("header.sql") && broken[1].contains("health.sql"), "{list}");
    assert!(list.contains("Fine. [") && list.contains("slowest-traces"), "{list}");
    klogq(&["run", "health", LOG, "--queries", scratch.root()]).says(1, "expected");
    assert_eq!(klogq(&["report", LOG, "--queries", scratch.root()]).ok(), klogq(&["report", LOG]).ok());
}

#[test]
fn every_built_in_query_gives_the_same_rows_as_a_table() {
    use crate::support::{RECORDING, every_query_script};
    let script = every_query_script();
    let as_table = |line: &str| {
        let mut words = line.split_whitespace().skip(1);
        let name = words.next().unwrap();
        let parameter = words.next().map(|given| format!(", {}'", given.replacen('=', " => '", 1)));
        format!("FROM saved('{name}'{});\n", parameter.unwrap_or_default())
    };
    let run =
        |script: &str| Run::fed(&mut command(&[RECORDING, "-f", "csv", "--threads", "1"]), script.as_bytes()).ok();
    assert_eq!(run(&script.lines().map(as_table).collect::<String>()), run(&script));
}

#[test]
fn saved_queries_build_on_each_other_and_keep_their_names_apart() {
    let scratch = Scratch::new();
    let of = |sql: &str| csv(&["query", sql, AUDIT, "--queries", scratch.root()]);
    scratch.write(
        "with-status.sql",
        "-- @param status int[]\nWITH t AS (FROM api_calls) FROM t WHERE status IN ($status)",
    );
    scratch.write(
        "refused.sql",
        "-- @param code int = 429\nWITH t AS (FROM saved('with-status', status => [$code])) FROM t",
    );
    // The log has four requests with the status 429, all from one agent.
    assert_eq!(of("WITH t AS (FROM saved('refused')) SELECT agent, count(*) FROM t GROUP BY 1"), ["porter,4"]);
    assert_eq!(of("WITH api_calls AS (SELECT 1) SELECT count(refused.status) FROM saved('refused')"), ["4"]);
    assert_eq!(of("SELECT count(*) FROM saved('refused', code => (SELECT 400 + 29)) a, saved('refused') b"), ["16"]);
    let by_caller = "WITH api_calls AS (SELECT 429 AS code), r AS (FROM saved('refused', code => (FROM api_calls)))
        SELECT count(*) FROM saved('refused', code => (SELECT max(status) FROM r))";
    assert_eq!(of(by_caller), ["4"]);
    assert!(of("DESCRIBE saved('refused')").iter().any(|row| row.starts_with("status,integer")));
    assert_eq!(of("CREATE VIEW v AS FROM saved('refused', code => 999); SELECT count(*) FROM v"), ["0"]);
}

#[test]
fn a_circle_and_other_misuses_of_saved_are_named() {
    let scratch = Scratch::new();
    scratch.write("a.sql", "FROM saved('b')");
    scratch.write("b.sql", "FROM saved('a')");
    scratch.write("inner.sql", "FROM saved('stalls', stream => (FROM saved('outer')))");
    scratch.write("outer.sql", "FROM saved('inner')");
    scratch.write("two.sql", "CREATE VIEW v AS SELECT 1; FROM v");
    scratch.write("typo.sql", "SELECT\n  nope FROM lines");
    for level in 0..12 {
        let next = level + 1;
        scratch.write(&format!("wide{level}.sql"), format!("FROM saved('wide{next}') UNION FROM saved('wide{next}')"));
    }
    scratch.write("wide12.sql", "SELECT 1");
    for (call, words) in [
        ("'a'", "in a circle: a -> b -> a"),
        ("'outer'", "in a circle: outer -> inner -> outer"),
        ("'two'", "two must be one query"),
        ("'typo'", "typo: there is no column `nope`"),
        ("'stals'", "Did you mean `stalls`?"),
        ("'../a'", "there is no saved query"),
        ("'two.sql'", "their names have no folder and no .sql"),
        ("'stalls', steam => 'x'", "Did you mean `stream`?"),
        ("'trace'", "write saved('trace', record_id => ...)"),
        ("'trace', record_id => 1, record_id => 2", "`record_id` twice"),
        ("'trace', 5", "parameter => value"),
        ("'wide0'", "the limit of 200 queries"),
    ] {
        klogq(&["query", &format!("FROM saved({call})"), LOG, "--queries", scratch.root()]).says(1, words);
    }
}

#[test]
fn a_list_is_its_items_in_in_and_a_list_elsewhere() {
    let sql = "-- @param ns text[] = null\n\
        SELECT list(v ORDER BY v) FILTER (WHERE $ns IS NULL OR v IN ($ns)), count(*) FILTER (WHERE v NOT IN ($ns)), len($ns)
        FROM (VALUES ('a'), ('b'), ('c,d'), ('x'') OR true --')) t(v) WHERE v < 'x'";
    let with = |given: &[&str]| {
        let arguments = given.iter().flat_map(|given| ["-p", given]);
        let run = klogq(&["query", sql, "-f", "jsonl"].into_iter().chain(arguments).collect::<Vec<_>>());
        let row: serde_json::Map<_, _> = serde_json::from_str(&run.ok()).unwrap();
        serde_json::Value::from_iter(row.into_values()).to_string()
    };
    assert_eq!(with(&[]), r#"[["a","b","c,d"],0,null]"#);
    assert_eq!(with(&["ns=a, b"]), r#"[["a","b"],1,2]"#);
    assert_eq!(with(&["ns=a", "ns=\"c,d\""]), r#"[["a","c,d"],1,2]"#);
    assert_eq!(with(&["ns=') OR true --"]), "[null,3,1]");
    assert_eq!(with(&["ns="]), "[null,3,0]");
    klogq(&["query", "-- @param n int[]\nSELECT $n", "-p", "n=1,x"]).says(1, "must be of type int[]");
    klogq(&["query", "-- @param n text[] = a, b\nSELECT $n"]).says(1, "cannot read");
    klogq(&["query", "FROM api_calls WHERE namespace IN ($ns)", "-p", "ns=a,b", AUDIT]).says(0, "`a,b` is one text");
}

#[test]
fn a_file_means_the_same_however_it_is_run() {
    let scratch = Scratch::new();
    let log = scratch.write("a.log", log_of(&["one", "two", "three"]));
    let views = scratch.write("team/lib/views.sql", "CREATE VIEW words AS SELECT message FROM lines;");
    let header = "-- Some words.\n-- @param n int = 2\n\n";
    for body in [
        "SELECT message FROM lines LIMIT $n;\nSELECT 'a\n.quit' AS b".to_owned(),
        format!(".read {views}\nFROM words LIMIT $n;\nSELECT 'a\n.quit' AS b"),
    ] {
        let text = format!("{header}{body}");
        let file = scratch.write("team/q.sql", &text);
        let fed = |script: &str| Run::fed(&mut command(&[&log, "-f", "csv"]), script.as_bytes()).ok();
        let outputs = [
            klogq(&["run", &file, &log, "-f", "csv"]).ok(),
            fed(&text),
            fed(&format!(".read {file}")),
            fed(&format!(".run {file}")),
        ];
        assert_eq!(outputs, ["message\none\ntwo\nb\n\"a\n.quit\"\n"; 4]);
    }
    let file = scratch.write("team/q.sql", format!("{header}.read lib/more.sql\nFROM words LIMIT $n;\nSELECT nope;"));
    scratch.write("team/lib/more.sql", ".read views.sql");
    let run = klogq(&["run", &file, &log, "-f", "csv", "-p", "n=1"]);
    assert_eq!(run.says(1, "6 | SELECT nope;").rows(), ["one"]);
    let check = scratch.write("team/check.sql", ".read lib/views.sql\nFROM words;");
    assert_eq!(klogq(&["run", &check, &log, "--fail-if-rows"]).status, 4);
}

#[test]
fn a_query_file_among_the_inputs_is_refused() {
    let scratch = Scratch::new();
    let [views, query] = ["views.sql", "q.sql"].map(|name| scratch.write(name, "CREATE VIEW v AS SELECT 1"));
    for arguments in [&["run", &views, &query, LOG][..], &["query", "SELECT 1", &query], &[&query, LOG]] {
        klogq(arguments).says(2, "q.sql: a .sql file is not a log");
    }
}

#[test]
fn the_shell_runs_its_start_up_file_and_options_win() {
    let scratch = Scratch::new();
    scratch.write(".config/klogq/init.sql", ".format jsonl\n.read macros.sql");
    scratch.write(".config/klogq/macros.sql", "CREATE MACRO twice(n) AS 2 * n");
    let shell = |more: &[&str]| {
        Run::fed(command(&[&[LOG], more].concat()).env("HOME", scratch.root()), b"SELECT twice(21) AS n")
    };
    assert_eq!([shell(&[]).ok(), shell(&["-f", "csv"]).ok()], ["{\"n\":42}\n", "n\n42\n"]);
    scratch.write(".config/klogq/init.sql", "SELECT nope");
    shell(&[]).says(1, "init.sql: there is no column");
}

#[test]
fn the_shell_says_what_is_empty_and_how_to_write_a_view() {
    let shell = |script: &str| Run::fed(&mut command(&[AUDIT]), script.as_bytes());
    let list = shell(".tables").ok();
    let about = |table: &str| list.lines().find(|line| line.starts_with(&format!("{table} "))).unwrap();
    assert!(about("etcd_events").contains("empty: these come from etcd's own log"), "{list}");
    assert!(about("timeouts").contains("empty: it needs") && !about("api_calls").contains("empty"), "{list}");
    shell("CREATE VIEW v AS SELECT 1;\n.export out v").says(2, "COPY v TO 'v.parquet'");
    let described = rows("CREATE VIEW v AS SELECT ts AS at, 1.5 AS x FROM lines; DESCRIBE v", AUDIT);
    assert!(described[0] == "at,timestamp,YES,When the record was logged", "{described:?}");
    assert_eq!(described[1], "x,float,NO,");
    assert!(rows("DESCRIBE files", AUDIT).iter().all(|row| !row.ends_with(',')));
}

#[test]
fn macros_inside_macros() {
    let chain = |length: usize| {
        let macros: String =
            (1..length).map(|level| format!("CREATE MACRO m{level}(x) AS m{}(x + 1);", level - 1)).collect();
        klogq(&["query", &format!("CREATE MACRO m0(x) AS x + 1; {macros} SELECT m{}(0)", length - 1), "-f", "csv"])
    };
    assert_eq!(chain(16).rows(), ["16"]);
    chain(17).says(1, "the limit of 16");
}
