-- Requests waited for etcd[ at {culprit}][, {detail}].
-- @advice Look at the disk latency and CPU of etcd's members. Their logs would tell a slow disk from a lost member or a bad network.
-- @basis inferred
-- @scope cluster
-- @min_records 2
-- @explains watch-cache-behind
-- @text etcdserver: request timed out | retrying of unary invoker failed | error getting data from etcd
-- @text took too long | timed out waiting for read index response | etcdserver: too many requests
-- @text send out heartbeat on time
-- @also_from stalls
WITH stalled AS (
    SELECT stalls.*, is_excerpt, sum(stalls.records) OVER (PARTITION BY stalls.run) AS run_requests
    FROM stalls
    JOIN streams ON streams.stream = stalls.stream
    WHERE waited_for = 'storage' AND (phase IN ('steady', 'warmup') OR phase = 'startup' AND worst_ms >= 5000)
),
logged AS (
    SELECT *, go_duration_ms(regexp_extract(text, '(?:"took":"|took too long \()([0-9.a-zµ]+)', 1)) AS took_ms
    FROM matches
    WHERE phase IN ('steady', 'warmup')
)
SELECT run, start_ts, end_ts, record_id, records, source, failed_requests, slow_requests, clients,
       CAST(NULL AS TEXT) AS culprit, concat('for up to ', round(worst_ms / 1000, 1), 's') AS detail, worst_ms AS weight,
       CASE WHEN is_excerpt AND (worst_ms >= 2000 OR run_requests >= 4) THEN 'degraded' ELSE impact END AS impact
FROM stalled
WHERE is_shared OR is_excerpt
UNION ALL BY NAME
SELECT run, start_ts, end_ts, record_id, records, source, failed_requests, client, 'which timed out' AS detail, 'degraded' AS impact
FROM logged
WHERE text ~ 'etcdserver: (request timed out|too many requests)|timed out waiting for read index'
UNION ALL BY NAME
-- etcd's client also gives up when the request's time went elsewhere, so it takes several of these and no other delay.
SELECT run, start_ts, end_ts, record_id, records, source, 'which timed out' AS detail, 'degraded' AS impact,
       nullif(regexp_extract(text, '"target":"[a-z-]+://[^/]*/(?:#initially=\[)?(?:https?://)?([^"\];/]+:[0-9]+)', 1), '') AS culprit
FROM logged
WHERE (text LIKE '%retrying of unary invoker failed%DeadlineExceeded%' OR text LIKE '%error getting data from etcd%')
  AND run NOT IN (SELECT run FROM clues WHERE text LIKE '%calling webhook%deadline exceeded%')
QUALIFY is_excerpt OR sum(records) OVER (PARTITION BY run) >= 4
UNION ALL BY NAME
SELECT run, start_ts, end_ts, record_id, records, source,
       concat('which took up to ', round(took_ms / 1000, 1), 's to apply one') AS detail, took_ms AS weight,
       CASE WHEN took_ms >= 2000 OR is_excerpt THEN 'degraded' ELSE 'none' END AS impact
FROM logged
WHERE took_ms >= 500 OR is_excerpt AND took_ms >= 300
UNION ALL BY NAME
SELECT run, start_ts, end_ts, record_id, records, source, 'whose members were late to answer each other' AS detail, 'degraded' AS impact
FROM logged
WHERE is_excerpt AND text ~ 'heartbeat on time|ReadIndex response took too long';
