-- The longest times, of over 10 s, with no record. Silence is neither a hang nor a stall.
-- @param limit int = 10  How many to show
-- @param stream text = null  Only this stream
WITH busy AS (
    SELECT stream, min(ts) AS first_ts, max(ts) AS last_ts
    FROM lines
    WHERE ts IS NOT NULL AND ($stream IS NULL OR stream = $stream)
    GROUP BY stream, date_bin(INTERVAL '10 seconds', ts)
),
gaps AS (
    SELECT stream, lag(last_ts) OVER (PARTITION BY stream ORDER BY first_ts) AS start_ts, first_ts AS end_ts FROM busy
)
SELECT round(ms_between(start_ts, end_ts) / 1000, 3) AS silent_s, start_ts, end_ts, stream
FROM gaps
WHERE ms_between(start_ts, end_ts) > 10000
ORDER BY silent_s DESC, stream, start_ts
LIMIT $limit;
