-- Built-in admission denies requests, by {culprit}.
-- @advice Fix the objects, or set the policy to warn.
-- @impact degraded
-- @min_records 5
-- @text ValidatingAdmissionPolicy ' | violates PodSecurity | unable to validate against any
SELECT *,
       coalesce('the policy ' || nullif(regexp_extract(text, 'ValidatingAdmissionPolicy ''([^'']+)''', 1), ''),
                concat('pod security', ' ' || nullif(regexp_extract(text, 'violates PodSecurity "([^"]+)"', 1), ''),
                       ' in ' || nullif(regexp_extract(url, '/namespaces/([^/]+)', 1), ''))) AS culprit
FROM matches
WHERE text NOT LIKE '%ValidatingAdmissionPolicy%' OR text LIKE '%denied request%';
