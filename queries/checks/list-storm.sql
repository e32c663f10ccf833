-- {culprit} repeats large lists, which use up the memory and CPU of the API server and etcd[: {detail}].
-- @advice Stop that client. Then have it watch, page or select instead of listing everything.
-- @basis inferred
-- @impact degraded
-- @scope cluster
-- @min_records 3
-- @max_delay_seconds 2
-- @explains apiserver-starved etcd-slow etcd-leader-changes watch-cache-behind webhook-slow apiserver-crash out-of-memory
-- @replaces etcd-slow
-- @text range_response_count:
-- @also_from slow_lists
WITH lists AS (
    SELECT *, coalesce(start_ts > max(end_ts) OVER earlier + INTERVAL '30 seconds', true) AS opens
    FROM slow_lists
    WHERE phase IN ('steady', 'warmup')
    WINDOW earlier AS (PARTITION BY run, source, sender, resource ORDER BY start_ts, record_id ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING)
),
numbered AS (
    SELECT *, sum(CAST(opens AS BIGINT)) OVER (PARTITION BY run, source, sender, resource ORDER BY start_ts, record_id ROWS UNBOUNDED PRECEDING) AS burst
    FROM lists
),
bursts AS (
    SELECT run, source, min(record_id) AS record_id, min(start_ts) AS start_ts, max(end_ts) AS end_ts, sum(requests) AS records,
           CASE WHEN count(DISTINCT client) > 1 THEN sender ELSE min(client) END AS culprit, min(url) AS url,
           sum(waited_ms) AS waited_ms, coalesce(sum(response_ms), 0) AS response_ms
    FROM numbered
    GROUP BY run, source, sender, resource, burst
    HAVING sum(requests) >= 3
),
-- When etcd is slow, lists are slow among many other requests, and each client has only one or two under way.
storms AS (
    SELECT bursts.run, bursts.source, bursts.record_id, bursts.start_ts, bursts.end_ts, bursts.records, culprit,
           concat(bursts.records, ' slow lists of ', url, ' took ', round(waited_ms / bursts.records / 1000, 1), 's on average') AS detail
    FROM bursts
    JOIN stalls ON stalls.run = bursts.run AND stalls.source = bursts.source
               AND stalls.start_ts <= bursts.end_ts AND stalls.end_ts >= bursts.start_ts
    GROUP BY bursts.run, bursts.source, bursts.record_id, bursts.start_ts, bursts.end_ts, bursts.records, culprit, url, waited_ms, response_ms
    HAVING waited_ms >= 3 * ms_between(bursts.start_ts, bursts.end_ts) AND bursts.records >= 5 AND 12 * bursts.records >= sum(stalls.records)
           AND (waited_ms >= 2000 * bursts.records OR 4 * response_ms >= waited_ms OR bursts.records >= 30)
        OR waited_ms >= 2000 * bursts.records AND (2 * response_ms >= waited_ms OR bursts.records >= 0.7 * sum(stalls.records))
)
-- Only the audit log names the user, so it is preferred. etcd names only the keys.
SELECT run, start_ts, end_ts, record_id, records, culprit, detail
FROM storms
QUALIFY source = max(source) OVER (PARTITION BY run)
UNION ALL
SELECT run, start_ts, end_ts, record_id, records, concat('A client of ', regexp_extract(text, 'key:"([^"]+)"', 1)), 'etcd returned thousands of objects each time'
FROM matches
WHERE text ~ 'range_response_count:[0-9]{4,} size:[0-9]{8,}' AND is_excerpt AND run NOT IN (SELECT run FROM storms);
