//! The shell, in a real pseudo-terminal.

use std::process::Command;

use rexpect::session::PtySession;

use crate::support::{BINARY, LOG, Scratch, append, klogq, log_of};

struct Terminal(PtySession);

impl Terminal {
    /// Runs a command line in which `klogq` is the binary, on a terminal of 80 columns.
    fn start(line: &str, home: &Scratch) -> Self {
        let mut command = Command::new("bash");
        command.args(["-c", &format!("stty cols 80 rows 40; trap : INT; {}", line.replace("klogq", BINARY))]);
        command
            .env("XDG_STATE_HOME", home.root())
            .env("XDG_CONFIG_HOME", home.root())
            .env_remove("KLOGQ_QUERIES")
            .env("TERM", "xterm")
            .env("NO_COLOR", "1")
            .env("PAGER", "sed s/^/paged:/");
        Self(rexpect::session::spawn_command(command, Some(60_000)).unwrap())
    }

    #[track_caller]
    fn sees(&mut self, text: &str) -> String {
        // The terminal library gives a character for each byte.
        let seen = self.0.exp_string(text).unwrap();
        String::from_utf8_lossy(&seen.chars().map(|byte| byte as u8).collect::<Vec<_>>()).into_owned()
    }

    fn press(&mut self, keys: &str) -> &mut Self {
        self.0.send(keys).and_then(|_| self.0.flush()).unwrap();
        self
    }

    /// Waits for the prompt, and types.
    #[track_caller]
    fn types(&mut self, keys: &str) -> &mut Self {
        self.sees("klogq> ");
        self.press(keys)
    }
}

#[test]
fn statements_span_lines_and_an_error_ends_only_the_query() {
    let home = Scratch::new();
    let mut terminal = Terminal::start(&format!("klogq {LOG}; echo status $?"), &home);
    terminal.sees(".report");
    terminal.types("SELECT nope FROM traces;\r").sees("there is no column");
    terminal.types("SELECT count(*) * 1000\r").sees("...> ");
    terminal.press("FROM traces;\r").sees("33000");
    terminal.types(".tables\r").sees("webhook_failures");
    terminal.types(".schema allocations\r").sees("`IPv4` or `IPv6`");
    terminal.types(".help\r").sees(".export");
    terminal.types(".report\r").sees("FAILING");
    terminal.types(".quit\r").sees("status 0");
}

#[test]
fn follow_shows_new_rows_and_redraws_a_result_until_ctrl_c() {
    let home = Scratch::new();
    let log = home.write("a.log", log_of(&["one"]));
    let mut terminal = Terminal::start(&format!("klogq {log}"), &home);
    terminal.types(".follow SELECT upper(message) FROM lines WHERE message <> 'a b'\r").sees("ONE");
    append(&log, log_of(&["two"]));
    terminal.sees("TWO");
    terminal.press("\x03").types("SELECT count(*) * 1001 FROM lines;\r").sees("2002");
    terminal.types(".follow\r").sees("Ctrl-C stops");
    append(&log, log_of(&["three"]));
    // The cursor goes up over the table's six lines and the status line.
    terminal.sees("\x1b[7A\x1b[J");
    terminal.sees("3003");
    terminal.press("\x03").types("SELECT count(*) * 1111 FROM lines;\r").sees("3333");
}

#[test]
fn a_table_fits_the_terminal_and_says_what_it_cut() {
    let home = Scratch::new();
    let mut terminal = Terminal::start(&format!("klogq {LOG}"), &home);
    terminal.types("SELECT line, repeat('x', 90) AS a, message FROM lines;\r").sees("line");
    let table = terminal.sees("40 of 229 rows shown");
    assert!(
        table
            .lines()
            .filter(|line| line.starts_with('│'))
            .map(|line| line.trim_end().chars().count())
            .all(|width| (70..=80).contains(&width)),
        "{table}"
    );
    terminal.types("FROM traces LIMIT 1;\r").sees("row 1");
    // What is the same in every row makes room first, and a path keeps its end.
    terminal.types("SELECT file, run, stream, component, line, message FROM lines LIMIT 5;\r").sees("/apiserver.log");
    terminal.sees("without the columns run, stream.");
    terminal.types(".last\r").sees("paged:5 rows");
    terminal.types(".pager on\r").types("SELECT line FROM lines;\r").sees("paged:229 rows");
}

#[test]
fn tab_completes_and_history_outlives_the_shell() {
    let home = Scratch::new();
    let mut terminal = Terminal::start(&format!("klogq {LOG} -f csv; klogq {LOG} -f csv"), &home);
    terminal
        .types("sel\t count(*) * 7 from alloc\t where fami\t = 'IPv4' and in_ci\tip, '0.0.0.0/1') = false;\r")
        .sees("count(*)");
    terminal.types(".ru\t trace-lat\t\r").sees("median_ms");
    terminal.types(".open fixtures/fle\t\r").types("SELECT 6 * 7 * 101;\r").sees("4242");
    terminal.types("\x04").sees(".report");
    terminal.types("\x1b[A\r").sees("4242");
    terminal.types("\x12trace-l\r").sees("median_ms");
    let history = std::fs::read_to_string(home.path("klogq/history")).unwrap();
    assert!(
        history.contains("select count(*) * 7 from allocations where family = 'IPv4' and in_cidr(ip")
            && history.contains(".open fixtures/fleet/"),
        "{history}"
    );
}

#[test]
fn lines_that_arrive_together_all_run_and_habits_from_psql_get_a_hint() {
    let home = Scratch::new();
    let mut terminal = Terminal::start("klogq fixtures/audit", &home);
    terminal.types("select count(*) * 1000\rfrom api_calls;\rselect 6 * 7 * 101;\r").sees("25000");
    terminal.sees("4242");
    terminal.types("\\d api_calls\r").sees("Try .schema TABLE");
    terminal.types("select count(*) * 1111 from api_calls where verb in ('PUT', 'CO\t);\r").sees("6666");
    // Who did what stays, and positions go.
    let header = terminal.types("FROM api_calls;\r").sees("25 rows");
    assert!(header.contains("username") && header.contains("verb") && !header.contains("record_id"), "{header}");
}

#[test]
fn a_pager_is_not_sent_a_logs_escape_sequences() {
    let home = Scratch::new();
    let log = home.write("a.log", log_of(&["x \x1b]0;title\x07 y"]));
    let mut terminal = Terminal::start(&format!("klogq query 'SELECT message FROM lines' {log} -f csv --pager"), &home);
    terminal.sees("paged:x \\u001b]0;title\\u0007 y");
}

#[test]
fn ctrl_c_ends_a_long_query_and_not_the_shell() {
    let home = Scratch::new();
    let mut terminal = Terminal::start(&format!("klogq {LOG}"), &home);
    // The progress bar shows that the query is running.
    terminal.types("SELECT sum(value % 7) FROM generate_series(1, 1000000000000);\r").sees(" B of ");
    terminal.press("\x03").sees("interrupted");
    terminal.types("SELECT 6 * 7 * 101;\r").sees("4242");
}

#[test]
fn a_piped_log_leaves_the_keyboard_and_ctrl_c_stops_the_wait() {
    let home = Scratch::new();
    let mut terminal = Terminal::start(&format!("(cat {LOG}; sleep 60) | klogq"), &home);
    terminal.sees("waiting for the pipe");
    terminal.press("\x03").types("SELECT count(*) * 1000 FROM traces;\r").sees("33000");
}

#[test]
fn the_next_query_sees_a_grown_log_and_results_go_to_files() {
    let home = Scratch::new();
    let (log, out, copy) = (home.write("a.log", log_of(&["a"])), home.path("out.csv"), home.path("copy.jsonl"));
    let script = home.write("s.sql", format!("CREATE VIEW v AS SELECT count(*) * 1111 AS n FROM lines;\n.output {out}\nFROM v;\nFROM v;\n.output\nCOPY v TO '{copy}';"));
    let mut terminal = Terminal::start(&format!("klogq {log}"), &home);
    terminal.types(&format!(".read {script}\r")).sees("wrote 1 row");
    home.write("a.log", log_of(&["a", "b"]));
    terminal.types(".timer on\r").types("FROM v;\r").sees("2222");
    terminal.types(&format!(".export {} lines\r", home.path("export"))).sees("wrote 1 table");
    assert_eq!(
        [out, copy].map(|path| std::fs::read_to_string(path).unwrap()),
        ["n\n1111\nn\n1111\n", "{\"n\":1111}\n"]
    );
}

#[test]
fn a_narrow_table_keeps_what_places_a_row_and_show_takes_it_back() {
    let home = Scratch::new();
    let runs = ["runs/1041/artifacts/kube-apiserver.log", "runs/1042/artifacts/kube-apiserver.log"];
    let logs = runs.map(|name| home.write(name, std::fs::read(LOG).unwrap()));
    let mut terminal = Terminal::start(&format!("klogq {}", logs.join(" ")), &home);
    let table = terminal.types(".run slowest-traces limit=2\r").sees("2 rows");
    let cells = |line: &str| line.split('│').map(|cell| cell.trim().to_owned()).collect::<Vec<_>>();
    let rows: Vec<_> = table.lines().filter(|line| line.starts_with('│')).map(cells).collect();
    let column = |name: &str| rows[0].iter().position(|cell| cell == name).expect(&table);
    for (row, log) in rows[1..].iter().zip(&logs) {
        let (file, line) = (&row[column("file")], &row[column("line")]);
        assert!(file.starts_with('…'), "{table}");
        let shown = klogq(&["show", &format!("{file}:{line}"), &logs[0], &logs[1]]).ok();
        assert!(shown.starts_with(&format!("{log}:{line} ")), "{shown}");
    }
    let header = terminal.types("FROM webhook_failures;\r").sees("rows");
    assert!(header.contains("│ webhook") && header.contains("│ file"), "{header}");
    // A path that every row has may give way, and is then in the footer.
    terminal.types(&format!("FROM traces WHERE file = '{}';\r", logs[0])).sees("1041/");
}

#[test]
fn tab_offers_the_names_in_the_logs_and_the_users_own() {
    let home = Scratch::new();
    home.write("klogq/queries/porters.sql", "SELECT count(*) * 1001 FROM lines WHERE stream = $stream");
    home.write("klogq/queries/yard.sql", "SELECT 77 * 11");
    home.write("klogq/init.sql", "CREATE MACRO thousandfold(n) AS n * 1000;\n.format csv");
    let log = home.write("deep/one.log", log_of(&[r#""Parked" zebra_crossing="north""#]));
    let other = home.write("deep/two.log", log_of(&["a", "b"]));
    let mut terminal = Terminal::start(&format!("klogq {log} {other}"), &home);
    terminal.types("SELECT thousandf\tcount(*)) FROM lines WHERE file = 'two\t;\r").sees("\n2000");
    terminal.types("SELECT upper(attrs['zeb\t) FROM lines;\r").sees("NORTH");
    terminal.types("FROM saved('yar\t);\r").sees("847");
    terminal.types(".run port\t stream=tw\t\r").sees("2002");
}

#[test]
fn edit_opens_the_last_statement_and_chart_draws_it() {
    let home = Scratch::new();
    let mut terminal = Terminal::start(&format!("VISUAL='sed -i s/nope/verb/' klogq {LOG}"), &home);
    terminal
        .types("SELECT nope, count(*) * 101 AS n FROM traces WHERE line = 0 OR kind = 'request' GROUP BY 1;\r")
        .sees("no column");
    let table = terminal.types(".edit\r").sees("rows");
    assert!(table.contains("│ verb"), "{table}");
    let chart = terminal.types(".chart\r").sees("klogq> ");
    let bars: Vec<_> =
        chart.lines().filter(|line| line.contains('█')).map(|line| line.trim_end().chars().count()).collect();
    assert_eq!(bars.iter().max(), Some(&80), "{chart}");
    terminal.press(&format!(".edit {}\r", home.path("kept.sql"))).sees("rows");
    assert!(std::fs::read_to_string(home.path("kept.sql")).unwrap().starts_with("SELECT verb, count(*) * 101"));
}
