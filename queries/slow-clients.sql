-- The clients that waited, who are victims and seldom culprits. NULL is the server itself.
-- @param min_ms float = 0  Only the traces that took at least this long
SELECT agent, count(*) AS traces, round(sum(duration_ms), 3) AS total_ms, max(duration_ms) AS worst_ms,
       count(DISTINCT client_ip) AS addresses, count(error) AS failed
FROM episode_traces
WHERE parent_record_id IS NULL AND coalesce(duration_ms, 0) >= $min_ms
GROUP BY agent
ORDER BY total_ms DESC, agent;
