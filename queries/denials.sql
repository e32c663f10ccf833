-- The requests that were denied, by client, and whether authentication, RBAC or admission did it.
--
-- `denied_by` is NULL for a 403 in a log that does not record the authoriser's decision.
WITH denied AS (
    SELECT record_id, ts, coalesce(impersonated_user, username, agent, client_ip) AS client, api_verb, namespace, status, message,
           coalesce(nullif(concat_ws('/', resource, subresource), ''), url) AS resource,
           CASE
               WHEN status = 401 THEN 'authentication'
               WHEN decision = 'forbid' THEN 'authorization'
               WHEN decision = 'allow' OR status <> 403 THEN 'admission'
           END AS denied_by
    FROM api_calls
    WHERE status IN (401, 403) OR status >= 400 AND (message LIKE '% denied the request%' OR message LIKE '% denied request%')
)
SELECT count(*) AS requests, client, denied_by, status, api_verb, resource, namespace,
       first_value(message ORDER BY record_id) AS message, min(ts) AS first_ts, max(ts) AS last_ts
FROM denied
GROUP BY client, denied_by, status, api_verb, resource, namespace
ORDER BY requests DESC, min(record_id);
