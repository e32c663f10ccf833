-- etcd's slow operations, leader changes and compactions, by kind.
-- @param stream text = null  Only this stream
SELECT kind, count(*) AS events, median(duration_ms) AS median_ms, max(duration_ms) AS worst_ms,
       min(ts) AS first_ts, max(ts) AS last_ts, stream
FROM etcd_events
WHERE ($stream IS NULL OR stream = $stream)
GROUP BY stream, kind
ORDER BY worst_ms DESC NULLS LAST, stream, kind;
