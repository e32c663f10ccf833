-- etcd changed its leader[ from {culprit}], and the requests in flight had to wait or failed.
-- @advice Read the old leader's log for the ten seconds before the change.
-- @part etcd_leader
-- @culprit_kind etcd_member
-- @impact degraded
-- @scope cluster
-- @min_records 4
-- @replaces etcd-slow
-- @text changed leader from | lost leader | elected leader | etcdserver: leader changed | due to previous leader failure
-- @text leadership transfer starting | starts leadership transfer
WITH changes AS (
    SELECT *, nullif(regexp_extract(text, '(?:changed leader from|lost leader) ([0-9a-f]+)', 1), '') AS culprit, culprit AS instance,
           text LIKE '%elected leader%' AS is_faint
    FROM matches
    WHERE phase IN ('steady', 'warmup') AND text NOT LIKE '%leadership transfer%'
    -- One election is also how a healthy cluster starts.
    QUALIFY NOT is_faint OR sum(records) OVER (PARTITION BY run) > 1
)
SELECT changes.*
FROM changes
-- A change that ends a long stall is the recovery from it, and a handover is planned.
LEFT ANTI JOIN diagnosis.stalls
  ON stalls.run = changes.run AND ms_between(stalls.start_ts, changes.end_ts) >= $recovery_ms_min
 AND ms_between(stalls.end_ts, changes.end_ts) <= $same_event_ms_max AND ms_between(stalls.start_ts, stalls.end_ts) > $recovery_ms_min
LEFT ANTI JOIN (SELECT run, start_ts FROM matches WHERE text LIKE '%leadership transfer%') AS handover
  ON handover.run = changes.run AND abs(ms_between(handover.start_ts, changes.start_ts)) < $election_ms_max;
