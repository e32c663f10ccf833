-- The traces of lists, and those that mostly waited for a webhook.
SELECT run, stream, record_id, start_ts, end_ts, verb, resource, url, agent, duration_ms, response_ms, webhook_ms,
       concat_ws(' at ', agent, client_ip) AS client, error IS NOT NULL AS is_failed
FROM traces
WHERE start_ts IS NOT NULL AND duration_ms >= 500 AND (verb = 'LIST' OR 2 * webhook_ms >= duration_ms);
