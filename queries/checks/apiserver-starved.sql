-- The API server[ ({culprit})] lacks CPU or memory, or its process was paused: {detail}.
-- @advice Check its CPU throttling, the node's memory pressure and its steal time.
-- @basis inferred
-- @scope cluster
-- @explains etcd-slow webhook-slow
-- @replaces etcd-slow
-- @also_from stalls
WITH quiet_etcd AS (
    -- A healthy etcd logs at least a compaction every five minutes.
    SELECT DISTINCT stalls.record_id
    FROM stalls
    JOIN streams ON streams.run = stalls.run AND writer = 'etcd'
                AND stalls.start_ts BETWEEN first_ts AND last_ts + INTERVAL '6 minutes'
    LEFT JOIN (SELECT run, start_ts, records FROM clues WHERE writer = 'etcd' AND text ~ 'took too long|fdatasync|sync duration|leader') AS slow
           ON slow.run = stalls.run AND slow.start_ts BETWEEN stalls.start_ts AND stalls.end_ts + INTERVAL '2 seconds'
    -- A paused server takes requests in bursts, and finishes them over many seconds. Behind a paused etcd,
    -- which also logs nothing, they keep arriving and all end together.
    WHERE source = 'waits' AND stalls.records >= 20 AND 2 * arrival_moments <= stalls.records AND ending_seconds >= 4
    GROUP BY stalls.record_id, stalls.records, streams.stream
    HAVING 10 * coalesce(sum(slow.records), 0) < stalls.records
)
SELECT *, 'kube-apiserver' AS culprit,
       CASE
           WHEN waited_for = 'server' THEN 'work that needs no storage was slow'
           ELSE 'it took requests only in bursts, while etcd logged nothing slow'
       END AS detail
FROM stalls
WHERE impact = 'degraded' AND phase IN ('steady', 'warmup')
  AND (waited_for = 'server' OR source = 'waits' AND record_id IN (SELECT record_id FROM quiet_etcd));
