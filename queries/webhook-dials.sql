-- The Service behind each address that a webhook call could not reach, and how new it was.
--
-- The owner is the latest earlier allocation of that IP by an API server of the same run and period.
-- @param stream text = null  Only this stream
WITH events AS (
    SELECT record_id, run, stream, ts, ip,
           -- With its time in front, the latest owner is the greatest. DataFusion's IGNORE NULLS is quadratic.
           concat(to_char(ts, '%Y%m%d%H%M%S%6f '), namespace, '/', service) AS owner,
           NULL AS webhook, NULL AS policy, NULL AS reason, NULL AS dial_port
    FROM allocations
    UNION ALL
    SELECT record_id, run, stream, ts, dial_ip, NULL, webhook, policy, reason, dial_port
    FROM webhook_failures
    WHERE dial_ip IS NOT NULL
),
dials AS (
    SELECT record_id, stream, ts, ip, webhook, policy, reason, dial_port,
           split_part(max(owner) OVER so_far, ' ', 2) AS service,
           max(CASE WHEN owner IS NOT NULL THEN ts END) OVER so_far AS allocated_ts
    FROM events
    JOIN (SELECT DISTINCT stream, period FROM files) AS periods USING (stream)
    WINDOW so_far AS (PARTITION BY run, period, ip ORDER BY ts, record_id ROWS UNBOUNDED PRECEDING)
)
SELECT count(*) AS calls, webhook, ip AS dial_ip, dial_port, service,
       min(ms_between(allocated_ts, ts)) AS first_after_ms, max(ms_between(allocated_ts, ts)) AS last_after_ms,
       policy, reason, stream
FROM dials
WHERE webhook IS NOT NULL AND ($stream IS NULL OR stream = $stream)
GROUP BY stream, webhook, policy, reason, ip, dial_port, service
ORDER BY min(record_id);
