-- The disk of etcd[ ({culprit})] is slow, so every write waits[: one sync took {detail}].
-- @advice Find what else uses that disk, and check its IOPS limit or burst credit.
-- @part etcd_disk
-- @culprit_kind etcd_member
-- @impact degraded
-- @scope cluster
-- @min_records 3
-- @recurs_as etcd-slow etcd-leader-changes
-- @text slow fdatasync | sync duration of
SELECT *, go_duration_ms(regexp_extract(text, '(?:"took":"|sync duration of )([0-9.a-z]+)', 1)) AS weight, weight AS lead_ms,
       log AS culprit, round(weight / 1000, 1) || 's' AS detail, weight >= $startup_stall_ms_min AS is_decisive
FROM matches;
