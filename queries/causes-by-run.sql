-- The causes of each run that has any, likeliest first, with their culprits and harm.
-- @param cause text = null  Only this cause
SELECT run, rank, cause, impact, start_ts, end_ts, failed_requests, slow_requests, culprit
FROM findings
WHERE role = 'cause' AND ($cause IS NULL OR cause = $cause)
ORDER BY run, rank;
