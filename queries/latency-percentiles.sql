-- Latency of all requests by verb and resource, without watches.
--
-- The request log and the audit log tell of the same requests, so each is a `source` of its own.
-- @param stream text = null  Only this stream
WITH calls AS (
    SELECT 'requests' AS source, stream, verb, resource, duration_ms FROM requests
    UNION ALL
    SELECT 'audit', stream, verb, resource, duration_ms FROM audit_events
    -- A request that fails to authenticate has no later stage than `response_started`.
    WHERE stage IN ('response_complete', 'panic') OR stage = 'response_started' AND status = 401
)
SELECT verb, resource, count(*) AS requests,
       round(percentile_cont(duration_ms, 0.5), 3) AS p50_ms,
       round(percentile_cont(duration_ms, 0.9), 3) AS p90_ms,
       round(percentile_cont(duration_ms, 0.99), 3) AS p99_ms,
       max(duration_ms) AS max_ms, source
FROM calls
WHERE verb NOT IN ('WATCH', 'CONNECT') AND ($stream IS NULL OR stream = $stream)
GROUP BY source, verb, resource
ORDER BY p99_ms DESC NULLS LAST, source, verb, resource;
