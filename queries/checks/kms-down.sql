-- The encryption plugin[ {culprit}] fails, so encrypted resources cannot be written or read.
-- @advice Check the plugin and its access to the key. Do not restart the API server, which holds the cached keys.
-- @impact failing
-- @min_records 2
-- @explains watch-cache-behind storage-undecodable apiserver-restart
-- @replaces watch-cache-behind storage-undecodable etcd-unreachable
-- @text failed to encrypt data | failed to decrypt data | failed to decrypt DEK | failed to encrypt DEK | ncryptedDEKSource with keyID
-- @text kms plugin failed health check | kms-provider | error while decrypting key | remote KMS provider | createTransport failed to connect
SELECT *, nullif(regexp_extract(text, '(?:dial unix |name="|Addr"?: ")([^ ":]+)', 1), '') AS culprit
FROM matches
WHERE phase IN ('steady', 'warmup')
  AND CASE
          WHEN text LIKE '%createTransport%' THEN text LIKE '%dial unix%' AND text NOT LIKE '%kine.sock%' AND text ~ 'kms|encrypt|vault'
          WHEN text LIKE '%kms-provider%' THEN text ~ '\[-\]kms-provider|kms-provider[^\n]*(check failed|error)'
          ELSE text !~ 'no matching (prefix|key)|invalid padding|message authentication failed'
      END;
