-- The requests that were refused or failed, by client.
-- @param status int[] = 429,500,503,504  The statuses to count
SELECT username, count(*) AS requests, min(ts) AS first_ts
FROM api_calls
WHERE status IN ($status)
GROUP BY username
ORDER BY requests DESC, username;
