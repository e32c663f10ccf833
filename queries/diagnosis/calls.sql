-- API requests, added up by client, verb, resource, status and time.
--
-- Requests that went well are kept by `slot`, a 120th of their stream's length. Failed ones are kept
-- by the second, and slow ones by the tenth of a second in which they arrived. An object's name is
-- kept only where a check needs it, and all kubelets count as one user while they are served well.
-- Health probes are left out: they fail at every start, and their failure is never harm in itself.
WITH slots AS (
    SELECT stream, greatest(1, (to_unixtime(max(last_ts)) - to_unixtime(min(first_ts))) // 120) AS slot_s
    FROM files
    GROUP BY stream
),
judged AS (
    SELECT run, stream, record_id, ts, nullif(username, '') AS username, agent, client_ip, verb, api_group, resource,
           subresource, namespace, object_name, url, status, message, decision, duration_ms, storage_ms, webhook_ms,
           response_ms, auth_ms,
           CASE WHEN is_long_running THEN ts ELSE coalesce(start_ts, ts) END AS start_ts,
           coalesce(status >= 400 AND status <> 409 AND (status <> 404 OR verb IN ('LIST', 'WATCH')), false) AS is_failed,
           coalesce(duration_ms >= 500 AND NOT is_long_running AND verb <> 'WATCH', false) AS is_slow,
           coalesce(verb IN ('GET', 'LIST') AND (resource IS NULL OR query LIKE '%resourceVersion=0%'), false) AS is_cached,
           coalesce(verb IN ('PUT', 'PATCH', 'APPLY') AND resource NOT IN ('leases', 'events')
                        AND (subresource IS NULL OR resource NOT IN ('pods', 'nodes'))
                    OR verb = 'DELETE' AND resource IN ('clusterrolebindings', 'rolebindings', 'clusterroles', 'roles'),
                    false) AS is_change
    FROM api_calls
    WHERE ts IS NOT NULL AND (resource IS NOT NULL OR NOT (url LIKE '/readyz%' OR url LIKE '/livez%' OR url LIKE '/healthz%'))
),
grouped AS (
    SELECT run, stream, agent, verb, api_group, resource, subresource, status, is_failed, is_slow, is_cached, slot_s,
           CASE WHEN username LIKE 'system:node:%' AND NOT is_failed AND NOT is_slow THEN 'system:node:*' ELSE username END AS username,
           CASE WHEN is_change OR is_failed THEN namespace END AS namespace,
           CASE WHEN is_change THEN object_name END AS object_name,
           CASE WHEN is_failed THEN left(message, 600) END AS message,
           CASE WHEN is_failed OR is_slow THEN client_ip END AS harmed_ip,
           to_unixtime(ts) // slot_s AS slot,
           CASE WHEN is_slow THEN CAST(start_ts AS BIGINT) // 100000 WHEN is_failed THEN to_unixtime(ts) END AS moment,
           min(start_ts) AS start_ts, max(ts) AS end_ts, min(record_id) AS record_id, count(*) AS requests,
           min(client_ip) AS client_ip, min(CASE WHEN is_failed OR verb = 'LIST' THEN url END) AS url,
           bool_or(decision = 'forbid') AS is_forbidden,
           sum(duration_ms) AS waited_ms, sum(storage_ms) AS storage_ms, sum(webhook_ms) AS webhook_ms,
           sum(response_ms) AS response_ms, sum(auth_ms) AS auth_ms
    -- The join holds its left side in memory.
    FROM slots
    JOIN judged USING (stream)
    GROUP BY 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16, 17, 18, 19
)
SELECT * EXCLUDE (client_ip, harmed_ip),
       coalesce(username || ' (' || nullif(concat_ws(' at ', agent, client_ip), '') || ')', username, concat_ws(' at ', agent, client_ip)) AS client
FROM grouped;
