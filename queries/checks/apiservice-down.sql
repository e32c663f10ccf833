-- The aggregated API {culprit} does not answer[: {detail}].
-- @advice Repair its pods, or delete the APIService if it is left over.
-- @part aggregated_api
-- @culprit_kind service
-- @impact degraded
-- @ignores startup warmup shutdown
-- @min_records 3
-- @text failing or missing response from | loading OpenAPI spec for | changing APIService availability | answered 503
-- @text unable to retrieve the complete list of server APIs | couldn't get resource list for | failed to discover some groups
-- @text Couldn't get resource list
WITH named AS (
    SELECT *,
           nullif(regexp_extract(text, '(v[0-9][a-z0-9]*\.[a-z0-9.-]+\.[a-z]+)(?: failed with|")', 1), '') AS api_service,
           coalesce(nullif(regexp_extract(url, '^/apis/([^/]+\.[^/]+/v[^/]+)', 1), ''),
                    nullif(regexp_extract(text, '([a-z0-9.-]+\.[a-z]+/v[0-9][a-z0-9]*)[:"]', 1), '')) AS group_version
    FROM matches
    WHERE text !~ 'spec does not exist|newStatus="True"|shutting down|etcdserver'
      AND (text NOT LIKE '%changing APIService%' OR text ~ 'MissingEndpoints|NotFound|FailedDiscoveryCheck')
)
SELECT *, coalesce(api_service, regexp_replace(group_version, '^(.*)/(.*)$', '\2.\1')) AS culprit,
       nullif(regexp_extract(text, 'connection refused|MissingEndpoints|ServiceNotFound|no route to host|i/o timeout|Timeout exceeded|deadline exceeded'), '') AS detail
FROM named
-- Of the groups under k8s.io, only those of metrics are commonly served by another process.
WHERE api_service IS NOT NULL OR group_version LIKE '%metrics%' OR group_version NOT LIKE '%.k8s.io/%';
