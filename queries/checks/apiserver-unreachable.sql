-- Clients cannot get to the API server[ at {culprit}][: {detail}].
-- @advice Try an instance directly, and then through the load balancer or name that the clients use.
-- @impact failing
-- @basis inferred
-- @scope cluster
-- @min_records 3
-- @text connection refused | i/o timeout | no such host | no route to host
WITH failures AS (
    SELECT *, regexp_extract(text, '(?:Get|Put|Post|Patch|Delete) "?https://([^/" ]+)/(?:api/v1|apis/[a-z.]*(?:k8s\.io|apps|batch|policy))/', 1) AS culprit,
           regexp_extract(text, 'connection refused|i/o timeout|no such host|no route to host') AS detail
    FROM matches
    WHERE writer NOT IN ('apiserver', 'audit', 'etcd') AND phase = 'steady' AND text NOT LIKE '%metrics.k8s.io%'
)
-- A name or a route that fails is the way's fault. Otherwise the server must be seen to serve at that moment.
SELECT *
FROM failures
WHERE culprit <> ''
  AND (detail IN ('no such host', 'no route to host') OR detail = 'i/o timeout' AND is_excerpt OR EXISTS (
          SELECT 1 FROM calls
          WHERE calls.run = failures.run AND username = 'system:apiserver' AND verb = 'GET' AND NOT is_slow AND NOT is_failed
            AND calls.phase = 'steady' AND slot = to_unixtime(failures.end_ts) // slot_s AND calls.end_ts > failures.start_ts));
