-- Requests by outcome, and their latency, in equal intervals of time.
-- @param step_ms int = 1000  The length of an interval
-- @param run text = null  Only this run
SELECT to_timestamp_micros(CAST(coalesce(start_ts, ts) AS BIGINT) // ($step_ms * 1000) * ($step_ms * 1000)) AS start_ts,
       count(*) FILTER (WHERE coalesce(status, 0) < 400) AS succeeded,
       count(*) FILTER (WHERE status BETWEEN 400 AND 499 AND status <> 429) AS client_errors,
       count(*) FILTER (WHERE status = 429) AS refused,
       count(*) FILTER (WHERE status >= 500) AS server_errors,
       round(median(duration_ms) FILTER (WHERE NOT is_long_running), 3) AS median_ms,
       max(duration_ms) FILTER (WHERE NOT is_long_running) AS max_ms
FROM api_calls
WHERE ts IS NOT NULL AND ($run IS NULL OR run = $run)
GROUP BY 1
ORDER BY 1;
