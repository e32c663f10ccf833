-- How many runs had each cause, by the day or other unit of time in which it began.
-- @param unit text = day  hour, day, week or month, in UTC
-- @param cause text = null  Only this cause
SELECT date_trunc($unit, start_ts) AS since, cause, count(DISTINCT run) AS runs, sum(failed_requests) AS failed_requests,
       sum(slow_requests) AS slow_requests
FROM findings
WHERE role = 'cause' AND ($cause IS NULL OR cause = $cause)
GROUP BY 1, 2
ORDER BY since, runs DESC, cause;
