-- One verdict for each run, worst first, with the harm and what its logs could not show.
--
-- FAILING: requests failed, or a process of the control plane did.
-- DEGRADED: several clients waited together for 2 s or more, or a part of the cluster did not work.
-- OK: nothing did harm, in logs that would have shown slow requests.
-- UNKNOWN: no harm was found, but the logs could not have shown it, or most text was not understood.
-- A log with no record within --since and --until shows nothing.
SELECT run, verdict, start_ts, end_ts, failed_requests, slow_requests, clients, summary, unseen, first_ts, last_ts
FROM diagnosis.verdicts
WHERE period IS NULL
ORDER BY CASE verdict WHEN 'FAILING' THEN 1 WHEN 'DEGRADED' THEN 2 WHEN 'UNKNOWN' THEN 3 ELSE 4 END,
         failed_requests DESC NULLS LAST, slow_requests DESC NULLS LAST, first_record_id;
