//! Every saved query, on a small cluster whose answers can be read off its three logs.

use crate::support::{RECORDING, Run, Scratch, command, every_query_script, log_of, saved, saved_queries};

const FLEET: &str = "fixtures/fleet";

/// A query, further arguments, the columns to look at, and their rows.
type Known = (&'static str, &'static [&'static str], &'static str, &'static [&'static str]);

#[rustfmt::skip]
const KNOWN: &[Known] = &[
    ("api-groups", &[], "api_group, after_s", &["depot.example,2.0"]),
    ("auth-failures", &[], "requests, error", &["1,invalid bearer token"]),
    ("call-sites", &["fixtures/cases/15-allocations.log"], "count(*), max(streams), max(of_streams)", &["11,1,2"]),
    ("warning-events", &["fixtures/unseen/bad-image-released"], "count(*), count(DISTINCT reason), sum(times) FILTER (WHERE reason = 'Failed')", &["10,3,120"]),
    ("causes", &[], "cause, runs, failing_runs, first_in, worst_run", &["etcd-slow,1,1,1,fixtures/fleet"]),
    ("causes-by-run", &["-p", "cause=etcd-slow"], "run, rank, start_ts", &["fixtures/fleet,1,2024-03-09T14:04:57.000000Z"]),
    ("causes-over-time", &[], "since, cause, runs", &["2024-03-09T00:00:00.000000Z,etcd-slow,1"]),
    ("episode", &["-p", "episode=1"], "verb, agent", &["GET,porter", "LIST,clerk", "PUT,porter"]),
    ("episodes", &[], "duration_ms, traces, clients, worst_ms, cause, is_stall", &["3300.0,3,2,2600.0,storage,true"]),
    ("errors-by-source", &[], "max(source_file) FILTER (WHERE source_line = 210), sum(records)", &["dispatcher.go,11"]),
    ("errors-by-template", &["-p", "stream=fixtures/fleet/apiserver.log"], "category, records", &["unexplained,1", "webhook,1", "webhook,1", "timeout,1"]),
    ("etcd-during-stalls", &[], "episode, kind, events, worst_ms", &["1,slow_apply,1,212.4", "1,trace,1,212.6"]),
    ("etcd-summary", &[], "kind, events, worst_ms", &["slow_fsync,2,2500.0", "slow_apply,2,991.0", "trace,1,212.6", "late_heartbeat,2,30.5", "compaction,1,1.25", "leader_change,1,"]),
    ("event-timeline", &["-p", "step_ms=86400000"], "sum(events) FILTER (WHERE kind = 'slow_fsync'), max(max_ms)", &["2,2500.0"]),
    ("expensive-lists", &[], "total_ms, lists, resource, agent, cluster_wide, unpaged, consistent", &["1002.0,2,pods,clerk,2,1,1"]),
    ("failed-requests", &[], "requests, status, agent", &["1,429,clerk"]),
    ("finding-errors", &["-p", "rank=1"], "severity, is_own", &["INFO,true", "FATAL,true", "WARNING,false"]),
    ("findings", &[], "role, cause, explained_by", &["cause,etcd-slow,", "effect,lease-lost,1", "effect,requests-slow,1", "note,token-invalid,", "note,request-flood,", "note,webhook-down,"]),
    ("health", &[], "verdict, component", &["FAILING,kube-apiserver", "FAILING,kube-controller-manager", "FAILING,etcd"]),
    ("ip-owner", &["-p", "ip=10.96.0.10", "-p", "at=2024-03-09 14:04:25"], "service", &["paint"]),
    ("latency-by-resource", &[], "verb, resource, total_ms", &["GET,leases,2600.0", "LIST,pods,1000.0", "PUT,leases,699.0"]),
    ("latency-percentiles", &[], "verb, requests, p50_ms", &["LIST,2,501.0", "PUT,1,700.0"]),
    ("leader-election", &[], "event, lease, error", &["acquired,depot/gate,", "lost,depot/gate,timed out waiting for the condition", "exited,,"]),
    ("lease-renewals", &[], "renewal_ms, lease", &["3300.0,gate"]),
    ("leases-at-risk", &[], "duration_ms, verb, lease", &["2600.0,GET,gate"]),
    ("marks", &["-p", "stream=fixtures/fleet/apiserver.log", "-p", "only_traces=true"], "kind", &["trace", "trace", "trace"]),
    ("marks", &["-p", "stream=fixtures/fleet/apiserver.log"], "kind, cause", &["allocation,", "allocation,", "trace,storage", "trace,response", "trace,storage", "error,", "error,"]),
    ("out-of-order", &[], "earlier, worst_ms", &["1,1.0", "0,", "0,"]),
    ("overview", &[], "component, version, records, warnings, traces, steps, spans", &["kube-apiserver,v1.28.13,16,2,3,3,1", "kube-controller-manager,v1.28.13,8,0,0,0,0", "etcd,,9,6,0,0,0"]),
    ("priority-levels", &[], "priority_level, client, requests, refused", &[",clerk,2,1", ",porter,1,0"]),
    ("request-story", &["-p", "audit_id=a-3"], "source, duration_ms", &["span,699.0", "trace,699.0", "step,690.0", "request,700.0", "etcd,212.4"]),
    ("restarts", &[], "since_last_start_s, crash", &["70.0,leaderelection lost"]),
    ("service-ips", &[], "service, ip, after_s", &["paint,10.96.0.10,20.0", "wash,10.96.0.10,30.0"]),
    ("silences", &["-p", "limit=2"], "silent_s", &["59.74", "57.25"]),
    ("slo", &[], "verb, resource, scope, requests, p99_ms, limit_ms, is_met", &["PUT,leases,resource,1,700.0,1000,true", "LIST,pods,cluster,1,1000.0,30000,true"]),
    ("slow-clients", &[], "agent, traces, total_ms", &["porter,2,3299.0", "clerk,1,1000.0"]),
    ("slowest-traces", &["-p", "limit=2"], "duration_ms, line", &["2600.0,9", "1000.0,12"]),
    ("stalls", &[], "episode, start_ts", &["1,2024-03-09T14:04:57.000000Z"]),
    ("startup", &[], "serving_s, caches_synced_s, kube_dns_s", &["1.5,1.75,"]),
    ("templates", &[], "max(records), sum(records)", &["3,33"]),
    ("throttling", &[], "waits, total_ms, worst_ms", &["2,3250.0,2000.0"]),
    ("time-by-cause", &[], "total_ms, storage_ms, response_ms, unaccounted_ms", &["4299.0,3190.0,990.0,119.0"]),
    ("time-by-step", &[], "name, total_ms", &["About to write a response,2500.0", "Writing http response done,990.0", "Txn call completed,690.0"]),
    ("timeouts", &[], "verb, url, overrun_ms", &["GET,/api/v1/nodes/yard,3.0"]),
    ("top-talkers", &[], "requests, agent, lists, writes", &["2,clerk,2,0", "1,porter,0,1"]),
    ("trace", &["-p", "record_id=1085"], "name, offset_ms, cause", &["About to write a response,0.0,storage"]),
    ("trace-latency", &[], "traces, median_ms, over_1s", &["3,1000.0,2"]),
    ("unexplained-traces", &["-p", "limit=1"], "unaccounted_ms, trace_id", &["100.0,1"]),
    ("verdicts", &[], "verdict, slow_requests, start_ts", &["FAILING,3,2024-03-09T14:04:57.000000Z"]),
    ("why", &[], "count(*) FILTER (WHERE rank = 1 AND reason LIKE '%nothing explains it%') > 0", &["true"]),
    ("webhook-dials", &[], "calls, service, first_after_ms", &["1,depot/paint,30.0"]),
    ("webhook-failures", &[], "reason, service", &["service_not_found,paint", "connection_refused,paint"]),
    ("webhooks-before-service", &[], "service, early_s, first_sign", &["paint,10.0,allocation"]),
];

/// The queries for an audit log, on `fixtures/audit`.
#[rustfmt::skip]
const KNOWN_FROM_AUDIT: &[Known] = &[
    ("busiest-objects", &["-p", "limit=2"], "writes, conflicts, object_name, writers, main_writer", &["3,1,routes,2,system:serviceaccount:depot:porter", "2,0,van,2,day-shift"]),
    ("busiest-writers", &["-p", "limit=2"], "writes, resource, creates, updates, deletes", &["3,configmaps,0,3,0", "2,deployments,1,0,1"]),
    ("changes-before", &["-p", "at=2031-03-09 14:01:15"], "api_verb, object_name, writes", &["delete,van,1", "create,van,1", "update,routes,3"]),
    ("changes-near", &["-p", "at=2031-03-09 14:00:12", "-p", "limit=3"], "api_verb, name, second(ts), of_all", &["update,routes,12,6", "create,van,30,6", "delete,van,10,6"]),
    ("denials", &[], "denied_by, status, resource, right(client, 6)", &["authorization,403,/metrics,porter", "authentication,401,configmaps,clerk", "admission,400,pods,-shift"]),
    ("deprecated-apis", &[], "removed_release, api, resource, client", &["1.32,flowcontrol.apiserver.k8s.io/v1beta3,flowschemas,system:serviceaccount:depot:porter"]),
    ("exec-sessions", &[], "client, kind, pod, container, command, ports, duration_ms", &["night-shift,exec,van-0,app,sh -c cat /etc/keys,,5000.0", "day-shift,portforward,van-0,,,8080,"]),
    ("failed-requests", &[], "requests, status, example, username", &["4,429,/api/v1/pods,system:serviceaccount:depot:porter", "1,500,/apis/rbac.authorization.k8s.io/v1/clusterroles/depot%3Aviewer,day-shift"]),
    ("harmed-requests", &["-p", "rank=1"], "requests, harm, resource, status, of_finding", &["3,failed,pods,429,4", "1,failed,configmaps,429,4"]),
    ("priority-levels", &[], "right(client, 6), requests, waited, max_wait_ms, refused", &["porter,13,1,500.0,4", "-shift,7,0,,0", "-shift,4,0,,0", "clerk,1,0,,0"]),
    ("rbac-rules", &["-p", "user=system:serviceaccount:depot:porter"], "replace(rule, ',', ';'), namespace, denied", &[
        "- {apiGroups: ['']; resources: ['pods']; verbs: ['list']},,0",
        "- {apiGroups: ['flowcontrol.apiserver.k8s.io']; resources: ['flowschemas']; verbs: ['list']},,0",
        "- {nonResourceURLs: ['/metrics']; verbs: ['get']},,1",
        "- {apiGroups: ['']; resources: ['configmaps']; verbs: ['list'; 'update']},depot,0",
        "- {apiGroups: ['']; resources: ['secrets']; verbs: ['watch']},depot,0",
        "- {apiGroups: ['coordination.k8s.io']; resources: ['leases']; verbs: ['update']},depot,0",
    ]),
    ("rbac-rules", &["-p", "user=gateway"], "replace(rule, ',', ';')", &["- {apiGroups: ['']; resources: ['users']; verbs: ['impersonate']}"]),
    ("request-rate", &["-p", "seconds=60", "-p", "clients=1"], "right(client, 6), requests, refused", &["porter,13,4", "thers),7,0", "thers),5,0"]),
    ("request-histogram", &["-p", "step_ms=60000"], "sum(requests), sum(requests) FILTER (WHERE outcome = '429'), round(max(up_to_ms)), max(max_ms)", &["25,4,2896.0,2400.0"]),
    ("request-timeline", &["-p", "step_ms=60000"], "succeeded, client_errors, refused, server_errors, max_ms", &["12,4,4,0,2400.0", "4,0,0,1,10.0"]),
    ("secret-reads", &[], "right(client, 6), api_verb, object_name, reads", &["-shift,get,keys,1", "porter,watch,keys,1"]),
    ("traffic", &[], "sum(requests), sum(refused), sum(failed), sum(denied), sum(conflicts), max(span_s)", &["25,4,1,2,1,99.998"]),
    ("who-changed", &["-p", "resource=deployments", "-p", "name=van"], "client, api_verb, via", &["day-shift,create,", "night-shift,delete,gateway", "day-shift,deletecollection,"]),
];

#[track_caller]
fn assert_known_rows(known: &[Known], input: &str) {
    let answer = |&(name, more, columns, expected): &Known| {
        (name, saved(&[&[name, input], more].concat(), &format!("SELECT {columns} FROM answer")), expected)
    };
    let wrong: Vec<_> = known.iter().map(answer).filter(|(_, got, expected)| got != expected).collect();
    assert!(wrong.is_empty(), "{wrong:#?}");
}

#[test]
fn every_saved_query_gives_its_known_rows() {
    let is_tested = |query: &String| KNOWN.iter().chain(KNOWN_FROM_AUDIT).any(|(name, ..)| name == query);
    assert_eq!(saved_queries().into_iter().find(|query| !is_tested(query)), None);
    assert_known_rows(KNOWN, FLEET);
}

#[test]
fn none_of_klogqs_own_sql_gets_a_warning_about_its_meaning() {
    let script = every_query_script()
        + ".report\nSUMMARIZE traces;\nPIVOT api_calls ON status USING count(*) GROUP BY agent;\nPIVOT traces ON ts USING count(*) GROUP BY agent;\n";
    let run = Run::fed(&mut command(&[FLEET, "fixtures/audit", "--year", "2024"]), script.as_bytes());
    assert!(!run.says(0, "").err.contains("warning"), "{}", run.err);
}

#[test]
fn the_audit_queries_give_their_known_rows() {
    assert_known_rows(KNOWN_FROM_AUDIT, "fixtures/audit");
}

#[test]
fn two_clusters_that_use_one_ip_never_match() {
    let (scratch, log) = (Scratch::new(), std::fs::read_to_string(format!("{FLEET}/apiserver.log")).unwrap());
    let without = |text: &str| {
        log.lines().filter(|line| !line.contains(text)).map(|line| format!("{line}\n")).collect::<String>()
    };
    scratch.write("a/allocating.log", without("webhook"));
    scratch.write("a/next-day.log", without("allocated").replace("0309", "0310").replace("09-Mar", "10-Mar"));
    scratch.write("b/same-time.log", without("allocated"));
    scratch.write("a/peer.log", without("allocated"));
    let owners = saved(&["webhook-dials", scratch.root()], "SELECT split_part(stream, '/', -1), service FROM answer");
    assert_eq!(owners, ["next-day.log,", "peer.log,depot/paint", "same-time.log,"]);
}

#[test]
fn the_components_of_one_process_are_one_start() {
    let scratch = Scratch::new();
    let start = ["Version: v1.28.13", "\"Kubelet version\"", "\"Starting Kubernetes Scheduler\""];
    let log = scratch.write("a.log", log_of(&start).repeat(2));
    assert_eq!(saved(&["restarts", &log], "SELECT line FROM answer"), ["4"]);
}

#[test]
fn the_audit_log_counts_requests_that_failed_to_authenticate() {
    let sql = "SELECT source, requests FROM answer WHERE verb = 'LIST' AND resource = 'configmaps' ORDER BY 1";
    assert_eq!(saved(&["latency-percentiles", RECORDING], sql), ["audit,13"]);
    let own_log = format!("stream={RECORDING}/apiserver.log");
    assert_eq!(saved(&["latency-percentiles", RECORDING, "-p", &own_log], sql), ["requests,13"]);
}

#[test]
fn a_priority_level_has_the_same_requests_with_and_without_the_audit_log() {
    let sql = "SELECT priority_level, sum(requests), bool_or(client = 'nobody') FROM answer GROUP BY 1 ORDER BY 2";
    let levels = |log: &str| saved(&["priority-levels", &format!("fixtures/recorded/{log}")], sql);
    assert_eq!(levels("v1.29-text-v3"), ["global-default,2,true", ",5,false", "exempt,674,false"]);
    assert_eq!(levels("v1.29-text-v3/apiserver.log"), ["global-default,2,false", ",5,false", "exempt,674,false"]);
    assert_eq!(levels("v1.29-text-v3/audit.log"), [",681,true"]);
    assert_eq!(levels("v1.18-text-v3"), [",599,true"]);
}

#[test]
fn each_run_may_have_one_slow_request_in_a_hundred() {
    let scratch = Scratch::new();
    let get = |latency| format!(r#""HTTP" verb="GET" URI="/api/v1/nodes/yard" latency="{latency}" resp=200"#);
    let (fast, slow) = (log_of(&[&get("5ms")]), log_of(&[&get("2s")]));
    scratch.write("a/apiserver.log", fast.repeat(99) + &slow);
    scratch.write("b/apiserver.log", fast.repeat(98) + &slow);
    let rows = saved(&["slo", scratch.root()], "SELECT right(run, 1), requests, p99_ms, is_met FROM answer");
    assert_eq!(rows, ["b,99,2000.0,false", "a,100,5.0,true"]);
}

#[test]
fn a_service_that_a_peer_allocated_earlier_has_no_early_calls() {
    let (scratch, log) = (Scratch::new(), std::fs::read_to_string(format!("{FLEET}/apiserver.log")).unwrap());
    scratch.write("alone/apiserver.log", &log);
    scratch.write("pair/apiserver.log", &log);
    let peer = log.lines().filter(|line| line.contains("allocated")).collect::<Vec<_>>().join("\n");
    scratch.write("pair/peer.log", peer.replace("14:04:20", "14:04:05") + "\n");
    let early = saved(&["webhooks-before-service", scratch.root()], "SELECT split_part(stream, '/', -2) FROM answer");
    assert_eq!(early, ["alone"]);
}
