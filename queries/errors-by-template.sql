-- Warnings and errors by template, with known noise and repeats of other tables marked.
--
-- `noise` is logged by every healthy start. `webhook` and `timeout` are the several records of what
-- `webhook_failures` and `timeouts` count once. What is `unexplained` comes first.
-- @param stream text = null  Only this stream
WITH kinds AS (
    SELECT severity, template, count(*) AS records, min(ts) AS first_ts, min(record_id) AS record_id,
           min(left(concat_ws(': ', nullif(message, 'Unhandled Error'), error), 200)) AS example
    FROM lines
    WHERE severity IN ('WARNING', 'ERROR', 'FATAL') AND ($stream IS NULL OR stream = $stream)
    GROUP BY severity, template
),
sorted AS (
    SELECT *,
           CASE
               WHEN template ~ '^(Skipping API|Resetting endpoints|Failed to ensure lease exists|Unable to remove old endpoints)' THEN 'noise'
               WHEN template ~* '^(failed calling webhook|context canceled when calling webhook)' THEN 'webhook'
               WHEN example ~* '(post-timeout activity|timeout or abort while handling|http: Handler timeout)' THEN 'timeout'
               WHEN example ~ '^apiserver received an error that is not.*(context canceled|deadline exceeded)' THEN 'timeout'
               ELSE 'unexplained'
           END AS category
    FROM kinds
)
SELECT category, records, severity, template, example, first_ts, record_id
FROM sorted
ORDER BY category <> 'unexplained', severity <> 'FATAL', records DESC, record_id;
