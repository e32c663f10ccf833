-- One verdict for each run, worst first, with the harm and what its logs could not show.
--
-- FAILING: requests failed, or a process of the control plane did.
-- DEGRADED: several clients waited together for 2 s or more, or a part of the cluster did not work.
-- OK: nothing did harm, in logs that would have shown slow requests.
-- UNKNOWN: no harm was found, but no log could have shown slow requests, or most text was not understood.
-- A log with no record within --since and --until shows nothing.
WITH logs AS (
    SELECT run, min(first_record_id) AS position, min(first_ts) AS first_ts, max(last_ts) AS last_ts,
           bool_or(format = 'audit' AND records > 0) AS has_audit, bool_or(component = 'etcd' AND records > 0) AS has_etcd,
           bool_or(is_api_server) AS has_api_server,
           bool_or(is_api_server AND (verbosity >= 2 OR try_cast(split_part(version, '.', 2) AS INT) < 31)) AS can_trace,
           bool_or(is_api_server AND verbosity >= 3) AS has_request_log,
           -- A bundle holds many files that are no logs, so the control plane's own files decide where it has some.
           coalesce(2 * sum(unparsed) FILTER (WHERE is_control_plane) > sum(records) FILTER (WHERE is_control_plane),
                    2 * sum(unparsed) > sum(records)) AS is_mostly_unread
    FROM (
        SELECT *, component IN ('kube-apiserver', 'etcd', 'kubelite', 'k3s') AS is_control_plane,
               coalesce(component, 'kube-apiserver') IN ('kube-apiserver', 'kubelite', 'k3s')
                   AND format IN ('klog', 'json', 'logrus', 'golog') AND records > 0 AS is_api_server
        FROM files
        WHERE run IS NOT NULL
    )
    GROUP BY run
),
harm AS (
    SELECT run, bool_or(impact = 'failing') FILTER (WHERE counts) AS is_failing, count(*) FILTER (WHERE counts) AS problems,
           min(start_ts) FILTER (WHERE counts) AS start_ts, max(end_ts) FILTER (WHERE counts) AS end_ts,
           sum(failed_requests) FILTER (WHERE counts) AS failed_requests, sum(refused_requests) FILTER (WHERE counts) AS refused_requests,
           sum(slow_requests) FILTER (WHERE counts) AS slow_requests, max(clients) FILTER (WHERE counts) AS clients,
           bool_or(slow_requests > 0) AS shows_slow_requests, min(CASE WHEN rank = 1 THEN cause END) AS first_id
    FROM (SELECT *, role <> 'note' AND explained_by IS NULL AS counts FROM findings)
    GROUP BY run
),
judged AS (
    SELECT logs.*, harm.* EXCLUDE (run), coalesce(has_audit OR can_trace OR shows_slow_requests, false) AS can_see_slowness,
           CASE
               WHEN is_failing THEN 'FAILING'
               WHEN NOT is_failing THEN 'DEGRADED'
               WHEN (has_audit OR can_trace OR shows_slow_requests) AND NOT is_mostly_unread THEN 'OK'
               ELSE 'UNKNOWN'
           END AS verdict,
           reverse(regexp_replace(reverse(CAST(nullif(failed_requests, 0) AS TEXT)), '([0-9]{3})\B', '\1,', 'g')) AS failed,
           reverse(regexp_replace(reverse(CAST(nullif(slow_requests, 0) AS TEXT)), '([0-9]{3})\B', '\1,', 'g')) AS slow
    FROM logs
    LEFT JOIN harm ON harm.run = logs.run
)
SELECT run, verdict, start_ts, end_ts, failed_requests, slow_requests, clients,
       CASE
           WHEN verdict = 'OK' THEN 'no harm to requests was found'
           WHEN verdict = 'UNKNOWN' AND first_ts IS NULL THEN 'no record of a known format is in the inputs'
           WHEN verdict = 'UNKNOWN' THEN 'no harm was found, but these logs could not have shown it'
           WHEN failed IS NULL AND slow IS NULL THEN concat(first_id, ', with no log that counts the requests it harmed')
           ELSE concat(
               failed || CASE failed WHEN '1' THEN ' request ' ELSE ' requests ' END
                      || CASE WHEN refused_requests = failed_requests THEN 'refused' ELSE 'failed' END,
               CASE WHEN failed IS NOT NULL THEN ' and ' || slow || ' slow' WHEN slow = '1' THEN '1 slow request' ELSE slow || ' slow requests' END,
               CASE WHEN problems > 1 THEN ', from at least ' ELSE ', from ' END || clients || CASE clients WHEN 1 THEN ' client' ELSE ' clients' END)
       END AS summary,
       nullif(concat_ws(' ',
           CASE WHEN is_mostly_unread THEN 'Most of the text is in no format that klogq knows.' END,
           CASE
               WHEN can_see_slowness OR first_ts IS NULL THEN NULL
               WHEN has_api_server THEN 'Slow requests may not be logged: from 1.31 the API server needs -v=2 for that.'
               ELSE 'There is no log of the API server.'
           END,
           CASE
               WHEN first_ts IS NULL THEN NULL
               WHEN has_audit AND NOT coalesce(has_api_server, false) THEN 'Without the API server''s own log, most errors have no reason.'
               WHEN NOT coalesce(has_audit OR has_request_log, false) THEN 'Without the audit log, most refused requests do not show.'
           END,
           CASE WHEN slow_requests > 0 AND NOT coalesce(has_etcd, false) THEN 'Without etcd''s log, a slow disk looks like any slow etcd.' END
       ), '') AS unseen,
       first_ts, last_ts
FROM judged
ORDER BY CASE verdict WHEN 'FAILING' THEN 1 WHEN 'DEGRADED' THEN 2 WHEN 'UNKNOWN' THEN 3 ELSE 4 END,
         failed_requests DESC NULLS LAST, slow_requests DESC NULLS LAST, position;
