-- etcd has lost its quorum, and can serve neither writes nor consistent reads.
-- @advice Bring a missing member back. Restore a snapshot only if none can return.
-- @part etcd_quorum
-- @impact failing
-- @scope cluster
-- @text etcdserver: no leader | is starting a new election at term | since quorum is not active | no leader at term
-- @text failed to publish local member to cluster | publish error: etcdserver | RAFT NO LEADER | elected leader
WITH signs AS (
    SELECT *,
           coalesce(ms_between(lag(end_ts) OVER in_order, start_ts) > $etcd_dial_ms, true) OR text LIKE '%elected leader%' AS opens
    FROM matches
    WHERE phase IN ('steady', 'warmup')
    WINDOW in_order AS (PARTITION BY run ORDER BY start_ts, record_id)
),
numbered AS (
    SELECT *, sum(CAST(opens AS BIGINT)) OVER (PARTITION BY run ORDER BY start_ts, record_id ROWS UNBOUNDED PRECEDING) AS outage
    FROM signs
)
-- An election that succeeds within a few seconds is a change of leader.
SELECT *, NULL AS culprit, NULL AS instance,
       ms_between(min(start_ts) OVER outages, max(end_ts) OVER outages) < $election_ms_max AS is_faint
FROM numbered
WHERE text NOT LIKE '%elected leader%'
WINDOW outages AS (PARTITION BY run, outage)
QUALIFY NOT is_faint OR run NOT IN (SELECT run FROM diagnosis.clues WHERE text ~ 'elected leader|changed leader from|leader changed');
