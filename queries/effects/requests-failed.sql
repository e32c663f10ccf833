-- The API server could not serve requests[, such as with "{detail}"].
-- @advice Read the errors that were logged at those moments.
-- @without apiserver The API server's own log would say why.
-- @without audit The audit log would say whose requests they were.
-- @without etcd etcd's log would say whether storage was at fault.
-- @role effect
-- @ignores startup shutdown
-- @min_records 3
-- @text answered 5 | answered 429 | is not an metav1.Status
SELECT *, NULL AS culprit, nullif(regexp_extract(text, '(?:^answered [0-9]+: |\}: )([^"\n]{1,120})', 1), '') AS detail
FROM matches
-- A 429 for an eviction is the disruption budget at work, and a 503 from a proxied pod is the pod's own answer.
-- An apply that does not fit its schema gets a 500, though it is the client's mistake.
WHERE failed_requests > 0 AND text !~ 'disruption budget|failed to create typed patch object' AND coalesce(url, '') NOT LIKE '%/proxy%'
  AND (phase <> 'warmup' OR coalesce(status, 500) NOT IN (429, 503));
