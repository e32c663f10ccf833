-- A member of etcd[ ({culprit})] was blocked by {detail}.
-- @advice Defragment one member at a time, the leader last, and at a quiet hour.
-- @scope cluster
-- @explains etcd-slow etcd-leader-changes etcd-no-leader apiserver-starved
-- @text defragmenting directory | "defragmented" | finished scheduled compaction
WITH timed AS (
    SELECT *, go_duration_ms(regexp_extract(text, '(?:"took":"|\(took )([0-9.a-zµ]+)', 1)) AS weight,
           text LIKE '%defragment%' AS is_defragmentation
    FROM matches
)
SELECT * EXCLUDE (start_ts), to_timestamp_micros(CAST(end_ts AS BIGINT) - CAST(trunc(weight * 1000) AS BIGINT)) AS start_ts, log AS culprit,
       concat(CASE WHEN is_defragmentation THEN 'a defragmentation' ELSE 'a compaction' END, ' that took ', round(weight / 1000, 1), 's') AS detail
FROM timed
-- A compaction yields to requests, and takes seconds in any large cluster. It counts only if a stall starts and ends with it.
WHERE is_defragmentation AND weight >= 1000
   OR weight >= 2000 AND (is_excerpt OR EXISTS (
          SELECT 1 FROM stalls
          WHERE stalls.run = timed.run AND stalls.impact = 'degraded' AND abs(ms_between(stalls.end_ts, timed.end_ts)) < 1500
            AND abs(ms_between(stalls.start_ts, timed.end_ts) - timed.weight) < 1500));
