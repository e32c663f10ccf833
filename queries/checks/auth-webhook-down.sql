-- An external authenticator or authorizer[ at {culprit}] fails or is slow.
-- @advice Restore that service. A client certificate gets you in meanwhile.
-- @impact failing
-- @scope cluster
-- @min_records 2
-- @explains token-invalid authentication-failed rbac-denied
-- @text Failed to make webhook authenticator request | Failed to make webhook authorizer request
-- @also_from stalls
--
-- Other components delegate these reviews to the API server, so there the message is about the API server.
SELECT run, start_ts, end_ts, record_id, records, nullif(regexp_extract(text, 'https?://[^"? ]+'), '') AS culprit, 'stated' AS basis, 'failing' AS impact
FROM matches
WHERE writer IN ('apiserver', 'unknown', 'combined') AND phase <> 'shutdown'
  AND text !~ 'k8s\.io/v1(beta1)?/(tokenreviews|subjectaccessreviews)|context canceled|is forbidden'
UNION ALL
SELECT run, start_ts, end_ts, record_id, records, NULL, 'inferred', impact FROM stalls WHERE waited_for = 'auth';
