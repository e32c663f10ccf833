//! Thirty questions from the runbooks of EKS, GKE, AKS and OpenShift, typed as a new user would.
//!
//! Each is either answered rightly, or gets a warning whose advice gives the right answer. The
//! expected rows were counted from the log's JSON, with one request for each audit id.

use klogq::{Options, Session};

use crate::support::{corpus, rows_of};

/// The SQL as typed, the words of its warning, the text to replace as it advises, and the right rows.
type Question = (&'static str, &'static str, &'static [(&'static str, &'static str)], &'static [&'static str]);

const CALLS: (&str, &str) = ("audit_events", "api_calls");
const STAGE: &str = "`api_calls`";

#[rustfmt::skip]
const QUESTIONS: [Question; 30] = [
    ("SELECT user_agent, count(*) AS n FROM audit_events GROUP BY ALL ORDER BY n DESC LIMIT 1", STAGE, &[CALLS], &["inventory-sync/0.9.1,902"]),
    ("SELECT user_agent, count(*) n, quantile_cont(duration_ms, 0.99) > 0 FROM audit_events WHERE verb = 'list' AND resource = 'pods' GROUP BY 1",
        "Write 'LIST'", &[CALLS, ("'list'", "'LIST'")], &["inventory-sync/0.9.1,902,true"]),
    ("SELECT status, count(*) FROM audit_events GROUP BY 1 ORDER BY 2 DESC LIMIT 3", STAGE, &[CALLS], &["200,1250", "429,302", "201,5"]),
    ("SELECT minute(date_trunc('minute', ts)) AS m, count(*) FROM api_calls WHERE status >= 500 GROUP BY 1 ORDER BY 1", "", &[], &["5,1"]),
    ("SELECT count(*) FILTER (WHERE status = 429) AS throttled, count(*) FROM audit_events GROUP BY username HAVING throttled > 1", STAGE, &[CALLS], &["301,902"]),
    ("SELECT client_ip FROM audit_events WHERE verb = 'delete' AND resource = 'deployments' AND namespace = 'shop' AND object_name = 'checkout'",
        "`api_verb` with 'delete'", &[CALLS, ("verb", "api_verb")], &["203.0.113.9"]),
    ("SELECT username, request_object LIKE '%mapRoles%' FROM api_calls WHERE verb IN ('update','patch') AND resource = 'configmaps' AND object_name = 'aws-auth'",
        "Write 'PUT', 'PATCH'", &[("'update','patch'", "'PUT', 'PATCH'")], &["kubernetes-admin,true"]),
    ("SELECT resource, attrs['k8s.io/removed-release'] AS removed, count(*) FROM api_calls WHERE attrs['k8s.io/deprecated'] = 'true' GROUP BY ALL", "", &[], &["flowschemas,1.32,1"]),
    ("SELECT username, verb, resource, count(*) FROM api_calls WHERE status = 403 GROUP BY 1,2,3", "", &[], &["system:serviceaccount:shop:cart,LIST,secrets,1"]),
    ("SELECT url, client_ip, count(*) FROM api_calls WHERE username = 'system:anonymous' AND status < 400 GROUP BY 1,2", "", &[], &["/version,198.51.100.3,1"]),
    ("SELECT object_name, url FROM audit_events WHERE subresource = 'exec'", "is in `query`", &[CALLS, ("url", "query")], &["db-0,command=psql&container=db&stdin=true&tty=true"]),
    ("SELECT namespace, object_name, count(*) FROM audit_events WHERE resource = 'secrets' AND verb IN ('get','list','watch') AND username NOT LIKE 'system:%' GROUP BY ALL",
        "`api_verb` with 'get', 'list', 'watch'", &[CALLS, ("verb", "api_verb")], &["shop,stripe-key,1"]),
    ("SELECT resource, verb, count(*) n FROM audit_events WHERE verb NOT IN ('get','list','watch') GROUP BY 1,2 ORDER BY n DESC LIMIT 1",
        "Write 'GET', 'LIST', 'WATCH'", &[CALLS, ("'get','list','watch'", "'GET', 'LIST', 'WATCH'")], &["leases,PUT,600"]),
    ("SELECT resource, count(*) FROM api_calls WHERE verb = 'list' AND url NOT LIKE '%limit=%' AND url NOT LIKE '%resourceVersion=0%' GROUP BY 1 ORDER BY 1",
        "coalesce(query, '')", &[("'list'", "'LIST'"), ("url", "coalesce(query, '')")], &["flowschemas,1", "pods,902", "secrets,1"]),
    ("SELECT object_name, message, count(*) FROM api_calls WHERE subresource = 'eviction' AND status = 429 GROUP BY ALL", "", &[],
        &["db-0,Cannot evict pod as it would violate the pod's disruption budget.,1"]),
    ("SELECT count(DISTINCT user_extra['sessionName']) FROM api_calls WHERE username = 'kubernetes-admin'", "", &[], &["2"]),
    ("SELECT username, split_part(impersonated_user, '@', 2), count(*) FROM audit_events WHERE impersonated_user IS NOT NULL GROUP BY 1,2", STAGE, &[CALLS], &["ops-gateway,acme.example,1"]),
    ("SELECT DISTINCT username FROM audit_events WHERE list_contains(groups, 'system:masters')", "", &[], &["kubernetes-admin"]),
    ("SELECT priority_level, flow_schema, count(*) FROM requests GROUP BY 1,2", "only with -v=3", &[], &[]),
    ("SELECT count(*) n FROM audit_events GROUP BY time_bucket(INTERVAL '10 seconds', ts), user_agent ORDER BY n DESC LIMIT 2", STAGE, &[CALLS], &["152", "151"]),
    ("SELECT verb, url, duration_ms FROM traces ORDER BY duration_ms DESC LIMIT 10", "", &[], &["LIST,/api/v1/pods,2400.113"]),
    ("SELECT resource, count(*) FROM traces WHERE verb = 'list' GROUP BY 1", "Write 'LIST'", &[("'list'", "'LIST'")], &["pods,1"]),
    ("SELECT webhook, count(*) FROM webhook_failures GROUP BY 1", "", &[], &["policy.acme.example,1"]),
    ("SELECT message, count(*) FROM lines WHERE severity = 'error' GROUP BY 1", "Write 'ERROR'", &[("'error'", "'ERROR'")], &["Unable to authenticate the request,1"]),
    ("SELECT line FROM lines WHERE message ILIKE '%check failed%'", "", &[], &["7"]),
    ("SELECT count(*), max(duration_ms) FROM etcd_events WHERE message LIKE '%took too long%'", "", &[], &["1,1790.0"]),
    ("SELECT right(message, 6) FROM etcd_events WHERE message LIKE '%elected leader%'", "", &[], &["term 7"]),
    ("SELECT count(*) FROM lines WHERE message ~ 'client-side throttling|Throttling request'",
        "regexp_matches(text, pattern)", &[("message ~", "regexp_matches(message,"), ("request'", "request')")], &["1"]),
    ("SELECT attrs['pod'], count(*) FROM lines WHERE message LIKE '%Unable to schedule pod%' GROUP BY 1", "", &[], &["shop/cart-7d9,1"]),
    ("SELECT count(*) FROM audit_events WHERE verb IN ('create','update','patch','delete') AND resource NOT IN ('leases','events') AND ts BETWEEN '2026-12-20 10:00' AND '2026-12-20 10:05'",
        "`api_verb` with 'create', 'update', 'patch', 'delete'", &[CALLS, ("verb", "api_verb")], &["7"]),
];

#[tokio::test(flavor = "multi_thread")]
#[cfg_attr(not(corpus), ignore = "needs KLOGQ_CORPUS")]
async fn no_question_fails_in_silence() {
    let session = Session::open([corpus("runbook")], Options::default().year(2026)).await.unwrap();
    for (typed, warning, advice, expected) in QUESTIONS {
        let mut rows = rows_of(session.sql(typed).await.unwrap()).await;
        let notices: String = session.take_notices().iter().map(ToString::to_string).collect();
        assert!(notices.contains(warning) && notices.is_empty() == warning.is_empty(), "{typed}: {notices}");
        if !advice.is_empty() {
            let second_try = advice.iter().fold(typed.to_owned(), |sql, (wrong, right)| sql.replace(wrong, right));
            rows = rows_of(session.sql(&second_try).await.unwrap()).await;
            assert_eq!(session.take_notices(), [], "{second_try}");
        }
        assert_eq!(rows, expected, "{typed}");
    }
}
