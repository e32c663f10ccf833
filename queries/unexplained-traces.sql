-- The traces whose steps explain least of their time.
-- @param limit int = 10  How many to show
SELECT unaccounted_ms, duration_ms, coalesce(verb, name) AS verb, resource, object_name, agent, trace_id, file, line
FROM traces
ORDER BY unaccounted_ms DESC NULLS LAST, record_id
LIMIT $limit;
