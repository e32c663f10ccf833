-- Built-in admission denies requests, by {culprit}.
-- @advice Fix the objects, or set the policy to warn.
-- @part admission_policy
-- @culprit_kind object
-- @impact degraded
-- @min_records 5
-- @text ValidatingAdmissionPolicy ' | violates PodSecurity | unable to validate against any
-- @text ' with binding '
SELECT *,
       coalesce('the policy ' || nullif(regexp_extract(text, '[Pp]olicy ''([^'']+)''', 1), ''),
                concat('pod security', ' ' || nullif(regexp_extract(text, 'violates PodSecurity "([^"]+)"', 1), ''),
                       ' in ' || nullif(regexp_extract(url, '/namespaces/([^/]+)', 1), ''))) AS culprit
FROM matches
WHERE text !~ '[Pp]olicy ''' OR text LIKE '%denied request%';
