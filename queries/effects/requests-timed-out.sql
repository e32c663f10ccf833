-- Requests timed out, or their clients stopped waiting.
-- @advice The audit log, or the API server's log at -v=2, would show what they waited for.
-- @role effect
-- @text ost-timeout activity
--
-- Where a log can show slow requests, a timeout without one is a client that left early.
SELECT *, CAST(NULL AS TEXT) AS culprit, records AS slow_requests, 'degraded' AS impact
FROM matches
WHERE text NOT LIKE '%FinishRequest%' AND phase <> 'shutdown'
  AND run NOT IN (SELECT run FROM calls UNION ALL SELECT run FROM stalls UNION ALL SELECT run FROM streams WHERE can_trace AND writer <> 'etcd');
