-- The clients that call deprecated APIs, with the release that removes each, soonest first.
SELECT removed_release, concat_ws('/', api_group, api_version) AS api, resource,
       coalesce(impersonated_user, username, agent, client_ip) AS client, agent, count(*) AS requests, max(ts) AS last_ts
FROM api_calls
WHERE is_deprecated
GROUP BY removed_release, 2, resource, 4, agent
ORDER BY try_cast(split_part(removed_release, '.', 2) AS INT), requests DESC, api, resource, client, agent;
