-- The causes over all runs, with the one that was found in most runs first.
--
-- `first_in` counts the runs in which it is the likeliest cause, and `worst_run` is where it harmed most requests.
WITH in_runs AS (
    SELECT cause, run, min(rank) AS rank, bool_or(impact = 'failing') AS is_failing, sum(failed_requests) AS failed_requests,
           sum(slow_requests) AS slow_requests, min(start_ts) AS start_ts, max(end_ts) AS end_ts
    FROM findings
    WHERE role = 'cause'
    GROUP BY cause, run
)
SELECT cause, count(*) AS runs, count(*) FILTER (WHERE is_failing) AS failing_runs, count(*) FILTER (WHERE rank = 1) AS first_in,
       sum(failed_requests) AS failed_requests, sum(slow_requests) AS slow_requests, min(start_ts) AS first_ts, max(end_ts) AS last_ts,
       first_value(run ORDER BY coalesce(failed_requests, 0) + coalesce(slow_requests, 0) DESC, run) AS worst_run
FROM in_runs
GROUP BY cause
ORDER BY runs DESC, cause;
