-- Objects are created faster than they are deleted, by {culprit}: {detail}.
-- @advice Stop their creator, then delete them in batches.
-- @basis inferred
-- @also_from calls
WITH changes AS (
    SELECT run, resource, coalesce(username, agent) AS creator, min(client) AS culprit, min(record_id) AS record_id,
           min(start_ts) AS start_ts, max(end_ts) AS end_ts,
           coalesce(sum(requests) FILTER (WHERE verb = 'POST'), 0) AS records,
           sum(coalesce(sum(requests) FILTER (WHERE verb = 'DELETE'), 0)) OVER (PARTITION BY run, resource) AS deleted
    FROM calls
    -- Events expire without a delete, and reviews are never stored.
    WHERE verb IN ('POST', 'DELETE') AND status < 300 AND subresource IS NULL AND phase = 'steady'
      AND resource NOT IN ('events', 'bindings') AND resource NOT LIKE '%reviews'
    GROUP BY run, resource, coalesce(username, agent)
)
-- An install ends after a few minutes.
SELECT *, concat(records, ' ', resource, ' were created and ', deleted, ' deleted') AS detail,
       CASE WHEN records >= 5000 AND ms_between(start_ts, end_ts) >= 600000 THEN 'degraded' END AS impact
FROM changes
WHERE records >= 500 AND 5 * deleted < records;
