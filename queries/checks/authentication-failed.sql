-- A client[, {culprit},] is refused with 401.
-- @advice Check its token or its certificate.
-- @without apiserver The API server's own log would say which is at fault.
-- @part authentication
-- @culprit_kind client
-- @impact degraded
-- @ignores startup shutdown
-- @min_records 10
-- @text answered 401 | : Unauthorized | provide credentials
SELECT *, client AS culprit
FROM matches
WHERE source = 'calls' OR writer <> 'apiserver' AND run NOT IN (SELECT run FROM diagnosis.sources WHERE requests > 0);
