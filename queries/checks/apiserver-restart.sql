-- The API server[ ({culprit})] was away[: {detail}].
-- @advice Find who restarted it, and whether other instances took the traffic.
-- @scope cluster
-- @explains watch-cache-behind request-flood apiserver-unreachable etcd-slow apiserver-starved
-- @text Shutting down kubernetes service endpoint reconciler | [graceful-termination] | Stopped listening on
-- @also_from starts
WITH restarts AS (
    SELECT run, stream, source, record_id, coalesce(shutdown_ts, previous_ts, start_ts) AS start_ts,
           coalesce(serving_ts, start_ts) AS end_ts, source = 'messages' OR previous_ts IS NOT NULL AS is_timed,
           shutdown_ts IS NOT NULL AS was_told
    FROM starts
    WHERE shutdown_ts IS NOT NULL
       OR is_restart AND (source = 'calls' OR stream IN (SELECT stream FROM streams WHERE component = 'k3s'))
),
instances AS (
    SELECT run, greatest(count(*) FILTER (WHERE writer = 'apiserver'), count(*) FILTER (WHERE writer = 'audit')) AS servers
    FROM streams
    GROUP BY run
)
SELECT restarts.*, 'kube-apiserver' AS culprit,
       CASE WHEN source = 'messages' THEN 'stated' ELSE 'inferred' END AS basis,
       CASE WHEN was_told THEN 2 ELSE 1 END AS weight,
       CASE
           WHEN was_told THEN concat('it was told to stop, and served again ', CAST(trunc(ms_between(start_ts, end_ts) / 1000) AS BIGINT), 's later')
           WHEN source = 'messages' THEN 'k3s does not log a planned stop, so only systemd''s lines can tell one from a crash'
           ELSE 'the audit log cannot tell a crash from a planned stop, which the server''s own log would'
       END AS detail,
       CASE WHEN servers <= 1 AND (NOT is_timed OR ms_between(start_ts, end_ts) >= 10000) THEN 'degraded' END AS impact
FROM restarts
JOIN instances ON instances.run = restarts.run
UNION ALL BY NAME
-- A whole log may simply end with a shutdown. A paste of one was made because of it.
SELECT run, source, record_id, start_ts, end_ts, 'kube-apiserver' AS culprit, 'it was told to stop' AS detail, 'degraded' AS impact
FROM matches
WHERE is_excerpt AND phase = 'shutdown' AND text !~ 'waiting for shutdown'
  AND run NOT IN (SELECT run FROM clues WHERE text ~ 'FATAL|command failed|Error: |connection refused');
