-- The times when several clients waited together, longest first.
-- @param stream text = null  Only this stream
SELECT episode, start_ts, end_ts, duration_ms, traces, clients, worst_ms, failed, cause, stream
FROM episodes
WHERE is_stall AND ($stream IS NULL OR stream = $stream)
ORDER BY duration_ms DESC, stream, episode;
