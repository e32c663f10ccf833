-- Clients that held back their own requests. Below -v=3 only a sample of long waits is logged.
WITH waits AS (
    SELECT stream, component, ts,
           go_duration_ms(coalesce(attrs['delay'], regexp_match(message, '(?:Waited for|took) ([^ ,]+)')[1])) AS wait_ms
    FROM lines
    WHERE message LIKE 'Throttling request took %' OR message LIKE 'Waited for % due to client-side throttling%'
       OR message = 'Waited before sending request' AND attrs['reason'] LIKE 'client-side throttling%'
)
SELECT count(*) AS waits, round(sum(wait_ms), 3) AS total_ms, max(wait_ms) AS worst_ms, component,
       min(ts) AS first_ts, max(ts) AS last_ts, stream
FROM waits
GROUP BY stream, component
ORDER BY total_ms DESC, stream;
