-- The conversion webhook of {culprit} fails, so its objects cannot be read in other versions[: {detail}].
-- @advice Restore the webhook. Do not delete the CRD, which would delete its objects.
-- @part conversion
-- @culprit_kind webhook
-- @impact degraded
-- @ignores startup shutdown
-- @min_records 2
-- @replaces watch-cache-behind
-- @text conversion webhook for
SELECT *, regexp_replace(regexp_extract(text, 'conversion webhook for ([^ ]+, Kind=[A-Za-z0-9]+)', 1), '^([^/]+)/.*Kind=(.*)', '\2.\1') AS culprit,
       nullif(regexp_extract(text, 'connection refused|no endpoints available for service "[^"]*"|service "[^"]*" not found|no such host|deadline exceeded|i/o timeout'), '') AS detail
FROM matches
WHERE text NOT LIKE '%context canceled%';
