-- etcd changed its leader[ from {culprit}], and the requests in flight had to wait or failed.
-- @advice Read the old leader's log for the ten seconds before the change.
-- @impact degraded
-- @scope cluster
-- @min_records 4
-- @explains etcd-slow watch-cache-behind apiserver-starved
-- @replaces etcd-slow
-- @text changed leader from | lost leader | elected leader | etcdserver: leader changed | due to previous leader failure
-- @text leadership transfer starting | starts leadership transfer
WITH changes AS (
    SELECT *, nullif(regexp_extract(text, '(?:changed leader from|lost leader) ([0-9a-f]+)', 1), '') AS culprit
    FROM matches
    WHERE phase IN ('steady', 'warmup') AND text NOT LIKE '%leadership transfer%'
    -- One election is also how a healthy cluster starts.
    QUALIFY text NOT LIKE '%elected leader%' OR is_excerpt AND sum(records) OVER (PARTITION BY run) >= 2
)
SELECT changes.*
FROM changes
-- A change that ends a long stall is the recovery from it, and a handover is planned.
LEFT ANTI JOIN (SELECT run, start_ts, end_ts FROM stalls WHERE ms_between(start_ts, end_ts) > 12000) AS stall
  ON stall.run = changes.run AND changes.end_ts BETWEEN stall.start_ts + INTERVAL '12 seconds' AND stall.end_ts + INTERVAL '2 seconds'
LEFT ANTI JOIN (SELECT run, start_ts FROM matches WHERE text LIKE '%leadership transfer%') AS handover
  ON handover.run = changes.run AND abs(ms_between(handover.start_ts, changes.start_ts)) < 5000;
