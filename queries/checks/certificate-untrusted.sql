-- A certificate[ of {culprit}] is not trusted[: {detail}].
-- @advice Compare the CA bundle with the certificate's issuer and names, and look for a half-finished rotation.
-- @impact degraded
-- @min_records 3
-- @explains authentication-failed lease-lost
-- @replaces webhook-down conversion-webhook-down apiservice-down kubelet-unreachable etcd-unreachable token-invalid
--   oidc-down auth-webhook-down audit-backend-down
-- @text x509: certificate signed by unknown authority | x509: certificate is valid for | doesn't contain any IP SANs
-- @text x509: certificate relies on legacy Common Name | x509: certificate is not valid for any names
-- @text x509: certificate specifies an incompatible key usage
SELECT *,
       CASE
           WHEN text LIKE '%Unable to authenticate%' THEN NULL
           WHEN text LIKE '%authentication handshake failed%' THEN 'etcd'
           WHEN text LIKE '%rejected connection%' THEN 'a client or peer of etcd'
           ELSE nullif(regexp_extract(text, '(?:webhook "|webhook for |https://)([^/" ]+)', 1), '')
       END AS culprit,
       regexp_extract(text, 'x509: ([^"(\]\n]{1,120}[^"(\]\n ])', 1) AS detail,
       CASE WHEN text LIKE '%authentication handshake failed%' THEN 'cluster' END AS scope
FROM matches
WHERE phase IN ('steady', 'warmup');
