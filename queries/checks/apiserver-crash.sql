-- The API server[ ({culprit})] died without shutting down[: {detail}].
-- @advice Read the container's exit code and the kernel's log. A kill for memory leaves no line here.
-- @impact failing
-- @scope cluster
-- @explains apiserver-restart watch-cache-behind request-flood apiserver-unreachable etcd-slow
-- @text FATAL | connection refused
-- @also_from starts
WITH last_signs AS (
    SELECT run, max(last_ts) AS last_ts FROM streams WHERE writer IN ('apiserver', 'audit') GROUP BY run
),
silences AS (
    SELECT run, previous_ts AS silent_ts, start_ts AS audited_ts FROM starts WHERE source = 'calls' AND previous_ts IS NOT NULL
)
SELECT run, start_ts, end_ts, record_id, 'kube-apiserver' AS culprit, 'stated' AS basis, 3 AS weight,
       regexp_extract(text, '^FATAL (?:[^ ]+\] )?([^\n]{0,200})', 1) AS detail
FROM matches
WHERE text LIKE 'FATAL %' AND phase <> 'shutdown'
  AND (writer = 'apiserver' OR writer IN ('unknown', 'combined') AND text ~ 'PostStartHook|apiserver|kube-aggregator|kube-openapi|pkg/registry/')
UNION ALL
-- The text log may be silent for minutes before a death, so the audit log dates it better.
SELECT starts.run, coalesce(silent_ts, greatest(previous_ts, start_ts - INTERVAL '5 minutes')), coalesce(serving_ts, start_ts),
       record_id, 'kube-apiserver', 'stated', 2, 'it started again with no shutdown logged before'
FROM starts
LEFT JOIN silences ON silences.run = starts.run AND abs(ms_between(start_ts, audited_ts)) < 30000
WHERE source = 'messages' AND is_restart AND shutdown_ts IS NULL
  -- k3s logs nothing when it is told to stop.
  AND stream NOT IN (SELECT stream FROM streams WHERE component = 'k3s')
UNION ALL
SELECT matches.run, last_ts, max(end_ts), min(record_id), 'kube-apiserver', 'inferred', 1,
       'its log ends with no shutdown, and from then on its clients'' connections are refused'
FROM matches
JOIN last_signs ON last_signs.run = matches.run
WHERE writer = 'controller' AND text ~ 'https://[^ ]+/apis?/.*connection refused' AND start_ts > last_ts
  AND matches.run IN (SELECT run FROM streams WHERE writer = 'apiserver')
GROUP BY matches.run, last_ts
HAVING ms_between(last_ts, min(start_ts)) < 15000 AND bool_and(phase <> 'shutdown') AND sum(records) >= 3;
