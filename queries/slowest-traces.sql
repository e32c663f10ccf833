-- The slowest traces: what was asked, by whom, and whether it failed.
-- @param limit int = 10  How many to show
-- @param kind text = null  Only `request`, `storage`, `webhook` or `other`
-- @param stream text = null  Only this stream
SELECT duration_ms, coalesce(verb, name) AS verb, resource, namespace, object_name, agent, error,
       start_ts, trace_id, file, line, record_id
FROM traces
WHERE ($kind IS NULL OR kind = $kind) AND ($stream IS NULL OR stream = $stream)
ORDER BY duration_ms DESC NULLS LAST, record_id
LIMIT $limit;
