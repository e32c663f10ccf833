-- Requests were slow[, for up to {detail}].
-- @advice Look at the CPU and memory of the API server and etcd at that time.
-- @without traces The API server's log at -v=2 would show where the time went.
-- @without etcd etcd's log would show whether storage was slow.
-- @role effect
-- @basis inferred
-- @also_from stalls
SELECT *, NULL AS culprit, worst_ms AS weight, concat(round(worst_ms / 1000, 1), 's') AS detail
FROM diagnosis.stalls
WHERE phase IN ('steady', 'warmup') OR phase = 'startup' AND worst_ms >= $startup_stall_ms_min;
