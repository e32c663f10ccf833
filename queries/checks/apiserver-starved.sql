-- The API server[ ({culprit})] lacks CPU or memory, or its process was paused: {detail}.
-- @advice Check its CPU throttling, the node's memory pressure and its steal time.
-- @part apiserver_capacity
-- @culprit_kind apiserver
-- @basis inferred
-- @scope cluster
-- @ignores startup shutdown
-- @explains webhook-slow
-- @replaces etcd-slow
-- @also_from stalls silences
SELECT *, 'kube-apiserver' AS culprit,
       CASE
           WHEN waited_for = 'server' THEN 'work that needs no storage was slow'
           ELSE 'it took requests only in bursts, while etcd logged nothing slow'
       END AS detail
FROM diagnosis.stalls
-- A paused server takes requests in bursts, and finishes them over many seconds. Behind a paused etcd,
-- which also logs nothing, they keep arriving and all end together.
WHERE impact = 'degraded'
  AND (waited_for = 'server'
       OR records >= $bursty_requests_min AND 2 * arrival_moments <= records AND ending_seconds >= $bursty_seconds_min
          AND 100 * etcd_complaints < $minor_percent_max * records)
UNION ALL BY NAME
SELECT run, stream, record_id, start_ts, end_ts, 'kube-apiserver' AS culprit, 'degraded' AS impact, 1 AS weight,
       concat('it took no request for ', CAST(round(ms_between(start_ts, end_ts) / 1000) AS BIGINT), 's, while its peers served') AS detail
FROM diagnosis.silences
WHERE peers_served;
