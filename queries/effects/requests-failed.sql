-- The API server could not serve requests[, such as with "{detail}"].
-- @advice The logs of the API server and etcd, with the audit log, would say why.
-- @role effect
-- @min_records 3
-- @text answered 5 | answered 429 | is not an metav1.Status
SELECT *, CAST(NULL AS TEXT) AS culprit,
       nullif(regexp_extract(text, '(?:^answered [0-9]+: |\}: )([^"\n]{1,120})', 1), '') AS detail
FROM matches
-- A 429 for an eviction is the disruption budget at work, and a 503 from a proxied pod is the pod's own answer.
WHERE failed_requests > 0 AND text NOT LIKE '%disruption budget%' AND coalesce(url, '') NOT LIKE '%/proxy%'
  AND (phase = 'steady' OR phase = 'warmup' AND coalesce(status, 500) NOT IN (429, 503));
