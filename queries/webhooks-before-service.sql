-- Webhook calls made before their Service existed, and how long before.
-- @param stream text = null  Only this stream
WITH events AS (
    SELECT record_id, run, stream, ts, namespace, service, NULL AS webhook FROM allocations
    UNION ALL
    SELECT record_id, run, stream, ts, namespace, service, webhook FROM webhook_failures WHERE reason = 'service_not_found'
),
calls AS (
    SELECT record_id, stream, ts, namespace, service, webhook,
           min(CASE WHEN webhook IS NULL THEN ts END) OVER from_then_on AS allocated_ts
    FROM events
    JOIN (SELECT DISTINCT stream, period FROM files) AS periods USING (stream)
    WINDOW from_then_on AS (PARTITION BY run, period, namespace, service ORDER BY ts DESC, record_id DESC ROWS UNBOUNDED PRECEDING)
)
SELECT ts, webhook, namespace, service, round(ms_between(ts, allocated_ts) / 1000, 3) AS early_s, stream
FROM calls
WHERE webhook IS NOT NULL AND ($stream IS NULL OR stream = $stream)
ORDER BY record_id;
