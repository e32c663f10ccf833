-- Controllers could not connect to the API server[ at {culprit}].
-- @advice The API server's own log would say whether it was down or only out of reach.
-- @role effect
-- @impact failing
-- @min_records 3
-- @min_seconds 10
-- @text connection refused | i/o timeout | TLS handshake timeout | http2: client connection lost
SELECT *, regexp_extract(text, '(?:Get|Put|Post|Patch|Delete) "?https://([^/" ]+)/apis?/', 1) AS culprit
FROM matches
WHERE writer NOT IN ('apiserver', 'audit', 'etcd') AND phase IN ('steady', 'warmup') AND culprit <> '' AND text NOT LIKE '%failing or missing%';
