-- Lease requests that failed or came near a renewal's deadline, which is not itself logged.
-- @param min_ms float = 2500  Half of the usual timeout
-- @param stream text = null  Only this stream
SELECT duration_ms, verb, namespace, object_name AS lease, agent, error, start_ts, file, line
FROM traces
WHERE kind = 'request' AND resource = 'leases' AND (error IS NOT NULL OR duration_ms >= $min_ms)
  AND ($stream IS NULL OR stream = $stream)
ORDER BY error IS NULL, duration_ms DESC, record_id;
