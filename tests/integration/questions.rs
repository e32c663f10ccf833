//! What an SRE asks of five kube-apiserver logs from CI, with answers that two other parsers gave.

use crate::support::{corpus, rows, saved};

macro_rules! questions {
    ($($name:ident: $($query:expr, $outer:literal => $expected:expr),+;)*) => {$(
        #[test]
        #[cfg_attr(not(corpus), ignore = "needs KLOGQ_CORPUS")]
        fn $name() {
            $(assert_eq!(saved(&[&$query[..], &[&corpus("ci-1.28")]].concat(), $outer), $expected);)+
        }
    )*};
}

questions! {
    what_am_i_looking_at: ["overview"], "SELECT span_s, records, info, warnings, errors, traces, steps, spans, allocations, webhook_failures FROM answer" => [
        "171.158,183,147,33,3,14,14,4,5,2", "185.424,204,158,33,13,26,27,19,3,2", "135.329,174,136,33,5,3,4,2,5,2",
        "766.856,316,248,49,19,32,34,19,28,18", "134.17,174,138,33,3,4,5,3,5,2",
    ];
    which_run_was_sick: ["health"], "SELECT verdict, stalls, floor(worst_ms), failed_traces FROM answer" =>
        ["FAILING,6,5401.0,2", "DEGRADED,2,3223.0,0", "DEGRADED,6,1828.0,0", "OK,1,570.0,0", "OK,0,557.0,0"];
    slowest_requests: ["slowest-traces", "-p", "limit=3"], "SELECT floor(duration_ms), trace_id, line, object_name, error FROM answer" => [
        "5401.0,265648443,247,instance,", "5004.0,548008037,231,cilium-operator-resource-lock,context deadline exceeded",
        "5003.0,1248398130,225,kube-scheduler,context canceled",
    ];
    how_slow_is_slow: ["trace-latency"], "SELECT floor(max_ms), over_1s FROM answer" => ["3223.0,10", "5401.0,9", "557.0,0", "1828.0,8", "570.0,0"];
    where_did_the_time_go: ["time-by-cause"], "SELECT storage_ms, response_ms, webhook_ms + other_ms FROM answer" =>
        ["29468.0,0.0,0.0", "43654.0,0.0,340.0", "1092.0,52.0,0.0", "29446.0,0.0,0.0", "1904.0,0.0,341.0"];
    which_operations: ["time-by-step"], "SELECT steps, total_ms FROM answer" =>
        ["28,48058.0", "40,40892.0", "2,9995.0", "5,3694.0", "2,1884.0", "2,1041.0", "2,681.0", "1,30.0", "1,22.0"];
    which_traces_are_unexplained: ["unexplained-traces", "-p", "limit=2"], "SELECT trace_id, floor(unaccounted_ms) FROM answer" => ["1638567734,464.0", "1865679381,20.0"];
    what_episodes_were_there: ["episodes"], "SELECT count(*), count(*) FILTER (WHERE is_stall), sum(traces) FILTER (WHERE is_stall), sum(clients) FROM answer" => ["21,15,72,67"];
    what_happened_in_the_worst: ["episode", "-p", "episode=7"], "SELECT count(*), count(error), sum(storage_ms) FROM answer WHERE file LIKE '%001_%'" => ["13,2,35743.0"];
    which_clients_were_hit: ["slow-clients"], "SELECT agent, traces, floor(worst_ms) FROM answer LIMIT 2" => ["kube-vip,15,3628.0", "kubelet,9,5401.0"],
        ["slow-clients"], "SELECT count(agent), sum(traces) FILTER (WHERE agent IS NULL) FROM answer" => ["20,3"];
    which_leases_were_at_risk: ["leases-at-risk"], "SELECT count(*), count(error), count(*) FILTER (WHERE verb = 'PUT') FROM answer" => ["14,2,5"];
    how_long_did_a_renewal_take: ["lease-renewals"], "SELECT lease, floor(renewal_ms) FROM answer" => ["kube-controller-manager,4518.0", "plndr-cp-lock,4142.0", "plndr-svcs-lock,4119.0"];
    which_requests_timed_out: ["timeouts"], "SELECT verb FROM answer" => ["PUT", "PUT", "PATCH"];
    which_service_got_which_ip: ["service-ips"], "SELECT count(*), count(DISTINCT namespace || '/' || service), count(DISTINCT ip) FROM answer" => ["46,30,38"],
        ["service-ips"], "SELECT ip, after_s FROM answer WHERE service = 'envoy-gateway'" =>
            ["10.107.238.183,55.712", "10.102.38.24,67.61", "10.103.40.131,62.881", "10.106.71.92,68.577", "10.98.232.209,64.438"];
    which_webhooks_failed: ["webhook-failures"], "SELECT policy, sum(calls) FROM answer GROUP BY webhook, policy ORDER BY 2" => ["open,10", "open,16"];
    which_service_was_behind_each_dial: ["webhook-dials"], "SELECT calls, split_part(service, '/', 2), first_after_ms FROM answer" => [
        "1,envoy-gateway,30.252", "1,envoy-gateway,54.601", "1,envoy-gateway,29.691", "1,envoy-gateway,27.838",
        "16,kube-prometheus-stack-operator,169.86", "1,envoy-gateway,35.991",
    ];
    how_early_were_webhooks_called: ["webhooks-before-service"], "SELECT early_s FROM answer" => ["10.073", "12.064", "9.177", "9.791", "9.416"];
    how_long_did_start_up_take: ["startup"], "SELECT serving_s, caches_synced_s, priority_classes_s, kubernetes_service_s, kube_dns_s FROM answer LIMIT 2" =>
            ["2.179,2.282,3.191,3.827,5.424", "1.61,1.719,2.636,3.529,5.208"],
        ["api-groups"], "SELECT after_s FROM answer WHERE api_group = 'cilium.io'" => ["37.272", "35.165", "45.366", "37.664", "46.672"];
    why_did_a_run_take_so_long: ["silences", "-p", "limit=2"], "SELECT round(silent_s, 1) FROM answer" => ["175.4", "143.9"];
    what_is_noise: ["errors-by-template"], "SELECT category, sum(records) FROM answer GROUP BY 1 ORDER BY 1" => ["noise,160", "timeout,12", "webhook,52"];
    what_differs_between_runs: ["call-sites"], "SELECT source_file, source_line, streams FROM answer" =>
        ["finisher.go,175,1", "status.go,71,1", "wrap.go,54,1", "writers.go,122,1", "writers.go,135,1", "timeout.go,142,2"];
    can_i_trust_the_order: ["out-of-order"], "SELECT earlier FROM answer" => ["2", "1", "1", "7", "3"];
}

#[test]
#[cfg_attr(not(corpus), ignore = "needs KLOGQ_CORPUS")]
fn two_of_the_logs_are_flattened() {
    assert_eq!(
        rows("SELECT flattened, year_source FROM files", &corpus("ci-1.28")),
        ["true,trace", "false,trace", "false,trace", "false,trace", "true,trace"]
    );
}
