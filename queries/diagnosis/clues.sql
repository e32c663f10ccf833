-- Every text that may name a cause: the messages that some check asks for, and the replies to failed requests.
--
-- A reply's text is `answered STATUS: MESSAGE`. A message counts as a failed request if it is the one
-- line that the API server logs for each such request.
SELECT messages.run, messages.stream, log, writer, is_excerpt, 'messages' AS source, record_id, start_ts, end_ts, messages.records, text,
       CASE
           WHEN text LIKE '%Unable to authenticate the request%' OR text LIKE '%failing closed%' OR text LIKE '%rejected by webhook%'
             OR text LIKE '%is not an metav1.Status%' AND text !~ 'Handler timeout|context canceled|client disconnected|stream closed|broken pipe|connection reset'
           THEN messages.records
       END AS failed_requests,
       CASE WHEN text LIKE '%Unable to authenticate the request%' THEN 401 END AS status,
       CAST(NULL AS TEXT) AS client, CAST(NULL AS TEXT) AS url
FROM messages
JOIN streams ON streams.stream = messages.stream
UNION ALL
SELECT calls.run, calls.stream, log, writer, is_excerpt, 'calls', record_id, start_ts, end_ts, requests,
       concat('answered ', status, ': ', coalesce(message, CASE WHEN is_forbidden THEN 'forbidden by the authorizer' END)),
       requests AS failed_requests, status, client, url
FROM calls
JOIN streams ON streams.stream = calls.stream
WHERE is_failed;
