-- Which Service got which IP, and how many seconds into its log.
SELECT namespace, service, ip, family, ts, round(ms_between(first_ts, ts) / 1000, 3) AS after_s, stream
FROM allocations
JOIN (SELECT stream, min(first_ts) AS first_ts FROM files GROUP BY stream) AS streams USING (stream)
ORDER BY record_id, family;
