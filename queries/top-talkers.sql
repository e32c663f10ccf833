-- The clients that sent the most requests.
-- @param limit int = 20  How many to show
SELECT count(*) AS requests, agent, client_ip,
       count(*) FILTER (WHERE verb = 'LIST') AS lists,
       count(*) FILTER (WHERE verb IN ('POST', 'PUT', 'PATCH', 'APPLY', 'DELETE')) AS writes,
       round(sum(duration_ms) FILTER (WHERE NOT is_long_running), 3) AS total_ms, source, username
FROM api_calls
GROUP BY source, agent, client_ip, username
ORDER BY requests DESC, source, agent, client_ip, username
LIMIT $limit;
