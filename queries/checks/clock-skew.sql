-- The clocks of two machines disagree[: {detail}].
-- @advice Check time synchronisation, and distrust the order of events across logs.
-- @part clock
-- @culprit_kind etcd_member
-- @impact degraded
-- @min_records 2
-- @replaces certificate-expired token-invalid webhook-down etcd-unreachable kubelet-unreachable
-- @text prober found high clock drift | the clock difference against peer | is not yet valid: current time
-- @text token is not valid yet | token not valid yet | token is issued in the future | used before issued
WITH signs AS (
    SELECT *, nullif(regexp_extract(text, '(?:remote-peer-id":"|against peer )([0-9a-f]+)', 1), '') AS peer,
           nullif(regexp_extract(text, '(?:clock-drift":"|too high \[)([0-9.a-zµ]+)', 1), '') AS drift,
           -- A member that disagrees with several peers is the one that is wrong.
           min(peer) OVER (PARTITION BY stream) <> max(peer) OVER (PARTITION BY stream) AS is_own_fault
    FROM matches
    WHERE text NOT LIKE '%current time%is after%'
      -- A slow round trip inflates the drift that etcd measures.
      AND coalesce(go_duration_ms(regexp_extract(text, '"rtt":"([^"]+)"', 1)), 0) < $slow_ms_min
)
-- Only a clock that is ahead of its peer's logs a drift, so its own times are late by as much.
SELECT *, coalesce(CASE WHEN is_own_fault THEN log END, 'etcd peer ' || peer, client) AS culprit,
       CASE WHEN peer IS NULL THEN 'client' END AS culprit_kind,
       CASE WHEN is_own_fault THEN stream ELSE peer END AS instance,
       CASE WHEN is_own_fault THEN go_duration_ms(drift) END AS lead_ms,
       CASE WHEN peer IS NULL THEN 1 ELSE 2 END AS weight,
       coalesce('that of ' || culprit || ' is off by ' || round(go_duration_ms(drift) / 1000, 1) || 's',
                nullif(regexp_extract(text, 'current time [^ ]+ is before [^ ",\]]+|token is not valid yet|token is issued in the future'), '')) AS detail
FROM signs;
