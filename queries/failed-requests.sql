-- Requests that were turned away with 429 or failed with 5xx, by client, with their commonest URL.
-- @param stream text = null  Only this stream
WITH calls AS (
    SELECT source, ts, status, username, agent, client_ip, url FROM api_calls
    WHERE $stream IS NULL OR stream = $stream AND source = 'audit'
    UNION ALL
    -- A request log that is asked for by name is read even where an audit log takes its place in `api_calls`.
    SELECT 'requests', ts, status, NULL, agent, client_ip, url FROM requests WHERE stream = $stream
),
urls AS (
    SELECT source, status, username, agent, client_ip, url, count(*) AS calls, min(ts) AS first_ts, max(ts) AS last_ts
    FROM calls
    WHERE status = 429 OR status >= 500
    GROUP BY source, status, username, agent, client_ip, url
)
SELECT sum(calls) AS requests, status, agent, client_ip, first_value(url ORDER BY calls DESC, url) AS example,
       min(first_ts) AS first_ts, max(last_ts) AS last_ts, source, username
FROM urls
GROUP BY source, status, username, agent, client_ip
ORDER BY requests DESC, source, status, agent, client_ip, username;
