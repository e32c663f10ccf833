-- {culprit} lacks a permission that it needs[: {detail}].
-- @advice Restore its role or binding.
-- @part authorization
-- @culprit_kind client
-- @impact degraded
-- @ignores startup warmup shutdown
-- @min_records 8
-- @min_seconds 5
-- @text " cannot | forbidden by the authorizer | RBAC DENY | RBAC: no rules authorize
WITH denials AS (
    SELECT *, coalesce(client, nullif(regexp_extract(text, '[Uu]ser "([^"]+)"', 1), '')) AS culprit
    FROM matches
    -- A kubelet is refused the objects of a pod that has just left its node.
    WHERE (source = 'calls' AND status = 403 OR source = 'messages' AND text ~ 'forbidden|RBAC')
      AND text !~ 'no relationship found|no path found to object|system:anonymous'
),
first_denials AS (
    SELECT run, culprit, min(start_ts) AS denied_ts FROM denials GROUP BY run, culprit
),
changes AS (
    SELECT counts.run, culprit,
           last_value(concat(', since ', username, CASE verb WHEN 'DELETE' THEN ' deleted ' ELSE ' changed ' END, resource, ' ', object_name)
                      ORDER BY start_ts, record_id) AS change
    FROM diagnosis.counts
    JOIN first_denials ON first_denials.run = counts.run AND denied_ts BETWEEN start_ts AND end_ts + INTERVAL '1 minute'
    WHERE resource IN ('clusterrolebindings', 'rolebindings', 'clusterroles', 'roles') AND object_name IS NOT NULL
      AND status < 300 AND phase = 'steady'
    GROUP BY counts.run, culprit
)
SELECT denials.*,
       concat('it ', coalesce(nullif(regexp_extract(text, 'cannot [a-z]+ (?:resource "[^"]*"|path "[^"]*"|[a-z.]+)'), ''), 'is refused ' || url, 'is refused'), change) AS detail
FROM denials
LEFT JOIN changes ON changes.run = denials.run AND changes.culprit = denials.culprit
WHERE denials.culprit NOT LIKE 'system:anonymous%';
