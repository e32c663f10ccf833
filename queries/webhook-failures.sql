-- The webhooks whose calls failed, why, and whether requests were rejected for it.
-- @param stream text = null  Only this stream
SELECT count(*) AS calls, webhook, policy, reason, namespace, service, min(ts) AS first_ts, max(ts) AS last_ts, stream
FROM webhook_failures
WHERE ($stream IS NULL OR stream = $stream)
GROUP BY stream, webhook, policy, reason, namespace, service
ORDER BY policy, calls DESC, min(record_id);
