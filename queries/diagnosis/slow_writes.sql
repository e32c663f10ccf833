-- The writes that mostly waited for a webhook, from the audit log and from traces.
SELECT run, 'webhook waits' AS source, record_id, start_ts, end_ts, requests, client, waited_ms, webhook_ms, is_failed
FROM calls
WHERE is_slow AND 2 * webhook_ms >= waited_ms
UNION ALL
SELECT run, 'webhook traces', record_id, start_ts, end_ts, 1, client, duration_ms, webhook_ms, is_failed
FROM slow_traces
WHERE coalesce(verb, '') NOT IN ('GET', 'LIST');
