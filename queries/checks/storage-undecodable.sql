-- A stored object[, {culprit},] cannot be decrypted or decoded, so every list that includes it fails[: {detail}].
-- @advice Put the old encryption key or API version back on every instance.
-- @part stored_data
-- @culprit_kind object
-- @impact failing
-- @scope cluster
-- @explains apiserver-restart
-- @replaces watch-cache-behind
-- @text unable to transform key | no matching prefix found | no matching key was found | invalid padding on input
-- @text is registered for version | corrupt object | StorageError: corrupt | message authentication failed
-- @text request to convert CR from an invalid group/version | illegal wireType | proto: wrong wireType
SELECT *, coalesce(nullif(regexp_extract(text, '(?:transform key "|Key: )([^" ,)]+)', 1), ''), nullif(regexp_extract(text, 'cacher \(([^)]+)', 1), ''), url) AS culprit,
       nullif(regexp_extract(text, 'no matching prefix found|no matching key was found|invalid padding on input|no kind "[^"]*" is registered|message authentication failed|invalid group/version: [^ ;"]+'), '') AS detail,
       CASE WHEN text LIKE '%transform key%' THEN 2 ELSE 1 END AS weight
FROM matches
-- A client that sends an unknown kind or a broken body gets the same words, with 400.
WHERE coalesce(status, 500) >= 429
  AND (text ~ 'transform key|no matching (prefix|key)|invalid padding|corrupt' OR source = 'calls' OR text ~ 'cacher|[Ff]ailed to list|metav1\.Status');
