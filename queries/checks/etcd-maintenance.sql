-- A member of etcd[ ({culprit})] was blocked by {detail}.
-- @advice Defragment one member at a time, the leader last, and at a quiet hour.
-- @part etcd_disk
-- @culprit_kind etcd_member
-- @scope cluster
-- @text defragmenting directory | "defragmented" | finished scheduled compaction
WITH timed AS (
    SELECT *, go_duration_ms(regexp_extract(text, '(?:"took":"|\(took )([0-9.a-zµ]+)', 1)) AS weight,
           CASE WHEN text LIKE '%defragment%' THEN 'a defragmentation' ELSE 'a compaction' END AS work
    FROM matches
    WHERE weight >= CASE work WHEN 'a compaction' THEN $stall_ms_min ELSE $blocking_ms_min END
),
-- A compaction yields to requests, and takes seconds in any large cluster. It counts if a stall starts and ends with it.
blocking AS (
    SELECT DISTINCT timed.record_id AS blocking_id
    FROM timed
    JOIN diagnosis.stalls ON stalls.run = timed.run AND impact = 'degraded' AND abs(ms_between(stalls.end_ts, timed.end_ts)) < $quiet_ms_min
                         AND abs(ms_between(stalls.start_ts, timed.end_ts) - weight) < $quiet_ms_min
)
SELECT *, weight AS lead_ms, log AS culprit, concat(work, ' that took ', round(weight / 1000, 1), 's') AS detail,
       work = 'a compaction' AND blocking_id IS NULL AS is_faint
FROM timed
LEFT JOIN blocking ON blocking_id = record_id;
