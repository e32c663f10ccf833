//! Small inputs in the shapes that trip parsers.

use crate::support::{Scratch, log_of, rows};

macro_rules! cases {
    ($($name:ident, $number:literal: $($sql:literal => $expected:expr),+;)*) => {$(
        #[test]
        fn $name() {
            $(assert_eq!(rows($sql, concat!("fixtures/cases/", $number, "-*")), $expected);)+
        }
    )*};
}

cases! {
    a_block_holds_a_header, "01":
        "SELECT severity, pid, message, replace(error, chr(10), '|'), attrs['logger'] FROM lines" => [
            "ERROR,412,Unhandled Error,check of depot/van-0 failed:|I0214 08:15:01.000000       1 main.go:9] not yet,UnhandledError",
            "INFO,412,Trying again,,",
        ];
    escaped_quotes_hide_no_pair, "02":
        "SELECT message, cardinality(attrs), attrs['note'] = '' FROM lines" =>
            [r#""Attached ""maps"" with mode=ro ",1,"#, "Finished,3,true", "free text with size=4,0,"];
    severity_is_not_guessed_from_words, "03":
        "SELECT severity, pid, source_file FROM lines" => ["INFO,1,trace.go", "WARNING,1204417,van-agent.go", "INFO,17,crane.cpp"],
        "SELECT count(*) FROM traces" => ["0"];
    a_trace_dates_the_year_before_it, "04":
        "SELECT ts FROM lines" => ["2023-12-31T23:59:58.000000Z", "2024-01-01T00:00:00.700100Z"],
        "SELECT start_ts, end_ts FROM trace_steps" => ["2023-12-31T23:59:59.500000Z,2024-01-01T00:00:00.699000Z"];
    zeroed_seconds_are_repaired, "05":
        "SELECT duration_ms FROM traces" => ["65200.071"],
        "SELECT duration_ms, end_ts FROM trace_steps" => ["65199.0,2021-04-12T14:21:42.299000Z"];
    old_traces_need_no_end, "06":
        "SELECT format FROM lines" => ["text", "klog", "klog"],
        "SELECT complete, duration_ms, start_ts, verb, resource, object_name FROM traces" =>
            ["true,750.02,2019-07-05T03:10:01.000000Z,GET,pods,van-0", "true,1500.0,2019-07-05T03:10:02.500000Z,,nodes,"],
        "SELECT duration_ms FROM trace_steps" => ["749.8", "0.8505"];
    a_webhook_and_its_request_are_one_wait, "07":
        "SELECT kind, cardinality(attrs), attrs['resource'], resource, subresource, client_ip, verb FROM traces" =>
            [r#"webhook,6,"/v1, Resource=pods",pods,,,"#, "request,3,,pods,,2001:db8::7,POST"],
        "SELECT traces, clients, cause, is_stall FROM episodes" => ["1,1,webhook,false"],
        "SELECT parent_record_id IS NULL FROM episode_traces" => ["false", "true"];
    the_journal_prefixes_every_line, "08":
        "SELECT format, line_count FROM lines" => ["klog,4", "logrus,1"],
        "SELECT attrs['accept'], resource FROM traces" => [r#""application/json, */*",leases"#],
        "SELECT kind, start_ts, end_ts FROM trace_steps" =>
            ["span,2023-03-03T09:00:03.001000Z,2023-03-03T09:00:05.000000Z", "step,2023-03-03T09:00:03.001000Z,2023-03-03T09:00:04.999000Z"];
    cri_pieces_are_joined, "09":
        "SELECT severity, message, date_part('year', ts) FROM lines" =>
            [",Flag --horn has been deprecated,2023", "INFO,bound to 198.51.100.4,2023", "WARNING,again,2023"];
    docker_lines_are_unescaped, "10":
        "SELECT duration_ms, attrs['name'], object_name FROM traces" => ["11000.2,cache/reflector.go:9,"],
        "SELECT error, attrs['error'] FROM trace_steps" => [",<nil>"];
    json_times_are_seconds_or_milliseconds, "11":
        "SELECT ts, severity, message, error FROM lines" => [
            "2023-11-14T22:13:20.250500Z,INFO,rolling,",
            "2023-11-14T22:13:21.000000Z,ERROR,load failed,timeout",
            "2023-11-14T22:13:22.250000Z,INFO,parked,",
        ];
    a_prefix_may_look_like_klog, "12":
        "SELECT severity, line_count FROM lines" => ["INFO,2", "ERROR,2"],
        "SELECT duration_ms FROM traces" => ["150000.4"];
    traces_before_1_8_are_only_records, "13":
        "SELECT line_count, (SELECT count(*) FROM traces) FROM lines" => ["4,0"];
    the_newest_traces_have_empty_fields, "14":
        "SELECT cardinality(attrs), namespace, resource, object_name, storage_ms, response_ms FROM traces" => ["8,7,pods,,199.0,999.0"],
        "SELECT kind, depth, duration_ms, attrs['count'] FROM trace_steps" => ["span,1,200.0,", "step,2,0.0,", "step,2,199.0,900", "span,1,999.0,"];
    allocations_have_two_spellings, "15":
        "SELECT service, family, ip FROM allocations" => ["van,IPv4,10.96.4.2", "van,IPv6,fd00:7::a", "fuel,IPv6,fd00:7::b"];
}

#[test]
fn a_span_with_no_step_ends_where_the_next_step_starts() {
    let scratch = Scratch::new();
    let trace = r#"Trace[1]: "Create" verb:POST (09-Mar-2024 14:02:05.000) (total time: 2000ms):
Trace[1]: ["Call mutating webhook" webhook:w 2000ms (14:02:05.000)]
Trace[1]: ---"Write to database call succeeded" len:9 1200ms (14:02:07.000)
Trace[1]: [2s] [2s] END"#;
    let log = scratch.write("a.log", log_of(&[trace]));
    assert_eq!(rows("SELECT webhook_ms, storage_ms, unaccounted_ms FROM traces", &log), ["800.0,1200.0,0.0"]);
}

#[test]
fn the_traces_of_kubernetes_1_36_and_etcd_3_7_are_read() {
    let scratch = Scratch::new();
    // A List has no steps of its own, and the logged duration of each span runs to the trace's end.
    let list = r#"Trace[1]: "List" resource:pods,verb:LIST (09-Mar-2024 14:02:04.000) (total time: 3000ms):
Trace[1]: ["List(recursive=true) etcd3" key:/pods,limit:0,continue: 3000ms (14:02:04.000)]
Trace[1]: ["SerializeObject" mediaType:application/json 800ms (14:02:06.200)]
Trace[1]: [3s] [3s] END"#;
    let log = scratch.write("a.log", log_of(&[list]));
    assert_eq!(rows("SELECT storage_ms, response_ms, unaccounted_ms FROM traces", &log), ["2200.0,800.0,0.0"]);
    let etcd = r#"{"level":"info","ts":"2024-03-09T14:02:07Z","msg":"trace","trace_id":7,"operation":"range","detail":"{range_begin:/registry/pods/depot/van; }","duration":"212ms","steps":["'range keys from bolt db'  (duration: 210ms)"]}"#;
    let log = scratch.write("etcd.log", etcd);
    assert_eq!(rows("SELECT kind, duration_ms, key FROM etcd_events", &log), ["trace,212.0,/registry/pods/depot/van"]);
}

#[test]
fn the_oldest_request_lines_are_read() {
    let scratch = Scratch::new();
    let lines = [
        "GET /api/v1/pods?watch=1: (3.2ms) 200 [op/v1 (linux) 192.0.2.7:40112]",
        "PUT /api/v1/nodes/a: (1s) 500\ngoroutine 5 [running]:\n [[op/v2] [::1]:5]",
    ];
    let log = scratch.write("a.log", log_of(&lines));
    assert_eq!(
        rows("SELECT verb, status, duration_ms, user_agent, client_ip FROM requests", &log),
        ["WATCH,200,3.2,op/v1 (linux),192.0.2.7", "PUT,500,1000.0,op/v2,::1"]
    );
}

#[test]
fn etcd_events_are_read_in_text_and_json() {
    assert_eq!(
        rows("SELECT kind, duration_ms, key FROM etcd_events", "fixtures/fleet/etcd.log"),
        [
            "slow_apply,212.4,/registry/leases/depot/gate",
            "trace,212.6,/registry/pods/depot/van",
            "slow_fsync,1400.0,",
            "late_heartbeat,30.5,",
            "leader_change,,",
            "compaction,1.25,",
            "slow_apply,991.0,/registry/health",
            "slow_fsync,2500.0,",
            "late_heartbeat,7.0,"
        ],
    );
}

#[test]
fn etcd_events_are_read_from_the_console_format_the_journal_and_k0s() {
    let scratch = Scratch::new();
    let json = r#"{"level":"warn","ts":"2024-03-09T14:02:07Z","msg":"slow fdatasync","took":"1.5s"}"#;
    for (text, expected) in [
        ("2024-03-09T14:02:07.000000Z\twarn\twal/wal.go:8\tslow fdatasync\t{\"took\": \"1.5s\"}".to_owned(), "WARNING"),
        ("Mar 09 14:02:07 yard etcd[7]: sync duration of 1.5s, expected less than 1s".to_owned(), ""),
        (format!("time=\"2024-03-09 14:02:07\" level=info msg={json:?} component=etcd"), "WARNING"),
    ] {
        scratch.write("input", &text);
        let sql = "SELECT e.component, to_char(e.ts, '%T'), kind, duration_ms, severity FROM etcd_events e JOIN lines USING (record_id)";
        assert_eq!(scratch.rows(sql, &["input"]), [format!("etcd,14:02:07,slow_fsync,1500.0,{expected}")], "{text}");
    }
}

#[test]
fn k0s_children_are_streams_of_their_own() {
    let scratch = Scratch::new();
    let quote = |line: &str| {
        format!(
            "Mar 09 14:02:07 yard k0s[7]: time=\"2024-03-09 14:02:07\" level=info msg={line:?} component=kube-proxy stream=stderr\n"
        )
    };
    let own = "Mar 09 14:02:07 yard k0s[7]: time=\"2024-03-09 14:02:07\" level=info msg=Started component=kube-proxy\n";
    let child = log_of(&["\"Version info\" version=\"v1.30.4\"", "boom\ngoroutine 1 [running]:"]);
    scratch.write("input", child.lines().map(|line| quote(line) + own).collect::<String>());
    assert_eq!(
        scratch.rows("SELECT component, wrapper, version, records FROM files", &["input"]),
        ["kube-proxy,journal+k0s,v1.30.4,2", "k0s,journal,,3"]
    );
}

#[test]
fn the_journal_changes_tabs_and_leaves_out_long_messages() {
    let scratch = Scratch::new();
    let block = log_of(&["\"Failed\" err=<\n        no share\n > pod=\"van\""]);
    scratch.write(
        "text",
        block.lines().map(|line| format!("Mar 09 14:02:07 yard kubelet[7]: {line}\n")).collect::<String>(),
    );
    assert_eq!(scratch.rows("SELECT error, attrs['pod'] FROM lines", &["text"]), ["no share,van"]);
    scratch
        .write("json", r#"{"__REALTIME_TIMESTAMP":"1709992927000000","SYSLOG_IDENTIFIER":"kubelet","MESSAGE":null}"#);
    assert_eq!(
        scratch.rows("SELECT component, to_char(ts, '%T'), message LIKE '%--all%' FROM lines", &["json"]),
        ["kubelet,14:02:07,true"]
    );
}

#[test]
fn the_functions_do_their_job() {
    let sql = "SELECT go_duration_ms('1m5.2s'), go_duration_ms('x'), ms_between('2024-01-01', '2024-01-01 00:00:01.5'), in_cidr('10.97.0.1', '10.96.0.0/12'),
        in_cidr('fd00::1', '10.96.0.0/12'), path_value('a/job=e2e/x.log', 'job'), json_get_str('{\"a\":{\"b\":\"c\"}}', 'a', 'b')";
    assert_eq!(rows(sql, "-"), ["65200.0,,1500.0,true,false,e2e,c"]);
}
