-- Requests that were turned away with 429 or failed with 5xx, by client.
--
-- The request log and the audit log tell of the same requests, so each is a `source` of its own.
-- @param stream text = null  Only this stream
WITH calls AS (
    SELECT 'requests' AS source, stream, ts, status, agent, client_ip, url FROM requests
    UNION ALL
    SELECT 'audit', stream, ts, status, agent, client_ip, url FROM audit_events
    WHERE stage IN ('response_complete', 'panic')
)
SELECT count(*) AS requests, status, agent, client_ip, min(url) AS example, min(ts) AS first_ts, max(ts) AS last_ts, source
FROM calls
WHERE (status = 429 OR status >= 500) AND ($stream IS NULL OR stream = $stream)
GROUP BY source, status, agent, client_ip
ORDER BY requests DESC, source, status, agent, client_ip;
