-- A client[, {culprit},] presents a token that is not valid[: {detail}].
-- @advice Restart the client so that it reads a new token. If all service accounts fail, compare the instances' signing keys.
-- @part credentials
-- @culprit_kind client
-- @impact degraded
-- @ignores startup shutdown
-- @min_records 10
-- @text invalid bearer token | token has expired | token is expired | oken has been invalidated
--
-- Its agent and address come from the 401s that this explains.
SELECT *, NULL AS culprit,
       nullif(regexp_extract(text, '(?i)token (?:has|is) expired|token has been invalidated|error in cryptographic primitive|invalid for the target audiences'), '') AS detail
FROM matches;
