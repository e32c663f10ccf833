-- How slow the slow traces are. Faster ones are not logged: these are not API percentiles.
SELECT stream, count(*) AS traces, median(duration_ms) AS median_ms, max(duration_ms) AS max_ms,
       count(*) FILTER (WHERE duration_ms >= 1000) AS over_1s
FROM episode_traces
WHERE parent_record_id IS NULL
GROUP BY stream
ORDER BY min(record_id);
