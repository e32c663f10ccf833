-- The API server cannot reach a kubelet[ at {culprit}], so logs, exec and port-forward fail[: {detail}].
-- @advice Check that kubelet, and the firewall on the way to its port.
-- @part kubelet
-- @culprit_kind node
-- @impact degraded
-- @ignores startup shutdown
-- @min_records 2
-- @text error dialing backend | /containerLogs/ | :10250
SELECT *, nullif(regexp_extract(text, '(?:dial tcp:? (?:lookup )?|https://)([^/ "]*[^/ ":])', 1), '') AS culprit,
       nullif(regexp_extract(text, 'connection refused|i/o timeout|no route to host|no such host|tls: internal error|handshake timeout|EOF'), '') AS detail
FROM matches
-- The metrics server and some webhooks listen on the kubelet's port too.
WHERE text !~ 'webhook|/apis/|OpenAPI|APIService|trying to reach service'
  AND (text LIKE '%error dialing backend%' OR detail IS NOT NULL AND (text LIKE '%/containerLogs/%' OR url ~ '/(log|exec|attach|portforward)$|/nodes/[^/]+/proxy'));
