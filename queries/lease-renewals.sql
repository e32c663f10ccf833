-- Whole renewals, a GET and the PUT after it, where both halves were slow enough to be logged.
WITH calls AS (
    SELECT stream, namespace, object_name, agent, verb, start_ts, end_ts, record_id,
           lag(verb) OVER client AS verb_before,
           lag(start_ts) OVER client AS start_before,
           lag(end_ts) OVER client AS end_before
    FROM traces
    WHERE kind = 'request' AND resource = 'leases'
    WINDOW client AS (PARTITION BY stream, namespace, object_name, agent, client_ip ORDER BY start_ts, record_id)
)
SELECT ms_between(start_before, end_ts) AS renewal_ms, namespace, object_name AS lease, agent, start_before AS start_ts, stream
FROM calls
WHERE verb = 'PUT' AND verb_before = 'GET' AND ms_between(end_before, start_ts) BETWEEN -2 AND 100
ORDER BY renewal_ms DESC, record_id;
