-- The LISTs that took most time, and how many had no limit or asked for a consistent read.
--
-- The request log and the audit log tell of the same requests, so each is a `source` of its own.
-- @param limit int = 20  How many to show
WITH calls AS (
    SELECT 'requests' AS source, verb, agent, resource, namespace, query, duration_ms FROM requests
    UNION ALL
    SELECT 'audit', verb, agent, resource, namespace, query, duration_ms FROM audit_events
    -- A request that fails to authenticate has no later stage than `response_started`.
    WHERE stage IN ('response_complete', 'panic') OR stage = 'response_started' AND status = 401
)
SELECT round(sum(duration_ms), 3) AS total_ms, count(*) AS lists, max(duration_ms) AS max_ms, resource, agent,
       count(*) FILTER (WHERE namespace IS NULL) AS cluster_wide,
       count(*) FILTER (WHERE coalesce(query, '') !~ '(^|&)limit=[1-9]') AS unpaged,
       count(*) FILTER (WHERE coalesce(query, '') !~ '(^|&)resourceVersion=[0-9]') AS consistent,
       source
FROM calls
WHERE verb = 'LIST'
GROUP BY source, resource, agent
ORDER BY total_ms DESC NULLS LAST, source, resource, agent
LIMIT $limit;
