-- Requests were slow[, for up to {detail}].
-- @advice The API server's log at -v=2 would show where the time went, and etcd's log whether storage was slow.
-- @role effect
-- @basis inferred
-- @also_from stalls
SELECT *, CAST(NULL AS TEXT) AS culprit, worst_ms AS weight, concat(round(worst_ms / 1000, 1), 's') AS detail
FROM stalls
WHERE phase IN ('steady', 'warmup') OR phase = 'startup' AND worst_ms >= 5000;
