-- How each finding was ranked, and what was set aside, with the reasons.
--
-- Causes are ranked by their impact, then by the requests that they harmed, and a stated one before an inferred one.
-- A row with no rank was set aside. `subject` is the culprit, or a log that was left out.
-- @param run text = null  Only this run
WITH reasons AS (
    SELECT run, rank, CASE WHEN rank IS NOT NULL THEN role END AS role, cause, culprit AS subject, start_ts, end_ts, records, reason
    FROM diagnosis.links
    UNION ALL
    SELECT run, NULL, NULL, cause, culprit, start_ts, end_ts, records, set_aside FROM diagnosis.observations WHERE set_aside IS NOT NULL
    UNION ALL
    SELECT run, NULL, NULL, NULL, log, start_ts, end_ts, records, set_aside FROM diagnosis.sources WHERE set_aside IS NOT NULL
),
grouped AS (
    SELECT run, rank, role, cause, min(start_ts) AS start_ts, max(end_ts) AS end_ts, sum(records) AS records, reason,
           min(subject) || coalesce(' and ' || nullif(count(DISTINCT subject) - 1, 0) || ' more', '') AS subject
    FROM reasons
    WHERE $run IS NULL OR run = $run
    GROUP BY run, rank, role, cause, reason
),
merits AS (
    SELECT run, rank, concat('Its rank follows from its impact (', impact, '), the requests that it harmed (',
                             coalesce(failed_requests, 0) + coalesce(slow_requests, 0), ') and its basis (', basis, ').') AS merit
    FROM findings
    WHERE role = 'cause'
)
SELECT grouped.rank, role, cause, subject, start_ts, end_ts, records,
       concat_ws(' ', reason, CASE WHEN role = 'cause' THEN merit END) AS reason, grouped.run
FROM grouped
LEFT JOIN merits ON merits.run = grouped.run AND merits.rank = grouped.rank
ORDER BY grouped.run, grouped.rank NULLS LAST, role, records DESC, cause, reason;
