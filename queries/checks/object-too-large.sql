-- An object[, {culprit},] has outgrown a size limit, so writes of it fail[: {detail}].
-- @advice Shrink the object, or split it.
-- @culprit_kind object
-- @impact failing
-- @min_records 2
-- @text etcdserver: request is too large | message larger than max | Request entity too large
-- @text answered 413 | Too long: must have at most | Too long: may not be more than
SELECT *, url || coalesce(' from ' || client, '') AS culprit,
       nullif(regexp_extract(text, 'request is too large|larger than max \([^)]*\)|limit is [0-9]+|Too long: [a-z ]+[0-9]+ bytes'), '') AS detail
FROM matches
-- A field with a small limit of its own is an ordinary invalid request.
WHERE text NOT LIKE '%Too long: %' OR text ~ '[0-9]{6,} (bytes|characters)';
