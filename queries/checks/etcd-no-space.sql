-- etcd's database has reached its quota, so it refuses writes[. Most writes before that came from {culprit}][, to {detail}].
-- @advice Compact, defragment each member, and then disarm the alarm, which does not clear itself.
-- @impact failing
-- @scope cluster
-- @explains etcd-slow watch-cache-behind apiserver-crash write-fight object-pileup request-flood
-- @text database space exceeded | exceeded backend quota | NOSPACE | etcdserver: no space
WITH refusals AS (
    SELECT * FROM matches WHERE text !~ 'disarm|DEACTIVATE'
),
writers AS (
    SELECT calls.run, min(client) AS culprit, resource AS detail
    FROM calls
    JOIN (SELECT run, min(start_ts) AS full_ts FROM refusals GROUP BY run) AS alarm ON alarm.run = calls.run
    WHERE verb IN ('POST', 'PUT', 'PATCH', 'APPLY') AND status < 300 AND phase = 'steady' AND start_ts <= full_ts
      AND resource <> 'leases' AND resource NOT LIKE '%reviews'
    GROUP BY calls.run, username, resource
    QUALIFY row_number() OVER (PARTITION BY calls.run ORDER BY sum(requests) DESC, username, resource) = 1
)
SELECT refusals.*, culprit, detail
FROM refusals
LEFT JOIN writers ON writers.run = refusals.run;
