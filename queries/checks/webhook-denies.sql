-- The admission webhook {culprit} denies requests[: {detail}].
-- @advice Read its reason, and look for a recent change of policy.
-- @part admission_policy
-- @culprit_kind webhook
-- @impact degraded
-- @min_records 5
-- @text denied the request | rejected by webhook
SELECT *, regexp_extract(text, 'webhook "([^"]+)"', 1) AS culprit,
       nullif(regexp_extract(text, 'denied the request: \s*([^"\n]{1,160})', 1), '') AS detail
FROM matches
WHERE culprit <> '';
