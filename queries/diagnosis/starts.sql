-- One row for each start of an API server, with how the process before it ended.
--
-- The text log names its version at each start. In the audit log a start shows as the server's own
-- check of the system priority classes, and the outage as the longest silence just before it.
-- @text Version: v | Serving securely on | Shutting down kubernetes service endpoint reconciler | ShutdownInitiated
-- @text Stopping kubelite
WITH events AS (
    SELECT messages.run, messages.stream, record_id, start_ts, end_ts, first_ts, first_record_id,
           text LIKE '%Version: v1.%' AND text NOT LIKE '%controllermanager.go%' AND text NOT LIKE '%APIVersion: v%'
               AND text NOT LIKE '%apiVersion: v%' AS is_start,
           text LIKE '%Serving securely on%' AS is_serving,
           text ~ 'Shutting down kubernetes service endpoint reconciler|ShutdownInitiated|Stopping kubelite' AS is_shutdown
    FROM messages
    JOIN streams ON streams.stream = messages.stream
    WHERE writer IN ('apiserver', 'combined', 'unknown')
),
numbered AS (
    SELECT *, sum(CAST(is_start AS BIGINT)) OVER (PARTITION BY stream ORDER BY record_id ROWS UNBOUNDED PRECEDING) AS process
    FROM events
),
processes AS (
    SELECT run, stream, process, min(first_ts) AS first_ts, min(first_record_id) AS first_record_id, min(record_id) AS record_id, min(start_ts) AS start_ts,
           max(end_ts) AS last_ts, min(start_ts) FILTER (WHERE is_serving) AS serving_ts,
           min(start_ts) FILTER (WHERE is_shutdown) AS shutdown_ts
    FROM numbered
    GROUP BY run, stream, process
),
logged AS (
    SELECT run, stream, 'messages' AS source, process, record_id, start_ts, serving_ts,
           coalesce(lag(last_ts) OVER in_order, first_ts) AS previous_ts,
           lag(shutdown_ts) OVER in_order AS shutdown_ts,
           -- A log with more than a preamble before its first start began while an earlier process was serving.
           CASE
               WHEN process > 1 THEN lag(serving_ts) OVER in_order IS NOT NULL
               ELSE coalesce(ms_between(lag(start_ts) OVER in_order, start_ts) > 15000, false)
                 OR ms_between(first_ts, start_ts) > 60000 AND record_id - first_record_id > 1000
           END AS is_restart
    FROM processes
    WINDOW in_order AS (PARTITION BY stream ORDER BY process)
),
activity AS (
    SELECT run, stream, record_id, start_ts,
           resource = 'priorityclasses' AND verb = 'GET' AND username = 'system:apiserver' AS is_start,
           min(start_ts) OVER (PARTITION BY stream) AS first_ts,
           max(end_ts) OVER (PARTITION BY stream ORDER BY start_ts, record_id ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING) AS previous_ts
    FROM calls
),
marks AS (
    SELECT * FROM activity
    WHERE is_start
    QUALIFY coalesce(ms_between(lag(start_ts) OVER (PARTITION BY stream ORDER BY start_ts, record_id), start_ts) > 10000, true)
),
audited AS (
    SELECT marks.run, marks.stream, 'calls' AS source, marks.record_id, coalesce(silence.start_ts, marks.start_ts) AS start_ts,
           marks.start_ts AS serving_ts, silence.previous_ts, ms_between(marks.first_ts, marks.start_ts) > 15000 AS is_restart
    FROM marks
    LEFT JOIN (SELECT stream, start_ts, previous_ts FROM activity WHERE ms_between(previous_ts, start_ts) > 1500) AS silence
           ON silence.stream = marks.stream AND silence.start_ts BETWEEN marks.start_ts - INTERVAL '15 seconds' AND marks.start_ts
    QUALIFY row_number() OVER (PARTITION BY marks.record_id ORDER BY ms_between(silence.previous_ts, silence.start_ts) DESC, silence.start_ts) = 1
)
SELECT run, stream, source, record_id, start_ts, serving_ts, previous_ts, shutdown_ts, is_restart FROM logged WHERE process > 0
UNION ALL
SELECT run, stream, source, record_id, start_ts, serving_ts, previous_ts, NULL, is_restart FROM audited;
