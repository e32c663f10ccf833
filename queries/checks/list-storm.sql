-- {culprit} repeats large lists, which use up the memory and CPU of the API server and etcd[: {detail}].
-- @advice Stop that client. Then have it watch, page or select instead of listing everything.
-- @part load
-- @culprit_kind client
-- @impact degraded
-- @basis inferred
-- @scope cluster
-- @min_records 3
-- @max_delay_seconds 2
-- @explains etcd-leader-changes webhook-slow apiserver-crash out-of-memory
-- @replaces etcd-slow
-- @text range_response_count:
-- @also_from list_bursts
WITH storms AS (
    SELECT *, waited_ms / records AS mean_ms
    FROM diagnosis.list_bursts
    -- When etcd is slow, lists are slow among many other requests, and each client has only one or two under way.
    WHERE waited_ms >= $storm_lists_at_once_min * ms_between(start_ts, end_ts) AND records >= $storm_lists_min AND 12 * records >= stalled_requests
          AND (mean_ms >= $stall_ms_min OR 4 * response_ms >= waited_ms OR records >= $long_storm_lists_min)
       OR mean_ms >= $stall_ms_min AND NOT is_streamed AND (2 * response_ms >= waited_ms OR records >= 0.7 * stalled_requests)
)
-- Only the audit log names the user, so it is preferred. etcd names only the keys.
SELECT run, start_ts, end_ts, record_id, records, client AS culprit,
       concat(records, ' slow lists of ', url, ' took ', round(mean_ms / 1000, 1), 's on average') AS detail
FROM storms
QUALIFY source = max(source) OVER (PARTITION BY run)
UNION ALL BY NAME
SELECT run, start_ts, end_ts, record_id, records, concat('A client of ', regexp_extract(text, 'key:"([^"]+)"', 1)) AS culprit,
       'etcd returned thousands of objects each time' AS detail, true AS is_faint
FROM matches
WHERE text ~ 'range_response_count:[0-9]{4,} size:[0-9]{8,}' AND run NOT IN (SELECT run FROM storms);
