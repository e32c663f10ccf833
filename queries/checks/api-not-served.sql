-- A client keeps asking for a resource or version that is not served[: {culprit}].
-- @advice Upgrade the client, or restore the CRD or its version.
-- @culprit_kind object
-- @impact degraded
-- @ignores startup warmup shutdown
-- @min_records 5
-- @min_seconds 10
-- @text answered 404 | the server could not find the requested resource | no matches for kind
SELECT *,
       coalesce(url || ' from ' || client,
                nullif(regexp_extract(text, '(?:[Ff]ailed to (?:list|watch) |no matches for kind ")([^ :"]+)', 1), '')) AS culprit
FROM matches
-- The garbage collector and the quota controller ask for a deleted CRD until they next refresh their discovery.
WHERE culprit IS NOT NULL AND text NOT LIKE '%PartialObjectMetadata%'
  AND coalesce(client, '') !~ 'kube-controller-manager|system:apiserver';
