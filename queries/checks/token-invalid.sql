-- A client[, {culprit},] presents a token that is not valid[: {detail}].
-- @advice Restart the client so that it reads a new token. If all service accounts fail, compare the instances' signing keys.
-- @impact degraded
-- @min_records 10
-- @explains authentication-failed lease-lost
-- @text invalid bearer token | token has expired | token is expired | oken has been invalidated
--
-- Its agent and address come from the 401s that this explains.
SELECT *, CAST(NULL AS TEXT) AS culprit,
       nullif(regexp_extract(text, '(?i)token (?:has|is) expired|token has been invalidated|error in cryptographic primitive|invalid for the target audiences'), '') AS detail
FROM matches
WHERE phase IN ('steady', 'warmup');
