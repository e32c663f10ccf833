-- The API server cannot get the keys of the identity provider[ at {culprit}], so people cannot sign in.
-- @advice Fetch the issuer's discovery document from a control-plane node.
-- @part identity_provider
-- @culprit_kind service
-- @impact degraded
-- @ignores startup shutdown
-- @min_records 2
-- @replaces token-invalid
-- @text oidc authenticator: initializing plugin | oidc: authenticator not initialized | fetching keys
SELECT *, nullif(regexp_extract(text, 'https://[^/" ]+'), '') AS culprit
FROM matches
WHERE text LIKE '%oidc%';
