-- A verdict for each stream, worst first, with the figures behind it.
--
-- The verdict is that of its run, as `verdicts` explains. Logs of one run that do not overlap in time are judged apart.
-- A stream that is not an API server's gets NULL in place of OK or UNKNOWN.
WITH streams AS (
    SELECT run, stream, max(period) AS period, max(component) AS component, max(format) AS format,
           max(version) AS version, max(verbosity) AS verbosity, min(first_record_id) AS position,
           min(first_ts) AS first_ts, max(last_ts) AS last_ts, sum(records) AS records
    FROM files
    WHERE records > unparsed
    GROUP BY run, stream
),
slow AS (
    SELECT stream, sum(traces) AS traces, sum(failed) AS failed_traces, max(worst_ms) AS worst_ms,
           count(*) FILTER (WHERE is_stall) AS stalls,
           sum(duration_ms) FILTER (WHERE is_stall) AS stalled_ms,
           max(duration_ms) FILTER (WHERE is_stall) AS longest_stall_ms,
           max(duration_ms) FILTER (WHERE traces > 1) AS longest_shared_ms
    FROM episodes
    GROUP BY stream
),
events AS (
    SELECT stream, 'timeout' AS what FROM timeouts
    UNION ALL SELECT stream, policy FROM webhook_failures
    UNION ALL SELECT stream, CASE WHEN agent IS NULL AND client_ip IS NULL THEN 'unnamed' ELSE 'named' END
              FROM traces WHERE kind = 'request'
    UNION ALL SELECT stream, 'crash' FROM lines
              WHERE format <> 'audit' AND (severity = 'FATAL' OR message LIKE 'Observed a panic%' OR message LIKE 'apiserver panic''d%')
),
counts AS (
    SELECT stream,
           count(*) FILTER (WHERE what = 'timeout') AS timeouts,
           count(*) FILTER (WHERE what = 'open') AS failed_open,
           count(*) FILTER (WHERE what = 'closed') AS failed_closed,
           count(*) FILTER (WHERE what IN ('named', 'unnamed')) AS slow_requests,
           count(*) FILTER (WHERE what = 'named') AS named_requests,
           count(*) FILTER (WHERE what = 'crash') AS crashes
    FROM events
    GROUP BY stream
),
figures AS (
    SELECT run, period, streams.stream, component, format, version, first_ts, last_ts, records, position,
           coalesce(traces, 0) AS traces, coalesce(failed_traces, 0) AS failed_traces, worst_ms,
           coalesce(stalls, 0) AS stalls, coalesce(stalled_ms, 0) AS stalled_ms, longest_stall_ms,
           CASE WHEN slow_requests > 0 AND named_requests = 0 THEN longest_shared_ms END AS longest_unnamed_ms,
           coalesce(timeouts, 0) AS timeouts, coalesce(crashes, 0) AS crashes,
           coalesce(failed_open, 0) AS failed_open, coalesce(failed_closed, 0) AS failed_closed,
           coalesce(slow_requests > 0, false)
               OR coalesce(component, 'kube-apiserver') IN ('kube-apiserver', 'kubelite', 'k3s')
                  AND format IN ('klog', 'json', 'logrus', 'golog') AS is_api_server,
           coalesce(traces > 0 OR verbosity >= 2 OR try_cast(split_part(version, '.', 2) AS INT) < 31, false) AS can_trace
    FROM streams
    LEFT JOIN slow ON slow.stream = streams.stream
    LEFT JOIN counts ON counts.stream = streams.stream
),
harm AS (
    SELECT run AS harm_run, period AS harm_period, bool_or(impact = 'failing') AS is_failing
    FROM findings
    WHERE impact <> 'none'
    GROUP BY run, period
),
verdicts AS (
    SELECT *,
           CASE
               WHEN is_failing THEN 'FAILING'
               WHEN NOT is_failing THEN 'DEGRADED'
               WHEN NOT coalesce(is_api_server OR format = 'audit', false) THEN NULL
               WHEN bool_or(records > 0 AND (is_api_server AND can_trace OR format = 'audit')) OVER (PARTITION BY run, period) THEN 'OK'
               ELSE 'UNKNOWN'
           END AS verdict
    FROM figures
    LEFT JOIN harm ON harm_run = run AND harm_period = period
)
SELECT verdict, stream, stalls, stalled_ms, longest_stall_ms, worst_ms, traces, failed_traces, timeouts,
       failed_open, failed_closed, crashes, component, version, first_ts, last_ts, records, run, period, format,
       is_api_server, can_trace, longest_unnamed_ms
FROM verdicts
ORDER BY CASE verdict WHEN 'FAILING' THEN 1 WHEN 'DEGRADED' THEN 2 WHEN 'UNKNOWN' THEN 3 WHEN 'OK' THEN 4 END,
         longest_stall_ms DESC NULLS LAST, position;
