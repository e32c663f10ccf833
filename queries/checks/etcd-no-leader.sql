-- etcd has lost its quorum, and can serve neither writes nor consistent reads.
-- @advice Bring a missing member back. Restore a snapshot only if none can return.
-- @impact failing
-- @scope cluster
-- @explains etcd-slow etcd-leader-changes etcd-unreachable apiserver-starved apiserver-crash apiserver-restart
--   watch-cache-behind list-storm request-flood
-- @text etcdserver: no leader | is starting a new election at term | since quorum is not active | no leader at term
-- @text failed to publish local member to cluster | publish error: etcdserver | RAFT NO LEADER | elected leader
WITH signs AS (
    SELECT *,
           coalesce(ms_between(lag(end_ts) OVER in_order, start_ts) > 20000, true) OR text LIKE '%elected leader%' AS opens
    FROM matches
    WHERE phase IN ('steady', 'warmup')
    WINDOW in_order AS (PARTITION BY run ORDER BY start_ts, record_id)
),
numbered AS (
    SELECT *, sum(CAST(opens AS BIGINT)) OVER (PARTITION BY run ORDER BY start_ts, record_id ROWS UNBOUNDED PRECEDING) AS outage
    FROM signs
)
-- An election that succeeds within a few seconds is a change of leader. A paste may be shorter than that.
SELECT *, CAST(NULL AS TEXT) AS culprit
FROM numbered
WHERE text NOT LIKE '%elected leader%'
QUALIFY ms_between(min(start_ts) OVER (PARTITION BY run, outage), max(end_ts) OVER (PARTITION BY run, outage)) >= 8000
     OR is_excerpt AND run NOT IN (SELECT run FROM clues WHERE text ~ 'elected leader|changed leader from|leader changed');
