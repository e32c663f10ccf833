//! Real API servers from 1.18 to 1.34, against what their clients saw.

use serde_json::Value;

use crate::support::{klogq, names_in};

struct Recording {
    name: String,
    truth: Value,
}

fn recordings() -> impl Iterator<Item = Recording> {
    names_in("fixtures/recorded").into_iter().filter(|name| name.starts_with('v')).map(|name| Recording {
        truth: serde_json::from_slice(&std::fs::read(format!("fixtures/recorded/{name}/truth.json")).unwrap()).unwrap(),
        name,
    })
}

impl Recording {
    fn query(&self, sql: &str) -> Vec<Value> {
        let (directory, zone) = (
            format!("fixtures/recorded/{}", self.name),
            if self.name.ends_with("kolkata") { "Asia/Kolkata" } else { "UTC" },
        );
        serde_json::from_str(&klogq(&["query", sql, &directory, "-f", "json", "--year", "2026", "--tz", zone]).ok())
            .unwrap()
    }

    fn list(&self, key: &str) -> impl Iterator<Item = &Value> {
        self.truth[key].as_array().unwrap().iter()
    }

    fn has_traces(&self) -> bool {
        self.name != "v1.31-text-v0"
    }
}

fn millis(time: &Value) -> i64 {
    chrono::DateTime::parse_from_rfc3339(time.as_str().unwrap()).unwrap().timestamp_millis()
}

fn path(request: &Value) -> &str {
    request["url"].as_str().unwrap().split('?').next().unwrap()
}

#[test]
fn allocations_are_the_services_that_were_created() {
    for recording in recordings() {
        let is_logged = recording.name.as_str() > "v1.23";
        let ips = |service: &Value| {
            service["cluster_ips"]
                .as_array()
                .into_iter()
                .flatten()
                .filter(|ip| *ip != "None")
                .map(|ip| format!("{} {ip}", service["name"]))
                .collect::<Vec<_>>()
        };
        let mut expected: Vec<_> = recording
            .list("services")
            .filter(|service| is_logged && service["persisted"] == true)
            .flat_map(ips)
            .collect();
        let mut found: Vec<_> = recording
            .query("SELECT service, ip FROM allocations")
            .iter()
            .map(|row| format!("{} {}", row["service"], row["ip"]))
            .collect();
        expected.sort();
        found.sort();
        assert_eq!(found, expected, "{}", recording.name);
    }
}

#[test]
fn each_slow_request_has_its_trace() {
    for recording in recordings().filter(Recording::has_traces) {
        let traces = recording.query("SELECT verb, url, start_ts, duration_ms FROM traces WHERE kind = 'request' AND complete AND resource IS NOT NULL");
        let is_slow = |request: &&Value| {
            request["latency_ms"].as_f64().unwrap() > 550.0
                && path(request) != "/readyz"
                && !request["url"].to_string().contains("watch")
        };
        let slow: Vec<_> = recording.list("requests").filter(is_slow).collect();
        assert_eq!((slow.len(), traces.len()), (33, 33), "{}", recording.name);
        for request in slow {
            let is_its = |trace: &Value| {
                trace["url"] == path(request)
                    && trace["verb"].as_str().unwrap().replace("LIST", "GET") == request["verb"]
                    && (millis(&trace["start_ts"]) - millis(&request["start"])).abs() <= 300
                    && (trace["duration_ms"].as_f64().unwrap() - request["latency_ms"].as_f64().unwrap()).abs() <= 300.0
            };
            assert!(traces.iter().any(is_its), "{}: {request}", recording.name);
        }
    }
}

#[test]
fn the_planted_stalls_and_webhooks_are_found() {
    for recording in recordings().filter(Recording::has_traces) {
        let episodes = recording.query("SELECT start_ts, end_ts, cause, is_stall FROM episodes");
        let kinds: Vec<_> = episodes
            .iter()
            .map(|episode| format!("{} {}", episode["cause"].as_str().unwrap(), episode["is_stall"]))
            .collect();
        assert_eq!(kinds, ["storage true", "webhook false", "storage true"], "{}", recording.name);
        for (stall, planted) in [&episodes[0], &episodes[2]].into_iter().zip(recording.list("stalls")) {
            let errors = [("start_ts", "start"), ("end_ts", "end")]
                .map(|(found, truth)| (millis(&stall[found]) - millis(&planted[truth])).abs());
            assert!(errors.iter().all(|error| *error <= 600), "{}: {errors:?}", recording.name);
        }
        let unbalanced =
            "SELECT trace_id FROM traces WHERE least(storage_ms, webhook_ms, response_ms, other_ms, unaccounted_ms) < 0
            OR abs(storage_ms + webhook_ms + response_ms + other_ms + unaccounted_ms - duration_ms) > 0.001";
        assert_eq!(recording.query(unbalanced), [Value::Null; 0]);
    }
}

#[test]
fn each_failed_call_counts_once() {
    for recording in recordings() {
        let counts = recording.query("SELECT policy || ' ' || reason || ' ' || count(*) AS text FROM webhook_failures GROUP BY policy, reason ORDER BY 1");
        let counts: Vec<_> = counts.iter().map(|row| row["text"].as_str().unwrap()).collect();
        assert_eq!(
            counts,
            ["closed connection_refused 4", "open connection_refused 4", "open timeout 1"],
            "{}",
            recording.name
        );
    }
}

#[test]
fn the_request_and_audit_logs_have_the_clients_lease_requests() {
    for recording in recordings() {
        let is_answered_lease = |request: &&Value| {
            path(request).contains("/namespaces/shop/leases")
                && !request["status"].is_null()
                && !request["url"].to_string().contains("watch")
        };
        let mut expected: Vec<_> = recording
            .list("requests")
            .filter(is_answered_lease)
            .map(|request| format!("{} {} {}", request["verb"].as_str().unwrap(), path(request), request["status"]))
            .collect();
        expected.sort();
        for table in ["audit_events", "requests"]
            .into_iter()
            .filter(|table| *table != "requests" || recording.name.contains("-v3"))
        {
            let sql = format!(
                "SELECT concat_ws(' ', verb, url, status) AS text FROM {table} WHERE resource = 'leases' AND namespace = 'shop' AND verb <> 'WATCH' AND status < 500 ORDER BY 1"
            );
            let found = recording.query(&sql);
            assert_eq!(
                found.iter().map(|row| row["text"].as_str().unwrap()).collect::<Vec<_>>(),
                expected,
                "{} {table}",
                recording.name
            );
        }
    }
}

#[test]
fn timeouts_are_read_in_every_wording() {
    for recording in recordings() {
        let log = std::fs::read_to_string(format!("fixtures/recorded/{}/apiserver.log", recording.name)).unwrap();
        let expected =
            log.lines().filter(|line| line.contains("timeout.go:") && line.contains("ost-timeout activity")).count();
        assert_eq!(
            recording.query("SELECT url FROM timeouts WHERE verb IS NOT NULL AND overrun_ms >= 0").len(),
            expected,
            "{}",
            recording.name
        );
    }
}
