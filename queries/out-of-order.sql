-- How often, and by how much, a record is stamped earlier than the one before it.
WITH steps AS (
    SELECT stream, record_id, ms_between(ts, lag(ts) OVER (PARTITION BY stream ORDER BY record_id)) AS back_ms
    FROM lines
    WHERE ts IS NOT NULL
)
SELECT stream, count(*) FILTER (WHERE back_ms > 0) AS earlier, count(*) FILTER (WHERE back_ms = 0) AS repeated,
       max(back_ms) FILTER (WHERE back_ms > 0) AS worst_ms
FROM steps
GROUP BY stream
ORDER BY min(record_id);
