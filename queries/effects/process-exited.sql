-- A process[ ({culprit})] ended with a fatal error[: {detail}].
-- @advice Read the lines before it in that log.
-- @role effect
-- @culprit_kind component
-- @impact failing
-- @ignores shutdown
-- @text FATAL
SELECT *, log AS culprit, regexp_extract(text, '^FATAL (?:[^ ]+\] )?([^\n]{0,200})', 1) AS detail
FROM matches
WHERE text LIKE 'FATAL %';
