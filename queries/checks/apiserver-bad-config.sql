-- A flag or a file of the API server is wrong[: {culprit}].
-- @advice Undo the last change to its manifest or configuration.
-- @part configuration
-- @culprit_kind setting
-- @impact failing
-- @scope cluster
-- @replaces apiserver-crash
-- @text Error: | error: unknown flag | command failed | unrecognized feature gate | failed to create listener
-- @text is not within the service CIDR | is not within any service CIDR | is not within the port range | loading audit policy file
WITH errors AS (
    SELECT *,
           regexp_extract(text, '(?m)(?:^(?:FATAL )?[Ee]rror: |command failed"?,? ?"?err"?[=:]["<]\s*|^FATAL [^ ]+\] )([^\n]{1,200}?)"?\}?$', 1) AS fatal_error,
           regexp_extract(text, '(?:the cluster IP|the port|ClusterIP) [^\n]{1,120} is not within (?:the|any) (?:service CIDR|port range)[ 0-9a-f.:/-]*') AS range_error
    FROM matches
    WHERE writer IN ('apiserver', 'combined', 'unknown')
)
-- A Service outside the range is reported at each repair, while the server goes on serving.
SELECT *, trim(coalesce(nullif(range_error, ''), fatal_error)) AS culprit,
       CASE WHEN range_error <> '' THEN 'degraded' END AS impact, CASE WHEN range_error <> '' THEN 'own' END AS scope
FROM errors
WHERE range_error <> ''
   OR fatal_error ~ '(?i)flag|--[a-z]|feature gate|no such file|permission denied|pars(e|ing)|invalid|unknown|listen|policy|config|required|must |unable to load|decod'
      AND fatal_error !~ 'deadline exceeded|connection refused|x509|etcdserver|[Kk]ubelet|/proc/|FAILED|forbidden|Internal error|admission webhook|is invalid:';
