-- The least RBAC rules that allow what a user asked for, as lines for the `rules` of a Role.
--
-- A rule with no namespace belongs in a ClusterRole. Requests that were denied count too, and `denied`
-- says how many there were. Discovery and health checks, which every user may call, are left out.
-- @param user text  The user name, such as `system:serviceaccount:shop:sync`
WITH calls AS (
    -- A namespace is not inside itself, although its requests name it as their namespace.
    SELECT CASE WHEN resource <> 'namespaces' THEN namespace END AS namespace, coalesce(api_group, '') AS api_group,
           nullif(concat_ws('/', resource, subresource), '') AS resource, CASE WHEN resource IS NULL THEN url END AS path,
           api_verb, status, decision, message
    FROM api_calls
    WHERE coalesce(impersonated_user, username) = $user
      AND (resource IS NOT NULL OR url !~ '^/((api|apis|openapi)(/.*)?|version/?|healthz|livez|readyz)$')
),
impersonations AS (
    SELECT impersonated_user AS name, raw ->> '$.impersonatedUser' AS acted_as
    FROM api_calls
    JOIN (SELECT record_id, raw FROM lines WHERE contains(raw, '"impersonatedUser"')) USING (record_id)
    WHERE username = $user
),
asked AS (
    SELECT namespace, api_group, resource, path, api_verb, decision = 'forbid' AS is_denied
    FROM calls
    -- The server asks its authoriser again for these, and logs only the verb of the first question.
    UNION ALL
    -- An apply or an update of an object that does not exist creates it. That refusal gives no reason.
    SELECT namespace, api_group, resource, path, 'create', status = 403
    FROM calls
    WHERE api_verb IN ('patch', 'update') AND (status = 201 OR status = 403 AND decision = 'allow' AND trim(message) LIKE '% is forbidden:')
    UNION ALL
    -- Over a WebSocket these are logged as `get`. They need `create` from 1.35, and also where kubectl falls back to SPDY.
    SELECT namespace, api_group, resource, path, 'create', status = 403
    FROM calls
    WHERE api_verb = 'get' AND resource IN ('pods/exec', 'pods/attach', 'pods/portforward')
    UNION ALL
    SELECT NULL, api_group, 'signers', path, 'approve', status = 403
    FROM calls
    WHERE api_verb IN ('patch', 'update') AND resource = 'certificatesigningrequests/approval'
    UNION ALL
    SELECT NULL, '', CASE WHEN name LIKE 'system:serviceaccount:%' THEN 'serviceaccounts' ELSE 'users' END, NULL, 'impersonate', false
    FROM impersonations
    UNION ALL
    -- The server adds some groups by itself.
    SELECT NULL, '', 'groups', NULL, 'impersonate', false
    FROM impersonations
    WHERE contains(regexp_replace(acted_as ->> 'groups', '"system:((un)?authenticated|serviceaccounts[^"]*)"', '', 'g'), '"')
    UNION ALL
    SELECT NULL, 'authentication.k8s.io', 'uids', NULL, 'impersonate', false
    FROM impersonations
    WHERE acted_as ->> 'uid' IS NOT NULL
    UNION ALL
    SELECT NULL, 'authentication.k8s.io', 'userextras/' || key, NULL, 'impersonate', false
    FROM (SELECT unnest(json_object_keys(acted_as, 'extra')) AS key FROM impersonations)
),
verbs AS (
    -- In YAML, a quote inside single quotes is doubled.
    SELECT namespace, replace(api_group, '''', '''''') AS api_group, replace(resource, '''', '''''') AS resource,
           replace(path, '''', '''''') AS path, '''' || replace(api_verb, '''', '''''') || '''' AS verb,
           count(*) AS requests, count(*) FILTER (WHERE is_denied) AS denied
    FROM asked
    GROUP BY 1, 2, 3, 4, 5
)
SELECT concat('- {', coalesce('nonResourceURLs: [''' || path, 'apiGroups: [''' || api_group || '''], resources: [''' || resource),
              '''], verbs: [', string_agg(verb, ', ' ORDER BY verb), ']}') AS rule,
       namespace, sum(requests) AS requests, sum(denied) AS denied
FROM verbs
GROUP BY namespace, api_group, resource, path
ORDER BY namespace NULLS FIRST, rule;
