-- What each stream is: its release, its time span, and how much it logged.
WITH streams AS (
    SELECT stream, max(component) AS component, max(version) AS version, min(first_record_id) AS position,
           min(first_ts) AS first_ts, max(last_ts) AS last_ts, sum(records) AS records
    FROM files
    WHERE records > 0
    GROUP BY stream
),
events AS (
    SELECT stream, severity AS what, count(*) AS n FROM lines GROUP BY stream, severity
    UNION ALL SELECT stream, 'trace', count(*) FROM traces GROUP BY stream
    UNION ALL SELECT stream, kind, count(*) FROM trace_steps GROUP BY stream, kind
    UNION ALL SELECT stream, 'allocation', count(*) FROM allocations GROUP BY stream
    UNION ALL SELECT stream, 'webhook', count(*) FROM webhook_failures GROUP BY stream
)
SELECT stream, component, version, first_ts,
       round(ms_between(first_ts, last_ts) / 1000, 3) AS span_s,
       records,
       sum(CASE WHEN what = 'INFO' THEN n ELSE 0 END) AS info,
       sum(CASE WHEN what = 'WARNING' THEN n ELSE 0 END) AS warnings,
       sum(CASE WHEN what IN ('ERROR', 'FATAL') THEN n ELSE 0 END) AS errors,
       sum(CASE WHEN what = 'trace' THEN n ELSE 0 END) AS traces,
       sum(CASE WHEN what = 'step' THEN n ELSE 0 END) AS steps,
       sum(CASE WHEN what = 'span' THEN n ELSE 0 END) AS spans,
       sum(CASE WHEN what = 'allocation' THEN n ELSE 0 END) AS allocations,
       sum(CASE WHEN what = 'webhook' THEN n ELSE 0 END) AS webhook_failures
FROM streams
JOIN events USING (stream)
GROUP BY stream, component, version, first_ts, last_ts, records, position
ORDER BY position;
