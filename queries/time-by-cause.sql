-- Where the time of slow traces went, with no wait counted twice.
--
-- Before 1.26 a webhook or storage call is a trace of its own. A webhook's time also shows in a step of
-- the request that is named for storage, and is moved from there. A storage call explains time that
-- the request's own steps leave unaccounted. Traces that no client waited for are left out.
-- @param stream text = null  Only this stream
WITH requests AS (
    SELECT stream, min(record_id) AS position,
           sum(duration_ms) FILTER (WHERE parent_record_id IS NULL) AS total,
           sum(storage_ms) FILTER (WHERE parent_record_id IS NULL) AS storage,
           sum(webhook_ms) FILTER (WHERE parent_record_id IS NULL) AS webhook,
           sum(response_ms) FILTER (WHERE parent_record_id IS NULL) AS response,
           sum(other_ms) FILTER (WHERE parent_record_id IS NULL) AS other,
           sum(CASE WHEN parent_record_id IS NULL THEN 0 ELSE webhook_ms END) AS webhook_calls,
           max(CASE WHEN parent_record_id IS NOT NULL AND kind = 'storage' THEN duration_ms ELSE 0 END) AS storage_call
    FROM episode_traces
    WHERE episode IS NOT NULL AND ($stream IS NULL OR stream = $stream)
    GROUP BY stream, coalesce(parent_record_id, record_id)
),
with_webhooks AS (
    SELECT stream, position, total, response, storage_call,
           least(webhook + webhook_calls, total - response) AS webhook,
           greatest(storage - webhook_calls, 0) AS storage,
           greatest(other - greatest(webhook_calls - storage, 0), 0) AS other
    FROM requests
    WHERE total IS NOT NULL
),
corrected AS (
    SELECT stream, position, total, response, webhook, other,
           greatest(storage, least(storage_call, total - response - other) - webhook) AS storage
    FROM with_webhooks
)
SELECT stream, count(*) AS traces, round(sum(total), 3) AS total_ms, median(total) AS median_ms,
       round(sum(storage), 3) AS storage_ms, round(sum(webhook), 3) AS webhook_ms,
       round(sum(response), 3) AS response_ms, round(sum(other), 3) AS other_ms,
       round(sum(greatest(total - storage - webhook - response - other, 0)), 3) AS unaccounted_ms
FROM corrected
GROUP BY stream
ORDER BY min(position);
