-- The LISTs that took most time, and how many had no limit or asked for a consistent read.
-- @param limit int = 20  How many to show
SELECT round(sum(duration_ms), 3) AS total_ms, count(*) AS lists, max(duration_ms) AS max_ms, resource, agent,
       count(*) FILTER (WHERE namespace IS NULL) AS cluster_wide,
       count(*) FILTER (WHERE NOT regexp_matches(coalesce(query, ''), '(^|&)limit=[1-9]')) AS unpaged,
       count(*) FILTER (WHERE NOT regexp_matches(coalesce(query, ''), '(^|&)resourceVersion=[0-9]')) AS consistent,
       source, username
FROM api_calls
WHERE verb = 'LIST'
GROUP BY source, resource, agent, username
ORDER BY total_ms DESC NULLS LAST, source, resource, agent, username
LIMIT $limit;
