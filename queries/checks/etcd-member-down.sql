-- Part of etcd[ ({culprit})] is stopped or cannot join the rest[: {detail}].
-- @advice Restart or replace what is missing before you touch any other member.
-- @part etcd_member
-- @culprit_kind etcd_member
-- @scope cluster
-- @replaces etcd-unreachable
-- @text peer became inactive | became inactive (message send | failed to reach the peer URL | failed to reach the peerURL
-- @text prober detected unhealthy status | health check for peer | permanently removed from the cluster
-- @text cluster ID mismatch | has already been bootstrapped | createTransport failed to connect
WITH signs AS (
    SELECT *,
           nullif(regexp_extract(text, 'connection refused|no route to host|no such host|cluster ID mismatch|permanently removed from the cluster|already been bootstrapped'), '') AS detail,
           nullif(regexp_extract(text, '(?:peer-id":"|remote-member-id":"|peer[ \[]|member )([0-9a-f]{12,16})', 1), '') AS member,
           nullif(regexp_extract(text, 'dial tcp ([^ ]*[^ :])', 1), '') AS address,
           text LIKE '%createTransport%' AS is_from_api_server
    FROM matches
)
SELECT *, coalesce(member || coalesce(' at ' || max(address) OVER (PARTITION BY run, member), ''), address) AS culprit,
       CASE WHEN text ~ 'mismatch|removed|bootstrapped' THEN 'degraded' END AS impact,
       CASE WHEN text ~ 'permanently removed|bootstrapped' THEN stream ELSE member END AS instance,
       CASE WHEN member IS NULL THEN 1 ELSE 2 END AS weight
FROM signs
WHERE text ~ 'mismatch|permanently removed|bootstrapped'
   OR phase IN ('steady', 'warmup') AND NOT is_from_api_server AND (detail IS NOT NULL OR text ~ 'became inactive.*(EOF|connection reset)')
   -- The API server cannot reach one endpoint, while another answers with news of an election.
   OR phase IN ('steady', 'warmup') AND is_from_api_server AND detail IS NOT NULL
      AND run IN (SELECT run FROM diagnosis.clues WHERE text ~ 'etcdserver: (no leader|leader changed)|"remote-peer-id"');
