-- The encryption plugin[ {culprit}] fails, so encrypted resources cannot be written or read.
-- @advice Check the plugin and its access to the key. Do not restart the API server, which holds the cached keys.
-- @part kms
-- @culprit_kind service
-- @impact failing
-- @ignores startup shutdown
-- @min_records 2
-- @explains apiserver-restart
-- @replaces watch-cache-behind storage-undecodable etcd-unreachable
-- @text failed to encrypt data | failed to decrypt data | failed to decrypt DEK | failed to encrypt DEK | ncryptedDEKSource with keyID
-- @text kms plugin failed health check | kms-provider | error while decrypting key | remote KMS provider | createTransport failed to connect
-- @text unable to transform key
SELECT *, nullif(regexp_extract(text, '(?:dial unix |name="|Addr"?: ")([^ ":]+)', 1), '') AS culprit
FROM matches
WHERE CASE
        WHEN text LIKE '%createTransport%' THEN text LIKE '%dial unix%' AND text NOT LIKE '%kine.sock%' AND text ~ 'kms|encrypt|vault'
        WHEN text LIKE '%kms-provider%' THEN text ~ '\[-\]kms-provider|kms-provider[^\n]*(check failed|error)'
        -- Version 1 of the protocol hands on the plugin's bare error.
        WHEN text LIKE '%unable to transform key%' AND text !~ 'DEK|KMS|kms|crypt data|decrypting key' THEN text ~ 'rpc error|deadline exceeded'
        ELSE text !~ 'no matching (prefix|key)|invalid padding|message authentication failed'
    END;
