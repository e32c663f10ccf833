-- The objects that were written most often, with their conflicts and their main writer.
-- @param limit int = 20  How many to show
WITH by_writer AS (
    SELECT resource, namespace, object_name, coalesce(impersonated_user, username, agent, client_ip) AS client,
           count(*) FILTER (WHERE coalesce(status, 0) < 300) AS writes, count(*) FILTER (WHERE status = 409) AS conflicts
    FROM api_calls
    WHERE verb IN ('POST', 'PUT', 'PATCH', 'APPLY', 'DELETE') AND is_dry_run IS NOT TRUE AND object_name IS NOT NULL
      AND (coalesce(status, 0) < 300 OR status = 409) AND coalesce(subresource, '') <> 'token'
    GROUP BY resource, namespace, object_name, 4
)
SELECT sum(writes) AS writes, sum(conflicts) AS conflicts, resource, namespace, object_name, count(*) AS writers,
       first_value(client ORDER BY by_writer.writes DESC, client) AS main_writer
FROM by_writer
GROUP BY resource, namespace, object_name
ORDER BY 1 DESC, resource, namespace, object_name
LIMIT $limit;
