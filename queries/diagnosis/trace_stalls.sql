-- The episodes of traces, in the terms of `stalls`.
--
-- Before 1.17 a trace names no client, so any requests that were slow together count as shared.
SELECT run, stream, slowest_record_id AS record_id, start_ts, end_ts, traces, failed, worst_ms,
       CASE WHEN coalesce(unnamed_requests, 0) = 0 THEN clients END AS clients,
       is_stall OR coalesce(unnamed_requests, 0) > 1 AS is_shared,
       CASE WHEN cause IN ('storage', 'webhook') THEN cause WHEN cause = 'other' AND clients >= 5 THEN 'server' END AS waited_for
FROM episodes;
