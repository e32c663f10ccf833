//! Wrappers, bundles, rotation, pipes and files as people save them.

use crate::support::{HEADER, LOG, Run, Scratch, command, gzip, klogq, log_of, names_in, rows, tar, zip};

#[test]
fn interleaved_writers_are_streams_of_their_own() {
    let sql = "SELECT component, count(*), sum(line_count), max(attrs['who']), max(replace(error, chr(10), '|')) FROM lines WHERE format = 'klog' GROUP BY stream, component ORDER BY 4";
    for name in names_in("fixtures/wrappers") {
        assert_eq!(
            rows(sql, &format!("fixtures/wrappers/{name}")),
            ["kube-apiserver,3,8,a,first|second", "kube-apiserver,3,8,b,first|second"],
            "{name}"
        );
    }
}

#[test]
fn a_log_reads_the_same_however_it_was_saved() {
    let sql = "SELECT ts, severity, source_file, replace(message, chr(10) || chr(10), chr(10)), attrs FROM lines WHERE format = 'klog'; SELECT * EXCLUDE (record_id, file, run, stream, line) FROM trace_steps";
    let (scratch, clean) = (Scratch::new(), std::fs::read_to_string(LOG).unwrap());
    let expected = rows(sql, LOG);
    for (name, text) in [
        ("crlf", clean.replace('\n', "\r\n")),
        ("cr", clean.replace('\n', "\r")),
        ("web", clean.replace("   ", "\u{a0}\u{a0} ")),
        ("blank", clean.replace('\n', "\n\n")),
        ("spaces", clean.replace('\n', "  \n")),
        ("title", format!("\u{feff}The log of Tuesday\n{}", clean.trim_end())),
        ("paste", format!("```\nme@yard:~$ kubectl logs x\n{clean}me@yard:~$ \n```\n")),
        ("mes données/été.txt", clean.clone()),
    ] {
        assert!(rows(sql, &scratch.write(name, text)) == expected, "{name}");
    }
}

#[test]
fn a_bundle_counts_each_log_once_and_says_what_it_skipped() {
    let (scratch, cri) = (Scratch::new(), |text: &str| format!("2024-03-09T14:02:07Z stderr F {HEADER} {text}\n"));
    let pod = "kind/node/pods/kube-system_api-node_1/kube-apiserver";
    scratch.write("kind/kind-version.txt", "kind v0.23.0");
    scratch.write(&format!("{pod}/0.log"), cri("third"));
    scratch.write(&format!("{pod}/0.log.20240309-130000.gz"), gzip(cri("first")));
    scratch.write(&format!("{pod}/0.log.20240309-140000"), cri("second"));
    scratch.write(
        &format!("kind/node/containers/api-node_kube-system_kube-apiserver-{}.log", "a".repeat(64)),
        cri("third"),
    );
    scratch.write("kind/node/x.INFO", log_of(&["info", "warning"]));
    scratch.write("kind/node/x.WARNING", log_of(&["warning"]));
    scratch.write("kind/node/x.ERROR", log_of(&["only here"]));
    assert_eq!(
        scratch.rows("SELECT message, run FROM lines", &["kind"]),
        ["first", "second", "third", "only here", "info", "warning"].map(|text| format!("{text},kind"))
    );
    assert_eq!(
        scratch.rows("SELECT DISTINCT stream FROM lines WHERE component = 'kube-apiserver'", &["kind"]),
        [format!("{pod}/0.log")]
    );
    let notes = [
        "skipped: not a log".to_owned(),
        format!("skipped: a copy of {pod}/0.log"),
        "skipped: its records are in kind/node/x.INFO".to_owned(),
    ];
    assert_eq!(scratch.rows("SELECT note FROM files WHERE note IS NOT NULL", &["kind"]), notes);
    assert_eq!(scratch.rows("SELECT count(DISTINCT run) FROM lines", &["kind", "--run-by", "file"]), ["3"]);
}

#[test]
fn a_file_that_repeats_part_of_another_loses_and_doubles_nothing() {
    let scratch = Scratch::new();
    scratch.write("x.INFO", log_of(&["i", "b", "d"]));
    scratch.write("x.ERROR", log_of(&["a", "b", "c", "d", "e"]));
    scratch.write("x.FATAL", log_of(&["e"]) + "panic: p\n");
    let journal = |texts| log_of(texts).replace(HEADER, &format!("Mar 09 14:02:07 yard kubelet[7]: {HEADER}"));
    scratch.write("journal.log", journal(&["k"]));
    scratch.write("kubelet.log", journal(&["k", "l"]));
    scratch.write("y.log.1", log_of(&["y"]));
    scratch.write("y.log.1.gz", gzip(log_of(&["y"])));
    scratch.write("z.log.1", log_of(&["z1"]));
    scratch.write("z.log.1.gz", gzip(log_of(&["z2"])));
    assert_eq!(
        scratch.rows("SELECT message, line FROM lines", &["."]),
        ["k,1", "l,2", "a,1", "c,3", "e,5", "panic: p,2", "i,1", "b,2", "d,3", "y,1", "z1,1", "z2,1"]
    );
    assert_eq!(
        scratch.rows("SELECT records, note FROM files WHERE file = './x.ERROR'", &["."]),
        ["3,\"some of its records are in ./x.INFO, and count only there\""]
    );
}

#[test]
fn standard_output_does_not_break_a_record_on_standard_error() {
    let scratch = Scratch::new();
    let aside = "2024-03-09T14:02:07Z stdout F {\"level\":\"info\",\"msg\":\"aside\"}\n".repeat(2);
    let clean = std::fs::read_to_string(LOG).unwrap();
    let wrapped = |aside: &str| {
        clean.lines().map(|line| format!("2024-03-09T14:02:07Z stderr F {line}\n{aside}")).collect::<String>()
    };
    let sql = "SELECT raw FROM lines WHERE message <> 'aside'";
    let expected = rows(sql, &scratch.write("clean.log", clean.repeat(60)));
    // Standard output may start only after the part by which the file is judged.
    for late in [0, 6] {
        let log = scratch.write("a.log", wrapped("").repeat(late) + &wrapped(&aside).repeat(60 - late));
        assert!(rows(sql, &log) == expected, "{late}");
    }
}

#[test]
fn text_that_resembles_the_journal_keeps_its_start() {
    let scratch = Scratch::new();
    for (line, raw) in
        [("0.001234 open[3]: ok", "0.001234 open[3]: ok"), ("2024-03-09T14:02:08Z items[3]: bad", "items[3]: bad")]
    {
        assert_eq!(rows("SELECT raw FROM lines", &scratch.write("a.log", line)), [raw]);
    }
}

#[test]
fn an_unknown_prefix_is_taken_off() {
    let scratch = Scratch::new();
    let clean = std::fs::read_to_string(LOG).unwrap() + &format!("{HEADER} \"x\" err=<\n\tone: two\n > n=1\n");
    let sql = "SELECT component, severity, message, attrs FROM lines; SELECT name, duration_ms, storage_ms, complete FROM traces";
    let expected = rows(sql, &scratch.write("clean", &clean));
    let prefixes: [fn(usize, &str) -> String; 7] = [
        |_, line| format!("│ {line:300} │"),
        |_, line| format!("<<node 7>> {line}"),
        |_, line| format!("kube-apiserver[2204]: {line}"),
        |number, line| {
            format!(
                "{} {:02} 10:00:01 yard kube-apiserver[7]: {line}",
                ["févr.", "mars"][number / 100 % 2],
                number % 28
            )
        },
        |number, line| format!("25.12.2026 10:{:02}:01\t{line}", number % 60),
        |number, line| format!("{number} | f{:x} | {line}", number * 7919),
        |_, line| format!("2026-12-25T10:00:00.1234567Z yard => {line}"),
    ];
    for (index, prefix) in prefixes.into_iter().enumerate() {
        let text: String = clean.lines().enumerate().map(|(number, line)| prefix(number, line) + "\n").collect();
        assert!(rows(sql, &scratch.write("in/copied", text)) == expected, "{index}");
    }
    assert_eq!(scratch.rows("SELECT wrapper FROM files", &["in"]), ["ci+unknown_prefix"]);
}

#[test]
fn a_file_that_is_mostly_not_understood_gets_a_warning() {
    let scratch = Scratch::new();
    let record = "{\"level\":\"info\",\"msg\":\"fine\"}\n";
    scratch.write("in/a.log", record.to_owned() + &"something else\n".repeat(3));
    for table in ["lines", "traces"] {
        let run = scratch.klogq(&["query", &format!("FROM {table}"), "in"]);
        run.says(0, "in/a.log: most of its lines are not understood").says(0, "The first is: something else");
    }
    scratch.write("in/a.log", record.repeat(3) + "something else\n");
    assert_eq!(scratch.klogq(&["query", "FROM lines", "in"]).err, "");
    scratch.write("in/a.log", format!("said='{HEADER} a'\n"));
    scratch.klogq(&["query", "FROM lines", "in"]).says(0, "in/a.log: its records are inside quotes");
}

#[test]
fn utf_16_without_a_byte_order_mark_is_not_text() {
    let scratch = Scratch::new();
    let clean = log_of(&["a", "b"]);
    let wide: Vec<_> = clean.encode_utf16().flat_map(u16::to_le_bytes).collect();
    scratch.write("in/a.log", &wide);
    scratch.write("appended.log", [clean.as_bytes(), &wide].concat());
    for (input, status) in [("in", 0), ("in/a.log", 3), ("appended.log", 3)] {
        scratch.klogq(&["query", "FROM traces", input]).says(status, "not text that klogq can read");
    }
}

#[test]
fn a_talos_bundle_is_one_run_and_its_manifests_are_not_logs() {
    let scratch = Scratch::new();
    let quoted = format!("{HEADER} lost the lease");
    let yaml = format!("apiVersion: v1\nitems:\n- status:\n    message: |\n      {quoted}\n      {quoted}\n");
    scratch.write("support/kubernetesResources/systemPods.yaml", yaml);
    scratch.write("support/pod.json", format!("{{\n  \"kind\": \"Pod\",\n  \"message\": \"{quoted}\"\n}}\n"));
    scratch.write("support/192.0.2.5/kubernetes-logs/kube-system/kube-scheduler-exited.log", log_of(&["a"]));
    scratch.write("support/192.0.2.6/service-logs/etcd.log", log_of(&["b"]));
    assert_eq!(
        scratch.rows("SELECT run, component, message FROM lines", &["support"]),
        ["support,kube-scheduler,a", "support,etcd,b"]
    );
    let run = scratch.klogq(&[
        "query",
        "SELECT DISTINCT format FROM lines",
        "support/kubernetesResources/systemPods.yaml",
        "-f",
        "csv",
    ]);
    assert_eq!(run.says(0, "no record of a known format").rows(), ["text"]);
}

#[test]
fn other_servers_on_the_same_library_are_not_the_api_server() {
    let scratch = Scratch::new();
    let webhook = "Failed calling webhook, failing open";
    scratch.write("a/1.log", log_of(&["Adding GroupVersion metrics.k8s.io v1beta1 to ResourceManager"]));
    scratch.write("a/2.log", log_of(&["Starting RequestHeaderAuthRequestController", webhook]));
    scratch.write("a/3.log", log_of(&[webhook]));
    scratch.write("a/4.log", "2024-03-09 14:02:07.000000 W | rafthttp: lost the peer\n");
    scratch.write("a/calico-apiserver.log", log_of(&[webhook]));
    assert_eq!(
        scratch.rows("SELECT coalesce(component, '?') FROM files", &["a"]),
        ["?", "?", "kube-apiserver", "etcd", "calico-apiserver"]
    );
}

#[test]
fn a_compressed_copy_of_the_live_file_counts_once() {
    let scratch = Scratch::new();
    scratch.write("a.log.1.gz", gzip(log_of(&["first"])));
    scratch.write("a.log", log_of(&["second"]));
    scratch.write("a.log.gz", gzip(log_of(&["second", "third"])));
    assert_eq!(
        scratch.rows("SELECT file, message FROM lines", &["."]),
        ["./a.log.1.gz,first", "./a.log.gz,second", "./a.log.gz,third"]
    );
}

#[test]
fn a_record_may_straddle_rotated_files() {
    let scratch = Scratch::new();
    scratch.write("a.log.1", format!("{HEADER} \"x\" err=<\n\tone\n"));
    scratch.write("a.log", "\ttwo\n > n=1\n");
    assert_eq!(scratch.rows("SELECT file, stream, attrs['n'] FROM lines", &["a.log", "a.log.1"]), ["a.log.1,a.log,1"]);
}

#[test]
fn an_archive_is_read_and_never_unpacked_by_name() {
    let scratch = Scratch::new();
    let inner = zip(&[("b.log", log_of(&["zipped"]).as_bytes())]);
    scratch.write("in/bundle", gzip(tar(&[("z.zip", &inner), ("../escape.log", &gzip(log_of(&["packed"])))])));
    assert_eq!(
        scratch.rows("SELECT file, run, message FROM lines", &["in"]),
        ["in/bundle!../escape.log,in/bundle,packed", "in/bundle!z.zip!b.log,in/bundle,zipped"]
    );
    assert_eq!(
        (names_in(scratch.root()), names_in(scratch.path("in"))),
        (vec!["in".to_owned()], vec!["bundle".to_owned()])
    );
}

#[test]
fn a_lookup_by_id_finds_its_records_in_any_block() {
    let scratch = Scratch::new();
    for wrapper in ["", "2024-03-09T14:02:07.000000000Z stderr F "] {
        let line = |number: usize| format!("{wrapper}{HEADER} record {number:06}\n");
        scratch.write("a.log", (0..60_000).map(line).collect::<String>());
        let ids = [0, 25_000, 59_999].map(|number| (number * line(0).len()).to_string()).join(", ");
        assert_eq!(
            scratch.rows(&format!("SELECT line, message FROM lines WHERE record_id IN ({ids})"), &["a.log"]),
            ["1,record 000000", "25001,record 025000", "60000,record 059999"]
        );
    }
}

#[test]
fn a_join_works_on_a_pipe() {
    let sql = "SELECT count(*) FROM traces JOIN lines USING (record_id)";
    assert_eq!(Run::fed(&mut command(&["query", sql, "-f", "csv"]), &gzip(std::fs::read(LOG).unwrap())).rows(), ["33"]);
}

#[test]
fn a_named_fifo_is_read() {
    let script =
        format!("{} query 'SELECT count(*) FROM traces' -f csv <(sleep 0.3; cat {LOG})", crate::support::BINARY);
    assert_eq!(Run::of(std::process::Command::new("bash").args(["-c", &script])).rows(), ["33"]);
}

#[test]
fn an_empty_table_and_an_unknown_format_are_explained() {
    klogq(&["query", "SELECT count(*) FROM traces", "fixtures/recorded/v1.31-text-v0/apiserver.log"]).says(0, "-v=2");
    klogq(&["query", "FROM allocations", "fixtures/recorded/v1.22-text-v2/apiserver.log"]).says(0, "1.23");
    assert_eq!(klogq(&["query", "FROM traces WHERE agent = 'none'", LOG]).err, "");
    klogq(&["query", "FROM lines", "rustfmt.toml"]).says(0, "It starts: max_width");
}
