-- The times when requests were slow, from traces and from the audit log, with where the time went.
--
-- `waited_for` is `storage`, `webhook`, `auth`, `server`, `writes` or NULL. Where the audit log gives no
-- parts, storage is inferred from small reads that were slow, and `writes` means that only writes were slow,
-- each for about as long.
-- A stall harms when several clients waited together for 2 s or more.
WITH slow AS (
    SELECT *,
           coalesce(start_ts > max(end_ts) OVER earlier + INTERVAL '500 milliseconds', true) AS opens_stall,
           -- Counting distinct texts takes a large buffer for each stall, and counting numbers does not.
           dense_rank() OVER (ORDER BY client) AS client_number
    FROM calls
    WHERE is_slow
    WINDOW earlier AS (PARTITION BY stream ORDER BY start_ts, record_id ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING)
),
numbered AS (
    SELECT *,
           sum(CAST(opens_stall AS BIGINT)) OVER (PARTITION BY stream ORDER BY start_ts, record_id ROWS UNBOUNDED PRECEDING) AS stall
    FROM slow
),
audited AS (
    SELECT run, stream, min(record_id) AS record_id, min(start_ts) AS start_ts, max(end_ts) AS end_ts,
           sum(requests) AS records, coalesce(sum(requests) FILTER (WHERE NOT is_failed), 0) AS slow_requests,
           count(DISTINCT client_number) AS clients, max(waited_ms / requests) AS worst_ms,
           count(DISTINCT moment) AS arrival_moments, count(DISTINCT to_unixtime(end_ts)) AS ending_seconds,
           count(DISTINCT CASE WHEN verb = 'GET' AND NOT is_cached THEN client_number END) AS slow_readers,
           coalesce(sum(requests) FILTER (WHERE is_cached AND verb = 'GET'), 0) AS slow_cached_reads,
           sum(storage_ms) / sum(waited_ms) AS storage_share, sum(webhook_ms) / sum(waited_ms) AS webhook_share,
           sum(auth_ms) / sum(waited_ms) AS auth_share,
           bool_and(verb IN ('POST', 'PUT', 'PATCH', 'APPLY') AND resource <> 'secrets')
               AND max(waited_ms / requests) <= 1.3 * min(waited_ms / requests) AS are_even_writes
    FROM numbered
    GROUP BY run, stream, stall
),
both_logs AS (
    SELECT run, stream, 'waits' AS source, record_id, start_ts, end_ts, records, slow_requests,
           CAST(NULL AS BIGINT) AS failed_requests, clients, worst_ms, clients >= 2 AND records >= 3 AS is_shared,
           CASE
               WHEN webhook_share >= 0.5 THEN 'webhook'
               WHEN auth_share >= 0.5 THEN 'auth'
               WHEN slow_cached_reads >= 3 AND 10 * slow_cached_reads >= records AND coalesce(storage_share, 0) < 0.3 THEN 'server'
               WHEN storage_share >= 0.3 OR slow_readers >= 2 THEN 'storage'
               WHEN are_even_writes AND webhook_share IS NULL THEN 'writes'
           END AS waited_for,
           arrival_moments, ending_seconds
    FROM audited
    UNION ALL
    SELECT run, stream, 'traces', record_id, start_ts, end_ts, traces, traces - failed, failed, clients, worst_ms, is_shared,
           waited_for, NULL AS arrival_moments, NULL AS ending_seconds
    FROM trace_stalls
    WHERE stream IN (SELECT stream FROM streams WHERE writer NOT IN ('etcd', 'controller'))
)
SELECT *, CASE WHEN is_shared AND ms_between(start_ts, end_ts) >= 2000 THEN 'degraded' ELSE 'none' END AS impact
FROM both_logs;
