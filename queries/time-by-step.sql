-- The steps that took the time, leaving out those that repeat another's wait.
--
-- Before 1.26 a request and its storage call are separate traces, so both have a row here.
SELECT name, cause, count(*) AS steps, round(sum(counted_ms), 3) AS total_ms, max(counted_ms) AS worst_ms
FROM trace_steps
WHERE cause IS NOT NULL
GROUP BY name, cause
ORDER BY total_ms DESC, name, cause;
