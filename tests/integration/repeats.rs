//! Each record counts once, however many times the inputs hold it, and two records are never taken for one.

use std::ops::Range;

use serde_json::{Value, json};

use crate::support::{Scratch, append, gzip, rows_of, tar};

fn clock(number: usize) -> String {
    format!("{:02}:{:02}:{:02}", 10 + number / 3600, number / 60 % 60, number % 60)
}

/// One record a second. Their times are round, so that no single one proves anything.
fn records(numbers: Range<usize>) -> String {
    numbers.map(|number| format!("I0309 {}.000000       1 crane.go:7] lift {number}\n", clock(number))).collect()
}

fn event(number: usize) -> Value {
    json!({
        "kind": "Event", "apiVersion": "audit.k8s.io/v1", "level": "Metadata", "auditID": format!("id-{number}"),
        "stage": "ResponseComplete", "requestURI": "/api/v1/pods?a=1&b=2", "verb": "list", "user": {"username": "porter"},
        "stageTimestamp": format!("2024-03-09T{}.250000Z", clock(number)),
    })
}

fn lines_of(values: impl IntoIterator<Item = Value>) -> String {
    values.into_iter().map(|value| format!("{value}\n")).collect()
}

/// As the API server writes them, with Go's escapes.
fn events(numbers: impl IntoIterator<Item = usize>) -> String {
    lines_of(numbers.into_iter().map(event)).replace('&', "\\u0026")
}

fn journal(host: &str, unit: &str, numbers: Range<usize>) -> String {
    numbers
        .map(|number| format!("Mar 09 {} {host} {unit}[7]: {}", clock(number), records(number..number + 1)))
        .collect()
}

fn cloudwatch(number: usize, id: usize) -> Value {
    let time = 1_709_978_400_000 + 1000 * number;
    json!({"logStreamName": "etcd-a", "timestamp": time, "message": records(number..number + 1), "eventId": id.to_string()})
}

/// How many records a directory of these files has.
#[track_caller]
fn count(files: &[(&str, &[u8])]) -> usize {
    let scratch = Scratch::new();
    files.iter().for_each(|(name, bytes)| drop(scratch.write(&format!("in/{name}"), bytes)));
    let rows = scratch.rows("SELECT count(*) FROM lines; SELECT sum(records) FROM files", &["in"]);
    assert_eq!(rows.first(), rows.last());
    rows[0].parse().unwrap()
}

#[test]
fn a_copy_counts_once_whatever_its_name_and_form() {
    let whole = records(0..50);
    let stamped: String = whole.lines().map(|line| format!("2024-03-09T10:00:00.000000001Z {line}\n")).collect();
    for (name, copy) in [
        ("a.log.bak", whole.clone().into_bytes()),
        ("a.log.1", records(0..30).into_bytes()),
        ("Copy of a.txt", whole[..1000].into()),
        ("b.gz", gzip(&whole)),
        ("crlf", whole.replace('\n', "\r\n").into_bytes()),
        ("middle", records(20..30).into_bytes()),
        ("stamped", stamped.into_bytes()),
        ("loki.jsonl", lines_of((10..40).rev().map(|number| cloudwatch(number, number))).into_bytes()),
    ] {
        assert_eq!(count(&[("a.log", whole.as_bytes()), (name, &copy)]), 50, "{name}");
    }
}

#[test]
fn downloads_that_overlap_count_once_and_files_says_where() {
    let scratch = Scratch::new();
    for (name, numbers) in [("first", 0..30), ("second", 20..45), ("third", 25..48), ("within", 2..9)] {
        scratch.write(name, records(numbers));
    }
    assert_eq!(
        scratch.rows("SELECT records, note FROM files", &["."]),
        [
            "30,",
            "15,\"some of its records are in ./first, and count only there\"",
            "3,\"some of its records are in ./first and other files, and count only there\"",
            "0,skipped: its records are in ./first",
        ]
    );
    assert_eq!(scratch.rows("SELECT count(*) FROM lines WHERE raw LIKE '%lift 2%'", &["."]), ["11"]);
    assert_eq!(scratch.rows("SELECT count(*) FROM lines", &[".", "--run-by", "file"]), ["85"]);
}

#[test]
fn a_download_that_starts_inside_a_record_adds_none_of_its_lines() {
    let rest = "\tcrane.lift()\n\t\tcrane.go:9\n >\n";
    let early = format!(
        "{}I0309 {}.500000       1 crane.go:8] \"Stuck\" stack=<\n{rest}{}",
        records(0..20),
        clock(19),
        records(20..30)
    );
    for end in [25, 40, 100] {
        let late = format!("{rest}{}", records(20..end));
        assert_eq!(count(&[("a.log", early.as_bytes()), ("b.log", late.as_bytes())]), 1 + end.max(30), "{end}");
    }
    let alone = format!("{rest}{}", records(20..100));
    assert_eq!(count(&[("a.log", records(20..30).as_bytes()), ("b.log", alone.as_bytes())]), 3 + 80);
}

#[test]
fn an_overlap_is_found_deep_inside_large_files() {
    let (long, excerpt, later) = (records(0..45_000), records(30_000..30_010), records(44_000..48_000));
    let padded = |text: &str| text.replace('\n', &format!(" {}\n", "x".repeat(100)));
    let [long, excerpt, later] = [long, excerpt, later].map(|text| padded(&text));
    assert_eq!(count(&[("long", long.as_bytes()), ("excerpt", excerpt.as_bytes())]), 45_000);
    assert_eq!(count(&[("long.gz", &gzip(&long)), ("later.gz", &gzip(&later))]), 48_000);
}

#[test]
fn an_audit_event_counts_once_from_both_backends_and_when_it_is_sent_again() {
    let item = |number| Value::from_iter(event(number).as_object().unwrap().clone().into_iter().skip(2));
    let batch = |numbers: Range<usize>| json!({"kind": "EventList", "items": Vec::from_iter(numbers.map(item))});
    let webhook = lines_of([batch(5..30), batch(20..60), batch(20..60)]);
    assert_eq!(count(&[("audit.log", events(0..50).as_bytes()), ("hook.json", webhook.as_bytes())]), 60);
    assert_eq!(count(&[("audit.log", events((0..9000).chain(10..8000).chain([8999, 9000])).as_bytes())]), 9001);
    assert_eq!(count(&[("audit.log.1", events(0..30).as_bytes()), ("audit.log", events(25..40).as_bytes())]), 40);
}

#[test]
fn the_admin_category_of_aks_adds_nothing_to_the_whole_one() {
    let entry = |category, number| json!({"category": category, "time": "2024-03-09T10:00:00Z", "properties": {"log": event(number).to_string(), "pod": "a"}});
    let path = |category| format!("insights-logs-{category}/resourceId=/S/C/y=2024/m=03/d=09/h=10/m=00/PT1H.json");
    let all = lines_of((0..20).map(|number| entry("kube-audit", number)));
    let writes = lines_of((0..20).step_by(3).map(|number| entry("kube-audit-admin", number)));
    assert_eq!(count(&[(&path("kube-audit"), all.as_bytes()), (&path("kube-audit-admin"), writes.as_bytes())]), 20);
    assert_eq!(count(&[("hub.json", (writes + &all).as_bytes())]), 20);
}

#[test]
fn a_split_entry_of_gke_is_one_request() {
    let part = |index: usize| {
        json!({
            "protoPayload": {"methodName": "io.k8s.core.v1.configmaps.update", "resourceName": "core/v1/configmaps/a", "request": {"part": index}},
            "insertId": format!("a.{index}"), "operation": {"id": "a"}, "timestamp": "2024-03-09T10:00:00.5Z", "split": {"index": index},
        })
    };
    assert_eq!(count(&[("gke.json", lines_of((0..3).map(part)).as_bytes())]), 1);
}

#[test]
fn a_batch_that_a_shipper_sent_again_counts_once() {
    let with_new_ids = (0..30).chain(20..50).enumerate().map(|(id, number)| cloudwatch(number, id));
    assert_eq!(count(&[("a.json", lines_of(with_new_ids).as_bytes())]), 50);
    assert_eq!(count(&[("a.json", lines_of([cloudwatch(1, 1), cloudwatch(1, 1), cloudwatch(2, 2)]).as_bytes())]), 2);
    let batch = |numbers: Range<usize>| lines_of(numbers.map(|number| cloudwatch(number, number)));
    let name = |minute| format!("2024/03/09/10/eks-1-2024-03-09-10-{minute}-00-6f1c");
    assert_eq!(count(&[(&name("00"), batch(0..30).as_bytes()), (&name("01"), batch(20..50).as_bytes())]), 50);
    assert_eq!(
        count(&[("syslog", (journal("ash", "kubelet", 0..30) + &journal("ash", "kubelet", 20..50)).as_bytes())]),
        50
    );
}

#[test]
fn a_journal_counts_once_whole_by_unit_and_in_syslog() {
    let started = "Mar 09 10:00:30 ash systemd[1]: Started a unit.\n".repeat(2);
    let whole = journal("ash", "kubelet", 10..30) + &started + &journal("ash", "etcd", 30..40);
    let syslog = whole.replace("Mar 09", "Mar  9").replace(" ash ", " ash.yard.example ");
    let unit = journal("ash", "kubelet", 0..30) + &journal("ash", "kubelet", 50..60);
    assert_eq!(count(&[("all", whole.as_bytes()), ("messages", syslog.as_bytes()), ("unit", unit.as_bytes())]), 52);
}

#[test]
fn a_member_that_was_appended_again_counts_once() {
    let archive = tar(&[("a.log", records(0..30).as_bytes()), ("a.log", records(0..50).as_bytes())]);
    assert_eq!(count(&[("a.tar", &archive)]), 50);
    // These have the same name, size and start.
    let [one, other] = ["one", "two"].map(|last| records(0..30) + &records(30..31).replace("lift", last));
    assert_eq!(count(&[("a.tar", &tar(&[("a.log", one.as_bytes()), ("a.log", other.as_bytes())]))]), 62);
}

#[test]
fn records_that_only_have_the_same_text_stay_two() {
    let twice = records(0..5) + &records(4..9);
    assert_eq!(count(&[("a.log", twice.as_bytes())]), 10);
    assert_eq!(count(&[("a.log", twice.as_bytes()), ("b.log", records(3..9).as_bytes())]), 10);
    assert_eq!(count(&[("a.json", lines_of([cloudwatch(1, 1), cloudwatch(1, 2)]).as_bytes())]), 2);
    // Two servers start alike, and then go their own ways.
    let [one, other] = ["one", "two"].map(|own| records(0..3) + &records(3..9).replace("lift", own));
    assert_eq!(count(&[("a.log", one.as_bytes()), ("b.log", other.as_bytes())]), 18);
    assert_eq!(
        count(&[("a", journal("ash", "kubelet", 0..9).as_bytes()), ("b", journal("elm", "kubelet", 0..9).as_bytes())]),
        18
    );
    let same = records(0..9);
    assert_eq!(
        count(&[
            ("kind-version.txt", b"v1"),
            ("ash/kubelet.log", same.as_bytes()),
            ("elm/kubelet.log", same.as_bytes())
        ]),
        18
    );
    // A client may send one Audit-ID with every request.
    assert_eq!(count(&[("audit.log", events(0..9).replace("id-1", "id-0").as_bytes())]), 9);
}

#[test]
fn a_session_notices_a_copy_that_appears_and_a_log_that_outgrows_it() {
    let scratch = Scratch::new();
    let log = scratch.write("in/a.log", records(0..30));
    let ask = async |session: &klogq::Session| rows_of(session.sql("SELECT count(*) FROM lines").await.unwrap()).await;
    tokio::runtime::Runtime::new().unwrap().block_on(async {
        let session = klogq::Session::open([scratch.path("in")], klogq::Options::default()).await.unwrap();
        assert_eq!(ask(&session).await, ["30"]);
        scratch.write("in/b.log", records(0..40));
        assert_eq!(ask(&session).await, ["40"]);
        append(&log, records(30..50));
        assert_eq!(ask(&session).await, ["50"]);
        std::fs::remove_file(&log).unwrap();
        assert_eq!(ask(&session).await, ["40"]);
    });
}
