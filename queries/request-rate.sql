-- The rate of requests over time, for each of the busiest clients and for all others together.
-- @param seconds int = 10  The length of an interval
-- @param clients int = 5  How many clients to name
WITH counts AS (
    SELECT to_unixtime(start_ts) // $seconds * $seconds AS second,
           coalesce(impersonated_user, username, agent, client_ip) AS client,
           count(*) AS requests, count(*) FILTER (WHERE status = 429) AS refused
    FROM api_calls
    WHERE start_ts IS NOT NULL
    GROUP BY 1, 2
),
totals AS (
    SELECT *, sum(requests) OVER (PARTITION BY client) AS total FROM counts
),
ranked AS (
    SELECT *, dense_rank() OVER (ORDER BY total DESC, client) AS place FROM totals
)
SELECT to_timestamp_micros(second * 1000000) AS start_ts,
       CASE WHEN place <= $clients THEN client ELSE '(others)' END AS client,
       sum(requests) AS requests, round(1.0 * sum(requests) / $seconds, 3) AS per_s, sum(refused) AS refused
FROM ranked
GROUP BY 1, 2
ORDER BY 1, 3 DESC, 2;
