-- An external authenticator or authorizer[ at {culprit}] fails or is slow.
-- @advice Restore that service. A client certificate gets you in meanwhile.
-- @part identity_provider
-- @culprit_kind webhook
-- @impact degraded
-- @scope cluster
-- @ignores shutdown
-- @min_records 2
-- @explains rbac-denied
-- @text Failed to make webhook authenticator request | Failed to make webhook authorizer request
-- @also_from stalls
SELECT run, stream, phase, start_ts, end_ts, record_id, records, nullif(regexp_extract(text, 'https?://[^"? ]+'), '') AS culprit
FROM matches
-- Other components delegate these reviews to the API server, so there the message is about the API server.
-- A webhook that answers 401 or 403 is up, and has refused one client.
WHERE writer IN ('apiserver', 'unknown', 'combined')
  AND text !~ 'k8s\.io/v1(beta1)?/(tokenreviews|subjectaccessreviews)|context canceled|is forbidden'
  AND text !~ 'request"?(: | err="|,"err":")(unknown|Unauthorized|Forbidden|the server has asked for)'
UNION ALL BY NAME
SELECT run, stream, start_ts, end_ts, record_id, records, impact, 'inferred' AS basis FROM diagnosis.stalls WHERE waited_for = 'auth';
