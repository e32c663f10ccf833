-- Requests that could not be authenticated, by error. The client's address is not logged.
SELECT count(*) AS requests,
       regexp_replace(coalesce(error, split_part(message, 'due to an error: ', 2)), 'current time \S+', 'current time') AS error,
       min(ts) AS first_ts, max(ts) AS last_ts, stream
FROM lines
WHERE message LIKE 'Unable to authenticate the request%'
GROUP BY stream, 2
ORDER BY requests DESC, min(record_id);
