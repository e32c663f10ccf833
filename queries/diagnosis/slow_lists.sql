-- The slow lists, from the audit log and from traces.
SELECT run, stream, 'waits' AS source, record_id, start_ts, end_ts, requests, resource, url,
       coalesce(username, agent) AS sender, client, waited_ms, response_ms
FROM calls
WHERE is_slow AND verb = 'LIST'
UNION ALL
SELECT run, stream, 'traces', record_id, start_ts, end_ts, 1, resource, url, agent, client, duration_ms, response_ms
FROM slow_traces
WHERE verb = 'LIST';
