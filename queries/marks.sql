-- What to draw on a timeline: the slowest traces, and errors and allocations spread over time.
-- @param limit int = 1500  At most this many of each kind
-- @param stream text = null  Only this stream
-- @param only_traces bool = false  Leave out the errors and allocations
WITH calls AS (
    SELECT stream, min(record_id) AS record_id, min(start_ts) AS start_ts, max(duration_ms) AS duration_ms,
           max(agent) AS agent, max(error) AS error,
           concat_ws(' ', coalesce(max(verb), min(name)), max(url)) AS label,
           max(storage_ms) AS storage, max(webhook_ms) AS webhook, max(response_ms) AS response, max(other_ms) AS other
    FROM episode_traces
    WHERE start_ts IS NOT NULL AND ($stream IS NULL OR stream = $stream)
    GROUP BY stream, coalesce(parent_record_id, record_id)
),
slowest AS (
    SELECT 'trace' AS kind, start_ts, duration_ms, agent, error, label, record_id, count(*) OVER () AS of_kind,
           CASE
               WHEN greatest(storage, webhook, response, other) < duration_ms / 2 THEN 'unaccounted'
               WHEN webhook >= duration_ms / 2 THEN 'webhook'
               WHEN storage >= duration_ms / 2 THEN 'storage'
               WHEN response >= duration_ms / 2 THEN 'response'
               ELSE 'other'
           END AS cause
    FROM calls
    ORDER BY duration_ms DESC, record_id
    LIMIT $limit
),
errors AS (
    SELECT ts, template, record_id FROM lines
    WHERE severity IN ('ERROR', 'FATAL') AND ts IS NOT NULL AND ($stream IS NULL OR stream = $stream) AND NOT $only_traces
),
-- A sick server logs millions of errors, so they are numbered without their texts.
chosen_errors AS (
    SELECT record_id, of_kind
    FROM (SELECT record_id, row_number() OVER (ORDER BY record_id) AS n, count(*) OVER () AS of_kind FROM errors)
    WHERE n % ((of_kind + $limit - 1) // $limit) = 0
),
allocated AS (
    SELECT ts, concat(namespace, '/', service, ' ', ip) AS label, record_id,
           row_number() OVER (ORDER BY record_id, label) AS n, count(*) OVER () AS of_kind
    FROM allocations
    WHERE ts IS NOT NULL AND ($stream IS NULL OR stream = $stream) AND NOT $only_traces
)
SELECT kind, start_ts, duration_ms, cause, agent, error, label, of_kind, record_id FROM slowest
UNION ALL
SELECT 'error', ts, NULL, NULL, NULL, NULL, left(template, 120), of_kind, record_id FROM chosen_errors JOIN errors USING (record_id)
UNION ALL
SELECT 'allocation', ts, NULL, NULL, NULL, NULL, label, of_kind, record_id FROM allocated WHERE n % ((of_kind + $limit - 1) // $limit) = 0
ORDER BY start_ts, record_id, kind, label;
