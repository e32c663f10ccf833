//! Logs as clouds and log stores hand them out. Each test wraps a recorded log in an envelope, and
//! expects the rows of the log itself.

use serde_json::{Value, json};

use crate::support::{HEADER, LOG, Scratch, corpus, gzip, klogq, names_in, rows};

const AUDIT_LOG: &str = "fixtures/recorded/v1.29-text-v0/audit.log";
const STREAM_ID: &str = "00112233445566778899aabbccddeeff";
const KLOG_ROWS: &str = "SELECT component, ts, severity, pid, source_file, source_line, raw FROM lines WHERE format <> 'audit' ORDER BY ts, raw;
    SELECT name, start_ts, duration_ms, storage_ms, complete FROM traces ORDER BY ALL";
const AUDIT_ROWS: &str = "SELECT component, ts, audit_id, stage, verb, url, username, status, duration_ms, client_ip, user_agent, object_name FROM audit_events ORDER BY ALL";

/// One line of a log, as an agent ships it.
#[derive(Clone)]
struct Event {
    time: chrono::DateTime<chrono::Utc>,
    is_audit: bool,
    text: String,
}

impl Event {
    fn program(&self) -> &'static str {
        if self.is_audit { "kube-apiserver-audit" } else { "kube-apiserver" }
    }

    fn stream(&self) -> String {
        format!("{}-{STREAM_ID}", self.program())
    }

    fn millis(&self) -> i64 {
        self.time.timestamp_millis()
    }

    fn at(&self, pattern: &str) -> String {
        self.time.format(pattern).to_string()
    }

    fn iso(&self) -> String {
        self.at("%FT%T%.6fZ")
    }
}

/// The klog records of the recording, and every tenth of its audit events.
fn raw_logs() -> [String; 2] {
    let read = |path| std::fs::read_to_string(path).unwrap();
    let is_klog = |line: &&str| line.starts_with(['I', 'W', 'E']) || line.starts_with("Trace[");
    let klog = read(LOG).lines().filter(is_klog).map(|line| format!("{}\n", line.trim_end())).collect();
    [klog, read(AUDIT_LOG).lines().step_by(10).map(|line| format!("{line}\n")).collect()]
}

/// The lines of both logs, oldest first.
fn events() -> Vec<Event> {
    let [klog, audit] = raw_logs();
    let mut time = chrono::DateTime::UNIX_EPOCH;
    let mut events: Vec<_> = klog
        .lines()
        .map(|line| {
            let own = chrono::NaiveDateTime::parse_from_str(&format!("2026{}", &line[1..21]), "%Y%m%d %T%.6f");
            time = own.map_or(time, |own| own.and_utc());
            Event { time, is_audit: false, text: line.to_owned() }
        })
        .collect();
    events.extend(audit.lines().map(|line| {
        let time = serde_json::from_str::<Value>(line).unwrap()["stageTimestamp"].as_str().unwrap().parse().unwrap();
        Event { time, is_audit: true, text: line.to_owned() }
    }));
    events.sort_by_key(|event| event.time);
    events
}

fn newest_first() -> Vec<Event> {
    events().into_iter().rev().collect()
}

fn lines_of(events: &[Event], line: impl Fn(&Event) -> String) -> String {
    events.iter().map(|event| line(event) + "\n").collect()
}

fn list_of(events: &[Event], entry: impl Fn(&Event) -> Value) -> Value {
    events.iter().map(entry).collect()
}

fn table_of(header: &str, delimiter: u8, events: &[Event], row: impl Fn(&Event) -> Vec<String>) -> String {
    let mut writer = csv::WriterBuilder::new().delimiter(delimiter).flexible(true).from_writer(Vec::new());
    writer.write_record(header.split(',')).unwrap();
    events.iter().for_each(|event| writer.write_record(row(event)).unwrap());
    String::from_utf8(writer.into_inner().unwrap()).unwrap()
}

/// Checks that each input gives the rows of the raw logs, with no warning.
#[track_caller]
fn assert_same_rows(scratch: &Scratch, sql: &str, inputs: &[&str]) {
    let [klog, audit] = raw_logs();
    scratch.write("raw/apiserver.log", klog);
    scratch.write("raw/audit.log", audit);
    let expected = scratch.rows(sql, &["raw"]);
    assert!(expected.len() > 50);
    for input in inputs {
        let run = scratch.klogq(&["query", sql, input, "--format", "csv", "--exact"]);
        let difference = run.rows().into_iter().zip(&expected).find(|(found, expected)| found != *expected);
        assert_eq!((run.status, &*run.err, difference, run.rows().len()), (0, "", None, expected.len()), "{input}");
    }
}

#[track_caller]
fn assert_same_logs(scratch: &Scratch, inputs: &[&str]) {
    assert_same_rows(scratch, &format!("{KLOG_ROWS}; {AUDIT_ROWS}"), inputs);
}

fn insights_row(event: &Event) -> Vec<String> {
    vec![event.at("%F %T%.3f"), event.stream(), event.text.clone()]
}

#[test]
fn cloudwatch_commands() {
    let scratch = Scratch::new();
    let event =
        |event: &Event| json!({"logStreamName": event.stream(), "timestamp": event.millis(), "message": event.text});
    scratch.write("filter", format!("{:#}", json!({"events": list_of(&events(), event), "searchedLogStreams": []})));
    scratch.write(
        "tail",
        lines_of(&events(), |event| format!("{} {} {}", event.at("%FT%T%.6f+00:00"), event.stream(), event.text)),
    );
    scratch.write("insights", table_of("@timestamp,@logStream,@message", b',', &newest_first(), insights_row));
    let fields = |event: &Event| {
        let named = ["@timestamp", "@logStream", "@message"].into_iter().zip(insights_row(event));
        named.map(|(field, value)| json!({"field": field, "value": value})).collect()
    };
    scratch
        .write("results", format!("{:#}", json!({"results": list_of(&newest_first(), fields), "status": "Complete"})));
    assert_same_logs(&scratch, &["filter", "tail", "insights", "results"]);
}

#[test]
fn cloudwatch_in_a_bucket() {
    let scratch = Scratch::new();
    let events = events();
    for (hour, part) in events.chunks(events.len() / 2 + 1).enumerate() {
        let batch = |batch: &[Event]| {
            let events = list_of(batch, |event| json!({"id": "1", "timestamp": event.millis(), "message": event.text}));
            gzip(
                json!({"messageType": "DATA_MESSAGE", "logStream": batch[0].stream(), "logEvents": events}).to_string(),
            )
        };
        let control = json!({"messageType": "CONTROL_MESSAGE", "logStream": "", "logEvents": [{"timestamp": events[0].millis(), "message": "CWL"}]});
        let batches = part.chunk_by(|left, right| left.is_audit == right.is_audit).flat_map(batch);
        let object: Vec<_> = gzip(control.to_string()).into_iter().chain(batches).collect();
        scratch.write(&format!("firehose/2026/12/25/0{hour}/yard-1-2026-12-25-0{hour}-00-00-77aa"), object);
        for is_audit in [false, true] {
            let own: Vec<_> = part.iter().filter(|event| event.is_audit == is_audit).cloned().collect();
            let text = lines_of(&own, |event| format!("{} {}", event.at("%FT%T%.3fZ"), event.text));
            scratch.write(&format!("export/task/{}/00000{hour}.gz", own[0].stream()), gzip(text));
        }
    }
    assert_same_logs(&scratch, &["firehose", "export"]);
    for input in ["firehose", "export"] {
        assert_eq!(scratch.rows("SELECT count(DISTINCT stream), count(DISTINCT run) FROM lines", &[input]), ["2,1"]);
    }
}

#[test]
fn a_csv_file_may_have_been_through_a_spreadsheet() {
    let scratch = Scratch::new();
    let header = "@timestamp,@logStream,@message";
    let plain = table_of(header, b',', &newest_first(), insights_row);
    let german = |event: &Event| vec![event.at("%d.%m.%Y %T%.3f"), event.stream(), event.text.clone()];
    scratch.write(
        "semicolons",
        format!("\u{feff}sep=;\r\n{}", table_of(header, b';', &events(), german).replace('\n', "\r\n")),
    );
    scratch.write("tabs", format!("Logs of Tuesday\n\n{}", table_of(header, b'\t', &events(), insights_row)));
    scratch.write("commas", plain.replace('\n', ",\r") + ",,,\r");
    assert_same_logs(&scratch, &["semicolons", "tabs", "commas"]);
}

#[test]
fn aks_diagnostics() {
    let scratch = Scratch::new();
    let category = |event: &Event| if event.is_audit { "kube-audit" } else { "kube-apiserver" };
    let record = |event: &Event| {
        let properties = json!({"log": format!("{}\n", event.text), "stream": "stderr", "pod": "kube-apiserver-7c-x"});
        json!({"category": category(event), "properties": properties, "time": event.iso()})
    };
    for part in [false, true]
        .map(|is_audit| events().into_iter().filter(|event| event.is_audit == is_audit).collect::<Vec<_>>())
    {
        let path = format!(
            "blobs/insights-logs-{}/resourceId=/S/YARD/y=2026/m=12/d=25/h=09/m=00/PT1H.json",
            category(&part[0])
        );
        scratch.write(&path, lines_of(&part, |event| record(event).to_string()));
    }
    scratch.write(
        "hub",
        events()
            .chunks(40)
            .map(|batch| json!({"records": list_of(batch, record)}).to_string() + "\n")
            .collect::<String>(),
    );
    let row =
        |event: &Event| vec![event.at("%-m/%-d/%Y, %-I:%M:%S%.3f %p"), category(event).to_owned(), event.text.clone()];
    scratch.write("table", table_of("TimeGenerated [UTC],Category,log_s", b',', &newest_first(), row));
    assert_same_logs(&scratch, &["blobs", "hub", "table"]);
    assert_eq!(scratch.rows("SELECT DISTINCT run FROM lines", &["blobs"]), ["blobs/resourceId=/S/YARD"]);
}

#[test]
fn the_aks_audit_table() {
    let scratch = Scratch::new();
    let audit: Vec<_> = newest_first().into_iter().filter(|event| event.is_audit).collect();
    let header = "AuditId,Stage,RequestUri,Verb,User,SourceIps,UserAgent,ObjectRef,ResponseStatus,RequestReceivedTime [UTC],StageReceivedTime [UTC]";
    let keys = "auditID stage requestURI verb user sourceIPs userAgent objectRef responseStatus requestReceivedTimestamp stageTimestamp";
    let row = |event: &Event| {
        let event: Value = serde_json::from_str(&event.text).unwrap();
        let cell = |key| match &event[key] {
            Value::String(text) => match text.parse::<chrono::DateTime<chrono::Utc>>() {
                Ok(time) => time.format("%-m/%-d/%Y, %-I:%M:%S%.6f %p").to_string(),
                Err(_) => text.clone(),
            },
            Value::Null => String::new(),
            other => other.to_string(),
        };
        keys.split(' ').map(cell).collect()
    };
    let table = table_of(header, b',', &audit, row);
    scratch.write("table", &table);
    assert_same_rows(&scratch, AUDIT_ROWS, &["table"]);
    scratch.write("local", table.replace("[UTC]", "[Local Time]"));
    scratch
        .klogq(&["query", "FROM audit_events", "local"])
        .says(0, "local: line 2: the time `12/25/2026")
        .says(0, "local zone");
}

#[test]
fn loki() {
    let scratch = Scratch::new();
    let job = |event: &Event| if event.is_audit { "audit" } else { "control/kube-apiserver" };
    let labels = |event: &Event| format!("{{job=\"{}\", stream=\"stderr\"}}", job(event));
    scratch.write(
        "default",
        lines_of(&newest_first(), |event| format!("{} {:50} {}", event.at("%FT%TZ"), labels(event), event.text)),
    );
    scratch.write(
        "jsonl",
        lines_of(&newest_first(), |event| {
            json!({"labels": {"job": job(event)}, "line": event.text, "timestamp": event.iso()}).to_string()
        }),
    );
    scratch.write("raw.txt", lines_of(&newest_first(), |event| event.text.clone()));
    assert_same_logs(&scratch, &["default", "jsonl", "raw.txt"]);
}

#[test]
fn gke_control_plane_logs() {
    let scratch = Scratch::new();
    let klog: Vec<_> = newest_first().into_iter().filter(|event| !event.is_audit).collect();
    let entry = |event: &Event| {
        let log = "projects/yard/logs/container.googleapis.com%2Fapiserver";
        let mut entry = json!({"logName": log, "timestamp": event.iso(), "jsonPayload": {"message": event.text}});
        if !event.text.starts_with("Trace[") {
            let (header, message) = event.text.split_once("] ").unwrap();
            let words: Vec<_> = header.split_whitespace().collect();
            let (file, line) = words[3].split_once(':').unwrap();
            entry["severity"] = ["INFO", "WARNING", "ERROR"].into_iter().find(|word| word[..1] == header[..1]).into();
            entry["sourceLocation"] = json!({"file": file, "line": line});
            entry["jsonPayload"] = json!({"message": message, "pid": words[2]});
        }
        entry
    };
    scratch.write("read", format!("{:#}", list_of(&klog, entry)));
    assert_same_rows(&scratch, KLOG_ROWS, &["read"]);
}

#[test]
fn gke_audit_entries() {
    let scratch = Scratch::new();
    let entry = |second: u8, method: &str, name: &str, status: Value| {
        let payload = json!({
            "methodName": format!("io.k8s.{method}"), "resourceName": name, "status": status,
            "authenticationInfo": {"principalEmail": "ferry"}, "requestMetadata": {"callerIp": "192.0.2.7"},
        });
        json!({"protoPayload": payload, "operation": {"id": format!("id{second}")}, "timestamp": format!("2024-03-09T14:02:0{second}Z")})
    };
    let entries = json!([
        entry(4, "get", "readyz", json!({})),
        entry(3, "core.v1.pods.eviction.create", "core/v1/namespaces/depot/pods/van/eviction", json!({"code": 8})),
        entry(2, "apps.v1.deployments.list", "apps/v1/deployments", json!({"code": 7, "message": "no"})),
        entry(1, "core.v1.namespaces.delete", "core/v1/namespaces/depot/namespaces/depot", json!({"code": 0})),
    ]);
    scratch.write("read", format!("{entries:#}"));
    let sql = "SELECT audit_id, username, client_ip, verb, namespace, resource, object_name, subresource, status, duration_ms FROM audit_events";
    assert_eq!(
        scratch.rows(sql, &["read"]),
        [
            "id1,ferry,192.0.2.7,DELETE,depot,namespaces,depot,,200,",
            "id2,ferry,192.0.2.7,LIST,,deployments,,,403,",
            "id3,ferry,192.0.2.7,POST,depot,pods,van,eviction,429,",
            "id4,ferry,192.0.2.7,GET,,,,,200,",
        ]
    );
}

#[test]
fn audit_events_in_any_json_layout() {
    let scratch = Scratch::new();
    let [_, audit] = raw_logs();
    let events: Vec<Value> = audit.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    let list = |items: &[Value]| {
        json!({"kind": "EventList", "apiVersion": "audit.k8s.io/v1", "items": items}).to_string() + "\n"
    };
    scratch.write("indented", events.iter().map(|event| format!("{event:#}\n")).collect::<String>());
    scratch.write("array", json!(events).to_string());
    scratch.write("batches", events.chunks(7).map(list).collect::<String>());
    scratch.write("commas", format!("[\n{}]\n", audit.replace('\n', ",\n")));
    scratch.write("cr", audit.replace('\n', "\r"));
    scratch.write(
        "nodes",
        audit.lines().enumerate().map(|(index, line)| format!("master-{} {line}\n", index % 3)).collect::<String>(),
    );
    let (old, new) = audit.split_at(audit.find('\n').unwrap() + 1);
    scratch.write("rotated/audit-2026-12-25T09-00-00.000.json", old);
    scratch.write("rotated/audit.json.gz", gzip(format!("[{}]", new.trim_end().replace('\n', ","))));
    assert_same_rows(&scratch, AUDIT_ROWS, &["indented", "array", "batches", "commas", "cr", "nodes", "rotated"]);
    assert_eq!(scratch.rows("SELECT DISTINCT stream FROM lines", &["rotated"]), ["rotated/audit.json.gz"]);
    let second_line = format!("{:#}", events[0]).lines().count() + 1;
    assert_eq!(
        scratch.rows("SELECT line FROM lines LIMIT 2", &["indented"]),
        ["1".to_owned(), second_line.to_string()]
    );
}

#[test]
fn an_export_larger_than_the_memory_for_sorting_comes_back_in_order() {
    let scratch = Scratch::new();
    let padding = "x".repeat(10_000);
    let event = |number: i64| json!({"ingestionTime": 0, "timestamp": 1_709_992_927_000 + number / 2, "message": format!("{HEADER} {number} {padding}")});
    scratch.write("events", json!({"events": (0..2000).rev().map(event).collect::<Value>()}).to_string());
    let found = scratch.rows("SELECT split_part(message, ' ', 1) FROM lines", &["events"]);
    assert!(found.iter().map(|number| number.parse::<i32>().unwrap()).eq(0..2000));
}

#[test]
fn a_cut_export_gives_its_whole_entries_and_exits_3() {
    let scratch = Scratch::new();
    let event = |message| json!({"ingestionTime": 0, "timestamp": 1_709_992_927_000_i64, "message": format!("{HEADER} {message}")});
    let text = format!("{:#}", json!({"events": [event("first"), event("second"), event("third")]}));
    scratch.write("events", &text[..text.find("third").unwrap() + 2]);
    let run = scratch.klogq(&["query", "SELECT message FROM lines WHERE format = 'klog'", "events", "-f", "csv"]);
    assert_eq!(run.says(3, "events: line 13: the JSON ends inside an entry").rows(), ["first", "second", "th"]);
}

#[test]
fn a_format_that_is_not_read_is_named() {
    let scratch = Scratch::new();
    for (text, advice) in [
        (
            "2024-03-09T14:02:07.1Z AUDIT: id=\"7\" stage=\"ResponseComplete\" method=\"get\"\n",
            "--audit-log-format=json",
        ),
        ("---\ninsertId: a1\nlogName: projects/yard/logs/x\n", "--format=json"),
        ("@timestamp,verb\n2024-03-09 14:02:07.000,get\n", "no column @message"),
    ] {
        scratch.write("in/file", text);
        for input in ["in", "in/file"] {
            scratch.klogq(&["query", "FROM audit_events", input]).says(0, advice);
        }
    }
}

#[test]
#[cfg_attr(not(corpus), ignore = "needs KLOGQ_CORPUS")]
fn each_sample_of_an_export_gives_its_counts() {
    let sql = "SELECT (SELECT count(*) FROM audit_events), (SELECT count(*) FROM lines WHERE format <> 'audit'),
        (SELECT count(*) FROM traces WHERE complete), count(DISTINCT run), sum(unparsed) FROM files WHERE records > 0";
    for name in names_in(corpus("exports")).iter().filter(|name| *name != "README.md") {
        let expected = match name.as_str() {
            "gke-logging-read-apiserver.json" => "0,3,1",
            name if name.starts_with("gke") || name.starts_with("oc-") || name.contains("AKSAudit") => "10,0,0",
            name if name.starts_with("eks") => "10,5,1",
            name if name.starts_with("must-gather") => "10,6,1",
            _ => "10,3,1",
        };
        assert_eq!(rows(sql, &corpus(&format!("exports/{name}"))), [format!("{expected},1,0")], "{name}");
    }
    klogq(&["query", "FROM lines", &corpus("exports/README.md")]).says(0, "no record of a known format");
}

#[test]
fn a_reply_that_says_it_is_partial_is_reported_so() {
    let scratch = Scratch::new();
    let event =
        json!({"logStreamName": "etcd-a", "timestamp": 1_709_992_927_000_i64, "message": format!("{HEADER} a")});
    let page = |token: Option<&str>| json!({"events": [event], "nextToken": token}).to_string();
    let row = json!([{"field": "@message", "value": format!("{HEADER} a")}]);
    let result = |matched: f64, status| {
        json!({"statistics": {"recordsMatched": matched}, "results": [row], "status": status}).to_string()
    };
    for (text, status, words) in [
        (page(Some("two")), 3, "`nextToken`"),
        (page(Some("two")) + &page(None), 0, ""),
        (result(1.0, "Complete"), 0, ""),
        (result(48_211.0, "Complete"), 3, "1 of the 48211 records"),
        (result(1.0, "Running"), 3, "is Running"),
    ] {
        scratch.klogq(&["query", "FROM lines", &scratch.write("a.json", text)]).says(status, words);
    }
}

#[test]
fn a_first_entry_that_is_larger_than_the_sample_is_read() {
    let scratch = Scratch::new();
    let event = |text: String| json!({"logStreamName": "etcd-a", "timestamp": 1_709_992_927_000_i64, "message": format!("{HEADER} {text}")});
    let file =
        scratch.write("a.json", format!("{:#}", json!({"events": [event("x".repeat(400_000)), event("y".into())]})));
    assert_eq!(rows("SELECT component, length(message) FROM lines", &file), ["etcd,400000", "etcd,1"]);
}

#[test]
fn a_custom_resource_on_gke_and_a_line_from_the_cri_parser_of_fluent_bit_are_read() {
    let scratch = Scratch::new();
    let payload = json!({"serviceName": "k8s.io", "methodName": "example.depot.v1.crates.delete", "resourceName": "depot.example/v1/crates/blue"});
    let gke = scratch.write("gke.json", json!({"protoPayload": payload, "insertId": "a"}).to_string());
    assert_eq!(
        rows("SELECT api_verb, api_group, resource, object_name FROM audit_events", &gke),
        ["delete,depot.example,crates,blue"]
    );
    let line = |container| {
        json!({"stream": "stderr", "message": format!("{HEADER} a"), "kubernetes": {"container_name": container}})
            .to_string()
    };
    let fluent = scratch.write("fluent.json", [line("etcd"), line("kube-scheduler")].join("\n"));
    assert_eq!(rows("SELECT component FROM lines", &fluent), ["etcd", "kube-scheduler"]);
}
