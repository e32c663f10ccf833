-- All that the logs say of one request: its trace, its log lines, and etcd's work on its key.
-- @param audit_id text  The request's audit id
WITH own AS (
    SELECT record_id, run, stream, start_ts, end_ts, 'trace' AS source, duration_ms,
           concat_ws(' ', name, url, error) AS what, resource, namespace, object_name, file, line
    FROM traces WHERE audit_id = $audit_id
    UNION ALL
    SELECT record_id, run, stream, start_ts, ts, 'request', duration_ms,
           concat_ws(' ', verb, url, status), resource, namespace, object_name, file, line
    FROM requests WHERE audit_id = $audit_id
    UNION ALL
    SELECT record_id, run, stream, start_ts, ts, 'audit', duration_ms,
           concat_ws(' ', stage, verb, url, status, username), resource, namespace, object_name, file, line
    FROM audit_events WHERE audit_id = $audit_id
),
steps AS (
    SELECT record_id, run, start_ts, end_ts, kind, duration_ms, concat_ws(' ', name, error) AS what, attrs['key'] AS key, file, line
    FROM trace_steps
    WHERE record_id IN (SELECT record_id FROM traces WHERE audit_id = $audit_id)
),
keys AS (
    SELECT run, concat('/registry', key) AS key, start_ts, end_ts FROM steps WHERE key IS NOT NULL
    UNION ALL
    SELECT run, concat_ws('/', '/registry', resource, namespace, object_name), start_ts, end_ts FROM own
),
story AS (
    SELECT record_id, start_ts, source, duration_ms, what, file, line FROM own
    UNION ALL
    SELECT record_id, start_ts, kind, duration_ms, what, file, line FROM steps
    UNION ALL
    SELECT record_id, ts, 'line', NULL, message, file, line
    FROM lines
    WHERE raw LIKE concat('%', $audit_id, '%') AND severity IN ('WARNING', 'ERROR', 'FATAL')
    UNION ALL
    SELECT record_id, start_ts, 'etcd', duration_ms, concat_ws(' ', kind, key), file, line
    FROM etcd_events AS etcd
    WHERE EXISTS (
        SELECT 1 FROM keys
        WHERE keys.run = etcd.run AND rtrim(keys.key, '/') = rtrim(etcd.key, '/')
          AND etcd.start_ts <= keys.end_ts AND etcd.ts >= keys.start_ts
    )
)
SELECT start_ts, source, duration_ms, what, file, line
FROM story
ORDER BY start_ts, record_id, duration_ms DESC, source, what;
