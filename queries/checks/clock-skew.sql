-- The clocks of two machines disagree[, by the account of {culprit}][: {detail}].
-- @advice Check time synchronisation, and distrust the order of events across logs.
-- @impact degraded
-- @min_records 2
-- @explains certificate-expired token-invalid authentication-failed
-- @replaces certificate-expired token-invalid webhook-down etcd-unreachable kubelet-unreachable
-- @text prober found high clock drift | the clock difference against peer | is not yet valid: current time
-- @text token is not valid yet | token not valid yet | token is issued in the future | used before issued
SELECT *, coalesce('etcd peer ' || nullif(regexp_extract(text, '(?:remote-peer-id":"|against peer )([0-9a-f]+)', 1), ''), client) AS culprit,
       nullif(regexp_extract(text, 'current time [^ ]+ is before [^ ",\]]+|token is not valid yet|token is issued in the future'), '') AS detail
FROM matches
WHERE text NOT LIKE '%current time%is after%'
  -- A slow round trip inflates the drift that etcd measures.
  AND coalesce(go_duration_ms(regexp_extract(text, '"rtt":"([^"]+)"', 1)), 0) < 500;
