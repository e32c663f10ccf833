-- The requests that timed out or were aborted, each once.
-- @param stream text = null  Only this stream
SELECT ts, verb, url, overrun_ms, file, line
FROM timeouts
WHERE ($stream IS NULL OR stream = $stream)
ORDER BY record_id;
