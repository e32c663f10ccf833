-- The traces of one episode, in the order in which they started.
-- @param episode int  Its number, from `episodes` or the report
-- @param stream text = null  Only this stream
SELECT start_ts, duration_ms, coalesce(verb, name) AS verb, resource, namespace, object_name, agent, error,
       storage_ms, webhook_ms, response_ms, other_ms, unaccounted_ms, file, line, record_id, parent_record_id
FROM episode_traces
WHERE episode = $episode AND ($stream IS NULL OR stream = $stream)
ORDER BY stream, start_ts, record_id;
