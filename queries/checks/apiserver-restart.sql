-- The API server[ ({culprit})] was away[: {detail}].
-- @advice Find who restarted it, and whether other instances took the traffic.
-- @without apiserver The API server's own log would tell a crash from a planned stop.
-- @part apiserver_uptime
-- @culprit_kind apiserver
-- @scope cluster
-- @text Shutting down kubernetes service endpoint reconciler | [graceful-termination] | Stopped listening on
-- @also_from restarts
SELECT run, stream, source, record_id, start_ts, end_ts, 'kube-apiserver' AS culprit,
       CASE WHEN source = 'calls' THEN 'inferred' END AS basis,
       CASE WHEN ending = 'shutdown' THEN 2 ELSE 1 END AS weight,
       CASE
           WHEN ending = 'shutdown' THEN concat('it was told to stop, and served again ', CAST(trunc(ms_between(start_ts, end_ts) / 1000) AS BIGINT), 's later')
           WHEN source = 'messages' THEN 'k3s does not log a planned stop, so only systemd''s lines can tell one from a crash'
       END AS detail,
       CASE WHEN is_only_server AND (NOT is_timed OR ms_between(start_ts, end_ts) >= $outage_ms_min) THEN 'degraded' END AS impact
FROM diagnosis.restarts
WHERE ending <> 'crash'
UNION ALL BY NAME
-- A whole log may simply end with a shutdown.
SELECT run, stream, source, record_id, start_ts, end_ts, 'kube-apiserver' AS culprit, 'it was told to stop' AS detail,
       'degraded' AS impact, true AS is_faint
FROM matches
WHERE phase = 'shutdown' AND text !~ 'waiting for shutdown'
  AND run NOT IN (SELECT run FROM diagnosis.clues WHERE text ~ 'FATAL|command failed|Error: |connection refused');
