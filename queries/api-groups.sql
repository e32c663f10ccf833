-- When each API group was first served, in seconds into its log: the installs, in order.
WITH added AS (
    SELECT stream, record_id, ts, regexp_replace(message, '^Adding GroupVersion +(\S*?) ?v\d\S* to .*', '\1') AS api_group
    FROM lines
    WHERE message LIKE 'Adding GroupVersion %'
),
firsts AS (
    SELECT stream, api_group, min(ts) AS ts, min(record_id) AS position FROM added GROUP BY stream, api_group
)
SELECT nullif(api_group, '') AS api_group, ts, round(ms_between(first_ts, ts) / 1000, 3) AS after_s, stream
FROM firsts
JOIN (SELECT stream, min(first_ts) AS first_ts FROM files GROUP BY stream) AS streams USING (stream)
ORDER BY position;
