-- Latency of all requests by verb and resource, without watches.
-- @param stream text = null  Only this stream
WITH calls AS (
    SELECT source, verb, resource, duration_ms FROM api_calls
    WHERE $stream IS NULL OR stream = $stream AND source = 'audit'
    UNION ALL
    -- A request log that is asked for by name is read even where an audit log takes its place in `api_calls`.
    SELECT 'requests', verb, resource, duration_ms FROM requests WHERE stream = $stream
)
SELECT verb, resource, count(*) AS requests,
       round(percentile_cont(duration_ms, 0.5), 3) AS p50_ms,
       round(percentile_cont(duration_ms, 0.9), 3) AS p90_ms,
       round(percentile_cont(duration_ms, 0.99), 3) AS p99_ms,
       max(duration_ms) AS max_ms, source
FROM calls
WHERE verb NOT IN ('WATCH', 'CONNECT')
GROUP BY source, verb, resource
ORDER BY p99_ms DESC NULLS LAST, source, verb, resource;
