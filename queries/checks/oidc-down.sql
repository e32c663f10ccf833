-- The API server cannot get the keys of the identity provider[ at {culprit}], so people cannot sign in.
-- @advice Fetch the issuer's discovery document from a control-plane node.
-- @impact degraded
-- @min_records 2
-- @explains token-invalid authentication-failed
-- @replaces token-invalid
-- @text oidc authenticator: initializing plugin | oidc: authenticator not initialized | fetching keys
SELECT *, nullif(regexp_extract(text, 'https://[^/" ]+'), '') AS culprit
FROM matches
WHERE phase IN ('steady', 'warmup') AND text LIKE '%oidc%';
