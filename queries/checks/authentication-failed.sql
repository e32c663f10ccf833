-- A client[, {culprit},] is refused with 401. Only the API server's own log says whether its token or its certificate is at fault.
-- @advice Read the API server's log at those moments.
-- @min_records 10
-- @impact degraded
-- @explains lease-lost
-- @text answered 401 | : Unauthorized | provide credentials
SELECT *, client AS culprit
FROM matches
WHERE phase IN ('steady', 'warmup') AND (source = 'calls' OR writer <> 'apiserver' AND run NOT IN (SELECT run FROM calls));
