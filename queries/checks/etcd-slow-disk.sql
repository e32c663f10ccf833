-- The disk of etcd[ ({culprit})] is slow, so every write waits[: one sync took {detail}].
-- @advice Find what else uses that disk, and check its IOPS limit or burst credit.
-- @impact degraded
-- @scope cluster
-- @min_records 3
-- @explains etcd-slow etcd-leader-changes etcd-no-leader apiserver-starved watch-cache-behind list-storm request-flood
-- @text slow fdatasync | sync duration of
WITH syncs AS (
    SELECT *, go_duration_ms(regexp_extract(text, '(?:"took":"|sync duration of )([0-9.a-z]+)', 1)) AS weight
    FROM matches
)
SELECT * EXCLUDE (start_ts), to_timestamp_micros(CAST(start_ts AS BIGINT) - CAST(trunc(coalesce(weight, 0) * 1000) AS BIGINT)) AS start_ts,
       log AS culprit, round(weight / 1000, 1) || 's' AS detail
FROM syncs;
