-- The stretches of time that each run's logs cover, for the ranking.
WITH requests AS (
    SELECT stream, sum(requests) AS requests FROM calls GROUP BY stream
)
SELECT run, period, coalesce(min(first_ts) FILTER (WHERE writer IN ('apiserver', 'audit')), min(first_ts)) AS first_ts,
       coalesce(max(last_ts) FILTER (WHERE writer IN ('apiserver', 'audit')), max(last_ts)) AS last_ts,
       sum(records) AS records, sum(requests) AS requests, bool_or(is_excerpt) AS is_excerpt
FROM streams
LEFT JOIN requests ON requests.stream = streams.stream
GROUP BY run, period
ORDER BY run, min(streams.first_ts) NULLS FIRST, period;
