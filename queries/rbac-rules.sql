-- The least RBAC rules that allow what a user asked for, as lines for the `rules` of a Role.
--
-- A rule with no namespace belongs in a ClusterRole. Requests that were denied count too, and `denied`
-- says how many there were. Discovery and health checks, which every user may call, are left out.
-- @param user text  The user name, such as `system:serviceaccount:shop:sync`
WITH asked AS (
    -- A namespace is not inside itself, although its requests name it as their namespace.
    SELECT CASE WHEN resource <> 'namespaces' THEN namespace END AS namespace, coalesce(api_group, '') AS api_group,
           nullif(concat_ws('/', resource, subresource), '') AS resource, CASE WHEN resource IS NULL THEN url END AS path,
           api_verb, decision
    FROM api_calls
    WHERE coalesce(impersonated_user, username) = $user
      AND (resource IS NOT NULL OR url !~ '^/(api|apis|openapi|version|healthz|livez|readyz)(/|$)')
    UNION ALL
    SELECT NULL, '', CASE WHEN impersonated_user LIKE 'system:serviceaccount:%' THEN 'serviceaccounts' ELSE 'users' END,
           NULL, 'impersonate', NULL
    FROM api_calls
    WHERE username = $user AND impersonated_user IS NOT NULL
),
verbs AS (
    -- In YAML, a quote inside single quotes is doubled.
    SELECT namespace, replace(api_group, '''', '''''') AS api_group, replace(resource, '''', '''''') AS resource,
           replace(path, '''', '''''') AS path, '''' || replace(api_verb, '''', '''''') || '''' AS verb,
           count(*) AS requests, count(*) FILTER (WHERE decision = 'forbid') AS denied
    FROM asked
    GROUP BY 1, 2, 3, 4, 5
)
SELECT concat('- {', coalesce('nonResourceURLs: [''' || path, 'apiGroups: [''' || api_group || '''], resources: [''' || resource),
              '''], verbs: [', string_agg(verb, ', ' ORDER BY verb), ']}') AS rule,
       namespace, sum(requests) AS requests, sum(denied) AS denied
FROM verbs
GROUP BY namespace, api_group, resource, path
ORDER BY namespace NULLS FIRST, rule;
