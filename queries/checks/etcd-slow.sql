-- Requests waited for etcd[ at {culprit}][, {detail}].
-- @advice Look at the disk latency and CPU of etcd's members.
-- @without etcd Their logs would tell a slow disk from a lost member or a bad network.
-- @part etcd_requests
-- @culprit_kind etcd_member
-- @basis inferred
-- @scope cluster
-- @min_records 2
-- @text etcdserver: request timed out | retrying of unary invoker failed | error getting data from etcd
-- @text took too long | timed out waiting for read index response | etcdserver: too many requests
-- @text send out heartbeat on time
-- @also_from stalls
WITH stalled AS (
    SELECT run, stream, start_ts, end_ts, record_id, records, source, failed_requests, slow_requests, clients, is_shared, impact,
           concat('for up to ', round(worst_ms / 1000, 1), 's') AS detail, worst_ms AS weight,
           worst_ms >= $stall_ms_min OR sum(records) OVER (PARTITION BY run) > $stall_requests_min AS is_marked
    FROM diagnosis.stalls
    WHERE waited_for = 'storage' AND (phase IN ('steady', 'warmup') OR phase = 'startup' AND worst_ms >= $startup_stall_ms_min)
),
logged AS (
    SELECT *, go_duration_ms(regexp_extract(text, '(?:"took":"|took too long \()([0-9.a-zµ]+)', 1)) AS took_ms,
           text ~ 'etcdserver: (request timed out|too many requests)|timed out waiting for read index' AS is_timeout,
           text ~ 'retrying of unary invoker failed.*DeadlineExceeded|error getting data from etcd' AS gave_up,
           text ~ 'heartbeat on time|ReadIndex response took too long' AS is_late
    FROM matches
    WHERE phase IN ('steady', 'warmup')
)
SELECT * EXCLUDE (is_shared, is_marked), NOT is_shared AS is_faint, CASE WHEN is_marked THEN 'degraded' END AS pasted_impact
FROM stalled
UNION ALL BY NAME
SELECT run, stream, start_ts, end_ts, record_id, records, source, failed_requests, client, took_ms AS weight, 'degraded' AS pasted_impact,
       nullif(regexp_extract(text, '"target":"[a-z-]+://[^/]*/(?:#initially=\[)?(?:https?://)?([^"\];/]+:[0-9]+)', 1), '') AS culprit,
       CASE
           WHEN is_timeout OR gave_up THEN 'which timed out'
           WHEN is_late THEN 'whose members were late to answer each other'
           ELSE concat('which took up to ', round(took_ms / 1000, 1), 's to apply one')
       END AS detail,
       CASE WHEN is_timeout OR gave_up OR took_ms >= $stall_ms_min THEN 'degraded' END AS impact,
       -- etcd's client also gives up when the request's time went elsewhere, so it takes several of these and no other delay.
       NOT is_timeout AND coalesce(took_ms, 0) < $slow_ms_min
           AND NOT (gave_up AND sum(records) OVER (PARTITION BY run, gave_up) > $stall_requests_min) AS is_faint
FROM logged
WHERE is_timeout OR is_late OR took_ms >= $pasted_apply_ms_min
   OR gave_up AND run NOT IN (SELECT run FROM diagnosis.clues WHERE text LIKE '%calling webhook%deadline exceeded%');
