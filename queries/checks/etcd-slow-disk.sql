-- The disk of etcd[ ({culprit})] is slow, so every write waits[: one sync took {detail}].
-- @advice Find what else uses that disk, and check its IOPS limit or burst credit.
-- @impact degraded
-- @scope cluster
-- @min_records 3
-- @explains etcd-slow etcd-leader-changes etcd-no-leader apiserver-starved watch-cache-behind list-storm request-flood
-- @text slow fdatasync | sync duration of
SELECT *, log AS culprit, regexp_extract(text, '(?:"took":"|sync duration of )([0-9.a-z]+)', 1) AS took,
       go_duration_ms(took) AS weight, concat(round(weight / 1000, 1), 's') AS detail
FROM matches;
