-- Requests timed out, or their clients stopped waiting.
-- @advice The audit log, or the API server's log at -v=2, would show what they waited for.
-- @role effect
-- @ignores shutdown
-- @text ost-timeout activity
--
-- Where a log can show slow requests, a timeout without one is a client that left early.
SELECT *, NULL AS culprit, records AS slow_requests, 'degraded' AS impact
FROM matches
WHERE text NOT LIKE '%FinishRequest%'
  AND run NOT IN (SELECT run FROM diagnosis.sources WHERE set_aside IS NULL AND (requests > 0 OR can_trace AND writer <> 'etcd'));
