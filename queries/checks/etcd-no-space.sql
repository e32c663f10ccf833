-- etcd's database has reached its quota, so it refuses writes[. Most writes before that came from {culprit}][, to {detail}].
-- @advice Compact, defragment each member, and then disarm the alarm, which does not clear itself.
-- @part etcd_space
-- @culprit_kind client
-- @impact failing
-- @scope cluster
-- @explains write-fight object-pileup
-- @text database space exceeded | exceeded backend quota | etcdserver: no space
-- @text alarm NOSPACE | ALARM NOSPACE | alarm:NOSPACE | "alarm":"NOSPACE" | alarm activated: NOSPACE
WITH refusals AS (
    SELECT * FROM matches WHERE text !~ 'disarm|DEACTIVATE|ignored excluded alarm'
),
-- A writer that has always been there counts for less than one that has just begun.
writers AS (
    SELECT run, min(client) AS culprit, resource AS detail
    FROM diagnosis.traffic
    JOIN (SELECT run, min(harm_id) AS harm_id FROM refusals GROUP BY run) AS alarm USING (run, harm_id)
    WHERE verb IN ('POST', 'PUT', 'PATCH', 'APPLY') AND resource <> 'leases' AND resource NOT LIKE '%reviews' AND lead_rate > 0
    GROUP BY run, sender, resource
    QUALIFY row_number() OVER (PARTITION BY run ORDER BY sum(lead_rate - coalesce(baseline_rate, 0) / 2) DESC, sender, resource) = 1
)
SELECT refusals.*, culprit, detail, NULL AS instance
FROM refusals
LEFT JOIN writers USING (run);
