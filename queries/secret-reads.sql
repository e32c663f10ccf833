-- Who read Secrets, with people before Kubernetes' own users and service accounts.
--
-- A list or a watch with no `object_name` reads every Secret in its namespace, or in all of them.
SELECT coalesce(impersonated_user, username, agent, client_ip) AS client, api_verb, namespace, object_name,
       count(*) FILTER (WHERE coalesce(status, 0) < 400) AS reads, count(*) FILTER (WHERE status IN (401, 403)) AS denied,
       min(ts) AS first_ts, max(ts) AS last_ts
FROM api_calls
WHERE resource = 'secrets' AND api_group IS NULL AND verb IN ('GET', 'LIST', 'WATCH')
  AND (coalesce(status, 0) < 400 OR status IN (401, 403))
GROUP BY 1, api_verb, namespace, object_name
ORDER BY client LIKE 'system:%', reads DESC, client, api_verb, namespace, object_name;
