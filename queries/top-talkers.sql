-- The clients that sent the most requests.
--
-- The request log and the audit log tell of the same requests, so each is a `source` of its own.
-- @param limit int = 20  How many to show
WITH calls AS (
    SELECT 'requests' AS source, agent, client_ip, verb, duration_ms FROM requests
    UNION ALL
    SELECT 'audit', agent, client_ip, verb, duration_ms FROM audit_events
    -- A request that fails to authenticate has no later stage than `response_started`.
    WHERE stage IN ('response_complete', 'panic') OR stage = 'response_started' AND status = 401
)
SELECT count(*) AS requests, agent, client_ip,
       count(*) FILTER (WHERE verb = 'LIST') AS lists,
       count(*) FILTER (WHERE verb IN ('POST', 'PUT', 'PATCH', 'APPLY', 'DELETE')) AS writes,
       round(sum(duration_ms) FILTER (WHERE verb NOT IN ('WATCH', 'CONNECT')), 3) AS total_ms, source
FROM calls
GROUP BY source, agent, client_ip
ORDER BY requests DESC, source, agent, client_ip
LIMIT $limit;
